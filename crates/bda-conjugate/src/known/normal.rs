//! Normals with a known sd, or a known mean.

use bda_core::distribution::Normal;
use bda_core::family::{Moments, Parameter, exactly};
use bda_core::{Family, LogDensity, Result, Rows, Univariate};
use rand::Rng;
use serde::{Deserialize, Serialize};

/// Defines a normal family whose one parameter is the normal's `$free`-th.
macro_rules! partly_known_normal {
    ($(#[$doc:meta])* $name:ident, free: $free:literal, best: $best:expr) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(Normal);

        impl $name {
            /// The member with this mean and sd.
            ///
            /// # Errors
            /// Unless both are finite and `sd` is positive.
            pub fn new(mean: f64, sd: f64) -> Result<Self> {
                Normal::new(mean, sd).map(Self)
            }

            /// The distribution of a row.
            pub fn normal(&self) -> Normal {
                self.0
            }
        }

        impl LogDensity for $name {
            fn ln_density(&self, row: &[f64]) -> f64 {
                self.0.ln_density(row)
            }

            fn write_ln_densities(&self, rows: Rows, out: &mut [f64]) {
                self.0.write_ln_densities(rows, out);
            }
        }

        impl Family for $name {
            type Statistic = Moments;

            fn empty_statistic(&self) -> Moments {
                Moments::default()
            }

            fn accumulate(&self, statistic: &mut Moments, rows: Rows, weights: &[f64]) {
                self.0.accumulate(statistic, rows, weights);
            }

            fn maximize(&self, rows: &Moments) -> Result<Self> {
                bda_core::require::positive("the rows' weight", rows.weight)?;
                let best: fn(&Normal, &Moments) -> f64 = $best;
                self.with_parameters(&[best(&self.0, rows)])
            }

            fn parameters(&self) -> Vec<Parameter> {
                vec![self.0.parameters().remove($free)]
            }

            fn with_parameters(&self, values: &[f64]) -> Result<Self> {
                let mut both = [self.0.mean(), self.0.sd()];
                [both[$free]] = exactly(values)?;
                self.0.with_parameters(&both).map(Self)
            }

            fn draw_row(&self, rng: &mut dyn Rng, row: &mut [f64]) {
                self.0.draw_row(rng, row);
            }

            fn marginal(&self, response: usize, row: &[f64]) -> Option<Box<dyn Univariate>> {
                self.0.marginal(response, row)
            }
        }
    };
}

partly_known_normal! {
    /// A normal whose only parameter is its `mean`.
    KnownSd, free: 0, best: |_, rows| rows.mean
}

partly_known_normal! {
    /// A normal whose only parameter is its `sd`.
    KnownMean, free: 1, best: |normal, rows| (rows.squares_about(normal.mean()) / rows.weight).sqrt()
}
