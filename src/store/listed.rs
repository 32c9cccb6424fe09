//! The start of a list whose items may be large.

use futures_util::{Stream, TryStreamExt};

use super::Result;

const MOST_BYTES: usize = 8 << 20;

pub struct Listed<T> {
    pub items: Vec<T>,
    pub has_more: bool,
}

impl<T> Listed<T> {
    /// Stops at the `limit`, or sooner once the items' `length` as JSON has come to many bytes.
    pub(super) async fn gather(
        mut rows: impl Stream<Item = sqlx::Result<T>> + Unpin,
        limit: u32,
        length: impl Fn(&T) -> usize,
    ) -> Result<Self> {
        let mut items = Vec::new();
        let mut bytes = 0;
        while let Some(item) = rows.try_next().await? {
            if items.len() == limit as usize || bytes >= MOST_BYTES {
                return Ok(Self { items, has_more: true });
            }
            bytes += length(&item);
            items.push(item);
        }
        Ok(Self { items, has_more: false })
    }

    pub fn map<U>(self, change: impl FnMut(T) -> U) -> Listed<U> {
        Listed { items: self.items.into_iter().map(change).collect(), has_more: self.has_more }
    }
}
