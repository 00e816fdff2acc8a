//! The prior that is scaled to the data.

use std::collections::BTreeSet;
use std::f64::consts::FRAC_1_SQRT_2;

use bda_core::Rows;
use bda_core::distribution::MultivariateNormal;
use bda_core::family::{Moments, Scatter};
use nalgebra::{DMatrix, DVector};

use super::MultivariateNormalPrior;
use crate::pair::pseudo_rows::PseudoRows;
use crate::pair::series::{self, Noise, Steps, ordinary_rows};
use crate::pair::spread::Spread;
use crate::pair::weak::{WEAK_COUNT, WEAK_SPREAD, count_within, pooled, require_rows};
use crate::{Conjugate, DefaultPrior, Result};

/// The steps in each of the stretches whose noise is compared.
const STEPS_PER_STRETCH: usize = 10;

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
        let members = states.iter().map(|(member, _)| *member);
        let distance = |member: &MultivariateNormal| {
            member
                .cholesky()
                .solve_lower_triangular_unchecked(&(member.mean() - &mean))
                .norm_squared()
        };
        let count = count_within(members.clone().map(distance));
        let factor = DMatrix::from_diagonal(&narrowest_sds(members));
        let prior = Self { df: mean.len() as f64, rows: PseudoRows { count, mean, factor } };
        prior.require_proper().map(|()| prior)
    }

    fn outliers(rows: Rows) -> Vec<usize> {
        let in_column = |column| series::outliers(rows.column(column));
        Vec::from_iter(BTreeSet::from_iter((0..rows.width()).flat_map(in_column)))
    }

    /// A segment pays for each parameter that the prior leaves open, and a covariance has so many
    /// that no shift could pay for them. So with more columns the prior is firmer: its means spread
    /// less widely, and its covariance is held at the noise's, as firmly as the noise is steady.
    fn for_series(family: &MultivariateNormal, rows: Rows) -> Result<Self> {
        let rows = &ordinary_rows::<Self>(family, rows)?;
        let (rows, width) = (Rows::from(rows), rows.ncols() as f64);
        let pooled = Self::weak_for(family, rows)?;
        let noise_in = |column| Noise::of(rows.column(column), pooled.column_spread(column));
        let noises: Vec<Noise> = (0..rows.width()).map(noise_in).collect();
        let sds = DVector::from_fn(rows.width(), |column, _| {
            noises[column].share * pooled.column_spread(column).scale() / WEAK_SPREAD
        });
        let steps = standard_steps(rows, &sds);
        let correlation = shrunk_correlation(rows, &steps, &sds);
        // The columns share one count and one df, so each is set by the column that needs it most.
        let for_ties = noises.iter().map(|noise| noise.residuals).fold(0.0, f64::max);
        let residuals = steady_residuals(&steps, &correlation)?.max(for_ties);
        let count = noises.iter().map(|noise| noise.count() / WEAK_COUNT).fold(1.0, f64::min)
            * WEAK_COUNT.powf((width - 1.0).max(1.0).sqrt().recip());
        let mut prior = Self::around(pooled.rows.mean, count, residuals, &correlation)?;
        prior.rows.factor *= DMatrix::from_diagonal(&sds);
        prior.require_proper().map(|()| prior)
    }
}

impl MultivariateNormalPrior {
    /// The prior whose covariance is worth a fraction of a row, and so many further `residuals`.
    fn around(
        mean: DVector<f64>,
        count: f64,
        residuals: f64,
        covariance: &DMatrix<f64>,
    ) -> Result<Self> {
        let df = mean.len() as f64 + residuals;
        Self::new(
            mean,
            count,
            df,
            covariance * (WEAK_SPREAD.powi(2) + df * residuals / (residuals + 1.0)),
        )
    }
}

/// The least sd that any of some `members` gives each column. It is given the other columns, so that a narrow
/// oblique direction stays narrow.
pub(super) fn narrowest_sds<'a>(
    members: impl Iterator<Item = &'a MultivariateNormal>,
) -> DVector<f64> {
    let sds = |member: &MultivariateNormal| {
        let identity = DMatrix::identity(member.dimension(), member.dimension());
        let whitening = member.cholesky().solve_lower_triangular_unchecked(&identity);
        DVector::from_fn(member.dimension(), |column, _| whitening.column(column).norm().recip())
    };
    members.map(sds).reduce(|least, each| least.inf(&each)).unwrap_or_else(|| DVector::zeros(0))
}

/// The step from each whole row to the next, scaled to have the covariance of a row over its `sds`.
fn standard_steps(rows: Rows, sds: &DVector<f64>) -> DMatrix<f64> {
    let whole: Vec<usize> =
        (0..rows.len()).filter(|&row| !rows.row(row).any(f64::is_nan)).collect();
    DMatrix::from_fn(whole.len().saturating_sub(1), rows.width(), |step, column| {
        let values = rows.column(column);
        (values[whole[step + 1]] - values[whole[step]]) / sds[column] * FRAC_1_SQRT_2
    })
}

/// The correlation of the `steps` that are noise in every column, drawn towards none if they are few.
fn shrunk_correlation(rows: Rows, steps: &DMatrix<f64>, sds: &DVector<f64>) -> DMatrix<f64> {
    let largest = |column| Steps::of(rows.column(column)).map_or(0.0, |steps| steps.largest);
    let bounds = sds.map_with_location(|column, _, sd| largest(column) / sd * FRAC_1_SQRT_2);
    let is_noise =
        |&step: &usize| steps.row(step).iter().zip(&bounds).all(|(x, most)| x.abs() <= *most);
    let noise = steps.select_rows(&Vec::from_iter((0..steps.nrows()).filter(is_noise)));
    let scatter = noise.tr_mul(&noise);
    let roots = scatter.diagonal().map(|squares| squares.sqrt().max(f64::MIN_POSITIVE.sqrt()));
    let kept = 1.0 - (noise.ncols() as f64 / noise.nrows() as f64).powi(2).clamp(1e-8, 1.0);
    scatter
        .map_with_location(|i, j, sum| if i == j { 1.0 } else { kept * sum / roots[i] / roots[j] })
}

/// How many residuals, up to d (d − 2) in d columns, give stretches of `steps` the greatest evidence.
fn steady_residuals(steps: &DMatrix<f64>, correlation: &DMatrix<f64>) -> Result<f64> {
    let width = steps.ncols();
    let most = (width * width.saturating_sub(2)).min(steps.nrows()) as f64;
    let prior = |residuals| {
        MultivariateNormalPrior::around(DVector::zeros(width), 1e12, residuals, correlation)
    };
    // Every other step, so that they are independent, and not a stretch's largest, which may be a change.
    let independent: Vec<usize> = (0..steps.nrows()).step_by(2).filter(|_| most > 0.0).collect();
    let summarize = |stretch: &[usize]| {
        let mut stretch = stretch.to_vec();
        stretch
            .sort_by(|a, b| steps.row(*b).norm_squared().total_cmp(&steps.row(*a).norm_squared()));
        prior(0.0)?.statistic(&steps.select_rows(&stretch[1..]))
    };
    let stretches: Vec<Scatter> =
        independent.chunks(STEPS_PER_STRETCH).map(summarize).collect::<Result<_>>()?;
    let mut best = (f64::NEG_INFINITY, 0.0);
    let ladder =
        std::iter::successors(Some(most), |last| Some(last / 2.0)).take_while(|each| *each >= 1.0);
    for residuals in ladder.chain([0.0]) {
        let prior = prior(residuals)?;
        let ln_evidence: f64 =
            stretches.iter().map(|each| prior.ln_statistic_evidence(each)).sum::<Result<_>>()?;
        if ln_evidence > best.0 {
            best = (ln_evidence, residuals);
        }
    }
    Ok(best.1)
}
