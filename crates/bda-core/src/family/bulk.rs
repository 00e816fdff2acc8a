//! Log-densities and fits over any number of rows, on every core.

use std::ops::Range;
use std::sync::OnceLock;

use rayon::prelude::*;

use super::kernels::sum;
use super::{Domain, Family, LogDensity, Statistic};
use crate::simd::Scratch;
use crate::{Error, Result, Rows};

/// A kernel takes this many rows at a time, so that its working columns stay in cache.
const BLOCK: usize = 1024;
/// A thread scores at least this many rows. Fewer do not repay waking it.
const SHARE: usize = 16 * BLOCK;
/// Rows that one thread sums at a time. A sum costs less a row than a density does.
const TASK: usize = 64 * BLOCK;
static UNIT_WEIGHTS: [f64; BLOCK] = [1.0; BLOCK];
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
    let write =
        |(index, out): (usize, &mut [f64])| write_checked(density, rows, index * BLOCK, out);
    if rows.len() <= SHARE {
        let mut out = vec![0.0; rows.len()];
        return out.chunks_mut(BLOCK).enumerate().try_for_each(write).map(|()| out);
    }
    // Clearing the memory on one thread would take as long as a cheap density does on two.
    let lines = rayon::iter::repeat_n([0.0; 16], rows.len().div_ceil(16)).with_min_len(SHARE / 16);
    let mut out = lines.collect::<Vec<_>>().into_flattened();
    out.truncate(rows.len());
    let blocks = out.par_chunks_mut(BLOCK).enumerate().with_min_len(SHARE / BLOCK);
    blocks.find_map_first(|block| write(block).err()).map_or(Ok(out), Err)
}

/// Checks the rows from `first` on that `out` has room for, and scores them while they are in cache.
fn write_checked(
    density: &dyn LogDensity,
    rows: Rows,
    first: usize,
    out: &mut [f64],
) -> Result<()> {
    let block = rows.slice(first..first + out.len());
    density.check(block).map_err(|error| error.offset(first, 0))?;
    density.write_ln_densities(block, out);
    Ok(())
}

/// The sum of [`ln_densities`], which takes no memory for them.
///
/// # Errors
/// As [`ln_densities`].
pub fn ln_likelihood<'a>(
    density: &(impl LogDensity + Sync),
    rows: impl Into<Rows<'a>>,
) -> Result<f64> {
    sum_of_ln_densities(density, rows.into())
}

fn sum_of_ln_densities(density: &(dyn LogDensity + Sync), rows: Rows) -> Result<f64> {
    require_width(density, rows)?;
    let of_block = |range: Range<usize>| {
        let mut terms = Scratch::new(range.len());
        write_checked(density, rows, range.start, &mut terms).map(|()| sum(&terms))
    };
    let task = |task| pieces(task, BLOCK).map(of_block).sum::<Result<f64>>();
    in_tasks(rows.len(), task).into_iter().sum()
}

/// The member that fits `rows` best, found by EM steps from `start`. A family with a
/// closed form needs one; any other stops when its parameters do, or after a thousand.
///
/// ```
/// use bda_core::{distribution::Gamma, family};
///
/// let gamma = family::fit(&Gamma::default(), &[1.0, 2.0, 6.0])?;
/// assert!((gamma.shape() / gamma.rate() - 3.0).abs() < 1e-12);
/// # Ok::<(), bda_core::Error>(())
/// ```
///
/// # Errors
/// If the rows are not valid, or determine no member.
pub fn fit<'a, F: Family>(start: &F, rows: impl Into<Rows<'a>>) -> Result<F> {
    iterate(start, rows.into(), None)
}

/// [`fit`], to `rows` that each count as often as their weight says.
///
/// # Errors
/// As [`fit`], or unless each row has a finite weight of 0 or more.
pub fn fit_weighted<'a, F: Family>(
    start: &F,
    rows: impl Into<Rows<'a>>,
    weights: &[f64],
) -> Result<F> {
    iterate(start, rows.into(), Some(weights))
}

fn iterate<F: Family>(start: &F, rows: Rows, weights: Option<&[f64]>) -> Result<F> {
    require_width(start, rows)?;
    let mut member = start.clone();
    for _ in 0..MOST_STEPS {
        let next =
            member.maximize(&summarize(&member, rows, weights, &|block| start.check(block))?)?;
        if is_settled(&std::mem::replace(&mut member, next), &member) {
            break;
        }
    }
    Ok(member)
}

/// The statistic of `rows` under `member`, with the same bits at any thread count. Each block must
/// first pass `check`. No `weights` means 1 each.
///
/// # Errors
/// If the weights are not valid, or else the first error that `check` gives.
pub fn summarize<F: Family>(
    member: &F,
    rows: Rows,
    weights: Option<&[f64]>,
    check: &(dyn Fn(Rows) -> Result<()> + Sync),
) -> Result<F::Statistic> {
    weights.map_or(Ok(()), |weights| require_weights(weights, rows.len()))?;
    let parts = in_tasks(rows.len(), |task| {
        let mut part = member.empty_statistic();
        for range in pieces(task, BLOCK) {
            let block = rows.slice(range.clone());
            check(block).map_err(|error| error.offset(range.start, 0))?;
            let weights = weights.map_or(&UNIT_WEIGHTS[..range.len()], |all| &all[range]);
            member.accumulate(&mut part, block, weights);
        }
        Ok(part)
    });
    parts.into_iter().try_fold(member.empty_statistic(), |mut whole, part: Result<_>| {
        whole.merge(&part?);
        Ok(whole)
    })
}

/// Runs `task` in parallel on stretches of `len` rows, which the length alone fixes, and gives the
/// results in order. One stretch does not wake the pool.
pub fn in_tasks<T: Send + Sync>(len: usize, task: impl Fn(Range<usize>) -> T + Sync) -> Vec<T> {
    if len <= TASK {
        return vec![task(0..len)];
    }
    let results: Vec<_> = (0..len.div_ceil(TASK)).map(|_| OnceLock::new()).collect();
    in_parallel(results.len(), &|index| {
        results[index].get_or_init(|| task(index * TASK..len.min((index + 1) * TASK)));
    });
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}

/// Not generic, so that rayon's machinery is compiled once and not for every statistic.
fn in_parallel(count: usize, job: &(dyn Fn(usize) + Sync)) {
    (0..count).into_par_iter().for_each(job);
}

fn pieces(rows: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let end = rows.end;
    rows.step_by(size).map(move |start| start..end.min(start + size))
}

fn require_weights(weights: &[f64], rows: usize) -> Result<()> {
    if weights.len() != rows {
        return Err(Error::Shape(format!("there are {} weights for {rows} rows", weights.len())));
    }
    let Some(row) = weights.iter().position(|weight| !(0.0..f64::INFINITY).contains(weight)) else {
        return Ok(());
    };
    let weight = weights[row];
    Err(Error::Invalid(format!("row {row} has weight {weight}, but it must be finite, 0 or more")))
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

/// Requires `rows` to have the columns that `density` takes.
pub fn require_width(density: &dyn LogDensity, rows: Rows) -> Result<()> {
    let (given, taken) = (rows.width(), density.width());
    if given == taken {
        return Ok(());
    }
    Err(Error::Shape(format!("the rows have {given} columns, but the family takes {taken}")))
}
