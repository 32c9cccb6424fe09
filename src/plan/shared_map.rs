//! An ordered map whose copies share what neither has changed.
//!
//! It is a sorted list of sorted chunks. A copy costs one count for each chunk, and the first change
//! to a chunk copies that chunk. A persistent tree copies faster still, but is slower at each of the
//! several changes that every booking makes.

use std::{collections::VecDeque, sync::Arc};

use foldhash::HashSet;
use itertools::{EitherOrBoth, Itertools};

const MOST_IN_CHUNK: usize = 256;

pub type SharedSet<K> = SharedMap<K, ()>;

type Chunk<K, V> = Arc<VecDeque<(K, V)>>;

#[derive(Debug, Clone)]
pub struct SharedMap<K, V> {
    /// There is at least one, and only a single one may be empty.
    chunks: Vec<Chunk<K, V>>,
    /// Between each two chunks, the least key that belongs in the second.
    bounds: Vec<K>,
    len: usize,
}

impl<K, V> Default for SharedMap<K, V> {
    fn default() -> Self {
        Self { chunks: vec![Chunk::default()], bounds: Vec::new(), len: 0 }
    }
}

impl<K: Ord + Copy, V: Clone> SharedMap<K, V> {
    pub fn len(&self) -> usize {
        self.len
    }

    /// The chunk in which a key belongs, and where in that it is or would go.
    #[inline]
    fn find(&self, key: &K) -> (usize, Result<usize, usize>) {
        let index = self.bounds.partition_point(|bound| bound <= key);
        let chunk = &self.chunks[index];
        // Most keys come and go in order, so the ends are tried first.
        let place = match (chunk.front(), chunk.back()) {
            (_, Some((last, _))) if last < key => Err(chunk.len()),
            (Some((first, _)), _) if first == key => Ok(0),
            _ => chunk.binary_search_by(|(other, _)| other.cmp(key)),
        };
        (index, place)
    }

    #[inline]
    pub fn get(&self, key: &K) -> Option<&V> {
        let (index, place) = self.find(key);
        Some(&self.chunks[index][place.ok()?].1)
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        let (index, place) = self.find(key);
        let place = place.ok()?;
        Some(&mut Arc::make_mut(&mut self.chunks[index])[place].1)
    }

    #[inline]
    pub fn first_key(&self) -> Option<K> {
        self.chunks[0].front().map(|(key, _)| *key)
    }

    pub fn iter(&self) -> impl Iterator<Item = &(K, V)> {
        self.chunks.iter().flat_map(|chunk| chunk.iter())
    }

    /// The entries from that key on.
    pub fn iter_from(&self, key: K) -> impl Iterator<Item = &(K, V)> {
        let (index, Ok(place) | Err(place)) = self.find(&key);
        let later = self.chunks[index + 1..].iter().flat_map(|chunk| chunk.iter());
        self.chunks[index].range(place..).chain(later)
    }

    /// Returns the value that it replaces.
    #[inline]
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let (index, place) = self.find(&key);
        let chunk = Arc::make_mut(&mut self.chunks[index]);
        match place {
            Ok(place) => return Some(std::mem::replace(&mut chunk[place].1, value)),
            Err(place) => chunk.insert(place, (key, value)),
        }
        self.len += 1;
        if chunk.len() == MOST_IN_CHUNK {
            self.split(index);
        }
        None
    }

    #[inline]
    pub fn remove(&mut self, key: &K) -> Option<V> {
        let (index, place) = self.find(key);
        let place = place.ok()?;
        let chunk = Arc::make_mut(&mut self.chunks[index]);
        let (_, value) = chunk.remove(place)?;
        self.len -= 1;
        if chunk.len() < MOST_IN_CHUNK / 8 && !self.bounds.is_empty() {
            self.merge(index.saturating_sub(1));
        }
        Some(value)
    }

    #[cold]
    fn split(&mut self, index: usize) {
        let left = Arc::make_mut(&mut self.chunks[index]);
        let right = left.split_off(left.len() / 2);
        left.shrink_to_fit();
        self.bounds.insert(index, right[0].0);
        self.chunks.insert(index + 1, right.into());
    }

    /// Joins a chunk and the next.
    #[cold]
    fn merge(&mut self, index: usize) {
        self.bounds.remove(index);
        let right = Arc::unwrap_or_clone(self.chunks.remove(index + 1));
        Arc::make_mut(&mut self.chunks[index]).extend(right);
        if self.chunks[index].len() >= MOST_IN_CHUNK {
            self.split(index);
        }
    }

    /// The values of both maps side by side, but only from chunks that they do not share. That
    /// covers every key in which they differ.
    pub fn unshared<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = EitherOrBoth<&'a V>> {
        let pairs =
            self.apart_from(other).merge_join_by(other.apart_from(self), |a, b| a.0.cmp(&b.0));
        pairs.map(|pair| pair.map_any(|left| &left.1, |right| &right.1))
    }

    fn apart_from<'a>(&'a self, other: &Self) -> impl Iterator<Item = &'a (K, V)> + use<'a, K, V> {
        let theirs: HashSet<_> = other.chunks.iter().map(Arc::as_ptr).collect();
        let own = self.chunks.iter().filter(move |chunk| !theirs.contains(&Arc::as_ptr(chunk)));
        own.flat_map(|chunk| chunk.iter())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(30))]

        #[test]
        fn it_agrees_with_a_plain_map_and_leaves_its_copies_alone(
            runs in prop::collection::vec((0..2000_usize, 1..500_usize, 1..4_usize, any::<bool>()), 1..30),
        ) {
            let mut map = SharedMap::default();
            let mut plain = BTreeMap::new();
            for (round, (first, count, stride, removes)) in runs.into_iter().enumerate() {
                let copy = map.clone();
                let plain_copy = plain.clone();
                for key in (first..).step_by(stride).take(count) {
                    if removes {
                        prop_assert_eq!(map.remove(&key), plain.remove(&key));
                    } else {
                        prop_assert_eq!(map.insert(key, (key, round)), plain.insert(key, (key, round)));
                    }
                }
                prop_assert!(copy.iter().copied().eq(plain_copy.clone()));
                prop_assert!(map.iter_from(count).map(|(key, value)| (key, value)).eq(plain.range(count..)));
                prop_assert_eq!(map.len(), plain.len());
                prop_assert_eq!(map.first_key(), plain.keys().next().copied());

                let changed = map.unshared(&copy).filter(|pair| pair.as_ref().left() != pair.as_ref().right());
                let found: BTreeSet<_> = changed.map(|pair| pair.into_left().0).collect();
                let keys = plain.keys().chain(plain_copy.keys()).copied();
                prop_assert_eq!(found, keys.filter(|key| plain.get(key) != plain_copy.get(key)).collect());
            }
        }
    }
}
