//! From a `reservation-definition` to a request.

use super::body::Fields;
use crate::model::{
    Combine, Duration, Invalid, Recurrence, Request, ResourceName, Resources, StageRequest,
    Timestamp,
};

/// By their numbers on the wire.
pub const INTERPRETERS: [Combine; 4] =
    [Combine::Any, Combine::All, Combine::Order, Combine::OrderNoGap];

/// YARN's clients write "no limit" as the largest number, or as one below zero.
pub fn instant(millis: i64) -> Timestamp {
    Timestamp::from_millis(millis.clamp(0, Timestamp::LAST.millis()))
}

pub fn read(context: &Fields, now: Timestamp) -> Result<Request, Invalid> {
    let definition = context.object("reservation-definition")?;
    let deadline = instant(definition.required_number("deadline")?);
    if deadline <= now {
        let detail = format!("is in the past; it is now {} ms after 1970", now.millis());
        return Err(definition.wrong("deadline", detail));
    }
    let requests = definition.object("reservation-requests")?;
    let interpreter = requests.number("reservation-request-interpreter")?.unwrap_or(0_usize);
    let combine = INTERPRETERS.get(interpreter).ok_or_else(|| {
        let detail = "must be 0 (any), 1 (all), 2 (in order) or 3 (in order, with no gap)";
        requests.wrong("reservation-request-interpreter", detail)
    })?;
    let name = match definition.optional::<String>("reservation-name")?.as_deref() {
        None | Some("") => None,
        Some(_) => definition.optional("reservation-name")?,
    };
    let every = duration(&definition, "recurrence-expression")?;
    let arrival = instant(definition.number("arrival")?.unwrap_or(0));
    if every > Duration::ZERO && every < deadline - arrival {
        let detail = "is shorter than the time from `arrival` to `deadline`";
        return Err(definition.wrong("recurrence-expression", detail));
    }
    Ok(Request {
        name,
        earliest_start: Some(arrival),
        deadline: Some(deadline),
        stages: requests
            .objects("reservation-request")?
            .iter()
            .map(stage)
            .collect::<Result<_, _>>()?,
        combine: *combine,
        priority: definition.number("priority")?.map_or(0, i32::saturating_neg),
        recurrence: (every > Duration::ZERO)
            .then(|| Recurrence { every: Some(every), ..Recurrence::default() }.into()),
        ..Request::default()
    })
}

fn duration(fields: &Fields, name: &str) -> Result<Duration, Invalid> {
    let duration = Duration::from_millis(fields.number(name)?.unwrap_or(0));
    let is_sound = (Duration::ZERO..=Duration::LONGEST).contains(&duration);
    is_sound.then_some(duration).ok_or_else(|| fields.wrong(name, "is negative or over 100 years"))
}

fn stage(fields: &Fields) -> Result<StageRequest, Invalid> {
    Ok(StageRequest {
        resources: capability(&fields.object("capability")?)?,
        containers: Some(fields.required_number("num-containers")?),
        gang: Some(fields.required_number("min-concurrency")?),
        duration: duration(fields, "duration")?,
        ..StageRequest::default()
    })
}

/// A listing has memory and cores twice. A client that sends one back edits the plain fields, so
/// those count.
fn capability(fields: &Fields) -> Result<Resources, Invalid> {
    let mut resources = Resources::default();
    let mut take = |fields: &Fields, field: &str, name: &str, units: &str| {
        let Some(value) = fields.number::<u64>(field)? else { return Ok(()) };
        let resource =
            ResourceName::from_yarn(name).map_err(|error| fields.wrong("name", error))?;
        let amount = resource.parse_yarn_amount(&format!("{value}{units}"));
        let amount = amount.map_err(|error| fields.wrong(field, error))?;
        if amount > 0 && resources.named(&resource).is_none() {
            resources.add(&resource, amount);
        }
        if resources.iter().len() > Resources::MAX_NAMES {
            return Err(fields.wrong(field, "is one resource too many"));
        }
        Ok(())
    };
    take(fields, "memory", "memory-mb", "")?;
    take(fields, "vCores", "vcores", "")?;
    for list in fields.objects("resourceInformations")? {
        for entry in list.objects("resourceInformation")? {
            let units: String = entry.optional("units")?.unwrap_or_default();
            take(&entry, "value", &entry.required::<String>("name")?, &units)?;
        }
    }
    Ok(resources)
}
