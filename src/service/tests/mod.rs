//! Each step of a write is failed in turn, in ways that no call can provoke from outside.

mod commits;
mod leaving;
mod panics;
mod waiting;

use std::{sync::Arc, time::Instant};

use clap::Parser;
use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};
use tempfile::TempDir;

use super::{state::PlanHandle, *};
use crate::{
    model::{Configuration, PlanSettings, Request, Reservation, TokenHash},
    runtime::Phase,
    store::embedded::{Embedded, Sources},
    wire,
};

/// A service with the plans `a` and `b`, each with so many GPUs.
struct Rig {
    service: Service,
    running: Running,
    database: Embedded,
    /// How far the machine's clock has been set ahead.
    offset: Arc<Mutex<Duration>>,
    _folder: TempDir,
}

const GPUS: u32 = 10_000;

fn from<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn request(plan: &str, name: &str) -> Request {
    let start =
        Timestamp::from(chrono::Utc::now()).round_down(Duration::DAY) + Duration::DAY.times(3);
    let stages = json!([{"resources": {"gpu": 1}, "duration": "1h"}]);
    from(json!({
        "plan": plan, "name": name, "stages": stages,
        "earliest_start": start, "deadline": start + Duration::HOUR,
    }))
}

fn with_plans(plans: Value) -> Configuration {
    from::<wire::Configuration>(json!({"plans": plans})).into()
}

/// Gives both plans the same number of GPUs.
fn both_with(gpus: u32) -> Configuration {
    let plan = json!({"capacity": {"gpu": gpus}});
    with_plans(json!({"a": plan, "b": plan}))
}

const FORCE: Manner = Manner { force: true, dry_run: false, version: None, is_from_file: false };

async fn eventually<T>(mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look().await {
            return found;
        }
        assert!(began.elapsed().as_secs() < 60, "it never came about");
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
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
        let default_plan = PlanSettings::with_capacity("gpu=1".parse().unwrap());
        let bootstrap = Bootstrap { admin_token: TokenHash::of("admin"), default_plan };
        let store = Store::new(database.socket.options());
        let offset = Arc::new(Mutex::new(Duration::ZERO));
        let ahead = offset.clone();
        let clock = Clock::following(move || Timestamp::from(chrono::Utc::now()) + *ahead.lock());
        let starting = Service::start_with(clock, store, bootstrap, Duration::MINUTE);
        let (service, running) = starting.await.unwrap();
        let rig = Self { service, running, database, offset, _folder: folder };
        rig.apply(both_with(GPUS)).await.unwrap();
        rig
    }

    fn term(&self) -> Arc<Term> {
        self.service.term().unwrap()
    }

    fn plan(&self, name: &str) -> Arc<PlanHandle> {
        self.term().plans.get(&name.parse().unwrap()).unwrap()
    }

    /// It differs once the plan has been loaded again.
    async fn load_of(&self, plan: &str) -> Instant {
        self.plan(plan).owner.ask(|state, _| state.loaded_at).await.unwrap()
    }

    async fn book(&self, plan: &str, name: &str) -> Result<Arc<Reservation>> {
        self.service.bookings()?.book(Caller::SERVER, request(plan, name), None).await
    }

    /// Each must succeed.
    async fn book_many(&self, plan: &str, count: usize) {
        for outcome in join_all((0..count).map(|_| self.book(plan, "sound"))).await {
            outcome.unwrap();
        }
    }

    async fn apply(&self, configuration: Configuration) -> Result<Applied> {
        self.service.settings()?.apply(Caller::SERVER, configuration, FORCE).await
    }

    /// Makes its reservations unreadable, and has it loaded again.
    async fn break_plan(&self, name: &str) {
        self.execute(&format!(
            "update reservations set combine = 'unheard of' where plan = '{name}'"
        ))
        .await;
        let plan = self.plan(name);
        plan.owner.tell(|_, _| panic!("so that it is loaded again"));
        plan.owner.phases().wait_for(|phase| *phase == Phase::Failed).await.unwrap();
    }

    async fn mend_plan(&self, name: &str) {
        self.execute("update reservations set combine = 'all'").await;
        self.plan(name).owner.phases().wait_for(|phase| *phase == Phase::Serving).await.unwrap();
    }

    async fn connect(&self) -> PgConnection {
        PgConnection::connect_with(&self.database.socket.options()).await.unwrap()
    }

    async fn execute(&self, statement: &str) {
        self.connect().await.execute(AssertSqlSafe(statement)).await.unwrap();
    }

    async fn count(&self, query: &str) -> i64 {
        let counting = sqlx::query_scalar(AssertSqlSafe(query));
        counting.fetch_one(&mut self.connect().await).await.unwrap()
    }

    /// Memory must be just what the database has, with both plans at one version, which is returned.
    async fn check(&self) -> u32 {
        let term = eventually(async || self.service.term().ok()).await;
        let _no_change_under_way = term.catalog.lock(state::Part::Settings).await;
        let mut versions = Vec::new();
        for name in ["a", "b"] {
            let in_memory = self.plan(name).owner.ask(|state, _| state.plan.clone()).await.unwrap();
            let stored = term.store.audited().await.unwrap();
            let stored = stored.iter().find(|one| one.plan.name.as_str() == name).unwrap();
            assert_eq!(in_memory.settings(), &*stored.plan.settings);
            assert_eq!(term.catalog.now().plans[&stored.plan.name], stored.plan);
            assert_eq!(in_memory.reservations().count(), stored.reservations.len());
            for reservation in &stored.reservations {
                assert_eq!(in_memory.reservation(reservation.id), Some(reservation));
            }
            versions.push(stored.plan.version);
        }
        assert_eq!(versions[0], versions[1], "only one of the plans has changed");
        assert_eq!(self.count("select max(id) - count(*) from events").await, 0);
        versions[0]
    }

    async fn stop(self) {
        self.running.stop().await;
        self.database.stop().await;
    }
}
