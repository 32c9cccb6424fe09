"""One reservation's life, through yarn-api-client. Arguments: the URL, and a token if there is one."""

import sys
import time

from yarn_api_client import ResourceManager
from yarn_api_client.auth import SimpleAuth


def bearer(request):
    request.headers["Authorization"] = f"Bearer {sys.argv[2]}"
    return request


def definition(containers):
    arrival = int(time.time() + 3600) * 1000
    stage = {
        "duration": 60_000,
        "num-containers": containers,
        "min-concurrency": containers,
        "capability": {"memory": 1024, "vCores": 1},
    }
    return {
        "arrival": arrival,
        "deadline": arrival + 600_000,
        "reservation-name": "nightly",
        "reservation-requests": {
            "reservation-request-interpreter": 1,
            "reservation-request": [stage],
        },
    }


def booked():
    listing = manager.cluster_reservations(
        queue="dedicated", include_resource_allocations=True
    )
    return [
        (one["reservation-id"], one["user"], step["resource"]["vCores"])
        for one in listing.data.get("reservations", [])
        for step in one["resource-allocations"]
    ]


manager = ResourceManager(
    [sys.argv[1]], auth=bearer if sys.argv[2:] else SimpleAuth("ada")
)
assert manager.cluster_information().data["clusterInfo"]["state"] == "STARTED"
reservation = manager.cluster_new_reservation().data["reservation-id"]
context = {"reservation-id": reservation, "reservation-definition": definition(4)}
manager.cluster_submit_reservation({"queue": "dedicated", **context})
assert booked() == [(reservation, "ada", 4)]
manager.cluster_update_reservation({**context, "reservation-definition": definition(8)})
assert booked() == [(reservation, "ada", 8)]
manager.cluster_delete_reservation(reservation)
assert booked() == []
print("done")
