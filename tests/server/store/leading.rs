//! The store as a leading server uses it, with no server around it.

use std::sync::Arc;

use earmark::{
    model::{
        Change, Duration, Event, EventId, Idempotency, Interval, Occurrence, Placement, PlanName,
        PlanSettings, PlanVersion, Recurrence, Request, Reservation, ReservationEvent,
        ReservationId, Schedule, Status, Timestamp, TokenHash, UserName, Webhook, WebhookId,
        WebhookKey, YarnId, cluster::Rows,
    },
    store::{Error, Loaded, Staged, Store, Writer, is_large},
};
use proptest::{
    prelude::RngExt,
    test_runner::{RngAlgorithm, TestRng},
};
use sqlx::{Connection, Executor, PgConnection};

use crate::support::*;

struct Leader {
    store: Store,
    writer: Writer,
    sql: PgConnection,
    _database: Postgres,
}

/// As a server does it, so whoever led before is not asked.
async fn take_over(store: &Store) -> (Writer, Loaded) {
    eventually("the lease is free", async || store.lease().await.unwrap().take().await.unwrap())
        .await;
    store.lead(now()).await.unwrap()
}

impl Leader {
    /// With the plan `default`, which is event 1.
    async fn start() -> Self {
        let database = Postgres::start().await;
        let store = Store::new(database.url().parse().unwrap());
        let (writer, _) = take_over(&store).await;
        let sql = PgConnection::connect(&database.url()).await.unwrap();
        let mut this = Self { store, writer, sql, _database: database };
        let plan = PlanVersion {
            name: PlanName::default(),
            version: 1,
            updated_at: now(),
            settings: PlanSettings::default().into(),
        };
        this.commit(&[change(Event::Plan(plan))]).await.unwrap();
        this
    }

    async fn commit(&mut self, changes: &[Change]) -> Result<(), Error> {
        self.writer.commit(changes, &Rows::default()).await
    }

    async fn stage(&self, changes: Vec<Change>) -> Result<Staged, Error> {
        Staged::begin(self.writer.fenced()).await?.add(changes).await
    }

    async fn stage_and_finish(&mut self, changes: Vec<Change>) -> Result<(), Error> {
        let staged = self.stage(changes).await?;
        self.writer.finish(staged).await
    }

    async fn numbers(&mut self, query: &'static str) -> Vec<i64> {
        sqlx::query_scalar(query).fetch_all(&mut self.sql).await.unwrap()
    }

    async fn stored_ids(&mut self) -> Vec<i64> {
        self.numbers("select id from reservations order by id").await
    }

    async fn load(&self, interval: Interval) -> Vec<Arc<Reservation>> {
        self.store.load_plan(&PlanName::default(), interval).await.unwrap()
    }
}

fn change(event: Event) -> Change {
    Change { at: now(), by: UserName::ADMIN, event }
}

fn placement(start: Timestamp, containers: u32) -> Placement {
    let node = "n1".parse().ok();
    Placement { stage: 0, start, end: start + Duration::HOUR, containers, node, resources: None }
}

/// It runs for an hour, as many hours from now as its id says.
fn reservation(id: i64) -> Reservation {
    let mut request = Request::new("gpu=1".parse().unwrap(), 1, Duration::HOUR);
    request.earliest_start = Some(hour(id));
    let terms = request.settle(&PlanSettings::default(), &UserName::ADMIN, now()).unwrap();
    let asked = Reservation::asked(ReservationId(id), terms, now());
    let granted = Reservation { status: Status::Granted, ..asked };
    granted.with_allocation(vec![placement(hour(id), 1)].into())
}

fn series(id: i64) -> Reservation {
    let daily = Recurrence { every: Some(Duration::DAY), count: Some(5), ..Recurrence::default() };
    let schedule = Schedule::new(&daily, hour(id), None).unwrap();
    let mut series = reservation(id);
    series.terms.recurrence = Some(daily.into());
    series.set_pattern(schedule.into(), series.by_pattern(hour(id)), []);
    series.sum_up(now());
    series
}

fn version(before: Option<&Arc<Reservation>>, after: impl Into<Arc<Reservation>>) -> Change {
    let what = if before.is_some() { ReservationEvent::Updated } else { ReservationEvent::Booked };
    change(Event::Reservation { what, before: before.cloned(), after: after.into(), key: None })
}

fn booking(id: i64) -> Change {
    version(None, reservation(id))
}

fn new_webhook(id: i64) -> Change {
    let webhook = Webhook {
        id: WebhookId(id),
        url: "https://example.org".into(),
        kinds: Vec::new(),
        plan: None,
        delivered_until: EventId(0),
        last_error: None,
        disabled: false,
        secret: None,
    };
    change(Event::WebhookAdded(webhook.into(), WebhookKey(vec![1])))
}

/// Changes one of the parts that are stored by themselves, or none.
fn varied(old: &Reservation, random: &mut TestRng) -> Reservation {
    let mut new = old.next_version(now());
    let key = hour(old.id.0) + Duration::DAY.times(random.random_range(0..5));
    let count = random.random_range(1..=3);
    match random.random_range(0..6) {
        0 => new.terms.stages = (0..count).map(|_| old.terms.stages[0].clone()).collect(),
        1 => new.allocation = (1..=count).map(|n| placement(hour(old.id.0), n)).collect(),
        2 if old.series.is_none() => new.allocation.clear(),
        2 | 3 => new.set_apart(Occurrence {
            key,
            allocation: (1..=count).map(|n| placement(key, n)).collect(),
            at_risk: random.random(),
        }),
        4 => new.forget_occurrence(key),
        _ => {}
    }
    new
}

#[tokio::test]
async fn every_version_is_read_as_it_was_written() {
    let mut leader = Leader::start().await;
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[1; 32]);
    // Some ids are neighbours, and some are far apart.
    let firsts = [reservation(1), series(2), reservation(4), series(40), reservation(41)];
    let mut current = firsts.map(Arc::new);
    let mut history = current.to_vec();
    leader.commit(&current.clone().map(|first| version(None, first))).await.unwrap();
    for round in 0..40 {
        let mut changes = Vec::new();
        for _ in 0..random.random_range(1..12) {
            let old = &mut current[random.random_range(0..5)];
            let new = Arc::new(varied(old, &mut random));
            changes.push(version(Some(old), new.clone()));
            history.push(new.clone());
            *old = new;
        }
        if round % 4 == 0 {
            leader.stage_and_finish(changes).await.unwrap();
        } else {
            leader.commit(&changes).await.unwrap();
        }
        assert_eq!(leader.load(Interval::ALWAYS).await, current);
    }
    for written in history {
        let read = leader.store.reservation(written.id, Some(written.version)).await.unwrap();
        assert_eq!(read, Some(written));
    }
}

#[tokio::test]
async fn a_staged_change_lets_others_pass_and_takes_its_event_numbers_last() {
    let mut leader = Leader::start().await;
    let many: Vec<_> = (1..=6000).map(booking).collect();
    assert!(is_large(&many) && !is_large(&many[..100]));
    let staged = leader.stage(many).await.unwrap();
    leader.commit(&[booking(7000)]).await.unwrap();
    assert_eq!(leader.stored_ids().await, [7000]);

    leader.writer.finish(staged).await.unwrap();
    leader.commit(&[booking(7001)]).await.unwrap();
    let in_order: Vec<_> = [7000].into_iter().chain(1..=6000).chain([7001]).collect();
    let events = "select reservation from events where id between 2 and 6003 order by id";
    assert_eq!(leader.numbers(events).await, in_order);

    let ids = |all: Vec<Arc<Reservation>>| Vec::from_iter(all.iter().map(|one| one.id.0));
    assert_eq!(ids(leader.load(Interval::ALWAYS).await), leader.stored_ids().await);
    assert_eq!(ids(leader.load(Interval::new(hour(10), hour(12))).await), [10, 11]);
}

#[tokio::test]
async fn a_fault_of_ours_writes_nothing_and_leaves_the_writer_usable() {
    let mut leader = Leader::start().await;
    let poison = "alter table reservations add check (id <> 13);
        alter table events add check (reservation <> 14);
        alter table webhooks add check (id <> 15)";
    leader.sql.execute(poison).await.unwrap();
    let with_no_first_version = version(None, reservation(16).next_version(now()));
    for wrong in [booking(13), booking(14), new_webhook(15), with_no_first_version] {
        let changes = vec![booking(1), wrong];
        assert!(leader.commit(&changes).await.unwrap_err().is_own_fault());
        assert!(leader.stage_and_finish(changes).await.unwrap_err().is_own_fault());
    }
    leader.commit(&[booking(1)]).await.unwrap();
    assert_eq!(leader.stored_ids().await, [1]);
    assert_eq!(leader.numbers("select id from events order by id").await, [1, 2]);
}

#[tokio::test]
async fn a_lost_connection_is_no_fault_of_ours() {
    let mut leader = Leader::start().await;
    let cut = "select pg_terminate_backend(pid, 10000) from pg_stat_activity
        where application_name = 'earmark'";
    leader.sql.execute(cut).await.unwrap();
    assert!(!leader.commit(&[booking(1)]).await.unwrap_err().is_own_fault());
}

#[tokio::test]
async fn a_migration_that_cannot_run_is_our_fault() {
    let mut leader = Leader::start().await;
    leader.sql.execute("delete from _sqlx_migrations where version = 11").await.unwrap();
    drop(leader.writer);
    let error = leader.store.lead(now()).await.unwrap_err();
    assert!(error.is_own_fault() && error.to_string().contains("already exists"), "{error}");
}

#[tokio::test]
async fn a_deposed_leader_writes_nothing() {
    let mut leader = Leader::start().await;
    let fenced = leader.writer.fenced();
    let life = Interval::starting(now(), Duration::HOUR);
    let link = TokenHash::of("link");
    let session = TokenHash::of("session");
    fenced.add_sign_in(link, true, b"", life).await.unwrap();
    fenced.add_sign_in(session, false, b"", life).await.unwrap();
    leader.commit(&[new_webhook(1), version(None, series(1))]).await.unwrap();

    leader.sql.execute("update epoch set epoch = epoch + 1").await.unwrap();
    let outcomes = [
        leader.commit(&[]).await,
        leader.commit(&[booking(2)]).await,
        leader.commit(&[new_webhook(2)]).await,
        leader.commit(&[change(Event::WebhookRemoved(WebhookId(1)))]).await,
        leader.commit(&[change(Event::Account(UserName::ADMIN, "ada".parse().ok()))]).await,
        leader.stage_and_finish(vec![booking(2)]).await,
        fenced.add_sign_in(TokenHash::of("later"), false, b"", life).await,
        fenced.end_sessions(&[session.0.into()]).await,
        fenced.take_link(link, now()).await.map(drop),
        fenced.note_delivery(WebhookId(1), EventId(3), None).await,
        fenced.write_out_series(now()).await,
    ];
    assert!(outcomes.iter().all(|one| matches!(one, Err(Error::Deposed))), "{outcomes:?}");
    let counts = "select unnest(array[
        (select count(*) from events), (select count(*) from reservations), (select count(*) from sign_ins),
        (select count(*) from webhooks where delivered_until = 0), (select count(*) from accounts),
        (select count(*) from occurrences)
    ])";
    assert_eq!(leader.numbers(counts).await, [3, 1, 2, 1, 0, 0]);
}

#[tokio::test]
async fn a_leader_that_hangs_with_a_staged_change_does_not_hold_up_the_next() {
    let mut leader = Leader::start().await;
    let staged = leader.stage(vec![booking(1), booking(2)]).await.unwrap();
    let (mut next, _) = take_over(&leader.store).await;
    next.commit(&[booking(1)], &Rows::default()).await.unwrap();

    assert!(!leader.writer.finish(staged).await.unwrap_err().is_own_fault());
    assert!(matches!(leader.stage_and_finish(vec![booking(3)]).await, Err(Error::Deposed)));
    assert_eq!(leader.stored_ids().await, [1]);
}

#[tokio::test]
async fn a_new_leader_knows_the_repeats_and_the_last_ids() {
    let mut leader = Leader::start().await;
    let yarn_id = |serial| YarnId { stamp: 1, serial };
    let key = Idempotency { key: "once".parse().unwrap(), request_hash: [7; 16] };
    let [early, late] = [1, 100].map(|id| {
        let mut booked = reservation(id);
        booked.terms.yarn_id = Some(yarn_id(id));
        Arc::new(booked)
    });
    let keyed = Event::Reservation {
        what: ReservationEvent::Booked,
        before: None,
        after: early.clone(),
        key: Some(key.clone()),
    };
    let removal = change(Event::WebhookRemoved(WebhookId(2)));
    let changes =
        [change(keyed), version(None, late.clone()), new_webhook(1), new_webhook(2), removal];
    leader.commit(&changes).await.unwrap();

    let store = &leader.store;
    let (_, loaded) = take_over(store).await;
    assert_eq!((loaded.last_reservation, loaded.last_event), (late.id, 6));
    assert_eq!((loaded.webhooks.len(), loaded.last_webhook), (1, WebhookId(2)));

    let after_its_end = store.load_repeatable(early.span.end).await.unwrap();
    assert_eq!(after_its_end.ended_with_yarn_ids, std::slice::from_ref(&early));
    assert_eq!(store.holder_of(yarn_id(1), early.span.end).await.unwrap(), Some(early.clone()));
    let at_once = store.load_repeatable(now()).await.unwrap();
    assert_eq!(Vec::from_iter(at_once.keys.iter().map(|stored| &stored.key)), [&key]);
    let found = store.key(&UserName::ADMIN, &key.key, now()).await.unwrap();
    assert_eq!(found.map(|stored| stored.outcome), Some((early.id, 1)));
    assert!(store.key(&UserName::SERVER, &key.key, now()).await.unwrap().is_none());

    let days_later = hour(50);
    assert!(store.key(&UserName::ADMIN, &key.key, days_later).await.unwrap().is_none());
    assert_eq!(store.holder_of(yarn_id(1), days_later).await.unwrap(), None);
    assert_eq!(store.holder_of(yarn_id(100), days_later).await.unwrap(), Some(late));
}
