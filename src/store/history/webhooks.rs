//! Webhooks, and how far each has got.

use sqlx::query;

use crate::{
    model::{EventId, Label, PlanName, Webhook, WebhookId, WebhookRequest},
    store::{Result, Store},
};

impl Store {
    /// Each with the key of its signatures.
    pub async fn webhooks(&self) -> Result<Vec<(Webhook, Vec<u8>)>> {
        let rows = query!(
            r#"select id, url, secret, kinds as "kinds: Vec<Label>", plan as "plan: PlanName", delivered_until, last_error, is_disabled
            from webhooks order by id"#
        );
        let webhooks = rows.map(|row| {
            let (id, delivered_until) = (WebhookId(row.id), EventId(row.delivered_until));
            (
                Webhook {
                    id,
                    url: row.url,
                    kinds: row.kinds,
                    plan: row.plan,
                    delivered_until,
                    last_error: row.last_error,
                    disabled: row.is_disabled,
                    secret: None,
                },
                row.secret,
            )
        });
        Ok(webhooks.fetch_all(&self.readers).await?)
    }

    pub async fn add_webhook(
        &self,
        request: &WebhookRequest,
        key: &[u8],
        after: EventId,
    ) -> Result<WebhookId> {
        let adding = sqlx::query_scalar!(
            "insert into webhooks (url, secret, kinds, plan, delivered_until) values ($1, $2, $3, $4, $5) returning id",
            request.url,
            key,
            request.kinds as _,
            request.plan as _,
            after.0,
        );
        Ok(WebhookId(adding.fetch_one(&self.readers).await?))
    }

    /// Returns whether it was there.
    pub async fn remove_webhook(&self, id: WebhookId) -> Result<bool> {
        Ok(query!("delete from webhooks where id = $1", id.0)
            .execute(&self.readers)
            .await?
            .rows_affected()
            > 0)
    }

    pub async fn disable_webhook(&self, id: WebhookId, until: EventId, why: &str) -> Result<()> {
        let disabling = query!(
            "update webhooks set is_disabled = true, delivered_until = $2, last_error = $3 where id = $1",
            id.0,
            until.0,
            why
        );
        Ok(disabling.execute(&self.readers).await.map(drop)?)
    }

    pub async fn note_delivery(
        &self,
        id: WebhookId,
        until: EventId,
        error: Option<&str>,
    ) -> Result<()> {
        let noting = query!(
            "update webhooks set delivered_until = greatest(delivered_until, $2), last_error = $3 where id = $1",
            id.0,
            until.0,
            error
        );
        Ok(noting.execute(&self.readers).await.map(drop)?)
    }
}
