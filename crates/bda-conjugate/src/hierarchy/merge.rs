//! Fewer members that stand for a mixture of many.

use super::model::{Member, Model};

/// The outer members of three lie this many sds from the mean. With less their variances would differ
/// too much, and with more their sum would ripple.
const REACH: f64 = 0.4;

/// The weight and first three moments of some members.
pub(super) struct Merged<'a> {
    model: &'a dyn Model,
    weight: f64,
    mean: f64,
    variance: f64,
    third: f64,
}

impl<'a> Merged<'a> {
    pub(super) fn new(model: &'a dyn Model, members: &[(f64, Member)]) -> Self {
        let weight: f64 = members.iter().map(|(weight, _)| weight).sum();
        let parts: Vec<_> =
            members.iter().map(|&(own, member)| (own / weight, model.moments(member))).collect();
        let average = |f: &dyn Fn([f64; 2]) -> f64| {
            parts.iter().map(|&(share, part)| share * f(part)).sum::<f64>()
        };
        let origin = parts[parts.len() / 2].1[0];
        let mean = origin + average(&|[own, _]| own - origin);
        let variance = average(&|[own, within]| within + (own - mean).powi(2));
        let third = average(&|[own, within]| {
            model.third_moment([own, within]) + (own - mean) * (3.0 * within + (own - mean).powi(2))
        });
        Self { model, weight, mean, variance, third }
    }

    /// The member with the same mean and variance.
    pub(super) fn as_one(&self) -> (f64, Member) {
        (self.weight, self.model.with_moments([self.mean, self.variance]))
    }

    /// Three members that also have the third moment, unless the mixture is too skewed for that.
    ///
    /// Their means and weights are those of the Gauss–Hermite rule, and their variances tilt.
    pub(super) fn as_three(&self) -> Option<[(f64, Member); 3]> {
        let step = REACH * self.variance.sqrt();
        let within = self.variance - step * step / 3.0;
        let parts = |tilt: f64| {
            [(1.0, -1.0), (4.0, 0.0), (1.0, 1.0)].map(|(sixths, side)| {
                (sixths / 6.0, [self.mean + side * step, within + side * tilt])
            })
        };
        let mut tilt = 0.0;
        for _ in 0..3 {
            let own: f64 = parts(tilt)
                .iter()
                .map(|&(share, part)| share * self.model.third_moment(part))
                .sum();
            tilt = (self.third - own) / step;
        }
        let is_mild = self.third.abs() < self.variance.powf(1.5) && tilt.abs() < 0.5 * within;
        is_mild.then(|| {
            parts(tilt).map(|(share, part)| (share * self.weight, self.model.with_moments(part)))
        })
    }
}
