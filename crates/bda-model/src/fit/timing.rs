//! The options on how a chain moves in time.

use bda_core::distribution::Poisson;
use bda_core::report::{listed, quoted};
use bda_core::usage;
use bda_hmm::internal::Clock;
use bda_hmm::{Chain, Fit, Univariate, absorbing_states};

use crate::{Error, NamedHmm, Result, Schema, Sequences, Timing};

/// The state that an `option` names.
pub(super) fn state_called(option: &str, name: &str, names: &[String]) -> Result<usize> {
    let unknown =
        || format!("--{option} is {}, but the states are {}", quoted(name), listed(names));
    names.iter().position(|known| known == name).ok_or_else(|| Error::Specification(unknown()))
}

/// The two states of a move written `FROM-TO`. Their own names may have hyphens.
fn move_called(text: &str, names: &[String]) -> Result<(usize, usize)> {
    let state = |name: &str| names.iter().position(|known| known == name.trim());
    let split = |(place, _)| Some((state(&text[..place])?, state(&text[place + 1..])?));
    text.match_indices('-').find_map(split).ok_or_else(|| {
        let (text, names) = (quoted(text), listed(names));
        Error::Specification(format!(
            "--allow has {text}, which is not FROM-TO among the states {names}"
        ))
    })
}

impl Timing {
    /// Whether `exact` has this `word`, and no state of these `names` is so called.
    fn says(&self, word: &str, names: &[String]) -> bool {
        self.exact.iter().any(|each| each == word) && names.iter().all(|name| name != word)
    }

    /// Adds it to the library's options, for states with these `names`.
    pub(super) fn apply<'a>(
        &self,
        mut fit: Fit<'a>,
        schema: &Schema,
        names: &[String],
    ) -> Result<Fit<'a>> {
        usage!(self.exact.is_empty() || self.continuous, "--exact needs --continuous");

        if !self.allow.is_empty() {
            fit = fit.allow(
                self.allow
                    .iter()
                    .map(|text| move_called(text, names))
                    .collect::<Result<Vec<_>>>()?,
            );
        }
        usage!(
            self.exact.len() == 1 || !self.says("none", names),
            "--exact none goes with no other --exact"
        );
        for name in &self.exact {
            fit = match name.as_str() {
                "all" if self.says("all", names) => fit.event_history(),
                "none" if self.says("none", names) => fit,
                _ => fit.exact(state_called("exact", name, names)?),
            };
        }
        if let Some(family) = &self.stays {
            fit = family.apply(fit, schema.stay_regressors().len());
        }
        if self.continuous {
            fit = fit.continuous();
        }
        Ok(if self.ends { fit.ends() } else { fit })
    }

    /// Refuses labelled `rows` that were fitted as visits, if they were made because of the moves:
    /// nearly every one is a move, though the fitted `chain` would often have stayed.
    pub(super) fn require_visits(
        &self,
        chain: &Chain,
        rows: &Sequences,
        names: &[String],
    ) -> Result<()> {
        const MOST_REPEATS: f64 = 0.1;
        const SIGNIFICANCE: f64 = 1e-3;
        /// So many intervals decide it.
        const ENOUGH: usize = 2000;
        const FEWEST: usize = 10;
        const ADVICE: &str = "nearly every row is a move, which visits would not show: if each row is \
            at the moment of its move, give --exact all; if they are visits after all, give --exact none";
        if chain.clock() != Clock::Continuous || self.says("none", names) {
            return Ok(());
        }
        let absorbing = absorbing_states(&chain.possible_moves());
        let state =
            |row| Some(rows.label(row)? as usize).filter(|state| !absorbing.contains(state));
        // An event history's last row may only mark the end of follow-up.
        let inner = rows.ranges().flat_map(|range| range.start + 1..range.end - 1);
        let intervals = inner.filter_map(|row| Some((row, state(row - 1)?, state(row)?)));
        let intervals: Vec<_> = intervals.collect();
        let repeats = |some: &[(usize, usize, usize)]| {
            some.iter().filter(|(_, from, to)| from == to).count() as f64
        };
        // If no row repeats its state, visits would make a rate infinite.
        let ends = rows.ranges().filter(|range| range.len() > 1).map(|range| range.end - 1);
        let is_visit = |state: &usize| !chain.exact().contains(state);
        let ends = ends.filter_map(|row| {
            Some((
                row,
                state(row - 1)?,
                rows.label(row).map(|state| state as usize).filter(is_visit)?,
            ))
        });
        let all: Vec<_> = intervals.iter().copied().chain(ends).collect();
        let are_all_moves = |some: &[_]| some.len() >= FEWEST && repeats(some) == 0.0;
        usage!(!are_all_moves(&intervals) && !are_all_moves(&all), "{ADVICE}");
        if repeats(&intervals) >= MOST_REPEATS * intervals.len() as f64 {
            return Ok(());
        }
        let judged = &intervals[..intervals.len().min(ENOUGH)];
        let chance_of_repeat = |&(row, from, _): &(usize, usize, usize)| {
            let moves = chain.transitions_over(rows.elapsed_before(row), &[])?;
            let absorbed: f64 = absorbing.iter().map(|&to| moves[(from, to)]).sum();
            Ok(moves[(from, from)] / (1.0 - absorbed).max(1e-12))
        };
        let expected: f64 = judged.iter().map(chance_of_repeat).sum::<Result<_>>()?;
        usage!(Poisson::new(expected)?.cdf(repeats(judged)) > SIGNIFICANCE, "{ADVICE}");
        Ok(())
    }

    /// Requires that it says nothing of the chain of `start`, or only what is so.
    pub(super) fn require_true_of(&self, start: &NamedHmm) -> Result<()> {
        let (chain, names) = (start.hmm().chain(), start.state_labels());
        usage!(self.allow.is_empty(), "--init has its own allowed moves: its zeros stay zero");
        let has_stays = |family: &crate::StayFamily| {
            family.is_that_of(chain) && self.stay_predictors() == start.schema().stay_predictors()
        };
        let is_exact = |name: &String| match name.as_str() {
            "all" if self.says("all", &names) => chain.is_event_history(),
            "none" if self.says("none", &names) => chain.exact().is_empty(),
            _ => chain.exact().iter().any(|&state| names[state] == *name),
        };
        for (option, holds) in [
            ("continuous", !self.continuous || chain.clock() == Clock::Continuous),
            ("exact", self.exact.iter().all(is_exact)),
            ("stays", self.stays.as_ref().is_none_or(has_stays)),
            ("ends", !self.ends || chain.models_lengths()),
        ] {
            usage!(holds, "--init has {}, which is not what --{option} says", chain.description());
        }
        Ok(())
    }
}
