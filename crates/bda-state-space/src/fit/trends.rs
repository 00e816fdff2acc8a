//! First guesses for the local level and the local linear trend.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::likelihood::Likelihood;
use super::parameterisation::Guesses;
use crate::model::StateSpace;
use crate::{Error, Result};

/// The likelihood can have several peaks, but rarely more than this.
const MAX_PEAKS: usize = 3;

/// One column's variances: the observation's, then the level's, then the slope's if it has one.
type Variances = Vec<f64>;

/// Guesses for a model with `degree` states to a column: 1 for a level, 2 for a trend.
pub(super) fn guesses(likelihood: &Likelihood, degree: usize) -> Result<Guesses> {
    let columns = (0..likelihood.rows.width()).map(|column| peaks(likelihood, column, degree));
    let columns = columns.collect::<Result<Vec<_>>>()?;
    let correlation = correlation_of_changes(likelihood, degree);
    let mut choices: Vec<Vec<Variances>> = (0..columns.iter().map(Vec::len).max().unwrap_or(0))
        .map(|rank| {
            columns.iter().map(|peaks| peaks.get(rank).unwrap_or(&peaks[0]).clone()).collect()
        })
        .collect();
    if columns.len() > 1 {
        // Columns together can show a source of noise that none shows alone.
        let even = |peaks: &Vec<Variances>| vec![peaks[0].iter().sum::<f64>() / 3.0; degree + 1];
        choices.push(columns.iter().map(even).collect());
    }
    let models = choices.iter().map(|variances| guess(variances, &correlation));
    let scales = DVector::from_fn(columns.len(), |column, _| columns[column][0].iter().sum());
    Ok(Guesses { models: models.collect::<Result<_>>()?, scales })
}

/// The model with each column's `variances`. Its states are the levels and then the slopes.
fn guess(variances: &[Variances], correlation: &DMatrix<f64>) -> Result<StateSpace> {
    let width = variances.len();
    let size = width * (variances[0].len() - 1);
    let covariance = |source: usize, a: usize, b: usize| {
        variances[a][source].sqrt() * variances[b][source].sqrt() * correlation[(a, b)]
    };
    let state_noise = |a: usize, b: usize| {
        if a / width == b / width { covariance(1 + a / width, a % width, b % width) } else { 0.0 }
    };
    StateSpace::new(
        DMatrix::from_fn(size, size, |to, from| f64::from(from == to || from == to + width)),
        DMatrix::from_fn(size, size, state_noise),
        DMatrix::identity(width, size),
        DMatrix::from_fn(width, width, |a, b| covariance(0, a, b)),
    )
}

/// The highest local maxima of one column's likelihood, over a grid of the ratios of its variances.
fn peaks(likelihood: &Likelihood, column: usize, degree: usize) -> Result<Vec<Variances>> {
    let likelihood = likelihood.of_column(column);
    let unit = guess(&[vec![1.0; degree + 1]], &DMatrix::identity(1, 1))?;
    if likelihood.ln_likelihood(&unit).rows <= 0.0 {
        let cause = format!("has too few values: it needs more than {degree} in some sequence");
        return Err(Error::Column { column, cause });
    }
    let longest = likelihood.sequences().map(|range| range.len()).max().unwrap_or(1) as f64;
    let points: usize = if degree > 1 && likelihood.rows.len() > 20_000 { 6 } else { 14 };
    // Over n rows, noise in the level shows down to a ratio of n⁻², and in the slope down to n⁻⁴.
    let ratio = |source: usize, step: usize| {
        let least = 0.1 * longest.powi(-2 * source as i32);
        30.0 * (least / 30.0).powf(step as f64 / (points - 1) as f64)
    };
    let steps = |index: usize| [index % points, index / points];
    let evaluate = |index: usize| {
        let ratios = (0..degree).map(|state| ratio(state + 1, steps(index)[state]));
        profile(&likelihood, [1.0].into_iter().chain(ratios).collect())
    };
    let grid = (0..points.pow(degree as u32)).into_par_iter().map(evaluate);
    let grid = grid.collect::<Result<Vec<_>>>()?;
    let adjacent = |a, b| steps(a).iter().zip(steps(b)).all(|(a, b)| a.abs_diff(b) <= 1);
    let is_peak = |&a: &usize| (0..grid.len()).all(|b| !adjacent(a, b) || grid[a].0 >= grid[b].0);
    let mut peaks: Vec<_> = (0..grid.len()).filter(is_peak).map(|index| &grid[index]).collect();
    peaks.sort_by(|a, b| b.0.total_cmp(&a.0));
    let largest = likelihood.rows.column(0).iter().fold(0.0, |largest, x| x.abs().max(largest));
    let is_noise = |variances: &Variances| variances.iter().sum::<f64>().sqrt() > 1e-15 * largest;
    if !peaks.first().is_some_and(|(_, variances)| is_noise(variances)) {
        let shape = if degree == 1 { "constant" } else { "a straight line" };
        let cause = format!("is {shape} in each sequence, so it has no noise to estimate");
        return Err(Error::Column { column, cause });
    }
    Ok(peaks.iter().take(MAX_PEAKS).map(|(_, variances)| variances.clone()).collect())
}

/// The best multiple of these variances, and its log-likelihood but for a constant.
fn profile(likelihood: &Likelihood, ratios: Variances) -> Result<(f64, Variances)> {
    let model = guess(std::slice::from_ref(&ratios), &DMatrix::identity(1, 1))?;
    let ln_likelihood = likelihood.ln_likelihood(&model);
    let scale = ln_likelihood.squares / ln_likelihood.rows;
    let value = ln_likelihood.ln_peak - 0.5 * ln_likelihood.rows * scale.ln();
    Ok((value, ratios.iter().map(|ratio| ratio * scale).collect()))
}

/// The correlations of the columns' differences of order `degree`, over the rows with no gaps.
fn correlation_of_changes(likelihood: &Likelihood, degree: usize) -> DMatrix<f64> {
    let (rows, width) = (likelihood.rows, likelihood.rows.width());
    let (mut products, mut count) = (DMatrix::zeros(width, width), 0);
    for sequence in likelihood.sequences().filter(|_| width > 1) {
        let complete = sequence.filter(|&row| rows.row(row).all(f64::is_finite)).take(10_000);
        let mut changes: Vec<_> =
            complete.map(|row| DVector::from_iterator(width, rows.row(row))).collect();
        for _ in 0..degree {
            changes = changes.windows(2).map(|pair| &pair[1] - &pair[0]).collect();
        }
        changes.iter().for_each(|change| products.ger(1.0, change, change, 1.0));
        count += changes.len();
    }
    let sds = products.diagonal().map(f64::sqrt);
    if count < 2 * width || sds.min() == 0.0 {
        return DMatrix::identity(width, width);
    }
    products.map_with_location(|a, b, product| product / sds[a] / sds[b])
}
