//! Log-densities and fits over any number of rows, on every core.

use rayon::prelude::*;

use super::{Domain, Family, LogDensity, Statistic};
use crate::{Error, Result, Rows};

/// A kernel takes this many rows at a time, so that its working columns stay in cache.
const BLOCK: usize = 512;
/// A thread takes this many rows at a time. Fewer do not repay waking it.
const SHARE: usize = 32 * BLOCK;
/// A fit ends when no parameter moves by this share of its natural step, or after `MOST_STEPS`.
const TOLERANCE: f64 = 1e-10;
const MOST_STEPS: usize = 1000;

/// The log-density of each row, which is 0 for a missing one.
///
/// ```
/// use bda_core::{distribution::Poisson, family};
///
/// let ln_p = family::ln_densities(&Poisson::new(2.0)?, &[0.0, f64::NAN])?;
/// assert_eq!(ln_p, [-2.0, 0.0]);
/// # Ok::<(), bda_core::Error>(())
/// ```
///
/// # Errors
/// If the rows have the wrong width, or a value that the family cannot produce.
pub fn ln_densities<'a>(
    density: &(impl LogDensity + Sync),
    rows: impl Into<Rows<'a>>,
) -> Result<Vec<f64>> {
    let rows = rows.into();
    let mut out = vec![0.0; rows.len()];
    write_ln_densities(density, rows, &mut out)?;
    Ok(out)
}

/// [`ln_densities`], written over `out`.
///
/// # Errors
/// As [`ln_densities`], or if `out` is not as long as `rows`.
pub fn write_ln_densities(
    density: &(dyn LogDensity + Sync),
    rows: Rows,
    out: &mut [f64],
) -> Result<()> {
    require_shape(density, rows, out.len())?;
    let write_share = |(share, out): (usize, &mut [f64])| {
        for (start, out) in (share * SHARE..).step_by(BLOCK).zip(out.chunks_mut(BLOCK)) {
            let block = rows.slice(start..start + out.len());
            density.check(block).map_err(|error| error.offset(start, 0))?;
            out.fill(0.0);
            density.add_ln_densities(block, out);
        }
        Ok(())
    };
    if out.len() <= SHARE {
        return write_share((0, out));
    }
    let results = out.par_chunks_mut(SHARE).enumerate().map(write_share);
    results.find_first(Result::is_err).unwrap_or(Ok(()))
}

/// The member that fits the weighted `rows` best, found by EM steps from `start`. A family with a
/// closed form needs one; any other stops when its parameters do, or after a thousand.
///
/// ```
/// use bda_core::{distribution::Gamma, family};
///
/// let gamma = family::fit(&Gamma::default(), &[1.0, 2.0, 6.0], &[1.0; 3])?;
/// assert!((gamma.shape() / gamma.rate() - 3.0).abs() < 1e-12);
/// # Ok::<(), bda_core::Error>(())
/// ```
///
/// # Errors
/// If the rows or the weights are not valid, or determine no member.
pub fn fit<'a, F: Family>(start: &F, rows: impl Into<Rows<'a>>, weights: &[f64]) -> Result<F> {
    let rows = rows.into();
    require_shape(start, rows, weights.len())?;
    start.check(rows)?;
    weights
        .iter()
        .try_for_each(|&weight| crate::require::non_negative("a weight", weight).map(drop))?;
    let mut member = start.clone();
    for _ in 0..MOST_STEPS {
        let next = member.maximize(&summarize(&member, rows, weights))?;
        if is_settled(&std::mem::replace(&mut member, next), &member) {
            break;
        }
    }
    Ok(member)
}

fn summarize<F: Family>(member: &F, rows: Rows, weights: &[f64]) -> F::Statistic {
    let summarize_share = |(share, weights): (usize, &[f64])| {
        let mut statistic = member.empty_statistic();
        for (start, weights) in (share * SHARE..).step_by(BLOCK).zip(weights.chunks(BLOCK)) {
            member.accumulate(&mut statistic, rows.slice(start..start + weights.len()), weights);
        }
        statistic
    };
    if weights.len() <= SHARE {
        return summarize_share((0, weights));
    }
    let parts: Vec<_> = weights.par_chunks(SHARE).enumerate().map(summarize_share).collect();
    let mut whole = member.empty_statistic();
    parts.iter().for_each(|part| whole.merge(part));
    whole
}

fn is_settled<F: Family>(old: &F, new: &F) -> bool {
    old.parameters().iter().zip(new.parameters()).all(|(old, new)| {
        let largest = new.values.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
        old.values.iter().zip(&new.values).enumerate().all(|(index, (old, value))| {
            let step = match &new.domain {
                Domain::Real { units } => units[index],
                Domain::Angle => 1.0,
                _ => largest,
            };
            (value - old).abs() <= TOLERANCE * step + 4.0 * f64::EPSILON * value.abs()
        })
    })
}

fn require_shape(density: &dyn LogDensity, rows: Rows, len: usize) -> Result<()> {
    let fault = if rows.width() != density.width() {
        format!("the rows have {} columns, but the family takes {}", rows.width(), density.width())
    } else if rows.len() != len {
        format!("there are {} rows, but {len} values to go with them", rows.len())
    } else {
        return Ok(());
    };
    Err(Error::Invalid(fault))
}
