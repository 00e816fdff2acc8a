//! Fewer members that stand for a mixture of many.

use super::model::{Member, Model};

/// The outer members of three lie this many sds from the mean. With less their variances would differ
/// too much, and with more their sum would ripple.
const REACH: f64 = 0.4;

/// The most sds by which a member may be from the next, if their sum is not to ripple.
const WIDEST_GAP: f64 = 1.2;

/// The weight and first moments of some members.
pub(super) struct Merged<'a> {
    model: &'a dyn Model,
    weight: f64,
    mean: f64,
    variance: f64,
    third: f64,
    /// About how much of the fourth cumulant comes from the mixing.
    fourth: f64,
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
        let fourth = average(&|[own, within]| {
            let square = (own - mean).powi(2);
            square * (square + 6.0 * within) + 3.0 * (within - variance) * (within + variance)
        });
        Self { model, weight, mean, variance, third, fourth }
    }

    /// One member or three, if by Edgeworth's series their cdf is then within `error`.
    pub(super) fn within(&self, error: f64) -> Option<Vec<(f64, Member)>> {
        let missed = self.third - self.model.third_moment([self.mean, self.variance]);
        let by_third = 0.067 * missed.abs() / self.variance.powf(1.5);
        let by_fourth = 0.023 * self.fourth.abs() / self.variance.powi(2);
        if by_third + by_fourth < error {
            return Some(vec![self.as_one()]);
        }
        self.as_three().filter(|_| by_fourth < error).map(Vec::from)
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

/// Evenly spaced `members`, each widened if need be to overlap the next. The weights are sharpened by
/// as much as that blurs them, so the mixture is the same to second order.
pub(super) fn overlapping(model: &dyn Model, members: &[(f64, Member)]) -> Vec<(f64, Member)> {
    let mut widened = members.to_vec();
    let mut lightest_first = Vec::from_iter(1..members.len().saturating_sub(1));
    lightest_first.sort_by(|a, b| members[*a].0.total_cmp(&members[*b].0));
    for index in lightest_first {
        let [[before, _], [mean, variance], [after, _]] =
            [index - 1, index, index + 1].map(|each| model.moments(members[each].1));
        let gaps = [(mean - before).abs(), (after - mean).abs()];
        // The weight that each neighbour gives up for a unit of added variance. It cannot give more than it has.
        let costs = gaps.map(|gap| members[index].0 / (gap * (gaps[0] + gaps[1])));
        let affordable = (widened[index - 1].0 / costs[0]).min(widened[index + 1].0 / costs[1]);
        let added = (gaps[0] * gaps[1] / WIDEST_GAP.powi(2) - variance).min(affordable);
        if added > 0.0 {
            widened[index].1 = model.with_moments([mean, variance + added]);
            for (neighbour, cost) in [index - 1, index + 1].into_iter().zip(costs) {
                widened[neighbour].0 -= cost * added;
                widened[index].0 += cost * added;
            }
        }
    }
    widened
}
