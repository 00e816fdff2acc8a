//! Which of two fits is better, when a likelihood can be bought by narrowing a state.

use std::cmp::Ordering;

use bda_core::family::{Domain, Parameter};

use crate::Hmm;
use crate::fit::climb::Climb;
use crate::fit::step::Em;

/// Optima this close, in nats, count as one.
const SAME: f64 = 0.05;
/// A state with fewer rows than this may be narrow by luck.
const FEW_ROWS: f64 = 8.0;
/// Parameters this close, in their natural units, are as good as equal.
const ALIKE: f64 = 0.05;

/// Any sound fit comes before any collapsed one.
#[derive(Debug, Clone, Copy)]
pub(super) struct Standing {
    pub(super) is_sound: bool,
    /// The objective, less what was earned by undue narrowness.
    pub(super) merit: f64,
}

impl Standing {
    pub(super) fn of(climb: &Climb<Em>) -> Self {
        let Em { rules, occupancy, .. } = &climb.ascent;
        let (spreads, collapsed) = (rules.spreads(&climb.point), rules.collapsed(&climb.point));
        let is_usual = |state: &usize| occupancy[*state] >= FEW_ROWS && !collapsed.contains(state);
        let usual = || (0..spreads.len()).filter(is_usual);
        let narrowest = usual().map(|state| spreads[state]).fold(f64::INFINITY, f64::min);
        let fullest = usual().max_by(|&a, &b| occupancy[a].total_cmp(&occupancy[b]));
        // A collapsed state earns nothing for being narrower than the fullest, and a few rows that
        // happen to lie close together nothing for being far narrower than all the usual states.
        let undue = |state: usize| {
            let allowed = fullest
                .filter(|_| collapsed.contains(&state))
                .map_or(narrowest / 10.0, |fullest| spreads[fullest]);
            occupancy[state] * (allowed / spreads[state]).ln().max(0.0)
        };
        let undue: f64 = (0..spreads.len())
            .filter(|state| narrowest.is_finite() && !is_usual(state))
            .map(undue)
            .sum();
        Self { is_sound: collapsed.is_empty(), merit: climb.value() - undue }
    }

    pub(super) fn order(self, other: Self) -> Ordering {
        self.is_sound.cmp(&other.is_sound).then(self.merit.total_cmp(&other.merit))
    }

    pub(super) fn beats(self, other: Self) -> bool {
        Self { merit: self.merit - SAME, ..self }.order(other).is_gt()
    }
}

/// Whether two states emit the same, so that the model is really a smaller one.
pub(super) fn has_twins(model: &Hmm) -> bool {
    let of_state =
        |state| model.emissions.blocks.iter().flat_map(|block| block.parameters(state)).collect();
    let states: Vec<Vec<_>> = (0..model.states()).map(of_state).collect();
    let are_twins =
        |a: usize, b: usize| states[a].iter().zip(&states[b]).all(|(a, b)| are_alike(a, b));
    (0..states.len()).any(|a| (0..a).any(|b| are_twins(a, b)))
}

fn are_alike(a: &Parameter, b: &Parameter) -> bool {
    let unit = |index: usize| match &a.domain {
        Domain::Real { units } => units[index],
        Domain::Angle | Domain::Probability | Domain::Simplex => 1.0,
        _ => a.values.iter().fold(0.0, |largest, value| value.abs().max(largest)),
    };
    a.values
        .iter()
        .zip(&b.values)
        .enumerate()
        .all(|(index, (a, b))| (a - b).abs() <= ALIKE * unit(index))
}
