//! The start of a list whose items may be large.

use futures_util::{Stream, TryStreamExt};

use super::Result;

const MOST_BYTES: usize = 8 << 20;

pub struct Listed<T> {
    pub items: Vec<T>,
    pub has_more: bool,
    items_left: u32,
    bytes_left: usize,
}

impl<T> Listed<T> {
    pub fn new(limit: u32) -> Self {
        Self { items: Vec::new(), has_more: false, items_left: limit, bytes_left: MOST_BYTES }
    }

    /// Adds an item of that `length` as JSON, unless the list has reached its limit or many bytes.
    pub fn offer(&mut self, length: usize, item: T) {
        self.has_more = self.items_left == 0 || self.bytes_left == 0;
        if !self.has_more {
            self.items_left -= 1;
            self.bytes_left = self.bytes_left.saturating_sub(length);
            self.items.push(item);
        }
    }

    pub(super) async fn gather(
        mut rows: impl Stream<Item = sqlx::Result<T>> + Unpin,
        limit: u32,
        length: impl Fn(&T) -> usize,
    ) -> Result<Self> {
        let mut listed = Self::new(limit);
        while !listed.has_more
            && let Some(item) = rows.try_next().await?
        {
            listed.offer(length(&item), item);
        }
        Ok(listed)
    }

    pub fn map<U>(self, change: impl FnMut(T) -> U) -> Listed<U> {
        let Self { items, has_more, items_left, bytes_left } = self;
        Listed { items: items.into_iter().map(change).collect(), has_more, items_left, bytes_left }
    }
}
