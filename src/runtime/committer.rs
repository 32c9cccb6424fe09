//! The group commit: all that arrives during one commit goes into the next.

use std::time::{Duration, Instant};

use tokio::{
    sync::{mpsc, oneshot, watch},
    task::JoinSet,
    time::{MissedTickBehavior, interval},
};

use super::{Turn, Unanswered, discard, work::Work};
use crate::{
    model::{Change, EventId, Timestamp, cluster::Rows},
    store::{self, Staged, Tenure, Writer},
};

/// How soon an idle leader learns that the database or the lead is gone.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// Hears of each commit, before any caller does. It must be quick.
pub trait Listener: Sync {
    /// `took` is how long the committer was busy with it, and `None` if there was nothing to write.
    fn committed(&self, changes: &[Change], rows: &Rows, last: EventId, took: Option<Duration>);
}

/// A run of work in which each piece builds on those before. If one fails, so does the rest.
#[derive(Clone, Default)]
pub(super) struct Chain(watch::Sender<bool>);

impl Chain {
    pub fn is_broken(&self) -> bool {
        *self.0.borrow()
    }

    pub async fn broken(&self) {
        let _ = self.0.subscribe().wait_for(|is_broken| *is_broken).await;
    }

    fn fail(&self, work: Work, why: Unanswered) {
        self.0.send_replace(true);
        work.fail(why);
    }
}

/// A line to the committer. The owners' permits bound what it holds.
#[derive(Clone)]
pub struct Committer(mpsc::UnboundedSender<(Chain, Work)>);

/// The other end.
pub struct Commits {
    arrivals: mpsc::UnboundedReceiver<(Chain, Work)>,
    writer: Writer,
    tenure: Tenure,
    staging: JoinSet<Staging>,
}

/// Large work, whose rows have been written on a connection of its own.
struct Staging {
    chain: Chain,
    work: Work,
    staged: store::Result<Staged>,
}

impl Committer {
    pub fn new(writer: Writer, tenure: Tenure) -> (Self, Commits) {
        let (sender, arrivals) = mpsc::unbounded_channel();
        (Self(sender), Commits { arrivals, writer, tenure, staging: JoinSet::new() })
    }

    /// Commits what does not build on anything uncommitted. It goes on if the caller leaves.
    pub async fn commit(&self, turn: Turn) -> Result<(), Unanswered> {
        self.submit_and_wait(&Chain::default(), turn).await
    }

    /// Waits only if the work is large. That overtakes and is overtaken, so the chain must have
    /// nothing else under way meanwhile.
    pub(super) async fn hand_in(&self, chain: &Chain, turn: Turn) {
        if turn.work.is_large() {
            self.wait_for(chain).await;
            let _ = self.submit_and_wait(chain, turn).await;
        } else {
            self.submit(chain, turn.work);
        }
    }

    /// Waits until all of the chain so far is committed, or has failed.
    pub(super) async fn wait_for(&self, chain: &Chain) {
        let _ = self.submit_and_wait(chain, Turn::at(Timestamp::MIN)).await;
    }

    fn submit(&self, chain: &Chain, work: Work) {
        if !work.is_empty() {
            let _ = self.0.send((chain.clone(), work));
        }
    }

    pub(super) async fn submit_and_wait(
        &self,
        chain: &Chain,
        mut turn: Turn,
    ) -> Result<(), Unanswered> {
        let (sender, outcome) = oneshot::channel();
        turn.reply(move |committed| {
            let _ = sender.send(committed);
        });
        self.submit(chain, turn.work);
        outcome.await.unwrap_or(Err(Unanswered::InDoubt))
    }
}

impl Commits {
    /// Goes on until the database or the lead is lost. Whatever is still waiting is then dropped.
    pub async fn run(mut self, listener: &impl Listener) -> store::Result<()> {
        let mut heartbeat = interval(HEARTBEAT);
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut arrived = Vec::new();
        loop {
            tokio::select! {
                biased;
                _ = heartbeat.tick() => self.writer.commit(&[], &Rows::default()).await?,
                Some(staging) = self.staging.join_next() => {
                    self.finish(staging.expect("staging does not panic"), listener).await?;
                }
                count = self.arrivals.recv_many(&mut arrived, usize::MAX) => {
                    if count == 0 {
                        return Ok(());
                    }
                    let group = self.sort_out(&mut arrived);
                    self.commit_group(group, listener).await?;
                }
            }
        }
    }

    /// Returns the work that is committed together.
    fn sort_out(&mut self, arrived: &mut Vec<(Chain, Work)>) -> Vec<(Chain, Work)> {
        let mut group = Vec::with_capacity(arrived.len());
        for (chain, mut work) in arrived.drain(..) {
            if chain.is_broken() {
                work.fail(Unanswered::NotDone);
            } else if work.is_large() {
                let fenced = self.writer.fenced();
                self.staging.spawn(async move {
                    let written = work.stage(fenced).await;
                    let staged = written.map(|()| work.staged.take().expect("it has been staged"));
                    Staging { chain, work, staged }
                });
            } else {
                group.push((chain, work));
            }
        }
        group
    }

    /// If the database refuses the group, each piece is tried alone, so that only one fails.
    async fn commit_group(
        &mut self,
        mut group: Vec<(Chain, Work)>,
        listener: &impl Listener,
    ) -> store::Result<()> {
        let mut changes = Vec::new();
        let mut rows = Rows::default();
        let mut sizes = Vec::with_capacity(group.len());
        for (_, work) in &mut group {
            sizes.push(work.changes.len());
            changes.append(&mut work.changes);
            rows.append(work.rows.clone());
        }
        match self.write(&changes, &rows).await {
            Ok(took) => {
                let works = group.into_iter().map(|(_, work)| work).collect();
                self.announce(works, &changes, &rows, took, listener);
                return Ok(());
            }
            Err(error) if error.is_own_fault() => {}
            Err(error) => return Err(error),
        }
        let mut changes = changes.into_iter();
        for ((chain, mut work), size) in group.into_iter().zip(sizes) {
            work.changes = changes.by_ref().take(size).collect();
            self.commit_alone(&chain, work, listener).await?;
        }
        Ok(())
    }

    async fn commit_alone(
        &mut self,
        chain: &Chain,
        mut work: Work,
        listener: &impl Listener,
    ) -> store::Result<()> {
        if chain.is_broken() {
            work.fail(Unanswered::NotDone);
            return Ok(());
        }
        let changes = std::mem::take(&mut work.changes);
        let rows = std::mem::take(&mut work.rows);
        match self.write(&changes, &rows).await {
            Ok(took) => self.announce(vec![work], &changes, &rows, took, listener),
            Err(error) if error.is_own_fault() => refused(chain, work, &error),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Returns how long it took, if there was anything to write.
    async fn write(&mut self, changes: &[Change], rows: &Rows) -> store::Result<Option<Duration>> {
        if changes.is_empty() && rows.is_empty() {
            // A commit proves the lead for its own replies, but nothing does for those from memory.
            return if self.tenure.holds() { Ok(None) } else { Err(store::Error::Deposed) };
        }
        let began = Instant::now();
        self.writer.commit(changes, rows).await?;
        Ok(Some(began.elapsed()))
    }

    async fn finish(&mut self, staging: Staging, listener: &impl Listener) -> store::Result<()> {
        let Staging { chain, work, staged } = staging;
        let staged = match staged {
            Ok(staged) => staged,
            // It was never told to commit, so nothing is in doubt.
            Err(error) => {
                refused(&chain, work, &error);
                return Ok(());
            }
        };
        let began = Instant::now();
        let changes = staged.changes();
        match self.writer.finish(staged).await {
            Ok(()) => {
                let took = Some(began.elapsed());
                self.announce(vec![work], &changes, &Rows::default(), took, listener);
            }
            Err(error) if error.is_own_fault() => refused(&chain, work, &error),
            Err(error) => return Err(error),
        }
        discard(changes);
        Ok(())
    }

    /// What is published must be out before any reply, or a caller could miss their own change.
    fn announce(
        &self,
        mut works: Vec<Work>,
        changes: &[Change],
        rows: &Rows,
        took: Option<Duration>,
        listener: &impl Listener,
    ) {
        for publish in works.iter_mut().flat_map(|work| work.publications.drain(..)) {
            publish();
        }
        listener.committed(changes, rows, EventId(self.writer.last_event()), took);
        for reply in works.into_iter().flat_map(|work| work.replies) {
            reply(Ok(()));
        }
    }
}

fn refused(chain: &Chain, work: Work, error: &store::Error) {
    tracing::error!("a change could not be written: {error}");
    // Of several authors, nobody can tell whose change it was. They may all try again.
    let is_to_blame = error.is_own_fault() && work.authors <= 1;
    let why = if is_to_blame { Unanswered::Fault } else { Unanswered::NotDone };
    chain.fail(work, why);
}
