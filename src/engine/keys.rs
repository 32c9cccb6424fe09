//! The idempotency keys of the last day.

use std::collections::VecDeque;

use foldhash::HashMap;
use serde::Serialize;

use super::{Error, Result};
use crate::{
    model::{Idempotency, IdempotencyKey, ReservationId, Timestamp, UserName, sha256},
    store::StoredKey,
};

/// A hash stands for a user and their key, so that an entry is small whatever their lengths.
type Fingerprint = [u8; 16];

/// Each with what its call made: unless named, a version of a reservation.
pub struct Keys<Outcome = (ReservationId, u32)> {
    used: HashMap<Fingerprint, (Fingerprint, Outcome)>,
    oldest_first: VecDeque<(Timestamp, Fingerprint)>,
}

fn fingerprint(value: &impl Serialize) -> Fingerprint {
    let digest = sha256(serde_json::to_vec(value).expect("the model's values are JSON"));
    digest[..16].try_into().expect("a digest is longer")
}

/// Ties a key to a call by its meaning, so that the order of its JSON fields does not matter.
pub fn tie(key: Option<IdempotencyKey>, call: &impl Serialize) -> Option<Idempotency> {
    key.map(|key| Idempotency { key, request_hash: fingerprint(call) })
}

impl Keys {
    pub fn of(stored: Vec<StoredKey>) -> Self {
        let mut keys = Self::default();
        stored.into_iter().for_each(|one| keys.insert(&one.user, &one.key, one.outcome, one.at));
        keys
    }
}

impl<Outcome> Default for Keys<Outcome> {
    fn default() -> Self {
        Self { used: HashMap::default(), oldest_first: VecDeque::new() }
    }
}

impl<Outcome: Copy> Keys<Outcome> {
    /// What the first call with this key made.
    pub fn outcome(&self, user: &UserName, key: Option<&Idempotency>) -> Result<Option<Outcome>> {
        let Some(key) = key else { return Ok(None) };
        match self.used.get(&fingerprint(&(user, &key.key))) {
            Some((request_hash, _)) if *request_hash != key.request_hash => Err(Error::KeyReused),
            found => Ok(found.map(|(_, outcome)| *outcome)),
        }
    }

    pub fn insert(&mut self, user: &UserName, key: &Idempotency, outcome: Outcome, at: Timestamp) {
        let fingerprint = fingerprint(&(user, &key.key));
        self.used.insert(fingerprint, (key.request_hash, outcome));
        self.oldest_first.push_back((at, fingerprint));
    }

    pub fn expire(&mut self, now: Timestamp) {
        while let Some((_, fingerprint)) =
            self.oldest_first.pop_front_if(|(at, _)| *at + Idempotency::LIFETIME < now)
        {
            self.used.remove(&fingerprint);
        }
    }
}
