//! The user's zone.

use jiff::{
    SignedDuration, Timestamp,
    tz::{self, Offset, TimeZone},
};

use crate::{cli::error::Usage, model::Zone};

const YEAR: SignedDuration = SignedDuration::from_hours(365 * 24);

/// As for the C library, a machine that names no zone is on UTC.
pub fn users_zone() -> Result<Zone, Usage> {
    match (Zone::system(), std::env::var_os("TZ")) {
        (Ok(zone), _) => Ok(zone),
        (Err(_), None) => Ok(Zone::UTC),
        (Err(_), Some(text)) => {
            Err(Usage(format!("TZ is {text:?}, which is not a zone such as Europe/Berlin")))
        }
    }
}

/// A POSIX rule or a copied file has no name, so this finds a zone whose clocks agree with it. One
/// that has always agreed is the very zone that was copied.
pub fn name_like_users_zone() -> Option<String> {
    let users = TimeZone::try_system().ok()?;
    let now = Timestamp::now();
    let end = now + YEAR * 10;
    let known: Vec<_> =
        tz::db().available().filter_map(|name| TimeZone::get(name.as_str()).ok()).collect();
    [Timestamp::MIN, now - YEAR * 2].into_iter().find_map(|start| {
        let alike =
            known.iter().filter(|zone| offsets(zone, start, end).eq(offsets(&users, start, end)));
        // The shortest name, such as CET, is the least tied to one place.
        let names = alike.filter_map(TimeZone::iana_name);
        names.min_by_key(|name| (name.len(), *name)).map(String::from)
    })
}

/// Each offset that a zone has in that time, and from when.
fn offsets(
    zone: &TimeZone,
    start: Timestamp,
    end: Timestamp,
) -> impl Iterator<Item = (Timestamp, Offset)> {
    let changes = zone.following(start).map(|change| (change.timestamp(), change.offset()));
    let all = std::iter::once((start, zone.to_offset(start))).chain(changes);
    all.take_while(move |(since, _)| *since < end)
}
