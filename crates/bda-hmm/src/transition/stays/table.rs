//! A distribution of counts as a table of logs, and its tail.

use bda_core::Univariate;

/// The most counts whose probabilities are tabulated.
const MAX_COUNTS: usize = 1 << 17;
/// Lengths that no stay in the data reaches are summed at strides of this share of their excess.
const STRIDE: f64 = 1.0 / 64.0;
/// A probability this many nats below another is lost in its rounding.
pub(super) const LOST: f64 = 37.0;

/// A distribution of counts from 0 on, in logs.
pub(super) struct Table {
    ln_pdf: Vec<f64>,
    /// ln P(X ≥ count). It has one more entry.
    ln_survival: Vec<f64>,
}

impl Table {
    /// The table that is exact as far as the count which `last` finds in its `ln_survival`, and that count.
    pub(super) fn until(
        counts: &dyn Univariate,
        last: impl Fn(&[f64]) -> Option<usize>,
    ) -> (Self, usize) {
        let mut ln_pdf = Vec::new();
        loop {
            let len = (2 * ln_pdf.len()).max(64);
            ln_pdf.extend((ln_pdf.len()..len).map(|count| counts.ln_pdf(count as f64)));
            let beyond = Some(counts.sf(len as f64 - 1.0)).filter(|&tail| tail > 1e-290);
            let mut ln_survival = vec![beyond.map_or(f64::NEG_INFINITY, f64::ln); len + 1];
            for count in (0..len).rev() {
                ln_survival[count] = ln_sum(ln_pdf[count], ln_survival[count + 1]);
            }
            // A tail that underflows is left out, which is right only far enough before it.
            let is_exact = |&count: &usize| {
                count < len && (beyond.is_some() || ln_pdf[len - 1] <= ln_survival[count] - LOST)
            };
            if let Some(count) =
                last(&ln_survival).filter(is_exact).or((len >= MAX_COUNTS).then_some(len - 1))
            {
                return (Self { ln_pdf, ln_survival }, count);
            }
        }
    }

    /// The logs of the probabilities that a stay which has reached `age` ends there, and goes on.
    pub(super) fn ln_hazard(&self, age: usize) -> [f64; 2] {
        match self.ln_survival[age] {
            f64::NEG_INFINITY => [0.0, f64::NEG_INFINITY],
            reached => [self.ln_pdf[age] - reached, self.ln_survival[age + 1] - reached],
        }
    }
}

/// The distribution of the counts above `last`, as counts and their shares. A long tail is summed by
/// the midpoint rule, so its cost is the logarithm of its length, and its error about a millionth.
pub(super) fn tail_beyond(counts: &dyn Univariate, last: usize) -> Vec<(f64, f64)> {
    let last = last as f64;
    let negligible = counts.sf(last) * (-LOST).exp();
    let mut points = Vec::new();
    let mut largest = f64::NEG_INFINITY;
    let mut next = last + 1.0;
    // A bell that lies wholly beyond is summed at one stride, which makes the rule all but exact.
    let bell = counts.sd().filter(|sd| counts.mean() > Some(next + 9.0 * sd));
    if bell.is_some() {
        next = next.max(counts.quantile((-LOST).exp()));
    }
    while next <= counts.support().1.min(1e15) {
        let half = (0.5 * bell.map_or(STRIDE * (next - last), |sd| 0.25 * sd)).floor();
        let stride = 2.0 * half + 1.0;
        let ln_mass = counts.ln_pdf(next + half) + stride.ln();
        largest = largest.max(ln_mass);
        if ln_mass <= largest - LOST && counts.sf(next) <= negligible {
            break;
        }
        points.push((next + half, ln_mass));
        next += stride;
    }
    if !largest.is_finite() {
        return vec![(last + 1.0, 1.0)];
    }
    points.iter_mut().for_each(|(_, mass)| *mass = (*mass - largest).exp());
    let total: f64 = points.iter().map(|(_, mass)| mass).sum();
    points.into_iter().map(|(count, mass)| (count, mass / total)).collect()
}

/// ln(eᵃ + eᵇ).
pub(super) fn ln_sum(a: f64, b: f64) -> f64 {
    let larger = a.max(b);
    let smaller = a.min(b);
    if smaller.is_finite() { larger + (smaller - larger).exp().ln_1p() } else { larger }
}
