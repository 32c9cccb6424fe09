//! Webhooks, and how far each has got.

use sqlx::{PgConnection, query};

use crate::{
    model::{EventId, Label, PlanName, Webhook, WebhookId, WebhookKey},
    store::{Fenced, Result, Store},
};

pub(in crate::store) async fn all(
    connection: &mut PgConnection,
) -> Result<Vec<(Webhook, WebhookKey)>> {
    let rows = query!(
        r#"select id as "id: WebhookId", url, secret, kinds as "kinds: Vec<Label>", plan as "plan: PlanName",
            delivered_until as "delivered_until: EventId", last_error, is_disabled
        from webhooks order by id"#
    );
    let webhooks = rows.map(|row| {
        let webhook = Webhook {
            id: row.id,
            url: row.url,
            kinds: row.kinds,
            plan: row.plan,
            delivered_until: row.delivered_until,
            last_error: row.last_error,
            disabled: row.is_disabled,
            secret: None,
        };
        (webhook, WebhookKey(row.secret))
    });
    Ok(webhooks.fetch_all(connection).await?)
}

impl Store {
    pub async fn webhooks(&self) -> Result<Vec<(Webhook, WebhookKey)>> {
        all(&mut *self.readers.acquire().await?).await
    }
}

impl Fenced {
    pub async fn note_delivery(
        &self,
        id: WebhookId,
        until: EventId,
        error: Option<&str>,
    ) -> Result<()> {
        let noting = query!(
            "update webhooks set delivered_until = greatest(delivered_until, $2), last_error = $3 where id = $1",
            id as _,
            until as _,
            error
        );
        let mut transaction = self.begin().await?;
        noting.execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }
}
