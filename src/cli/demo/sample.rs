//! The demo's made-up cluster, and a week of work on it.

use anyhow::Result;
use serde_json::{from_value, json};

use super::simulated::{LASTING, pretend};
use crate::{
    client::Client,
    model::{
        Duration, NodeName, Request, Timestamp, UserName,
        cluster::{ApplicationRequest, Ask},
    },
    wire::Reservation,
};

pub const PLAN: &str = "simulated";
pub const NODES: u32 = 8;
pub const GPUS_PER_NODE: u32 = 8;

/// Its owner and name, the GPUs of one container, its containers, the hour in which its window
/// opens, and its length in hours.
type Work = (&'static str, &'static str, u32, u32, i64, i64);

const WEEK: &[Work] = &[
    ("language", "pretrain-7b", 8, 2, 0, 46),
    ("vision", "segmentation", 8, 1, 0, 20),
    ("admin", "my-notebook", 4, 1, 0, 9),
    ("speech", "transcribe", 4, 2, 0, 14),
    ("robotics", "policy-search", 8, 2, 10, 18),
    ("admin", "my-finetune", 8, 2, 29, 22),
    ("biology", "folding", 8, 1, 21, 34),
    ("vision", "ablations", 4, 2, 47, 20),
    ("language", "distil", 8, 2, 52, 26),
    ("speech", "vocoder", 8, 1, 58, 30),
    ("climate", "downscale", 8, 3, 80, 24),
    ("biology", "docking", 4, 2, 68, 40),
    ("admin", "my-sweep", 4, 3, 105, 20),
    ("language", "pretrain-13b", 8, 3, 110, 48),
    ("robotics", "sim-to-real", 8, 1, 92, 30),
    ("vision", "video", 8, 2, 128, 22),
    ("climate", "ensemble", 4, 2, 146, 20),
];

fn node(number: u32) -> String {
    format!("simulated-{number}")
}

fn hour(hours: i64) -> Timestamp {
    Timestamp::from(chrono::Utc::now()).round_down(Duration::HOUR) + Duration::HOUR.times(hours)
}

pub async fn add_cluster(client: &Client) -> Result<()> {
    let plan = PLAN.parse()?;
    let labels = json!({"simulated": "yes"});
    let mut settings = json!({
        "follow": labels, "target": {"kind": "builtin"},
        "container_defaults": {"cpu": 8, "memory": "64Gi"},
    });
    // The plan comes first, so that the default plan never has these nodes.
    client.set_plan(&plan, &from_value(settings.clone())?, None, false).await?;
    for number in 1..=NODES {
        let name: NodeName = node(number).parse()?;
        let capacity = json!({"gpu": GPUS_PER_NODE, "cpu": 96, "memory": "1Ti"});
        let rack = format!("rack-{}", number.div_ceil(4));
        let spec = json!({"capacity": capacity, "labels": labels, "rack": rack});
        client.register(&name, &from_value(spec)?).await?;
        tokio::spawn(pretend(client.clone(), name));
    }
    settings["nodes"] = json!(client.plan(&plan).await?.settings.nodes);
    settings["capacity_changes"] = json!([NODES - 1, NODES].map(|number| {
        json!({"node": node(number), "start": hour(72), "end": hour(84), "reason": "new drivers"})
    }));
    client.set_plan(&plan, &from_value(settings)?, None, false).await?;
    Ok(())
}

/// Returns how many reservations were made.
pub async fn book_week(client: &Client, url: &str) -> Result<usize> {
    let nightly = json!({
        "plan": PLAN, "owner": "platform", "name": "nightly-tests", "earliest_start": hour(16),
        "stages": [{"resources": {"gpu": 4}, "duration": "5h"}], "recurrence": {"every": "1d", "count": 7},
    });
    client.book(&from_value(nightly)?).await?;
    for &(owner, name, gpus, containers, opens, hours) in WEEK {
        let request: Request = from_value(json!({
            "plan": PLAN, "owner": owner, "name": name,
            "earliest_start": hour(opens),
            "stages": [{"resources": {"gpu": gpus}, "containers": containers, "duration": format!("{hours}h")}],
        }))?;
        let reservation = client.book(&request).await?;
        if opens <= 10 {
            start_work(client, url, &reservation).await?;
        }
    }
    Ok(WEEK.len() + 1)
}

/// Only its owner may run on a reservation, and only with a Unix account.
async fn start_work(admin: &Client, url: &str, reservation: &Reservation) -> Result<()> {
    let owner = &reservation.terms.owner;
    if *owner == UserName::ADMIN {
        return Ok(());
    }
    admin.set_account(owner, format!("simulated-{owner}").parse()?).await?;
    let token = admin.create_token(&from_value(json!({"user": owner}))?).await?.token;
    let request = ApplicationRequest {
        name: reservation.terms.name.clone(),
        reservation: Some(reservation.id),
        job: Some(Ask { command: vec![LASTING.into()], ..reservation.into() }.into()),
        ..ApplicationRequest::default()
    };
    Client::new(url, &token)?.submit(&request).await?;
    Ok(())
}
