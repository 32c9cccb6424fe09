//! A lock for each key, which exists only while someone has it or waits for it.

use std::{
    hash::Hash,
    sync::{Arc, Weak},
};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use crate::allowance::make_room;

pub struct Locks<K>(Mutex<HashMap<K, Weak<tokio::sync::Mutex<()>>>>);

/// It is held until the last copy is dropped.
pub type Lock = Arc<OwnedMutexGuard<()>>;

impl<K> Default for Locks<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash> Locks<K> {
    pub async fn lock(&self, key: K) -> Lock {
        self.mutex(key).lock_owned().await.into()
    }

    fn mutex(&self, key: K) -> Arc<tokio::sync::Mutex<()>> {
        let mut all = self.0.lock();
        if let Some(mutex) = all.get(&key).and_then(Weak::upgrade) {
            return mutex;
        }
        let mutex = Arc::default();
        make_room(&mut all, |mutex| mutex.strong_count() > 0);
        all.insert(key, Arc::downgrade(&mutex));
        mutex
    }
}
