//! A regression prior as a factor of a variational posterior.

use bda_core::family::Regression;

use super::RegressionPrior;
use crate::{Error, Expected, MeanField, Result};

impl MeanField for RegressionPrior {
    fn expected(&self) -> Result<Expected<Regression>> {
        let (spread, inverse) = (self.proper_spread()?, self.rows.inverse_design());
        let constant = spread.expected_ln_shortfall() - 0.5 / self.rows.count;
        let forms =
            (0..inverse.ncols()).map(|j| inverse.column(j).as_slice()[..=j].to_vec()).collect();
        let expected = Expected::new(self.central_member(spread.scale())?, constant);
        Ok(expected.with_squares(self.centre().to_vec(), forms))
    }

    fn kl_divergence(&self, prior: &Self) -> Result<f64> {
        if prior.rows.width() != self.rows.width() {
            return Err(Error::Invalid(
                "the two regressions differ in their number of predictors".into(),
            ));
        }
        let (spread, own, before) = (self.proper_spread()?, &self.rows, &prior.rows);
        let of_spread = spread.kl_divergence(prior.proper_spread()?);
        let trace = before.count * own.leverage(before.centre())
            + (before.design() * own.inverse_design()).norm_squared();
        let slopes = own.slopes();
        let misfit =
            before.misfit(own.height(&slopes, before.centre()), &slopes) / spread.scale().powi(2);
        let narrowing = own.ln_root_precision() - before.ln_root_precision();
        Ok(of_spread + narrowing + 0.5 * (trace - own.width() as f64 + misfit))
    }
}
