//! Emissions that depend on the states of the last p rows too, as in Hamilton (1989).
//!
//! The recursions then run on the Kᵖ⁺¹ paths of p + 1 states. A path's number has a digit for each,
//! the latest first. The chain starts p rows before the data, at the rows that the first one remembers:
//! see [`Chain::presample`](crate::Chain::presample).

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use bda_core::ensure;
use bda_core::special::x_over_y;

use nalgebra::{DMatrix, DVector};

use super::Hmm;
use crate::emission::{Block, Product, Visibility};
use crate::engine::{Extent, Move, Moves, Sparse, Substate, Trellis, Unroll};
use crate::{Error, MAX_STATES, Result};

impl Unroll for Hmm {
    fn states(&self) -> usize {
        self.chain.states()
    }

    fn trellis(&self, extent: Extent) -> Trellis {
        let Visibility { silent, announced } = &self.emissions.visibility;
        let responses = |&(block, state): &(usize, usize)| {
            let (block, columns) = self.emissions.layout().nth(block)?;
            Some((state, columns.start..columns.start + block.responses()))
        };
        Trellis {
            silent: silent.iter().filter_map(responses).collect(),
            announced: announced.clone(),
            ..self.trellis_of_paths(extent)
        }
    }
}

/// The trellis whose nodes are those of `chain`, each with the `lags` states before it. The states before a
/// first row follow the `presample` matrix.
fn remembering(chain: Trellis, lags: usize, presample: &DMatrix<f64>) -> Trellis {
    let states = chain.states();
    let paths = states.pow(lags as u32);
    let mut leaving = vec![Vec::new(); chain.nodes()];
    chain.edges().iter().for_each(|each| leaving[each.from].push(*each));
    let after = |path: usize, node: usize| (chain.state_of(node) * paths + path / states, node);

    // A first row's node opens a stay in its state, by the share that the chain gives it.
    let by_state = chain.sum_by_state(&chain.initial);
    let mut by_path = by_state.clone();
    for _ in 0..lags {
        let len = by_path.len();
        let step =
            |path: usize| by_path[path % len] * presample[(path % len * states / len, path / len)];
        by_path = (0..states * len).map(step).collect();
    }
    let start = |(path, node): (usize, usize)| match chain.has_substates() {
        true => by_path[path] * x_over_y(chain.initial[node], by_state[path / paths]),
        false => by_path[path],
    };
    let all = (0..states * paths)
        .flat_map(|path| chain.nodes_of(path / paths).map(move |node| (path, node)));
    let mut waiting =
        Vec::from_iter(all.filter(|&each| !chain.has_substates() || start(each) > 0.0));
    let mut reached = BTreeSet::from_iter(waiting.iter().copied());
    while let Some((path, node)) = waiting.pop() {
        waiting.extend(
            leaving[node]
                .iter()
                .map(|each| after(path, each.to))
                .filter(|&next| reached.insert(next)),
        );
    }

    let nodes = Vec::from_iter(reached);
    let place = |wanted: (usize, usize)| nodes.partition_point(|&each| each < wanted);
    let onward = |(from, &(path, node)): (usize, &(usize, usize))| {
        leaving[node].iter().map(move |each| Move {
            from,
            to: place(after(path, each.to)),
            ..*each
        })
    };
    let moves = nodes.iter().enumerate().flat_map(onward).collect();
    Trellis {
        initial: nodes.iter().copied().map(start).collect(),
        moves: Moves::Sparse(Sparse { moves, matrices: chain.matrices().cloned() }),
        ends: nodes.iter().filter_map(|&(_, node)| chain.ends.get(node).copied()).collect(),
        bounds: (0..=states).map(|state| place((state * paths, 0))).collect(),
        substates: nodes
            .iter()
            .map(|&(path, node)| Substate { path, ..chain.substate(node) })
            .collect(),
        truncated: (0..nodes.len()).filter(|&at| chain.truncated.contains(&nodes[at].1)).collect(),
        memory: lags,
        ..chain
    }
}

impl Hmm {
    fn trellis_of_paths(&self, extent: Extent) -> Trellis {
        let trellis = self.chain.trellis(extent);
        if self.paths() == 1 {
            return trellis;
        }
        let staying = || DMatrix::identity(self.states(), self.states());
        remembering(
            trellis,
            self.emissions.memory(),
            &self.chain.presample().unwrap_or_else(staying),
        )
    }

    /// The number of paths into each state that the emissions tell apart.
    #[doc(hidden)]
    pub fn paths(&self) -> usize {
        self.states().saturating_pow(self.emissions.memory() as u32)
    }

    /// Requires that the emissions' memory is of one length, and not too long.
    pub(super) fn check_memory(&self) -> Result<()> {
        let (states, lags) = (self.states(), self.emissions.memory());
        ensure!(
            self.emissions
                .layout()
                .all(|(block, _)| [0, lags].contains(&block.density(0).memory())),
            "all centred autoregressions of a model need the same lags"
        );

        ensure!(
            self.paths().saturating_mul(states) <= MAX_STATES,
            "{states} states and {lags} centred lags make {states}^{} paths, above the limit of {MAX_STATES}; \
             use fewer, or lags that are not centred",
            lags + 1
        );
        Ok(())
    }

    /// What each path emits, as emissions with no memory.
    #[doc(hidden)]
    pub fn path_emissions(&self) -> Result<Cow<'_, Product>> {
        if self.emissions.memory() == 0 {
            return Ok(Cow::Borrowed(&self.emissions));
        }
        let (states, paths) = (self.states(), self.paths());
        let nodes = states * paths;
        let expand = |block: &Arc<dyn Block>| -> Result<Arc<dyn Block>> {
            let of_node = |node: usize| {
                let places =
                    std::iter::successors(Some(paths), |place| Some((place / states).max(1)));
                let path =
                    places.take(1 + self.emissions.memory()).map(|place| node / place % states);
                block.given_path(&Vec::from_iter(path))
            };
            let members = (0..nodes).map(of_node).collect::<Option<Vec<_>>>();
            let members = members.ok_or_else(|| {
                Error::Invalid(format!("{} has no form without memory", block.type_name()))
            })?;
            Ok(members[0].followed_by(&mut members[1..].iter().map(|member| &**member)))
        };
        let by_path = self.emissions.select(&Vec::from_iter((0..nodes).map(|node| node / paths)));
        Ok(Cow::Owned(
            by_path.with_blocks(self.emissions.blocks.iter().map(expand).collect::<Result<_>>()?),
        ))
    }

    /// The probability of each state, from that of each path.
    #[doc(hidden)]
    pub fn collapsed(&self, by_path: DVector<f64>) -> DVector<f64> {
        let sums = by_path.as_slice().chunks(self.paths()).map(|paths| paths.iter().sum());
        DVector::from_iterator(self.states(), sums)
    }
}
