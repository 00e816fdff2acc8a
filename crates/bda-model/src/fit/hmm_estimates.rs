//! The table of estimates of a hidden Markov model or a mixture.

use bda_core::family::Parameter;
use bda_core::parameters::{Link, values_of};
use bda_hmm::{ByParameter, Hmm, StandardError};
use nalgebra::DVector;

use super::{HmmDetails, Uncertainty};
use crate::{Estimate, NamedFit, NamedHmm, ParameterId, Result, Sequences};

/// The name, the value and the link of each figure that follows from the chain of a `model` alone.
fn derived(model: &Hmm) -> Vec<(String, f64, Link)> {
    let chain = model.chain();
    if chain.states() == 1 || !chain.has_own_durations() {
        return Vec::new();
    }
    let shares = chain.stationary().unwrap_or_else(|_| DVector::repeat(chain.states(), f64::NAN));
    let lists =
        [("stationary", shares, Link::Logit), ("dwell_times", chain.dwell_times(), Link::Log)];
    let of_list = |(name, values, link): (&str, DVector<f64>, Link)| {
        Vec::from_iter(
            values.iter().zip(1..).map(|(value, state)| (format!("{name}.{state}"), *value, link)),
        )
    };
    lists.into_iter().flat_map(of_list).collect()
}

impl NamedFit {
    /// Its [`standard_errors`](Self::standard_errors), and those of the figures that follow from the chain.
    pub(super) fn all_standard_errors(
        &self,
        data: &Sequences,
    ) -> Result<(ByParameter<StandardError>, Vec<StandardError>)> {
        let best = self.fits.best();
        let figures = |model: &Hmm| {
            // A state that is as good as never left has a mean stay that means nothing.
            let usable = |(_, value, _): (String, f64, Link)| {
                if value < super::RAREST { value } else { 0.0 }
            };
            values_of(&model.reported())
                .into_iter()
                .chain(derived(model).into_iter().map(usable))
                .collect()
        };
        let mut errors =
            self.model.run(data, |design| best.standard_errors_of(design, &figures))?.into_iter();
        let of_parameter =
            |each: Parameter| (each.name, errors.by_ref().take(each.values.len()).collect());
        Ok((best.model.reported().into_iter().map(of_parameter).collect(), errors.collect()))
    }
}

/// Up to `most` rows. Repeats, the diagonal of the rates and the placeholders of silent states have none.
pub(super) fn table(details: &HmmDetails, most: usize) -> Vec<Estimate> {
    let named = &details.fit.model;
    let sds = details.fit.fits.best().posterior.as_ref().and_then(|posterior| posterior.sds().ok());
    let mut rows = Vec::new();
    for parameter in named.hmm().reported() {
        let id = ParameterId::at(&parameter.name);
        let is_silent = id.block.zip(id.state).is_some_and(|(block, state)| {
            named.hmm().emissions().visibility.is_silent(block, state)
        });
        if is_silent || id.block.is_some() && named.is_observed() {
            continue;
        }
        let of_entry = |(name, entry): (String, usize)| {
            let mut row = Estimate::new(name, parameter.values[entry]);
            match &details.uncertainty {
                Uncertainty::Errors(errors) => {
                    if let Some(error) = find(errors, &parameter.name, entry) {
                        row = row.with_error(error, Link::of(&parameter, entry), details.level);
                    }
                }
                Uncertainty::Intervals(intervals, _) => {
                    row.interval = find(intervals, &parameter.name, entry).flatten();
                    let sd = sds.as_ref().and_then(|sds| find(sds, &parameter.name, entry)?);
                    row.standard_error = sd.map(StandardError::Value);
                }
                Uncertainty::Unknown => {}
            }
            row
        };
        let room = most - rows.len();
        rows.extend(entries(named, &id, &parameter).into_iter().take(room).map(of_entry));
    }
    for (index, (name, value, link)) in derived(named.hmm())
        .into_iter()
        .enumerate()
        .filter(|(_, each)| !each.1.is_nan() && named.order() <= 1)
    {
        let errors = details.derived_errors.get(index).into_iter();
        rows.push(errors.fold(Estimate::new(name, value), |row, error| {
            row.with_error(*error, link, details.level)
        }));
    }
    rows.truncate(most);
    rows
}

/// The name and the place of each value of a `parameter` that has a row.
fn entries(named: &NamedHmm, id: &ParameterId, parameter: &Parameter) -> Vec<(String, usize)> {
    if let Some(contexts) = named.long_contexts() {
        let sources = named.sources();
        let numbers = named.symbol_numbers();
        let stem = ParameterId { state: None, ..id.clone() }.written(None);
        return match id.state {
            Some(state) if sources.contains(&state) => contexts.moves(state, &stem, &numbers),
            None if id.name == "ends" => sources
                .into_iter()
                .map(|state| (format!("ends.{}", contexts.spelt(state, &numbers)), state))
                .collect(),
            _ => Vec::new(),
        };
    }
    let name = named.parameter_name(id);
    let is_list = parameter.values.len() > 1 || id.block.is_none() && !id.name.starts_with("stays");
    let is_shown = |&entry: &usize| {
        parameter.canonical(entry) == entry && (id.name != "rates" || id.state != Some(entry))
    };
    let of_entry = |entry: usize| {
        (if is_list { format!("{name}.{}", entry + 1) } else { name.clone() }, entry)
    };
    (0..parameter.values.len()).filter(is_shown).map(of_entry).collect()
}

/// What goes with one `entry` of the parameter at a `path`.
pub(super) fn find<T: Copy>(entries: &ByParameter<T>, path: &str, entry: usize) -> Option<T> {
    entries.iter().find(|(own, _)| own == path)?.1.get(entry).copied()
}
