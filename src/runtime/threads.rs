//! Where long computations go, so that they hold up no task.

use std::{panic::resume_unwind, sync::LazyLock};

use tokio::{
    runtime::{Builder, Runtime},
    task::{JoinHandle, spawn_blocking},
};

/// On a busy core, such a thread gets about a tenth of what each other thread does.
const NICENESS: i32 = 10;

static LEISURE: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_current_thread();
    builder.thread_name("questions").on_thread_start(give_way);
    builder.build().expect("it needs nothing of the system")
});

/// Only on Linux does a thread have a niceness of its own.
fn give_way() {
    if cfg!(target_os = "linux") {
        let _ = rustix::process::nice(NICENESS);
    }
}

/// Runs the work on another thread. If it panics, so does the caller.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    outcome(spawn_blocking(work)).await
}

/// The same on a thread that gives way to the others, for a question: no change waits for it.
pub async fn at_leisure<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    outcome(LEISURE.spawn_blocking(work)).await
}

/// Freeing a million reservations takes a while too.
pub fn discard(value: impl Send + 'static) {
    LEISURE.spawn_blocking(move || drop(value));
}

async fn outcome<T>(task: JoinHandle<T>) -> T {
    match task.await.map_err(|error| error.try_into_panic()) {
        Ok(outcome) => outcome,
        Err(Ok(panic)) => resume_unwind(panic),
        // The program is ending.
        Err(Err(_cancelled)) => std::future::pending().await,
    }
}
