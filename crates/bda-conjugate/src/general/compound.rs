//! A predictive by quadrature.

use std::fmt::{self, Debug, Formatter};
use std::sync::Arc;

use bda_core::Univariate;
use bda_core::distribution::{Numerical, find_turning_points, highest_point};
use rand::Rng;

use crate::Result;

type Conditional = dyn Fn(f64) -> Option<Box<dyn Univariate>> + Send + Sync;

/// The distribution of a value whose own distribution depends on one uncertain parameter.
#[derive(Clone)]
pub struct Compound {
    parameter: Numerical,
    given: Arc<Conditional>,
    support: (f64, f64),
    is_discrete: bool,
}

impl Compound {
    pub(super) fn new<D: Univariate + 'static>(
        parameter: Numerical,
        given: impl Fn(f64) -> bda_core::Result<D> + Send + Sync + 'static,
    ) -> Result<Self> {
        let typical = given(parameter.median())?;
        let (lowest, highest) = parameter.support();
        let extremes =
            [lowest.next_up(), highest.next_down()].into_iter().filter_map(|at| given(at).ok());
        let widen = |(lower, upper): (f64, f64), each: D| {
            (lower.min(each.support().0), upper.max(each.support().1))
        };
        let (support, is_discrete) =
            (extremes.fold(typical.support(), widen), typical.is_discrete());
        let given = Arc::new(move |at| Some(Box::new(given(at).ok()?) as Box<dyn Univariate>));
        Ok(Self { parameter, given, support, is_discrete })
    }

    /// The mean of `f` over the parameter. Values that give no distribution, as the ends of its
    /// range may, count for nothing.
    fn average(&self, f: impl Fn(&dyn Univariate) -> f64) -> f64 {
        self.parameter.expectation(|at| (self.given)(at).map_or(0.0, |given| f(&given)))
    }
}

impl Univariate for Compound {
    fn ln_pdf(&self, x: f64) -> f64 {
        self.average(|given| given.pdf(x)).ln()
    }

    fn cdf(&self, x: f64) -> f64 {
        self.average(|given| given.cdf(x)).clamp(0.0, 1.0)
    }

    fn sf(&self, x: f64) -> f64 {
        self.average(|given| given.sf(x)).clamp(0.0, 1.0)
    }

    fn mean(&self) -> Option<f64> {
        Some(self.average(|given| given.mean().unwrap_or(f64::NAN))).filter(|mean| mean.is_finite())
    }

    fn variance(&self) -> Option<f64> {
        let mean = self.mean()?;
        let about_mean =
            |given: &dyn Univariate| Some(given.variance()? + (given.mean()? - mean).powi(2));
        Some(self.average(|given| about_mean(given).unwrap_or(f64::NAN)))
            .filter(|sum| sum.is_finite())
    }

    /// They are looked for around where the value lies at each peak and quantile of the parameter.
    fn turning_points(&self) -> Vec<f64> {
        let shares = [0.001, 0.05, 0.25, 0.5, 0.75, 0.95, 0.999];
        let parameters = shares
            .map(|p| self.parameter.quantile(p))
            .into_iter()
            .chain(self.parameter.turning_points());
        let givens = parameters.filter_map(|at| (self.given)(at));
        find_turning_points(
            self,
            givens.flat_map(|given| [0.02, 0.5, 0.98].map(|p| given.quantile(p))).collect(),
        )
    }

    fn mode(&self) -> Option<f64> {
        highest_point(self)
    }

    fn support(&self) -> (f64, f64) {
        self.support
    }

    fn is_discrete(&self) -> bool {
        self.is_discrete
    }

    fn draw(&self, rng: &mut dyn Rng) -> f64 {
        (self.given)(self.parameter.draw(rng)).map_or(f64::NAN, |given| given.draw(rng))
    }
}

impl Debug for Compound {
    fn fmt(&self, to: &mut Formatter) -> fmt::Result {
        to.debug_struct("Compound").field("parameter", &self.parameter).finish_non_exhaustive()
    }
}
