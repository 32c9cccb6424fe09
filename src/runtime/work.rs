//! Changes on their way to the database, and what waits for them.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::{
    model::{Change, Event, Timestamp, UserName, cluster::Rows},
    store::{self, Fenced, Staged},
};

/// Why a command has no answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unanswered {
    /// Too many are under way. It has changed nothing.
    Busy,
    /// Its owner has gone or cannot be loaded, or another command spoiled the state that it saw.
    /// It has changed nothing.
    NotDone,
    /// It met a fault in earmark, and has changed nothing.
    Fault,
    /// The database or the lead was lost, and it may or may not have taken effect.
    InDoubt,
}

type Publication = Box<dyn FnOnce() + Send>;
type Reply = Box<dyn FnOnce(Result<(), Unanswered>) + Send>;

/// What is committed whole or not at all.
#[derive(Default)]
pub(super) struct Work {
    /// Its first changes, if they have been written ahead.
    pub staged: Option<Staged>,
    pub changes: Vec<Change>,
    pub rows: Rows,
    pub publications: Vec<Publication>,
    pub replies: Vec<Reply>,
    /// How many callers' commands have written to it.
    pub authors: usize,
}

impl Work {
    pub fn is_empty(&self) -> bool {
        !self.has_writes() && self.publications.is_empty() && self.replies.is_empty()
    }

    pub fn has_writes(&self) -> bool {
        self.staged.is_some() || !self.changes.is_empty() || !self.rows.is_empty()
    }

    /// Whether it is written on a connection of its own.
    pub fn is_large(&self) -> bool {
        self.staged.is_some() || (self.rows.is_empty() && store::is_large(&self.changes))
    }

    /// Writes its changes so far on that connection, and leaves them uncommitted.
    pub async fn stage(&mut self, fenced: Fenced) -> store::Result<()> {
        let staged = match self.staged.take() {
            Some(staged) => staged,
            None => Staged::begin(fenced).await?,
        };
        self.staged = Some(staged.add(std::mem::take(&mut self.changes)).await?);
        Ok(())
    }

    pub fn fail(self, why: Unanswered) {
        for reply in self.replies {
            reply(Err(why));
        }
    }
}

/// What a command is handed: the time, and a place for its changes.
pub struct Turn {
    pub now: Timestamp,
    pub(super) work: Work,
}

impl Turn {
    pub fn at(now: Timestamp) -> Self {
        Self { now, work: Work::default() }
    }

    pub fn record(&mut self, by: &UserName, event: Event) {
        self.work.changes.push(Change { at: self.now, by: by.clone(), event });
    }

    /// Writes the changes so far ahead, so that the commit will be short. It must have no rows.
    pub async fn write_ahead(&mut self, fenced: Fenced) -> store::Result<()> {
        self.work.stage(fenced).await
    }

    pub fn rows(&mut self) -> &mut Rows {
        &mut self.work.rows
    }

    /// Runs the action once all changes so far are durable, and never if they fail. That is before
    /// the [`Listener`](super::Listener) or any caller hears of them.
    pub fn publish(&mut self, action: impl FnOnce() + Send + 'static) {
        self.work.publications.push(Box::new(action));
    }

    /// Runs the action after the listener has heard. Until then, or until the changes have failed,
    /// it keeps all that it has captured, such as a lock, even if the caller has left.
    pub fn after_commit(&mut self, action: impl FnOnce() + Send + 'static) {
        self.reply(move |committed| {
            if committed.is_ok() {
                action();
            }
        });
    }

    pub(super) fn reply(&mut self, reply: impl FnOnce(Result<(), Unanswered>) + Send + 'static) {
        self.work.replies.push(Box::new(reply));
    }

    /// Runs a caller's command, inside an [attempt](Self::attempt). Also returns whether it wrote.
    pub(super) fn authored<T>(&mut self, command: impl FnOnce(&mut Self) -> T) -> (T, bool) {
        let before = self.work.changes.len();
        let outcome = command(self);
        let has_written = self.work.changes.len() > before || !self.work.rows.is_empty();
        self.work.authors += usize::from(has_written);
        (outcome, has_written)
    }

    /// Returns `None` if the step panics. Nothing is then kept of what it recorded.
    pub(super) fn attempt<T>(&mut self, step: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let changes = self.work.changes.len();
        let publications = self.work.publications.len();
        let replies = self.work.replies.len();
        let mut rows = std::mem::take(&mut self.work.rows);
        let outcome = catch_unwind(AssertUnwindSafe(|| step(self))).ok();
        if outcome.is_some() {
            rows.append(std::mem::take(&mut self.work.rows));
        } else {
            self.work.changes.truncate(changes);
            self.work.publications.truncate(publications);
            self.work.replies.truncate(replies);
        }
        self.work.rows = rows;
        outcome
    }
}
