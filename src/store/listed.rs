//! The start of a list whose items may be large.

use futures_util::{Stream, TryStreamExt};

use super::Result;

const MOST_BYTES: usize = 8 << 20;

pub struct Listed<T> {
    pub items: Vec<T>,
    pub has_more: bool,
    /// How many more items it takes, and how many more bytes.
    room: (u32, usize),
}

impl<T> Listed<T> {
    pub fn new(limit: u32) -> Self {
        Self { items: Vec::new(), has_more: false, room: (limit, MOST_BYTES) }
    }

    /// Adds an item of that `length` as JSON, unless the list has reached its limit or many bytes.
    pub fn offer(&mut self, length: usize, item: T) {
        let (items, bytes) = self.room;
        self.has_more = items == 0 || bytes == 0;
        if !self.has_more {
            self.room = (items - 1, bytes.saturating_sub(length));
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
        let Self { items, has_more, room } = self;
        Listed { items: items.into_iter().map(change).collect(), has_more, room }
    }
}
