//! earmark's planner, with no server and no store.

use std::{path::Path, time::Instant};

use earmark::{
    model::{Groups, PlanSettings, PlanVersion, Request, ReservationId, Timestamp, UserName},
    plan::{Moment, Petition, Plan},
};

use crate::support::{earmark, run};

#[global_allocator]
static AS_IN_THE_PROGRAM: mimalloc::MiMalloc = mimalloc::MiMalloc;

pub fn replay(log: &Path) -> f64 {
    let report = run(earmark(&std::env::temp_dir()).args(["replay", "--json"]).arg(log)).json();
    report["admissions_per_second"].as_f64().unwrap()
}

/// The peer's plan, so many times over.
pub fn settings(times: usize) -> PlanSettings {
    let containers = 10_000 * times;
    PlanSettings::with_capacity(format!("cpu={containers},memory={containers}Gi").parse().unwrap())
}

/// Times the 1,000 requests that follow the standing ones.
pub fn standing(workload: &[Request], count: usize) -> f64 {
    let now = Timestamp::from_millis(0);
    let version = PlanVersion {
        name: "plan".parse().unwrap(),
        version: 1,
        updated_at: now,
        settings: settings(1).into(),
    };
    let mut plan = Plan::new(version, &Groups::new());
    let mut admit = |rows: std::ops::Range<usize>| {
        for row in rows {
            let terms = workload[row].settle(plan.settings(), &UserName::SERVER, now).unwrap();
            let outcome =
                plan.decide(Petition::book(ReservationId(row as i64), terms), Moment::at(now));
            assert!(outcome.is_ok() || row >= count, "every standing request fits");
        }
    };
    admit(0..count);
    let began = Instant::now();
    admit(count..count + 1000);
    1000.0 / began.elapsed().as_secs_f64()
}
