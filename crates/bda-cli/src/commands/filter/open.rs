//! The sequences of a stream, whose rows may be interleaved.

use std::hash::BuildHasher;
use std::mem;

use anyhow::{Result, ensure};
use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};

use crate::failure::{quoted, warn};

/// A sequence stays open until at least this many others have had a row since its last.
const OPEN: usize = 2_000;
/// The hashes of closed sequences that just fit a table of 4.5 MiB.
const GENERATION: usize = 450_000;
/// A closed sequence is remembered until at least this many more have closed.
const REMEMBERED: usize = 2 * GENERATION;

/// Gives each sequence that has had a row lately a slot, in constant memory.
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
    /// The hashes of the latest names, the newest generation first.
    generations: [HashSet<u64>; 3],
    /// The last of all the names, when the shorter come first. A name after it must be new.
    last: (usize, String),
    has_forgotten: bool,
    has_warned: bool,
}

impl Closed {
    fn insert(&mut self, name: String) {
        if self.generations[0].len() == GENERATION {
            self.generations.rotate_right(1);
            self.has_forgotten |= !self.generations[0].is_empty();
            self.generations[0].clear();
            self.generations[0].reserve(GENERATION);
        }
        self.generations[0].insert(hash(&name));
        self.last = mem::take(&mut self.last).max((name.len(), name));
    }

    fn require_new(&mut self, name: &str, at: &dyn Fn() -> String) -> Result<()> {
        if (name.len(), name) > (self.last.0, &self.last.1) {
            return Ok(());
        }
        ensure!(
            !self.generations.iter().any(|hashes| hashes.contains(&hash(name))),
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

    #[test]
    fn forgetting_is_told_only_when_a_name_may_be_an_old_one() {
        let (mut closed, count) = (Closed::default(), 3 * GENERATION + 1);
        (0..count).for_each(|number| closed.insert(number.to_string()));
        let mut outcome = |number: usize| {
            (closed.require_new(&number.to_string(), &String::new).is_ok(), closed.has_warned)
        };
        let outcomes = [count, count - REMEMBERED, 0].map(&mut outcome);
        assert_eq!(outcomes, [(true, false), (false, false), (true, true)]);
    }
}
