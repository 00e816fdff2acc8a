//! The link and the derivatives of each family that can be the response of a regression.

use std::f64::consts::TAU;

use super::Response;
use crate::distribution::{
    Beta, Binomial, Exponential, Gamma, LogNormal, NegativeBinomial, Poisson, StudentT, VonMises,
    Weibull, WrappedCauchy,
};
use crate::family::angles::cosines_and_sines;
use crate::family::delegate::{boxed, exactly};
use crate::family::kernels::counts::ln_factorials;
use crate::family::kernels::{derived, logarithms, splat, times, with_columns};
use crate::family::negative_binomial::MOST_R_PER_MEAN;
use crate::family::shape::{best_shape, digamma_gap, relative_floor};
use crate::family::statistics::Weighted;
use crate::family::{
    Bernoulli, BinomialWithTrials, Constraints, Domain, Family, Histogram, LogDensity, LogMoments,
    PoissonWithExposure,
};
use crate::simd::{self, Scratch, Simd, f64x8, prelude::*};
use crate::special::{digamma, logistic, trigamma};
use crate::{Result, Rows, Univariate};

/// The trials or exposures, which are 1 if the rows have none.
fn sizes(rows: Rows) -> Scratch {
    if rows.width() > 1 {
        Scratch::copy_of(rows.column(1))
    } else {
        Scratch::filled(rows.len(), 1.0)
    }
}

/// ln(1 + eˣ).
#[inline(always)]
pub(super) fn softplus<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    x.max(0.0) + simd::ln_1p(simd::exp_nonpositive(-x.abs()))
}

/// The logistic function of x and of −x.
#[inline(always)]
pub(super) fn logistics<S: Simd>(x: f64x8<S>) -> (f64x8<S>, f64x8<S>) {
    let odds = simd::exp_nonpositive(-x.abs());
    let larger = splat(x, 1.0) / (odds + 1.0);
    let (is_positive, smaller) = (x.simd_gt(0.0), odds * larger);
    (is_positive.select(larger, smaller), is_positive.select(smaller, larger))
}

/// Implements [`Response`] for families that have no dispersion, from a module of functions.
macro_rules! without_dispersion {
    ($functions:ident: $($family:ty),+) => {$(
        impl Response for $family {
            type Dispersion = [f64; 0];

            fn with_dispersion(values: &[f64]) -> Result<Self> {
                exactly::<0>(values).map(|[]| Self::default())
            }

            fn first_guess(rows: Rows) -> Scratch {
                $functions::first_guess(rows)
            }

            fn write_from_link(_: &[&Self], rows: Rows, out: &mut [f64]) {
                $functions::write_from_link(rows, out);
            }

            fn derivatives(&self, rows: Rows, eta: &[f64]) -> [Scratch; 2] {
                $functions::derivatives(rows, eta)
            }

            fn at(&self, eta: f64, size: f64) -> Option<Box<dyn Univariate>> {
                $functions::at(eta, size)
            }
        }
    )+};
}

without_dispersion!(poisson: Poisson, PoissonWithExposure);
without_dispersion!(binomial: Bernoulli, BinomialWithTrials);
without_dispersion!(exponential: Exponential);

mod poisson {
    use super::*;

    pub(super) fn first_guess(rows: Rows) -> Scratch {
        derived!([rows.column(0), &sizes(rows)] => |[y, e]| simd::zero_unless(e.simd_gt(0.0), simd::ln((y + 0.5) / e)))
    }

    pub(super) fn write_from_link(rows: Rows, out: &mut [f64]) {
        let (counts, exposures) = (rows.column(0), sizes(rows));
        let mut constants = ln_factorials(counts);
        if rows.width() > 1 {
            simd::pass!(&mut constants, [counts, &exposures] => |ln_factorial, [y, e]| ln_factorial - times(y, simd::ln(e)));
        }
        for out in out.chunks_exact_mut(rows.len().max(1)) {
            simd::pass!(out, [counts, &exposures, &constants] => |eta, [y, e, constant]| {
                times(y, eta) - times(e, simd::exp(eta)) - constant
            });
        }
    }

    pub(super) fn derivatives(rows: Rows, eta: &[f64]) -> [Scratch; 2] {
        let means = derived!([&sizes(rows), eta] => |[e, eta]| times(e, simd::exp(eta)));
        [derived!([rows.column(0), &means] => |[y, mean]| y - mean), means]
    }

    pub(super) fn at(eta: f64, exposure: f64) -> Option<Box<dyn Univariate>> {
        boxed(Poisson::new(if exposure == 0.0 { 0.0 } else { exposure * eta.exp() }))
    }
}

mod binomial {
    use super::*;

    pub(super) fn first_guess(rows: Rows) -> Scratch {
        derived!([rows.column(0), &sizes(rows)] => |[y, n]| simd::ln((y + 0.5) / (n - y + 0.5)))
    }

    pub(super) fn write_from_link(rows: Rows, out: &mut [f64]) {
        let (successes, trials) = (rows.column(0), sizes(rows));
        let failures = derived!([successes, &trials] => |[y, n]| n - y);
        let [all, some, others] = [&trials, successes, &failures].map(ln_factorials);
        let constants =
            derived!([&all, &some, &others] => |[all, some, others]| all - some - others);
        for out in out.chunks_exact_mut(rows.len().max(1)) {
            simd::pass!(out, [successes, &failures, &constants] => |eta, [y, others, constant]| {
                let against = times(others, eta.max(0.0)) - times(y, eta.min(0.0));
                constant - against - (y + others) * softplus(-eta.abs())
            });
        }
    }

    pub(super) fn derivatives(rows: Rows, eta: &[f64]) -> [Scratch; 2] {
        let trials = sizes(rows);
        let score = derived!([rows.column(0), &trials, eta] => |[y, n, eta]| {
            let (p, q) = logistics(eta);
            y * q - (n - y) * p
        });
        let curvature = derived!([&trials, eta] => |[n, eta]| {
            let (p, q) = logistics(eta);
            n * p * q
        });
        [score, curvature]
    }

    pub(super) fn at(eta: f64, trials: f64) -> Option<Box<dyn Univariate>> {
        boxed(Binomial::new(trials as u64, logistic(eta))).filter(|_| trials >= 0.0)
    }
}

mod exponential {
    use super::*;

    pub(super) fn first_guess(rows: Rows) -> Scratch {
        derived!([rows.column(0)] => |[y]| simd::zero_unless(y.simd_gt(0.0), simd::ln(y)))
    }

    pub(super) fn write_from_link(rows: Rows, out: &mut [f64]) {
        for out in out.chunks_exact_mut(rows.len().max(1)) {
            write_scaled(&[&Exponential::default()], rows, out);
        }
    }

    pub(super) fn derivatives(rows: Rows, eta: &[f64]) -> [Scratch; 2] {
        Gamma::default().derivatives(rows, eta)
    }

    pub(super) fn at(eta: f64, _: f64) -> Option<Box<dyn Univariate>> {
        boxed(Exponential::new((-eta).exp()))
    }
}

/// A [`Histogram`] interpolates only large values, so the means are multiplied by this.
const MAGNIFIED: f64 = (1u64 << 40) as f64;

/// The counts, and the means under the weights w and under w × count.
type CountsAndMeans = (Histogram, (Histogram, Histogram));

fn slope_in_r((counts, (means, by_count)): &CountsAndMeans, r: f64) -> f64 {
    let sum = |of: &Histogram, term: &dyn Fn(f64) -> f64| {
        of.points().map(|(x, weight)| weight * term(x)).sum::<f64>()
    };
    sum(counts, &|y| (y / r).ln_1p() + digamma_gap(r) - digamma_gap(y + r))
        - sum(means, &|mean| (mean / MAGNIFIED / r).ln_1p() - mean / (r * MAGNIFIED + mean))
        - sum(by_count, &|mean| (r + mean / MAGNIFIED).recip())
}

/// The M-step of a family's one dispersion, which has the peak that `best` finds from each group of
/// states with any weight, and its present value.
fn fit_one<F: Response<Dispersion: Weighted>>(
    states: &[F],
    seen: &[F::Dispersion],
    constraints: &Constraints,
    best: impl Fn(&F::Dispersion, f64) -> f64,
) -> Result<Vec<F>> {
    let fit = |state: &F, pooled: &F::Dispersion| match pooled.total_weight() {
        0.0 => Err(crate::Error::NoObservations),
        _ => F::with_dispersion(&[best(pooled, state.dispersion()[0])]),
    };
    let fits = constraints.fit_each(F::DISPERSION[0], states, seen, fit).into_iter().zip(states);
    Ok(fits.map(|(fit, old)| fit.unwrap_or_else(|_| old.clone())).collect())
}

impl Response for NegativeBinomial {
    type Dispersion = CountsAndMeans;

    const DISPERSION: &[&str] = &["r"];

    fn with_dispersion(values: &[f64]) -> Result<Self> {
        exactly(values).and_then(|[r]| Self::from_mean(r, 1.0))
    }

    fn dispersion(&self) -> Vec<f64> {
        vec![self.r()]
    }

    fn dispersion_for(sd: f64) -> Vec<f64> {
        vec![sd.max(0.01).powi(-2)]
    }

    fn first_guess(rows: Rows) -> Scratch {
        poisson::first_guess(rows)
    }

    fn write_from_link(states: &[&Self], rows: Rows, out: &mut [f64]) {
        let mut at_one = Scratch::new(rows.len());
        for (state, out) in with_columns(states, rows, out) {
            state.write_ln_densities(rows, &mut at_one);
            let (r, ln_r) = (state.r(), state.r().ln());
            let (gain, loss) = (r.ln_1p() - ln_r, r.recip().ln_1p());
            simd::pass!(out, [rows.column(0), &at_one] => |eta, [y, at_one]| {
                at_one + times(y, eta + gain) + r * loss - (y + r) * softplus(eta - ln_r)
            });
        }
    }

    fn derivatives(&self, rows: Rows, eta: &[f64]) -> [Scratch; 2] {
        let (r, ln_r) = (self.r(), self.r().ln());
        let as_trials = [rows.column(0), &derived!([rows.column(0)] => |[y]| y + r)].concat();
        binomial::derivatives(
            Rows::from_columns(&as_trials, 2),
            &derived!([eta] => |[eta]| eta - ln_r),
        )
    }

    fn accumulate_dispersion(
        &self,
        (counts, (means, by_count)): &mut CountsAndMeans,
        rows: Rows,
        eta: &[f64],
        weights: &[f64],
    ) {
        let counted = derived!([weights, rows.column(0)] => |[w, y]| w.simd_gt(0.0).select(y, splat(y, f64::NAN)));
        let values = derived!([&counted, eta] => |[y, eta]| simd::exp(eta.max(-23.0).min(60.0)) * MAGNIFIED + y * 0.0);
        let scaled = derived!([&counted, weights] => |[y, w]| simd::observed(y, y * w));
        for (histogram, values, weights) in
            [(counts, &counted, weights), (means, &values, weights), (by_count, &values, &scaled)]
        {
            Histogram::add_to_each(std::slice::from_mut(histogram), values, weights.into());
        }
    }

    fn fit_dispersion(
        states: &[Self],
        seen: &[CountsAndMeans],
        constraints: &Constraints,
    ) -> Result<Vec<Self>> {
        fit_one(states, seen, constraints, |seen @ (counts, (_, by_count)), r| {
            let mean = by_count.total_weight() / counts.total_weight();
            // Zeros alone say nothing of r.
            if mean > 0.0 {
                best_shape(|r| slope_in_r(seen, r), r, (MOST_R_PER_MEAN * mean).min(1e300))
            } else {
                r
            }
        })
    }

    fn dispersion_gradient(&self, seen: &CountsAndMeans) -> Vec<f64> {
        vec![slope_in_r(seen, self.r())]
    }

    fn at(&self, eta: f64, _: f64) -> Option<Box<dyn Univariate>> {
        boxed(Self::from_mean(self.r(), eta.exp()))
    }
}

/// The responses over e^η.
fn ratios(rows: Rows, eta: &[f64]) -> Scratch {
    derived!([rows.column(0), eta] => |[y, eta]| (y * simd::exp(-eta)).max(f64::MIN_POSITIVE).min(1e300) + y * 0.0)
}

/// [`Response::write_from_link`], for a family in which e^η is a scale.
fn write_scaled<F: LogDensity>(states: &[&F], rows: Rows, out: &mut [f64]) {
    let mut at_one = Scratch::new(rows.len());
    for (state, out) in with_columns(states, rows, out) {
        state.write_ln_densities(ratios(rows, out)[..].into(), &mut at_one);
        // Below this η every ratio is at its cap, and the density must not grow again.
        simd::pass!(out, [&at_one] => |eta, [at_one]| at_one - eta.max(-1500.0) + eta * 0.0);
    }
}

/// The M-step of `states` that are fitted to residuals, in which the parameter `location` stays.
fn fit_residuals<F: Family>(
    states: &[F],
    seen: &[F::Statistic],
    constraints: &Constraints,
    location: &str,
) -> Result<Vec<F>> {
    let mut constraints = constraints.clone();
    constraints.held.extend((0..states.len()).map(|state| (location.to_owned(), state)));
    F::maximize_states(states, seen, &constraints)
}

fn slope_in_shape(ratios: &LogMoments, shape: f64) -> f64 {
    ratios.weight * (digamma_gap(shape) - crate::special::deviance(1.0, ratios.mean))
        - ratios.spread
}

impl Response for Gamma {
    type Dispersion = LogMoments;

    const DISPERSION: &[&str] = &["shape"];

    fn with_dispersion(values: &[f64]) -> Result<Self> {
        exactly(values).and_then(|[shape]| Self::new(shape, shape))
    }

    fn dispersion(&self) -> Vec<f64> {
        vec![self.shape()]
    }

    fn dispersion_for(sd: f64) -> Vec<f64> {
        vec![sd.powi(-2) + 0.5 * sd.recip().min(1.0)]
    }

    fn first_guess(rows: Rows) -> Scratch {
        logarithms(rows.column(0))
    }

    fn write_from_link(states: &[&Self], rows: Rows, out: &mut [f64]) {
        write_scaled(states, rows, out);
    }

    fn derivatives(&self, rows: Rows, eta: &[f64]) -> [Scratch; 2] {
        let shape = self.shape();
        let curvature = derived!([&ratios(rows, eta)] => |[ratio]| ratio * shape);
        [derived!([&curvature] => |[h]| h - shape), curvature]
    }

    fn accumulate_dispersion(
        &self,
        seen: &mut LogMoments,
        rows: Rows,
        eta: &[f64],
        weights: &[f64],
    ) {
        self.accumulate(seen, ratios(rows, eta)[..].into(), weights);
    }

    fn fit_dispersion(
        states: &[Self],
        seen: &[LogMoments],
        constraints: &Constraints,
    ) -> Result<Vec<Self>> {
        let most = relative_floor(constraints.floor(0), 1.0).powi(-2);
        fit_one(states, seen, constraints, |seen, shape| {
            best_shape(|shape| slope_in_shape(seen, shape), shape, most)
        })
    }

    fn dispersion_gradient(&self, seen: &LogMoments) -> Vec<f64> {
        vec![if seen.weight > 0.0 { slope_in_shape(seen, self.shape()) } else { 0.0 }]
    }

    fn at(&self, eta: f64, _: f64) -> Option<Box<dyn Univariate>> {
        boxed(Self::new(self.shape(), self.shape() * (-eta).exp()))
    }
}

/// The dispersion of a family that is fitted to its own `$residuals`, with its `$location` held.
macro_rules! dispersion_of_residuals {
    ($residuals:ident, without: $location:literal) => {
        type Dispersion = <Self as Family>::Statistic;

        fn accumulate_dispersion(
            &self,
            seen: &mut Self::Dispersion,
            rows: Rows,
            eta: &[f64],
            weights: &[f64],
        ) {
            self.accumulate(seen, $residuals(rows, eta)[..].into(), weights);
        }

        fn fit_dispersion(
            states: &[Self],
            seen: &[Self::Dispersion],
            constraints: &Constraints,
        ) -> Result<Vec<Self>> {
            fit_residuals(states, seen, constraints, $location)
        }

        fn dispersion_gradient(&self, seen: &Self::Dispersion) -> Vec<f64> {
            let slopes = self.parameters().into_iter().zip(self.gradient(seen).unwrap_or_default());
            slopes.filter(|(parameter, _)| parameter.name != $location).map(|pair| pair.1).collect()
        }
    };
}

impl Response for LogNormal {
    const DISPERSION: &[&str] = &["ln_sd"];
    const IS_CURVED: bool = false;

    fn with_dispersion(values: &[f64]) -> Result<Self> {
        exactly(values).and_then(|[ln_sd]| Self::new(0.0, ln_sd))
    }

    fn dispersion(&self) -> Vec<f64> {
        vec![self.ln_sd()]
    }

    fn dispersion_for(sd: f64) -> Vec<f64> {
        vec![sd]
    }

    fn unit(&self) -> f64 {
        self.ln_sd()
    }

    fn first_guess(rows: Rows) -> Scratch {
        logarithms(rows.column(0))
    }

    fn write_from_link(states: &[&Self], rows: Rows, out: &mut [f64]) {
        write_scaled(states, rows, out);
    }

    fn derivatives(&self, rows: Rows, eta: &[f64]) -> [Scratch; 2] {
        let precision = self.ln_sd().powi(-2);
        [
            derived!([rows.column(0), eta] => |[y, eta]| (simd::ln(y) - eta) * precision),
            Scratch::filled(rows.len(), precision),
        ]
    }

    dispersion_of_residuals!(ratios, without: "ln_mean");

    fn at(&self, eta: f64, _: f64) -> Option<Box<dyn Univariate>> {
        boxed(Self::new(eta, self.ln_sd()))
    }
}

impl Response for Weibull {
    const DISPERSION: &[&str] = &["shape"];

    fn with_dispersion(values: &[f64]) -> Result<Self> {
        exactly(values).and_then(|[shape]| Self::new(shape, 1.0))
    }

    fn dispersion(&self) -> Vec<f64> {
        vec![self.shape()]
    }

    /// The sd of the log is π / (shape √6).
    fn dispersion_for(sd: f64) -> Vec<f64> {
        vec![1.28 / sd]
    }

    fn unit(&self) -> f64 {
        self.shape().recip()
    }

    fn first_guess(rows: Rows) -> Scratch {
        logarithms(rows.column(0))
    }

    fn write_from_link(states: &[&Self], rows: Rows, out: &mut [f64]) {
        write_scaled(states, rows, out);
    }

    fn derivatives(&self, rows: Rows, eta: &[f64]) -> [Scratch; 2] {
        let shape = self.shape();
        let hazards = derived!([rows.column(0), eta] => |[y, eta]| simd::exp(((simd::ln(y) - eta) * shape).min(600.0)));
        [
            derived!([&hazards] => |[hazard]| (hazard - 1.0) * shape),
            derived!([&hazards] => |[hazard]| hazard * (shape * shape)),
        ]
    }

    dispersion_of_residuals!(ratios, without: "scale");

    fn at(&self, eta: f64, _: f64) -> Option<Box<dyn Univariate>> {
        boxed(Self::new(self.shape(), eta.exp()))
    }
}

fn residuals(rows: Rows, eta: &[f64]) -> Scratch {
    derived!([rows.column(0), eta] => |[y, eta]| y - eta)
}

impl Response for StudentT {
    const DISPERSION: &[&str] = &["df", "scale"];
    const IS_CURVED: bool = false;

    fn with_dispersion(values: &[f64]) -> Result<Self> {
        exactly(values).and_then(|[df, scale]| Self::new(df, 0.0, scale))
    }

    fn dispersion(&self) -> Vec<f64> {
        vec![self.df(), self.scale()]
    }

    fn dispersion_for(sd: f64) -> Vec<f64> {
        vec![5.0, 0.75 * sd]
    }

    fn unit(&self) -> f64 {
        self.scale()
    }

    fn first_guess(rows: Rows) -> Scratch {
        Scratch::copy_of(rows.column(0))
    }

    fn write_from_link(states: &[&Self], rows: Rows, out: &mut [f64]) {
        for (state, out) in with_columns(states, rows, out) {
            state.write_ln_densities(residuals(rows, out)[..].into(), out);
        }
    }

    /// The curvature is each row's expected precision, which makes this a step of EM.
    fn derivatives(&self, rows: Rows, eta: &[f64]) -> [Scratch; 2] {
        let (residuals, df, squared_unit) =
            (residuals(rows, eta), self.df(), self.df() * self.scale().powi(2));
        let precisions =
            derived!([&residuals] => |[x]| splat(x, df + 1.0) / x.mul_add(x, squared_unit));
        [derived!([&residuals, &precisions] => |[x, precision]| x * precision), precisions]
    }

    dispersion_of_residuals!(residuals, without: "location");

    fn at(&self, eta: f64, _: f64) -> Option<Box<dyn Univariate>> {
        boxed(Self::new(self.df(), eta, self.scale()))
    }
}

/// The weight, and the slope and the curvature of the log-likelihood in a beta's precision.
type PrecisionSums = [f64; 3];

impl Weighted for PrecisionSums {
    fn total_weight(&self) -> f64 {
        self[0]
    }
}

/// The mean of a beta at `eta`, and the rest of it to 1. Neither reaches 0.
fn mean_and_rest(eta: f64) -> [f64; 2] {
    [eta, -eta].map(|eta| logistic(eta.clamp(-200.0, 200.0)))
}

/// Ferrari and Cribari-Neto's (2004) beta regression.
impl Response for Beta {
    type Dispersion = PrecisionSums;

    const DISPERSION: &[&str] = &["precision"];

    fn with_dispersion(values: &[f64]) -> Result<Self> {
        exactly(values).and_then(|[precision]| Self::new(0.5 * precision, 0.5 * precision))
    }

    fn dispersion(&self) -> Vec<f64> {
        vec![self.a() + self.b()]
    }

    /// The variance of the logit is about 4 / precision.
    fn dispersion_for(sd: f64) -> Vec<f64> {
        vec![1.0 + 4.0 * sd.powi(-2)]
    }

    fn first_guess(rows: Rows) -> Scratch {
        derived!([rows.column(0)] => |[y]| simd::ln(y) - simd::ln_1p(-y))
    }

    fn write_from_link(states: &[&Self], rows: Rows, out: &mut [f64]) {
        for (state, out) in with_columns(states, rows, out) {
            for (eta, &y) in out.iter_mut().zip(rows.column(0)) {
                let [a, b] = mean_and_rest(*eta).map(|share| share * (state.a() + state.b()));
                *eta = Self::new(a, b).map_or(f64::NEG_INFINITY, |beta| beta.ln_pdf(y));
            }
        }
    }

    /// The curvature is the larger of the observed and the expected.
    fn derivatives(&self, rows: Rows, eta: &[f64]) -> [Scratch; 2] {
        let precision = self.a() + self.b();
        let (mut scores, mut curvatures) = (Self::first_guess(rows), Scratch::new(rows.len()));
        for ((score, curvature), &eta) in scores.iter_mut().zip(&mut *curvatures).zip(eta) {
            let [mean, rest] = mean_and_rest(eta);
            let [a, b] = [mean * precision, rest * precision];
            *score = a * rest * (*score - digamma(a) + digamma(b));
            let expected = (a * rest).powi(2) * (trigamma(a) + trigamma(b));
            *curvature = expected + (*score * (mean - rest)).max(0.0);
        }
        [scores, curvatures]
    }

    fn accumulate_dispersion(
        &self,
        [total, slope, curvature]: &mut PrecisionSums,
        rows: Rows,
        eta: &[f64],
        weights: &[f64],
    ) {
        let precision = self.a() + self.b();
        let of_whole = [digamma(precision), trigamma(precision)];
        for ((&y, &eta), &weight) in
            rows.column(0).iter().zip(eta).zip(weights).filter(|each| *each.1 > 0.0)
        {
            for (share, ln_value) in mean_and_rest(eta).into_iter().zip([y.ln(), (-y).ln_1p()]) {
                *slope += weight * share * (ln_value - digamma(share * precision) + of_whole[0]);
                *curvature += weight * share * (share * trigamma(share * precision) - of_whole[1]);
            }
            *total += weight;
        }
    }

    /// The peak of the function a ln x − b x that has the same slope and curvature (Minka, 2002).
    fn fit_dispersion(
        states: &[Self],
        seen: &[PrecisionSums],
        constraints: &Constraints,
    ) -> Result<Vec<Self>> {
        let most = 4.0 * relative_floor(constraints.floor(0), 0.25).powi(-2);
        fit_one(states, seen, constraints, |[_, slope, curvature], precision| {
            let divisor = (1.0 - slope / (precision * curvature)).clamp(0.25, 4.0);
            (precision / divisor).min(most.max(precision))
        })
    }

    fn dispersion_gradient(&self, [_, slope, _]: &PrecisionSums) -> Vec<f64> {
        vec![*slope]
    }

    fn at(&self, eta: f64, _: f64) -> Option<Box<dyn Univariate>> {
        let [a, b] = mean_and_rest(eta).map(|share| share * (self.a() + self.b()));
        boxed(Self::new(a, b))
    }
}

/// The angles less η, within half a turn of 0.
fn angles_from(rows: Rows, eta: &[f64]) -> Scratch {
    derived!([rows.column(0), eta] => |[y, eta]| {
        let angle = y - eta;
        (angle - (angle / TAU + 0.5).floor() * TAU).max(-TAU).min(TAU) + y * 0.0
    })
}

/// Implements [`Response`] for a family of angles, whose mean direction is η itself. No choice of north, or of
/// a predictor's origin, then changes the fit. `$pull` bounds the curvature, given the cosine of the residual.
macro_rules! angles {
    ($family:ident, $domain:expr, $for_sd:expr, $pull:expr) => {
        impl Response for $family {
            const DISPERSION: &[&str] = &["concentration"];
            const DOMAIN: Domain = $domain;
            const IS_CURVED: bool = false;

            fn with_dispersion(values: &[f64]) -> Result<Self> {
                exactly(values).and_then(|[concentration]| Self::new(0.0, concentration))
            }

            fn dispersion(&self) -> Vec<f64> {
                vec![self.concentration()]
            }

            fn dispersion_for(sd: f64) -> Vec<f64> {
                vec![$for_sd(sd)]
            }

            fn first_guess(rows: Rows) -> Scratch {
                Scratch::filled(rows.len(), 0.0)
            }

            fn write_from_link(states: &[&Self], rows: Rows, out: &mut [f64]) {
                for (state, out) in with_columns(states, rows, out) {
                    state.write_ln_densities(angles_from(rows, out)[..].into(), out);
                }
            }

            fn derivatives(&self, rows: Rows, eta: &[f64]) -> [Scratch; 2] {
                let [cosines, sines] = cosines_and_sines(&angles_from(rows, eta));
                // With no concentration at all, the line would have nothing to go by.
                let concentration = self.concentration().max(1e-12);
                let mut pulls = Scratch::copy_of(&cosines[..rows.len()]);
                pulls.iter_mut().for_each(|cosine| *cosine = $pull(concentration, *cosine));
                [derived!([&pulls, &sines[..rows.len()]] => |[pull, sine]| pull * sine), pulls]
            }

            dispersion_of_residuals!(angles_from, without: "mean");

            fn turn(&self, seen: &Self::Dispersion, floors: &[f64]) -> Option<(f64, Self)> {
                let limits = Constraints { floors: floors.to_vec(), ..Constraints::default() };
                let fit = Self::maximize_states(&[*self], &[*seen], &limits).ok()?.pop()?;
                Some((fit.mean(), Self::with_dispersion(&fit.dispersion()).ok()?))
            }

            fn at(&self, eta: f64, _: f64) -> Option<Box<dyn Univariate>> {
                boxed(Self::new(eta - TAU * (eta / TAU).round(), self.concentration()))
            }
        }
    };
}

angles!(VonMises, Domain::NonNegative, |sd: f64| sd.powi(-2), |kappa, _| kappa);
angles!(WrappedCauchy, Domain::Probability, |sd: f64| (-sd).exp(), |rho: f64, cosine: f64| 2.0
    * rho
    / ((1.0 - rho).powi(2) + 2.0 * rho * (1.0 - cosine)));
