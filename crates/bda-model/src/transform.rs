//! Columns that are logs and differences of others, and forecasts of them in the others' units.

use std::fmt;
use std::sync::Arc;

use bda_core::distribution::Empirical;
use bda_core::{Rows, SeededRng, Summary, Univariate};
use rand::SeedableRng;
use rayon::prelude::*;

use super::{Column, Filter, Forecast, Model, Outlook};
use crate::{Error, Result, Sequences};

/// The most values that stand for one step of a restored forecast, and for all its steps together.
const VALUES_PER_STEP: usize = 10_000;
const VALUES: usize = 1_000_000;
/// A probability too small to add to a variance that exists.
const FAR_TAIL: f64 = 1e-30;

/// A column that is made from another, as its name says: `diff(log(close))`.
///
/// A model remembers it by that name. It takes the values of one sequence in order.
///
/// ```
/// use bda_model::Transform;
///
/// let mut returns = Transform::parse("diff(log(close))").unwrap();
/// assert_eq!(returns.column, "close");
/// assert!(returns.apply(100.0).unwrap().is_nan());
/// assert!((returns.apply(110.0).unwrap() - 1.1f64.ln()).abs() < 1e-15);
/// assert_eq!(returns.apply(0.0), None);
/// ```
#[derive(Debug, Clone)]
pub struct Transform {
    /// The name of the column that it is made from.
    pub column: String,
    /// The innermost first.
    operations: Vec<Operation>,
}

#[derive(Debug, Clone, Copy)]
enum Operation {
    Log,
    /// With the last value that it took.
    Diff(f64),
}

impl Transform {
    /// What a value must be, if [`apply`](Self::apply) refuses it.
    pub const EXPECTED: &str = "positive where its log is taken";

    /// The transform that `name` spells, if it spells one.
    pub fn parse(name: &str) -> Option<Self> {
        const DEEPEST: usize = 8;
        let (mut column, mut operations) = (name.trim(), Vec::new());
        while let Some((function, inner)) =
            column.strip_suffix(')').and_then(|call| call.split_once('('))
            && operations.len() < DEEPEST
        {
            match function.trim() {
                "log" => operations.insert(0, Operation::Log),
                "diff" => operations.insert(0, Operation::Diff(f64::NAN)),
                _ => break,
            }
            column = inner.trim();
        }
        let column = column.trim_matches('"').to_owned();
        (!operations.is_empty()).then_some(Self { column, operations })
    }

    /// Takes the next `value`, and gives what it becomes. That is NaN, for missing, if the value is or
    /// a difference lacks the one before. It is `None` if a log is undefined.
    pub fn apply(&mut self, value: f64) -> Option<f64> {
        self.operations.iter_mut().try_fold(value, |value, operation| match operation {
            Operation::Log if value <= 0.0 => None,
            Operation::Log => Some(value.ln()),
            Operation::Diff(last) => Some(value - std::mem::replace(last, value)),
        })
    }

    /// Takes the next transformed `value`, and gives the one that it would have come from.
    pub fn invert(&mut self, value: f64) -> f64 {
        self.operations.iter_mut().rfold(value, |value, operation| match operation {
            Operation::Log => value.exp(),
            Operation::Diff(last) => {
                *last += value;
                *last
            }
        })
    }

    /// Forgets the values so far, as at the start of a sequence.
    pub fn restart(&mut self) {
        self.apply(f64::NAN);
    }

    fn has_memory(&self) -> bool {
        self.operations.iter().any(|operation| matches!(operation, Operation::Diff(_)))
    }
}

impl fmt::Display for Transform {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        let wrap = |inner, operation: &Operation| match operation {
            Operation::Log => format!("log({inner})"),
            Operation::Diff(_) => format!("diff({inner})"),
        };
        to.write_str(&self.operations.iter().fold(self.column.clone(), wrap))
    }
}

impl Model {
    /// Adds to a `forecast` of `data` the column that its response `column` was made from. The
    /// `transform` has just been applied to the last sequence.
    ///
    /// Differences add up over the steps, so beyond the first they are found from simulated paths,
    /// which take the parameters as known. Otherwise the median and the central interval are exact.
    ///
    /// # Errors
    /// If the last rows lack the values that a difference starts from, or as for [`forecast`](Self::forecast).
    pub fn restore_units(
        &self,
        forecast: &mut Forecast,
        (column, transform): (usize, &Transform),
        (data, future): (&Sequences, Option<Rows>),
        seed: u64,
    ) -> Result<()> {
        let restored = |value: f64| transform.clone().invert(value);
        if restored(0.0).is_nan() {
            let cause = "ends in a missing value, so its forecast has nothing to start from".into();
            return Err(Error::Column { column, cause });
        }
        let (steps, width) = (forecast.steps.len(), self.columns().len());
        let count = (VALUES / steps).clamp(100, VALUES_PER_STEP);
        let mut paths = Vec::new();
        if transform.has_memory() && steps > 1 {
            let mut filter = self.filter();
            for row in data.ranges().last().unwrap_or_default() {
                filter.update_labelled(
                    data.elapsed_before(row),
                    &data.rows().row(row).collect::<Vec<_>>(),
                    data.label(row),
                )?;
            }
            let mut seeds = SeededRng::seed_from_u64(seed);
            paths.resize_with(count, || {
                (filter.clone(), transform.clone(), SeededRng::from_rng(&mut seeds))
            });
        }
        let (next, responses) = (self.next_row(&[])?, self.responses().len());
        let mut outlooks = Vec::new();
        let mut is_lost = false;
        for (index, step) in forecast.steps.iter().enumerate() {
            let given = |place| {
                future
                    .filter(|_| place >= responses)
                    .map_or(f64::NAN, |rows| rows.column(place)[index])
            };
            let row: Vec<_> = (0..width).map(given).collect();
            // Each value is drawn given those before it, with the other responses left missing.
            let draw = |(filter, transform, rng): &mut (Filter, Transform, SeededRng)| {
                let mut row = row.clone();
                row[column] = next.distribution(filter, column, &row)?.draw(rng);
                filter.update_after(self.step_length(), &row).map(|_| transform.invert(row[column]))
            };
            let Outlook::Number(own, exact) = &step.columns[column] else {
                // Later changes have nothing to add up from.
                outlooks.push(Outlook::Unknown);
                is_lost = transform.has_memory();
                continue;
            };
            if is_lost {
                outlooks.push(Outlook::Unknown);
                continue;
            }
            let drawn: Vec<_> = paths.par_iter_mut().map(draw).collect::<Result<_>>()?;
            let is_exact = index == 0 || drawn.is_empty();
            let share = |rank: usize| (rank as f64 + 0.5) / (count / 5) as f64;
            let spread =
                || (0..count / 5).map(|rank| restored(own.quantile(share(rank)))).collect();
            let values = Empirical::new(if is_exact { spread() } else { drawn });
            let overflow = || Error::Column { column, cause: "overflows in its own units".into() };
            let values = values.map_err(|_| overflow())?;
            let mut summary = values.summary(forecast.level);
            if is_exact {
                summary = Summary {
                    median: restored(exact.median),
                    central: exact.central.map(restored),
                    ..summary
                };
            }
            // The exponential of a heavy tail has no mean, though any sample of it has.
            let far = restored(own.upper_quantile(FAR_TAIL)) - summary.median;
            if far * far * FAR_TAIL > values.variance().unwrap_or(0.0) {
                (summary.mean, summary.sd) = (None, None);
            }
            outlooks.push(Outlook::Number(Arc::new(values.thinned(200)), summary));
        }
        forecast
            .steps
            .iter_mut()
            .zip(outlooks)
            .for_each(|(step, outlook)| step.columns.push(outlook));
        forecast.columns.push(Column::response(&transform.column, None));
        Ok(())
    }
}
