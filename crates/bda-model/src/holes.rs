//! How each kind of model crosses a hole in the times.
//!
//! Holes are filled with missing rows where that is cheap. Most models cross longer ones in one step.
//! For the rest, a hole that outlasts the model's memory is as good as any longer one, and is cut short.

use bda_core::{ensure, usage};
use bda_hmm::Stop;
use bda_hmm::internal::NO_USABLE_ROWS;
use nalgebra::DMatrix;

use super::{Column, Days, FittedModel, Model, Specification, TimeScale};
use crate::{Error, Result, Sequences};

/// Holes are filled with missing rows if that takes no more than so many for each row, and a few more.
const FILLED_PER_ROW: usize = 4;
const FILLED_ANYWAY: usize = 1 << 16;
/// The most values that are filled in for a model that has no other way across.
const MAX_FILLED: usize = 30_000_000;
/// The lengths to which holes may be cut. A prime is out of step with any shorter cycle of the chain.
const MEMORIES: [f64; 4] = [257.0, 4_099.0, 65_537.0, 1_048_583.0];

/// How a model can cross a hole too long to fill.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Crossing {
    /// It has no holes.
    None(TimeScale),
    /// In one step, after enough missing rows to clear so many lags.
    Direct { lags: usize },
    /// Only a row at a time.
    Stepwise,
}

impl Crossing {
    fn time_scale(self, days: Days) -> TimeScale {
        if let Self::None(scale) = self { scale } else { TimeScale::Steps(days) }
    }
}

/// The number of missing steps, once holes are cut to `longest`.
fn missing_steps(data: &Sequences, longest: f64) -> f64 {
    data.elapsed().into_iter().flatten().map(|steps| (steps.min(longest) - 1.0).max(0.0)).sum()
}

fn is_cheap_to_fill(data: &Sequences, longest: f64) -> bool {
    missing_steps(data, longest) <= (FILLED_PER_ROW * data.len() + FILLED_ANYWAY) as f64
}

/// Those of the `memories` that would cut holes which are too long to fill.
fn cuts<'a>(data: &Sequences, memories: &'a [f64]) -> &'a [f64] {
    let longest = data.elapsed().into_iter().flatten().copied().fold(0.0, f64::max);
    let count = memories.partition_point(|&steps| 2.0 * steps < longest);
    if is_cheap_to_fill(data, f64::INFINITY) { &[] } else { &memories[..count] }
}

/// Data with a row of missing values for each step of a hole, as far as that is needed or cheap.
pub(super) struct Filled<'a> {
    pub(super) data: Sequences<'a>,
    /// Where each of the original rows is, if any were added.
    pub(super) places: Option<Vec<usize>>,
}

impl<'a> Filled<'a> {
    /// Holes are first cut to `longest` steps. The added rows have the next row's values in the columns
    /// that are `carried`.
    fn new(
        data: &'a Sequences,
        crossing: Crossing,
        carried: &[bool],
        longest: f64,
    ) -> Result<Self> {
        let (unfilled, rows) = (Self { data: data.borrowed(), places: None }, data.rows());
        if let Crossing::None(scale) = crossing {
            usage!(
                scale != TimeScale::Continuous || data.elapsed().is_some() || data.longest() <= 1,
                "a model in continuous time needs the --time of each row"
            );
            return Ok(unfilled);
        }
        let Some(elapsed) = data.holes()? else { return Ok(unfilled) };
        let elapsed: Vec<_> = elapsed.iter().map(|steps| steps.min(longest)).collect();
        let most = match crossing {
            _ if is_cheap_to_fill(data, longest) => usize::MAX,
            Crossing::Direct { lags: 0 } => {
                return Ok(Self { data: unfilled.data.with_elapsed(elapsed)?, places: None });
            }
            Crossing::Direct { lags } => lags + 1,
            _ => {
                ensure!(
                    missing_steps(data, longest) <= (MAX_FILLED / rows.width().max(1)) as f64,
                    "{} steps are missing, which is more than this model can take one by one; --gaps skip ignores them",
                    missing_steps(data, f64::INFINITY)
                );
                usize::MAX
            }
        };

        // For each row, the original that it stands for or comes before.
        let (mut sources, mut places, mut steps) =
            (Vec::new(), Vec::with_capacity(data.len()), Vec::new());
        for (row, elapsed) in elapsed.iter().enumerate() {
            let added = (*elapsed as usize).saturating_sub(1).min(most);
            sources.resize(sources.len() + added + 1, row);
            steps.resize(sources.len() - 1, 1.0);
            steps.push(elapsed - added as f64);
            places.push(sources.len() - 1);
        }
        let value = |values: &[f64], is_carried: bool, place: usize| {
            if is_carried || places[sources[place]] == place {
                values[sources[place]]
            } else {
                f64::NAN
            }
        };
        let values = DMatrix::from_fn(sources.len(), rows.width(), |place, column| {
            value(rows.column(column), carried.get(column) == Some(&true), place)
        });
        let lengths: Vec<_> =
            data.ranges().map(|own| places[own.end - 1] + 1 - places[own.start]).collect();
        let mut filled =
            Sequences::from_matrix(values).with_lengths(&lengths)?.with_elapsed(steps)?;
        if data.is_weighted() {
            filled = filled.with_weights(
                &(0..data.count()).map(|each| data.weight(each)).collect::<Vec<_>>(),
            )?;
        }
        if let Some(labels) = data.labels() {
            let label =
                |place| Some(value(labels, false, place)).filter(|x| !x.is_nan()).map(|x| x as u32);
            filled = filled.with_labels(&(0..sources.len()).map(label).collect::<Vec<_>>())?;
        }
        Ok(Self { data: filled, places: Some(places) })
    }

    /// Runs `task` on the data, and has any error point into the original rows.
    pub(super) fn run<T>(&self, task: impl FnOnce(&Sequences) -> Result<T>) -> Result<T> {
        task(&self.data).map_err(|error| match (error, &self.places) {
            (Error::Impossible { row }, None) if self.is_simultaneous(row) => {
                Error::Simultaneous { row }
            }
            (Error::Domain(bda_core::Error::Value { row, column, expected, .. }), Some(places))
                if places.binary_search(&row).is_err() =>
            {
                Error::Column {
                    column,
                    cause: format!("has no value within a hole, where it must be {expected}"),
                }
            }
            (error, Some(places)) => {
                error.relocated(|row| places.partition_point(|&place| place < row), |column| column)
            }
            (error, None) => error,
        })
    }

    fn is_simultaneous(&self, row: usize) -> bool {
        let is_first = self.data.start_of(self.data.sequence_of(row)) == row;
        !is_first && self.data.elapsed().is_some_and(|elapsed| elapsed[row] == 0.0)
    }

    /// Of a `table` with a row for each of its own, the original rows.
    pub(super) fn original_rows(&self, table: DMatrix<f64>) -> DMatrix<f64> {
        self.places.as_ref().map(|places| table.select_rows(places)).unwrap_or(table)
    }
}

fn carried(columns: &[Column]) -> Vec<bool> {
    columns.iter().map(|column| !column.is_response).collect()
}

impl Model {
    /// What it makes of the [times](Sequences::with_times) of its data.
    #[doc(hidden)]
    pub fn time_scale(&self) -> TimeScale {
        self.inner().crossing().time_scale(self.inner().days())
    }

    pub(super) fn filled<'a>(&self, data: &'a Sequences) -> Result<Filled<'a>> {
        if self.inner().crossing() == Crossing::Stepwise {
            for &steps in cuts(data, &MEMORIES) {
                if self.forgets_within(steps, data)? {
                    return self.filled_up_to(steps, data);
                }
            }
        }
        self.filled_up_to(f64::INFINITY, data)
    }

    fn filled_up_to<'a>(&self, longest: f64, data: &'a Sequences) -> Result<Filled<'a>> {
        Filled::new(data, self.inner().crossing(), &carried(&self.columns()), longest)
    }

    /// Whether holes of so many `steps` give `data` the likelihood that holes twice as long do.
    fn forgets_within(&self, steps: f64, data: &Sequences) -> Result<bool> {
        let score =
            |longest| self.filled_up_to(longest, data)?.run(|data| self.inner().score(data, 0));
        let (short, long) = (score(steps)?.ln_likelihood, score(2.0 * steps)?.ln_likelihood);
        Ok(short == long || (short - long).abs() <= 1e-10 + 1e-14 * long.abs())
    }

    /// The same model, with forecasts and simulations whose rows are `length` apart.
    ///
    /// # Errors
    /// Unless it is in continuous time, and the length is above 0.
    pub fn with_step_length(self, length: f64) -> Result<Self> {
        let model = self.inner().with_step_length(length);
        let model = model.ok_or_else(|| {
            Error::Specification("--step-length needs a model in continuous time".into())
        })?;
        usage!(
            length > 0.0 && length.is_finite(),
            "--step-length is {length}, but must be above 0"
        );
        Ok(model)
    }
}

impl Specification {
    /// What the model will make of the [times](Sequences::with_times) of its data.
    #[doc(hidden)]
    pub fn time_scale(&self) -> TimeScale {
        self.options().crossing(&self.emissions).time_scale(self.options().days())
    }

    /// Runs `fit` on `rows`, which have these `columns`, with their holes filled.
    ///
    /// EM imputes each step of a hole, so a vast one would swamp the data and stall it. Such holes are
    /// cut to a length within which the fitted chain turns out to forget.
    pub(super) fn fit_filled(
        &self,
        rows: &Sequences,
        columns: &[Column],
        fit: &mut dyn FnMut(&Sequences) -> Result<FittedModel>,
    ) -> Result<FittedModel> {
        let mut carried = carried(&columns[..rows.rows().width()]);
        let crossing = self.options().crossing(&self.emissions);
        if self.options().label_column().is_some() {
            carried.pop();
        }
        let mut fit = |longest| {
            let filled = Filled::new(rows, crossing, &carried, longest)?;
            filled.run(&mut *fit).map_err(|error| match error {
                Error::Column { column, cause } if cause == NO_USABLE_ROWS && filled.places.is_some() => {
                    let remedy = "a lag that falls in a hole is missing, unless --gaps skip closes the holes";
                    Error::Column { column, cause: format!("{cause}; {remedy}") }
                }
                other => other,
            })
        };
        if self.options().imputes_holes() && !matches!(crossing, Crossing::None(_)) {
            for &steps in cuts(rows, &MEMORIES[1..]) {
                let fitted = fit(steps)?;
                let own = rows.leading_columns(fitted.model.columns().len());
                if fitted.stop == Stop::Interrupted || fitted.model.forgets_within(steps, &own)? {
                    return Ok(fitted);
                }
            }
        }
        fit(f64::INFINITY)
    }
}
