//! Counts and waiting times on a scale where their noise is nearly normal, and so can be whitened.

use bda_conjugate::named::{FamilyName, Sample};

/// Counts that are mostly smaller than this are far from normal on any scale.
const SMALL_COUNT: f64 = 4.0;
/// Anscombe's offset.
const OFFSET: f64 = 0.375;

/// A series after its variance-stabilising transformation.
pub(super) struct Stabilised {
    pub(super) values: Vec<f64>,
    /// What the change of variable adds to each row's log-density.
    pub(super) ln_jacobians: Vec<f64>,
}

impl Stabilised {
    /// Square roots of rates, arcsines of proportions or logs of times, if the `sample` suits one.
    pub(super) fn of(sample: &Sample) -> Option<Self> {
        // From a row: its value on the new scale, the derivative, and whether it is nearly normal.
        let transform: fn(f64, f64) -> (f64, f64, bool) = match sample.family {
            FamilyName::Poisson | FamilyName::NegativeBinomial => |count, exposure| {
                let root = ((count + OFFSET) / exposure).sqrt();
                (root, 0.5 / (root * exposure), count >= SMALL_COUNT)
            },
            FamilyName::Binomial => |successes, trials| {
                let [yes, no] = [successes, trials - successes].map(|n| (n + OFFSET).sqrt());
                (yes.atan2(no), 0.5 / (yes * no), successes.min(trials - successes) >= SMALL_COUNT)
            },
            FamilyName::Exponential => |time, _| (time.ln(), time.recip(), true),
            _ => return None,
        };
        let rows = sample.rows();
        let mut all = Self { values: Vec::new(), ln_jacobians: Vec::new() };
        let mut majority = 0;
        for (&value, &size) in rows.column(0).iter().zip(rows.column(rows.width() - 1)) {
            let (value, derivative, is_normal) = transform(value, size);
            let is_observed = value.is_finite() && size > 0.0;
            all.values.push(if is_observed { value } else { f64::NAN });
            all.ln_jacobians.push(if is_observed { derivative.ln() } else { 0.0 });
            majority += i64::from(is_observed) * if is_normal { 1 } else { -1 };
        }
        (majority > 0).then_some(all)
    }
}
