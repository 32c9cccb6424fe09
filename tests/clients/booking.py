"""Books through the client that openapi-python-client generates. Arguments: the URL and a token."""

import sys
from datetime import UTC, datetime, timedelta

from earmark_client import AuthenticatedClient, models
from earmark_client.api.history import metrics
from earmark_client.api.plans import list_plans, set_plan
from earmark_client.api.reservations import book, cancel_reservation, list_reservations
from earmark_client.types import UNSET

client = AuthenticatedClient(sys.argv[1], token=sys.argv[2], raise_on_unexpected_status=True)
start = datetime.now(UTC).replace(microsecond=0) + timedelta(days=1)


def gpus(count):
    return models.Resources.from_dict({"gpu": count})


def request(count, hour):
    return models.Request(
        plan="gpu",
        earliest_start=start + timedelta(hours=hour),
        deadline=start + timedelta(hours=hour + 1),
        stages=[models.StageRequest(resources=gpus(count), duration="1h")],
    )


def every_reservation():
    cursor = UNSET
    while cursor is not None:
        page = list_reservations.sync(client=client, limit=2, cursor=cursor)
        assert len(page.items) <= 2
        yield from page.items
        cursor = page.next_cursor


plan = set_plan.sync("gpu", client=client, body=models.PlanSettings(capacity=gpus(8)))
assert isinstance(plan, models.Plan), plan
targets = [type(one.target) for one in list_plans.sync(client=client).items]
assert targets == [models.TargetBuiltin, models.TargetNone], targets

first = book.sync(client=client, body=request(8, 0), idempotency_key="first")
assert isinstance(first, models.Reservation), first
assert (first.state, first.start) == (models.State.SCHEDULED, start)

refusal = book.sync(client=client, body=request(4, 0))
assert isinstance(refusal, models.Problem), refusal
assert (refusal.status, refusal.code) == (409, models.Code.NO_ROOM)

offer = refusal.offers[0]
taken = book.sync(client=client, body=offer.request)
assert isinstance(taken, models.Reservation), taken
assert (taken.start, taken.end) == (offer.start, offer.end)

others = [book.sync(client=client, body=request(1, hour)) for hour in (5, 6, 7)]
assert list(every_reservation()) == [first, taken, *others]

cancelled = cancel_reservation.sync(first.id, client=client)
assert cancelled.state == models.State.CANCELLED
assert "earmark_admissions_total 5" in metrics.sync(client=client)
print("The generated client booked, was refused, took an offer, paged and cancelled.")
