//! The calls behind the web page.

use reqwest::Method;

use super::{Client, Result, fetch, fetch_items};
use crate::{
    model::{PlanName, ReservationId},
    wire::{Calendar, CalendarQuery, Link, Usage},
};

impl Client {
    pub async fn calendar(&self, plan: &PlanName, query: &CalendarQuery) -> Result<Calendar> {
        fetch(self.call(Method::GET, &[&"plans", plan, &"calendar"]).query(query)).await
    }

    pub async fn usage(&self, id: ReservationId) -> Result<Vec<Usage>> {
        fetch_items(self.call(Method::GET, &[&"reservations", &id, &"usage"])).await
    }

    pub async fn create_link(&self) -> Result<Link> {
        fetch(self.call(Method::POST, &[&"links"])).await
    }
}
