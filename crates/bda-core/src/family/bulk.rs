//! Log-densities and fits over any number of rows, on every core.

use std::sync::atomic::{AtomicBool, Ordering};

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
    all_ln_densities(density, rows.into())
}

fn all_ln_densities(density: &(dyn LogDensity + Sync), rows: Rows) -> Result<Vec<f64>> {
    require_width(density, rows)?;
    // Each block is checked while it is in cache. The first fault is looked for only if there is one.
    let faulty = AtomicBool::new(false);
    let of_block = |index: usize| {
        let (block, mut out) =
            (rows.slice(index * BLOCK..rows.len().min((index + 1) * BLOCK)), [0.0; BLOCK]);
        match density.check(block) {
            Ok(()) => density.add_ln_densities(block, &mut out[..block.len()]),
            Err(_) => faulty.store(true, Ordering::Relaxed),
        }
        out
    };
    let blocks = 0..rows.len().div_ceil(BLOCK);
    let blocks: Vec<_> = if rows.len() <= SHARE {
        blocks.map(of_block).collect()
    } else {
        blocks.into_par_iter().with_min_len(SHARE / BLOCK).map(of_block).collect()
    };
    if faulty.into_inner() {
        density.check(rows)?;
    }
    let mut out = blocks.into_flattened();
    out.truncate(rows.len());
    Ok(out)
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
    require_width(start, rows)?;
    if rows.len() != weights.len() {
        return Err(Error::Invalid(format!(
            "there are {} rows, but {} weights",
            rows.len(),
            weights.len()
        )));
    }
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

fn require_width(density: &dyn LogDensity, rows: Rows) -> Result<()> {
    let (given, taken) = (rows.width(), density.width());
    if given == taken {
        return Ok(());
    }
    Err(Error::Invalid(format!("the rows have {given} columns, but the family takes {taken}")))
}
