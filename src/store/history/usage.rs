//! What became of one reservation.

use crate::{
    model::ReservationId,
    store::{Result, Store},
    wire::Usage,
};

impl Store {
    pub async fn usage(&self, id: ReservationId) -> Result<Vec<Usage>> {
        let query = sqlx::query_as!(
            Usage,
            r#"select resource as "resource!", round(promised, 6)::float8 as "promised_hours!",
                round(asked, 6)::float8 as "asked_hours!", round(delivered, 6)::float8 as "delivered_hours!",
                round(idle, 6)::float8 as idle_hours
            from reservations r, hours_of(r.id, r.version, r.plan, r.ends_at, r.starts_at, r.ends_at)
            where r.id = $1 and superseded_at is null order by resource"#,
            id as _,
        );
        Ok(query.fetch_all(&self.readers).await?)
    }
}
