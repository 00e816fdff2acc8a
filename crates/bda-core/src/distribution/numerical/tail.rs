//! The part of a density beyond the outermost probe, which is taken to follow a power law.

use super::survey::Probe;

/// A power this close to the limit of convergence is taken to be at it.
const MARGIN: f64 = 1e-6;

/// A stretch whose mass beyond a distance d from `pivot` is ∝ d^power. The pivot is the end of the
/// support if that is finite, and otherwise lies in the bulk.
#[derive(Debug, Clone, Copy)]
pub(super) struct PowerTail {
    pivot: f64,
    /// From the pivot to the outermost probe.
    offset: f64,
    power: f64,
    pub(super) ln_mass: f64,
}

impl PowerTail {
    /// The tail from `outermost` to `end`, or `None` if its mass is infinite. One that starts with a
    /// log-mass below `ln_floor` is empty.
    pub(super) fn fit(
        ln_density: &dyn Fn(f64) -> f64,
        outermost: Probe,
        end: f64,
        bulk: f64,
        ln_floor: f64,
    ) -> Option<Self> {
        let (pivot, inwards) = if end.is_finite() { (end, 2.0) } else { (bulk, 0.5) };
        let offset = outermost.0 - pivot;
        if outermost.1 + offset.abs().ln() < ln_floor {
            return Some(Self { pivot, offset, power: 1.0, ln_mass: f64::NEG_INFINITY });
        }
        let inner = pivot + inwards * offset;
        let slope = (ln_density(inner) - outermost.1) / ((inner - pivot) / offset).ln();
        let power = 1.0 + slope;
        let converges = if end.is_finite() { power > MARGIN } else { power < -MARGIN };
        let ln_mass = outermost.1 + offset.abs().ln() - power.abs().ln();
        converges.then_some(Self { pivot, offset, power, ln_mass })
    }

    /// The share of the tail's mass that lies beyond `x`.
    pub(super) fn share_beyond(&self, x: f64) -> f64 {
        ((x - self.pivot) / self.offset).max(0.0).powf(self.power).min(1.0)
    }

    /// The mean of (x − centre)^order within the tail, if it is finite.
    pub(super) fn moment(&self, centre: f64, order: i32) -> Option<f64> {
        let start = (self.pivot + self.offset - centre).powi(order);
        let remaining = -self.power - f64::from(order);
        if self.power > 0.0 {
            Some(start)
        } else {
            (remaining > MARGIN).then(|| start * -self.power / remaining)
        }
    }
}
