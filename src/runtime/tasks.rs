//! The background work of one term. It ends with the term, and not before.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::{task::JoinSet, time::sleep};

const BEFORE_RESTART: Duration = Duration::from_millis(200);

/// A handle for starting tasks. It holds `None` once they have been ended.
#[derive(Clone)]
pub struct Tasks(Arc<Mutex<Option<JoinSet<()>>>>);

/// Dropping it ends the tasks.
pub struct Lifetime(Tasks);

impl Tasks {
    pub fn new() -> (Self, Lifetime) {
        let tasks = Self(Arc::new(Mutex::new(Some(JoinSet::new()))));
        (tasks.clone(), Lifetime(tasks))
    }

    /// For work that looks after its own faults.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        if let Some(running) = &mut *self.0.lock() {
            while running.try_join_next().is_some() {}
            running.spawn(work);
        }
    }

    /// Starts the work again whenever it fails or panics, until it is done.
    pub fn supervise<F>(&self, name: impl Into<String>, work: impl Fn() -> F + Send + 'static)
    where
        F: Future<Output = anyhow::Result<()>> + Send,
    {
        let name = name.into();
        self.spawn(async move {
            let mut last_cause = String::new();
            loop {
                let cause = match AssertUnwindSafe(work()).catch_unwind().await {
                    Ok(Ok(())) => return,
                    Ok(Err(error)) => error.to_string(),
                    Err(_panic) => "a fault in earmark".into(),
                };
                if cause != last_cause {
                    tracing::error!("{name} has stopped, and is started again: {cause}");
                    last_cause = cause;
                }
                sleep(BEFORE_RESTART).await;
            }
        });
    }
}

impl Drop for Lifetime {
    fn drop(&mut self) {
        let running = self.0.0.lock().take();
        drop(running);
    }
}
