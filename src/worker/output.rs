//! A container's output goes from its pipes to the server, and never through a file that it could
//! turn into a link. While the server is away it waits in memory, which the cap bounds.

use std::{collections::VecDeque, time::Duration};

use tokio::{
    io::{AsyncRead, AsyncReadExt},
    sync::watch,
    task::JoinHandle,
    time::{sleep, timeout},
};

use crate::{
    client::Client,
    model::{
        NodeName,
        cluster::{Chunk, ContainerId, Stream},
    },
};

const CHUNK: usize = 64 << 10;
/// With the worst escaping this is still within the limit on a body.
const CHUNKS_PER_CALL: usize = 16;
/// Gathers the lines of a chatty program into fewer rows.
const BETWEEN_CALLS: Duration = Duration::from_millis(20);
const BETWEEN_TRIES: Duration = Duration::from_millis(100);
/// How long a pipe is read after the container's end, in case it was handed to another process.
const LAST_READ: Duration = Duration::from_millis(500);

pub struct Log {
    backlog: watch::Sender<Backlog>,
    sender: JoinHandle<()>,
}

/// What has yet to be sent.
#[derive(Default)]
struct Backlog {
    pieces: VecDeque<(Stream, Vec<u8>)>,
    /// All that was read so far, also beyond the cap.
    printed: usize,
    is_complete: bool,
}

impl Backlog {
    /// Once a whole call's worth is waiting, the two streams no longer keep their order between
    /// them. A program that keeps changing streams would otherwise outrun any server.
    fn add(&mut self, stream: Stream, bytes: &[u8]) {
        let reach = if self.pieces.len() < CHUNKS_PER_CALL { 1 } else { usize::MAX };
        let last = self.pieces.iter_mut().rev().take(reach).find(|(other, _)| *other == stream);
        match last {
            Some((_, kept)) if kept.len() < CHUNK => kept.extend(bytes),
            _ => self.pieces.push_back((stream, bytes.into())),
        }
    }

    fn note(&mut self, text: &str) {
        self.pieces.push_back((Stream::Stderr, format!("earmark: {text}\n").into()));
    }

    fn take_in(&mut self, stream: Stream, bytes: &[u8]) {
        let Some(room) = (Chunk::MOST_BYTES as usize).checked_sub(self.printed) else { return };
        self.printed += bytes.len();
        if room > 0 {
            self.add(stream, &bytes[..bytes.len().min(room)]);
        }
        if bytes.len() > room {
            self.note(&format!("output is kept only up to {} MiB", Chunk::MOST_BYTES >> 20));
        }
    }
}

impl Log {
    pub fn start(client: watch::Receiver<Client>, node: NodeName, container: ContainerId) -> Self {
        let backlog = watch::Sender::default();
        let sender = tokio::spawn(send(client, node, container, backlog.clone()));
        Self { backlog, sender }
    }

    pub fn note(&self, text: &str) {
        self.backlog.send_modify(|backlog| backlog.note(text));
    }

    pub async fn copy_until<T>(
        &self,
        stdout: impl AsyncRead + Unpin,
        stderr: impl AsyncRead + Unpin,
        ending: impl Future<Output = T>,
    ) -> T {
        let copying = async {
            tokio::join!(self.copy(Stream::Stdout, stdout), self.copy(Stream::Stderr, stderr))
        };
        tokio::pin!(copying, ending);
        tokio::select! {
            _ = &mut copying => ending.await,
            outcome = &mut ending => {
                let _ = timeout(LAST_READ, copying).await;
                outcome
            }
        }
    }

    /// Reading goes on past the cap, so that the program is never blocked.
    async fn copy(&self, stream: Stream, mut pipe: impl AsyncRead + Unpin) {
        let mut buffer = vec![0; CHUNK];
        while let Ok(count @ 1..) = pipe.read(&mut buffer).await {
            self.backlog.send_modify(|backlog| backlog.take_in(stream, &buffer[..count]));
        }
    }

    /// Completes once all of it is with the server.
    pub async fn finish(self) {
        self.backlog.send_modify(|backlog| backlog.is_complete = true);
        let _ = self.sender.await;
    }
}

async fn send(
    client: watch::Receiver<Client>,
    node: NodeName,
    container: ContainerId,
    backlog: watch::Sender<Backlog>,
) {
    let mut news = backlog.subscribe();
    let mut position = 0;
    loop {
        drop(news.wait_for(|backlog| backlog.is_complete || !backlog.pieces.is_empty()).await);
        let mut chunks = Vec::new();
        backlog.send_modify(|Backlog { pieces, .. }| {
            for (stream, bytes) in pieces.drain(..pieces.len().min(CHUNKS_PER_CALL)) {
                let length = bytes.len() as u32;
                chunks.push(Chunk { container, position, stream, data: bytes });
                position += length;
            }
        });
        if chunks.is_empty() {
            return;
        }
        let current = || client.borrow().clone();
        while current().send_output(&node, &chunks).await.is_err_and(|error| error.is_passing()) {
            sleep(BETWEEN_TRIES).await;
        }
        let is_urgent =
            |backlog: &Backlog| backlog.is_complete || backlog.pieces.len() > CHUNKS_PER_CALL;
        drop(timeout(BETWEEN_CALLS, news.wait_for(is_urgent)).await);
    }
}
