//! YARN's ACLs. Where they and ours differ, fewer people get the right, never more.

use super::{
    Remark,
    settings::{Setting, Settings},
};
use crate::model::{Access, Principal, QueuePath, QueueSettings, Queues};

const EVERYONE: &[Principal] = &[Principal::Everyone];

/// Users, a space, and groups.
fn principals(acl: &Setting, settings: &mut Settings) -> Vec<Principal> {
    let (users, groups) = acl.value.split_once(' ').unwrap_or((&acl.value, ""));
    if users.trim() == "*" || groups.trim() == "*" {
        return EVERYONE.into();
    }
    let users = names(users).map(|name| name.parse().map(Principal::User));
    let groups = names(groups).map(|name| name.parse().map(Principal::Group));
    let mut listed = Vec::new();
    for principal in users.chain(groups) {
        match principal {
            Ok(principal) => listed.push(principal),
            Err(error) => settings.note(acl.remark(format!("a name is left out: {error}"))),
        }
    }
    if listed.iter().any(|principal| matches!(principal, Principal::Group(_))) {
        settings.note(
            acl.remark("the members of its groups are not in this file; set them under [groups]"),
        );
    }
    union([&listed[..]])
}

fn names(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|name| !name.is_empty())
}

fn union<'a>(lists: impl IntoIterator<Item = &'a [Principal]>) -> Vec<Principal> {
    let mut all: Vec<_> = lists.into_iter().flatten().cloned().collect();
    all.sort_by_cached_key(ToString::to_string);
    all.dedup();
    if all.contains(&Principal::Everyone) { EVERYONE.into() } else { all }
}

/// The nearest list of a queue or one above it.
fn submitters<'a>(queues: &'a Queues, path: &QueuePath) -> Option<&'a [Principal]> {
    path.ancestry().find_map(|path| queues.get(&path)?.submit.as_deref())
}

/// Sets the lists of a queue whose parent is among the `queues`. In YARN a right on any queue above
/// suffices. Here the nearest list decides, so it takes in those above.
pub fn of_queue(
    queue: &mut QueueSettings,
    path: &QueuePath,
    [submit, administer]: [String; 2],
    queues: &Queues,
    settings: &mut Settings,
) {
    if let Some(acl) = settings.take_even_blank(&submit) {
        let own = principals(&acl, settings);
        let above = submitters(queues, path);
        let note = match above {
            _ if own == EVERYONE || path.parent().is_none() => None,
            Some(EVERYONE) => Some("has no effect, as in YARN: a queue above is open to everyone"),
            None => Some("now binds; in YARN it did not, as the root is open unless it has a list"),
            Some(_) => None,
        };
        if let Some(note) = note {
            settings.note(acl.remark(note));
        }
        let all = union([&own[..], above.unwrap_or_default()]);
        queue.submit = (Some(&all[..]) != above).then_some(all);
    }
    if let Some(acl) = settings.take_even_blank(&administer) {
        queue.administer = principals(&acl, settings);
        if queue.administer.pop_if(|last| *last == Principal::Everyone).is_some() {
            settings.note(acl.remark("not carried over: anyone could kill anyone's applications"));
        }
    }
}

/// Whoever books here may run work on the reservation, for which YARN also asks a right on the queue.
pub fn of_plan(
    (path, line): (&QueuePath, usize),
    keys: [String; 3],
    queues: &Queues,
    settings: &mut Settings,
) -> Access {
    let [list, submit, administer] = keys.map(|key| settings.take_even_blank(&key));
    let administrators = administer.map_or_else(Vec::new, |acl| {
        settings.note(acl.remark(
            "carried over as the right to see and book; a plan's `administer` could also change \
             its quotas and access, so grant that yourself",
        ));
        principals(&acl, settings)
    });
    let [see, book] = [list, submit].map(|acl| match acl {
        Some(acl) => union([&principals(&acl, settings)[..], &administrators]),
        None => EVERYONE.into(),
    });
    let above = path.ancestry().map(|path| &queues[&path].administer[..]);
    let may_run = union(above.chain([submitters(queues, path).unwrap_or(EVERYONE)]));
    let both = match (&book[..], &may_run[..]) {
        (EVERYONE, only) | (only, EVERYONE) => only.to_vec(),
        _ => book.iter().filter(|one| may_run.contains(one)).cloned().collect(),
    };
    if both != book {
        let text =
            format!("{path}: only those may book who are also listed to submit to the queue");
        settings.note(Remark::new(line, text));
    }
    Access { book: (both != see).then_some(both), see, administer: Vec::new() }
}
