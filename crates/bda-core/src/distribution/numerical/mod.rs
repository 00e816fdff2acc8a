//! A distribution known only by an unnormalised log-density.

mod survey;
mod tail;

use std::fmt;
use std::sync::{Arc, OnceLock};

use self::survey::{Probe, Survey, survey};
use self::tail::PowerTail;
use super::domain::impossible;
use super::{Univariate, turning_points};
use crate::numeric::integrate;
use crate::{Error, Result, require};

/// A part this far below the largest, in the log, is 0 in an `f64`.
const UNDERFLOW: f64 = 745.0;
/// One this far below cannot change a sum.
const NEGLIGIBLE: f64 = 45.0;

/// The distribution with any given log-density on an interval, normalised by quadrature.
///
/// It copes with kinks, cliffs, several peaks, very narrow peaks, integrable singularities at the
/// ends and power-law tails. A narrow spike on top of a broader part leaves no trace nearby, so it
/// needs a [hint](Self::new_with_hints).
/// A log-density of NaN counts as a density of 0.
///
/// ```
/// use bda_core::Univariate;
/// use bda_core::distribution::Numerical;
///
/// // BDA3's triangular prior, after 437 girls in 980 births.
/// let prior = |p: f64| 0.5 + 5.0 * (1.0 - (p - 0.485).abs() / 0.1).max(0.0);
/// let ln_posterior = move |p: f64| prior(p).ln() + 437.0 * p.ln() + 543.0 * (1.0 - p).ln();
/// let posterior = Numerical::new(ln_posterior, 0.0, 1.0)?;
/// assert!((posterior.median() - 0.449_460).abs() < 1e-6);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Numerical {
    ln_density: Arc<dyn Fn(f64) -> f64 + Send + Sync>,
    support: (f64, f64),
    ln_normalizer: f64,
    survey: Arc<Survey>,
    tails: [PowerTail; 2],
    /// The probability below each probe, and above it. Each is summed from its own end.
    masses: Vec<(f64, f64)>,
    /// The probe beside the largest panel.
    bulk: f64,
    moments: OnceLock<(Option<f64>, Option<f64>)>,
}

impl Numerical {
    /// The distribution with density ∝ exp(`ln_density`) from `lower` to `upper`, which may be infinite.
    ///
    /// # Errors
    /// Unless `lower` is below `upper`, and the density's integral is positive and finite.
    pub fn new(
        ln_density: impl Fn(f64) -> f64 + Send + Sync + 'static,
        lower: f64,
        upper: f64,
    ) -> Result<Self> {
        Self::new_with_hints(ln_density, lower, upper, &[])
    }

    /// [`new`](Self::new), told of some points at which the density has a spike or a jump.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    pub fn new_with_hints(
        ln_density: impl Fn(f64) -> f64 + Send + Sync + 'static,
        lower: f64,
        upper: f64,
        hints: &[f64],
    ) -> Result<Self> {
        require::that(lower < upper, "the upper end", upper, "above the lower end")?;
        Self::build(Arc::new(move |x| ln_density(x).max(f64::NEG_INFINITY)), (lower, upper), hints)
    }

    fn build(
        ln_density: Arc<dyn Fn(f64) -> f64 + Send + Sync>,
        support: (f64, f64),
        hints: &[f64],
    ) -> Result<Self> {
        let fault = |what: &str| {
            Error::Invalid(format!("the density from {} to {} {what}", support.0, support.1))
        };
        let bounded =
            |x| Some(ln_density(x)).filter(|y| *y < f64::INFINITY).unwrap_or(f64::NEG_INFINITY);
        let survey = Arc::new(survey(&bounded, support, hints));
        let probes = &survey.probes;
        let sizes = probes.windows(2).map(|pair| (pair[0].0, ln_mass_bound(pair)));
        let largest = sizes.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|size| size.1.is_finite());
        let (bulk, ln_scale) =
            largest.ok_or_else(|| fault("is 0 or undefined wherever it was tried"))?;
        let overflows =
            probes.iter().filter(|(x, y)| *y == f64::NEG_INFINITY && ln_density(*x) > *y);
        let fit = |probe, end| PowerTail::fit(&bounded, probe, end, bulk, ln_scale - UNDERFLOW);
        let tails = fit(probes[0], support.0).zip(fit(probes[probes.len() - 1], support.1));
        // The density may be infinite at a few points, but not on a stretch.
        let tails =
            tails.filter(|_| overflows.count() <= hints.len() + survey.turning_points.len() + 1);
        let tails = tails.ok_or_else(|| fault("is improper: its integral is infinite"))?.into();
        let (masses, moments) = (Vec::new(), OnceLock::new());
        let scaled = Self {
            ln_density,
            support,
            ln_normalizer: ln_scale,
            survey,
            tails,
            masses,
            bulk,
            moments,
        };
        Some(scaled.normalized())
            .filter(|it| it.ln_normalizer.is_finite())
            .ok_or_else(|| fault("cannot be integrated"))
    }

    fn normalized(mut self) -> Self {
        let panels = self.panels().map(|panel| self.over(panel, &|_| 1.0));
        let parts: Vec<f64> =
            [self.tail_mass(0)].into_iter().chain(panels).chain([self.tail_mass(1)]).collect();
        let running = |sum: &mut f64, part: &f64| {
            *sum += part;
            Some(*sum)
        };
        let total: f64 = parts.iter().sum();
        let above: Vec<f64> = parts[1..].iter().rev().scan(0.0, running).collect();
        let both = parts.iter().scan(0.0, running).zip(above.into_iter().rev());
        self.masses = both.map(|(below, above)| (below / total, above / total)).collect();
        self.ln_normalizer += total.ln();
        self
    }

    /// The log of the integral of the density as it was given.
    pub fn ln_normalizer(&self) -> f64 {
        self.ln_normalizer
    }

    /// The mean of `f`, which must be smooth on the scale of the density, and have a mean.
    pub fn expectation(&self, f: impl Fn(f64) -> f64) -> f64 {
        let probes = &self.survey.probes;
        let ends = [probes[0].0, probes[probes.len() - 1].0].into_iter().enumerate();
        let tails = ends
            .filter(|(side, _)| self.tail_mass(*side) > 0.0)
            .map(|(side, x)| self.tail_mass(side) * f(x));
        // Most panels lie far out in the tails, where a look at their ends is enough.
        let size = |&(x, height): &Probe| {
            if height < self.ln_normalizer - UNDERFLOW { 0.0 } else { f(x).abs() }
        };
        let sizes: Vec<f64> = probes.iter().map(size).collect();
        let bound = |(panel, sizes): (_, &[f64])| ln_mass_bound(panel) + (sizes[0] + sizes[1]).ln();
        let bounds: Vec<f64> = self.panels().zip(sizes.windows(2)).map(bound).collect();
        let finite = bounds.iter().copied().filter(|bound| bound.is_finite());
        let least = finite.fold(f64::NEG_INFINITY, f64::max) - NEGLIGIBLE;
        let part = |(panel, bound)| if bound < least { 0.0 } else { self.over(panel, &f) };
        self.panels().zip(bounds).map(part).chain(tails).sum()
    }

    fn panels(&self) -> impl Iterator<Item = &[Probe]> {
        self.survey.probes.windows(2)
    }

    fn tail_mass(&self, side: usize) -> f64 {
        (self.tails[side].ln_mass - self.ln_normalizer).exp()
    }

    fn over(&self, panel: &[Probe], f: &dyn Fn(f64) -> f64) -> f64 {
        self.within(panel, [panel[0].0, panel[1].0], f)
    }

    /// The integral of `f` times the density, over a part of one panel.
    fn within(&self, panel: &[Probe], part: [f64; 2], f: &dyn Fn(f64) -> f64) -> f64 {
        if ln_mass_bound(panel) < self.ln_normalizer - UNDERFLOW {
            return 0.0;
        }
        // No rule can beat the rounding of the log-density, or of its argument.
        let [(left, left_height), (right, right_height)] = [panel[0], panel[1]];
        let slope = (right_height - left_height).abs().min(UNDERFLOW) / (right - left);
        let noise = left_height.max(right_height).abs() + slope * left.abs().max(right.abs());
        let integrand = |x| Some(self.pdf(x)).filter(|y| y.is_normal()).map_or(0.0, |y| y * f(x));
        integrate(integrand, &part, 1e-11 + 4.0 * f64::EPSILON * noise).value
    }

    /// The probability on one side of `x`: below it for side 0, and above it for side 1.
    fn mass_beyond(&self, x: f64, side: usize) -> f64 {
        let probes = &self.survey.probes;
        let next = probes.partition_point(|probe| probe.0 <= x);
        if x.is_nan() {
            return x;
        }
        if next == 0 || next == probes.len() {
            let own_side = usize::from(next > 0);
            let mass = self.tail_mass(own_side) * self.tails[own_side].share_beyond(x);
            return if side == own_side { mass } else { 1.0 - mass };
        }
        let panel = &probes[next - 1..=next];
        let (whole, part) =
            [(self.masses[next - 1].0, [panel[0].0, x]), (self.masses[next].1, [x, panel[1].0])]
                [side];
        (whole + self.within(panel, part, &|_| 1.0)).min(1.0)
    }

    fn moment(&self, centre: f64, order: i32) -> Option<f64> {
        let in_tail = |side: usize| match self.tail_mass(side) {
            0.0 => Some(0.0),
            mass => Some(mass * self.tails[side].moment(centre, order)?),
        };
        let tails = in_tail(0)? + in_tail(1)?;
        Some(
            tails
                + self
                    .panels()
                    .map(|panel| self.over(panel, &|x| (x - centre).powi(order)))
                    .sum::<f64>(),
        )
    }

    fn moments(&self) -> (Option<f64>, Option<f64>) {
        *self.moments.get_or_init(|| {
            let mean = self.moment(self.bulk, 1).map(|offset| self.bulk + offset);
            (mean, mean.and_then(|mean| self.moment(mean, 2)))
        })
    }
}

/// The most that a panel can hold, since the density is monotone across it.
fn ln_mass_bound(panel: &[Probe]) -> f64 {
    panel[0].1.max(panel[1].1) + (panel[1].0 - panel[0].0).ln()
}

impl Univariate for Numerical {
    fn ln_pdf(&self, x: f64) -> f64 {
        if !(x.is_finite() && self.support.0 <= x && x <= self.support.1) {
            return impossible(x);
        }
        let mut height = (self.ln_density)(x);
        // At an end, a formula such as 0 × ln 0 fails although the density has a limit.
        if height == f64::NEG_INFINITY && (x == self.support.0 || x == self.support.1) {
            height =
                (self.ln_density)(if x == self.support.0 { x.next_up() } else { x.next_down() });
        }
        height - self.ln_normalizer
    }

    fn cdf(&self, x: f64) -> f64 {
        self.mass_beyond(x, 0)
    }

    fn sf(&self, x: f64) -> f64 {
        self.mass_beyond(x, 1)
    }

    fn mean(&self) -> Option<f64> {
        self.moments().0
    }

    fn variance(&self) -> Option<f64> {
        self.moments().1
    }

    fn mode(&self) -> Option<f64> {
        turning_points::highest_point(self)
    }

    fn turning_points(&self) -> Vec<f64> {
        self.survey.turning_points.clone()
    }

    fn support(&self) -> (f64, f64) {
        self.support
    }
}

sample_through_draw!(Numerical);

impl fmt::Debug for Numerical {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Numerical")
            .field("support", &self.support)
            .field("ln_normalizer", &self.ln_normalizer)
            .finish_non_exhaustive()
    }
}
