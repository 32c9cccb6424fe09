//! The group commit: all that arrives during one commit goes into the next.

use std::time::{Duration, Instant};

use tokio::{
    sync::mpsc,
    time::{MissedTickBehavior, interval},
};

use super::{directory::Directory, metrics::METRICS, term::Term};
use crate::{
    model::{Change, Event, EventId, ReservationEvent, cluster::Rows},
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

#[expect(clippy::large_enum_variant, reason = "nearly all are work")]
enum Message {
    Work(Work),
    Reload,
}

/// An owner's line to the committer. The owners' permits bound what it holds.
#[derive(Clone)]
pub struct Committer(mpsc::UnboundedSender<Message>);

pub struct Inbox(mpsc::UnboundedReceiver<Message>);

pub fn channel() -> (Committer, Inbox) {
    let (sender, receiver) = mpsc::unbounded_channel();
    (Committer(sender), Inbox(receiver))
}

impl Committer {
    /// Returns false if the term is over.
    pub fn submit(&self, work: Work) -> bool {
        (work.changes.is_empty() && work.rows.is_empty() && work.then.is_empty())
            || self.0.send(Message::Work(work)).is_ok()
    }

    pub fn ask_for_reload(&self) {
        let _ = self.0.send(Message::Reload);
    }
}

/// An owner may also panic outside of any command.
impl Drop for Committer {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.ask_for_reload();
        }
    }
}

impl Inbox {
    /// Commits until all owners have halted. If it fails, whatever is still waiting is dropped.
    pub async fn commit(mut self, mut writer: Writer, term: &Term) -> store::Result<()> {
        let mut heartbeat = interval(HEARTBEAT);
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut arrived = Vec::new();
        let mut batch = Work::default();
        loop {
            tokio::select! {
                biased;
                _ = heartbeat.tick() => writer.commit(&[], &Rows::default()).await?,
                count = self.0.recv_many(&mut arrived, usize::MAX) => if count == 0 {
                    return Ok(());
                },
            }
            for message in arrived.drain(..) {
                let Message::Work(work) = message else {
                    term.halt();
                    continue;
                };
                batch.changes.extend(work.changes);
                batch.rows.append(work.rows);
                batch.then.extend(work.then);
            }
            let has_writes = !batch.changes.is_empty() || !batch.rows.is_empty();
            if has_writes {
                let began = Instant::now();
                let rows = std::mem::take(&mut batch.rows);
                writer.commit(&batch.changes, &rows).await?;
                METRICS.commit_time.observe(began.elapsed().as_secs_f64());
                Directory::learn_drivers(&term.directory, &rows.applications);
                publish(term, &mut batch.changes, EventId(writer.last_event()));
            }
            // A commit proves the lead for its own replies, but nothing does for those from memory.
            if !has_writes && !term.tenure.holds() {
                return Err(store::Error::Deposed);
            }
            batch.then.drain(..).for_each(|action| action());
        }
    }
}

fn publish(term: &Term, committed: &mut Vec<Change>, last_event: EventId) {
    for change in &*committed {
        if let Event::Reservation { what: event, after: reservation, .. } = &change.event {
            METRICS.admissions.inc_by((*event == ReservationEvent::Booked).into());
            if reservation.series.is_some() {
                term.series_changed.notify_one();
            }
        }
    }
    Directory::learn(&term.directory, committed.drain(..));
    term.last_event.send_if_modified(|last| std::mem::replace(last, last_event) != last_event);
}
