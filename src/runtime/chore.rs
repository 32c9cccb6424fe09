//! Work that one task does on request, where one round serves all who asked before it began.

use tokio::sync::watch;

/// Requests are counted.
#[derive(Default)]
pub struct Chore {
    asked: watch::Sender<u64>,
    served: watch::Sender<u64>,
}

/// The round ends when this is dropped, so nobody waits for one that has failed.
pub struct Round<'a> {
    chore: &'a Chore,
    serves: u64,
}

impl Chore {
    pub fn ask(&self) {
        self.asked.send_modify(|asked| *asked += 1);
    }

    /// Asks, and waits for the end of a round that began after that.
    pub async fn have_done(&self) {
        self.ask();
        let asked = *self.asked.borrow();
        let _ = self.served.subscribe().wait_for(|served| *served >= asked).await;
    }

    /// For the task that does it.
    pub async fn wanted(&self) {
        let served = *self.served.borrow();
        let _ = self.asked.subscribe().wait_for(|asked| *asked > served).await;
    }

    pub fn begin(&self) -> Round<'_> {
        Round { chore: self, serves: *self.asked.borrow() }
    }
}

impl Drop for Round<'_> {
    fn drop(&mut self) {
        self.chore.served.send_replace(self.serves);
    }
}
