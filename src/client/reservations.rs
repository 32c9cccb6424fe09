//! The calls that book.

use reqwest::Method;

use super::{Client, Result, fetch, fetch_items, if_match};
use crate::{
    model::{IdempotencyKey, Request, ReservationId, Resize, Timestamp},
    wire::{
        MoveRequest, Occurrence, OccurrenceQuery, Offers, Page, Reservation, ReservationQuery,
        SkipRequest,
    },
};

impl Client {
    /// A refusal is an [`Error::Problem`](super::Error::Problem) with `shortfall` and `offers`.
    pub async fn book(&self, request: &Request) -> Result<Reservation> {
        fetch(self.call(Method::POST, &[&"reservations"]).once().value(request)).await
    }

    /// With a key of your own: for a day it books only once, also if your program starts again.
    pub async fn book_once(&self, request: &Request, key: &IdempotencyKey) -> Result<Reservation> {
        fetch(self.call(Method::POST, &[&"reservations"]).keyed(key.as_str()).value(request)).await
    }

    /// What the request would get, or else its nearest alternatives. Nothing is held.
    pub async fn offers(&self, request: &Request) -> Result<Offers> {
        fetch(self.call(Method::POST, &[&"offers"]).repeatable().value(request)).await
    }

    pub async fn reservation(&self, id: ReservationId) -> Result<Reservation> {
        fetch(self.call(Method::GET, &[&"reservations", &id])).await
    }

    pub async fn reservations(&self, query: &ReservationQuery) -> Result<Page<Reservation>> {
        fetch(self.call(Method::GET, &[&"reservations"]).query(query)).await
    }

    /// Follows the pages to the end.
    pub async fn all_reservations(&self, mut query: ReservationQuery) -> Result<Vec<Reservation>> {
        query.limit.get_or_insert(5000);
        let mut all = Vec::new();
        loop {
            let page = self.reservations(&query).await?;
            all.extend(page.items);
            query.cursor = page.next_cursor;
            if query.cursor.is_none() {
                return Ok(all);
            }
        }
    }

    /// Replaces the request. With a `version`, it fails if the reservation has changed since.
    pub async fn update(
        &self,
        id: ReservationId,
        request: &Request,
        version: Option<u32>,
    ) -> Result<Reservation> {
        fetch(
            if_match(self.call(Method::PUT, &[&"reservations", &id]).once(), version)
                .value(request),
        )
        .await
    }

    /// Extends or shrinks it where it is.
    pub async fn resize(&self, id: ReservationId, resize: Resize) -> Result<Reservation> {
        fetch(self.call(Method::POST, &[&"reservations", &id, &"resize"]).once().value(&resize))
            .await
    }

    /// Hands back the rest of what is running.
    pub async fn release(&self, id: ReservationId) -> Result<Reservation> {
        fetch(self.call(Method::POST, &[&"reservations", &id, &"release"]).once()).await
    }

    pub async fn occurrences(
        &self,
        id: ReservationId,
        query: &OccurrenceQuery,
    ) -> Result<Vec<Occurrence>> {
        fetch_items(self.call(Method::GET, &[&"reservations", &id, &"occurrences"]).query(query))
            .await
    }

    pub async fn skip(&self, id: ReservationId, occurrence: Timestamp) -> Result<Reservation> {
        fetch(
            self.call(Method::POST, &[&"reservations", &id, &"skip"])
                .once()
                .json(&SkipRequest { occurrence }),
        )
        .await
    }

    pub async fn move_occurrence(
        &self,
        id: ReservationId,
        request: &MoveRequest,
    ) -> Result<Reservation> {
        fetch(self.call(Method::POST, &[&"reservations", &id, &"move"]).once().json(request)).await
    }

    pub async fn cancel(&self, id: ReservationId) -> Result<Reservation> {
        fetch(self.call(Method::DELETE, &[&"reservations", &id]).repeatable()).await
    }
}
