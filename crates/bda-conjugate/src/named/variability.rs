//! Whether rows vary more than their family allows.
//!
//! An estimate is a sum of its rows' influences. The family says how large their squares should be,
//! and the rows show how large they are. The ratio of the two is that of the sandwich variance to the
//! model's, and so the factor by which the posterior is overconfident. It is known as the dispersion
//! of a quasi-likelihood, and as the design effect.

use bda_core::distribution::{Gamma, StudentT};
use bda_core::report::fixed;
use bda_core::special::normal_quantile;
use bda_core::{Rows, Univariate};
use nalgebra::DMatrix;

use super::{FamilyName, Inference, Options, Sample};

/// How often rows that do follow the family are found to vary too much.
const SIGNIFICANCE: f64 = 0.05;
/// A smaller ratio changes an interval by under 5%.
const LEAST_RATIO: f64 = 1.1;
/// A group's own ratio is drawn toward that of all the groups, by so many degrees of freedom.
const POOLED_FREEDOMS: f64 = 10.0;
/// Added to the degrees of freedom that the rows show, so that one wild row does not hide everything.
const FEWEST_FREEDOMS: f64 = 2.0;

/// The ratio in one group, or in several together.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Variability {
    pub(super) ratio: f64,
    /// Under the family, the ratio is about chi-squared with these degrees of freedom, over them.
    freedoms: f64,
    /// The variance of the ratio, as the rows themselves show it. It is large if a few dominate.
    uncertainty: f64,
}

/// One row's part in an estimate.
struct Influence {
    value: f64,
    /// Its variance, under the family.
    variance: f64,
    /// The share of that which the fit takes up, by coming toward the row.
    leverage: f64,
    /// The variance of its square over its variance squared, beyond what the fit takes up. For an
    /// exponential family whose variance is quadratic in its mean, v₂μ² + …, it is 2 (1 + v₂).
    excess: f64,
}

impl Variability {
    fn of_influences(influences: impl Iterator<Item = Influence>) -> Self {
        let [mut observed, mut expected, mut noise] = [0.0; 3];
        let mut products = [0.0; 3];
        for Influence { value, variance, leverage, excess } in influences {
            if leverage < 1.0 - 1e-9 {
                let square = value * value / (1.0 - leverage);
                observed += square;
                expected += variance;
                noise += excess * variance * variance / (1.0 - leverage);
                products[0] += square * square;
                products[1] += square * variance;
                products[2] += variance * variance;
            }
        }
        let ratio = observed / expected;
        let scatter = products[0] - 2.0 * ratio * products[1] + ratio * ratio * products[2];
        let found = Self {
            ratio,
            freedoms: 2.0 * expected * expected / noise,
            uncertainty: scatter.max(0.0) / (expected * expected),
        };
        if (found.ratio * found.freedoms).is_finite() { found } else { Self::default() }
    }

    /// Of a weighted mean. Each row is its distance from the fit, its variance, its weight and its `excess`.
    fn of_mean(rows: impl Iterator<Item = [f64; 4]> + Clone) -> Self {
        let information = |[_, variance, weight, _]: [f64; 4]| weight * weight * variance;
        let total: f64 = rows.clone().map(information).sum();
        Self::of_influences(rows.map(|row @ [distance, _, weight, excess]| Influence {
            value: weight * distance / total.sqrt(),
            variance: information(row) / total,
            leverage: information(row) / total,
            excess,
        }))
    }

    /// Of the mean of `values` that should each have this `variance`, given their mean.
    fn of_values(values: &[f64], variance: impl Fn(f64) -> f64, excess: f64) -> Self {
        let mean = mean(values);
        let variance = variance(mean);
        Self::of_mean(values.iter().map(|value| [value - mean, variance, 1.0, excess]))
    }

    /// Of a proportion. A row is its successes and its trials.
    pub(super) fn of_proportion(rows: &[[f64; 2]]) -> Self {
        let p = rate(rows);
        let row = |&[successes, trials]: &[f64; 2]| {
            [successes - trials * p, trials * p * (1.0 - p), 1.0, 2.0 * (1.0 - 1.0 / trials)]
        };
        // Rows of 0 and 1 can vary in only one way.
        let has_trials = rows.iter().any(|row| row[1] > 1.0);
        Self::of_mean(rows.iter().filter(|_| has_trials).map(row))
    }

    /// Of a `rate` of counts with this `dispersion`, which is 0 for a Poisson's. A row is a count and
    /// its exposure.
    pub(super) fn of_rate(rows: &[[f64; 2]], rate: f64, dispersion: f64) -> Self {
        Self::of_mean(rows.iter().map(|&[count, exposure]| {
            let mean = rate * exposure;
            let inflation = 1.0 + dispersion * mean;
            [count - mean, mean * inflation, inflation.recip(), 2.0 * (1.0 + dispersion)]
        }))
    }

    /// Of a mean of estimates. A row is one and its standard error.
    pub(super) fn of_estimates(rows: &[[f64; 2]]) -> Self {
        let weighted = rows.iter().map(|&[value, error]| [value, 1.0].map(|x| x / (error * error)));
        let mean = rate(&weighted.collect::<Vec<_>>());
        let row = |&[value, error]: &[f64; 2]| {
            [value - mean, error * error, (error * error).recip(), 2.0]
        };
        Self::of_mean(rows.iter().map(row))
    }

    /// Of the covariance of two normal columns, which is a variance if they are one.
    fn of_covariance(first: &[f64], second: &[f64]) -> Self {
        let [first, second] = [first, second].map(standardised);
        let products: Vec<_> = first.iter().zip(&second).map(|(a, b)| a * b).collect();
        Self::of_values(&products, |correlation| 1.0 + correlation * correlation, 6.0)
    }

    /// Of the mean of amounts whose `logs` are normal, which is exp(μ + σ²/2).
    fn of_log_normal_mean(logs: &[f64]) -> Self {
        let centre = mean(logs);
        let square = mean(&Vec::from_iter(logs.iter().map(|x| (x - centre).powi(2))));
        let terms = Vec::from_iter(logs.iter().map(|x| x + 0.5 * (x - centre).powi(2)));
        let variance = square + 0.5 * square * square;
        // The noise is that of a normal sample's skewness and kurtosis.
        let excess = (6.0 + 1.5 * square) * square.powi(3) / (variance * variance);
        Self::of_values(&terms, |_| variance, excess)
    }

    /// Of the coefficient at a `place` in the regression of the first of some `columns` on the rest.
    /// The intercept is first, and the sd follows the last.
    fn of_regression(columns: &[Vec<f64>], place: usize) -> Option<Self> {
        let (len, count) = (columns[0].len(), columns.len());
        let centres: Vec<_> = columns.iter().map(|column| mean(column)).collect();
        let entry = |row: usize, column: usize| {
            if column == 0 { 1.0 } else { columns[column][row] - centres[column] }
        };
        let (basis, triangle) = DMatrix::from_fn(len, count, entry).qr().unpack();
        let response = nalgebra::DVector::from_column_slice(&columns[0]);
        let residuals = &response - &basis * basis.tr_mul(&response);
        if place == count {
            return Some(Self::of_covariance(residuals.as_slice(), residuals.as_slice()));
        }
        let contrast = nalgebra::DVector::from_fn(count, |column, _| match place {
            0 if column > 0 => -centres[column],
            _ => f64::from(column == place),
        });
        let solved = (len > count).then(|| triangle.tr_solve_upper_triangular(&contrast))??;
        let weights = (&basis * solved).normalize();
        let sd = residuals.norm() / ((len - count) as f64).sqrt();
        Some(Self::of_influences((0..len).map(|row| Influence {
            value: weights[row] * residuals[row] / sd,
            variance: weights[row].powi(2),
            leverage: basis.row(row).norm_squared(),
            excess: 2.0 * (1.0 - (len as f64 * weights[row].powi(2)).max(1e-100).recip()).powi(2),
        })))
    }

    /// Of the parameter at this `place` in the `inference` on a `sample`. The share of a symbol
    /// follows its rows already, and so does a mean beside a fitted sd.
    pub(super) fn of(
        options: &Options,
        sample: &Sample,
        inference: &Inference,
        place: usize,
    ) -> Self {
        use FamilyName::*;
        let rows = sample.rows();
        let width = rows.width();
        let median = |place: usize| inference.parameters[place].posterior.median();
        let values = || whole_rows(rows).swap_remove(0);
        let logs = || Vec::from_iter(values().into_iter().filter(|x| *x > 0.0).map(f64::ln));
        let variance = |values: Vec<f64>| Self::of_covariance(&values, &values);
        match (sample.family, place, options.known_sd) {
            (Binomial, ..) => Self::of_proportion(&pairs(rows)),
            (Poisson, ..) => {
                let pairs = pairs(rows);
                Self::of_rate(&pairs, rate(&pairs), 0.0)
            }
            (NegativeBinomial, 0, _) => Self::of_rate(&pairs(rows), median(0), median(1)),
            (Exponential, ..) => Self::of_values(&values(), |mean| mean * mean, 4.0),
            (Normal, 0, Some(sd)) => Self::of_values(&values(), |_| sd * sd, 2.0),
            (Normal, 1, _) => variance(values()),
            (LogNormal, 0, _) => Self::of_log_normal_mean(&logs()),
            (LogNormal, 2, _) => variance(logs()),
            (Regression, ..) => Self::of_regression(&whole_rows(rows), place).unwrap_or_default(),
            (MultivariateNormal, ..) if place >= width => {
                let columns = whole_rows(rows);
                Self::of_covariance(&columns[place / width - 1], &columns[place % width])
            }
            _ => Self::default(),
        }
    }

    /// That of all the `groups` together, if it is more than their family can explain.
    pub(super) fn excessive(groups: &[Self]) -> Option<Self> {
        let freedoms: f64 = groups.iter().map(|each| each.freedoms).sum();
        let ratio = groups.iter().map(|each| each.ratio * each.freedoms).sum::<f64>() / freedoms;
        let chance = Gamma::new(0.5 * freedoms, 0.5 * freedoms).ok()?.sf(ratio);
        let uncertainty =
            groups.iter().map(|each| each.uncertainty * (each.freedoms / freedoms).powi(2)).sum();
        let pooled = Self { ratio, freedoms, uncertainty };
        (ratio > LEAST_RATIO && chance < SIGNIFICANCE).then_some(pooled)
    }

    /// The number of this group's rows that are worth one, where all the groups are `pooled` so. A
    /// ratio that rests on few rows is raised by as much as Student's t widens a 95% interval, with
    /// Satterthwaite's degrees of freedom.
    fn allowance(self, pooled: Self) -> f64 {
        let sum = self.ratio * self.freedoms + pooled.ratio * POOLED_FREEDOMS;
        let shown = FEWEST_FREEDOMS + 2.0 * pooled.ratio * pooled.ratio / pooled.uncertainty;
        let student = StudentT::new(pooled.freedoms.min(shown).max(1.0), 0.0, 1.0);
        let widening = student.map_or(1.0, |t| t.quantile(0.975) / normal_quantile(0.975));
        (sum / (self.freedoms + POOLED_FREEDOMS) * widening * widening).max(1.0)
    }

    /// A sentence on what it means for the posterior of a `parameter` under `family`.
    pub(super) fn warning(self, family: FamilyName, parameter: &str) -> String {
        let remedy = match family {
            FamilyName::Poisson => ": use negative-binomial",
            FamilyName::Binomial => ": `shrink binomial` with no --group lets p vary between rows",
            FamilyName::Exponential | FamilyName::LogNormal | FamilyName::NegativeBinomial => {
                ": use normal, which suits the mean of many rows of any shape"
            }
            _ => "",
        };
        format!(
            "the rows vary {} times as much as the {family} family allows, so the interval of {parameter} should be {} times as wide{remedy}",
            fixed(self.ratio, 1),
            fixed(self.ratio.sqrt(), 2)
        )
    }
}

/// How many rows of each of the `groups` are worth one, for the parameter at this `place`. It is empty
/// if they vary no more than their family allows.
pub(super) fn allowances(
    options: &Options,
    groups: &[(&Sample, &Inference)],
    place: usize,
) -> Vec<f64> {
    let at = |place: usize| {
        Vec::from_iter(
            groups
                .iter()
                .map(|(sample, inference)| Variability::of(options, sample, inference, place)),
        )
    };
    let has_fitted_sd = groups[0].0.family == FamilyName::Normal && options.known_sd.is_none();
    if place == 0 && has_fitted_sd {
        let tails = Variability::excessive(&at(1));
        return tails.map_or_else(Vec::new, |tails| for_unseen_tails(groups, tails.ratio));
    }
    let each = at(place);
    let pooled = Variability::excessive(&each);
    each.iter().filter_map(|group| Some(group.allowance(pooled?))).collect()
}

/// A mean beside a fitted sd follows its rows, but a small group may have missed a heavy tail that the
/// others show. There `ratio` rows are worth one for an sd, and the pooled sd counts as one more.
fn for_unseen_tails(groups: &[(&Sample, &Inference)], ratio: f64) -> Vec<f64> {
    let spread = |(sample, _): &(&Sample, _)| {
        let values = whole_rows(sample.rows()).swap_remove(0);
        let centre = mean(&values);
        [values.iter().map(|x| (x - centre).powi(2)).sum(), (values.len() as f64 - 1.0).max(0.0)]
    };
    let spreads: Vec<_> = groups.iter().map(spread).collect();
    let pooled = rate(&spreads);
    let allowance = |&[squares, freedoms]: &[f64; 2]| {
        let share = (1.0 + freedoms / ratio).recip();
        Some((pooled * freedoms / squares).powf(share)).filter(|x| *x > LEAST_RATIO).unwrap_or(1.0)
    };
    spreads.iter().map(allowance).collect()
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The sum of the first of each pair, over that of the second.
pub(super) fn rate(pairs: &[[f64; 2]]) -> f64 {
    let total = |place: usize| pairs.iter().map(|pair| pair[place]).sum::<f64>();
    total(0) / total(1)
}

fn standardised(values: &[f64]) -> Vec<f64> {
    let centre = mean(values);
    let sd = mean(&Vec::from_iter(values.iter().map(|x| (x - centre).powi(2)))).sqrt();
    values.iter().map(|x| (x - centre) / sd).collect()
}

/// The columns, without any row that lacks a value.
fn whole_rows(rows: Rows) -> Vec<Vec<f64>> {
    let whole = Vec::from_iter((0..rows.len()).filter(|&row| !rows.row(row).any(f64::is_nan)));
    let kept = |column| whole.iter().map(|&row| rows.column(column)[row]).collect();
    (0..rows.width()).map(kept).collect()
}

/// The counts that have any trials or exposure, each with that.
fn pairs(rows: Rows) -> Vec<[f64; 2]> {
    let all = rows.column(0).iter().zip(rows.column(1)).map(|(count, size)| [*count, *size]);
    all.filter(|[count, size]| *count >= 0.0 && *size > 0.0).collect()
}
