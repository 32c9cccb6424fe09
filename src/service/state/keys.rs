//! The idempotency keys of the last day.

use std::collections::VecDeque;

use foldhash::HashMap;
use serde::Serialize;

use crate::{
    model::{Idempotency, IdempotencyKey, Timestamp, UserName, sha256},
    service::{Error, Result},
};

/// A hash stands for a user and their key, so that an entry is small whatever their lengths.
type Fingerprint = [u8; 16];

/// Each with what its call made.
pub struct Keys<Outcome> {
    used: HashMap<Fingerprint, Use<Outcome>>,
    oldest_first: VecDeque<(Timestamp, Fingerprint)>,
}

struct Use<Outcome> {
    at: Timestamp,
    request_hash: Fingerprint,
    outcome: Outcome,
}

fn fingerprint(value: &impl Serialize) -> Fingerprint {
    let digest = sha256(serde_json::to_vec(value).expect("the model's values are JSON"));
    digest[..16].try_into().expect("a digest is longer")
}

/// Ties a key to a call by its meaning, so that the order of its JSON fields does not matter.
pub fn tie(key: Option<IdempotencyKey>, call: &impl Serialize) -> Option<Idempotency> {
    key.map(|key| Idempotency { key, request_hash: fingerprint(call) })
}

fn has_expired(used_at: Timestamp, now: Timestamp) -> bool {
    used_at + Idempotency::LIFETIME < now
}

impl<Outcome> Default for Keys<Outcome> {
    fn default() -> Self {
        Self { used: HashMap::default(), oldest_first: VecDeque::new() }
    }
}

impl<Outcome: Copy> Keys<Outcome> {
    /// What the first call with this key made.
    pub fn outcome(
        &self,
        user: &UserName,
        key: &Idempotency,
        now: Timestamp,
    ) -> Result<Option<Outcome>> {
        match self.used.get(&fingerprint(&(user, &key.key))) {
            None => Ok(None),
            Some(first) if has_expired(first.at, now) => Ok(None),
            Some(first) if first.request_hash != key.request_hash => Err(Error::KeyReused),
            Some(first) => Ok(Some(first.outcome)),
        }
    }

    pub fn insert(&mut self, user: &UserName, key: &Idempotency, outcome: Outcome, at: Timestamp) {
        let fingerprint = fingerprint(&(user, &key.key));
        self.used.insert(fingerprint, Use { at, request_hash: key.request_hash, outcome });
        self.oldest_first.push_back((at, fingerprint));
    }

    /// Takes in keys that were used before these. It costs only as much as these are many.
    pub fn put_after(&mut self, earlier: Self) {
        let later = std::mem::replace(self, earlier);
        self.used.extend(later.used);
        self.oldest_first.extend(later.oldest_first);
    }

    /// Frees the memory of those that no longer count.
    pub fn expire(&mut self, now: Timestamp) {
        while let Some((at, fingerprint)) =
            self.oldest_first.pop_front_if(|(at, _)| has_expired(*at, now))
        {
            // It may have been used anew since.
            if self.used.get(&fingerprint).is_some_and(|last| last.at == at) {
                self.used.remove(&fingerprint);
            }
        }
    }
}
