//! The derivatives of a block's weighted log-likelihood by the values of its parameters.

use std::sync::Arc;

use bda_core::Rows;
use bda_core::family::{Domain, Parameter};
use bda_core::simd::Scratch;

use super::{Block, Statistics};
use crate::Result;

/// A central difference over this share of a value's natural unit is good to ten digits.
const STEP: f64 = 1e-5;

/// A gradient that is being added up over rows.
pub(crate) enum BlockGradient {
    /// The family gives it from its statistics.
    Closed(Box<dyn Statistics>),
    /// Differences of the log-densities, with the sums for each state and then each value.
    Differences(Arc<[Nudge]>, Vec<f64>),
}

/// A block, with one value of every state moved a little each way.
pub(crate) struct Nudge {
    /// The value's place among a state's.
    pub(crate) place: usize,
    /// Up, and down.
    pub(crate) blocks: [Arc<dyn Block>; 2],
    /// How far apart the two are, in each state. It is 0 if the value cannot move there.
    pub(crate) widths: Vec<f64>,
}

impl Nudge {
    /// One for each value that some state of `block` can move.
    pub(crate) fn all(block: &dyn Block) -> Result<Vec<Self>> {
        let states: Vec<_> = (0..block.states()).map(|state| block.parameters(state)).collect();
        let entries = states[0]
            .iter()
            .enumerate()
            .flat_map(|(index, each)| (0..each.values.len()).map(move |entry| (index, entry)));
        let mut nudges = Vec::new();
        for (place, (index, entry)) in entries.enumerate() {
            let (mut values, mut widths) = ([Vec::new(), Vec::new()], vec![0.0; states.len()]);
            for (values, sign) in values.iter_mut().zip([1.0, -1.0]) {
                for (parameters, width) in states.iter().zip(&mut widths) {
                    let mut own: Vec<_> =
                        parameters.iter().map(|each| each.values.clone()).collect();
                    *width += nudge(&parameters[index], entry, sign, &mut own[index]).abs();
                    values.extend(own.concat());
                }
            }
            if widths.iter().any(|&width| width > 0.0) {
                let [up, down] = values.map(|values| block.with_values(&mut &values[..]));
                nudges.push(Self { place, blocks: [up?, down?], widths });
            }
        }
        Ok(nudges)
    }
}

/// Moves one `entry` of `values` within the domain of `parameter`, and says how far.
pub(crate) fn nudge(parameter: &Parameter, entry: usize, sign: f64, values: &mut [f64]) -> f64 {
    let (value, side) = (values[entry], values.len().isqrt());
    let (row, column) = (entry % side, entry / side);
    // A step that is in proportion to a tiny probability would be lost in rounding.
    let within = |room: f64| if room > 0.0 { room.max(1e-7).min(0.5 * room / STEP) } else { 0.0 };
    let unit = match &parameter.domain {
        Domain::Real { units } => units[entry],
        Domain::Positive | Domain::NonNegative => value,
        Domain::Probability => within(value.min(1.0 - value)),
        Domain::Simplex => within(value),
        Domain::Covariance if row > column => {
            (values[row * (side + 1)] * values[column * (side + 1)]).sqrt()
        }
        Domain::Covariance | Domain::DiagonalCovariance => value * f64::from(row == column),
        Domain::SphericalCovariance => value * f64::from(entry == 0),
        _ => 1.0,
    };
    values[entry] += sign * STEP * unit;
    let moved = values[entry];
    match parameter.domain {
        Domain::Simplex => values.iter_mut().for_each(|p| *p /= 1.0 + moved - value),
        Domain::Covariance => values[row * side + column] = moved,
        Domain::SphericalCovariance if entry == 0 => {
            values.iter_mut().step_by(side + 1).for_each(|each| *each = moved)
        }
        _ => {}
    }
    moved - value
}

impl BlockGradient {
    pub(crate) fn new(block: &dyn Block) -> Result<Self> {
        let statistics = block.empty_statistics();
        if block.gradient(&*statistics).is_some() {
            return Ok(Self::Closed(statistics));
        }
        let values: usize = block.shape(0).2.iter().sum();
        Ok(Self::Differences(Nudge::all(block)?.into(), vec![0.0; values * block.states()]))
    }

    /// The same gradient, of no rows.
    pub(crate) fn emptied(&self, block: &dyn Block) -> Self {
        match self {
            Self::Closed(_) => Self::Closed(block.empty_statistics()),
            Self::Differences(nudges, sums) => {
                Self::Differences(nudges.clone(), vec![0.0; sums.len()])
            }
        }
    }

    /// Adds `rows`, with a column of `weights` for each state.
    pub(crate) fn accumulate(&mut self, block: &dyn Block, rows: Rows, weights: Rows) {
        let (nudges, sums) = match self {
            Self::Closed(statistics) => return block.accumulate(&mut **statistics, rows, weights),
            Self::Differences(nudges, sums) => (nudges, sums),
        };
        let (states, len) = (block.states(), rows.len());
        let mut logs = [(); 2].map(|()| Scratch::new(states * len));
        for Nudge { place, blocks, widths } in nudges.iter() {
            blocks
                .iter()
                .zip(&mut logs)
                .for_each(|(block, logs)| block.write_ln_densities(rows, logs));
            for (state, width) in widths.iter().enumerate().filter(|(_, width)| **width > 0.0) {
                let changes = logs[0][state * len..].iter().zip(&logs[1][state * len..]);
                let terms =
                    weights.column(state).iter().zip(changes).filter(|(weight, _)| **weight > 0.0);
                let at = state * sums.len() / states + place;
                sums[at] +=
                    terms.map(|(weight, (up, down))| weight * (up - down)).sum::<f64>() / width;
            }
        }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        match (self, other) {
            (Self::Closed(sum), Self::Closed(part)) => sum.merge(&**part),
            (Self::Differences(_, sums), Self::Differences(_, parts)) => {
                sums.iter_mut().zip(parts).for_each(|(sum, part)| *sum += part);
            }
            _ => unreachable!("the parts of one gradient are of one kind"),
        }
    }

    /// The derivative by each value, state by state.
    pub(crate) fn values(&self, block: &dyn Block) -> Vec<f64> {
        match self {
            Self::Closed(statistics) => block.gradient(&**statistics).unwrap_or_default(),
            Self::Differences(_, sums) => sums.clone(),
        }
    }
}
