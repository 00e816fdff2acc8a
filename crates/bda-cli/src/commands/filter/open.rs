//! The sequences of a stream, whose rows may be interleaved.

use std::hash::BuildHasher;
use std::mem;

use anyhow::{Result, ensure};
use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};

use crate::failure::quoted;

/// A sequence stays open until at least this many others have had a row since its last.
const OPEN: usize = 2_000;

/// Gives each sequence that has had a row lately a slot.
#[derive(Default)]
pub(super) struct OpenSequences {
    /// The name and the slot of the last row's sequence.
    current: Option<(String, usize)>,
    recent: HashMap<String, usize>,
    older: HashMap<String, usize>,
    free_slots: Vec<usize>,
    closed: Closed,
}

/// Where the state of a sequence is kept. Slots are first given out in order, from 0.
#[derive(Debug, PartialEq)]
pub(super) enum Slot {
    Resumed(usize),
    Begun(usize),
}

impl OpenSequences {
    /// The slot of the sequence `name`. `at` names the line, for a message.
    pub(super) fn slot(&mut self, name: &str, at: &dyn Fn() -> String) -> Result<Slot> {
        if let Some((_, slot)) = self.current.as_ref().filter(|(last, _)| last == name) {
            return Ok(Slot::Resumed(*slot));
        }
        let found = match self.recent.get(name) {
            Some(slot) => Slot::Resumed(*slot),
            None => self.make_recent(name, at)?,
        };
        let (Slot::Resumed(slot) | Slot::Begun(slot)) = found;
        let current = self.current.get_or_insert_default();
        name.clone_into(&mut current.0);
        current.1 = slot;
        Ok(found)
    }

    fn make_recent(&mut self, name: &str, at: &dyn Fn() -> String) -> Result<Slot> {
        let resumed = self.older.remove(name);
        if resumed.is_none() {
            self.closed.require_new(name, at)?;
        }
        if self.recent.len() == OPEN {
            for (name, slot) in self.older.drain() {
                self.closed.insert(name);
                self.free_slots.push(slot);
            }
            mem::swap(&mut self.recent, &mut self.older);
        }
        let in_use = self.recent.len() + self.older.len();
        let slot = resumed.or_else(|| self.free_slots.pop()).unwrap_or(in_use);
        self.recent.insert(name.to_owned(), slot);
        Ok(resumed.map_or(Slot::Begun(slot), Slot::Resumed))
    }
}

/// Enough about closed sequences that one which resumes is never silently begun afresh.
#[derive(Default)]
struct Closed {
    hashes: HashSet<u64>,
    /// The last of all the names, when the shorter come first. A name after it must be new.
    last: (usize, String),
}

impl Closed {
    fn insert(&mut self, name: String) {
        self.hashes.insert(hash(&name));
        self.last = mem::take(&mut self.last).max((name.len(), name));
    }

    fn require_new(&self, name: &str, at: &dyn Fn() -> String) -> Result<()> {
        ensure!(
            (name.len(), name) > (self.last.0, &self.last.1) || !self.hashes.contains(&hash(name)),
            "{}: the sequence {} resumes after more than {OPEN} others, which is the limit in a \
             stream; sort the rows by sequence",
            at(),
            quoted(name)
        );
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
        let mut sequences = OpenSequences::default();
        let mut slot = |name: &str| sequences.slot(name, &String::new).ok();
        assert_eq!([slot("idle"), slot("busy")], [0, 1].map(|slot| Some(Slot::Begun(slot))));
        for other in 0..3 * OPEN {
            let begun = slot(&other.to_string());
            assert!(matches!(begun, Some(Slot::Begun(slot)) if slot != 1 && slot < 2 * OPEN));
            assert_eq!(slot("busy"), Some(Slot::Resumed(1)));
        }
        assert_eq!(slot("idle"), None);
    }
}
