//! Emissions that depend on the states of the last p rows too, as in Hamilton (1989).
//!
//! The recursions then run on the Kᵖ⁺¹ paths of p + 1 states. A path's number has a digit for each,
//! the latest first. The chain starts p rows before the data, at the rows that the first one remembers.

use std::borrow::Cow;
use std::sync::Arc;

use bda_core::ensure;

use nalgebra::{DMatrix, DVector};

use super::Hmm;
use crate::emission::{Block, Product, Visibility};
use crate::engine::{Extent, Move, Moves, Trellis, Unroll};
use crate::{Chain, Error, MAX_STATES, Result};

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

impl Hmm {
    fn trellis_of_paths(&self, extent: Extent) -> Trellis {
        let (states, paths, matrix) = (self.chain.states(), self.paths(), self.transitions());
        if paths == 1 {
            return self.chain.trellis(extent);
        }
        let mut initial = self.initial().as_slice().to_vec();
        while initial.len() < states * paths {
            let (len, each) = (initial.len(), initial.len() / states);
            initial = (0..states * len)
                .map(|path| initial[path % len] * matrix[(path % len / each, path / len)])
                .collect();
        }
        let onward = |from: usize| {
            (0..states).map(move |to| Move {
                from,
                to: to * paths + from / states,
                ln_weight: matrix[(from / paths, to)].ln(),
            })
        };
        let moves = (0..initial.len()).flat_map(onward).filter(|each| each.ln_weight.is_finite());
        Trellis {
            bounds: (0..=states).map(|state| state * paths).collect(),
            memory: self.emissions.memory(),
            ..Trellis::new(&initial, Moves::Sparse(moves.collect()))
        }
    }

    /// The number of paths into each state that the emissions tell apart.
    #[doc(hidden)]
    pub fn paths(&self) -> usize {
        self.states().saturating_pow(self.emissions.memory() as u32)
    }

    /// Requires that the chain can carry the emissions' memory.
    pub(super) fn check_memory(&self) -> Result<()> {
        let (states, lags) = (self.states(), self.emissions.memory());
        ensure!(
            self.emissions
                .layout()
                .all(|(block, _)| [0, lags].contains(&block.density(0).memory())),
            "all centred autoregressions of a model need the same lags"
        );
        ensure!(
            lags == 0 || self.chain.is_fixed(),
            "a centred autoregression needs one matrix of transitions, not {}",
            self.chain.description()
        );
        ensure!(
            self.paths().saturating_mul(states) <= MAX_STATES,
            "{states} states and {lags} centred lags make {states}^{} paths, above the limit of {MAX_STATES}; \
             use fewer, or lags that are not centred",
            lags + 1
        );
        Ok(())
    }

    /// The same model with a state for each path, whose emissions have no memory.
    pub(crate) fn expanded(&self) -> Result<Cow<'_, Self>> {
        if self.emissions.memory() == 0 {
            return Ok(Cow::Borrowed(self));
        }
        let trellis = self.trellis(Extent { rows: 0, longest: 0, depth: 0 });
        self.with_a_state_per_node(&trellis).map(Cow::Owned)
    }

    /// The same model with one matrix, and a state for each node of its sparse `trellis`.
    #[doc(hidden)]
    pub fn with_a_state_per_node(&self, trellis: &Trellis) -> Result<Self> {
        let nodes = trellis.nodes();
        let mut matrix = DMatrix::zeros(nodes, nodes);
        for each in trellis.sparse_moves().unwrap_or_default().iter() {
            matrix[(each.from, each.to)] += each.ln_weight.exp();
        }
        // An age that no sequence outlasts has no move to the next.
        for node in 0..nodes {
            matrix[(node, node)] += f64::max(1.0 - matrix.row(node).sum(), 0.0);
        }
        let emissions = match trellis.memory {
            0 => self
                .emissions
                .select(&Vec::from_iter((0..nodes).map(|node| trellis.state_of(node)))),
            _ => self.path_emissions()?,
        };
        Ok(Self { chain: Chain::new(&trellis.initial, matrix)?, emissions })
    }

    /// What each path emits.
    #[doc(hidden)]
    pub fn path_emissions(&self) -> Result<Product> {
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
        Ok(by_path.with_blocks(self.emissions.blocks.iter().map(expand).collect::<Result<_>>()?))
    }

    /// The probability of each state, from those of the [`expanded`](Self::expanded) model.
    pub(crate) fn collapsed(&self, by_path: DVector<f64>) -> DVector<f64> {
        let sums = by_path.as_slice().chunks(self.paths()).map(|paths| paths.iter().sum());
        DVector::from_iterator(self.states(), sums)
    }
}
