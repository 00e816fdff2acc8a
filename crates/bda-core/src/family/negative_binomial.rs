//! The negative binomial family.

use super::delegate::{densities_of_one_state, draws_itself, exactly, fits_from};
use super::kernels::checks::require_counts;
use super::kernels::counts::{deviance, remainders, stirling_remainder};
use super::kernels::lookup::write_entries;
use super::kernels::{add_observed, derived, largest, or_impossible, splat, with_columns};
use super::shape::{best_shape, digamma_gap};
use super::statistics::Weighted;
use super::{Constraints, Domain, Family, Histogram, LogDensity, Parameter};
use crate::distribution::NegativeBinomial;
use crate::simd::{self, Scratch, prelude::*};
use crate::{Result, Rows, Univariate, special};

/// The log-probabilities of counts below this are tabulated for each block.
const TABULATED: f64 = 256.0;

/// r stops at this many times the mean, where the variance is a millionth above a Poisson's. Counts
/// that are not overdispersed would send it to ∞.
pub(super) const MOST_R_PER_MEAN: f64 = 1e6;

/// 1 − p, with the digits that a member made from its mean has.
fn failure_probability(state: &NegativeBinomial) -> f64 {
    state
        .mean()
        .filter(|_| state.p() > 0.5)
        .map_or(1.0 - state.p(), |mean| mean * state.p() / state.r())
}

/// The log-probabilities of the counts 0, 1, …, each from the one before.
fn table(state: &NegativeBinomial, counts: &[f64]) -> Scratch {
    let (r, q) = (state.r(), failure_probability(state));
    let mut table = derived!([counts] => |[x]| simd::ln((x - 1.0 + r) / x) + q.ln());
    table[0] = r * if q < 0.5 { (-q).ln_1p() } else { state.p().ln() };
    for count in 1..table.len() {
        table[count] += table[count - 1];
    }
    table
}

/// Adds the log-probabilities of large counts, as those of a binomial in saddle-point form.
fn add_large(state: &NegativeBinomial, counts: &[f64], remainders: &[f64], out: &mut [f64]) {
    let (r, p, q) = (state.r(), state.p(), failure_probability(state));
    let constant = special::ln_poisson(r, r) + r.ln();
    add_observed!(out, [counts, remainders] => |[x, remainder]| {
        let n = x + r;
        let fall = deviance(splat(x, r), n * p) + deviance(x, n * q);
        or_impossible(stirling_remainder(n) - simd::ln(n) - remainder - fall + constant)
    });
}

impl LogDensity for NegativeBinomial {
    densities_of_one_state!();

    fn check(&self, rows: Rows) -> Result<()> {
        require_counts(rows, 0)
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        let counts = rows.column(0);
        let small = derived!([counts] => |[x]| x.simd_lt(TABULATED).select(x, splat(x, f64::NAN)));
        let range: Vec<_> = (0..=largest(&small).max(0.0) as u32).map(f64::from).collect();
        for (state, out) in with_columns(states, rows, out) {
            write_entries(&table(state, &range), &small, out);
        }
        if largest(counts) >= TABULATED {
            let large =
                derived!([counts] => |[x]| x.simd_ge(TABULATED).select(x, splat(x, f64::NAN)));
            let remainders = remainders(&large);
            with_columns(states, rows, out)
                .for_each(|(state, out)| add_large(state, &large, &remainders, out));
        }
    }
}

impl Family for NegativeBinomial {
    type Statistic = Histogram;

    fits_from!(fit, shareable: ["r"]);

    fn empty_statistic(&self) -> Histogram {
        Histogram::default()
    }

    fn accumulate_states(_: &[Self], statistics: &mut [Histogram], rows: Rows, weights: Rows) {
        Histogram::add_to_each(statistics, rows.column(0), weights);
    }

    fn gradient(&self, histogram: &Histogram) -> Option<Vec<f64>> {
        let sample = Sample::new(histogram, self.p(), true);
        let by_p = self.r() / self.p() - special::x_over_y(sample.mean, failure_probability(self));
        Some(vec![sample.slope(self.r()), sample.weight * by_p])
    }

    fn parameters(&self) -> Vec<Parameter> {
        vec![
            Parameter::positive("r", self.r()),
            Parameter::new("p", [self.p()], Domain::Probability),
        ]
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        let [r, p] = exactly(values)?;
        Self::new(r, p)
    }

    draws_itself!();
}

/// One state's counts, and its p if that is not to be fitted.
struct Sample {
    points: Vec<(f64, f64)>,
    weight: f64,
    mean: f64,
    held_p: Option<f64>,
}

impl Sample {
    fn new(histogram: &Histogram, p: f64, holds_p: bool) -> Self {
        let (points, weight): (Vec<_>, _) =
            (histogram.points().collect(), histogram.total_weight());
        let mean = points.iter().map(|(count, share)| count * (share / weight)).sum();
        Self { points, weight, mean, held_p: (holds_p || weight <= 0.0).then_some(p) }
    }

    /// The slope of the log-likelihood in r, with a free p at its best. It is Σ w ψ(x + r) and so
    /// on, written so that nothing cancels as r grows.
    fn slope(&self, r: f64) -> f64 {
        let centre = self.mean + r;
        let term = |&(x, w): &(f64, f64)| {
            w * (special::deviance(centre, x + r) / centre + digamma_gap(x + r))
        };
        let off = self.held_p.map_or(0.0, |p| p.ln() + (self.mean / r).ln_1p());
        self.weight * (digamma_gap(r) + off) - self.points.iter().map(term).sum::<f64>()
    }

    /// It stays under 1 where any count is above 0, or rounding would make those rows impossible.
    fn best_p(&self, r: f64) -> f64 {
        let most = if self.mean > 0.0 { 1f64.next_down() } else { 1.0 };
        self.held_p.unwrap_or((r / (r + self.mean)).min(most))
    }
}

fn fit(
    states: &[NegativeBinomial],
    histograms: &[Histogram],
    constraints: &Constraints,
) -> Vec<Result<NegativeBinomial>> {
    let sample = |k: usize| Sample::new(&histograms[k], states[k].p(), constraints.holds("p", k));
    let samples: Vec<_> = (0..states.len()).map(sample).collect();
    let mut rs: Vec<_> = states.iter().map(NegativeBinomial::r).collect();
    for group in constraints.groups("r", states.len()) {
        let samples = &samples[group.clone()];
        // Zeros alone say nothing of r.
        let mean = samples.iter().map(|sample| sample.mean).fold(0.0, f64::max);
        if mean > 0.0 {
            let slope = |r| samples.iter().map(|sample| sample.slope(r)).sum();
            let r = best_shape(slope, rs[group.start], (MOST_R_PER_MEAN * mean).min(1e300));
            rs[group].fill(r);
        }
    }
    rs.into_iter()
        .zip(&samples)
        .map(|(r, sample)| NegativeBinomial::new(r, sample.best_p(r)))
        .collect()
}
