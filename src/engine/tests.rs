//! What no call can provoke: a panic, a stall, and a clock that jumps.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use clap::Parser;
use futures_util::future::join_all;
use tempfile::TempDir;

use super::*;
use crate::{
    model::{Caller, Event, PlanSettings, TokenHash, TokenRequest},
    store::embedded::{Embedded, Sources},
};

struct Rig {
    engine: Engine,
    running: Running,
    database: Embedded,
    _folder: TempDir,
}

impl Rig {
    async fn start() -> Self {
        #[derive(Parser)]
        struct Options {
            #[command(flatten)]
            sources: Sources,
        }
        let folder = TempDir::new().unwrap();
        let sources = Options::parse_from([""]).sources;
        let database = Embedded::start(folder.path(), &sources).await.unwrap();
        let capacity = "gpu=1".parse().ok();
        let default_plan = PlanSettings { capacity, ..PlanSettings::default() };
        let bootstrap = Bootstrap { admin_token: TokenHash::of("admin"), default_plan };
        let store = Store::new(database.socket.options());
        let (engine, running) = Engine::start(store, bootstrap, Duration::MINUTE).await.unwrap();
        Self { engine, running, database, _folder: folder }
    }

    /// Each call changes one owner's memory, and must succeed.
    async fn keep_busy(&self, prefix: &str, count: usize) {
        let calls = (0..count).map(async |number| {
            let spec = serde_json::from_str(r#"{"capacity": {"cpu": 1}}"#).unwrap();
            let node = self.engine.register(format!("{prefix}{number}").parse().unwrap(), spec);
            let token = self.engine.create_token(Caller::SERVER, TokenRequest::default());
            let (node, token) = tokio::try_join!(node, token).unwrap();
            assert!(node.0, "it was registered twice");
            self.engine.authenticate(&token.1).unwrap();
        });
        join_all(calls).await;
    }

    async fn stop(self) {
        self.running.stop().await;
        self.database.stop().await;
    }
}

#[tokio::test]
async fn a_command_that_panics_fails_alone_and_leaves_no_trace() {
    let rig = Rig::start().await;
    let engine = &rig.engine;
    let tenure = engine.readiness().unwrap();
    let in_planning = engine.plan::<()>(|planning, turn| {
        let (name, _) = planning.plans.pop_first().unwrap();
        turn.record(&UserName::SERVER, Event::PlanRemoved(name));
        panic!("half-way");
    });
    let in_scheduling = engine.schedule::<()>(|scheduling, turn| {
        turn.rows().removed_nodes.push("a0".parse().unwrap());
        scheduling.scheduler.remove_node(&"a1".parse().unwrap()).unwrap();
        panic!("half-way");
    });
    let ((), first, second, ()) = tokio::join!(biased; rig.keep_busy("a", 30), in_planning, in_scheduling, rig.keep_busy("b", 30));
    for outcome in [first, second] {
        assert!(matches!(outcome, Err(Error::Internal(_))), "{outcome:?}");
    }
    assert!(engine.readiness().unwrap() == tenure);
    assert_eq!(engine.nodes().await.unwrap().len(), 60);
    assert_eq!(engine.plan(|planning, _| Ok(planning.plans.len())).await.unwrap(), 1);
    rig.stop().await;
}

#[tokio::test]
async fn background_work_that_panics_is_started_again() {
    let starts = AtomicU32::new(0);
    term::restarting("a test", async || assert_eq!(starts.fetch_add(1, Relaxed), 2)).await;
    assert_eq!(starts.into_inner(), 3);
}

#[tokio::test]
async fn the_lease_outlasts_work_that_blocks_every_other_task() {
    let rig = Rig::start().await;
    let tenure = rig.engine.readiness().unwrap();
    std::thread::sleep(std::time::Duration::from_secs(6));
    rig.keep_busy("a", 1).await;
    assert!(rig.engine.readiness().unwrap() == tenure);
    rig.stop().await;
}

#[tokio::test]
async fn time_goes_on_once_a_clock_that_jumped_ahead_is_put_right() {
    let rig = Rig::start().await;
    let engine = &rig.engine;
    let before = engine.now();
    let term = engine.term().unwrap();
    engine.0.clock.jump_to(before + Duration::DAY.times(365));
    rig.keep_busy("a", 1).await;
    engine.outlive(&term).await;
    rig.keep_busy("b", 1).await;
    let now = engine.plan(|_, turn| Ok(turn.now)).await.unwrap();
    assert!(before < now && now < before + Duration::HOUR, "{now}");
    rig.stop().await;
}
