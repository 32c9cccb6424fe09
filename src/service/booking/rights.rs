//! Who may ask for what, and change whose.

use crate::{
    model::{Caller, Reservation, Terms},
    service::{Error, Result, state::Catalog},
};

pub fn may_ask(catalog: &Catalog, caller: &Caller, terms: &Terms, max_priority: i32) -> Result<()> {
    let plan = &terms.plan;
    let rights = catalog.rights(caller, plan);
    Error::unless(rights.book, || format!("{} may not book in plan {plan}", caller.user))?;
    Error::unless(rights.administer || terms.owner == caller.user, || {
        "only an administrator may book for someone else".into()
    })?;
    Error::unless(rights.administer || terms.priority <= max_priority, || {
        format!("in plan {plan}, only an administrator may use a priority above {max_priority}")
    })
}

pub fn may_change(catalog: &Catalog, caller: &Caller, reservation: &Reservation) -> Result<()> {
    let Terms { owner, plan, .. } = &reservation.terms;
    Error::unless(*owner == caller.user || catalog.rights(caller, plan).administer, || {
        format!("reservation {} belongs to another user", reservation.id)
    })
}
