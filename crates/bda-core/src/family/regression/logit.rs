//! The multinomial logit, for one symbol or for a count of each outcome.
//!
//! As ln x ≤ x − 1, the log-likelihood lies above that of a Poisson regression for each outcome, and
//! touches it at the present lines. The M-step is a Newton step for each of those, so it needs no matrix
//! over all the outcomes at once.

use rand::Rng;
use serde::{Deserialize, Serialize};

use super::generalized::{keep_observed, observed_weights};
use super::line::Line;
use super::newton::{NewtonStep, step_lines};
use crate::distribution::Categorical;
use crate::family::delegate::{boxed, densities_of_one_state, maximize_alone, require_len};
use crate::family::kernels::checks::{require_counts, require_finite, require_whole};
use crate::family::kernels::counts::{given, ln_factorials};
use crate::family::kernels::{add_observed, derived, splat, times, weighted_sums, with_columns};
use crate::family::{Constraints, Family, LogDensity, MultinomialCounts, Parameter};
use crate::log_space::softmax;
use crate::simd::{self, Scratch, prelude::*};
use crate::{Error, Result, Rows, Univariate};

/// A symbol whose probabilities depend on predictors. A row is its index, and then the predictors.
///
/// ```
/// use bda_core::Rows;
/// use bda_core::family::{self, CategoricalRegression};
///
/// let symbols_then_x = [0.0, 0.0, 1.0, 0.0, 1.0, 1.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0];
/// let fitted = family::fit(&CategoricalRegression::standard(2, 1)?, Rows::from_columns(&symbols_then_x, 2))?;
/// assert!((fitted.probabilities(&[1.0])[1] - 2.0 / 3.0).abs() < 1e-8);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[doc(alias = "multinomial logit")]
pub type CategoricalRegression = LogitRegression<false>;

/// The same for [`MultinomialCounts`]. A row is a count for each outcome, and then the predictors.
pub type MultinomialRegression = LogitRegression<true>;

/// [`CategoricalRegression`] or [`MultinomialRegression`]. Each outcome but the first has an `intercept`
/// and a row of `coefficients`, which give its log-odds against the first.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Fields", into = "Fields")]
pub struct LogitRegression<const COUNTS: bool> {
    /// One for each outcome. The first is 0 everywhere.
    lines: Vec<Line>,
    /// See [`MultinomialCounts::trials`].
    trials: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(expecting = "an object of named parameters")]
struct Fields {
    intercept: Vec<f64>,
    coefficients: Vec<Vec<f64>>,
    #[serde(default)]
    trials: u64,
}

impl<const COUNTS: bool> TryFrom<Fields> for LogitRegression<COUNTS> {
    type Error = Error;

    fn try_from(Fields { intercept, coefficients, trials }: Fields) -> Result<Self> {
        Ok(Self { trials: trials.clamp(1, 1 << 53), ..Self::new(intercept, coefficients)? })
    }
}

impl<const COUNTS: bool> From<LogitRegression<COUNTS>> for Fields {
    fn from(LogitRegression { lines, trials }: LogitRegression<COUNTS>) -> Self {
        let (intercept, coefficients) =
            lines.into_iter().skip(1).map(|line| (line.intercept, line.coefficients)).unzip();
        Self { intercept, coefficients, trials }
    }
}

/// How often each outcome came up in each row. A count that is missing rules its outcome out.
struct Outcomes {
    counts: Vec<Scratch>,
    /// Missing where the row is.
    totals: Scratch,
}

impl<const COUNTS: bool> LogitRegression<COUNTS> {
    /// The member with an intercept and a row of coefficients for each outcome but the first.
    ///
    /// # Errors
    /// Unless there are two outcomes or more, the sizes agree, and all are finite.
    pub fn new(intercept: impl Into<Vec<f64>>, coefficients: Vec<Vec<f64>>) -> Result<Self> {
        let mut lines = Line::several(&intercept.into(), coefficients)?;
        lines.insert(0, Line::flat(lines[0].coefficients.len()));
        Ok(Self { lines, trials: 1 })
    }

    /// A placeholder in which all `outcomes` are equally likely.
    ///
    /// # Errors
    /// If there are fewer than two.
    pub fn standard(outcomes: usize, predictors: usize) -> Result<Self> {
        if outcomes < 2 {
            return Err(Error::Shape(
                "with only one outcome, predictors have nothing to explain".into(),
            ));
        }
        Ok(Self { lines: vec![Line::flat(predictors); outcomes], trials: 1 })
    }

    /// The probability of each outcome at these `predictors`.
    pub fn probabilities(&self, predictors: &[f64]) -> Vec<f64> {
        let mut shares = Vec::from_iter(self.lines.iter().map(|line| line.at(predictors)));
        softmax(&mut shares);
        shares
    }

    fn predictors(&self) -> usize {
        self.lines[0].coefficients.len()
    }

    /// The last response and then the predictors, as a [`Line`] reads them.
    fn design<'a>(&self, rows: Rows<'a>) -> Rows<'a> {
        rows.columns(self.responses() - 1..rows.width())
    }

    fn outcomes(&self, rows: Rows) -> Outcomes {
        let count = |outcome: usize| match COUNTS {
            true => Scratch::copy_of(rows.column(outcome)),
            false => {
                derived!([rows.column(0)] => |[y]| y.simd_eq(outcome as f64).select(splat(y, 1.0), y * 0.0))
            }
        };
        let counts = Vec::from_iter((0..self.lines.len()).map(count));
        let mut totals = Scratch::filled(rows.len(), 0.0);
        counts.iter().for_each(|counts| add_observed!(&mut totals, [counts] => |[y]| y));
        let totals = derived!([&totals] => |[n]| n.simd_gt(0.0).select(n, splat(n, f64::NAN)));
        let predictors = (self.responses()..rows.width()).map(|column| rows.column(column));
        Outcomes {
            counts,
            totals: predictors.fold(totals, |totals, column| given(&totals, column)),
        }
    }

    /// The log of each outcome's probability, among those that are not ruled out.
    fn ln_probabilities(&self, rows: Rows, outcomes: &Outcomes) -> Vec<Scratch> {
        let height = |(line, counts): (&Line, &Scratch)| derived!([&line.heights(self.design(rows)), counts] => |[eta, y]| y.simd_eq(y).select(eta, splat(y, f64::NEG_INFINITY)));
        let mut heights = Vec::from_iter(self.lines.iter().zip(&outcomes.counts).map(height));
        let mut highest = Scratch::filled(rows.len(), f64::MIN);
        heights
            .iter()
            .for_each(|eta| simd::pass!(&mut highest, [eta] => |most, [eta]| most.max(eta)));
        let mut sums = Scratch::filled(rows.len(), 0.0);
        for eta in &mut heights {
            simd::pass!(eta, [&highest] => |eta, [most]| eta - most);
            simd::pass!(&mut sums, [eta] => |sum, [eta]| sum + simd::exp_nonpositive(eta));
        }
        let ln_sums = derived!([&sums] => |[sum]| simd::ln(sum));
        heights
            .iter_mut()
            .for_each(|eta| simd::pass!(eta, [&ln_sums] => |eta, [ln_sum]| eta - ln_sum));
        heights
    }

    fn counts_at(&self, row: &[f64]) -> Result<MultinomialCounts> {
        MultinomialCounts::new(self.trials, self.probabilities(&row[self.responses()..]))
    }
}

impl<const COUNTS: bool> LogDensity for LogitRegression<COUNTS> {
    densities_of_one_state!();

    fn width(&self) -> usize {
        self.responses() + self.predictors()
    }

    fn responses(&self) -> usize {
        if COUNTS { self.lines.len() } else { 1 }
    }

    fn check(&self, rows: Rows) -> Result<()> {
        (0..rows.width()).try_for_each(|column| match column < self.responses() {
            true if COUNTS => require_counts(rows, column),
            true => require_whole(rows, 0, (self.lines.len() - 1) as f64, "the index of a symbol"),
            false => require_finite(rows, column),
        })
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        let Some(outcomes) = states.first().map(|first| first.outcomes(rows)) else { return };
        let mut ln_orders = ln_factorials(&outcomes.totals);
        for counts in outcomes.counts.iter().filter(|_| COUNTS) {
            add_observed!(&mut ln_orders, [counts, &ln_factorials(counts)] => |[_, ln_factorial]| -ln_factorial);
        }
        for (state, out) in with_columns(states, rows, out) {
            out.copy_from_slice(&ln_orders);
            for (counts, ln_p) in
                outcomes.counts.iter().zip(state.ln_probabilities(rows, &outcomes))
            {
                simd::pass!(out, [counts, &ln_p] => |sum, [y, ln_p]| sum + times(y, ln_p));
            }
            keep_observed(&outcomes.totals, out);
            simd::pass!(out, [&ln_orders] => |ln_density, [_]| ln_density.min(0.0));
        }
    }
}

impl<const COUNTS: bool> Family for LogitRegression<COUNTS> {
    /// A step for each outcome, and the weighted sum of the rows' totals.
    type Statistic = (Vec<NewtonStep>, [f64; 1]);

    fn empty_statistic(&self) -> Self::Statistic {
        (vec![NewtonStep::new(self.predictors()); self.lines.len()], [0.0])
    }

    fn accumulate(&self, (steps, [trials]): &mut Self::Statistic, rows: Rows, weights: &[f64]) {
        let outcomes = self.outcomes(rows);
        let weights = observed_weights(&outcomes.totals, weights);
        *trials += weighted_sums(&weights, [&outcomes.totals]).1[0];
        let each =
            self.lines.iter().zip(&outcomes.counts).zip(self.ln_probabilities(rows, &outcomes));
        for (step, ((line, counts), ln_p)) in steps.iter_mut().zip(each) {
            let means =
                derived!([&outcomes.totals, &ln_p] => |[n, ln_p]| n * simd::exp_nonpositive(ln_p));
            let scores = derived!([counts, &means] => |[y, mean]| simd::observed(y, y - mean));
            step.add(
                self.design(rows),
                &line.heights(self.design(rows)),
                [scores, means],
                &weights,
                1.0,
            );
        }
    }

    fn maximize(&self, statistic: &Self::Statistic) -> Result<Self> {
        maximize_alone(self, statistic, statistic.0[0].weight)
    }

    fn maximize_states(
        states: &[Self],
        statistics: &[Self::Statistic],
        constraints: &Constraints,
    ) -> Result<Vec<Self>> {
        constraints.require_shareable(&["intercept", "coefficients"])?;
        let mut fits = states.to_vec();
        for outcome in 0..states.first().map_or(0, |first| first.lines.len()) {
            let lines = Vec::from_iter(states.iter().map(|state| state.lines[outcome].clone()));
            let steps = Vec::from_iter(statistics.iter().map(|(steps, _)| &steps[outcome]));
            for (fit, (line, _)) in fits.iter_mut().zip(step_lines(
                &lines,
                &steps,
                &vec![1.0; lines.len()],
                constraints,
            )) {
                line.into_iter().for_each(|line| fit.lines[outcome] = line);
            }
        }
        let against_first = |((fit, old), (steps, [trials])): ((Self, &Self), &Self::Statistic)| {
            let lines =
                fit.lines.iter().map(|line| line.plus(&fit.lines[0], -1.0)).collect::<Result<_>>();
            let mean = (trials / steps[0].weight).round();
            let trials = if mean >= 1.0 { (mean as u64).min(1 << 53) } else { old.trials };
            lines.map_or_else(|_| old.clone(), |lines| Self { lines, trials })
        };
        Ok(fits.into_iter().zip(states).zip(statistics).map(against_first).collect())
    }

    fn gradient(&self, (steps, _): &Self::Statistic) -> Option<Vec<f64>> {
        Some(Line::interleave(
            steps.iter().zip(&self.lines).skip(1).map(|(step, line)| step.gradient(line)),
        ))
    }

    fn parameters(&self) -> Vec<Parameter> {
        Line::parameters_of(&self.lines[1..], |_| 1.0)
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        require_len(values, (self.lines.len() - 1) * (1 + self.predictors()))?;
        let lines = [vec![self.lines[0].clone()], Line::all_with_values(&self.lines[1..], values)?]
            .concat();
        Ok(Self { lines, ..*self })
    }

    fn draw_row(&self, rng: &mut dyn Rng, row: &mut [f64]) {
        match self.counts_at(row) {
            Ok(counts) if COUNTS => counts.draw_row(rng, &mut row[..self.responses()]),
            Err(_) => row[..self.responses()].fill(f64::NAN),
            Ok(_) => row[0] = self.marginal(0, row).map_or(f64::NAN, |symbol| symbol.draw(rng)),
        }
    }

    fn marginal(&self, response: usize, row: &[f64]) -> Option<Box<dyn Univariate>> {
        let predictors =
            row.get(self.responses()..self.width()).filter(|_| response < self.responses())?;
        match COUNTS {
            true => self.counts_at(row).ok()?.marginal(response, &row[..self.responses()]),
            false => boxed(Categorical::new(self.probabilities(predictors))),
        }
    }

    fn marginal_reads_responses(&self) -> bool {
        COUNTS
    }
}
