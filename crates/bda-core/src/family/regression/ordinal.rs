//! The cumulative logit, or proportional-odds, model of ordered symbols (McCullagh, 1980).
//!
//! A symbol between the thresholds l and u has the probability σ(u − η) σ(η − l) (1 − e^(l − u)): two
//! logistic terms, and one that keeps the thresholds apart. The M-step moves the line, which can shift all the
//! thresholds together, and at the same time moves the thresholds among themselves.

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use super::generalized::{keep_observed, observed_weights};
use super::line::Line;
use super::newton::{NewtonStep, safe_share, step_lines};
use super::responses::{logistics, softplus};
use crate::distribution::Categorical;
use crate::family::delegate::{
    boxed, densities_of_one_state, draws_from_marginal, maximize_alone, require_len,
};
use crate::family::kernels::checks::{require_finite, require_whole};
use crate::family::kernels::counts::usable_responses;
use crate::family::kernels::{derived, with_columns};
use crate::family::{Constraints, Domain, Family, LogDensity, Parameter};
use crate::simd::{self, Scratch, prelude::*};
use crate::special::{logistic, x_over_y};
use crate::{Error, Result, Rows, Univariate, require};

/// The change of η that is safe, for each of the two moves of one step.
const SAFE: f64 = 0.7;
/// A symbol is taken to have this share of the rows at least, so that its thresholds stay apart.
const RAREST: f64 = 1e-11;
const MOST_STEPS: usize = 100;

/// An ordered symbol, for which the log-odds of being at most k are `thresholds[k]` − `coefficients` · predictors.
/// So a positive coefficient favours the later symbols. A row is the symbol's index, and then the predictors.
///
/// ```
/// use bda_core::family::OrdinalRegression;
///
/// let rating = OrdinalRegression::new([-1.0, 1.0], [2.0])?;
/// assert_eq!(rating.probabilities(&[0.5])[2], 0.5);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Fields", into = "Fields")]
#[doc(alias = "proportional odds", alias = "cumulative logit")]
pub struct OrdinalRegression {
    thresholds: Vec<f64>,
    /// Its intercept is 0.
    line: Line,
}

#[derive(Serialize, Deserialize)]
#[serde(expecting = "an object of named parameters")]
struct Fields {
    thresholds: Vec<f64>,
    coefficients: Vec<f64>,
}

impl TryFrom<Fields> for OrdinalRegression {
    type Error = Error;

    fn try_from(Fields { thresholds, coefficients }: Fields) -> Result<Self> {
        Self::new(thresholds, coefficients)
    }
}

impl From<OrdinalRegression> for Fields {
    fn from(OrdinalRegression { thresholds, line }: OrdinalRegression) -> Self {
        Self { thresholds, coefficients: line.coefficients }
    }
}

/// For one symbol: its weight, and the slope and curvature of the logistic terms in the threshold above it.
type SymbolSums = [f64; 3];

impl OrdinalRegression {
    /// The member with a threshold between each two symbols, and a coefficient for each predictor.
    ///
    /// # Errors
    /// Unless all are finite, and there are thresholds that never fall.
    pub fn new(thresholds: impl Into<Vec<f64>>, coefficients: impl Into<Vec<f64>>) -> Result<Self> {
        Self::along(thresholds.into(), Line::new(0.0, coefficients.into())?)
    }

    fn along(thresholds: Vec<f64>, line: Line) -> Result<Self> {
        thresholds.iter().try_for_each(|&value| require::finite("a threshold", value).map(drop))?;
        if thresholds.is_empty() || !thresholds.is_sorted() {
            return Err(Error::Invalid(
                "ordered symbols need one threshold or more, in rising order".into(),
            ));
        }
        Ok(Self { thresholds, line })
    }

    /// A placeholder in which all `symbols` are equally likely.
    ///
    /// # Errors
    /// If there are fewer than two.
    pub fn standard(symbols: usize, predictors: usize) -> Result<Self> {
        let ln_odds = (1..symbols).map(|below| (below as f64 / (symbols - below) as f64).ln());
        Self::along(ln_odds.collect(), Line::flat(predictors))
    }

    /// The probability of each symbol at these `predictors`.
    pub fn probabilities(&self, predictors: &[f64]) -> Vec<f64> {
        let eta = self.line.at(predictors);
        let between = |[low, high]: [f64; 2]| {
            logistic(high - eta) * logistic(eta - low) * -(low - high).exp_m1()
        };
        self.bounds().into_iter().map(between).collect()
    }

    /// The thresholds below and above each symbol.
    fn bounds(&self) -> Vec<[f64; 2]> {
        let all = [&[f64::NEG_INFINITY], &self.thresholds[..], &[f64::INFINITY]].concat();
        all.windows(2).map(|pair| [pair[0], pair[1]]).collect()
    }

    /// How far each row's η lies below the lower threshold of its symbol, and above the upper.
    fn excesses(&self, symbols: &[f64], eta: &[f64]) -> [Scratch; 2] {
        let bounds = self.bounds();
        [(0, 1.0), (1, -1.0)].map(|(side, sign)| {
            let mut excess = Scratch::copy_of(eta);
            excess
                .iter_mut()
                .zip(symbols)
                .for_each(|(eta, &y)| *eta = sign * (bounds[y as usize][side] - *eta));
            excess
        })
    }

    /// The thresholds after a step in which their mean stays, weighted by their curvatures.
    fn spaced(&self, sums: &[SymbolSums]) -> Option<Vec<f64>> {
        let total: f64 = sums.iter().map(|own| own[0]).sum();
        let per_row = |part: usize| {
            DVector::from_iterator(sums.len(), sums.iter().map(|own| own[part] / total))
        };
        let count = self.thresholds.len();
        let spacing = Spacing {
            gaps: self.thresholds.windows(2).map(|pair| (pair[1] - pair[0]).max(RAREST)).collect(),
            shares: per_row(0).iter().skip(1).map(|share| share.max(RAREST)).collect(),
            slopes: per_row(1).remove_row(count),
            curvatures: per_row(2).remove_row(count).add_scalar(RAREST),
        };
        let change = spacing.best_change().filter(|_| total > 0.0)?;
        let change = change.add_scalar(-change.dot(&spacing.curvatures) / spacing.curvatures.sum());
        let share = safe_share(change.amax() / SAFE);
        let moved = self.thresholds.iter().zip(&change).scan(f64::MIN, |highest, (old, change)| {
            *highest = highest.max(old + share * change);
            Some(*highest)
        });
        Some(moved.collect())
    }
}

/// The log-likelihood per row as a function of a change in the thresholds. Its logistic terms are
/// taken as quadratic, and those that keep the thresholds apart are exact.
struct Spacing {
    /// The present width of each inner symbol, and its share of the rows.
    gaps: Vec<f64>,
    shares: Vec<f64>,
    slopes: DVector<f64>,
    curvatures: DVector<f64>,
}

impl Spacing {
    fn gap(&self, symbol: usize, change: &DVector<f64>) -> f64 {
        self.gaps[symbol] + (change[symbol + 1] - change[symbol])
    }

    /// NaN where the thresholds cross.
    fn value(&self, change: &DVector<f64>) -> f64 {
        let apart =
            (0..self.gaps.len()).map(|k| self.shares[k] * (-(-self.gap(k, change)).exp_m1()).ln());
        change.dot(&(&self.slopes - self.curvatures.component_mul(change) / 2.0))
            + apart.sum::<f64>()
    }

    /// Its peak, by Newton's method with halved steps.
    fn best_change(&self) -> Option<DVector<f64>> {
        let mut change = DVector::zeros(self.slopes.len());
        for _ in 0..MOST_STEPS {
            let mut gradient = &self.slopes - self.curvatures.component_mul(&change);
            let mut information = DMatrix::from_diagonal(&self.curvatures);
            for k in 0..self.gaps.len() {
                let pull = self.gap(k, &change).exp_m1().recip();
                let mut direction = DVector::zeros(change.len());
                (direction[k], direction[k + 1]) = (-1.0, 1.0);
                gradient.axpy(self.shares[k] * pull, &direction, 1.0);
                information.ger(self.shares[k] * pull * (1.0 + pull), &direction, &direction, 1.0);
            }
            let step = information.cholesky()?.solve(&gradient);
            let least = self.value(&change) - 1e-15;
            let mut trials = (0..60).map(|halvings| &change + &step * 0.5_f64.powi(halvings));
            change = trials.find(|trial| self.value(trial) >= least)?;
            if step.dot(&gradient) < 1e-14 {
                break;
            }
        }
        Some(change)
    }
}

impl LogDensity for OrdinalRegression {
    densities_of_one_state!();

    fn width(&self) -> usize {
        1 + self.line.coefficients.len()
    }

    fn responses(&self) -> usize {
        1
    }

    fn check(&self, rows: Rows) -> Result<()> {
        require_whole(rows, 0, self.thresholds.len() as f64, "the index of a symbol")?;
        (1..rows.width()).try_for_each(|column| require_finite(rows, column))
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        let symbols = usable_responses(rows);
        for (state, out) in with_columns(states, rows, out) {
            let ln_widths = Vec::from_iter(
                state.bounds().iter().map(|[low, high]| (-(low - high).exp_m1()).ln()),
            );
            out.iter_mut().zip(&*symbols).for_each(|(out, &y)| *out = ln_widths[y as usize]);
            let [below, above] = state.excesses(&symbols, &state.line.heights(rows));
            simd::pass!(out, [&below, &above] => |ln_width, [below, above]| ln_width - softplus(below) - softplus(above));
            keep_observed(&symbols, out);
        }
    }
}

impl Family for OrdinalRegression {
    type Statistic = (NewtonStep, Vec<SymbolSums>);

    fn empty_statistic(&self) -> Self::Statistic {
        (NewtonStep::new(self.line.coefficients.len()), vec![[0.0; 3]; self.thresholds.len() + 1])
    }

    fn accumulate(&self, (step, sums): &mut Self::Statistic, rows: Rows, weights: &[f64]) {
        let symbols = usable_responses(rows);
        let weights = observed_weights(&symbols, weights);
        let eta = self.line.heights(rows);
        // A row of no weight may hold anything.
        let symbols =
            derived!([&symbols, &weights] => |[y, w]| simd::zero_unless(w.simd_gt(0.0), y));
        let [below, above] =
            self.excesses(&symbols, &eta).map(|excess| derived!([&excess] => |[x]| logistics(x).0));
        for row in (0..rows.len()).filter(|&row| weights[row] > 0.0) {
            let symbol = symbols[row] as usize;
            sums[symbol][0] += weights[row];
            for (threshold, pull) in [(symbol.saturating_sub(1), -below[row]), (symbol, above[row])]
            {
                sums[threshold][1] += weights[row] * pull;
                sums[threshold][2] += weights[row] * pull.abs() * (1.0 - pull.abs());
            }
        }
        let scores = derived!([&below, &above] => |[below, above]| below - above);
        let curvatures = derived!([&below, &above] => |[below, above]| below - below * below + above - above * above);
        step.add(rows, &eta, [scores, curvatures], &weights, 1.0);
    }

    fn maximize(&self, statistic: &Self::Statistic) -> Result<Self> {
        maximize_alone(self, statistic, statistic.0.weight)
    }

    fn maximize_states(
        states: &[Self],
        statistics: &[Self::Statistic],
        constraints: &Constraints,
    ) -> Result<Vec<Self>> {
        constraints.require_shareable(&["coefficients"])?;
        let mut of_lines = constraints.clone();
        of_lines
            .held
            .iter_mut()
            .filter(|(name, _)| name == "thresholds")
            .for_each(|(name, _)| *name = "intercept".into());
        let lines = Vec::from_iter(states.iter().map(|state| state.line.clone()));
        let steps = Vec::from_iter(statistics.iter().map(|(step, _)| step));
        let lines = step_lines(&lines, &steps, &vec![SAFE; lines.len()], &of_lines);
        let fit = |(index, (line, _)): (usize, (Result<Line>, bool))| {
            let old = &states[index];
            let spaced = old
                .spaced(&statistics[index].1)
                .filter(|_| !constraints.holds("thresholds", index));
            let mut thresholds = spaced.unwrap_or_else(|| old.thresholds.clone());
            let fit = line.and_then(|mut line| {
                let shift = std::mem::take(&mut line.intercept);
                thresholds.iter_mut().for_each(|threshold| *threshold -= shift);
                Self::along(thresholds, line)
            });
            fit.unwrap_or_else(|_| old.clone())
        };
        Ok(lines.into_iter().enumerate().map(fit).collect())
    }

    fn gradient(&self, (step, sums): &Self::Statistic) -> Option<Vec<f64>> {
        let widening =
            |(sums, [low, high]): (&SymbolSums, [f64; 2])| x_over_y(sums[0], (high - low).exp_m1());
        let by_widths = Vec::from_iter(sums.iter().zip(self.bounds()).map(widening));
        let by_thresholds =
            by_widths.windows(2).zip(sums).map(|(pair, sums)| sums[1] + pair[0] - pair[1]);
        Some(by_thresholds.chain(step.gradient(&self.line).into_iter().skip(1)).collect())
    }

    fn parameters(&self) -> Vec<Parameter> {
        let mut parameters = self.line.parameters(1.0);
        parameters[0] = Parameter::new("thresholds", &self.thresholds[..], Domain::Increasing);
        parameters
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        require_len(values, self.thresholds.len() + self.line.coefficients.len())?;
        let (thresholds, coefficients) = values.split_at(self.thresholds.len());
        Self::along(thresholds.to_vec(), self.line.with_values(&[&[0.0], coefficients].concat())?)
    }

    fn marginal(&self, response: usize, row: &[f64]) -> Option<Box<dyn Univariate>> {
        boxed(Categorical::new(
            self.probabilities(row.get(1..self.width()).filter(|_| response == 0)?),
        ))
    }

    draws_from_marginal!();
}
