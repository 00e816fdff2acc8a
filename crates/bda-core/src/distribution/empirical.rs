//! The distribution that some draws stand for.

use crate::{Error, Result, Summary, Univariate};

/// A continuous distribution through sorted values, with equal probability between neighbours.
/// Its quantiles are Hyndman and Fan's (1996) seventh kind, as R's and NumPy's are by default.
///
/// ```
/// use bda_core::{Univariate, distribution::Empirical};
///
/// let draws = Empirical::new(vec![4.0, 1.0, 2.0])?;
/// assert_eq!([draws.median(), draws.quantile(0.75), draws.cdf(3.0)], [2.0, 3.0, 0.75]);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Empirical {
    values: Vec<f64>,
    /// Those of the values themselves, before any thinning.
    mean: f64,
    variance: f64,
}

impl Empirical {
    /// The distribution of these `values`.
    ///
    /// # Errors
    /// Unless there are two or more, and all are finite.
    pub fn new(mut values: Vec<f64>) -> Result<Self> {
        values.sort_unstable_by(f64::total_cmp);
        let fault = values.iter().position(|value| !value.is_finite());
        match fault.or((values.len() < 2).then_some(values.len())) {
            None => {
                let count = values.len() as f64;
                let mean = values.iter().sum::<f64>() / count;
                let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
                Ok(Self { values, mean, variance: squares / (count - 1.0) })
            }
            Some(row) => {
                let value = values.get(row).copied().unwrap_or(f64::NAN);
                Err(Error::Value {
                    row,
                    column: 0,
                    value,
                    expected: "one of two or more finite values",
                })
            }
        }
    }

    /// Nearly the same distribution, through so many `intervals` of equal probability. It keeps the
    /// mean and the variance.
    #[must_use]
    pub fn thinned(&self, intervals: usize) -> Self {
        let intervals = intervals.max(1);
        let values = (0..=intervals).map(|end| self.quantile(end as f64 / intervals as f64));
        Self { values: values.collect(), ..*self }
    }

    /// Its summary. Draws show no turning points, so the densest region is the shortest interval.
    pub fn summary(&self, level: f64) -> Summary {
        let span = ((level * self.intervals()).round() as usize).min(self.values.len() - 1);
        let windows = self.values.windows(span + 1).map(|window| [window[0], window[span]]);
        Summary {
            mean: self.mean(),
            sd: self.sd(),
            median: self.median(),
            central: [1.0 - level, 1.0 + level].map(|twice| self.quantile(twice / 2.0)),
            hdi: windows
                .min_by(|a, b| (a[1] - a[0]).total_cmp(&(b[1] - b[0])))
                .into_iter()
                .collect(),
            probabilities: None,
        }
    }

    fn intervals(&self) -> f64 {
        (self.values.len() - 1) as f64
    }

    /// The index and the ends of the interval that holds `x`.
    fn around(&self, x: f64) -> Option<(usize, f64, f64)> {
        let index = self.values.partition_point(|value| *value <= x).checked_sub(1)?;
        Some((index, self.values[index], *self.values.get(index + 1)?))
    }
}

impl Univariate for Empirical {
    fn ln_pdf(&self, x: f64) -> f64 {
        self.around(x)
            .map_or(f64::NEG_INFINITY, |(_, low, high)| -((high - low) * self.intervals()).ln())
    }

    fn cdf(&self, x: f64) -> f64 {
        let within =
            |(index, low, high)| (index as f64 + (x - low) / (high - low)) / self.intervals();
        self.around(x).map_or(f64::from(x >= self.values[0]), within)
    }

    fn quantile(&self, p: f64) -> f64 {
        let place = p * self.intervals();
        let index = (place as usize).min(self.values.len() - 2);
        self.values[index] + (place - index as f64) * (self.values[index + 1] - self.values[index])
    }

    fn upper_quantile(&self, p: f64) -> f64 {
        self.quantile(1.0 - p)
    }

    fn mean(&self) -> Option<f64> {
        Some(self.mean)
    }

    fn variance(&self) -> Option<f64> {
        Some(self.variance)
    }

    fn support(&self) -> (f64, f64) {
        (self.values[0], self.values[self.values.len() - 1])
    }
}
