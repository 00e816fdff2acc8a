//! Where to cut the line, so that quadrature sees all of some distributions.

use bda_core::Univariate;
use bda_core::numeric::integrate;
use bda_core::special::normal_cdf;

use crate::{Error, Result};

/// The normal scores of the quantiles that mark out each tail.
const SCORES: [f64; 7] = [2.0, 4.0, 6.5, 10.0, 16.0, 25.0, 37.0];
/// Out to this score, no panel of a power-law tail spans more than `WIDEST_RATIO`.
const FILLED_SCORE: f64 = 10.0;
const WIDEST_RATIO: f64 = 8.0;
/// The slack of a mark that only fills a gap, as a share of its distance. Others have less.
const FILLING_SLACK: f64 = 0.5;
/// The width of a panel in the log of x, where a power law is smooth.
const WIDEST_LOG_PANEL: f64 = 24.0;
/// Each value of a count is a separate term, and they must be few enough to add up.
const MOST_VALUES: f64 = 100_000.0;

/// A place to cut, and how far the cut may move to coincide with another.
pub(super) type Mark = (f64, f64);

#[derive(Debug, Clone, Default)]
pub(super) struct Mesh {
    pub(super) marks: Vec<Mark>,
    /// Stretches (lower, upper], disjoint and in order, that hold probability but are too short to
    /// integrate over: single values, and the last floats before a density becomes infinite.
    pub(super) jumps: Vec<(f64, f64)>,
}

impl Mesh {
    pub(super) fn new(distributions: &[&dyn Univariate]) -> Result<Self> {
        let mut mesh = Self::default();
        for &each in distributions {
            let values = single_values(each)?;
            mesh.jumps.extend(values.into_iter().map(|x| (x.next_down(), x)));
            if !each.is_discrete() {
                let (lower, upper) = each.support();
                mesh.mark_tail(each, lower, &|p| each.quantile(p));
                mesh.mark_tail(each, upper, &|p| each.upper_quantile(p));
                mesh.mark_peaks(each);
            }
        }
        mesh.jumps.sort_by(|a, b| a.0.total_cmp(&b.0));
        mesh.jumps.dedup_by(|next, kept| {
            let overlaps = next.0 < kept.1;
            if overlaps {
                kept.1 = kept.1.max(next.1);
            }
            overlaps
        });
        mesh.marks
            .extend(mesh.jumps.iter().flat_map(|&(lower, upper)| [(lower, 0.0), (upper, 0.0)]));
        Ok(mesh)
    }

    fn mark_tail(
        &mut self,
        distribution: &dyn Univariate,
        end: f64,
        quantile: &dyn Fn(f64) -> f64,
    ) {
        let ((lower, upper), median) = (distribution.support(), quantile(0.5));
        if end.is_finite() && distribution.ln_pdf(end) == f64::INFINITY {
            self.jumps.push(if end == lower {
                (end, end + sliver(end))
            } else {
                (end - sliver(end), end)
            });
        }
        let slack = |x: f64, step: f64| 0.4 * step.abs().min(x - lower).min(upper - x);
        self.marks.extend([
            (end, 0.0),
            (median, slack(median, quantile(normal_cdf(-SCORES[0])) - median)),
        ]);
        let mut last = median;
        for score in SCORES {
            let next = quantile(normal_cdf(-score)).clamp(-1e300, 1e300);
            self.marks.push((next, slack(next, next - last)));
            for pivot in [lower, median, upper] {
                if score <= FILLED_SCORE && pivot.is_finite() && pivot != last {
                    self.fill(pivot, last - pivot, next - pivot);
                }
            }
            last = next;
        }
    }

    /// Marks a geometric series between two offsets from `pivot`, which are on the same side of it.
    fn fill(&mut self, pivot: f64, from: f64, to: f64) {
        let mut distance = from.abs().min(to.abs()).max(sliver(pivot)) * WIDEST_RATIO;
        while distance < from.abs().max(to.abs()) {
            self.marks.push((pivot + distance.copysign(from), FILLING_SLACK * distance));
            distance *= WIDEST_RATIO;
        }
    }

    /// A density with several peaks may have one that is narrow, and between its quantiles.
    fn mark_peaks(&mut self, distribution: &dyn Univariate) {
        let points = distribution.turning_points();
        for pair in points.windows(2) {
            for step in 0..12 {
                let distance = (pair[1] - pair[0]) / 4f64.powi(step);
                let around = pair.iter().flat_map(|x| [x - distance, x + distance]);
                self.marks.extend(around.map(|x| (x, 0.3 * distance)));
            }
        }
    }

    /// The cuts in order, with `more` of them, and thinned where they crowd.
    pub(super) fn breaks(&self, more: impl Iterator<Item = Mark>) -> Vec<f64> {
        thinned(self.marks.iter().copied().chain(more).collect())
    }

    /// [`breaks`](Self::breaks) for the log of x, where far fewer are needed to reach 0.
    fn ln_breaks(&self, more: impl Iterator<Item = Mark>) -> Vec<f64> {
        let in_logs = |(x, slack): Mark| {
            let is_filling = slack >= FILLING_SLACK * x;
            (x.ln(), if is_filling { WIDEST_LOG_PANEL } else { slack / x })
        };
        let marks = self.marks.iter().copied().chain(more);
        thinned(marks.filter(|mark| mark.0 >= sliver(0.0)).map(in_logs).collect())
    }

    /// Whether the density starts at 0 and is infinite there, but nowhere else.
    pub(super) fn has_pole_at_zero(&self) -> bool {
        matches!(self.jumps[..], [(0.0, _)])
    }

    /// The density at `x`, leaving out the probability that lies in the jumps.
    pub(super) fn density(&self, distribution: &dyn Univariate, x: f64) -> f64 {
        let next = self.jumps.partition_point(|jump| jump.1 < x);
        let is_in_jump = self.jumps.get(next).is_some_and(|jump| jump.0 <= x);
        if is_in_jump || distribution.is_discrete() {
            0.0
        } else {
            finite_or_zero(distribution.pdf(x))
        }
    }

    /// The mean of `f`, which varies quickly only around `marks`.
    pub(super) fn expectation(
        &self,
        distribution: &dyn Univariate,
        f: &dyn Fn(f64) -> f64,
        marks: impl Iterator<Item = Mark>,
        tolerance: f64,
    ) -> f64 {
        let weighted =
            |weight: f64, x: f64| if weight > 0.0 { finite_or_zero(weight * f(x)) } else { 0.0 };
        let in_jump = |&jump: &(f64, f64)| weighted(mass(distribution, jump), jump.1);
        let density = |x: f64| self.density(distribution, x);
        let smooth = if self.has_pole_at_zero() {
            let integrand = |x: f64| weighted(x * density(x), x);
            integrate(|ln_x| integrand(ln_x.exp()), &self.ln_breaks(marks), tolerance)
        } else {
            integrate(|x| weighted(density(x), x), &self.breaks(marks), tolerance)
        };
        smooth.value + self.jumps.iter().map(in_jump).sum::<f64>()
    }
}

/// The relative error asked of each integral. The error reached is nearly always far smaller.
pub(super) const TOLERANCE: f64 = 1e-8;

fn thinned(mut marks: Vec<Mark>) -> Vec<f64> {
    marks.retain(|mark| mark.0.is_finite());
    marks.sort_by(|a, b| a.0.total_cmp(&b.0));
    marks.dedup_by(|(x, slack), (kept, _)| *x - *kept <= *slack);
    marks.into_iter().map(|mark| mark.0).collect()
}

/// The distance from `x` within which floats are too coarse for quadrature.
pub(super) fn sliver(x: f64) -> f64 {
    (1e-11 * x.abs()).max(1e-300)
}

/// A node that lands on a singularity stands for a single point, which has no weight.
fn finite_or_zero(value: f64) -> f64 {
    if value.is_finite() { value } else { 0.0 }
}

/// P(lower < X ≤ upper), from the tail that keeps its digits.
pub(super) fn mass(distribution: &dyn Univariate, (lower, upper): (f64, f64)) -> f64 {
    let below = distribution.cdf(lower);
    if below < 0.5 {
        distribution.cdf(upper) - below
    } else {
        distribution.sf(lower) - distribution.sf(upper)
    }
}

fn single_values(distribution: &dyn Univariate) -> Result<Vec<f64>> {
    if !distribution.is_discrete() {
        return Ok(distribution.atoms());
    }
    let (lower, upper) = (distribution.quantile(1e-30), distribution.upper_quantile(1e-30));
    if upper - lower < MOST_VALUES {
        return Ok((0..=(upper - lower) as u32).map(|step| lower + f64::from(step)).collect());
    }
    Err(Error::Invalid(format!(
        "a count from {lower} to {upper} has more than the {MOST_VALUES} values that can be compared"
    )))
}
