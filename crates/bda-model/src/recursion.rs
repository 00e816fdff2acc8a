//! Predictors that are lags of a model's own responses, which are known only as those are drawn.

use bda_core::report::quoted;
use bda_data::{CellReader, Table, Transform};

use crate::{Column, Error, Model, Result};

/// Carries drawn responses back to their own units, and on into the lags that read them.
#[derive(Debug, Clone, Default)]
pub(crate) struct Recursion {
    /// The responses that are followed, in order, each with any transform that it has.
    responses: Vec<(usize, Option<Transform>)>,
    lags: Vec<Lag>,
}

#[derive(Debug, Clone)]
struct Lag {
    column: usize,
    response: usize,
    transform: Transform,
    /// If either is a factor, each value of the response and what the lag takes it for.
    codes: Vec<(f64, f64)>,
}

impl Recursion {
    /// That of a model's `columns` at the start of a sequence, as their names spell it.
    pub(crate) fn of_names(columns: &[Column]) -> Self {
        let transform = |column: usize| Transform::parse(&columns[column].name);
        Self::new(columns, transform, |column| {
            Transform::source(&columns[column].name).to_lowercase()
        })
    }

    /// That of the `columns` as the last row of a `table` left them.
    pub(crate) fn after(columns: &[Column], table: &Table) -> Self {
        let transform = |column| {
            table
                .originals()
                .iter()
                .find(|each| each.column == column)
                .map(|each| each.transform.clone())
        };
        Self::new(columns, transform, |column| {
            transform(column).map_or_else(|| table.name(column).into(), |made| made.column)
        })
    }

    fn new(
        columns: &[Column],
        transform: impl Fn(usize) -> Option<Transform>,
        source: impl Fn(usize) -> String,
    ) -> Self {
        let mut recursion = Self::default();
        let described = columns.iter().take_while(|column| column.is_response).count();
        for column in described..columns.len() {
            let Some(lagged) = transform(column).filter(|made| made.lag() > 0) else { continue };
            let is_current =
                |response: &usize| transform(*response).is_none_or(|made| made.lag() == 0);
            if let Some(response) = (0..described)
                .filter(is_current)
                .find(|response| source(*response) == source(column))
            {
                recursion.follow(response, transform(response));
                let codes = codes(&columns[response], &columns[column]);
                recursion.lags.push(Lag { column, response, transform: lagged, codes });
            }
        }
        recursion
    }

    /// Follows one more `response`, which has this `transform`.
    pub(crate) fn follow(&mut self, response: usize, transform: Option<Transform>) {
        if let Err(place) = self.responses.binary_search_by_key(&response, |each| each.0) {
            self.responses.insert(place, (response, transform));
        }
    }

    /// The responses that must be drawn.
    pub(crate) fn responses(&self) -> impl ExactSizeIterator<Item = usize> {
        self.responses.iter().map(|(response, _)| *response)
    }

    /// Whether it makes this `column`.
    pub(crate) fn makes(&self, column: usize) -> bool {
        self.lags.iter().any(|lag| lag.column == column)
    }

    /// The steps for which all its lags are known ahead, if it has any.
    pub(crate) fn known_steps(&self) -> Option<usize> {
        self.lags.iter().map(|lag| lag.transform.lag()).min()
    }

    /// The furthest back that a lag reads.
    pub(crate) fn memory(&self) -> usize {
        self.lags.iter().map(|lag| lag.transform.memory()).max().unwrap_or(0)
    }

    /// Starts where the `model` comes to rest if each response is its mean and the other columns are
    /// as `given`. If it never does, it starts as if each response had always been 1, or its first level.
    pub(crate) fn settle(&mut self, model: &Model, given: &[f64]) {
        self.prime();
        if let Some(rested) = self.clone().at_rest(model, given) {
            *self = rested;
        }
    }

    fn at_rest(mut self, model: &Model, given: &[f64]) -> Option<Self> {
        const MOST_STEPS: usize = 100_000;
        const STILL: f64 = 1e-7;
        if self.lags.is_empty() || self.lags.iter().any(|lag| !lag.codes.is_empty()) {
            return None;
        }
        let next = model.next_row(&[]).ok()?;
        let mut filter = model.filter();
        let mut last = given.to_vec();
        let mut still_steps = 0;
        for _ in 0..MOST_STEPS {
            let mut row = given.to_vec();
            self.fill(&mut row);
            for response in self.responses() {
                // A family's own lags leave the first rows with no distribution.
                row[response] = next.distribution(&filter, response, &row).map_or(1.0, |own| {
                    let mean = own.mean().unwrap_or_else(|| own.median());
                    if own.is_discrete() { mean.round() } else { mean }
                });
            }
            filter.update_after(model.inner().step_length(), &row).ok()?;
            let row = self.take(&row).ok()?;
            let is_still =
                |at: usize| (row[at] - last[at]).abs() <= STILL * row[at].abs().max(STILL);
            still_steps = if self.responses().all(is_still) { still_steps + 1 } else { 0 };
            if still_steps > self.memory() + crate::emission::MAX_LAGS {
                return Some(self);
            }
            last = row;
        }
        None
    }

    fn prime(&mut self) {
        let hold = |transform: &mut Transform, value| {
            (0..=transform.memory()).for_each(|_| _ = transform.apply(value))
        };
        self.responses
            .iter_mut()
            .filter_map(|(_, transform)| transform.as_mut())
            .for_each(|transform| hold(transform, 1.0));
        self.lags
            .iter_mut()
            .for_each(|lag| hold(&mut lag.transform, if lag.codes.is_empty() { 1.0 } else { 0.0 }));
    }

    /// Gives the next `row` each lag that it lacks.
    pub(crate) fn fill(&self, row: &mut [f64]) {
        for lag in self.lags.iter() {
            if row[lag.column].is_nan() {
                row[lag.column] = lag.transform.peek();
            }
        }
    }

    /// Takes in a drawn `row`, and gives it with the followed responses in their own units.
    pub(crate) fn take(&mut self, row: &[f64]) -> Result<Vec<f64>> {
        let mut restored = row.to_vec();
        for (response, transform) in &mut self.responses {
            restored[*response] =
                transform.as_mut().map_or(row[*response], |made| made.invert(row[*response]));
        }
        for Lag { response, transform, codes, .. } in &mut self.lags {
            let drawn = restored[*response];
            let is_plain = codes.is_empty() || drawn.is_nan();
            let value = if is_plain {
                Some(drawn)
            } else {
                codes.iter().find(|code| code.0 == drawn).map(|code| code.1)
            };
            if value.and_then(|value| transform.apply(value)).is_none() {
                let name = quoted(transform.to_string());
                return Err(Error::Invalid(format!(
                    "the model drew {drawn}, for which {name} has no value"
                )));
            }
        }
        Ok(restored)
    }
}

/// See [`Lag::codes`].
fn codes(response: &Column, lag: &Column) -> Vec<(f64, f64)> {
    let read = |names: &[String], column: &Column| {
        let mut reader = CellReader::new(&Column::to_read(std::slice::from_ref(column))[0]);
        Vec::from_iter(
            (0..)
                .zip(names)
                .filter_map(|(index, name)| Some((f64::from(index), reader.read(name).ok()?))),
        )
    };
    match (&response.symbols, &lag.symbols) {
        (Some(symbols), _) => read(symbols, lag),
        (None, Some(levels)) => {
            read(levels, response).into_iter().map(|(level, value)| (value, level)).collect()
        }
        (None, None) => Vec::new(),
    }
}
