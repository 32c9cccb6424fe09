//! What containers print: nodes send it, and owners read it.

use super::{Applications, Nodes};
use crate::{
    model::{
        Caller, Duration, Invalid, NodeName,
        cluster::{ApplicationId, Chunk},
    },
    service::{Error, Result, state::Topic},
};

const LARGEST_CHUNK: usize = 128 << 10;
const CHUNKS_PER_PAGE: u32 = 64;

pub struct Printed {
    pub chunks: Vec<Chunk>,
    pub cursor: i64,
    /// There will be no more.
    pub is_complete: bool,
}

impl Nodes {
    /// Takes only what belongs to the node's own live containers. A repeat is stored once.
    pub async fn store_output(&self, node: NodeName, chunks: Vec<Chunk>) -> Result<()> {
        if chunks.iter().any(|chunk| chunk.data.len() > LARGEST_CHUNK) {
            return Err(Invalid::new(
                "items",
                format!("a chunk may have at most {LARGEST_CHUNK} bytes"),
            )
            .into());
        }
        self.term
            .schedule(move |scheduling, turn| {
                for chunk in chunks.into_iter().filter(|chunk| chunk.position <= Chunk::MOST_BYTES)
                {
                    if let Some(application) =
                        scheduling.scheduler.application_of(&node, chunk.container)
                    {
                        scheduling.announce(&Topic::Application(application));
                        turn.rows().output.push((application, chunk));
                    }
                }
                Ok(())
            })
            .await
    }
}

impl Applications {
    /// Waits for more, unless there is some.
    pub async fn output(
        &self,
        caller: &Caller,
        id: ApplicationId,
        after: i64,
        wait: Duration,
    ) -> Result<Printed> {
        let application = self.stored(id).await?;
        Error::unless(caller.is_admin() || application.owner == caller.user, || {
            format!("application {id} belongs to another user")
        })?;
        let deadline = self.term.deadline(wait);
        loop {
            let listening = self.term.schedule(move |scheduling, _| {
                Ok(scheduling
                    .scheduler
                    .is_at_work(id)
                    .then(|| scheduling.listen(Topic::Application(id))))
            });
            let news = listening.await?;
            let found = self.term.store.output(id, after, CHUNKS_PER_PAGE).await?;
            match news {
                Some(news) if found.is_empty() && !self.term.is_past(deadline) => {
                    self.term.wait_for(news, deadline).await
                }
                _ => {
                    let cursor = found.last().map_or(after, |(serial, _)| *serial);
                    let is_complete = news.is_none() && found.len() < CHUNKS_PER_PAGE as usize;
                    return Ok(Printed {
                        chunks: found.into_iter().map(|(_, chunk)| chunk).collect(),
                        cursor,
                        is_complete,
                    });
                }
            }
        }
    }
}
