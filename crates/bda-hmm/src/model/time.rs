//! Time: the grid that rows lie on, and how each kind of model crosses a hole in it.

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::{Column, Kind, Model, Specification};
use crate::error::{ensure, usage};
use crate::transition::MAX_STATES_ACROSS_HOLES;
use crate::{Error, Method, Result, Sequences};

/// Holes are filled with missing rows if that takes no more than so many for each row, and a few more.
const FILLED_PER_ROW: usize = 4;
const FILLED_ANYWAY: usize = 1 << 16;
/// The most values that are filled in for a model that has no other way across.
pub(super) const MAX_FILLED: usize = 30_000_000;

/// What a model makes of the times of its rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimeScale {
    /// Nothing: it is a mixture.
    Ignored,
    /// They count steps, and a step that has no row is a missing one.
    Steps,
    /// They are in the unit of its rates.
    Continuous,
}

/// What a model file remembers of how the times of its data were counted.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Spacing {
    /// The [`Grid::step`], which for dates is in seconds.
    pub step: Option<f64>,
    /// Whether each row was one step, whatever its time.
    pub skips_gaps: bool,
    /// What dates count in, in continuous time.
    pub unit: Option<TimeUnit>,
}

/// A unit of continuous time. A month and a year are those of the Gregorian calendar on average.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
pub enum TimeUnit {
    Seconds,
    Minutes,
    Hours,
    Days,
    Weeks,
    Months,
    Years,
}

impl TimeUnit {
    /// Its length in seconds.
    pub fn seconds(self) -> f64 {
        [1.0, 60.0, 3_600.0, 86_400.0, 604_800.0, 2_629_746.0, 31_556_952.0][self as usize]
    }

    /// The name of one, such as `day`.
    pub fn name(self) -> &'static str {
        ["second", "minute", "hour", "day", "week", "month", "year"][self as usize]
    }
}

/// Evenly spaced times, at some of which there are rows.
///
/// ```
/// use bda_hmm::model::Grid;
///
/// // Hourly fixes, each a few seconds off, with two lost.
/// let grid = Grid::of(&[3600.0, 3604.0, 3597.0, 10_799.0, 3600.0]).unwrap();
/// assert_eq!(grid.steps(10_799.0), 3.0);
/// assert_eq!(Grid::of(&[0.31, 1.0, 0.47, 0.85, 2.2]), None);
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Grid {
    /// The time from one to the next.
    pub step: f64,
}

impl Grid {
    /// An interval is on the grid if it is within this share of a step of a whole number of them.
    const TOLERANCE: f64 = 0.2;
    /// The least share of the intervals that must be one step, and the most that may be off the grid.
    const SINGLE: f64 = 0.15;
    const STRAY: f64 = 0.02;
    /// Over more steps than this, an error in the step itself could add up to the tolerance.
    const CHECKED_STEPS: f64 = 100.0;

    /// The grid of rows with these `intervals` between them, if they have one. Its step is the shortest
    /// interval that is common, and nearly all the others are whole numbers of it.
    pub fn of(intervals: &[f64]) -> Option<Self> {
        let mut sorted: Vec<_> = intervals.iter().copied().filter(|&each| each > 0.0).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        let spread = (1.0 + Self::TOLERANCE) / (1.0 - Self::TOLERANCE);
        let count = (Self::SINGLE * intervals.len() as f64).ceil().max(1.0) as usize;
        let shortest = sorted.windows(count).position(|run| run[count - 1] <= spread * run[0])?;
        let within = |limit: f64| &sorted[shortest..sorted.partition_point(|&each| each <= limit)];
        // A stray interval may come just before the rest, so their middle says how far they reach.
        let near = within(spread * sorted[shortest]);
        let single = within((1.0 + Self::TOLERANCE) * near[(near.len() - 1) / 2]);
        let median = single[(single.len() - 1) / 2];
        // Errors in the times cancel in the mean, but a value that most intervals have is exact.
        let is_exact = 2 * single.iter().filter(|&&each| each == median).count() > single.len();
        let mean = single.iter().sum::<f64>() / single.len() as f64;
        Some(Self { step: if is_exact { median } else { mean } })
            .filter(|grid| grid.holds(intervals))
    }

    /// Whether nearly all the `intervals` are whole numbers of steps.
    pub fn holds(self, intervals: &[f64]) -> bool {
        let is_stray = |interval: &&f64| {
            let steps = self.steps(**interval);
            steps <= Self::CHECKED_STEPS && (**interval / self.step - steps).abs() > Self::TOLERANCE
        };
        intervals.iter().filter(is_stray).count() as f64 <= Self::STRAY * intervals.len() as f64
    }

    /// The number of steps in an `interval`, which is at least 1.
    pub fn steps(self, interval: f64) -> f64 {
        (interval / self.step).round().max(1.0)
    }
}

/// How a model can cross a hole too long to fill.
#[derive(Clone, Copy)]
enum Crossing {
    /// It has no holes.
    None(TimeScale),
    /// By a power of its matrix, after enough missing rows to clear so many lags.
    Power { lags: usize },
    /// Its likelihood is the same for any hole of more rows than this.
    Forgetting { order: usize },
    /// Only a row at a time.
    Stepwise,
}

impl Crossing {
    fn time_scale(self) -> TimeScale {
        if let Self::None(scale) = self { scale } else { TimeScale::Steps }
    }
}

/// Data with a row of missing values for each step of a hole, as far as that is needed or cheap.
pub(super) struct Filled<'a> {
    pub(super) data: Sequences<'a>,
    /// Where each of the original rows is, if any were added.
    pub(super) places: Option<Vec<usize>>,
}

impl<'a> Filled<'a> {
    /// The added rows have the next row's values in the columns that are `carried`.
    fn new(data: &'a Sequences, crossing: Crossing, carried: &[bool]) -> Result<Self> {
        let (unfilled, rows) = (Self { data: data.borrowed(), places: None }, data.rows());
        let elapsed = match (data.elapsed(), crossing.time_scale()) {
            (None, TimeScale::Continuous) => {
                usage!(
                    data.longest() <= 1,
                    "a model in continuous time needs the --time of each row"
                );
                return Ok(unfilled);
            }
            (Some(elapsed), TimeScale::Steps) if data.has_holes() => elapsed,
            _ => return Ok(unfilled),
        };
        if let Some(row) = data
            .ranges_after(1)
            .flatten()
            .find(|&row| elapsed[row] < 1.0 || elapsed[row].fract() != 0.0)
        {
            return Err(Error::Interval { row, elapsed: elapsed[row] });
        }
        let missing = |row: usize| (elapsed[row] as usize).saturating_sub(1);
        let (total, cheap) = (
            (0..data.len()).map(missing).fold(0, usize::saturating_add),
            FILLED_PER_ROW * data.len() + FILLED_ANYWAY,
        );
        let most = match crossing {
            Crossing::Power { lags: 0 } if total > cheap => return Ok(unfilled),
            Crossing::Power { lags } if total > cheap => lags + 1,
            Crossing::Forgetting { order } if total > cheap => {
                (cheap / (0..data.len()).filter(|&row| missing(row) > 0).count()).max(order + 1)
            }
            _ => usize::MAX,
        };
        ensure!(
            most < usize::MAX || total <= cheap.max(MAX_FILLED / rows.width().max(1)),
            "{}",
            too_long(total as f64)
        );

        // For each row, the original that it stands for or comes before.
        let (mut sources, mut places, mut steps) =
            (Vec::new(), Vec::with_capacity(data.len()), Vec::new());
        for (row, elapsed) in elapsed.iter().enumerate() {
            let added = missing(row).min(most);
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

/// Why holes of so many `steps` are refused.
pub(super) fn too_long(steps: f64) -> String {
    format!(
        "{steps} steps are missing, which is more than this model can take one by one; --gaps skip ignores them"
    )
}

fn carried(columns: &[Column]) -> Vec<bool> {
    columns.iter().map(|column| !column.is_response).collect()
}

impl Model {
    /// What it makes of the [times](Sequences::with_times) of its data.
    pub fn time_scale(&self) -> TimeScale {
        self.crossing().time_scale()
    }

    fn crossing(&self) -> Crossing {
        match self {
            Self::Hmm(named) => match named.hmm().chain() {
                chain if chain.is_independent() && named.schema().lags() == 0 => {
                    Crossing::None(TimeScale::Ignored)
                }
                chain if chain.is_continuous() => Crossing::None(TimeScale::Continuous),
                chain if chain.crosses_holes() => Crossing::Power { lags: named.schema().lags() },
                _ => Crossing::Stepwise,
            },
            Self::Markov(named) => Crossing::Forgetting { order: named.chain.order() },
            _ => Crossing::Stepwise,
        }
    }

    pub(super) fn filled<'a>(&self, data: &'a Sequences) -> Result<Filled<'a>> {
        Filled::new(data, self.crossing(), &carried(&self.columns()))
    }

    /// The same model, with forecasts and simulations whose rows are `length` apart.
    ///
    /// # Errors
    /// Unless it is in continuous time, and the length is above 0.
    pub fn with_step_length(self, length: f64) -> Result<Self> {
        match self {
            Self::Hmm(named) if named.hmm().chain().is_continuous() => {
                usage!(
                    length > 0.0 && length.is_finite(),
                    "--step-length is {length}, but must be above 0"
                );
                Ok(Self::Hmm(named.with_step_length(length)))
            }
            _ => Err(Error::Specification("--step-length needs a model in continuous time".into())),
        }
    }
}

impl Specification {
    /// What the model will make of the [times](Sequences::with_times) of its data.
    pub fn time_scale(&self) -> TimeScale {
        self.crossing().time_scale()
    }

    fn crossing(&self) -> Crossing {
        let lags = self.emissions.iter().map(|emission| emission.lags).max().unwrap_or(0);
        match &self.kind {
            Kind::Hmm(options) => {
                let is_large = options
                    .states
                    .as_ref()
                    .is_some_and(|states| *states.end() > MAX_STATES_ACROSS_HOLES);
                let own = match &options.init {
                    Some(start) => start.crossing(),
                    None if options.is_mixture() && lags == 0 => Crossing::None(TimeScale::Ignored),
                    None if options.timing.continuous => Crossing::None(TimeScale::Continuous),
                    None if options.timing.stays.is_some() || is_large => Crossing::Stepwise,
                    None => Crossing::Power { lags },
                };
                match own {
                    Crossing::Power { .. } if options.method == Method::Gibbs => Crossing::Stepwise,
                    own => own,
                }
            }
            Kind::Markov(options) if options.timing.continuous => {
                Crossing::None(TimeScale::Continuous)
            }
            Kind::Markov(options) if options.is_by_likelihood() => Crossing::Power { lags },
            Kind::Markov(options) => Crossing::Forgetting {
                order: options.order.as_ref().map_or(1, |order| *order.end()),
            },
            _ => Crossing::Stepwise,
        }
    }

    /// `rows` have these `columns`, of which one may hold labels.
    pub(super) fn filled<'a>(&self, rows: &'a Sequences, columns: &[Column]) -> Result<Filled<'a>> {
        let mut carried = carried(&columns[..rows.rows().width()]);
        if matches!(&self.kind, Kind::Hmm(options) if options.labels.is_some()) {
            carried.pop();
        }
        Filled::new(rows, self.crossing(), &carried)
    }
}
