//! A container's output goes from its pipes to the server, and never through a file that it could
//! turn into a link. While the server is away it waits in memory, which the cap bounds.

use std::time::Duration;

use tokio::{
    io::{AsyncRead, AsyncReadExt},
    sync::{Mutex, mpsc, watch},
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
/// How long a pipe is read after the container's end, in case it was handed to another process.
const LAST_READ: Duration = Duration::from_millis(500);

pub struct Log {
    pieces: mpsc::UnboundedSender<(Stream, Vec<u8>)>,
    sender: JoinHandle<()>,
    printed: Mutex<usize>,
}

impl Log {
    pub fn start(client: watch::Receiver<Client>, node: NodeName, container: ContainerId) -> Self {
        let (pieces, inbox) = mpsc::unbounded_channel();
        Self {
            pieces,
            sender: tokio::spawn(send(client, node, container, inbox)),
            printed: Mutex::new(0),
        }
    }

    pub fn note(&self, text: &str) {
        let _ = self.pieces.send((Stream::Stderr, format!("earmark: {text}\n").into()));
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
            outcome = &mut ending => (timeout(LAST_READ, copying).await, outcome).1,
        }
    }

    /// Reading goes on past the cap, so that the program is never blocked.
    async fn copy(&self, stream: Stream, mut pipe: impl AsyncRead + Unpin) {
        let mut buffer = vec![0; CHUNK];
        while let Ok(count @ 1..) = pipe.read(&mut buffer).await {
            let mut printed = self.printed.lock().await;
            let room = (Chunk::MOST_BYTES as usize).checked_sub(*printed);
            *printed = printed.saturating_add(count);
            if let Some(room) = room {
                let _ = self.pieces.send((stream, buffer[..count.min(room)].into()));
                if count > room {
                    self.note(&format!(
                        "output is kept only up to {} MiB",
                        Chunk::MOST_BYTES >> 20
                    ));
                }
            }
        }
    }

    pub async fn finish(self) {
        drop(self.pieces);
        let _ = self.sender.await;
    }
}

async fn send(
    client: watch::Receiver<Client>,
    node: NodeName,
    container: ContainerId,
    mut inbox: mpsc::UnboundedReceiver<(Stream, Vec<u8>)>,
) {
    let mut position = 0;
    while let Some(first) = inbox.recv().await {
        let mut pieces = vec![first];
        while pieces.len() < CHUNKS_PER_CALL
            && let Ok((stream, bytes)) = inbox.try_recv()
        {
            match pieces.last_mut().filter(|(last, kept)| *last == stream && kept.len() < CHUNK) {
                Some((_, kept)) => kept.extend(bytes),
                None => pieces.push((stream, bytes)),
            }
        }
        let chunks =
            pieces.into_iter().filter(|(_, bytes)| !bytes.is_empty()).map(|(stream, bytes)| {
                position += bytes.len() as u32;
                Chunk {
                    container,
                    position: position - bytes.len() as u32,
                    stream,
                    data: bytes.into(),
                }
            });
        let chunks: Vec<_> = chunks.collect();
        let current = || client.borrow().clone();
        while current().send_output(&node, &chunks).await.is_err_and(|error| error.is_passing()) {
            sleep(super::RETRY).await;
        }
        if !inbox.is_closed() && chunks.len() < CHUNKS_PER_CALL {
            sleep(BETWEEN_CALLS).await;
        }
    }
}
