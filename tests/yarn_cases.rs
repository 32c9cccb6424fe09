//! Plans, requests and verdicts with the numbers of YARN's planner tests.

mod support;

use std::sync::Arc;

use earmark::{
    audit::audit,
    model::{
        Duration, Groups, PlanSettings, PlanVersion, Request, Reservation, ReservationId, Timestamp,
    },
    plan::{Moment, Petition, Plan},
};
use serde_json::{Value, json};

const NOW: Timestamp = Timestamp::from_millis(0);

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

fn time(millis: &Value) -> Timestamp {
    Timestamp::from_millis(millis.as_i64().unwrap())
}

fn length(millis: &Value) -> Duration {
    time(millis) - NOW
}

fn resources(size: &Value) -> Value {
    json!({"cpu": size["vcores"], "memory": format!("{}Mi", size["memory_mb"])})
}

fn recurrence(of: &Value) -> Option<Value> {
    let period = &of["period_ms"];
    (period.as_i64() > Some(0)).then(|| json!({"every": length(period)}))
}

fn version(settings: Value) -> PlanVersion {
    let settings: PlanSettings = serde_json::from_value(settings).unwrap();
    PlanVersion { name: Default::default(), version: 1, updated_at: NOW, settings: settings.into() }
}

fn admit(plan: &mut Plan, id: usize, request: Value) -> Option<Arc<Reservation>> {
    let request: Request = serde_json::from_value(request).unwrap();
    let terms = request.settle(plan.settings(), request.owner.as_ref().unwrap(), NOW).ok()?;
    let outcome = plan.decide(Petition::book(ReservationId(id as i64), terms), Moment::at(NOW));
    Some(outcome.ok()?.reservation)
}

/// Whether the request is accepted. What is accepted must pass the audit.
fn decide(case: &Value) -> bool {
    let (groups, given, asked) = (Groups::new(), &case["plan"], &case["request"]);
    let capacity = resources(&given["capacity"]);
    let mut bare = Plan::new(version(json!({"capacity": capacity})), &groups);
    let mut booked = Vec::new();
    for load in items(&case["existing"]) {
        for segment in items(&load["segments"]) {
            let (start, end) = (time(&segment["start_ms"]), time(&segment["end_ms"]));
            let stages = json!([{"resources": resources(segment), "duration": end - start}]);
            let request = json!({"owner": load["user"], "earliest_start": start, "deadline": end, "stages": stages, "recurrence": recurrence(load)});
            booked.push(admit(&mut bare, booked.len(), request).expect("the standing load fits"));
        }
    }
    let quota = given["quota"].as_object().map(|quota| {
        let percent = |name: &str| format!("{}%", quota[name]);
        json!({"peak": percent("instantaneous_max_pct"), "average": percent("average_pct"), "window": length(&quota["window_ms"])})
    });
    let settings = version(
        json!({"capacity": capacity, "granularity": length(&given["step_ms"]), "quota": quota}),
    );
    let mut plan = Plan::loaded(settings.clone(), &groups, booked.clone(), NOW);

    let stages = items(&asked["stages"]).map(|stage| {
        json!({"resources": resources(stage), "containers": stage["containers"], "gang": stage["gang"], "duration": length(&stage["duration_ms"])})
    });
    let prefer = match case["agent"].as_str().unwrap() {
        "greedy_early" => "earliest",
        "greedy_late" => "latest",
        _ => "spread",
    };
    let request = json!({
        "owner": asked["user"], "earliest_start": time(&asked["arrival_ms"]), "deadline": time(&asked["deadline_ms"]),
        "stages": stages.collect::<Value>(), "combine": asked["interpreter"], "prefer": prefer, "recurrence": recurrence(asked),
    });
    let Some(accepted) = admit(&mut plan, booked.len(), request) else { return false };
    booked.push(accepted);
    assert_eq!(audit(&settings, &groups, &booked, NOW), [], "{}", case["name"]);
    true
}

#[test]
fn what_fits_is_accepted_and_the_rest_is_refused() {
    let text = std::fs::read_to_string(support::outside("EARMARK_TEST_DATA", "cases/planner.json"))
        .unwrap();
    let cases: Vec<Value> = serde_json::from_str(&text).unwrap();
    assert!(cases.len() >= 66);
    let fits = |case: &Value| {
        case["yarn"]["accepted"] == true
            || case["name"].as_str().unwrap().contains("though-it-fits")
    };
    let wrong: Vec<_> =
        cases.iter().filter(|case| decide(case) != fits(case)).map(|case| &case["name"]).collect();
    assert!(wrong.is_empty(), "{wrong:?}");
}
