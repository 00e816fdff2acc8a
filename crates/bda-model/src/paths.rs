//! Forecasts that need simulated paths: of differences in their own units, and of responses whose lags
//! are predictors. The paths take the parameters as known.

use std::sync::Arc;

use bda_core::distribution::Empirical;
use bda_core::report::quoted;
use bda_core::{Rows, SeededRng, Summary, Univariate, ensure};
use rand::distr::weighted::WeightedIndex;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use crate::recursion::Recursion;
use crate::{
    Column, Error, Filter, Forecast, Model, NextRow, Outlook, Result, Sequences, Step, Transform,
};

/// The most values that stand for one step of a forecast, and for all its steps together.
const VALUES_PER_STEP: usize = 10_000;
const VALUES: usize = 1_000_000;
/// A probability too small to add to a variance that exists.
const FAR_TAIL: f64 = 1e-30;

fn path_count(steps: usize) -> usize {
    (VALUES / steps).clamp(100, VALUES_PER_STEP)
}

/// Ways in which the last sequence of some data might go on.
struct Paths<'a> {
    model: &'a Model,
    next: NextRow,
    future: Option<Rows<'a>>,
    all: Vec<(Filter, Recursion, SeededRng)>,
}

impl<'a> Paths<'a> {
    fn new(
        model: &'a Model,
        (data, future): (&Sequences, Option<Rows<'a>>),
        recursion: &Recursion,
        count: usize,
        seed: u64,
    ) -> Result<Self> {
        let mut filter = model.filter();
        for row in data.ranges().last().filter(|_| count > 0).unwrap_or_default() {
            let values = Vec::from_iter(data.rows().row(row));
            filter.update_labelled(data.elapsed_before(row), &values, data.label(row))?;
        }
        let columns = model.columns();
        let followed =
            Vec::from_iter(recursion.responses().map(|response| columns[response].name.as_str()));
        if let Some(family) =
            followed.windows(2).find_map(|pair| model.inner().joint_family([pair[0], pair[1]]))
        {
            ensure!(
                count == 0,
                "lags of two columns of one {} cannot be forecast beyond the shortest lag",
                quoted(family)
            );
        }
        let mut seeds = SeededRng::seed_from_u64(seed);
        let path = |_| (filter.clone(), recursion.clone(), SeededRng::from_rng(&mut seeds));
        Ok(Self { model, next: model.next_row(&[])?, future, all: (0..count).map(path).collect() })
    }

    /// Takes each path through this `step`. `look` sees its filter and the given values beforehand. With
    /// what that finds comes the path's row, in the responses' own units.
    fn advance<T: Send>(
        &mut self,
        step: usize,
        look: impl Fn(&Filter, &[f64], &mut SeededRng) -> Result<T> + Sync,
    ) -> Result<Vec<(T, Vec<f64>)>> {
        let Self { model, next, future, all } = self;
        let responses = model.responses().len();
        let given = |place| {
            future.filter(|_| place >= responses).map_or(f64::NAN, |rows| rows.column(place)[step])
        };
        let given = Vec::from_iter((0..next.width()).map(given));
        // The responses that nothing follows are left missing.
        let advance = |(filter, recursion, rng): &mut (Filter, Recursion, SeededRng)| {
            let mut row = given.clone();
            recursion.fill(&mut row);
            let found = look(filter, &row, rng)?;
            let state = (recursion.responses().len() > 1)
                .then(|| filter.inner().next_probabilities(&row))
                .flatten();
            let state = state
                .and_then(|weights| Some(rng.sample(WeightedIndex::new(weights.as_slice()).ok()?)));
            for response in recursion.responses() {
                let in_state = state.and_then(|state: usize| {
                    Some(filter.inner().next_in_states(response, &row)?[state].draw(rng))
                });
                row[response] = match in_state {
                    Some(value) => value,
                    None => next.distribution(filter, response, &row)?.draw(rng),
                };
            }
            filter.update_after(model.inner().step_length(), &row)?;
            Ok((found, recursion.take(&row)?))
        };
        all.par_iter_mut().map(advance).collect()
    }
}

impl Model {
    /// Carries a `forecast` on to so many `steps`, past those for which the lags of the responses are known.
    pub(crate) fn extend(
        &self,
        forecast: &mut Forecast,
        steps: usize,
        given: (&Sequences, Option<Rows>),
        recursion: &Recursion,
        seed: u64,
    ) -> Result<()> {
        let mut paths = Paths::new(self, given, recursion, path_count(steps), seed)?;
        let next = paths.next.clone();
        let (columns, level) = (&forecast.columns, forecast.level);
        let look = |filter: &Filter, row: &[f64], rng: &mut SeededRng| {
            let states = filter.inner().next_probabilities(row);
            let draw = |column| {
                next.distribution(filter, column, row).map_or(f64::NAN, |each| each.draw(rng))
            };
            Ok((states, Vec::from_iter((0..columns.len()).map(draw))))
        };
        for step in 0..steps {
            let (found, _): (Vec<_>, Vec<_>) = paths.advance(step, look)?.into_iter().unzip();
            if step < forecast.steps.len() {
                continue;
            }
            let outlook = |(index, column): (usize, &Column)| {
                let drawn = Vec::from_iter(
                    found.iter().map(|(_, draws)| draws[index]).filter(|draw| !draw.is_nan()),
                );
                let share = |symbol: usize| {
                    drawn.iter().filter(|draw| **draw == symbol as f64).count() as f64
                        / drawn.len() as f64
                };
                Ok(match &column.symbols {
                    _ if drawn.is_empty() => Outlook::Unknown,
                    Some(symbols) => Outlook::Symbol((0..symbols.len()).map(share).collect()),
                    None => {
                        let values = Empirical::new(drawn)?;
                        Outlook::Number(Arc::new(values.thinned(200)), values.summary(level))
                    }
                })
            };
            let states = found
                .iter()
                .filter_map(|(states, _)| states.clone())
                .reduce(|sum, each| sum + each);
            forecast.steps.push(Step {
                states: states
                    .filter(|_| forecast.states.is_some())
                    .map(|sum| (&sum / sum.sum()).as_slice().to_vec()),
                columns: columns.iter().enumerate().map(outlook).collect::<Result<_>>()?,
                components: Vec::new(),
            });
        }
        forecast.components.clear();
        Ok(())
    }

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
        self.restore(forecast, (column, transform), (data, future), Recursion::default(), seed)
    }

    /// The same, for a model whose predictors follow this `recursion`.
    pub(crate) fn restore(
        &self,
        forecast: &mut Forecast,
        (column, transform): (usize, &Transform),
        given: (&Sequences, Option<Rows>),
        mut recursion: Recursion,
        seed: u64,
    ) -> Result<()> {
        let restored = |value: f64| transform.clone().invert(value);
        if restored(0.0).is_nan() {
            let cause = "ends in a missing value, so its forecast has nothing to start from".into();
            return Err(Error::Column { column, cause });
        }
        let count = path_count(forecast.steps.len());
        let has_memory = transform.memory() > 0;
        recursion.follow(column, Some(transform.clone()));
        let needs_paths = has_memory && forecast.steps.len() > 1;
        let mut paths =
            Paths::new(self, given, &recursion, if needs_paths { count } else { 0 }, seed)?;
        let mut outlooks = Vec::new();
        let mut is_lost = false;
        for (index, step) in forecast.steps.iter().enumerate() {
            let Outlook::Number(own, exact) = &step.columns[column] else {
                // Later changes have nothing to add up from.
                outlooks.push(Outlook::Unknown);
                is_lost = has_memory;
                continue;
            };
            if is_lost {
                outlooks.push(Outlook::Unknown);
                continue;
            }
            let drawn = Vec::from_iter(
                paths.advance(index, |_, _, _| Ok(()))?.into_iter().map(|((), row)| row[column]),
            );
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
