//! The prior that is scaled to the data.

use bda_core::Rows;
use bda_core::distribution::MultivariateNormal;
use bda_core::family::{Moments, Scatter};
use nalgebra::{DMatrix, DVector};

use super::MultivariateNormalPrior;
use crate::pair::noise::Noise;
use crate::pair::pseudo_rows::PseudoRows;
use crate::pair::spread::Spread;
use crate::pair::weak::{WEAK_COUNT, count_within, pooled, require_rows};
use crate::{Conjugate, DefaultPrior, Result};

/// Each column as under [`NormalPrior`](crate::NormalPrior)'s default, with no correlation.
impl DefaultPrior for MultivariateNormalPrior {
    fn weak(_: &MultivariateNormal, pooled: &Scatter) -> Result<Self> {
        require_rows(pooled.weight())?;
        let (mean, weight) = (pooled.mean(), pooled.weight());
        let scale = |mean, squares| Spread::weak(&Moments { weight, mean, squares }).scale();
        let factor = DMatrix::from_diagonal(&mean.zip_map(&pooled.scatter().diagonal(), scale));
        let prior =
            Self { df: mean.len() as f64, rows: PseudoRows { count: WEAK_COUNT, mean, factor } };
        prior.require_proper().map(|()| prior)
    }

    fn for_states(states: &[(&MultivariateNormal, &Scatter)]) -> Result<Self> {
        let mean = pooled(states)?.mean();
        let identity = DMatrix::identity(mean.len(), mean.len());
        let (mut sds, mut distances) = (DVector::repeat(mean.len(), f64::INFINITY), Vec::new());
        for (member, _) in states {
            let whitening = member.cholesky().solve_lower_triangular_unchecked(&identity);
            distances.push((&whitening * (member.mean() - &mean)).norm_squared());
            // Each column's sd given the others, so that a narrow oblique direction stays narrow.
            for (sd, column) in sds.iter_mut().zip(whitening.column_iter()) {
                *sd = sd.min(column.norm().recip());
            }
        }
        let (count, factor) = (count_within(distances.into_iter()), DMatrix::from_diagonal(&sds));
        let prior = Self { df: mean.len() as f64, rows: PseudoRows { count, mean, factor } };
        prior.require_proper().map(|()| prior)
    }

    fn for_series(family: &MultivariateNormal, rows: Rows) -> Result<Self> {
        let mut prior = Self::weak_for(family, rows)?;
        let noise_in = |column| Noise::of(rows.column(column), prior.column_spread(column));
        let noises: Vec<Noise> = (0..rows.width()).map(noise_in).collect();
        // The columns share one count and one df, so each is set by the column that needs it most.
        let residuals = noises.iter().map(|noise| noise.residuals).fold(0.0, f64::max);
        for (column, noise) in noises.into_iter().enumerate() {
            prior.rows.factor[(column, column)] *= Noise { residuals, ..noise }.stretch();
            prior.rows.count = prior.rows.count.min(noise.count());
        }
        prior.df += residuals;
        prior.require_proper().map(|()| prior)
    }
}
