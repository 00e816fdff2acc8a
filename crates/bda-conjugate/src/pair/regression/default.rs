//! The regression prior that is scaled to the data.

use bda_core::Rows;
use bda_core::family::{self, Moments, Regression, Triangle};

use super::RegressionPrior;
use super::prior::EXACT_FIT;
use crate::pair::pseudo_rows::PseudoRows;
use crate::pair::series::{self, Noise, ordinary_rows};
use crate::pair::spread::Spread;
use crate::pair::weak::{WEAK_COUNT, count_within, pooled, require_rows};
use crate::{Conjugate, DefaultPrior, Result};

/// A hundredth of a row on the pooled line, and one residual of a fifth of the pooled residuals.
impl DefaultPrior for RegressionPrior {
    fn weak(_: &Regression, pooled: &Triangle) -> Result<Self> {
        require_rows(pooled.weight())?;
        let (mut rows, weight) = (PseudoRows::from(pooled), pooled.weight());
        rows.require_independent_predictors()?;
        let last = rows.predictors();
        let left = if rows.explains(last, 1e3 * EXACT_FIT) {
            rows.factor.column(last).norm()
        } else {
            rows.residual()
        };
        let spread = Spread::weak(&Moments { weight, mean: rows.level(), squares: left * left });
        rows.factor *= (WEAK_COUNT / weight).sqrt();
        rows.factor[(last, last)] = spread.scale();
        let prior = Self { rows: PseudoRows { count: WEAK_COUNT, ..rows }, df: spread.df };
        prior.require_proper().map(|()| prior)
    }

    fn for_states(states: &[(&Regression, &Triangle)]) -> Result<Self> {
        let (mut rows, members) =
            (PseudoRows::from(&pooled(states)?), states.iter().map(|of| of.0));
        require_rows(rows.count)?;
        rows.require_independent_predictors()?;
        let count = count_within(members.clone().map(|own| {
            let slopes = own.coefficients().to_vec().into();
            rows.misfit(own.predict(rows.centre()), &slopes) / rows.count / own.sd().powi(2)
        }));
        let last = rows.predictors();
        rows.factor *= (count / rows.count).sqrt();
        rows.factor[(last, last)] = members.map(Regression::sd).fold(f64::INFINITY, f64::min);
        let prior = Self { rows: PseudoRows { count, ..rows }, df: 1.0 };
        prior.require_proper().map(|()| prior)
    }

    /// Those of the response that the predictors do not explain.
    fn outliers(rows: Rows) -> Vec<usize> {
        let mut outliers = series::outliers(rows.column(0));
        let ordinary = series::without_rows(rows, &outliers);
        if let Ok(line) = family::fit(&Regression::standard(rows.width() - 1), &ordinary) {
            let residual = |row| {
                let values: Vec<f64> = rows.row(row).collect();
                values[0] - line.predict(&values[1..])
            };
            let unexplained = series::outliers(&Vec::from_iter((0..rows.len()).map(residual)));
            outliers.retain(|row| unexplained.binary_search(row).is_ok());
        }
        outliers
    }

    fn for_series(family: &Regression, rows: Rows) -> Result<Self> {
        let rows = &ordinary_rows::<Self>(family, rows)?;
        let rows = Rows::from(rows);
        let mut prior = Self::weak_for(family, rows)?;
        let (spread, last) = (prior.spread(), prior.rows.predictors());
        let noise = Noise::of(rows.column(0), spread);
        prior.rows.factor *= (noise.count() / WEAK_COUNT).sqrt();
        prior.rows.factor[(last, last)] = spread.scale() * noise.stretch();
        prior.rows.count = noise.count();
        prior.df += noise.residuals;
        prior.require_proper().map(|()| prior)
    }
}
