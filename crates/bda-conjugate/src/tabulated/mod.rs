//! A smooth density known at evenly spaced nodes.

mod peak;

use std::sync::OnceLock;

use bda_core::Univariate;
use bda_core::log_space::softmax;
use bda_core::numeric::{kronrod_rule, maximize};

pub(crate) use self::peak::{DEPTH, Peak, walk};

/// The log-density between nodes is the polynomial through this many of the nearest.
const STENCIL: usize = 8;
/// The step between the nodes of a table that will be interpolated, in sds.
pub(crate) const FINE_STEP: f64 = 0.5;
/// A moment is taken to be infinite if the last node holds more than this share of it.
const CUT_SHORT: f64 = 1e-4;

#[derive(Debug, Clone)]
pub(crate) struct Tabulated {
    first: f64,
    step: f64,
    /// The normalised log-density at each node.
    heights: Vec<f64>,
    /// The trapezoid rule's weights, which sum to 1.
    weights: Vec<f64>,
    ln_mass: f64,
    /// The integral of the interpolant up to each node.
    cumulative: OnceLock<Vec<f64>>,
}

impl Tabulated {
    pub(crate) fn new(first: f64, step: f64, mut heights: Vec<f64>) -> Self {
        let mut weights = heights.clone();
        let ln_mass = softmax(&mut weights) + step.ln();
        heights.iter_mut().for_each(|height| *height -= ln_mass);
        Self { first, step, heights, weights, ln_mass, cumulative: OnceLock::new() }
    }

    /// Tabulates `ln_density` at a `step` of so many sds, around its one peak, which is near `guess`.
    /// It bends on no wider scale than `widest`.
    pub(crate) fn around(
        guess: Peak,
        widest: f64,
        step: f64,
        ln_density: &dyn Fn(f64) -> f64,
    ) -> Self {
        let Peak { at, sd, .. } = guess.refit(&mut |x| ln_density(x), widest);
        Self::covering([at; 2], step * sd, ln_density)
    }

    /// Tabulates `ln_density` over all of `cover`, and on until it is negligible.
    pub(crate) fn covering(cover: [f64; 2], step: f64, ln_density: &dyn Fn(f64) -> f64) -> Self {
        let middle = cover[0].midpoint(cover[1]);
        let (first, heights) = walk(middle, step, cover, |x, _| ln_density(x), |height| *height);
        Self::new(first, step, heights)
    }

    /// The log of the integral of the density as it was given.
    pub(crate) fn ln_mass(&self) -> f64 {
        self.ln_mass
    }

    /// Each node, and its weight.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = (f64, f64)> {
        self.weights.iter().enumerate().map(|(index, weight)| (self.node(index), *weight))
    }

    fn node(&self, index: usize) -> f64 {
        self.first + self.step * index as f64
    }

    /// The probability from a node up to `x`, which is no further than the next.
    fn mass_from(&self, index: usize, x: f64) -> f64 {
        kronrod_rule(self.node(index), x).iter().map(|(x, weight)| weight * self.pdf(*x)).sum()
    }
}

impl Univariate for Tabulated {
    fn ln_pdf(&self, x: f64) -> f64 {
        let (place, len) = ((x - self.first) / self.step, self.heights.len());
        if !(0.0..=(len - 1) as f64).contains(&place) {
            return f64::NEG_INFINITY;
        }
        let width = STENCIL.min(len);
        let start = (place as usize + 1).saturating_sub(width / 2).min(len - width);
        // Newton's forward differences.
        let mut differences = [0.0; STENCIL];
        differences[..width].copy_from_slice(&self.heights[start..][..width]);
        let (mut sum, mut factor) = (0.0, 1.0);
        for order in 0..width {
            sum += factor * differences[0];
            factor *= (place - (start + order) as f64) / (order + 1) as f64;
            (1..width - order).for_each(|index| {
                differences[index - 1] = differences[index] - differences[index - 1]
            });
        }
        // Beside a cliff the polynomial swings, where the density is negligible anyway.
        let nearest = &self.heights[place as usize..len.min(place as usize + 2)];
        sum.min(nearest.iter().copied().fold(f64::NEG_INFINITY, f64::max) + 1.0)
    }

    fn cdf(&self, x: f64) -> f64 {
        let last = self.heights.len() - 1;
        let cumulative = self.cumulative.get_or_init(|| {
            let mut sums = vec![0.0];
            (0..last).for_each(|index| {
                sums.push(sums[index] + self.mass_from(index, self.node(index + 1)))
            });
            sums
        });
        match (x - self.first) / self.step {
            ..=0.0 => 0.0,
            place if place >= last as f64 => 1.0,
            place => {
                (cumulative[place as usize] + self.mass_from(place as usize, x)) / cumulative[last]
            }
        }
    }

    fn mean(&self) -> Option<f64> {
        Some(self.nodes().map(|(x, weight)| weight * x).sum())
    }

    fn variance(&self) -> Option<f64> {
        self.mean().map(|mean| self.nodes().map(|(x, weight)| weight * (x - mean).powi(2)).sum())
    }

    fn support(&self) -> (f64, f64) {
        (self.first, self.node(self.heights.len() - 1))
    }
}

/// The distribution of a positive number whose log is tabulated.
#[derive(Debug, Clone)]
pub(crate) struct LogTabulated(pub(crate) Tabulated);

impl LogTabulated {
    /// The mean of `f`, unless the table ends before that has converged.
    fn expectation(&self, f: impl Fn(f64) -> f64) -> Option<f64> {
        let terms: Vec<f64> = self.0.nodes().map(|(ln_x, weight)| weight * f(ln_x.exp())).collect();
        let sum: f64 = terms.iter().sum();
        (sum.is_finite() && terms[terms.len() - 1] <= CUT_SHORT * sum).then_some(sum)
    }
}

impl Univariate for LogTabulated {
    fn ln_pdf(&self, x: f64) -> f64 {
        if x <= 0.0 { f64::NEG_INFINITY } else { self.0.ln_pdf(x.ln()) - x.ln() }
    }

    fn cdf(&self, x: f64) -> f64 {
        if x <= 0.0 { 0.0 } else { self.0.cdf(x.ln()) }
    }

    fn quantile(&self, p: f64) -> f64 {
        self.0.quantile(p).exp()
    }

    fn upper_quantile(&self, p: f64) -> f64 {
        self.0.upper_quantile(p).exp()
    }

    fn mean(&self) -> Option<f64> {
        self.expectation(|x| x)
    }

    fn variance(&self) -> Option<f64> {
        self.mean().and_then(|mean| self.expectation(|x| (x - mean).powi(2)))
    }

    fn mode(&self) -> Option<f64> {
        let height = |(ln_x, weight): &(f64, f64)| weight.ln() - ln_x;
        let (near, _) = self.0.nodes().max_by(|a, b| height(a).total_cmp(&height(b)))?;
        let top =
            maximize(|ln_x| self.0.ln_pdf(ln_x) - ln_x, near - self.0.step, near + self.0.step);
        Some(top.at.exp())
    }

    fn support(&self) -> (f64, f64) {
        let (lower, upper) = self.0.support();
        (lower.exp(), upper.exp())
    }
}
