//! The sequences of a stream, whose rows may be interleaved.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use anyhow::{Result, ensure};
use foldhash::HashMap;
use foldhash::quality::FixedState;

use crate::failure::quoted;

/// A sequence stays open until at least this many others have had a row since its last.
const OPEN: usize = 2_000;

/// What is known of each sequence that has had a row lately. Of the others it keeps only a hash of
/// the name, so that one that resumes is refused and not silently restarted.
pub(super) struct OpenSequences<T, New> {
    new: New,
    recent: HashMap<String, T>,
    older: HashMap<String, T>,
    closed: BTreeSet<u64>,
}

impl<T, New: Fn() -> T> OpenSequences<T, New> {
    pub(super) fn new(new: New) -> Self {
        Self {
            new,
            recent: HashMap::default(),
            older: HashMap::default(),
            closed: BTreeSet::default(),
        }
    }

    /// The sequence `name`, which begins here if it is new.
    pub(super) fn get(&mut self, name: &str) -> Result<&mut T> {
        if !self.recent.contains_key(name) {
            let hash = |name: &str| FixedState::default().hash_one(name);
            ensure!(
                !self.closed.contains(&hash(name)),
                "the sequence {} resumes after more than {OPEN} others, which is the limit in a \
                 stream; sort the rows by sequence",
                quoted(name)
            );
            let sequence = self.older.remove(name).unwrap_or_else(&self.new);
            if self.recent.len() == OPEN {
                self.closed.extend(self.older.drain().map(|(name, _)| hash(&name)));
                std::mem::swap(&mut self.recent, &mut self.older);
            }
            self.recent.insert(name.to_owned(), sequence);
        }
        Ok(self.recent.get_mut(name).expect("the sequence has just been made recent"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sequence_resumes_or_is_refused() {
        let mut sequences = OpenSequences::new(|| 0);
        *sequences.get("idle").unwrap() += 1;
        for other in 0..3 * OPEN {
            *sequences.get("busy").unwrap() += 1;
            sequences.get(&other.to_string()).unwrap();
        }
        assert_eq!(*sequences.get("busy").unwrap(), 3 * OPEN);
        assert!(sequences.get("idle").is_err());
    }
}
