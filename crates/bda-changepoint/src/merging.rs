//! Which candidates to merge when a filter is full.
//!
//! Two segments that began a short way apart, long ago, have seen nearly the same rows and predict
//! alike. So merging a pair costs the lesser one's importance, times the part of the rows that they
//! do not share.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

/// For each candidate, the survivor that takes its weight, when only `keep` survive until row `now`.
pub(super) fn survivors(
    starts: &[usize],
    ln_importance: Vec<f64>,
    now: usize,
    keep: usize,
) -> Vec<usize> {
    let len = starts.len();
    let mut neighbours = Neighbours {
        starts,
        ln_importance,
        now,
        older: (0..len).map(|index| index.checked_sub(1)).collect(),
        younger: (1..=len).map(|index| (index < len).then_some(index)).collect(),
    };
    let mut survivors: Vec<usize> = (0..len).collect();
    let mut merged = Vec::with_capacity(len - keep);
    let mut queue: BinaryHeap<Merge> =
        (0..len).filter_map(|older| neighbours.merge_of(older)).collect();
    while len - merged.len() > keep {
        let Some(mut cheapest) = queue.peek_mut() else { break };
        // Merges nearby may have made this entry stale.
        match neighbours.merge_of(cheapest.older) {
            None => drop(PeekMut::pop(cheapest)),
            Some(merge) if merge < *cheapest => *cheapest = merge,
            Some(merge) => {
                neighbours.unlink(merge.loser);
                survivors[merge.loser] = merge.winner;
                merged.push(merge.loser);
            }
        }
    }
    // A winner may have lost later on.
    for &loser in merged.iter().rev() {
        survivors[loser] = survivors[survivors[loser]];
    }
    survivors
}

/// The surviving candidates, as a doubly linked list.
struct Neighbours<'a> {
    starts: &'a [usize],
    ln_importance: Vec<f64>,
    now: usize,
    older: Vec<Option<usize>>,
    younger: Vec<Option<usize>>,
}

impl Neighbours<'_> {
    fn age(&self, index: usize) -> usize {
        self.now - self.starts[index]
    }

    /// The merge of a survivor with its younger neighbour.
    fn merge_of(&self, older: usize) -> Option<Merge> {
        let younger = self.younger[older]?;
        let older_wins = self.ln_importance[older] >= self.ln_importance[younger];
        let (winner, loser) = if older_wins { (older, younger) } else { (younger, older) };
        let unshared = (self.age(older) - self.age(younger)) as f64 / self.age(older) as f64;
        let ln_cost = self.ln_importance[loser] + unshared.ln();
        Some(Merge { older, winner, loser, last_resort: self.stands_alone(loser), ln_cost })
    }

    /// Whether no other candidate would cover this doubling of age. One is kept in each, however
    /// light: a slight change shows only after many rows, and a burst may hide the true segment.
    fn stands_alone(&self, index: usize) -> bool {
        match (self.older[index], self.younger[index]) {
            (Some(older), Some(younger)) => self.age(older) > 2 * self.age(younger),
            _ => true,
        }
    }

    fn unlink(&mut self, index: usize) {
        let (older, younger) = (self.older[index].take(), self.younger[index].take());
        if let Some(older) = older {
            self.younger[older] = younger;
        }
        if let Some(younger) = younger {
            self.older[younger] = older;
        }
    }
}

/// A merge of two neighbours. The cheaper of two is the greater, so that a heap yields it first.
struct Merge {
    older: usize,
    winner: usize,
    loser: usize,
    last_resort: bool,
    ln_cost: f64,
}

impl Ord for Merge {
    fn cmp(&self, other: &Self) -> Ordering {
        other.last_resort.cmp(&self.last_resort).then(other.ln_cost.total_cmp(&self.ln_cost))
    }
}

impl PartialOrd for Merge {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Merge {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Merge {}
