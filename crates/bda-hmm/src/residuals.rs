//! Quantile residuals, and whether they look like independent standard normal draws.

use bda_core::Univariate;
use bda_core::distribution::Gamma;
use bda_core::special::normal_quantile;
use rand::distr::Open01;
use rand::{Rng, RngExt};
use serde::Serialize;

/// The standard normal value that has `below` of its probability under it, and `above` over it.
/// Each tail is taken from its own side, so that a far outlier keeps its size.
pub(crate) fn quantile_residual(below: f64, above: impl FnOnce() -> f64) -> f64 {
    let quantile = |tail: f64| normal_quantile(tail.max(f64::MIN_POSITIVE));
    if below < 0.999 { quantile(below) } else { -quantile(above()) }
}

/// The same for a value with a probability of its own, which is spread over its step at random.
/// Each tail is given without that probability, and then with it.
pub(crate) fn randomised_residual(
    below: [f64; 2],
    above: impl FnOnce() -> [f64; 2],
    rng: &mut dyn Rng,
) -> f64 {
    let share: f64 = rng.sample(Open01);
    let blend = |[without, with]: [f64; 2], share: f64| share * with + (1.0 - share) * without;
    quantile_residual(blend(below, share), || blend(above(), 1.0 - share))
}

/// The shape and memory of one column of pseudo-residuals. A figure is NaN if there are too few.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ResidualSummary {
    /// How many are not missing.
    pub count: usize,
    /// Their mean, which should be near 0.
    pub mean: f64,
    /// Their standard deviation, which should be near 1.
    pub sd: f64,
    /// Their skewness, which should be near 0.
    pub skewness: f64,
    /// Their kurtosis less 3, which should be near 0.
    pub excess_kurtosis: f64,
    /// The Jarque-Bera p-value of those two. A small one says that the family is wrong.
    pub normality_p: f64,
    /// The autocorrelation within sequences at lags 1, 2 and so on.
    pub autocorrelation: Vec<f64>,
    /// The Ljung-Box p-value of those. A small one says that the model misses some dependence.
    pub independence_p: f64,
}

impl ResidualSummary {
    /// Summarises the residuals of each sequence, in which NaN is missing, up to lag `lags`.
    pub fn new(sequences: &[&[f64]], lags: usize) -> Self {
        let observed = || sequences.iter().copied().flatten().filter(|x| !x.is_nan());
        let count = observed().count();
        let (n, mean) = (count as f64, observed().sum::<f64>() / count as f64);
        let moment = |power| observed().map(|x| (x - mean).powi(power)).sum::<f64>() / n;
        let variance = moment(2);
        let (skewness, excess_kurtosis) =
            (moment(3) / variance.powf(1.5), moment(4) / variance.powi(2) - 3.0);

        let longest = sequences.iter().map(|sequence| sequence.len()).max().unwrap_or(0);
        let (mut autocorrelation, mut statistic) = (Vec::new(), 0.0);
        for lag in 1..=lags.min(longest / 2) {
            let pairs =
                sequences.iter().flat_map(|own| own.iter().zip(own.get(lag..).unwrap_or_default()));
            let products =
                pairs.map(|(a, b)| (a - mean) * (b - mean)).filter(|product| !product.is_nan());
            let (sum, pairs) =
                products.fold((0.0, 0.0), |(sum, pairs), product| (sum + product, pairs + 1.0));
            let correlation = sum / (n * variance);
            statistic += n * (n + 2.0) * correlation * correlation / f64::max(pairs, 1.0);
            autocorrelation.push(correlation);
        }
        let chi_squared_tail =
            |df: usize, x| Gamma::new(df as f64 / 2.0, 0.5).map_or(f64::NAN, |gamma| gamma.sf(x));
        Self {
            count,
            mean,
            sd: (variance * n / (n - 1.0)).sqrt(),
            skewness,
            excess_kurtosis,
            normality_p: chi_squared_tail(
                2,
                n / 6.0 * (skewness.powi(2) + excess_kurtosis.powi(2) / 4.0),
            ),
            independence_p: chi_squared_tail(autocorrelation.len(), statistic),
            autocorrelation,
        }
    }
}
