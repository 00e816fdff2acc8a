//! Absorbing states: finding them in data, and the probability of and time to absorption.

use bda_core::IntoMatrix;
use bda_core::special::ln_choose;
use bda_core::usage;
use nalgebra::DMatrix;
use serde::Serialize;

use crate::transition::require_transitions;
use crate::{Error, Result, Sequences};

/// The most often that chance alone may make some state of a chain pass for absorbing.
const SIGNIFICANCE: f64 = 0.05;

/// Where a chain ends up from one starting point, and how long that takes.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Absorption {
    /// The probability of ending in each of the absorbing states, in their order.
    pub probabilities: Vec<f64>,
    /// The expected number of steps until then. It is infinite if the chain may never be absorbed.
    pub mean_steps: f64,
}

/// The states that `transitions` never leaves.
pub fn absorbing_states(transitions: &DMatrix<f64>) -> Vec<usize> {
    let states = 0..transitions.nrows();
    let is_closed = |&from: &usize| {
        transitions.row(from).iter().enumerate().all(|(to, &p)| to == from || p == 0.0)
    };
    states.filter(is_closed).collect()
}

/// The [`Absorption`] from each state, into the [`absorbing_states`] of a square matrix.
///
/// Transient states are eliminated one by one with no subtraction, as for the
/// [`stationary_distribution`](crate::stationary_distribution), so rare exits keep their digits.
///
/// ```
/// use bda_hmm::{Chain, absorption};
///
/// // A gambler with one coin plays fairly until he has none or two.
/// let coins = Chain::new([0.0, 1.0, 0.0], [[1.0, 0.0, 0.0], [0.25, 0.5, 0.25], [0.0, 0.0, 1.0]])?;
/// let ruin = absorption(coins.transitions())?;
/// assert_eq!((&ruin[1].probabilities[..], ruin[1].mean_steps), (&[0.5, 0.5][..], 2.0));
/// # Ok::<(), bda_hmm::Error>(())
/// ```
///
/// # Errors
/// Unless it is a square matrix whose rows are probabilities.
pub fn absorption(transitions: impl IntoMatrix) -> Result<Vec<Absorption>> {
    Ok(from_each_state(&require_transitions(transitions)?))
}

/// [`absorption`], for a matrix that is known to be valid.
pub(crate) fn from_each_state(transitions: &DMatrix<f64>) -> Vec<Absorption> {
    let (states, ends) = (transitions.nrows(), absorbing_states(transitions));
    // Column j is the distribution of the next state after j that has not been eliminated.
    let (mut moves, mut steps) = (transitions.transpose(), vec![1.0; states]);
    ends.iter().for_each(|&end| steps[end] = 0.0);
    for state in (0..states).filter(|state| !ends.contains(state)) {
        moves[(state, state)] = 0.0;
        let leaving = moves.column(state).sum();
        if leaving == 0.0 {
            // It is the last of a set of states that the chain never leaves.
            (moves[(state, state)], steps[state]) = (1.0, f64::INFINITY);
            continue;
        }
        let onward = moves.column(state) / leaving;
        moves.set_column(state, &onward);
        steps[state] /= leaving;
        for from in 0..states {
            let through = std::mem::take(&mut moves[(state, from)]);
            if through > 0.0 {
                moves.column_mut(from).axpy(through, &onward, 1.0);
                steps[from] += through * steps[state];
            }
        }
    }
    let trapped: Vec<_> = (0..states).filter(|&state| steps[state].is_infinite()).collect();
    let from = |from: usize| Absorption {
        probabilities: ends.iter().map(|&end| moves[(end, from)]).collect(),
        mean_steps: match trapped.iter().any(|&state| moves[(state, from)] > 0.0) {
            true => f64::INFINITY,
            false => steps[from],
        },
    };
    (0..states).map(from).collect()
}

/// Which states of a fit are absorbing.
#[derive(Debug, Clone, Default, PartialEq)]
#[doc(hidden)]
pub struct AbsorbingStates {
    #[doc(hidden)]
    pub declared: Vec<usize>,
    /// Whether the data are not searched for others.
    #[doc(hidden)]
    pub only_declared: bool,
}

impl AbsorbingStates {
    /// Those declared and those found, in order. `known` is each row's state, or NaN.
    #[doc(hidden)]
    pub fn resolve(
        &self,
        data: &Sequences,
        known: Option<&[f64]>,
        states: usize,
    ) -> Result<Vec<usize>> {
        let mut absorbing = self.declared.clone();
        for &state in &absorbing {
            let place = state.saturating_add(1);
            usage!(state < states, "state {place} of {states} cannot be absorbing: there is none");
        }
        if let Some(known) = known {
            let path = KnownPath { data, known, states };
            path.require_never_left(&absorbing)?;
            absorbing.extend((!self.only_declared).then(|| path.absorbing()).into_iter().flatten());
        }
        absorbing.sort_unstable();
        absorbing.dedup();
        Ok(absorbing)
    }
}

/// The states of some or all of the rows.
struct KnownPath<'a> {
    data: &'a Sequences<'a>,
    known: &'a [f64],
    states: usize,
}

/// How many rows or stays there are, and how many of them end their sequence, by weight.
#[derive(Clone, Copy, Default)]
struct Endings {
    all: f64,
    last: f64,
}

impl Endings {
    fn add(&mut self, weight: f64, is_last: bool) {
        self.all += weight;
        self.last += weight * f64::from(is_last);
    }

    /// The probability that so many, picked at random from `pool`, would all be last.
    fn ln_chance(self, pool: Self) -> f64 {
        ln_choose(pool.last, self.last) - ln_choose(pool.all, self.last)
    }
}

impl KnownPath<'_> {
    /// The weight of each sequence that has any, and its rows that are known, with their states.
    fn sequences(
        &self,
    ) -> impl Iterator<Item = (f64, impl DoubleEndedIterator<Item = (usize, usize)>)> {
        let is_state = |&row: &usize| (0.0..self.states as f64).contains(&self.known[row]);
        let each = self.data.ranges().enumerate().map(move |(sequence, rows)| {
            let known = rows.filter(is_state).map(|row| (row, self.known[row] as usize));
            (self.data.weight(sequence), known)
        });
        each.filter(|(weight, _)| *weight > 0.0)
    }

    /// Each change of state: the state that is left, and the first row that shows it.
    fn exits(&self) -> impl Iterator<Item = (usize, usize)> {
        self.sequences().flat_map(|(_, rows)| {
            let mut latest = None;
            rows.filter_map(move |(row, state)| {
                latest.replace(state).filter(|before| *before != state).map(|left| (left, row))
            })
        })
    }

    fn require_never_left(&self, states: &[usize]) -> Result<()> {
        let mut exits = self.exits().take_while(|_| !states.is_empty());
        let exit = exits.find(|(left, _)| states.contains(left));
        exit.map_or(Ok(()), |(_, row)| Err(Error::LeavesAbsorbing { row }))
    }

    /// The states that end at least two sequences and are never left.
    fn candidates(&self) -> Vec<usize> {
        let mut ended = vec![0.0; self.states];
        for (weight, mut rows) in self.sequences() {
            rows.next_back().into_iter().for_each(|(_, state)| ended[state] += weight);
        }
        let mut remaining = ended.iter().filter(|&&count| count >= 2.0).count();
        let mut exits = self.exits();
        while remaining > 0
            && let Some((left, _)) = exits.next()
        {
            remaining -= usize::from(std::mem::take(&mut ended[left]) >= 2.0);
        }
        (0..self.states).filter(|&state| ended[state] >= 2.0).collect()
    }

    /// The candidates that chance cannot explain, by Fisher's exact test with Bonferroni's
    /// correction: if sequences ended regardless of their state, it would be too unlikely for every
    /// row of this state to be a last row or, if it repeats, for every stay to be a last stay.
    fn absorbing(&self) -> Vec<usize> {
        let mut candidates = self.candidates();
        if candidates.is_empty() {
            return candidates;
        }
        let mut is_seen = vec![false; self.states];
        self.sequences().flat_map(|(_, rows)| rows).for_each(|(_, state)| is_seen[state] = true);
        // Unknown rows can stand for a state that is never named. Otherwise they say nothing, and
        // nor does a state that comes after one, since only last rows may have been given labels.
        let counts_unknown = is_seen.contains(&false);
        let (mut rows, mut stays) = (vec![Endings::default(); self.states + 1], Vec::new());
        stays.clone_from(&rows);
        for (sequence, range) in self.data.ranges().enumerate() {
            let (weight, mut stay) = (self.data.weight(sequence), None);
            let last_known = range.clone().rfind(|&row| !self.known[row].is_nan());
            let end = if counts_unknown { Some(range.end - 1) } else { last_known };
            for row in range.clone() {
                let value = self.known[row];
                let is_unknown =
                    value.is_nan() || row > range.start && self.known[row - 1].is_nan();
                if is_unknown && !counts_unknown {
                    continue;
                }
                let state =
                    if value.is_nan() { self.states } else { self.states.min(value as usize) };
                rows[state].add(weight, Some(row) == end);
                if let Some(before) = stay.replace(state).filter(|before| *before != state) {
                    stays[before].add(weight, false);
                }
            }
            stay.into_iter().for_each(|state| stays[state].add(weight, true));
        }
        let pooled = |each: &[Endings]| Endings {
            all: each.iter().map(|own| own.all).sum(),
            last: each.iter().map(|own| own.last).sum(),
        };
        let (all_rows, all_stays) = (pooled(&rows), pooled(&stays));
        candidates.retain(|&state| {
            let is_always_last = rows[state].last == rows[state].all;
            let (own, pool) =
                if is_always_last { (rows[state], all_rows) } else { (stays[state], all_stays) };
            own.last == own.all && own.ln_chance(pool) < (SIGNIFICANCE / self.states as f64).ln()
        });
        candidates
    }
}
