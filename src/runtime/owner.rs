//! The way to a piece of state that only its [`Steward`](super::Steward) touches.

use std::sync::Arc;

use tokio::sync::{Semaphore, mpsc, oneshot, watch};

use super::{Turn, Unanswered, line::Entry};
use crate::model::UserName;

/// Bounds the memory of all that waits for one owner or for its commit.
const MOST_IN_FLIGHT: usize = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// Commands wait.
    Loading,
    Serving,
    /// The last load failed, and commands are turned away until one works.
    Failed,
}

pub(super) type Command<S> = Box<dyn FnOnce(&mut S, &mut Turn) -> Next<S> + Send>;

/// What an owner does after a command.
pub(super) enum Next<S> {
    GoOn,
    Pause(oneshot::Receiver<Resume<S>>),
}

pub(super) enum Resume<S> {
    With(Command<S>),
    Never,
}

/// A handle, cheap to clone. It stays good when the state is loaded again.
pub struct Owner<S> {
    commands: mpsc::UnboundedSender<Entry<Command<S>>>,
    in_flight: Arc<Semaphore>,
    phase: watch::Receiver<Phase>,
}

impl<S> Clone for Owner<S> {
    fn clone(&self) -> Self {
        Self {
            commands: self.commands.clone(),
            in_flight: self.in_flight.clone(),
            phase: self.phase.clone(),
        }
    }
}

impl<S: 'static> Owner<S> {
    pub(super) fn new(
        commands: mpsc::UnboundedSender<Entry<Command<S>>>,
        phase: watch::Receiver<Phase>,
    ) -> Self {
        Self { commands, in_flight: Semaphore::new(MOST_IN_FLIGHT).into(), phase }
    }

    pub fn phase(&self) -> Phase {
        *self.phase.borrow()
    }

    pub fn phases(&self) -> watch::Receiver<Phase> {
        self.phase.clone()
    }

    /// Waits while it is loading.
    pub async fn loaded(&self) -> Result<(), Unanswered> {
        match self.phases().wait_for(|phase| *phase != Phase::Loading).await.as_deref() {
            Ok(Phase::Serving) => Ok(()),
            _ => Err(Unanswered::NotDone),
        }
    }

    /// Runs a command, and returns once all that it saw is committed. Its time is charged to the `user`.
    pub async fn call<T: Send + 'static>(
        &self,
        user: Option<UserName>,
        command: impl FnOnce(&mut S, &mut Turn) -> T + Send + 'static,
    ) -> Result<T, Unanswered> {
        let _permit = self.in_flight.try_acquire().map_err(|_| Unanswered::Busy)?;
        self.exchange(user, command, Next::GoOn).await
    }

    /// The same for the server's own work, which is never turned away as busy.
    pub async fn ask<T: Send + 'static>(
        &self,
        command: impl FnOnce(&mut S, &mut Turn) -> T + Send + 'static,
    ) -> Result<T, Unanswered> {
        self.exchange(None, command, Next::GoOn).await
    }

    /// Waits for nothing. The command is lost if the state cannot be loaded.
    pub fn tell(&self, command: impl FnOnce(&mut S, &mut Turn) + Send + 'static) {
        let _ = self.commands.send((None, boxed(command)));
    }

    /// Runs a command, after which the state stays as it is for as long as the pause lives. All of
    /// its changes are then committed, so the caller may commit one in its place.
    pub async fn pause<T: Send + 'static>(
        &self,
        command: impl FnOnce(&mut S, &mut Turn) -> T + Send + 'static,
    ) -> Result<(T, Pause<S>), Unanswered> {
        let (resume, resumed) = oneshot::channel();
        let answer = self.exchange(None, command, Next::Pause(resumed)).await?;
        Ok((answer, Pause(resume)))
    }

    async fn exchange<T: Send + 'static>(
        &self,
        user: Option<UserName>,
        command: impl FnOnce(&mut S, &mut Turn) -> T + Send + 'static,
        next: Next<S>,
    ) -> Result<T, Unanswered> {
        if self.phase() == Phase::Failed {
            return Err(Unanswered::NotDone);
        }
        let (sender, answer) = oneshot::channel();
        let mut reply = Reply { sender: Some(sender), if_dropped: Unanswered::NotDone };
        let errand: Command<S> = Box::new(move |state, turn| {
            // A caller who has left gave their permit back, so their work must not pile up.
            if reply.is_unwanted() {
                return Next::GoOn;
            }
            reply.if_dropped = Unanswered::Fault;
            let (outcome, has_written) = turn.authored(|turn| command(state, turn));
            reply.if_dropped = Unanswered::InDoubt;
            turn.reply(move |committed| match committed {
                Ok(()) => reply.send(Ok(outcome)),
                Err(why) if has_written => reply.send(Err(why)),
                Err(_) => reply.send(Err(Unanswered::NotDone)),
            });
            next
        });
        let _ = self.commands.send((user, errand));
        answer.await.expect("a reply is sent even when it is dropped")
    }
}

fn boxed<S>(command: impl FnOnce(&mut S, &mut Turn) + Send + 'static) -> Command<S> {
    Box::new(|state, turn| {
        command(state, turn);
        Next::GoOn
    })
}

/// However a command ends, its caller learns how far it got.
struct Reply<T> {
    sender: Option<oneshot::Sender<Result<T, Unanswered>>>,
    if_dropped: Unanswered,
}

impl<T> Reply<T> {
    fn is_unwanted(&self) -> bool {
        self.sender.as_ref().is_none_or(oneshot::Sender::is_closed)
    }

    fn send(&mut self, outcome: Result<T, Unanswered>) {
        if let Some(sender) = self.sender.take() {
            let _ = sender.send(outcome);
        }
    }
}

impl<T> Drop for Reply<T> {
    fn drop(&mut self) {
        self.send(Err(self.if_dropped));
    }
}

/// Keeps an owner from doing anything. Dropping it lets the owner go on as it was.
pub struct Pause<S>(oneshot::Sender<Resume<S>>);

impl<S> Pause<S> {
    /// The command comes before all that have waited.
    pub fn resume_with(self, command: impl FnOnce(&mut S, &mut Turn) + Send + 'static) {
        let _ = self.0.send(Resume::With(boxed(command)));
    }

    /// Ends the owner for good.
    pub fn retire(self) {
        let _ = self.0.send(Resume::Never);
    }
}
