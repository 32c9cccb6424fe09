//! How long a hand-over takes in-process, when a slot opens on each of many full nodes at once.

use std::time::Instant;

use earmark::{
    model::{
        Duration, Groups, PlanSettings, Request, Timestamp, UserName,
        cluster::{ApplicationRequest, Ask, Exit, Phase, Report},
    },
    replay::lab::Lab,
};
use serde_json::json;

const SLOTS: u32 = 1000;
const BORROWERS_PER_NODE: u32 = 8;

fn job(gpus: u32) -> ApplicationRequest {
    let ask = Ask::new(format!("cpu={gpus},gpu={gpus}").parse().unwrap(), 1);
    let ask = Ask { command: vec!["work".into()], ..ask };
    ApplicationRequest { job: Some(ask.into()), ..ApplicationRequest::default() }
}

/// Lets the nodes obey until all is at rest. Returns after how many milliseconds each of the
/// reservations' containers was started, and how many that took in all.
fn go_to(lab: &mut Lab, now: Timestamp) -> (Vec<f64>, f64) {
    let began = Instant::now();
    let elapsed = || began.elapsed().as_secs_f64() * 1000.0;
    let mut starts = Vec::new();
    lab.advance(now);
    while let Some(changes) = lab.step() {
        for node in &changes.nodes_to_tell {
            let mut report = Report::default();
            for order in lab.scheduler.orders(node, 0).unwrap().containers {
                if order.phase == Phase::Kill {
                    report.ended.push(Exit { id: order.id, exit_code: Some(137) });
                } else if order.ask.is_some() {
                    report.running.push(order.id);
                    starts.extend(order.reservation.map(|_| elapsed()));
                }
            }
            lab.scheduler.report(node, &report).unwrap();
        }
    }
    (starts, elapsed())
}

/// Each slot takes so many of a node's 8 GPUs. With fewer than all, it has nodes to choose from.
pub fn measure(gpus: u32) {
    let node = |number| json!({"name": format!("n{number}"), "capacity": {"cpu": 8, "gpu": 8}});
    let nodes: Vec<_> = (0..SLOTS).map(node).collect();
    let settings = json!({"nodes": nodes, "target": {"kind": "builtin"}});
    let settings: PlanSettings = serde_json::from_value(settings).unwrap();
    let grace = settings.grace;
    let mut now = Timestamp::from_millis(0);
    let mut lab = Lab::new(settings, &Groups::new(), now);
    for _ in 0..SLOTS * BORROWERS_PER_NODE {
        now = now + Duration::SECOND;
        lab.submit(UserName::ADMIN, job(1)).unwrap();
        go_to(&mut lab, now);
    }
    let start = now + Duration::HOUR;
    for _ in 0..SLOTS {
        let work = job(gpus);
        let size = work.job.as_ref().unwrap().resources.clone();
        let request =
            Request { earliest_start: Some(start), ..Request::new(size, 1, Duration::HOUR) };
        let reservation = Some(lab.book(&request).unwrap().id);
        lab.submit(UserName::ADMIN, ApplicationRequest { reservation, ..work }).unwrap();
    }
    go_to(&mut lab, now);
    let (_, seating) = go_to(&mut lab, start - grace);
    let (starts, _) = go_to(&mut lab, start);
    assert_eq!(starts.len(), SLOTS as usize);
    println!(
        "{SLOTS} slots of {gpus} GPUs at once: median {:.0} ms, worst {:.0} ms; seating and telling \
         the borrowers took {seating:.0} ms",
        starts[starts.len() / 2],
        starts[starts.len() - 1],
    );
}
