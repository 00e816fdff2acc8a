//! The prior as a factor of a variational posterior.

use bda_core::distribution::MultivariateNormal;
use nalgebra::DMatrix;

use super::MultivariateNormalPrior;
use crate::pair::spread::Spread;
use crate::{Conjugate, Expected, MeanField, Result};

impl MultivariateNormalPrior {
    /// How far the expected log-density is above that of the member with the expected precision.
    pub(super) fn expected_shortfall(&self) -> f64 {
        let shortfall =
            |each: Spread| each.expected_ln_shortfall() + 0.5 * (each.df / self.df).ln();
        self.conditional_spreads().map(shortfall).sum::<f64>()
            - 0.5 * self.dimension() / self.rows.count
    }
}

impl MeanField for MultivariateNormalPrior {
    fn expected(&self) -> Result<Expected<MultivariateNormal>> {
        Ok(Expected::new(self.member(self.df)?, self.expected_shortfall()))
    }

    fn kl_divergence(&self, prior: &Self) -> Result<f64> {
        self.require_proper().and(prior.require_proper())?;
        let (own, before, width) = (&self.rows, &prior.rows, self.rows.width());
        let whitened = |columns: &DMatrix<f64>| {
            own.factor.tr_solve_upper_triangular_unchecked(columns).norm_squared()
        };
        let (share, gap) = (before.count / own.count, &own.mean - &before.mean);
        let distance = whitened(&DMatrix::from_column_slice(width, 1, gap.as_slice()));
        let of_mean =
            self.dimension() * (share - 1.0 - share.ln()) + before.count * self.df * distance;
        let unit = |each: Spread| Spread { squares: 1.0, ..each };
        let pairs = self.conditional_spreads().zip(prior.conditional_spreads());
        let of_df: f64 = pairs.map(|(own, before)| unit(own).kl_divergence(unit(before))).sum();
        let of_scale = prior.df * (own.ln_determinant(width) - before.ln_determinant(width))
            + 0.5 * self.df * (whitened(&before.factor.transpose()) - self.dimension());
        Ok(0.5 * of_mean + of_df + of_scale)
    }
}
