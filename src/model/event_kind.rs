//! The kinds of event there are.

use super::{Invalid, ReservationEvent};

/// By the part before the dot. A reservation also has one for each [`ReservationEvent`].
const KINDS: &[(&str, &[&str])] = &[
    ("reservation", &["starts_soon", "ends_soon", "idle"]),
    ("request", &["refused"]),
    ("application", &["submitted", "started", "moved", "retried", "succeeded", "failed", "killed"]),
    ("node", &["joined", "changed", "drained", "resumed", "lost", "returned", "removed"]),
    ("plan", &["set", "removed"]),
    ("queue", &["set", "removed"]),
    ("group", &["set", "removed"]),
    ("token", &["created", "revoked"]),
    ("account", &["set", "removed"]),
    ("webhook", &["added", "disabled", "removed"]),
];

/// Takes a kind, or the part before its dot. Any other filter would silently match nothing.
pub fn check_event_kind(field: &str, kind: &str) -> Result<(), Invalid> {
    let wrong = |hint: &str, choices: &[&str]| {
        let choices = choices.join(", ");
        Err(Invalid::new(field, format!("{kind:?} is no kind of event; {hint} one of {choices}")))
    };
    let mut parts = kind.splitn(2, '.');
    let first = parts.next().unwrap_or_default();
    let Some((subject, endings)) = KINDS.iter().find(|(subject, _)| *subject == first) else {
        let subjects: Vec<_> = KINDS.iter().map(|(subject, _)| *subject).collect();
        return wrong("before its dot, a kind has", &subjects);
    };
    let mut endings = endings.to_vec();
    if *subject == "reservation" {
        endings.extend(ReservationEvent::WORDS);
    }
    match parts.next() {
        Some(ending) if !endings.contains(&ending) => {
            wrong(&format!("give just {subject}, or after its dot"), &endings)
        }
        _ => Ok(()),
    }
}
