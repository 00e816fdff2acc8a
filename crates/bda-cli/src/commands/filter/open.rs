//! The sequences of a stream, whose rows may be interleaved.

use std::hash::BuildHasher;
use std::mem;

use anyhow::{Result, ensure};
use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};

use crate::failure::{quoted, warn};

/// A sequence stays open until at least this many others have had a row since its last.
const OPEN: usize = 2_000;
/// A closed sequence is remembered until at least this many more have closed. So many hashes just
/// fit a table of 9 MiB.
const REMEMBERED: usize = 900_000;

/// What is known of each sequence that has had a row lately, in constant memory.
pub(super) struct OpenSequences<T, New> {
    new: New,
    /// The name of the last row's sequence, and its place in `recent`.
    current: (String, usize),
    recent: Vec<T>,
    places: HashMap<String, usize>,
    older: HashMap<String, T>,
    closed: Closed,
}

impl<T, New: Fn() -> T> OpenSequences<T, New> {
    pub(super) fn new(new: New) -> Self {
        let (places, older, closed) = Default::default();
        Self { new, current: Default::default(), recent: Vec::new(), places, older, closed }
    }

    /// The sequence `name`, which begins here if it is new. `at` names the line, for a message.
    #[inline]
    pub(super) fn get(&mut self, name: &str, at: impl Fn() -> String) -> Result<&mut T> {
        if self.recent.is_empty() || !self.current.0.bytes().eq(name.bytes()) {
            self.current.1 = match self.places.get(name) {
                Some(place) => *place,
                None => self.make_recent(name, &at)?,
            };
            name.clone_into(&mut self.current.0);
        }
        Ok(&mut self.recent[self.current.1])
    }

    fn make_recent(&mut self, name: &str, at: &dyn Fn() -> String) -> Result<usize> {
        let sequence = match self.older.remove(name) {
            Some(sequence) => sequence,
            None => self.closed.require_new(name, at).map(|()| (self.new)())?,
        };
        if self.recent.len() == OPEN {
            self.older.drain().for_each(|(name, _)| self.closed.insert(name));
            let mut names: Vec<_> = self.places.drain().collect();
            names.sort_unstable_by_key(|(_, place)| *place);
            self.older.extend(names.into_iter().map(|(name, _)| name).zip(self.recent.drain(..)));
        }
        self.places.insert(name.to_owned(), self.recent.len());
        self.recent.push(sequence);
        Ok(self.recent.len() - 1)
    }
}

/// Enough about closed sequences that one which resumes is never silently begun afresh.
#[derive(Default)]
struct Closed {
    /// The hashes of the latest names.
    newer: HashSet<u64>,
    older: HashSet<u64>,
    /// The last of all the names, when the shorter come first. A name after it must be new.
    last: (usize, String),
    has_forgotten: bool,
    has_warned: bool,
}

impl Closed {
    fn insert(&mut self, name: String) {
        if self.newer.len() == REMEMBERED {
            self.has_forgotten |= !self.older.is_empty();
            mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
            self.newer.reserve(REMEMBERED);
        }
        self.newer.insert(hash(&name));
        self.last = mem::take(&mut self.last).max((name.len(), name));
    }

    fn require_new(&mut self, name: &str, at: &dyn Fn() -> String) -> Result<()> {
        if (name.len(), name) > (self.last.0, &self.last.1) {
            return Ok(());
        }
        ensure!(
            !self.newer.contains(&hash(name)) && !self.older.contains(&hash(name)),
            "{}: the sequence {} resumes after more than {OPEN} others, which is the limit in a \
             stream; sort the rows by sequence",
            at(),
            quoted(name)
        );
        if self.has_forgotten && !mem::replace(&mut self.has_warned, true) {
            warn(format!(
                "{}: {} is taken for a new sequence; from here on, one that resumes after more \
                 than {REMEMBERED} others is begun afresh",
                at(),
                quoted(name)
            ));
        }
        Ok(())
    }
}

fn hash(name: &str) -> u64 {
    FixedState::default().hash_one(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sequence_resumes_or_is_refused() {
        let mut sequences = OpenSequences::new(|| 0);
        *sequences.get("idle", String::new).unwrap() += 1;
        for other in 0..3 * OPEN {
            *sequences.get("busy", String::new).unwrap() += 1;
            sequences.get(&other.to_string(), String::new).unwrap();
        }
        assert_eq!(*sequences.get("busy", String::new).unwrap(), 3 * OPEN);
        assert!(sequences.get("idle", String::new).is_err());
    }

    #[test]
    fn forgetting_is_told_only_when_a_name_may_be_an_old_one() {
        let (mut closed, count) = (Closed::default(), 2 * REMEMBERED + 1);
        (0..count).for_each(|number| closed.insert(number.to_string()));
        let mut outcome = |number: usize| {
            (closed.require_new(&number.to_string(), &String::new).is_ok(), closed.has_warned)
        };
        let outcomes = [count, REMEMBERED, 0].map(&mut outcome);
        assert_eq!(outcomes, [(true, false), (false, false), (true, true)]);
    }
}
