//! From the ticks of each state's stays to a trellis.

use std::sync::Arc;

use bda_core::Univariate;
use nalgebra::DMatrix;

use super::Stays;
use super::table::Table;
use crate::engine::{Extent, Hazards, Move, Moves, Sparse, Substate, Trellis};

/// The longest stay that is followed, and the longest if the moves between ticks are listed one by one.
pub(super) const MAX_AGES: usize = 20_000;
pub(super) const MAX_LISTED_AGES: usize = 4_000;

/// One point in a stay.
pub(super) struct Tick {
    /// See [`Substate::tick`].
    pub(super) id: usize,
    /// The probability that a stay opens here.
    pub(super) opening: f64,
    /// The log-probability that the stay ends here.
    pub(super) ln_ending: f64,
    /// The places among its state's ticks that the stay may go on to, with their log-probabilities.
    pub(super) onward: [(usize, f64); 2],
    /// Whether the last row of a sequence may be here.
    pub(super) may_be_last: bool,
    /// Whether it stands for all those that would have followed it.
    pub(super) is_truncated: bool,
}

impl Tick {
    pub(super) const NOWHERE: (usize, f64) = (0, f64::NEG_INFINITY);
    /// The one tick of a state that is never left, which ends its stay at each row and jumps to itself.
    pub(super) const ONLY: Self = Self {
        id: 0,
        opening: 1.0,
        ln_ending: 0.0,
        onward: [Self::NOWHERE; 2],
        may_be_last: true,
        is_truncated: false,
    };
}

/// The table of `counts`, and the last count that a trellis of this `extent` needs, which is below `limit`.
pub(super) fn table_for(counts: &dyn Univariate, extent: Extent, limit: usize) -> (Table, usize) {
    // At depth 0, data from the model itself outlast it once in e²⁵ data sets.
    let least = -(25.0 + (extent.rows as f64).ln_1p()) * 2f64.powi(extent.depth.min(40) as i32);
    let oldest = extent.longest.clamp(1, limit) - 1;
    Table::until(counts, |logs| {
        (0..logs.len() - 1)
            .find(|&age| age == oldest || logs[age] < least || logs[age + 1] == f64::NEG_INFINITY)
    })
}

impl Stays {
    /// The trellis in which each state of a `plain` one is split into its ticks. Its possible `jumps` are above 0.
    pub(in crate::transition) fn unroll(
        self: &Arc<Self>,
        plain: Trellis,
        jumps: &DMatrix<f64>,
        extent: Extent,
    ) -> Trellis {
        let is_predicted = !self.centres.is_empty();
        let has_kernel = !is_predicted && plain.matrices().is_none() && plain.ends.is_empty();
        // If a stay ends with its sequence, it is never censored.
        let extent = Extent {
            is_for_path: extent.is_for_path && is_predicted && plain.ends.is_empty(),
            ..extent
        };
        let of_state = |counts: &Option<Box<dyn Univariate>>| match counts {
            None => vec![Tick::ONLY],
            Some(counts) if is_predicted => super::countdown::ticks(&**counts, extent),
            Some(counts) => super::ages::ticks(
                &**counts,
                extent,
                if has_kernel { MAX_AGES } else { MAX_LISTED_AGES },
            ),
        };
        let ticks = Vec::from_iter(self.at_centres.iter().map(of_state));
        let mut bounds = vec![0];
        ticks.iter().for_each(|ticks| bounds.push(bounds[bounds.len() - 1] + ticks.len()));
        let nodes = || {
            ticks
                .iter()
                .enumerate()
                .flat_map(|(state, ticks)| ticks.iter().map(move |tick| (state, tick)))
        };
        let moves = match has_kernel {
            true => {
                let ln_by_node =
                    nodes().map(|(_, tick)| [tick.ln_ending, tick.onward[0].1]).collect();
                Moves::Stays(Hazards { ln_by_node, jumps: jumps.clone() })
            }
            false => Moves::Sparse(listed_moves(&plain, jumps, &ticks, &bounds)),
        };
        let ends = match &plain.ends[..] {
            [] if extent.is_for_path => {
                nodes().map(|(_, tick)| f64::from(tick.may_be_last)).collect()
            }
            [] => Vec::new(),
            ends => nodes().map(|(state, tick)| ends[state] * tick.ln_ending.exp()).collect(),
        };
        Trellis {
            initial: nodes().map(|(state, tick)| plain.initial[state] * tick.opening).collect(),
            substates: nodes().map(|(path, tick)| Substate { path, tick: tick.id }).collect(),
            truncated: nodes()
                .enumerate()
                .filter(|(_, (_, tick))| tick.is_truncated)
                .map(|(node, _)| node)
                .collect(),
            columns: plain.columns + self.centres.len(),
            openings: is_predicted.then(|| self.clone() as _),
            moves,
            ends,
            bounds,
            ..plain
        }
    }
}

fn listed_moves(
    plain: &Trellis,
    jumps: &DMatrix<f64>,
    ticks: &[Vec<Tick>],
    bounds: &[usize],
) -> Sparse {
    let nodes_of = |state: usize| (bounds[state]..).zip(&ticks[state]);
    let mut moves = Vec::new();
    for (state, &first) in bounds.iter().enumerate().take(ticks.len()) {
        for (from, tick) in nodes_of(state) {
            moves.extend(tick.onward.map(|(place, ln_weight)| Move {
                from,
                to: first + place,
                ln_weight,
                entry: None,
            }));
        }
    }
    for jump in plain.edges().iter().filter(|jump| jumps[(jump.from, jump.to)] > 0.0) {
        let openings = Vec::from_iter(nodes_of(jump.to).filter(|(_, tick)| tick.opening > 0.0));
        for (from, last) in nodes_of(jump.from).filter(|(_, tick)| tick.ln_ending.is_finite()) {
            let ln_weight = |first: &Tick| last.ln_ending + jump.ln_weight + first.opening.ln();
            moves.extend(openings.iter().map(|&(to, first)| Move {
                from,
                to,
                ln_weight: ln_weight(first),
                entry: jump.entry,
            }));
        }
    }
    moves.retain(|each| each.ln_weight.is_finite());
    Sparse { moves, matrices: plain.matrices().cloned() }
}
