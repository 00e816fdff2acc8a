//! Rows that split a total among outcomes: the kernel of the binomial and the multinomial.

use super::counts::{LARGE, deviance, ln_factorials, remainders, times_ln_share};
use super::{add_observed, derived, largest, or_impossible, splat, times, write_observed};
use crate::simd::{self, Scratch, prelude::*};

/// What the states share of a block of such rows.
pub(crate) struct Split<'a> {
    /// The sum of each row's observed counts. It is missing where the row is.
    totals: &'a [f64],
    counts: &'a [&'a [f64]],
    /// The log of the multinomial coefficient or, where the total is large, the log-probability
    /// that the row has under its own proportions.
    constants: Scratch,
    any_large: bool,
}

impl<'a> Split<'a> {
    pub(crate) fn new(totals: &'a [f64], counts: &'a [&'a [f64]]) -> Self {
        let any_large = largest(totals) >= LARGE;
        let mut constants = first_less_rest(totals, counts, ln_factorials);
        if any_large {
            let peaks = first_less_rest(totals, counts, remainders);
            constants = derived!([totals, &peaks, &constants] => |[n, peak, plain]| {
                n.simd_ge(LARGE).select(or_impossible(peak), plain)
            });
        }
        Self { totals, counts, constants, any_large }
    }

    /// Writes each row's log-probability, given each outcome's probability and its logarithm. A block
    /// with gaps needs `shares`: the probability of each row's observed outcomes together.
    pub(crate) fn write_ln_densities(
        &self,
        [chances, ln_chances]: [&[f64]; 2],
        shares: Option<&[f64]>,
        out: &mut [f64],
    ) {
        write_observed!(out, [self.totals, &self.constants] => |[_, constant]| constant);
        let scaled = shares.map(|shares| {
            add_observed!(out, [self.totals, shares] => |[n, share]| {
                n.simd_ge(LARGE).select(splat(n, 0.0), -n * simd::ln(share))
            });
            derived!([self.totals, shares] => |[n, share]| n / share)
        });
        let scaled = scaled.as_deref().unwrap_or(self.totals);
        for ((counts, &p), &ln_p) in self.counts.iter().zip(chances).zip(ln_chances) {
            if self.any_large {
                add_observed!(out, [self.totals, scaled, counts] => |[n, scaled, x]| {
                    let careful = simd::observed(x, or_impossible(-deviance(x, scaled * p)));
                    n.simd_ge(LARGE).select(careful, times(x, splat(x, ln_p)))
                });
            } else {
                add_observed!(out, [self.totals, counts] => |[_, x]| times(x, splat(x, ln_p)));
            }
        }
    }

    /// The log of each row's multinomial coefficient.
    pub(crate) fn into_ln_coefficients(mut self) -> Scratch {
        for counts in self.counts.iter().filter(|_| self.any_large) {
            add_observed!(&mut self.constants, [counts, self.totals] => |[x, n]| {
                n.simd_ge(LARGE).select(-times_ln_share(x, n), splat(x, 0.0))
            });
        }
        self.constants
    }
}

/// f(total) − Σ f(count) in each row.
fn first_less_rest(totals: &[f64], counts: &[&[f64]], f: fn(&[f64]) -> Scratch) -> Scratch {
    let mut result = f(totals);
    for counts in counts {
        add_observed!(&mut result, [counts, &f(counts)] => |[_, term]| -term);
    }
    result
}
