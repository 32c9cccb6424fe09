"""Has a released earmark make a database with every kind of row, and keeps its dump and answers.

Usage: record.py PROGRAM FOLDER. It needs PostgreSQL's psql and pg_dump.

No answer may depend on the day on which it is asked. So whatever is booked is either over within
seconds or lies in 2080, and each question names its interval.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import urllib.error
import urllib.request
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

MONDAY = datetime(2080, 3, 25, tzinfo=UTC)
CENTURY = "36500d"
# So many hours after that Monday, the questions stop following a series with no end.
FAR = 25_000
# Its clocks change on the Sunday after that Monday.
ZONE = "Europe/Berlin"
# Stands for the webhooks' receiver. It is no address, so a restored dump sends nothing anywhere.
RECEIVER = "$RECEIVER"
# Fields that change as soon as time passes or there is a new event.
PASSING = {"now", "delivered_until", "next_cursor"}
# Rules that version 0.1 took, though they are not valid, or read otherwise than RFC 5545 does.
MISREAD_RULES = [
    "FREQ=WEEKLY;BYDAY=MO-FR",
    "FREQ=WEEKLY;BYDAY=MO TU",
    "FREQ=WEEKLY;BYDAY=2MO",
    "FREQ=WEEKLY;BYDAY=2MO,WE",
    "FREQ=DAILY;BYDAY=-1FR",
    "FREQ=MONTHLY;BYDAY=FR,1FR,1MO",
    "rrule:freq=weekly;byweekday=mo, we,0fr;",
    "EXRULE:FREQ=DAILY;INTERVAL=+02;BYMONTH=;BYMONTHDAY=0;BYHOUR=009",
    "FREQ=WEEKLY;BYSETPOS=1",
    "FREQ=DAILY;COUNT=3;UNTIL=20800401",
    "FREQ=DAILY;COUNT=30;UNTIL=20800327",
    "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=1",
    "FREQ=YEARLY;BYWEEKNO=20,21;BYDAY=20MO",
]
NODE = {
    "metadata": {"name": "k1", "uid": "node-1"},
    "status": {
        "allocatable": {"nvidia.com/gpu": "2"},
        "conditions": [{"type": "Ready", "status": "True"}],
    },
}
POD = {
    "metadata": {"name": "notebook", "namespace": "team", "uid": "pod-1"},
    "spec": {
        "nodeName": "k1",
        "containers": [{"resources": {"requests": {"nvidia.com/gpu": "1"}}}],
    },
    "status": {"phase": "Running"},
}
KUBERNETES = {"/api/v1/nodes": [NODE], "/api/v1/pods": [POD]}


def hour(hours):
    return (MONDAY + timedelta(hours=hours)).strftime("%Y-%m-%dT%H:%M:%SZ")


def after(seconds):
    instant = datetime.now(UTC) + timedelta(seconds=seconds)
    return instant.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def eventually(check):
    deadline = time.monotonic() + 60
    while not (found := check()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return found


class Outside(BaseHTTPRequestHandler):
    """Receives the webhooks, and plays a Kubernetes with one node and one pod."""

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(500 if self.path == "/failing" else 204)
        self.end_headers()

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        if "watch=true" in self.path:
            threading.Event().wait()
        items = KUBERNETES.get(self.path.split("?")[0], [])
        listing = {"metadata": {"resourceVersion": "1"}, "items": items}
        self.wfile.write(json.dumps(listing).encode())

    def log_message(self, *_):
        pass


class Server:
    def __init__(self, program, folder, outside):
        self.program = program
        self.data = folder / "data"
        kubeconfig = {
            "clusters": [{"name": "played", "cluster": {"server": outside}}],
            "contexts": [{"name": "played", "context": {"cluster": "played"}}],
            "current-context": "played",
        }
        (folder / "kubeconfig").write_text(json.dumps(kubeconfig))
        self.environment = {
            "PATH": os.environ["PATH"],
            "EARMARK_DATA_DIR": str(self.data),
            "EARMARK_LOG": "error",
            "KUBECONFIG": str(folder / "kubeconfig"),
        }
        self.http = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def start(self, node_timeout):
        url = self.data / "url"
        url.unlink(missing_ok=True)
        options = ["--listen=127.0.0.1:0", "--no-worker", f"--node-timeout={node_timeout}"]
        self.process = subprocess.Popen([self.program, "serve", *options], env=self.environment)
        eventually(url.exists)
        self.url = url.read_text().strip()
        self.admin = (self.data / "admin-token").read_text().strip()

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def send(self, method, path, body=None, token=None, key=None):
        headers = {"authorization": f"Bearer {token or self.admin}"}
        headers |= {"content-type": "application/json", "accept": "application/json"}
        headers |= {"idempotency-key": key} if key else {}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        try:
            return self.http.open(request)
        except urllib.error.HTTPError as refusal:
            return refusal

    def __call__(self, method, path, body=None, token=None, key=None, refused=False):
        reply = self.send(method, path, body, token, key)
        text = reply.read()
        assert reply.status == 409 if refused else reply.status < 300, (path, body, text)
        return json.loads(text or "null")

    def command(self, *arguments):
        return subprocess.check_output([self.program, *arguments], env=self.environment, text=True)

    def postgres(self, program, *arguments):
        address = ["--host", self.data / "postgres", "--username=earmark", "--dbname=postgres"]
        environment = {"PATH": os.environ["PATH"], "PGTZ": "UTC"}
        return subprocess.check_output([program, *address, *arguments], env=environment, text=True)

    def sql(self, query):
        return self.postgres("psql", "--no-psqlrc", "--tuples-only", "--no-align", "-c", query)


def gpus(containers, duration, **stage):
    return [{"resources": {"gpu": 1}, "containers": containers, "duration": duration, **stage}]


def slot(plan, containers, start, end, **more):
    window = {"earliest_start": hour(start), "deadline": hour(end)}
    return {"plan": plan, "stages": gpus(containers, f"{end - start}h"), **window, **more}


def book(call, request, token=None):
    return "/v1/reservations/" + call("POST", "/v1/reservations", request, token)["id"]


def add_people(call):
    def token(maker=None, **request):
        return call("POST", "/v1/tokens", request, maker)

    ada = token(user="ada", role="user", name="laptop")["token"]
    bob = token(user="bob", role="user", expires_at=hour(0))["token"]
    revoked = token(user="cy", role="user")
    call("DELETE", f"/v1/tokens/{revoked['id']}")
    for members in ["ada"], ["ada", "bob"]:
        call("PUT", "/v1/groups/lab", {"members": members})
    call("PUT", "/v1/groups/gone", {"members": ["cy"]})
    call("DELETE", "/v1/groups/gone")
    for user in "ada", "bob", "cy":
        call("PUT", f"/v1/accounts/{user}", {"account": user})
    call("DELETE", "/v1/accounts/cy")
    cookie = call.send("POST", "/session", {"token": ada}).headers["set-cookie"]
    return {
        "admin": call.admin,
        "ada": ada,
        "bob": bob,
        "made_by_ada": token(ada, name="script")["token"],
        "revoked": revoked["token"],
        "expired": token(user="cy", role="user", expires_in="1s")["token"],
        "node": token(user="w1", role="node")["token"],
        "cookie": cookie.split(";")[0],
        "link": call("POST", "/v1/links", token=bob)["path"].split("=")[1],
    }


def add_one_offs(call, ada, bob):
    settings = {
        "capacity": {"gpu": 8, "cpu": 64, "memory": "256Gi"},
        "horizon": CENTURY,
        "granularity": "1m",
        "notice": "1h",
        "max_length": "7d",
        "max_priority": 5,
        "container_defaults": {"cpu": "500m"},
        "quota": {"peak": "100%", "average": "90%", "window": "24h"},
        "rules": [{"user": "bob", "peak": {"gpu": 4}}, {"group": "lab", "peak": {"gpu": 16}}],
        "access": {"see": ["*"], "book": ["group:lab"], "administer": ["ada"]},
    }
    call("PUT", "/v1/plans/total", settings)
    changed = book(call, slot("total", 2, 0, 2, name="träning 'one'", shared_with=["bob"]), ada)
    call("PUT", changed, slot("total", 3, 0, 2, priority=2), ada, key="update")
    call("POST", changed + "/resize", {"extend_by": "30m"}, ada)
    call("DELETE", book(call, slot("total", 1, 3, 4), bob), token=bob, key="cancel")
    for day, combine in enumerate(["all", "any", "order", "order_no_gap"], 1):
        stages = gpus(4, "1h", gang=2) + [{"resources": {"memory": "1Gi"}, "duration": "2h"}]
        more = {"stages": stages, "combine": combine, "prefer": ["latest", "spread"][day % 2]}
        book(call, slot("total", 1, day * 24, day * 24 + 8) | more, ada)
    book(call, slot("total", 8, 120, 126, movable=True) | {"stages": gpus(8, "1h")}, ada)
    book(call, slot("total", 4, 120, 121), bob)
    book(call, slot("total", 8, 144, 146), ada)
    book(call, slot("total", 4, 144, 146, if_full="wait"), bob)
    admitted = slot("total", 4, 168, 170, if_full="wait")
    in_the_way = book(call, slot("total", 8, 168, 170), ada)
    book(call, admitted, bob)
    call("DELETE", in_the_way, token=ada)
    for request in slot("total", 1, 144, 145), slot("total", 5, 9, 10), slot("total", 9, 9, 10):
        call("POST", "/v1/reservations", request, bob, refused=True)
    call("PUT", changed, slot("total", 1, 144, 145), ada, refused=True)
    book(call, slot("total", 8, 192, 194), ada)
    settings["capacity_changes"] = [
        {"start": hour(192), "end": hour(196), "remove": {"gpu": 4}, "reason": "cooling"},
        {"start": hour(200), "end": hour(201)},
        {"start": hour(240), "add": {"gpu": 2}},
    ]
    call("PUT", "/v1/plans/total?force=true", settings)
    keyed = slot("total", 1, 12, 13)
    keyed_id = call("POST", "/v1/reservations", keyed, ada, key="booking")["id"]
    return {"keyed_request": keyed, "keyed_id": keyed_id}


def add_from_yarn(call, ada):
    stage = {"duration": 3_600_000, "num-containers": 2, "min-concurrency": 2}
    arrival = int(MONDAY.timestamp() + 14 * 3600) * 1000
    definition = {
        "arrival": arrival,
        "deadline": arrival + 7_200_000,
        "reservation-name": "from yarn",
        "reservation-requests": {
            "reservation-request": [stage | {"capability": {"memory": 1024, "vCores": 1}}]
        },
    }
    request = {"queue": "total", "reservation-id": "reservation_1000_0001"}
    request["reservation-definition"] = definition
    call("POST", "/ws/v1/cluster/reservation/submit", request, ada)
    return {"yarn_request": request}


def add_series(call, ada, bob):
    nodes = [
        {"name": name, "capacity": {"gpu": 4}, "rack": "r1", "labels": {"model": "a100"}}
        for name in ("n1", "n2")
    ]
    settings = {"nodes": nodes, "horizon": CENTURY}
    call("PUT", "/v1/plans/nodes", settings)
    by_period = {"every": "1d", "count": 6}
    by_rule = {"rule": "FREQ=WEEKLY;BYDAY=MO,WE,SU", "time_zone": ZONE, "until": hour(24 * 15)}
    series = {}
    for name, start, recurrence in ("by_period", 1, by_period), ("by_rule", 8, by_rule):
        request = slot("nodes", 4, start, start + 2, name=name, recurrence=recurrence)
        path = series[name] = book(call, request, ada)
        keys = [one["occurrence"] for one in call("GET", path + "/occurrences")["items"]]
        call("POST", path + "/skip", {"occurrence": keys[4]}, ada)
        moved = {"occurrence": keys[5], "earliest_start": hour(24 * 12 + start)}
        call("POST", path + "/move", moved, ada)
    between_changes = after(0)
    call("POST", series["by_period"] + "/resize", {"shorten_by": "30m"}, ada)
    yearly = {"rule": "FREQ=YEARLY;BYMONTH=6;BYDAY=-1FR"}
    book(call, slot("nodes", 1, 15, 16, name="open-ended", recurrence=yearly), bob)
    call("DELETE", book(call, slot("nodes", 1, 17, 18, recurrence=by_period), bob))
    waiting = slot("nodes", 8, 1, 2, recurrence=by_period, if_full="wait")
    book(call, waiting, bob)
    picky = gpus(6, "1h", labels={"model": "a100"}, same_rack=True)
    book(call, slot("nodes", 6, 20, 21) | {"stages": picky}, bob)
    # On Tuesday the first node is out, and on Wednesday both are.
    settings["capacity_changes"] = [
        {"start": hour(24), "end": hour(72), "node": "n1", "reason": "firmware"},
        {"start": hour(48), "end": hour(72), "node": "n2"},
    ]
    call("PUT", "/v1/plans/nodes?force=true", settings)
    return series | {"between_changes": between_changes}


def add_misread_rules(call, ada):
    call("PUT", "/v1/plans/rules", {"capacity": {"gpu": 100}, "horizon": CENTURY})
    for rule in MISREAD_RULES:
        recurrence = {"rule": rule, "time_zone": ZONE} | ({} if "COUNT" in rule else {"count": 4})
        path = book(call, slot("rules", 1, 32, 33, recurrence=recurrence), ada)
        second = call("GET", path + "/occurrences")["items"][1]["occurrence"]
        call("POST", path + "/skip", {"occurrence": second}, ada)
    # On the waitlist, it has a rule and no pattern.
    recurrence = {"rule": MISREAD_RULES[0], "time_zone": ZONE, "count": 2}
    book(call, slot("rules", 100, 32, 33, recurrence=recurrence, if_full="wait"), ada)


def add_the_past(call, ada):
    def has_state(path, state):
        return lambda: call("GET", path)["state"] == state

    call("PUT", "/v1/plans/past", {"capacity": {"gpu": 8}})
    released = book(call, {"plan": "past", "stages": gpus(1, "1h")}, ada)
    resized = book(call, {"plan": "past", "stages": gpus(1, "1h")}, ada)
    recurrence = {"every": "2s", "count": 2}
    series = book(call, {"plan": "past", "stages": gpus(1, "1500ms"), "recurrence": recurrence})
    too_late = {"plan": "past", "stages": gpus(8, "1s"), "deadline": after(2), "if_full": "wait"}
    expired = book(call, too_late, ada)
    call("POST", series + "/release")
    larger = [{"resources": {"gpu": 2}, "duration": "2s"}]
    call("PUT", resized, call("GET", resized) | {"stages": larger}, ada)
    eventually(has_state(series, "ended"))
    eventually(has_state(expired, "cancelled"))
    eventually(has_state(resized, "ended"))
    call("POST", released + "/release", token=ada)


def add_removed_plan(call, ada):
    """If it stayed, whoever opens the dump would have their own Kubernetes called."""
    target = {"kind": "kubernetes", "namespaces": {"team": ["ada"]}, "dry_run": True}
    call("PUT", "/v1/plans/pods", {"follow": {}, "target": target, "horizon": CENTURY})
    eventually(lambda: call("GET", "/v1/plans/pods").get("nodes") and call.sql("table runs"))
    book(call, slot("pods", 1, 0, 1, namespace="team"), ada)
    call("DELETE", "/v1/plans/pods?force=true")
    eventually(lambda: call.sql("select 1 from runs where ended_at is not null"))


def add_cluster(call, ada, bob, node_token):
    def report(**news):
        return call("POST", "/v1/nodes/w1/heartbeat", {"session": "one", **news}, node_token)

    def submit(token, containers=1, **more):
        ask = {"resources": {"gpu": 1}, "containers": containers, "command": ["train"]}
        return call("POST", "/v1/applications", {"job": ask | {"env": {"A": "b"}}, **more}, token)

    def ordered(job, phase):
        orders = report(running=running)["containers"]
        return [o["id"] for o in orders if (o["application"], o["phase"]) == (job["id"], phase)]

    def start(job):
        running.extend(eventually(lambda: ordered(job, "run")))
        report(running=running)

    def end(exit_code):
        ended = [{"id": container, "exit_code": exit_code} for container in running]
        running.clear()
        report(ended=ended)

    running = []
    research = {
        "guarantee": "60%",
        "maximum": {"gpu": 4},
        "weight": 2,
        "policy": "drf",
        "user_limit": "100%",
        "max_applications": 100,
        "max_running": 10,
        "max_running_per_user": 5,
        "max_priority": 3,
        "driver_share": "25%",
        "locality_delay": "1s",
        "grace": "10s",
        "constraints": {"db": "NOTIN,NODE,db"},
        "submit": ["group:lab"],
        "administer": ["ada"],
    }
    call("PUT", "/v1/queues/root.research", {})
    call("PUT", "/v1/queues/root.research", research)
    call("PUT", "/v1/queues/root.closed", {"state": "stopped", "preemptible": False})
    call("PUT", "/v1/queues/root.gone", {})
    call("DELETE", "/v1/queues/root.gone")
    builtin = {"target": {"kind": "builtin"}, "horizon": CENTURY}
    call("PUT", "/v1/plans/cluster", builtin | {"follow": {"pool": "gpu"}, "grace": "1s"})
    call("PUT", "/v1/plans/shared", builtin | {"capacity": {"cpu": 2}, "at_end": "stop"})
    call("PUT", "/v1/plans/watchful", builtin | {"follow": {"pool": "none"}, "idle": "1h"})
    spec = {"capacity": {"cpu": 8, "gpu": 2}, "devices": {0: "gpu", 1: "gpu"}, "session": "one"}
    worker = {"labels": {"pool": "gpu"}, "rack": "r1", "address": "w1", "enforces_limits": True}
    call("PUT", "/v1/nodes/w1", spec | worker, node_token)
    for name in "spare", "drained", "removed":
        call("PUT", f"/v1/nodes/{name}", {"capacity": {"cpu": 4}, "single_account": True})
    call("PUT", "/v1/nodes/drained/drain")
    call("DELETE", "/v1/nodes/removed")
    cores = [{"resources": {"cpu": 1}, "containers": 2, "duration": "1h"}]
    book(call, slot("shared", 1, 0, 1) | {"stages": cores}, ada)

    start(submit(ada, name="prints", queue="root.research"))
    chunks = [(0, "stdout", "héllo\n"), (7, "stderr", {"hex": "ff00"})]
    items = [{"container": running[0], "position": p, "stream": s, "data": d} for p, s, d in chunks]
    call("POST", "/v1/nodes/w1/output", {"items": items}, node_token)
    end(0)
    failing = submit(bob, name="fails", retries=1)
    for _ in range(2):
        start(failing)
        end(3)
    driven = call("POST", "/v1/applications", {"name": "driven", "outside_driver": True}, ada)
    finish = {"sequence": 0, "finish": "succeeded"}
    call("POST", f"/v1/applications/{driven['id']}/allocate", finish, driven["token"])
    borrower = submit(bob, containers=2, name="borrows")
    start(borrower)
    for_decades = {"plan": "cluster", "name": "running", "stages": gpus(1, "20000d")}
    tenant = submit(ada, name="runs on", reservation=book(call, for_decades, ada).split("/")[-1])
    eventually(lambda: ordered(borrower, "kill"))
    end(137)
    call("DELETE", f"/v1/applications/{borrower['id']}", token=bob)
    start(tenant)
    submit(bob, name="waits", reservation=book(call, slot("cluster", 1, 0, 1), bob).split("/")[-1])
    call("PUT", "/v1/nodes/out", spec)
    call("PUT", "/v1/nodes/out/drain?device=1")
    return {"running_job": tenant["id"], "running_container": running[0]}


def add_webhooks(call, receiver):
    call("POST", "/v1/webhooks", {"url": receiver + "/failing", "kinds": ["group"]})
    call("PUT", "/v1/groups/late", {"members": []})
    eventually(lambda: call("GET", "/v1/webhooks")["items"][0].get("last_error"))
    hook = {"url": receiver + "/bookings", "kinds": ["reservation"], "plan": "total"}
    return {"webhook_secret": call("POST", "/v1/webhooks", hook)["secret"]}


def paths(call, intervals):
    def ids(name, field="id"):
        return [item[field] for item in call("GET", f"/v1/{name}?limit=1000")["items"]]

    yield from ["accounts", "groups", "nodes", "plans", "queues", "tokens", "webhooks"]
    yield from ["reservations?limit=1000", "applications?limit=1000"]
    yield f"events?limit={len(ids('events'))}"
    for one in call("GET", "/v1/reservations?limit=1000")["items"]:
        if one["recurrence"]:
            yield f"reservations/{one['id']}/occurrences?from={intervals[0][0]}&to={hour(FAR)}"
        elif one["plan"] == "past":
            yield f"reservations/{one['id']}/usage"
    for job in ids("applications"):
        yield from (f"applications/{job}{part}" for part in ("", "/containers", "/logs"))
    for since, until in intervals:
        during = f"from={since}&to={until}"
        for plan in "total", "nodes", "past", "cluster", "shared":
            yield f"plans/{plan}/availability?{during}"
            yield f"reports/load?plan={plan}&bucket=7d&{during}"
        for name in "reservations", "users", "groups", "plans", "refusals", "preemptions":
            yield f"reports/{name}?{during}"
    yield f"plans/nodes/calendar?resource=gpu&from={hour(0)}&to={hour(96)}"


def queries(call, intervals, instants):
    yield from ["reservations", "reservation_versions", "refusals", "shortfalls", "preemptions"]
    yield "group_members"
    yield f"allocations where starts_at < '{hour(FAR)}'"
    yield "applications where started_at is not null or ended_at is not null"
    yield "container_runs where ended_at is not null"
    yield f"events where event <= {call.sql('select max(id) from events').strip()}"
    for since, until in intervals:
        for name in "reservation", "user", "group", "plan":
            yield f"{name}_hours('{since}', '{until}')"
        for plan in "nodes", "cluster", "pods":
            yield f"load('{plan}', '{since}', '{until}', '7 days')"
    for instant in instants:
        yield f"plan_at('nodes', '{instant}') where lower(during) < '{hour(FAR)}'"


def lasting(value):
    if isinstance(value, dict):
        return {name: lasting(field) for name, field in value.items() if name not in PASSING}
    return [lasting(item) for item in value] if isinstance(value, list) else value


def answer(call, question):
    if "path" in question:
        return question | {"answer": lasting(call("GET", question["path"]))}
    rows = call.sql(f"select to_jsonb(t) from (select * from {question['rows']}) t order by 1")
    return question | {"answer": [json.loads(row) for row in rows.splitlines()]}


def dump(call):
    options = ["--no-owner", "--no-privileges", "--rows-per-insert=1000"]
    text = call.postgres("pg_dump", *options)
    # What only psql or a later PostgreSQL understands, and the name of the machine's build.
    text = re.sub(r"(?m)^(--.*|\\(un)?restrict .*|SET transaction_timeout .*)\n", "", text)
    return re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"


def fill(call, receiver):
    secrets = add_people(call)
    ada = secrets["ada"]
    bob = secrets["bob"]
    add_the_past(call, ada)
    notes = add_one_offs(call, ada, bob) | add_from_yarn(call, ada) | add_series(call, ada, bob)
    add_misread_rules(call, ada)
    add_removed_plan(call, ada)
    notes |= add_cluster(call, ada, bob, secrets["node"]) | add_webhooks(call, receiver)
    call.command("sql", "select 1")
    call.command("audit")
    return secrets | notes


def record(call, receiver, folder):
    began = after(0)
    call.start(node_timeout="1s")
    call("PUT", "/v1/nodes/lost", {"capacity": {"cpu": 4}})
    eventually(lambda: call("GET", "/v1/nodes/lost")["state"] == "lost")
    call.stop()
    call.start(node_timeout="1h")
    notes = fill(call, receiver)
    intervals = [(began, after(0)), (hour(0), hour(24 * 21))]
    instants = [notes.pop("between_changes"), after(0)]
    questions = [{"path": f"/v1/{path}"} for path in paths(call, intervals)]
    questions += [{"path": "/ws/v1/cluster/reservation/list?queue=total"}]
    questions += [{"rows": f"reporting.{rows}"} for rows in queries(call, intervals, instants)]
    answers = [answer(call, question) for question in questions]
    lines = "".join(json.dumps(one, separators=(",", ":")) + "\n" for one in answers)
    (folder / "zones" / ZONE).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(Path("/usr/share/zoneinfo") / ZONE, folder / "zones" / ZONE)
    (folder / "answers.jsonl").write_text(lines.replace(receiver, RECEIVER))
    (folder / "dump.sql").write_text(dump(call).replace(receiver, RECEIVER))
    (folder / "notes.json").write_text(json.dumps(notes, indent=1) + "\n")
    call.stop()
    call.start(node_timeout="1h")
    for question, first in zip(questions, answers):
        second = answer(call, question)
        assert second == first, f"an answer changes by itself:\n{first}\n{second}"


def main(program, folder):
    outside = ThreadingHTTPServer(("127.0.0.1", 0), Outside)
    threading.Thread(target=outside.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{outside.server_port}"
    with tempfile.TemporaryDirectory() as scratch:
        server = Server(program, Path(scratch), url)
        try:
            record(server, url, Path(folder))
        finally:
            server.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
