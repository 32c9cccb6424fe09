//! The task behind an [`Owner`]: it loads the state, runs commands on it, and loads it again once
//! it can no longer be trusted.
//!
//! A turn runs on a thread of the blocking pool. So a long one holds up no other owner, and an
//! owner that rests needs no thread.

use std::{
    panic::AssertUnwindSafe,
    time::{Duration, Instant},
};

use futures_util::FutureExt;
use rustix::time::{ClockId, clock_gettime};
use tokio::{
    sync::{mpsc, watch},
    time::{sleep, sleep_until},
};

use super::{
    Clock, Committer, Owner, Phase, Turn,
    committer::Chain,
    discard,
    line::{Entry, FREE, Line},
    off_thread,
    owner::{Command, Next, Resume},
};
use crate::model::Timestamp;

/// How long decided commands wait for those behind them before they go to the committer.
const LONGEST_TURN: Duration = Duration::from_millis(1);
/// The least time from one load to the next, and the most that failed loads stretch it to.
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub trait State: Send + 'static {
    /// Runs after each run of commands. Returns when it must run again, even with no command.
    fn end_turn(&mut self, turn: &mut Turn) -> Timestamp;
}

pub struct Steward<S> {
    /// Such as `plan gpu`, for the log.
    name: String,
    arrivals: mpsc::UnboundedReceiver<Entry<Command<S>>>,
    /// It outlasts a state, so whoever waits in it is served by the next.
    line: Line<Command<S>>,
    phase: watch::Sender<Phase>,
    clock: Clock,
    committer: Committer,
}

/// Why a state is given up.
enum Stop {
    Retired,
    /// It can no longer be trusted.
    Spoiled(&'static str),
}

const PANICKED: Stop = Stop::Spoiled("met a fault in earmark");
const UNWRITTEN: Stop = Stop::Spoiled("has changes that could not be written");
/// It may have let go of a past that is now the future.
const SET_BACK: Stop = Stop::Spoiled("has seen a later time than the clock now tells");

/// A state from its load until it is given up.
struct Kept<S> {
    state: S,
    chain: Chain,
    /// The latest time that it was handed.
    now: Timestamp,
    due: Timestamp,
}

impl<S: State> Steward<S> {
    pub fn new(name: String, clock: Clock, committer: Committer) -> (Owner<S>, Self) {
        let (commands, arrivals) = mpsc::unbounded_channel();
        let (phase, watching) = watch::channel(Phase::Loading);
        let steward = Self { name, arrivals, line: Line::new(), phase, clock, committer };
        (Owner::new(commands, watching), steward)
    }

    /// Runs until the owner is retired. `load` reads what is committed, as of the time that it is given.
    pub async fn keep<F>(mut self, mut load: impl FnMut(Timestamp) -> F)
    where
        F: Future<Output = anyhow::Result<S>>,
    {
        let mut pause = SHORTEST_PAUSE;
        loop {
            let began = Instant::now();
            let now = self.clock.now();
            match self.start(load(now), now).await {
                Ok(kept) => {
                    self.phase.send_replace(Phase::Serving);
                    let Stop::Spoiled(why) = self.serve(kept).await else { return };
                    tracing::warn!("{} {why}, and is loaded again; its calls wait", self.name);
                    pause = SHORTEST_PAUSE;
                    sleep_until((began + pause).into()).await;
                }
                Err(error) => {
                    tracing::error!("{} cannot be loaded: {error}", self.name);
                    self.phase.send_replace(Phase::Failed);
                    self.turn_all_away(pause).await;
                    pause = LONGEST_PAUSE.min(2 * pause);
                }
            }
        }
    }

    /// A state counts as loaded once it has been through a turn, and that is committed.
    async fn start(
        &mut self,
        loading: impl Future<Output = anyhow::Result<S>>,
        now: Timestamp,
    ) -> anyhow::Result<Kept<S>> {
        let starting = async {
            let mut state = loading.await?;
            let mut turn = Turn::at(self.clock.now().max(now));
            let (state, due, turn) = off_thread(move || {
                let due = state.end_turn(&mut turn);
                (state, due, turn)
            })
            .await;
            let kept = Kept { state, chain: Chain::default(), now: turn.now, due };
            let committed = self.committer.submit_and_wait(&kept.chain, turn).await;
            anyhow::ensure!(committed.is_ok(), "its first changes could not be written");
            Ok(kept)
        };
        let outcome = AssertUnwindSafe(starting).catch_unwind().await;
        outcome.unwrap_or_else(|_| anyhow::bail!("it met a fault in earmark"))
    }

    async fn turn_all_away(&mut self, pause: Duration) {
        self.line = Line::new();
        let dropping = async { while self.arrivals.recv().await.is_some() {} };
        let _ = tokio::time::timeout(pause, dropping).await;
    }

    async fn serve(&mut self, mut kept: Kept<S>) -> Stop {
        let mut first = None;
        let stop = loop {
            if first.is_none() {
                self.wait_for_work(&kept.chain, kept.due, kept.now).await;
            }
            if kept.chain.is_broken() {
                break UNWRITTEN;
            }
            let (turn, outcome);
            (kept, turn, outcome) = self.take_turn(kept, first.take()).await;
            self.committer.hand_in(&kept.chain, turn).await;
            match outcome {
                Ok(Next::GoOn) => {}
                Ok(Next::Pause(resumed)) => match resumed.await {
                    Ok(Resume::With(command)) => first = Some(command),
                    Ok(Resume::Never) => break Stop::Retired,
                    Err(_dropped) => {}
                },
                Err(stop) => break stop,
            }
        };
        self.phase.send_replace(Phase::Loading);
        // The next load must see all that was sound.
        self.committer.wait_for(&kept.chain).await;
        discard(kept.state);
        stop
    }

    async fn wait_for_work(&mut self, chain: &Chain, due: Timestamp, since: Timestamp) {
        let wait = self.line.wait(Instant::now());
        if !wait.is_zero() {
            tokio::select! {
                biased;
                Some(entry) = self.arrivals.recv() => self.line.push(entry, Instant::now()),
                () = self.clock.reaches(due, since) => {}
                () = chain.broken() => {}
                () = sleep(wait) => {}
            }
        }
        let now = Instant::now();
        while let Ok(entry) = self.arrivals.try_recv() {
            self.line.push(entry, now);
        }
    }

    async fn take_turn(
        &mut self,
        mut kept: Kept<S>,
        first: Option<Command<S>>,
    ) -> (Kept<S>, Turn, Result<Next<S>, Stop>) {
        let mut line = std::mem::replace(&mut self.line, Line::new());
        let clock = self.clock.clone();
        let taken;
        (self.line, taken) = off_thread(move || {
            let mut turn = Turn::at(kept.now);
            let outcome = kept.run(first, &mut line, &mut turn, &clock);
            (line, (kept, turn, outcome))
        })
        .await;
        taken
    }
}

impl<S: State> Kept<S> {
    /// One turn: commands for a moment, and then the state's own step. After a panic the state is
    /// in doubt, but the commands before it were sound, and the turn keeps their changes.
    fn run(
        &mut self,
        mut first: Option<Command<S>>,
        line: &mut Line<Command<S>>,
        turn: &mut Turn,
        clock: &Clock,
    ) -> Result<Next<S>, Stop> {
        let mut meter = Meter::start();
        let mut next = Next::GoOn;
        self.tell_time(turn, clock)?;
        while matches!(next, Next::GoOn) && meter.mark - meter.began < LONGEST_TURN {
            let entry = first.take().map(|command| (None, command));
            let Some((user, command)) = entry.or_else(|| line.pop(meter.mark)) else { break };
            next = turn.attempt(|turn| command(&mut self.state, turn)).ok_or(PANICKED)?;
            if let Some((user, took)) = user.zip(meter.lap()) {
                line.charge(user, took, meter.mark);
            }
            if matches!(next, Next::GoOn) {
                self.tell_time(turn, clock)?;
            }
        }
        if matches!(next, Next::GoOn) {
            self.due = turn.attempt(|turn| self.state.end_turn(turn)).ok_or(PANICKED)?;
        } else {
            // The state must stay as the pausing command saw it, so its own step comes later.
            self.due = Timestamp::MIN;
        }
        Ok(next)
    }

    fn tell_time(&mut self, turn: &mut Turn, clock: &Clock) -> Result<(), Stop> {
        let now = clock.now();
        if now < self.now {
            return Err(SET_BACK);
        }
        self.now = now;
        turn.now = now;
        Ok(())
    }
}

/// Times the commands of a turn.
struct Meter {
    began: Instant,
    mark: Instant,
    cpu_mark: Duration,
}

impl Meter {
    fn start() -> Self {
        let now = Instant::now();
        Self { began: now, mark: now, cpu_mark: cpu_time() }
    }

    /// What the last command took, unless that was too little to charge for.
    fn lap(&mut self) -> Option<Duration> {
        let started = std::mem::replace(&mut self.mark, Instant::now());
        let took = self.mark - started;
        if took <= FREE {
            return None;
        }
        // Nobody is to blame for time in which this thread had no core.
        let cpu_before = std::mem::replace(&mut self.cpu_mark, cpu_time());
        Some(took.min(self.cpu_mark - cpu_before))
    }
}

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
