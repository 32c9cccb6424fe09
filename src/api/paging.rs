//! Long lists, a page at a time.

use std::str::FromStr;

use super::Json;
use crate::{
    model::Invalid,
    store::Listed,
    wire::{Page, Paging},
};

pub fn page_size(limit: Option<u32>) -> Result<u32, Invalid> {
    match limit.unwrap_or(100) {
        limit @ 1..=10_000 => Ok(limit),
        _ => Err(Invalid::new("limit", "must be from 1 to 10000")),
    }
}

impl Paging {
    /// The id to start after, and the size of the page.
    pub(super) fn bounds<Id: FromStr>(&self) -> Result<(Option<Id>, u32), Invalid> {
        let after = self.cursor.as_deref().map(str::parse).transpose();
        Ok((
            after.map_err(|_| Invalid::new("cursor", "is not the `next_cursor` of a page"))?,
            page_size(self.limit)?,
        ))
    }
}

impl<T> Page<T> {
    /// `items` has one more than the `limit` if there is a next page.
    pub(super) fn of<Id: ToString>(items: Vec<T>, limit: u32, id: impl Fn(&T) -> Id) -> Json<Self> {
        let mut listed = Listed::new(limit);
        for item in items {
            listed.offer(0, item);
        }
        Self::listing(listed, id)
    }

    pub(super) fn listing<Id: ToString>(listed: Listed<T>, id: impl Fn(&T) -> Id) -> Json<Self> {
        let next_cursor = match listed.items.last() {
            Some(last) if listed.has_more => Some(id(last).to_string()),
            _ => None,
        };
        Json(Self { items: listed.items, next_cursor })
    }
}
