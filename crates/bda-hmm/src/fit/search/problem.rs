//! What a search is given.

use crate::fit::options::Topology;
use crate::fit::progress::Watcher;
use crate::fit::rules::Rules;
use crate::{Hmm, Result, Sequences};

/// A search on all the data.
pub(in crate::fit) struct Search<'a> {
    pub(in crate::fit) data: &'a Sequences<'a>,
    pub(in crate::fit) rules: &'a Rules,
    /// The families, and a chain that is uniform over the moves that are allowed.
    pub(in crate::fit) blank: &'a Hmm,
    pub(in crate::fit) topology: Topology,
    pub(in crate::fit) starts: Option<usize>,
    pub(in crate::fit) seed: u64,
    pub(in crate::fit) watcher: &'a Watcher<'a>,
    /// Finds the best fit with one state fewer.
    pub(in crate::fit) smaller: &'a (dyn Fn() -> Result<Hmm> + Sync),
}
