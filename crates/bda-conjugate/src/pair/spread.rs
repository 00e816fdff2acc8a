//! The scaled inverse chi-squared distribution of a variance, which every normal pair shares.

use std::f64::consts::{PI, TAU};

use bda_core::distribution::{Gamma, InverseGamma, SquareRoot, StudentT};
use bda_core::family::Moments;
use bda_core::special::{digamma, ln_rising};
use bda_core::{Univariate, require, simd};
use rand::Rng;

use super::gamma::{gamma_divergence, ln_gamma_evidence};
use super::lanes;
use super::weak::WEAK_SPREAD;
use crate::Result;

/// A drawn sd stays within this factor of the scale, so that its square does not overflow.
const FARTHEST_DRAW: f64 = 1e50;

/// What `df` residuals whose `squares` sum to so much say of their variance.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Spread {
    pub df: f64,
    pub squares: f64,
}

impl Spread {
    /// `df` residuals of size `sd`. The `df` may be as low as minus the number of `locations`, which
    /// is the reference prior.
    pub(super) fn new(df: f64, sd: f64, locations: usize) -> Result<Self> {
        let least = -(locations as f64);
        require::that(
            df >= least && df.is_finite(),
            "df",
            df,
            "finite, and no less than the reference prior's",
        )?;
        let squares = df.abs() * require::non_negative("sd", sd)? * sd;
        require::that(squares.is_finite(), "sd", sd, "small enough to square")?;
        Ok(Self { df, squares })
    }

    /// One residual, scaled to the `pooled` rows: to their spread, or to their size if they have none.
    pub(super) fn weak(pooled: &Moments) -> Self {
        let scales = [(pooled.squares / pooled.weight).sqrt(), pooled.mean.abs()];
        let scale = scales.into_iter().find(|&scale| scale > 0.0).unwrap_or(1.0);
        Self { df: 1.0, squares: (WEAK_SPREAD * scale).powi(2) }
    }

    /// What it needs in order to be proper.
    pub(super) fn needs(self) -> [(bool, &'static str); 2] {
        [
            (self.df > 0.0, "it needs more rows, or a proper prior"),
            (
                self.squares > 0.0,
                "the rows have no spread about the fit, so it needs a proper prior",
            ),
        ]
    }

    /// The residuals' root mean square.
    pub(super) fn scale(self) -> f64 {
        if self.df == 0.0 { 0.0 } else { (self.squares / self.df.abs()).sqrt() }
    }

    /// The [`scale`](Self::scale), as it would have been typed if that gives the same squares.
    pub(super) fn typed_scale(self) -> f64 {
        let typed: f64 = format!("{:.14e}", self.scale()).parse().unwrap_or(f64::NAN);
        if self.df.abs() * typed * typed == self.squares { typed } else { self.scale() }
    }

    /// The shape and rate of the precision's gamma distribution.
    fn precision(self) -> (f64, f64) {
        (0.5 * self.df, 0.5 * self.squares)
    }

    pub(super) fn variance(self) -> Result<InverseGamma> {
        Ok(InverseGamma::new(0.5 * self.df, 0.5 * self.squares)?)
    }

    pub(super) fn sd(self) -> Result<SquareRoot<InverseGamma>> {
        Ok(SquareRoot::new(self.variance()?)?)
    }

    /// The distribution of `location` plus normal noise of `multiple` times the variance.
    pub(super) fn student(self, location: f64, multiple: f64) -> Result<StudentT> {
        Ok(StudentT::new(self.df, location, self.scale() * multiple.sqrt())?)
    }

    /// The log-density of the variance `sd`², unnormalised if need be.
    pub(super) fn ln_pdf(self, sd: f64) -> f64 {
        let kernel = || -(self.df + 2.0) * sd.ln() - 0.5 * self.squares / (sd * sd);
        self.variance().map_or_else(|_| kernel(), |variance| variance.ln_pdf(sd * sd))
    }

    /// The sd at the joint mode of the variance and of so many `locations`.
    pub(super) fn mode(self, locations: usize) -> f64 {
        (self.squares / (self.df + 2.0 + locations as f64)).sqrt()
    }

    /// The mean of the sd, or the scale if that is infinite.
    pub(super) fn mean(self) -> f64 {
        if self.df <= 1.0 {
            return self.scale();
        }
        (0.5 * self.squares).sqrt() * (-ln_rising(0.5 * (self.df - 1.0), 0.5)).exp()
    }

    pub(super) fn draw(self, rng: &mut dyn Rng) -> Result<f64> {
        let relative_precision = Gamma::new(0.5 * self.df, 0.5 * self.df)?.draw(rng);
        Ok(self.scale() * relative_precision.sqrt().recip().min(FARTHEST_DRAW))
    }

    /// The log-density of `rows` more residuals, which bring the squares to those of `after`.
    pub(super) fn ln_evidence(self, rows: f64, after: Self) -> f64 {
        let added = (after.squares - self.squares).max(0.0);
        ln_gamma_evidence(self.precision(), 0.5 * rows, 0.5 * added) - 0.5 * rows * TAU.ln()
    }

    /// E ln(1 / sd), less its value at the scale.
    pub(super) fn expected_ln_shortfall(self) -> f64 {
        0.5 * (digamma(0.5 * self.df) - (0.5 * self.df).ln())
    }

    pub(super) fn kl_divergence(self, prior: Self) -> f64 {
        gamma_divergence(self.precision(), prior.precision())
    }
}

/// Adds the Student-t log-density of one more residual, which adds `added` to `squares`. The
/// variance of a new row is that of the noise over `certainty`.
pub(super) fn add_ln_students([df, squares, added, certainty]: [&[f64]; 4], out: &mut [f64]) {
    lanes::add_pass!(out, [df, squares, certainty] => |[df, squares, certainty]| {
        let (square, rest) = lanes::half_rising(df * 0.5);
        simd::ln(square * certainty / (squares * PI)) * 0.5 + rest
    });
    lanes::add_pass!(out, [df, squares, added] => |[df, squares, added]| {
        (df + 1.0) * simd::ln_1p(added / squares) * -0.5
    });
}
