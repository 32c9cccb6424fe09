//! The calls about what has happened.

use reqwest::{Method, Response, Url};

use super::{Client, Result, fetch, fetch_items, send};
use crate::{
    model::WebhookId,
    wire::{
        Event, EventQuery, Format, Page, ReportName, ReportQuery, Table, Webhook, WebhookRequest,
    },
};

/// Events as they happen.
pub struct Watch {
    client: Client,
    query: EventQuery,
    response: Option<(Url, Response)>,
    unread: Vec<u8>,
}

impl Client {
    pub async fn events(&self, query: &EventQuery) -> Result<Page<Event>> {
        fetch(self.call(Method::GET, &[&"events"]).query(query)).await
    }

    pub fn watch(&self, query: EventQuery) -> Watch {
        Watch { client: self.clone(), query, response: None, unread: Vec::new() }
    }

    pub async fn report(&self, name: ReportName, query: ReportQuery) -> Result<Table> {
        fetch(
            self.call(Method::GET, &[&"reports", &name])
                .query(&ReportQuery { format: Some(Format::Json), ..query }),
        )
        .await
    }

    pub async fn webhooks(&self) -> Result<Vec<Webhook>> {
        fetch_items(self.call(Method::GET, &[&"webhooks"])).await
    }

    pub async fn add_webhook(&self, request: &WebhookRequest) -> Result<Webhook> {
        fetch(self.call(Method::POST, &[&"webhooks"]).json(request)).await
    }

    pub async fn remove_webhook(&self, id: WebhookId) -> Result<()> {
        send(self.call(Method::DELETE, &[&"webhooks", &id])).await.map(drop)
    }
}

impl Watch {
    /// After an error, call it again: it goes on where it was, with no gap or repeat.
    pub async fn next(&mut self) -> Result<Event> {
        loop {
            while let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") {
                let message =
                    String::from_utf8_lossy(&self.unread.drain(..end + 2).collect::<Vec<_>>())
                        .into_owned();
                let field =
                    |name| message.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
                self.query.cursor = field("id:").map(Into::into).or(self.query.cursor.take());
                if let Some(event) = field("data:").and_then(|data| serde_json::from_str(data).ok())
                {
                    return Ok(event);
                }
            }
            let (server, mut response) = match self.response.take() {
                Some(response) => response,
                None => {
                    self.unread.clear();
                    self.client
                        .call(Method::GET, &[&"events", &"stream"])
                        .query(&self.query)
                        .open()
                        .await?
                }
            };
            let reading = async { Ok(response.chunk().await?) };
            if let Some(chunk) = self.client.servers.while_leading(&server, reading).await? {
                self.unread.extend(chunk);
                self.response = Some((server, response));
            }
        }
    }
}
