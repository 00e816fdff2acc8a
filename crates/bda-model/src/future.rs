//! Forecasts and simulations from tables: the times to come, and what is given of the rows at them.

use bda_core::report::{listed, quoted};
use bda_core::{Rows, ensure, usage};
use bda_data::{Future, Original, Transform};
use nalgebra::DMatrix;

use crate::recursion::Recursion;
use crate::{Column, Error, Forecast, Model, ModelFile, ReadOptions, Result, Series, Source};

const USUAL_STEPS: usize = 10;

/// What to forecast with [`ModelFile::forecast`].
#[derive(Clone)]
pub struct ForecastOptions {
    /// How far ahead. The default is 10, or the rows of `future`, or as far as the lags reach without it.
    pub steps: Option<usize>,
    /// The predictors, trials and exposures to come. If it has times, they choose each step's row.
    pub future: Option<Source>,
    /// How to read `future`.
    pub read: ReadOptions,
    /// The probability that the intervals hold.
    pub level: f64,
    /// The seed of any simulated paths.
    pub seed: u64,
}

impl Default for ForecastOptions {
    fn default() -> Self {
        Self { steps: None, future: None, read: ReadOptions::new(), level: 0.95, seed: 0 }
    }
}

/// The values to come of the columns that a model is conditional on.
#[derive(Debug)]
pub struct Given {
    columns: Vec<Column>,
    /// The number of those that are responses.
    responses: usize,
    future: Option<Future>,
    /// A row of all the model's columns for each step, with the responses missing.
    rows: Option<DMatrix<f64>>,
}

impl Given {
    /// Reads any `source`. It must be given, and have the column, for each place that is `needed`.
    fn read(
        file: &ModelFile,
        source: Option<Source>,
        options: &ReadOptions,
        data: Option<&Series>,
        needed: impl Fn(usize) -> bool,
    ) -> Result<Self> {
        let columns = file.model.columns();
        let responses = file.model.responses().len();
        let names = Vec::from_iter(
            (responses..columns.len())
                .filter(|place| needed(*place))
                .map(|place| Transform::source(&columns[place].name)),
        );
        ensure!(
            source.is_some() || names.is_empty(),
            "the model needs the future values of {}: give them in --future",
            listed(&names)
        );
        usage!(source.is_none() || responses < columns.len(), "the model takes no --future values");
        let wanted = Column::to_read(&columns[responses..]);
        let read = |source| {
            Future::read(
                source,
                &options.remembering(&file.index),
                file.model.time_scale(),
                data,
                &wanted,
                |place| needed(responses + place),
            )
        };
        Ok(Self { future: source.map(read).transpose()?, columns, responses, rows: None })
    }

    /// Makes so many `steps` of rows, from the `values` of each column. Any that are lacking are missing.
    fn fill(&mut self, steps: usize, values: impl Fn(usize, Option<&Future>) -> Vec<f64>) {
        if self.responses < self.columns.len() {
            let mut rows = DMatrix::from_element(steps, self.columns.len(), f64::NAN);
            for column in self.responses..self.columns.len() {
                let values = values(column, self.future.as_ref());
                rows.column_mut(column)
                    .iter_mut()
                    .zip(values)
                    .for_each(|(place, value)| *place = value);
            }
            self.rows = Some(rows);
        }
    }

    /// The rows, as [`Model::simulator`] and [`Model::forecast`] take them.
    pub fn rows(&self) -> Option<Rows<'_>> {
        self.rows.as_ref().map(Rows::from)
    }

    /// What the user should know of how they were read.
    pub fn warnings(&self) -> Vec<String> {
        self.future.iter().flat_map(|future| future.table.warnings()).collect()
    }

    /// Restates an [`Error::Future`] by the lines of their source.
    #[doc(hidden)]
    pub fn locate(&self, error: Error) -> Error {
        let Error::Future(error) = error else { return error };
        match (*error, &self.future) {
            (Error::Domain(bda_core::Error::Value { row, column, expected, .. }), future)
                if column >= self.responses =>
            {
                let is_lagged = Transform::parse(&self.columns[column].name)
                    .is_some_and(|made| made.memory() > 0);
                let in_source = future
                    .as_ref()
                    .filter(|_| !is_lagged)
                    .and_then(|future| future.bad_value(row, column - self.responses, expected));
                let name = quoted(&self.columns[column].name);
                in_source.unwrap_or_else(|| Error::Invalid(format!("at step {}, {name} must be {expected}, but a value that it is made from is missing or invalid", row + 1)))
            }
            (other, Some(future)) => other.within(future.table.file()),
            (other, None) => other,
        }
    }
}

impl ModelFile {
    /// Reads the `future` values for a [simulation](Model::simulator). Its first rows serve only to start
    /// any lags and differences. Lags of the model's own responses need none.
    ///
    /// # Errors
    /// If they are needed and not given, or cannot be read.
    pub fn given(&self, future: Option<Source>, options: &ReadOptions) -> Result<Given> {
        let recursion = Recursion::of_names(&self.model.columns());
        let mut given =
            Given::read(self, future, options, None, |column| !recursion.makes(column))?;
        let Some(future) = &mut given.future else { return Ok(given) };
        future.skip_memory();
        let (steps, responses) = (future.steps(), given.responses);
        given.fill(steps, |column, future| {
            let is_drawn = |future: &&Future| {
                recursion.makes(column) && future.originals(column - responses).is_some()
            };
            future
                .filter(|future| !is_drawn(future))
                .and_then(|future| future.values(column - responses))
                .unwrap_or_default()
        });
        Ok(given)
    }

    /// The rows that follow the last sequence of a `series` that [`read`](Self::read) gave, with their times.
    /// A transformed response is also forecast in its own units, and a transformed predictor goes on from the
    /// data. Past the reach of a lag of a response, the forecast is from simulated paths.
    ///
    /// # Errors
    /// As [`Model::forecast`], or if future values are needed and are not given.
    pub fn forecast(&self, series: &Series, options: &ForecastOptions) -> Result<Forecast> {
        let (model, table) = (&self.model, &series.table);
        let recursion = Recursion::after(&model.columns(), table);
        let original = |column: usize| table.originals().iter().find(|each| each.column == column);
        // The steps for which the data alone give a column.
        let reach = |column: usize| match recursion.makes(column) {
            true => usize::MAX,
            false => original(column).map_or(0, |each| each.transform.lag()),
        };
        let mut given =
            Given::read(self, options.future.clone(), &options.read, Some(series), |column| {
                reach(column) < options.steps.unwrap_or(1)
            })?;
        let responses = given.responses;
        let usual = || (responses..given.columns.len()).map(reach).fold(USUAL_STEPS, usize::min);
        let steps = options
            .steps
            .or(given.future.as_ref().map(|future| future.rows_after(series)))
            .unwrap_or_else(usual);
        Error::require_few_steps(steps, bda_hmm::MAX_FORECAST_STEPS)?;
        let ahead = series.upcoming(steps, model.inner().step_length());
        if let Some(future) = &mut given.future {
            // A lag of a column needs no value of it for the last steps.
            let is_made = |column: usize| {
                future.values(column - responses).is_none()
                    || future.originals(column - responses).is_some()
            };
            let spared = (responses..given.columns.len())
                .map(|column| if is_made(column) { reach(column) } else { 0 });
            let needed = steps
                .saturating_sub(spared.min().unwrap_or(0))
                .max(future.rows_after(series).min(steps));
            future.align(series, ahead.as_deref().map(|ahead| &ahead[..needed]))?;
            ensure!(
                future.steps() >= needed,
                "--steps is {steps}, but --future has only {} rows",
                future.steps()
            );
        }
        given.fill(steps, |column, future| {
            let future = future.filter(|_| !recursion.makes(column));
            let inputs = future.and_then(|future| future.originals(column - responses));
            match (future.and_then(|future| future.values(column - responses)), original(column)) {
                (Some(values), made) if inputs.is_none() || made.is_none() => values,
                (_, Some(Original { transform, .. })) => {
                    let mut transform = transform.clone();
                    let inputs = inputs.into_iter().flatten().chain(std::iter::repeat(f64::NAN));
                    inputs
                        .take(steps)
                        .map(|value| transform.apply(value).unwrap_or(f64::NAN))
                        .collect()
                }
                _ => Vec::new(),
            }
        });

        let forecast = series.run(|data| {
            Ok(forecast_given(model, series, (data, given.rows()), &recursion, steps, options))
        })?;
        let mut forecast = forecast.map_err(|error| table.locate(given.locate(error)))?;
        let labels = || ahead.into_iter().flatten().map(|each| each.label).collect();
        forecast.times = given
            .future
            .as_ref()
            .and_then(Future::times)
            .filter(|times| times.len() >= steps)
            .unwrap_or_else(labels);
        forecast.times.truncate(steps);
        forecast.warnings.extend(given.warnings());
        Ok(forecast)
    }
}

fn forecast_given(
    model: &Model,
    series: &Series,
    given: (&crate::Sequences, Option<Rows>),
    recursion: &Recursion,
    steps: usize,
    options: &ForecastOptions,
) -> Result<Forecast> {
    let exact = recursion.known_steps().map_or(steps, |known| known.min(steps));
    let mut forecast = model.forecast(given.0, exact, given.1, options.level)?;
    if exact < steps {
        model.extend(&mut forecast, steps, given, recursion, options.seed)?;
    }
    let responses = forecast.columns.len();
    for Original { column, transform, .. } in series.table.originals() {
        let is_new = forecast.columns.iter().all(|known| known.name != transform.column);
        if *column < responses
            && is_new
            && transform.lag() == 0
            && !transform.is_factor()
            && let Err(cause) = model.restore(
                &mut forecast,
                (*column, transform),
                given,
                recursion.clone(),
                options.seed,
            )
        {
            forecast.warnings.push(format!(
                "{} is not forecast: {}",
                quoted(&transform.column),
                series.table.locate(cause)
            ));
        }
    }
    Ok(forecast)
}
