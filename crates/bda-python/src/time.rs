//! The times of rows, and how a model counts them.

use bda_model::{Days, Interval, Pace, Spacing, TimeScale, TimeUnit};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::data::value_error;

/// What a model makes of times, and what it remembers or was told of their spacing.
#[pyclass(frozen, module = "bda._native")]
pub(crate) struct Clock {
    scale: TimeScale,
    spacing: Spacing,
}

/// The time before each row, which for dates is in seconds, and for dates each one's day of the week.
pub(crate) type Times<'py> = (PyReadonlyArray1<'py, f64>, Option<PyReadonlyArray1<'py, u8>>);

#[pymethods]
impl Clock {
    /// The clock of a model that counts steps, and remembers nothing.
    #[new]
    fn of_steps(gaps: Option<&str>) -> PyResult<Self> {
        Self::new(TimeScale::Steps(Days::Trading), Spacing::default(), gaps, None)
    }
}

impl Clock {
    pub(crate) fn new(
        scale: TimeScale,
        known: Spacing,
        gaps: Option<&str>,
        unit: Option<&str>,
    ) -> PyResult<Self> {
        let skips_gaps = match gaps {
            None => known.skips_gaps,
            Some("skip") => true,
            Some("missing") => false,
            Some(other) => {
                return Err(value_error(format!("gaps is '{other}', not 'missing' or 'skip'")));
            }
        };
        let unit: Option<TimeUnit> = serde_json::from_value(unit.into()).map_err(value_error)?;
        if let Some((own, _)) = known.unit.zip(unit).filter(|(own, asked)| own != asked) {
            return Err(value_error(format!(
                "the model's rates are per {}, so it can take no other time_unit",
                own.name()
            )));
        }
        Ok(Self { scale, spacing: Spacing { skips_gaps, unit: known.unit.or(unit), ..known } })
    }

    /// The pace of sequences of these `lengths`, its spacing, and the time that elapses before each row.
    pub(crate) fn count(
        &self,
        times: Option<&Times>,
        lengths: &[usize],
    ) -> PyResult<(Pace, Spacing, Option<Vec<f64>>)> {
        let mut intervals = Vec::new();
        if let Some((before, days)) = times {
            let (before, days, mut start) =
                (before.as_array(), days.as_ref().map(|days| days.as_array()), 0);
            for length in lengths {
                let interval = |row: usize| Interval {
                    length: before[row],
                    weekdays: days.map(|days| [days[row - 1], days[row]]),
                };
                intervals.extend((start + 1..start + length).map(interval));
                start += length;
            }
        } else if self.scale == TimeScale::Continuous {
            return Err(value_error("a model in continuous time needs a time for each row"));
        }
        let pace = Pace::of(&intervals, self.scale, &self.spacing);
        let spacing =
            pace.spacing(self.spacing.clone(), times.is_some_and(|(_, days)| days.is_some()));
        Ok((pace, spacing, pace.elapsed_by_row(&intervals, lengths)))
    }
}
