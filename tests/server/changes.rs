//! A change alters what it names, and nothing else.

use std::collections::BTreeMap;

use earmark::model::{Duration, Timestamp};
use proptest::{
    prelude::Rng,
    test_runner::{RngAlgorithm, TestRng},
};
use serde_json::{Value, json};

use crate::support::*;

/// One occurrence: its start, and by start and end the containers that run or are to come. Those
/// that run have no start here, since a resize begins their record anew.
#[derive(Debug, Clone, PartialEq)]
struct Slot {
    start: Timestamp,
    rest: BTreeMap<(Option<Timestamp>, Timestamp), u64>,
}

impl Slot {
    fn is_running(&self) -> bool {
        self.start <= now()
    }

    fn containers(&self) -> u64 {
        self.rest.values().sum()
    }

    fn lengthened(&self, by: Duration) -> Self {
        let rest = self.rest.iter().map(|((start, end), count)| ((*start, *end + by), *count));
        Self { start: self.start, rest: rest.collect() }
    }
}

/// By key. What has nothing left is left out.
type Slots = BTreeMap<Timestamp, Slot>;

async fn slots(user: &User, id: usize) -> Slots {
    let listed = user.get(&format!("/v1/reservations/{id}/occurrences")).await.is(200);
    let slot = |one: &Value| {
        let mut rest = BTreeMap::new();
        for piece in one["allocation"].as_array().unwrap() {
            let start = Some(time(&piece["start"])).filter(|start| *start > now());
            if time(&piece["end"]) > now() {
                *rest.entry((start, time(&piece["end"]))).or_default() +=
                    piece["containers"].as_u64().unwrap();
            }
        }
        (time(&one["occurrence"]), Slot { start: time(&one["start"]), rest })
    };
    listed["items"].as_array().unwrap().iter().map(slot).collect()
}

async fn everything(user: &User, count: usize) -> Vec<Slots> {
    futures_util::future::join_all((1..=count).map(|id| slots(user, id))).await
}

struct Dice(TestRng);

impl Dice {
    fn below(&mut self, count: usize) -> usize {
        self.0.next_u32() as usize % count
    }

    fn hours(&mut self, most: usize) -> Duration {
        Duration::HOUR.times(self.below(most) as i64)
    }

    /// A third of them start at once.
    fn request(&mut self) -> Value {
        let gang = 1 + self.below(3);
        let containers = gang * (1 + self.below(2));
        let lead = [Duration::ZERO, Duration::HOUR, Duration::HOUR + self.hours(30)][self.below(3)];
        let recurrence = [
            Value::Null,
            json!({"every": "1d", "count": 3}),
            json!({"rule": "FREQ=DAILY;COUNT=3", "time_zone": "Asia/Tokyo"}),
        ];
        let start = now() + lead;
        json!({
            "plan": "gpu", "earliest_start": start, "deadline": start + Duration::HOUR.times(5) + self.hours(6),
            "stages": [{"resources": {"gpu": 2}, "containers": containers, "gang": gang, "duration": "2h"}],
            "prefer": if lead > Duration::ZERO && self.below(2) == 0 { "latest" } else { "earliest" },
            "recurrence": recurrence[self.below(3)],
        })
    }
}

/// Makes one change, and checks its own reservation. Returns whether it was accepted.
async fn change(admin: &User, dice: &mut Dice, id: usize, before: &Slots) -> bool {
    let path = format!("/v1/reservations/{id}");
    let mut document = admin.get(&path).await.is(200);
    let is_series = !document["recurrence"].is_null();
    let stage = document["stages"][0].clone();
    let [containers, gang] = ["containers", "gang"].map(|field| stage[field].as_u64().unwrap());
    let coming = before.iter().filter(|(_, slot)| !slot.is_running()).map(|(key, _)| *key);
    let coming: Vec<_> = coming.collect();
    let key = coming.get(dice.below(coming.len() + 1)).copied().filter(|_| is_series);
    let post = async |verb: &str, body| admin.post(&format!("{path}/{verb}"), body).await;
    let changing = |slot: &Slot| !(is_series && slot.is_running());
    let quarter = Duration::MINUTE.times(15);

    let mut expected = before.clone();
    let action = dice.below(8);
    let reply = match (action, key) {
        (0, _) => {
            admin.put(&path, with(document, json!({"name": format!("n{}", dice.below(99))}))).await
        }
        (1, _) => post("resize", json!({"extend_by": quarter})).await,
        (2, _)
            if stage["duration"].as_str().unwrap().parse::<Duration>().unwrap()
                > Duration::HOUR =>
        {
            for slot in expected.values_mut().filter(|slot| changing(slot)) {
                *slot = slot.lengthened(Duration::ZERO - quarter);
            }
            let reply = post("resize", json!({"shorten_by": quarter})).await;
            assert_eq!(reply.status, 200, "{}", reply.body);
            reply
        }
        (3, _) if containers > 1 => {
            let fewer = if gang == containers { containers - 1 } else { containers - gang };
            let reply = post("resize", json!({"containers": fewer})).await;
            assert_eq!(reply.status, 200, "{}", reply.body);
            reply
        }
        (4, Some(key)) => {
            expected.remove(&key);
            post("skip", json!({"occurrence": key})).await
        }
        (5, Some(key)) => {
            post(
                "move",
                json!({"occurrence": key, "earliest_start": key + Duration::HOUR.times(12)}),
            )
            .await
        }
        (6, _) if is_series => {
            let recurrence = &mut document["recurrence"];
            let count = 3 + dice.below(3);
            match recurrence.get("rule") {
                Some(_) => recurrence["rule"] = json!(format!("FREQ=DAILY;COUNT={count}")),
                None => recurrence["count"] = json!(count),
            }
            admin.put(&path, document).await
        }
        (7, _) => {
            expected
                .values_mut()
                .for_each(|slot| slot.rest.retain(|(start, _), _| start.is_some()));
            expected.retain(|_, slot| !slot.rest.is_empty());
            post("release", Value::Null).await
        }
        _ => return false,
    };
    let mut after = slots(admin, id).await;
    let what = format!("action {action} on {before:#?} gave {} and {after:#?}", reply.body);
    if reply.status != 200 {
        assert!(matches!(reply.status, 409 | 422) && after == *before, "{what}");
        return false;
    }
    let starts = |slots: &Slots| Vec::from_iter(slots.values().map(|slot| slot.start));
    match (action, key) {
        (1, _) => {
            assert_eq!(starts(&after), starts(before), "{what}");
            for (new, old) in after.values().zip(before.values()) {
                let has_followed = old.rest.len() > 1 && new.containers() == old.containers();
                assert!(*new == old.lengthened(quarter) || has_followed, "{what}");
            }
        }
        (3, _) => {
            // One whose only kept gang was released is over.
            assert!(after.iter().all(|(key, new)| new.start == before[key].start), "{what}");
            for (key, old) in before.iter().filter(|(_, old)| !old.is_running()) {
                assert_eq!(
                    after[key].containers(),
                    reply.body["stages"][0]["containers"],
                    "{what}"
                );
                assert!(after[key].rest.keys().all(|times| old.rest.contains_key(times)), "{what}");
            }
            assert!(before.iter().all(|(key, old)| changing(old) || after[key] == *old), "{what}");
        }
        (5, Some(key)) => {
            assert_eq!(
                after.remove(&key).unwrap().containers(),
                expected.remove(&key).unwrap().containers()
            );
            assert_eq!(after, expected, "{what}");
        }
        (6, _) => {
            let third = time(&reply.body["earliest_start"]) + Duration::DAY.times(2);
            assert!(
                before
                    .iter()
                    .all(|(key, old)| after.get(key).map_or(*key > third, |new| new == old)),
                "{what}"
            );
        }
        _ => assert_eq!(after, expected, "{what}"),
    }
    true
}

#[tokio::test]
async fn random_changes_alter_nothing_but_what_they_name() {
    let mut server = Server::start_with(&["--no-worker"]).await;
    let nodes: Vec<_> =
        (0..5).map(|n| json!({"name": format!("n{n}"), "capacity": {"gpu": 4}})).collect();
    let plan = json!({"nodes": nodes, "horizon": "20d"});
    server.admin.put("/v1/plans/gpu", plan.clone()).await.is(201);
    let mut dice = Dice(TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]));
    let (mut count, mut accepted) = (0, 0);
    let mut before = Vec::new();
    for step in 0..200 {
        let admin = &server.admin;
        let live: Vec<_> = (0..count).filter(|index| !Slots::is_empty(&before[*index])).collect();
        let mut changed = count;
        if step == 100 {
            admin.put("/v1/plans/gpu", with(plan.clone(), json!({"notice": "3h"}))).await.is(200);
            server.crash_and_resume().await;
        } else if live.len() < 3 || step % 12 == 0 {
            count += usize::from(admin.book(dice.request()).await.status == 201);
        } else {
            changed = live[dice.below(live.len())];
            accepted += u32::from(change(admin, &mut dice, changed + 1, &before[changed]).await);
        }
        let after = everything(&server.admin, count).await;
        for (index, was) in before.iter().enumerate().filter(|(index, _)| *index != changed) {
            assert_eq!(after[index], *was, "step {step} touched reservation {}", index + 1);
        }
        before = after;
    }
    assert!(accepted > 60, "{accepted}");
    server.cli("audit").ok();

    // SQL has the same, though each version wrote only what it changed.
    server.admin.get("/v1/reports/users").await.is(200);
    let in_sql =
        "select reservation || ' ' || sum(containers * extract(epoch from ends_at))::bigint
        from reporting.allocations where ends_at > now() group by reservation order by reservation";
    let by_rest = (1..).zip(&before).filter(|(_, slots)| !slots.is_empty()).map(|(id, slots)| {
        let rest = slots.values().flat_map(|slot| &slot.rest);
        let sum: i64 = rest.map(|((_, end), count)| end.millis() * *count as i64).sum();
        format!("{id} {}", (sum + 500) / 1000)
    });
    assert_eq!(server.query(in_sql).await, by_rest.collect::<Vec<_>>());
}

#[tokio::test]
async fn skips_and_moves_follow_their_days_when_a_series_gets_other_times() {
    let server = Server::with_gpus(4).await;
    for (id, repeat) in [(1, "--every 1d --count 5"), (2, "--rule FREQ=DAILY;COUNT=5")] {
        let cli = |line: String| server.cli(&line).ok();
        let starts = || column(&server.cli(&format!("occurrences {id} --json")).json(), "start");
        cli(format!("book --plan gpu --gpu 1 --for 1h --at {} {repeat}", hour(9)));
        cli(format!("skip {id} {}", hour(57)));
        cli(format!("reschedule {id} {} --to {}", hour(81), hour(90)));
        cli(format!("update {id} --at {}", hour(22)));
        assert_eq!(starts(), json!([hour(22), hour(46), hour(90), hour(118)]));
        cli(format!("update {id} --at {}", hour(32)));
        assert_eq!(starts(), json!([hour(32), hour(90), hour(104), hour(128)]));
        cli(format!("update {id} --count 1"));
        assert_eq!(starts(), json!([hour(32)]));
        cli(format!("update {id} --until {}", hour(57)));
        assert_eq!(starts(), json!([hour(32), hour(56)]));
    }
    server.cli("audit").ok();
}

#[tokio::test]
async fn the_server_carries_a_skip_by_period_only_where_it_needs_no_zone() {
    let server = Server::with_gpus(8).await;
    let series = |every: &str, start: i64, skip: i64| {
        let mut request = gpus(1, 1, (start, start + 1));
        request["recurrence"] = json!({"every": every, "count": 5, "skip": [hour(skip)]});
        request
    };
    let cases = [
        ("1d", 71, 25, Some(73)),
        ("1d", 71, 49, Some(73)),
        ("1d", 71, 36, None),
        ("1d", 71, 1, None),
        ("7d", 191, 36, Some(204)),
        ("4h", 31, 24, Some(32)),
    ];
    for (id, (every, skip, start, expected)) in (1..).zip(cases) {
        server.admin.book(series(every, 23, skip)).await.is(201);
        let path = format!("/v1/reservations/{id}");
        let reply = server.admin.put(&path, series(every, start, skip)).await;
        match expected {
            Some(key) => assert_eq!(reply.is(200)["recurrence"]["skip"], json!([hour(key)])),
            None => {
                reply.blames("recurrence.skip");
                server.admin.put(&path, series(every, start, start + 48)).await.is(200);
            }
        }
    }
}

#[tokio::test]
async fn a_released_booking_says_so_and_an_early_release_is_a_conflict() {
    let mut server = Server::with_gpus(4).await;
    server.admin.book(gpus(1, 1, (0, 1))).await.is(201);
    server
        .admin
        .post("/v1/reservations/1/release", Value::Null)
        .await
        .is_problem(409, "not_running");
    server.cli("book --plan gpu --gpu 1 --for 1h").ok();
    server.cli("release 2").ok();
    server.cli("cancel 1").ok();
    server.crash_and_resume().await;
    let listed = server.admin.get("/v1/reservations").await.is(200);
    assert_eq!(column(&listed, "state"), json!(["cancelled", "cancelled"]));
    assert_eq!(column(&listed, "released"), json!([false, true]));
    assert_eq!(
        server.query("select reservation::text from reporting.reservations where released").await,
        ["2"]
    );
}

#[tokio::test]
async fn an_offer_says_why_and_its_request_books_only_what_it_shows() {
    let server = Server::with_gpus(4).await;
    let admin = &server.admin;
    admin.book(gpus(4, 48, (0, 48))).await.is(201);
    let answer = admin.post("/v1/offers", gpus(4, 4, (0, 48))).await.is(200);
    assert_eq!(
        (&answer["refusal"]["code"], time(&answer["items"][0]["start"])),
        (&json!("no_room"), hour(48))
    );
    let said = server.cli(&format!("offers --plan gpu --gpu 4 --for 1h --at {}", hour(1))).ok();
    assert!(said.contains("no room for") && said.contains("4 needed, 0 free"), "{said}");
    admin.book(gpus(1, 1, (48, 49))).await.is(201);
    admin.book(answer["items"][0]["request"].clone()).await.is_problem(409, "no_room");
}
