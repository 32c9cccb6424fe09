//! The group commit: all that arrives during one commit goes into the next.

use std::time::{Duration, Instant};

use tokio::{
    sync::mpsc,
    time::{MissedTickBehavior, interval},
};

use super::{directory::Directory, metrics::METRICS, term::Term};
use crate::{
    model::{Change, EventId, ReservationEvent, Subject, cluster::Rows},
    store::{self, Writer},
};

/// How soon an idle leader learns that the database or the lead is gone.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// Changes, and what to do once they and all before them are durable.
#[derive(Default)]
pub struct Work {
    pub changes: Vec<Change>,
    pub rows: Rows,
    pub then: Vec<Box<dyn FnOnce() + Send>>,
}

/// An owner's line to the committer. The owners' permits bound what it holds.
#[derive(Clone)]
pub struct Committer(mpsc::UnboundedSender<Option<Work>>);

pub struct Inbox(mpsc::UnboundedReceiver<Option<Work>>);

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error("a fault in earmark stopped a command half-way")]
    OwnerGone,
}

pub fn channel() -> (Committer, Inbox) {
    let (sender, receiver) = mpsc::unbounded_channel();
    (Committer(sender), Inbox(receiver))
}

impl Committer {
    /// Returns false if the term is over.
    pub fn submit(&self, work: Work) -> bool {
        (work.changes.is_empty() && work.rows.is_empty() && work.then.is_empty())
            || self.0.send(Some(work)).is_ok()
    }
}

/// An owner that panics leaves its memory in doubt, which must end the term for all.
impl Drop for Committer {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = self.0.send(None);
        }
    }
}

impl Inbox {
    /// Commits until something fails. Whatever is still waiting is then dropped.
    pub async fn commit(
        mut self,
        mut writer: Writer,
        term: &Term,
    ) -> Result<std::convert::Infallible, Failure> {
        let mut heartbeat = interval(HEARTBEAT);
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut arrived = Vec::new();
        let mut batch = Work::default();
        loop {
            tokio::select! {
                biased;
                _ = heartbeat.tick() => writer.commit(&[], &Rows::default()).await?,
                count = self.0.recv_many(&mut arrived, usize::MAX) => if count == 0 {
                    return Err(Failure::OwnerGone);
                },
            }
            for work in arrived.drain(..) {
                let work = work.ok_or(Failure::OwnerGone)?;
                batch.changes.extend(work.changes);
                batch.rows.append(work.rows);
                batch.then.extend(work.then);
            }
            let has_writes = !batch.changes.is_empty() || !batch.rows.is_empty();
            if has_writes {
                let began = Instant::now();
                writer.commit(&batch.changes, &std::mem::take(&mut batch.rows)).await?;
                METRICS.commit_time.observe(began.elapsed().as_secs_f64());
                publish(term, &mut batch.changes, EventId(writer.last_event()));
            }
            // A commit proves the lead for its own replies, but nothing does for those from memory.
            if !has_writes && !term.tenure.holds() {
                return Err(store::Error::Deposed.into());
            }
            batch.then.drain(..).for_each(|action| action());
        }
    }
}

fn publish(term: &Term, committed: &mut Vec<Change>, last_event: EventId) {
    for change in &*committed {
        if let Subject::Reservation(event, reservation, _) = &change.subject {
            METRICS.admissions.inc_by((*event == ReservationEvent::Booked).into());
            if reservation.series.is_some() {
                term.series_changed.notify_one();
            }
        }
    }
    Directory::learn(&term.directory, committed.drain(..));
    term.last_event.send_if_modified(|last| std::mem::replace(last, last_event) != last_event);
}
