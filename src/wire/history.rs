//! The documents about what has happened.

use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use crate::model::{Label, PlanName, ReservationId, UserName};

/// Which events.
#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct EventQuery {
    /// A kind such as `reservation.moved`, or the part before its dot.
    pub kind: Option<Label>,
    pub plan: Option<PlanName>,
    pub reservation: Option<ReservationId>,
    pub owner: Option<UserName>,
    /// The id of the event to start after. Default: for a list the beginning, for a stream now.
    pub cursor: Option<String>,
    /// For a list. Default: 100.
    #[param(minimum = 1, maximum = 10_000)]
    pub limit: Option<u32>,
}
