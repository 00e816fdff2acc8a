//! Continuous time: the transitions over an interval Δt are exp(Q Δt).
//!
//! The E-step finds the expected number of each move and the expected time in each state, between
//! the rows. The M-step is their ratio or, with predictors, a step of a Poisson regression.

use std::array::from_fn;
use std::sync::{Arc, OnceLock};

use bda_core::ensure;
use bda_core::family::{Domain, Parameter};
use bda_core::lists::matrix::to_rows;

use bda_core::simd::{self, LANES, Scratch, add_cross_products};
use bda_core::special::x_over_y;
use bda_core::{IntoMatrix, Rows};
use nalgebra::DMatrix;
use rand::{Rng, RngExt};

use super::chain::require_start;
use super::kind::{self, Clock, Kind, LastMove, Limits, Rule, Transitions, UNVISITED};
use super::predictor::{Predictors, pair};
use super::{Chain, ChainFields, ExpectedCounts, Predictor, Sums};
use crate::engine::{
    Arithmetic, Cell, Matrices, Moves, RowMatrices, Smoothed, Steps, Trellis, one_matrix,
};
use crate::{Error, Result};

/// Each row costs the cube of the number of states.
const MAX_STATES: usize = 64;
/// Over an interval in which a state is left no more often than this, no probability underflows.
const SCALED_REACH: f64 = 200.0;

impl Chain {
    /// A chain in continuous time, for rows that come at any [times](crate::Sequences::with_times).
    ///
    /// `rates` is the matrix Q: entry (j, k) is the rate of moving from j to k, per unit of time. A
    /// state with no rates is absorbing. The diagonal is minus the sum of its row, or may be left 0.
    ///
    /// ```
    /// use bda_hmm::Chain;
    ///
    /// let chain = Chain::continuous([1.0, 0.0], [[0.0, 0.1], [0.0, 0.0]])?;
    /// assert!((chain.transitions_over(10.0, &[])?[(0, 0)] - (-1f64).exp()).abs() < 1e-14);
    /// assert_eq!(chain.dwell_times()[0], 10.0);
    /// # Ok::<(), bda_hmm::Error>(())
    /// ```
    ///
    /// # Errors
    /// Unless the sizes agree, `initial` sums to 1 and the rates are finite and not negative; or past
    /// 64 states.
    pub fn continuous(initial: impl AsRef<[f64]>, rates: impl IntoMatrix) -> Result<Self> {
        let (initial, given) = (initial.as_ref(), rates.into_matrix()?);
        require_start(initial, "rates", &given)?;
        let (states, rates) = (initial.len(), kind::off_diagonal(&given));
        ensure!(
            states <= MAX_STATES,
            "a chain in continuous time has at most {MAX_STATES} states, not {states}"
        );
        for (from, row) in rates.row_iter().enumerate() {
            let (place, total, own) = (from + 1, row.sum(), given[(from, from)]);
            ensure!(
                row.min() >= 0.0 && total.is_finite(),
                "in row {place} of {states} of rates: a rate is negative or not finite"
            );
            ensure!(
                own == 0.0 || (own + total).abs() <= 1e-3 * total,
                "in row {place} of {states} of rates: the diagonal is {own}, but the other rates sum to {total}"
            );
        }
        Ok(Self::of(initial, Continuous::new(rates, Vec::new(), Predictors::default())))
    }

    /// Declares that the time of entering each of `states` is known, as that of death usually is: the
    /// first row in such a state is at the very moment. A row of missing values is then not in one,
    /// unless an earlier row was.
    ///
    /// If `states` are all the states, the rows are an event history: every move has a row at its
    /// moment, and none is made between rows.
    ///
    /// # Errors
    /// Unless the chain is in continuous time, and those states are absorbing or are all of them.
    pub fn with_exact(self, states: &[usize]) -> Result<Self> {
        let own = self.continuous_kind("an exact time of entry")?;
        let is_all = (0..self.states()).all(|state| states.contains(&state));
        for &state in states {
            let (place, count) = (state.saturating_add(1), self.states());
            ensure!(place <= count, "state {place} of {count} cannot be exact: there is none");
            ensure!(
                is_all || own.is_absorbing(state),
                "state {place} of {count} is exact, and so must be absorbing"
            );
        }
        let exact = (0..self.states()).filter(|state| states.contains(state)).collect();
        Ok(Self::of(
            self.initial.as_slice(),
            Continuous::new(own.rates.clone(), exact, own.predictors.clone()),
        ))
    }

    /// Whether the chain is in continuous time.
    pub fn is_continuous(&self) -> bool {
        self.kind::<Continuous>().is_some()
    }

    /// Q, if the chain is in continuous time. With predictors, it is that at their centres.
    pub fn rates(&self) -> Option<DMatrix<f64>> {
        self.kind::<Continuous>().map(Continuous::generator)
    }

    /// The states whose time of entry is known.
    pub fn exact(&self) -> &[usize] {
        self.kind::<Continuous>().map_or(&[], |own| &own.exact)
    }

    /// Whether every move is recorded at its moment: see [`with_exact`](Self::with_exact).
    pub fn is_event_history(&self) -> bool {
        self.kind::<Continuous>().is_some_and(Continuous::is_event_history)
    }

    /// The probability of being in each state (column) a `time` after being in each (row), while
    /// the predictors keep these values.
    ///
    /// # Errors
    /// Unless the chain is in continuous time, the time is valid and each predictor has a value.
    pub fn transitions_over(&self, time: f64, predictors: &[f64]) -> Result<DMatrix<f64>> {
        let own = self.continuous_kind("a span of time")?;
        ensure!(
            time >= 0.0 && time.is_finite(),
            "the time is {time}, not a finite number from 0 up"
        );
        ensure!(
            predictors.len() == own.columns(),
            "the chain has {} predictors, not {}",
            own.columns(),
            predictors.len()
        );
        Ok(one_matrix(own, self.states(), predictors, time))
    }

    /// The time that is expected to be spent in each state (column), in all, after being in each (row).
    /// It is infinite for a state that is reached and is then revisited for ever, as an absorbing one is.
    ///
    /// # Errors
    /// Unless the chain is in continuous time.
    pub fn expected_times(&self) -> Result<DMatrix<f64>> {
        let (own, states) = (self.continuous_kind("the expected time in a state")?, self.states());
        let mut reaches = own.rates.map_with_location(|from, to, rate| from == to || rate > 0.0);
        for (via, from, to) in
            (0..states.pow(3)).map(|at| (at / states / states, at / states % states, at % states))
        {
            reaches[(from, to)] |= reaches[(from, via)] && reaches[(via, to)];
        }
        let is_transient =
            |&state: &usize| (0..states).any(|to| reaches[(state, to)] && !reaches[(to, state)]);
        let transient: Vec<_> = (0..states).filter(is_transient).collect();
        let inverse = (-kind::permuted(&own.generator(), &transient)).try_inverse();
        Ok(reaches.map_with_location(|from, to, is_reached| {
            match (transient.binary_search(&from), transient.binary_search(&to), &inverse) {
                _ if !is_reached => 0.0,
                (Ok(from), Ok(to), Some(times)) => times[(from, to)],
                _ => f64::INFINITY,
            }
        }))
    }

    fn continuous_kind(&self, what: &str) -> Result<&Continuous> {
        self.kind()
            .ok_or_else(|| Error::Invalid(format!("{what} needs a chain in continuous time")))
    }
}

/// The E-step fills one table of sufficient statistics, with a column for each product of two terms
/// of the linear predictor. Its rows are the expected number of each of `moves`; then the integral of
/// each one's intensity over the time at risk; and then the expected time in each state.
#[derive(Debug)]
struct Continuous {
    /// With 0 on the diagonal, and at the predictors' centres.
    rates: DMatrix<f64>,
    exact: Vec<usize>,
    predictors: Predictors,
    /// Those whose rate is above 0.
    moves: Vec<(usize, usize)>,
    over_one_unit: OnceLock<DMatrix<f64>>,
}

fn cell(column: &[f64], vector: usize) -> Cell {
    column.as_chunks().0[vector]
}

impl Continuous {
    fn new(rates: DMatrix<f64>, exact: Vec<usize>, predictors: Predictors) -> Self {
        let states = rates.nrows();
        let moves = (0..states * states)
            .map(|at| (at / states, at % states))
            .filter(|&at| rates[at] > 0.0)
            .collect();
        Self { rates, exact, predictors, moves, over_one_unit: OnceLock::new() }
    }

    fn with(&self, rates: DMatrix<f64>, predictors: Predictors) -> Option<Kind> {
        Some(Arc::new(Self::new(rates, self.exact.clone(), predictors)))
    }

    fn generator(&self) -> DMatrix<f64> {
        &self.rates - DMatrix::from_diagonal(&self.rates.column_sum())
    }

    fn is_absorbing(&self, state: usize) -> bool {
        self.moves.iter().all(|&(from, _)| from != state)
    }

    fn is_event_history(&self) -> bool {
        self.exact.len() == self.rates.nrows()
    }

    /// The weights of an event history's steps: the state lasts until the row, and any move is made
    /// at that moment. A row with no value records none.
    fn write_events(&self, steps: Steps, in_logs: bool, out: &mut [f64]) {
        let states = self.rates.nrows();
        self.for_each_vector(steps, |vector, rates| {
            let elapsed = cell(steps.elapsed(), vector).map(|time| time.max(0.0));
            let observed = cell(steps.observed(), vector);
            for (entry, column) in out.chunks_exact_mut(steps.len()).enumerate() {
                let (from, to) = (entry / states, entry % states);
                column.as_chunks_mut::<LANES>().0[vector] = from_fn(|lane| {
                    let leaving: f64 =
                        rates[from * states..][..states].iter().map(|rate| rate[lane]).sum();
                    let ln_lasting = -leaving * elapsed[lane];
                    let last = if from == to { 1.0 } else { rates[entry][lane] * observed[lane] };
                    if in_logs { ln_lasting + last.ln() } else { ln_lasting.exp() * last }
                });
            }
        });
    }

    /// Fills the E-step's `table` for an event history, in which the moves are those between the rows.
    fn tabulate_events(&self, chunk: &Smoothed, counts: &mut ExpectedCounts, table: &mut [f64]) {
        let (steps, states) = (chunk.steps(), self.rates.nrows());
        let len = steps.len();
        let (made, rest) = table.split_at_mut(self.moves.len() * len);
        let (expected, times) = rest.split_at_mut(self.moves.len() * len);
        let mut pairs = Scratch::new(states * len);
        for (from, times) in times.chunks_exact_mut(len).enumerate() {
            chunk.fill_moves(from, &mut pairs, &mut counts.moves);
            for (row, time) in times.iter_mut().enumerate() {
                *time =
                    pairs[row..].iter().step_by(len).sum::<f64>() * steps.elapsed()[row].max(0.0);
            }
            let columns = self.moves.iter().zip(made.chunks_exact_mut(len));
            for (&(_, to), column) in columns.filter(|(each, _)| each.0 == from) {
                column.copy_from_slice(&pairs[to * len..][..len]);
            }
        }
        self.for_each_vector(steps, |vector, rates| {
            for (&(from, to), column) in self.moves.iter().zip(expected.chunks_exact_mut(len)) {
                let time = cell(&times[from * len..], vector);
                column.as_chunks_mut::<LANES>().0[vector] =
                    from_fn(|lane| time[lane] * rates[from * states + to][lane]);
            }
        });
    }

    /// Fills the E-step's `table` for visits, between which any moves may have been made.
    fn tabulate_visits(&self, chunk: &Smoothed, counts: &mut ExpectedCounts, table: &mut [f64]) {
        chunk.add_moves(&mut counts.moves);
        let (steps, arithmetic, states) = (chunk.steps(), chunk.arithmetic(), self.rates.nrows());
        let (len, count) = (steps.len(), self.moves.len());
        let cells = table.as_chunks_mut::<LANES>().0;
        self.for_each_vector(steps, |vector, rates| {
            let messages = chunk.pair_factors(vector);
            let last_moment = self.last_moment(rates, cell(steps.observed(), vector), arithmetic);
            let direction = last_moment.as_ref().map(|last_moment| last_moment.times(&messages));
            let direction = Some(direction.as_ref().unwrap_or(&messages));
            let exponential =
                Matrices::exponential(rates, cell(steps.elapsed(), vector), arithmetic, direction);
            let arrivals =
                last_moment.map(|last_moment| (last_moment, messages.times(&exponential)));
            let time =
                |state: usize| exponential.slope(state, state).map(|time| arithmetic.decode(time));
            let mut set = |row: usize, values: Cell| cells[row * (len / LANES) + vector] = values;
            for (index, &(from, to)) in self.moves.iter().enumerate() {
                let rate = rates[from * states + to];
                let (weight, slope) = match &arrivals {
                    Some((last_moment, arrivals)) if self.exact.contains(&to) => {
                        (last_moment.value(from, to), arrivals.value(to, from))
                    }
                    _ => (rate.map(|rate| arithmetic.encode(rate)), exponential.slope(to, from)),
                };
                let time = time(from);
                set(
                    index,
                    from_fn(|lane| arithmetic.decode(arithmetic.times(weight[lane], slope[lane]))),
                );
                set(count + index, from_fn(|lane| time[lane] * rate[lane]));
            }
            (0..states).for_each(|state| set(2 * count + state, time(state)));
        });
    }

    /// Calls `visit` with the index of each vector of `steps`, and its rates row by row.
    fn for_each_vector(&self, steps: Steps, mut visit: impl FnMut(usize, &[Cell])) {
        let (states, len) = (self.rates.nrows(), steps.len());
        let mut rates: Vec<_> =
            kind::by_rows(&self.rates).into_iter().map(|rate| [rate; LANES]).collect();
        let mut varying = Scratch::new(if self.columns() > 0 { self.moves.len() * len } else { 0 });
        for (&(from, to), column) in self.moves.iter().zip(varying.chunks_exact_mut(len)) {
            column.fill(self.rates[(from, to)].ln());
            self.predictors.add_effect(from, to, steps.predictors(), column);
            simd::pass!(column, [] => |ln_rate, []| simd::exp(ln_rate));
        }
        for vector in 0..len / LANES {
            for (&(from, to), column) in self.moves.iter().zip(varying.chunks_exact(len)) {
                rates[from * states + to] = cell(column, vector);
            }
            visit(vector, &rates);
        }
    }

    /// What follows exp(Q Δt) at a row that has been seen: each state but the exact ones stays as it
    /// is, or moves into an exact one at that moment. `None` if nothing does.
    fn last_moment(
        &self,
        rates: &[Cell],
        observed: Cell,
        arithmetic: Arithmetic,
    ) -> Option<Matrices> {
        let states = self.rates.nrows();
        (!self.exact.is_empty() && !observed[0].is_nan()).then(|| {
            Matrices::from_fn(states, arithmetic, |from, to| match self.exact.contains(&to) {
                true => from_fn(|lane| {
                    arithmetic.encode(rates[from * states + to][lane] * observed[lane])
                }),
                false => [arithmetic.encode(f64::from(from == to)); LANES],
            })
        })
    }

    /// Spreads one row of the sum over the entries of the matrix, from `first` on, for one `term`.
    fn by_move(&self, sums: &Sums, first: usize, term: usize) -> DMatrix<f64> {
        let mut matrix = DMatrix::zeros(self.rates.nrows(), self.rates.ncols());
        (first..)
            .zip(&self.moves)
            .for_each(|(row, &at)| matrix[at] = sums.tables[0][(row, pair(term, 0))]);
        matrix
    }
}

impl RowMatrices for Continuous {
    fn columns(&self) -> usize {
        self.predictors.0.len()
    }

    fn is_continuous(&self) -> bool {
        true
    }

    fn exact(&self) -> &[usize] {
        &self.exact
    }

    fn write(&self, steps: Steps, in_logs: bool, out: &mut [f64]) {
        if self.is_event_history() && !steps.observed()[0].is_nan() {
            return self.write_events(steps, in_logs, out);
        }
        let states = self.rates.nrows();
        let is_closed: Vec<_> = (0..states)
            .map(|state| self.exact.contains(&state) && self.is_absorbing(state))
            .collect();
        self.for_each_vector(steps, |vector, rates| {
            let elapsed = cell(steps.elapsed(), vector);
            let is_long = |lane: usize| {
                rates.iter().map(|rate| rate[lane]).sum::<f64>() * elapsed[lane] > SCALED_REACH
            };
            let arithmetic = if in_logs && (0..LANES).any(is_long) {
                Arithmetic::Log
            } else {
                Arithmetic::Scaled
            };
            let mut matrices = Matrices::exponential(rates, elapsed, arithmetic, None);
            if let Some(last_moment) =
                self.last_moment(rates, cell(steps.observed(), vector), arithmetic)
            {
                matrices = matrices.times(&last_moment);
            }
            for (entry, column) in out.chunks_exact_mut(steps.len()).enumerate() {
                let (from, to) = (entry / states, entry % states);
                let weight = match from == to && is_closed[to] {
                    true => [arithmetic.encode(1.0); LANES],
                    false => matrices.value(from, to),
                };
                let needs_log = in_logs && arithmetic == Arithmetic::Scaled;
                column.as_chunks_mut().0[vector] =
                    if needs_log { weight.map(f64::ln) } else { weight };
            }
        });
    }
}

impl Transitions for Continuous {
    fn description(&self) -> &'static str {
        "a chain in continuous time"
    }

    fn title(&self, model: &str, size: &str) -> String {
        format!("{model} in continuous time with {size}")
    }

    fn clock(&self) -> Clock {
        Clock::Continuous
    }

    fn rule(&self) -> Rule {
        (f64::MIN..=f64::MAX, "a finite number, since it predicts the move out of this row")
    }

    fn is_final(&self, state: usize) -> bool {
        self.exact.contains(&state) && self.is_absorbing(state)
    }

    /// In an event history the next row is at the next move, if that comes within the step.
    fn next_states(&self, from: usize, predictors: &[f64], elapsed: f64) -> Vec<f64> {
        if !self.is_event_history() {
            return self.matrix_at(predictors, elapsed).row(from).iter().copied().collect();
        }
        let rates = self.predictors.scale(&self.rates, predictors);
        let leaving = rates.row(from).sum();
        let moved = -(-leaving * elapsed).exp_m1();
        let chance = |to| {
            if to == from { 1.0 - moved } else { x_over_y(moved * rates[(from, to)], leaving) }
        };
        (0..rates.ncols()).map(chance).collect()
    }

    /// The time of entering an exact state is found by bisecting its distribution function.
    fn draw_elapsed(
        &self,
        rng: &mut dyn Rng,
        LastMove { from, to, predictors, elapsed }: LastMove,
    ) -> f64 {
        let Some(from) = from.filter(|&from| from != to && self.exact.contains(&to)) else {
            return elapsed;
        };
        let by = |time: f64| self.next_states(from, predictors, time)[to];
        let (target, mut within) = (rng.random::<f64>() * by(elapsed), [0.0, elapsed]);
        for _ in 0..40 {
            let middle = f64::midpoint(within[0], within[1]);
            within[usize::from(by(middle) >= target)] = middle;
        }
        within[1]
    }

    fn matrix(&self) -> &DMatrix<f64> {
        let centres = || self.predictors.0.iter().map(|each| each.centre).collect::<Vec<_>>();
        self.over_one_unit.get_or_init(|| one_matrix(self, self.rates.nrows(), &centres(), 1.0))
    }

    fn trellis(self: Arc<Self>, initial: &[f64]) -> Trellis {
        Trellis::new(initial, Moves::ByRow(self))
    }

    fn write(&self, fields: &mut ChainFields) -> Result<()> {
        fields.rates = Some(to_rows(&self.generator()));
        fields.exact = Some(self.exact.clone()).filter(|exact| !exact.is_empty());
        fields.transition_predictors =
            Some(self.predictors.0.clone()).filter(|each| !each.is_empty());
        Ok(())
    }

    fn parameters(&self, units: &[f64]) -> Vec<(usize, Parameter)> {
        let mut parameters = kind::row_parameters("rates", &self.rates, &Domain::NonNegative);
        parameters
            .extend(self.predictors.parameters(units, |from, to| self.rates[(from, to)] > 0.0));
        parameters
    }

    fn with_values(&self, values: &mut &[f64]) -> Result<Option<Kind>> {
        let rates = kind::take_matrix(&self.rates, values);
        Ok(self.with(rates, self.predictors.map_slopes(|like| kind::take_matrix(like, values))))
    }

    fn reported(&self) -> Vec<Parameter> {
        let rows = kind::row_parameters("rates", &self.generator(), &Domain::NonNegative);
        let slopes = self.predictors.parameters(&[], |_, _| true);
        rows.into_iter().chain(slopes).map(|(_, each)| each).collect()
    }

    fn reordered(&self, order: &[usize]) -> Kind {
        let permuted = |matrix: &DMatrix<f64>| kind::permuted(matrix, order);
        let exact = (0..order.len()).filter(|&state| self.exact.contains(&order[state])).collect();
        Arc::new(Self::new(permuted(&self.rates), exact, self.predictors.map_slopes(permuted)))
    }

    /// All that it takes from `matrix` is which moves are impossible.
    fn with_matrix(&self, matrix: DMatrix<f64>) -> Option<Kind> {
        let is_kept =
            |from, to| matrix[(from, to)] > 0.0 || matrix.row(from) == self.matrix().row(from);
        let rates = self
            .rates
            .map_with_location(|from, to, rate| if is_kept(from, to) { rate } else { 0.0 });
        self.with(rates, self.predictors.clone())
    }

    fn with_predictors(&self, predictors: Vec<Predictor>, _: bool) -> Result<Kind> {
        Ok(Arc::new(Self::new(self.rates.clone(), self.exact.clone(), Predictors(predictors))))
    }

    /// A blank chain's rates are one move in a typical interval.
    fn resembling(&self, moves: &DMatrix<f64>) -> Option<Kind> {
        let shares = kind::masked(moves, &moves.map(|_| 1.0));
        self.with(self.rates.component_mul(&shares), self.predictors.clone())
    }

    fn accumulate(&self, chunk: &Smoothed, counts: &mut ExpectedCounts, sums: &mut Sums) {
        let steps = chunk.steps();
        let len = steps.len();
        let mut table = Scratch::new((2 * self.moves.len() + self.rates.nrows()) * len);
        if self.is_event_history() {
            self.tabulate_events(chunk, counts, &mut table);
        } else {
            self.tabulate_visits(chunk, counts, &mut table);
        }
        let products = self.predictors.products(steps.predictors());
        let (table, products) = (
            Rows::from_columns(&table, table.len() / len),
            Rows::from_columns(&products, products.len() / len),
        );
        add_cross_products(table, products, sums.at(0, table.width(), products.width()));
    }

    fn maximize(&self, _: &ExpectedCounts, sums: &Sums, limits: Limits) -> Result<Option<Kind>> {
        let (mut rates, mut predictors) = (self.rates.clone(), self.predictors.clone());
        for (index, &(from, to)) in self.moves.iter().enumerate() {
            let (made, expected) =
                (sums.tables[0].row(index), sums.tables[0].row(self.moves.len() + index));
            if expected[0] <= UNVISITED {
                continue;
            }
            let free = limits.free_terms(from, rates.nrows());
            let ratio = if free[0] { made[0] / expected[0] } else { 1.0 };
            rates[(from, to)] *= ratio;
            let gradient = |_, product: usize| made[product] - ratio * expected[product];
            let step = || {
                self.predictors.newton_step(1, &free, limits.ranges, gradient, |_, _, product| {
                    ratio * expected[product]
                })
            };
            if let Some(step) = (self.columns() > 0).then(step).flatten() {
                rates[(from, to)] *= step[0].exp();
                predictors.shift(from, to, step.as_slice());
            }
        }
        Ok(self.with(rates, predictors))
    }

    fn gradient(&self, _: &ExpectedCounts, sums: &Sums) -> Vec<f64> {
        let excess =
            |term| self.by_move(sums, 0, term) - self.by_move(sums, self.moves.len(), term);
        let by_slopes = (1..self.predictors.terms()).flat_map(|term| kind::by_rows(&excess(term)));
        kind::count_gradient(&excess(0), &self.rates).into_iter().chain(by_slopes).collect()
    }

    fn averaged(&self, _: &ExpectedCounts, sums: &Sums) -> Option<Kind> {
        let (expected, times) = (self.by_move(sums, self.moves.len(), 0), sums.tables[0].column(0));
        let rates = self.rates.map_with_location(|from, to, rate| {
            match times[2 * self.moves.len() + from] {
                time if time > 0.0 => expected[(from, to)] / time,
                _ => rate,
            }
        });
        self.with(rates, Predictors::default())
    }

    fn embedding(&self, nested: &dyn Transitions) -> Option<Kind> {
        // A move that is allowed must keep a rate, or it could never come back.
        self.with(nested.intensities()?.sup(&(&self.rates * 1e-9)), self.predictors.clone())
    }

    fn by_row(&self) -> Option<&dyn RowMatrices> {
        Some(self)
    }

    fn predictors(&self) -> &[Predictor] {
        &self.predictors.0
    }

    fn possible_moves(&self) -> DMatrix<f64> {
        self.rates.map_with_location(|from, to, rate| f64::from(from == to || rate > 0.0))
    }

    fn intensities(&self) -> Option<&DMatrix<f64>> {
        Some(&self.rates)
    }

    fn intensities_at(&self, predictors: &[f64]) -> DMatrix<f64> {
        self.predictors.scale(&self.rates, predictors)
    }

    fn cost(&self) -> usize {
        70 * self.rates.len() * self.rates.nrows().next_multiple_of(4)
    }
}
