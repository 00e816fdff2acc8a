//! What an M-step over several states must respect.

use std::ops::Range;

use crate::{Error, Result, Statistic};

/// The limits on [`Family::maximize_states`](super::Family::maximize_states).
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Constraints {
    /// For each column, the smallest spread that a state may have, in the data's units. The
    /// likelihood is unbounded without it. Empty means no floor.
    pub floors: Vec<f64>,
    /// Parameters that keep their present value, as a name and a state.
    pub held: Vec<(String, usize)>,
    /// The parameters that have one value in all states, such as `sd`. One of a regression's
    /// coefficients is `coefficients.0` and so on.
    pub shared: Vec<String>,
}

impl Constraints {
    /// The smallest spread allowed in `column`.
    pub fn floor(&self, column: usize) -> f64 {
        self.floors.get(column).map_or(0.0, |floor| floor.max(0.0))
    }

    /// Whether the parameter `name` of `state` keeps its present value.
    pub fn holds(&self, name: &str, state: usize) -> bool {
        self.held.iter().any(|(held, of)| held == name && *of == state)
    }

    /// Whether the parameter `name` has one value in all states.
    pub fn shares(&self, name: &str) -> bool {
        self.shared.iter().any(|shared| shared == name)
    }

    /// Whether entry `index` of a regression's coefficients has one value in all states.
    #[doc(hidden)]
    pub fn shares_coefficient(&self, index: usize) -> bool {
        !self.shared.is_empty()
            && (self.shares("coefficients") || self.shares(&format!("coefficients.{index}")))
    }

    /// The sets of states, out of `states`, that each get one fitted value of the parameter `name`:
    /// all together if it is shared and singly if not, less any set in which it is held.
    pub fn groups(&self, name: &str, states: usize) -> impl Iterator<Item = Range<usize>> {
        let size = if self.shares(name) { states.max(1) } else { 1 };
        let groups = (0..states).step_by(size).map(move |first| first..first + size);
        groups.filter(move |group| !group.clone().any(|state| self.holds(name, state)))
    }

    /// The M-step of a family whose one parameter is `name`. `fit` is given a state of each group,
    /// and the group's merged statistic.
    pub(super) fn fit_each<F: Clone, T: Statistic>(
        &self,
        name: &str,
        states: &[F],
        statistics: &[T],
        fit: impl Fn(&F, &T) -> Result<F>,
    ) -> Vec<Result<F>> {
        let mut fits: Vec<_> = states.iter().cloned().map(Ok).collect();
        for group in self.groups(name, states.len()) {
            let mut pooled = statistics[group.start].clone();
            statistics[group.start + 1..group.end].iter().for_each(|part| pooled.merge(part));
            fits[group.clone()].fill(fit(&states[group.start], &pooled));
        }
        fits
    }

    /// Requires that every shared parameter is among `shareable`.
    ///
    /// # Errors
    /// If one is not.
    #[doc(hidden)]
    pub fn require_shareable(&self, shareable: &[&str]) -> Result<()> {
        match self
            .shared
            .iter()
            .find(|name| !name.split('.').take(1).any(|of| shareable.contains(&of)))
        {
            Some(name) => {
                let others = if shareable.is_empty() {
                    "no parameter".into()
                } else {
                    shareable.join(" or ")
                };
                Err(Error::Invalid(format!(
                    "the states cannot share {name}: in this family they can share {others}"
                )))
            }
            None => Ok(()),
        }
    }
}

/// `width` in multiples of `floor`. One that was put on its floor reads 1, whatever the rounding.
pub(super) fn in_floors(width: f64, floor: f64) -> f64 {
    let ratio = width / floor;
    if ratio < 1.001 { ratio.min(1.0) } else { ratio }
}
