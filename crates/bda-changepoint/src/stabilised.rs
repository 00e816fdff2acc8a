//! Counts and waiting times on a scale where their noise is nearly normal, and so can be whitened.

use std::f64::consts::PI;

use bda_conjugate::named::{FamilyName, Sample};

use super::Segmentation;
use super::noise::Autoregression;

/// Counts that are mostly smaller than this are far from normal on any scale.
const SMALL_COUNT: f64 = 4.0;
/// Anscombe's offset.
const OFFSET: f64 = 0.375;
/// The standard errors by which a variance must differ from the family's.
const SIGNIFICANT: f64 = 2.5;

/// One row after its variance-stabilising transformation.
struct Row {
    value: f64,
    derivative: f64,
    /// Under the family, if that says.
    variance: f64,
    is_nearly_normal: bool,
}

impl Row {
    /// The square root of a rate, the arcsine of a proportion or the log of a time. The `size` is the
    /// exposure or the trials.
    fn new(family: FamilyName, value: f64, size: f64) -> Option<Self> {
        Some(match family {
            FamilyName::Poisson | FamilyName::NegativeBinomial => {
                let root = ((value + OFFSET) / size).sqrt();
                Self {
                    value: root,
                    derivative: 0.5 / (root * size),
                    variance: if family == FamilyName::Poisson { 0.25 / size } else { f64::NAN },
                    is_nearly_normal: value >= SMALL_COUNT,
                }
            }
            FamilyName::Binomial => {
                let [yes, no] = [value, size - value].map(|count| (count + OFFSET).sqrt());
                Self {
                    value: yes.atan2(no),
                    derivative: 0.5 / (yes * no),
                    variance: 0.25 / (size + 0.5),
                    is_nearly_normal: value.min(size - value) >= SMALL_COUNT,
                }
            }
            FamilyName::Exponential => Self {
                value: value.ln(),
                derivative: value.recip(),
                variance: PI * PI / 6.0,
                is_nearly_normal: true,
            },
            _ => return None,
        })
    }
}

/// A series of such rows. One that is missing is `None`.
pub(super) struct Stabilised(Vec<Option<Row>>);

impl Stabilised {
    /// That of a `sample`, if its family has a transformation that suits most of its rows.
    pub(super) fn of(sample: &Sample) -> Option<Self> {
        let rows = sample.rows();
        let row = |(&value, &size): (&f64, &f64)| {
            let row = Row::new(sample.family, value, size)?;
            Some((row.value.is_finite() && size > 0.0).then_some(row))
        };
        let pairs = rows.column(0).iter().zip(rows.column(rows.width() - 1));
        let all = Self(pairs.map(row).collect::<Option<_>>()?);
        let suited = all.0.iter().flatten().filter(|row| row.is_nearly_normal).count();
        (2 * suited > all.observed()).then_some(all)
    }

    pub(super) fn observed(&self) -> usize {
        self.0.iter().flatten().count()
    }

    pub(super) fn values(&self) -> Vec<f64> {
        self.0.iter().map(|row| row.as_ref().map_or(f64::NAN, |row| row.value)).collect()
    }

    /// What the change of variable adds to the log-density of the rows that were not set aside.
    pub(super) fn ln_jacobian(&self, found: &Segmentation) -> f64 {
        self.kept(found, 0..self.0.len()).map(|row| row.derivative.ln()).sum()
    }

    fn kept(
        &self,
        found: &Segmentation,
        rows: std::ops::Range<usize>,
    ) -> impl Iterator<Item = &Row> {
        let is_kept = |row: &usize| found.outliers().binary_search(row).is_err();
        rows.filter(is_kept).filter_map(|row| self.0[row].as_ref())
    }

    /// Whether, within the segments that were `found`, the rows are as their family says: independent,
    /// and of its variance.
    pub(super) fn bears_out(&self, found: &Segmentation) -> bool {
        let residuals = |segment| {
            let rows: Vec<_> = self.kept(found, segment).collect();
            let weight = |row: &Row| if row.variance.is_nan() { 1.0 } else { row.variance.recip() };
            let total: f64 = rows.iter().map(|row| weight(row)).sum();
            let mean = rows.iter().map(|row| weight(row) * row.value).sum::<f64>() / total;
            Vec::from_iter(rows.iter().map(|row| (row.value - mean) * weight(row).sqrt()))
        };
        let runs: Vec<_> = found.segments().map(residuals).collect();
        let freedoms = runs.iter().map(|run| run.len().saturating_sub(1)).sum::<usize>() as f64;
        let ratio = runs.iter().flatten().map(|x| x * x).sum::<f64>() / freedoms;
        let has_variance = self.0.iter().flatten().all(|row| !row.variance.is_nan());
        let is_plausible = ratio.ln().abs() < SIGNIFICANT * (2.0 / freedoms).sqrt();
        (is_plausible || !has_variance) && Autoregression::fit(&runs).coefficients.is_empty()
    }
}
