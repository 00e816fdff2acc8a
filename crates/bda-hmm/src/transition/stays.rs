//! Stays of any length: a hidden semi-Markov model.
//!
//! Each state is split into a substate for each age of a stay. A row either ages the stay or ends it,
//! by the stay's hazard (Langrock and Zucchini's representation). The ages are cut off where hardly
//! any stay lasts, and the engine asks for more if the data need them.

use std::sync::Arc;

use bda_core::distribution::{NegativeBinomial, Poisson};
use bda_core::ensure;
use bda_core::family::{Constraints, Domain, Parameter};
use bda_core::lists::matrix::to_rows;
use bda_core::report::counted;
use bda_core::{Family, LogDensity, Rows, Univariate};
use nalgebra::{DMatrix, DVector};
use rand::Rng;

use super::fixed::Fixed;
use super::kind::{self, Kind, Limits, Transitions};
use super::{Chain, ChainFields, ExpectedCounts, StayFields, Sums, equilibrium};
use crate::Result;
use crate::emission::{Block, BlockGradient};
use crate::engine::{Extent, Hazards, Moves, Smoothed, Trellis};

/// The most ages that a state is split into.
const MAX_AGES: usize = 20_000;
/// The most counts whose probabilities are tabulated.
const MAX_COUNTS: usize = 1 << 17;
/// Lengths that no stay in the data reaches are summed at strides of this share of their excess.
const STRIDE: f64 = 1.0 / 64.0;
/// A probability this many nats below another is lost in its rounding.
const LOST: f64 = 37.0;

impl Chain {
    /// Gives each state a distribution for the length of its stays: a stay is 1 + a draw from it. The
    /// first stay of a sequence begins at its first row, and the last may go on past its end.
    ///
    /// The transitions then say which state follows a stay, so each has 0 on the diagonal, or 1 if the
    /// state is never left. Any [`Family`] will do whose [`marginal`](Family::marginal) is a
    /// distribution of counts, and [`KnownStay`] for one that is not to be fitted.
    ///
    /// ```
    /// use bda_hmm::{Chain, distribution::Poisson};
    ///
    /// let stays = vec![Poisson::new(9.0)?, Poisson::new(29.0)?];
    /// let chain = Chain::new([1.0, 0.0], [[0.0, 1.0], [1.0, 0.0]])?.with_stays(stays)?;
    /// assert!((chain.stationary()?[0] - 0.25).abs() < 1e-15);
    /// # Ok::<(), bda_hmm::Error>(())
    /// ```
    ///
    /// # Errors
    /// Unless the chain has one matrix with such a diagonal, and each state a distribution of counts.
    pub fn with_stays<F: Family>(self, stays: Vec<F>) -> Result<Self> {
        self.with_stay_block(Arc::new(stays))
    }

    pub(crate) fn with_stay_block(self, lengths: Arc<dyn Block>) -> Result<Self> {
        let (states, jumps) = (self.states(), self.transitions().clone());
        ensure!(self.kind::<Fixed>().is_some(), "{} cannot have stays", self.description());
        ensure!(
            lengths.states() == states,
            "there are {} stays for {states} states",
            lengths.states()
        );
        for state in 0..states {
            let (place, own) = (state + 1, lengths.marginal(state, 0, &[f64::NAN]));
            let counts = lengths.width() == 1
                && own.is_some_and(|own| own.is_discrete() && own.support().0 >= 0.0);
            ensure!(
                counts,
                "the stays of state {place} of {states} have no marginal distribution of counts"
            );
            ensure!(
                [0.0, 1.0].contains(&jumps[(state, state)]),
                "in row {place} of {states} of transitions: with stays the diagonal must be 0, or 1 for a state that is never left"
            );
        }
        Ok(Self::of(self.initial.as_slice(), Stays::new(jumps, lengths)))
    }

    /// The distribution of each state's stays less 1, if it has stays of the family `F`.
    pub fn stays<F: Family>(&self) -> Option<&[F]> {
        self.kind::<Stays>()?.lengths.members()
    }

    /// Whether its stays have distributions of their own.
    pub fn has_stays(&self) -> bool {
        self.kind::<Stays>().is_some()
    }
}

/// Any distribution of counts, as the length of stays that a fit leaves as it is.
///
/// ```
/// use bda_hmm::{Chain, KnownStay, distribution::Binomial};
///
/// let stays = vec![KnownStay(Binomial::new(8, 0.5)?); 2];
/// let chain = Chain::new([1.0, 0.0], [[0.0, 1.0], [1.0, 0.0]])?.with_stays(stays)?;
/// assert_eq!(chain.dwell_times()[0], 5.0);
/// # Ok::<(), bda_hmm::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct KnownStay<D>(pub D);

impl<D: Univariate> LogDensity for KnownStay<D> {
    fn ln_density(&self, row: &[f64]) -> f64 {
        self.0.ln_pdf(row[0])
    }
}

impl<D: Univariate + Clone + 'static> Family for KnownStay<D> {
    type Statistic = [f64; 0];

    fn empty_statistic(&self) -> [f64; 0] {
        []
    }

    fn accumulate(&self, _: &mut [f64; 0], _: Rows, _: &[f64]) {}

    fn maximize(&self, _: &[f64; 0]) -> bda_core::Result<Self> {
        Ok(self.clone())
    }

    fn parameters(&self) -> Vec<Parameter> {
        Vec::new()
    }

    fn with_parameters(&self, _: &[f64]) -> bda_core::Result<Self> {
        Ok(self.clone())
    }

    fn draw_row(&self, rng: &mut dyn Rng, row: &mut [f64]) {
        row[0] = self.0.draw(rng);
    }

    fn marginal(&self, _: usize, _: &[f64]) -> Option<Box<dyn Univariate>> {
        Some(Box::new(self.0.clone()))
    }
}

/// Its sums are one for each state, with a row for each age: how many stays reached that age, and how
/// many were cut short there by the end of a sequence.
#[derive(Debug)]
struct Stays {
    jumps: DMatrix<f64>,
    lengths: Arc<dyn Block>,
    /// The same, or `None` for a state that is never left.
    distributions: Vec<Option<Box<dyn Univariate>>>,
}

/// A distribution of counts from 0 on, in logs.
struct Table {
    ln_pdf: Vec<f64>,
    /// ln P(X ≥ count). It has one more entry.
    ln_survival: Vec<f64>,
}

impl Table {
    /// The table that is exact as far as the count which `last` finds in its `ln_survival`, and that count.
    fn until(counts: &dyn Univariate, last: impl Fn(&[f64]) -> Option<usize>) -> (Self, usize) {
        let mut ln_pdf = Vec::new();
        loop {
            let len = (2 * ln_pdf.len()).max(64);
            ln_pdf.extend((ln_pdf.len()..len).map(|count| counts.ln_pdf(count as f64)));
            let beyond = Some(counts.sf(len as f64 - 1.0)).filter(|&tail| tail > 1e-290);
            let mut ln_survival = vec![beyond.map_or(f64::NEG_INFINITY, f64::ln); len + 1];
            for count in (0..len).rev() {
                let (larger, smaller) = (
                    ln_pdf[count].max(ln_survival[count + 1]),
                    ln_pdf[count].min(ln_survival[count + 1]),
                );
                ln_survival[count] = if smaller.is_finite() {
                    larger + (smaller - larger).exp().ln_1p()
                } else {
                    larger
                };
            }
            // A tail that underflows is left out, which is right only far enough before it.
            let is_exact = |&count: &usize| {
                count < len && (beyond.is_some() || ln_pdf[len - 1] <= ln_survival[count] - LOST)
            };
            if let Some(count) =
                last(&ln_survival).filter(is_exact).or((len >= MAX_COUNTS).then_some(len - 1))
            {
                return (Self { ln_pdf, ln_survival }, count);
            }
        }
    }

    /// The logs of the probabilities that a stay which has reached `age` ends there, and goes on.
    fn ln_hazard(&self, age: usize) -> [f64; 2] {
        match self.ln_survival[age] {
            f64::NEG_INFINITY => [0.0, f64::NEG_INFINITY],
            reached => [self.ln_pdf[age] - reached, self.ln_survival[age + 1] - reached],
        }
    }
}

/// The distribution of the counts above `last`, as counts and their shares. A long tail is summed by
/// the midpoint rule, so its cost is the logarithm of its length, and its error about a millionth.
fn tail_beyond(counts: &dyn Univariate, last: usize) -> Vec<(f64, f64)> {
    let last = last as f64;
    let negligible = counts.sf(last) * (-LOST).exp();
    let mut points = Vec::new();
    let mut largest = f64::NEG_INFINITY;
    let mut next = last + 1.0;
    // A bell that lies wholly beyond is summed at one stride, which makes the rule all but exact.
    let bell = counts.sd().filter(|sd| counts.mean() > Some(next + 9.0 * sd));
    if bell.is_some() {
        next = next.max(counts.quantile((-LOST).exp()));
    }
    while next <= counts.support().1.min(1e15) {
        let half = (0.5 * bell.map_or(STRIDE * (next - last), |sd| 0.25 * sd)).floor();
        let stride = 2.0 * half + 1.0;
        let ln_mass = counts.ln_pdf(next + half) + stride.ln();
        largest = largest.max(ln_mass);
        if ln_mass <= largest - LOST && counts.sf(next) <= negligible {
            break;
        }
        points.push((next + half, ln_mass));
        next += stride;
    }
    if !largest.is_finite() {
        return vec![(last + 1.0, 1.0)];
    }
    points.iter_mut().for_each(|(_, mass)| *mass = (*mass - largest).exp());
    let total: f64 = points.iter().map(|(_, mass)| mass).sum();
    points.into_iter().map(|(count, mass)| (count, mass / total)).collect()
}

/// For each state, lengths of its stays less 1, each with a weight.
type Lengths = Vec<Vec<(f64, f64)>>;

impl Stays {
    fn new(jumps: DMatrix<f64>, lengths: Arc<dyn Block>) -> Self {
        let own = |state| {
            lengths.marginal(state, 0, &[f64::NAN]).filter(|_| jumps[(state, state)] == 0.0)
        };
        Self { distributions: (0..jumps.nrows()).map(own).collect(), jumps, lengths }
    }

    fn is_left(&self, state: usize) -> bool {
        self.distributions[state].is_some()
    }

    /// The expected number of whole stays of each length. One that was cut short is shared out over
    /// the lengths that it might have had.
    fn completed(&self, sums: &Sums) -> Lengths {
        let complete = |(counts, sum): (&Option<Box<dyn Univariate>>, &DMatrix<f64>)| {
            let Some(counts) = counts else { return Vec::new() };
            let (table, oldest) = Table::until(&**counts, |_| Some(sum.nrows() - 1));
            let mut going_on = 0.0;
            let seen = |age: usize, column: usize| sum.get((age, column)).copied().unwrap_or(0.0);
            let share_out = |age: usize| {
                let [ends, goes_on] = table.ln_hazard(age).map(f64::exp);
                let reached = going_on + seen(age, 1);
                going_on = reached * goes_on;
                // Those that reached this age ended there, unless they got older or were cut short.
                let ended = seen(age, 0) - seen(age + 1, 0) - seen(age, 1);
                (age as f64, (if ends > 0.0 { ended.max(0.0) } else { 0.0 }) + reached * ends)
            };
            let mut lengths: Vec<_> = (0..=oldest).map(share_out).collect();
            if going_on > (-LOST).exp() * seen(0, 0) {
                let tail = tail_beyond(&**counts, oldest).into_iter();
                lengths.extend(tail.map(|(count, share)| (count, going_on * share)));
            }
            lengths
        };
        self.distributions.iter().zip(&sums.0).map(complete).collect()
    }

    /// The stays with these `jumps`, and distributions that are fitted to `lengths`.
    fn fitted(
        &self,
        jumps: DMatrix<f64>,
        lengths: &Lengths,
        constraints: &Constraints,
    ) -> Result<Option<Kind>> {
        let (counts, weights) = self.sample(lengths);
        let mut statistics = self.lengths.empty_statistics();
        self.lengths.accumulate(&mut *statistics, (&counts).into(), (&weights).into());
        Ok(Some(Arc::new(Self::new(jumps, self.lengths.maximize(&*statistics, constraints)?))))
    }

    /// The `lengths` that have any weight and that the family can hold, and their weights by state.
    fn sample(&self, lengths: &Lengths) -> (Vec<f64>, DMatrix<f64>) {
        let are_held = |counts: &[f64]| self.lengths.density(0).check(counts.into()).is_ok();
        let of_states = lengths.iter().enumerate().flat_map(|(state, lengths)| {
            lengths.iter().map(move |&(count, weight)| (count, weight, state))
        });
        let mut kept: Vec<_> = of_states.filter(|(_, weight, _)| *weight > 0.0).collect();
        let counts = |kept: &[(f64, f64, usize)]| Vec::from_iter(kept.iter().map(|each| each.0));
        if !are_held(&counts(&kept)) {
            kept.retain(|(count, ..)| are_held(&[*count]));
        }
        let weight = |row: usize, state| if kept[row].2 == state { kept[row].1 } else { 0.0 };
        (counts(&kept), DMatrix::from_fn(kept.len(), lengths.len(), weight))
    }

    /// Of `values`, which go with the lengths' parameters state by state, those of each state.
    fn split_by_state<'a>(
        &self,
        mut values: &'a [f64],
    ) -> impl Iterator<Item = (usize, &'a [f64])> {
        (0..self.jumps.nrows()).map(move |state| {
            (state, values.split_off(..self.values(state).len()).unwrap_or_default())
        })
    }

    fn values(&self, state: usize) -> Vec<f64> {
        self.lengths.parameters(state).into_iter().flat_map(|each| each.values).collect()
    }
}

impl Transitions for Stays {
    fn description(&self) -> &'static str {
        "a chain with stays"
    }

    fn title(&self, _: &str) -> String {
        format!("hidden semi-Markov model with {}", counted(self.jumps.nrows(), "state"))
    }

    fn matrix(&self) -> &DMatrix<f64> {
        &self.jumps
    }

    fn trellis(self: Arc<Self>, initial: &[f64], extent: Extent) -> Trellis {
        // At depth 0, data from the model itself outlast the ages once in e²⁵ data sets.
        let least = -(25.0 + (extent.rows as f64).ln_1p()) * 2f64.powi(extent.depth.min(40) as i32);
        let oldest = extent.longest.clamp(1, MAX_AGES) - 1;
        let is_last = |logs: &[f64]| {
            (0..logs.len() - 1).find(|&age| {
                age == oldest || logs[age] < least || logs[age + 1] == f64::NEG_INFINITY
            })
        };
        let (mut ln_by_node, mut bounds, mut truncated) = (Vec::new(), vec![0], Vec::new());
        for counts in &self.distributions {
            // A state that is never left ends its stay at each row, and jumps to itself.
            let (mut oldest, mut is_cut) = ([0.0, f64::NEG_INFINITY], false);
            if let Some((table, last)) =
                counts.as_deref().map(|counts| Table::until(counts, is_last))
            {
                ln_by_node.extend((0..last).map(|age| table.ln_hazard(age)));
                oldest = table.ln_hazard(last);
                is_cut = last + 1 < extent.longest && oldest[1].is_finite();
            }
            truncated.extend(is_cut.then_some(ln_by_node.len()));
            ln_by_node.push([oldest[0], if is_cut { oldest[1] } else { f64::NEG_INFINITY }]);
            bounds.push(ln_by_node.len());
        }
        let mut starts = vec![0.0; ln_by_node.len()];
        bounds.iter().zip(initial).for_each(|(&first, &share)| starts[first] = share);
        let moves = Moves::Stays(Hazards { ln_by_node, jumps: self.jumps.clone() });
        Trellis { bounds, truncated, ..Trellis::new(&starts, moves) }
    }

    fn write(&self, fields: &mut ChainFields) -> Result<()> {
        (fields.transitions, fields.stays) =
            (Some(to_rows(&self.jumps)), Some(StayFields::of(&*self.lengths)?));
        Ok(())
    }

    fn parameters(&self, _: &[f64]) -> Vec<(usize, Parameter)> {
        let mut parameters = kind::row_parameters("transitions", &self.jumps, &Domain::Simplex);
        for state in (0..self.jumps.nrows()).filter(|&state| self.is_left(state)) {
            let own = self.lengths.parameters(state).into_iter();
            parameters
                .extend(own.map(|each| (state, each.within(format_args!("stays.states.{state}")))));
        }
        parameters
    }

    fn with_values(&self, values: &mut &[f64]) -> Result<Option<Kind>> {
        let (jumps, mut all) = (kind::take_matrix(&self.jumps, values), Vec::new());
        for state in 0..self.jumps.nrows() {
            let old = self.values(state);
            all.extend(if self.is_left(state) {
                values.split_off(..old.len()).unwrap_or_default()
            } else {
                &old
            });
        }
        Ok(Some(Arc::new(Self::new(jumps, self.lengths.with_values(&mut &all[..])?))))
    }

    fn reordered(&self, order: &[usize]) -> Kind {
        Arc::new(Self::new(kind::permuted(&self.jumps, order), self.lengths.select(order)))
    }

    fn with_matrix(&self, jumps: DMatrix<f64>) -> Option<Kind> {
        Some(Arc::new(Self::new(jumps, self.lengths.clone())))
    }

    fn resembling(&self, moves: &DMatrix<f64>) -> Result<Option<Kind>> {
        /// Multiples of the mean, spread enough for a family to see a variance.
        const SPREAD: [f64; 4] = [0.3, 0.7, 1.1, 1.9];
        let means = moves.diagonal().zip_map(&kind::leaving(moves), |stayed, left| {
            (stayed / (left + 1e-9)).clamp(0.2, 5e3)
        });
        let around = |mean: &f64| {
            let either_side = |count: f64| {
                [(count.floor(), 1.0 - count.fract()), (count.floor() + 1.0, count.fract())]
            };
            SPREAD.iter().flat_map(|multiple| either_side(multiple * mean)).collect()
        };
        let lengths = means.iter().map(around).collect();
        self.fitted(kind::masked(moves, &self.jumps), &lengths, &Constraints::default())
    }

    fn accumulate(&self, chunk: &Smoothed, counts: &mut ExpectedCounts, sums: &mut Sums) {
        let trellis = chunk.trellis();
        let mut cut_short = vec![0.0; trellis.nodes()];
        chunk.add_ends(&mut cut_short);
        chunk.add_moves(&mut counts.moves);
        for state in 0..trellis.states() {
            let nodes = trellis.nodes_of(state);
            let sum = sums.at(state, nodes.len(), 2);
            for (age, node) in nodes.enumerate() {
                sum[(age, 0)] += chunk.rows_at_age(node);
                sum[(age, 1)] += cut_short[node];
            }
        }
    }

    fn maximize(
        &self,
        counts: &ExpectedCounts,
        sums: &Sums,
        limits: Limits,
    ) -> Result<Option<Kind>> {
        let states = self.jumps.nrows();
        let names = (0..states).filter(|&state| self.is_left(state)).flat_map(|state| {
            self.lengths.parameters(state).into_iter().map(move |each| (each.name, state))
        });
        let held = names.zip(states..).filter(|(_, place)| !limits.frees(*place));
        let constraints =
            Constraints { held: held.map(|(name, _)| name).collect(), ..Constraints::default() };
        let jumps = kind::normalised(&kind::off_diagonal(&counts.moves), &self.jumps, |from| {
            limits.frees(from)
        });
        self.fitted(jumps, &self.completed(sums), &constraints)
    }

    fn gradient(&self, counts: &ExpectedCounts, sums: &Sums) -> Result<Vec<f64>> {
        let (mut by_lengths, (lengths, weights)) =
            (BlockGradient::new(&*self.lengths)?, self.sample(&self.completed(sums)));
        by_lengths.accumulate(&*self.lengths, (&lengths).into(), (&weights).into());
        let mut gradient = kind::count_gradient(&kind::off_diagonal(&counts.moves), &self.jumps);
        let by_lengths = by_lengths.values(&*self.lengths);
        self.split_by_state(&by_lengths)
            .filter(|(state, _)| self.is_left(*state))
            .for_each(|(_, own)| gradient.extend(own));
        Ok(gradient)
    }

    fn possible_moves(&self) -> DMatrix<f64> {
        self.jumps.map_with_location(|from, to, jump| f64::from(from == to || jump > 0.0))
    }

    fn simplified(&self) -> Option<Kind> {
        let moves = self.possible_moves();
        Some(Fixed::kind(kind::normalised(&moves, &moves, |_| true)))
    }

    /// A negative binomial is geometric at r = 1, and tends to a Poisson as r grows.
    fn nested(&self) -> Vec<Kind> {
        if self.lengths.members::<NegativeBinomial>().is_none() {
            return Vec::new();
        }
        let poisson = Arc::new(vec![Poisson::default(); self.jumps.nrows()]);
        let poisson: Kind = Arc::new(Self::new(self.jumps.clone(), poisson));
        self.simplified().into_iter().chain([poisson]).collect()
    }

    fn embedding(&self, nested: &Chain) -> Result<Option<Kind>> {
        let length = |stay: &f64| {
            let mean = (stay - 1.0).clamp(1e-9, MAX_AGES as f64);
            NegativeBinomial::from_mean(if nested.has_stays() { 1e6 * mean } else { 1.0 }, mean)
        };
        let lengths = nested.dwell_times().iter().map(length).collect::<Result<Vec<_>, _>>()?;
        let jumps = kind::masked(nested.transitions(), &self.jumps);
        Ok(Some(Arc::new(Self::new(jumps, Arc::new(lengths)))))
    }

    fn next_states(&self, from: usize, age: usize, _: &[f64], _: f64) -> Vec<f64> {
        let hazard = self.distributions[from].as_ref().map_or(1.0, |counts| {
            match counts.sf(age as f64 - 1.0) {
                reached if reached > 1e-290 => (counts.pdf(age as f64) / reached).min(1.0),
                // So far out, the probabilities fall as a geometric distribution's do.
                _ => {
                    1.0 - (counts.ln_pdf(age as f64 + 1.0) - counts.ln_pdf(age as f64))
                        .exp()
                        .min(1.0)
                }
            }
        });
        let next =
            |(to, jump): (usize, &f64)| hazard * jump + if to == from { 1.0 - hazard } else { 0.0 };
        self.jumps.row(from).iter().enumerate().map(next).collect()
    }

    fn is_homogeneous(&self) -> bool {
        false
    }

    fn long_run_shares(&self, _: &DVector<f64>) -> Result<DVector<f64>> {
        let stays = self.mean_stays();
        equilibrium(&self.jumps.map_with_location(|from, _, jump| jump / stays[from]))
    }

    fn mean_stays(&self) -> DVector<f64> {
        let mean =
            |counts: &Option<Box<dyn Univariate>>| counts.as_ref().and_then(|counts| counts.mean());
        DVector::from_iterator(
            self.jumps.nrows(),
            self.distributions
                .iter()
                .map(|counts| mean(counts).map_or(f64::INFINITY, |mean| mean + 1.0)),
        )
    }

    fn cost(&self) -> usize {
        let ages = self
            .distributions
            .iter()
            .flatten()
            .map(|counts| counts.upper_quantile(1e-14).min(MAX_AGES as f64));
        (ages.sum::<f64>() as usize + 1) * (10 + 6 * self.jumps.nrows())
    }
}
