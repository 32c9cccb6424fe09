//! A thread that alone holds some state, and runs commands on it one by one.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc, Mutex,
        mpsc::{self, RecvTimeoutError},
    },
    time::{Duration, Instant},
};

use rustix::time::{ClockId, clock_gettime};
use tokio::sync::{Semaphore, oneshot};

use super::{
    Error, Result,
    clock::Clock,
    committer::{Committer, Work},
    line::{Entry, FREE, Line},
};
use crate::model::{Change, Event, Timestamp, UserName, cluster::Rows};

/// Bounds the memory of all that waits for the owner or for its commit.
const MOST_IN_FLIGHT: usize = 4096;
/// How long decided commands wait for those behind them before they go to the committer.
const LONGEST_RUN: Duration = Duration::from_millis(1);
/// The wall clock may jump, so no wait trusts it for longer.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

pub trait State: Send + 'static {
    /// Runs after each run of commands. Returns when it must run again, even with no command.
    fn settle(&mut self, turn: &mut Turn) -> Timestamp;
}

/// What a command is handed: the time, and a place for its changes.
pub struct Turn {
    pub now: Timestamp,
    work: Work,
    is_last: bool,
}

impl Turn {
    /// If the command panics, nothing is kept of what it recorded.
    fn attempt(&mut self, command: impl FnOnce(&mut Self)) -> std::thread::Result<()> {
        let changes = self.work.changes.len();
        let actions = self.work.then.len();
        let mut rows = std::mem::take(&mut self.work.rows);
        let outcome = catch_unwind(AssertUnwindSafe(|| command(self)));
        if outcome.is_ok() {
            rows.append(std::mem::take(&mut self.work.rows));
        } else {
            self.work.changes.truncate(changes);
            self.work.then.truncate(actions);
        }
        self.work.rows = rows;
        outcome
    }

    pub fn record(&mut self, by: &UserName, event: Event) {
        self.work.changes.push(Change { at: self.now, by: by.clone(), event });
    }

    pub fn recorded(&self) -> &[Change] {
        &self.work.changes
    }

    pub fn rows(&mut self) -> &mut Rows {
        &mut self.work.rows
    }

    /// Runs the action once all changes so far are durable, and never if they fail.
    pub fn after_commit(&mut self, action: impl FnOnce() + Send + 'static) {
        self.work.then.push(Box::new(action));
    }
}

type Command<S> = Box<dyn FnOnce(&mut S, &mut Turn) + Send>;

/// The term ended before a command had its reply.
pub enum Unanswered<F> {
    /// It may be sent again.
    NotRun(F),
    /// It ran, at least in part.
    Lost,
}

/// The thread ends when it is halted, when a command panics, or when the committer is gone.
pub struct Owner<S> {
    commands: mpsc::Sender<Entry<Command<S>>>,
    in_flight: Semaphore,
}

/// The engine's own line to an owner, which is never turned away as busy.
pub struct Mailer<S>(mpsc::Sender<Entry<Command<S>>>);

impl<S: State> Mailer<S> {
    pub fn send(&self, command: impl FnOnce(&mut S, &mut Turn) + Send + 'static) {
        let _ = self.0.send((None, Box::new(command)));
    }

    /// There is no answer if the term ends first.
    pub async fn ask<T: Send + 'static>(
        &self,
        command: impl FnOnce(&mut S, &mut Turn) -> T + Send + 'static,
    ) -> Option<T> {
        let (reply, replied) = oneshot::channel();
        self.send(|state, turn| {
            let answer = command(state, turn);
            turn.after_commit(move || drop(reply.send(answer)));
        });
        replied.await.ok()
    }
}

impl<S: State> Owner<S> {
    pub fn spawn(name: &str, state: S, clock: Clock, committer: Committer) -> Self {
        let (commands, inbox) = mpsc::channel();
        let thread = std::thread::Builder::new().name(name.into());
        thread
            .spawn(move || serve(state, &inbox, &clock, &committer))
            .expect("a thread can be started");
        Self { commands, in_flight: Semaphore::new(MOST_IN_FLIGHT) }
    }

    pub fn mailer(&self) -> Mailer<S> {
        Mailer(self.commands.clone())
    }

    /// Ends the thread, after the commands that were sent before.
    pub fn halt(&self) {
        self.mailer().send(|_, turn| turn.is_last = true);
    }

    /// Its time is charged to the `user`.
    pub async fn call<T, F>(
        &self,
        user: Option<UserName>,
        command: F,
    ) -> std::result::Result<Result<T>, Unanswered<F>>
    where
        T: Send + 'static,
        F: FnOnce(&mut S, &mut Turn) -> Result<T> + Send + 'static,
    {
        let Ok(_permit) = self.in_flight.try_acquire() else {
            let busy = "the server has too many calls under way; try again shortly";
            return Ok(Err(Error::Unavailable(busy)));
        };
        let (reply, replied) = oneshot::channel();
        let unrun = Arc::new(Mutex::new(Some(command)));
        let to_run = unrun.clone();
        let errand: Command<S> = Box::new(move |state, turn| {
            // A caller that has left gave its permit back, so its work must not pile up.
            if !reply.is_closed()
                && let Some(command) = take(&to_run)
            {
                let outcome = command(state, turn);
                turn.after_commit(move || drop(reply.send(outcome)));
            }
        });
        let _ = self.commands.send((user, errand));
        replied.await.map_err(|_| take(&unrun).map_or(Unanswered::Lost, Unanswered::NotRun))
    }
}

fn take<T>(slot: &Mutex<Option<T>>) -> Option<T> {
    slot.lock().expect("nothing panics with this lock").take()
}

fn serve<S: State>(
    mut state: S,
    inbox: &mpsc::Receiver<Entry<Command<S>>>,
    clock: &Clock,
    committer: &Committer,
) {
    let (mut due, mut line) = (Timestamp::MIN, Line::new());
    loop {
        let wait = Duration::from(due - clock.now()).min(line.wait(Instant::now()));
        let first = match inbox.recv_timeout(wait.min(LONGEST_SLEEP)) {
            Err(RecvTimeoutError::Disconnected) => return,
            received => received.ok(),
        };
        let (began, mut cpu_mark) = (Instant::now(), cpu_time());
        first.into_iter().chain(inbox.try_iter()).for_each(|entry| line.push(entry, began));
        let mut turn = Turn { now: clock.now(), work: Work::default(), is_last: false };
        let mut mark = began;
        while mark - began < LONGEST_RUN
            && let Some((user, command)) = line.pop(mark)
        {
            if turn.attempt(|turn| command(&mut state, turn)).is_err() {
                // The state is in doubt and must not be settled. The commands before were sound.
                committer.ask_for_reload();
                committer.submit(turn.work);
                return;
            }
            turn.now = clock.now();
            let started = std::mem::replace(&mut mark, Instant::now());
            if let Some(user) = user.filter(|_| mark - started > FREE) {
                // The user is not to blame for time in which this thread had no core.
                let cpu_before = std::mem::replace(&mut cpu_mark, cpu_time());
                line.charge(user, (mark - started).min(cpu_mark - cpu_before), mark);
            }
        }
        // What settling publishes must be out before any reply, or a caller could miss their own change.
        let replies = std::mem::take(&mut turn.work.then);
        due = state.settle(&mut turn);
        turn.work.then.extend(replies);
        if !committer.submit(turn.work) || turn.is_last {
            return;
        }
    }
}

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
