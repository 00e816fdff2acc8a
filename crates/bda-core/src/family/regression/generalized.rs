//! Generalised linear models: any [`Response`] family, with a linear predictor η through its link.
//!
//! The M-step is one step of Newton's method, which is a weighted least-squares fit to the working
//! response η + score / curvature. The log of each row's curvature changes by no more than a known
//! multiple of its η, so a step that is damped by how far it could move any η never loses
//! likelihood. The dispersion has a step of its own, given the present η.

use std::collections::BTreeMap;
use std::fmt::Debug;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::line::{Line, System, fit_lines, is_shared};
use crate::family::delegate::{
    densities_of_one_state, draws_from_marginal, maximize_alone, require_len,
};
use crate::family::kernels::checks::require_finite;
use crate::family::kernels::counts::usable_responses;
use crate::family::kernels::{derived, or_impossible, splat, sum, with_columns};
use crate::family::{Constraints, Family, LogDensity, Parameter, Statistic, Triangle};
use crate::simd::{self, Scratch, f64x8, prelude::*};
use crate::{Result, Rows, Univariate, dispatch};

/// The dispersion waits until a step would gain less than half of this, in nats per row.
const SETTLED: f64 = 0.01;
/// A curvature is taken to be at least this share of the score per unit of η, so the working response is finite.
const LEAST_CURVATURE: f64 = 1e-10;

/// A family that can be the response of a [`GeneralizedRegression`]. A value of the type is its member
/// at η = 0, and holds any dispersion.
///
/// The methods take `rows` of the response and then any trials or exposure. What they give for a row
/// whose response is missing is ignored.
pub trait Response: Family + Debug + Default + PartialEq {
    /// What the dispersion's step needs to know of the rows.
    type Dispersion: Statistic + Default;

    /// The names of the parameters that η does not set. They are all positive.
    const DISPERSION: &[&str] = &[];

    /// The member with those parameters.
    ///
    /// # Errors
    /// If there are too many or too few, or one is not positive.
    fn with_dispersion(values: &[f64]) -> Result<Self>;

    /// Those parameters.
    fn dispersion(&self) -> Vec<f64> {
        Vec::new()
    }

    /// A dispersion to start from, if [`first_guess`](Self::first_guess) has this sd about its line.
    fn dispersion_for(_sd: f64) -> Vec<f64> {
        Vec::new()
    }

    /// A natural change of η, over which the log of the curvature changes by at most 1.
    fn unit(&self) -> f64 {
        1.0
    }

    /// Whether the curvature changes with η, so that a long step must be damped.
    const IS_CURVED: bool = true;

    /// An η for each row, from that row alone.
    fn first_guess(rows: Rows) -> Scratch;

    /// Turns each row's η, in `out`, into its log-density. `out` has a column for each of `states`.
    fn write_from_link(states: &[&Self], rows: Rows, out: &mut [f64]);

    /// The derivative of each row's log-density by η, and a positive curvature: minus the second
    /// derivative, or a bound on it.
    fn derivatives(&self, rows: Rows, eta: &[f64]) -> [Scratch; 2];

    /// Adds the rows to the dispersion's statistic.
    fn accumulate_dispersion(
        &self,
        _seen: &mut Self::Dispersion,
        _rows: Rows,
        _eta: &[f64],
        _weights: &[f64],
    ) {
    }

    /// The dispersions that fit better, given each row's η.
    ///
    /// # Errors
    /// If the family cannot meet a constraint.
    fn fit_dispersion(
        states: &[Self],
        _seen: &[Self::Dispersion],
        _constraints: &Constraints,
    ) -> Result<Vec<Self>> {
        Ok(states.to_vec())
    }

    /// The derivative of the log-likelihood by each of those parameters.
    fn dispersion_gradient(&self, _seen: &Self::Dispersion) -> Vec<f64> {
        Vec::new()
    }

    /// The distribution of the response at `eta`, in so many trials or so much exposure.
    fn at(&self, eta: f64, size: f64) -> Option<Box<dyn Univariate>>;
}

/// A regression for a response of the family `F`. A row is the response, the predictors and then any
/// trials or exposure, and is missing if any of them is.
///
/// | `F` | `intercept` + `coefficients` · predictors is | further parameters |
/// |---|---|---|
/// | `Poisson`, `PoissonWithExposure` | the log of the rate | |
/// | `NegativeBinomial` | the log of the mean | `r` |
/// | `Bernoulli`, `BinomialWithTrials` | the logit of the probability | |
/// | `Gamma` | the log of the mean | `shape` |
/// | `LogNormal` | the mean of the log | `ln_sd` |
/// | `Weibull` | the log of the scale | `shape` |
/// | `StudentT` | the location | `df`, `scale` |
///
/// ```
/// use bda_core::family::{self, GeneralizedRegression};
/// use bda_core::{Rows, distribution::Poisson};
///
/// let counts_then_years = [3.0, 6.0, 12.0, 24.0, 2001.0, 2002.0, 2003.0, 2004.0];
/// let rows = Rows::from_columns(&counts_then_years, 2);
/// let growth = family::fit(&GeneralizedRegression::<Poisson>::standard(1), rows)?;
/// assert!((growth.coefficients()[0].exp() - 2.0).abs() < 1e-9);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct GeneralizedRegression<F> {
    line: Line,
    response: F,
    /// Whether its line means nothing yet, so that the first step starts from the responses.
    is_placeholder: bool,
}

impl<F: Response> GeneralizedRegression<F> {
    /// The member with one coefficient per predictor, and these further parameters.
    ///
    /// # Errors
    /// Unless all are finite, and `dispersion` has a positive value for each further parameter.
    pub fn new(
        intercept: f64,
        coefficients: impl Into<Vec<f64>>,
        dispersion: &[f64],
    ) -> Result<Self> {
        let (line, response) =
            (Line::new(intercept, coefficients.into())?, F::with_dispersion(dispersion)?);
        Ok(Self { line, response, is_placeholder: false })
    }

    /// A placeholder for a fit, in any units.
    pub fn standard(predictors: usize) -> Self {
        let response = F::with_dispersion(&F::dispersion_for(1.0)).unwrap_or_default();
        Self { line: Line::flat(predictors), response, is_placeholder: true }
    }

    /// The linear predictor where every predictor is 0.
    pub fn intercept(&self) -> f64 {
        self.line.intercept
    }

    /// One slope per predictor.
    pub fn coefficients(&self) -> &[f64] {
        &self.line.coefficients
    }

    /// The further parameters.
    pub fn dispersion(&self) -> Vec<f64> {
        self.response.dispersion()
    }

    fn predictors(&self) -> usize {
        self.line.coefficients.len()
    }
}

/// The responses, missing where any other column is, and then any column after the `predictors`.
fn own_columns(rows: Rows, predictors: usize) -> (Scratch, usize) {
    let (responses, width) = (usable_responses(rows), rows.width() - predictors);
    if width == 1 {
        return (responses, 1);
    }
    let mut both = Scratch::new(2 * rows.len());
    both[..rows.len()].copy_from_slice(&responses);
    both[rows.len()..].copy_from_slice(rows.column(predictors + 1));
    (both, 2)
}

/// What one step of Newton's method needs to know of the rows, about the member that accumulated them.
#[derive(Debug, Clone)]
pub struct NewtonStep {
    weight: f64,
    /// The predictors and the working response, with each weight times the curvature.
    working: Triangle,
    /// The least and the greatest value of each predictor.
    ranges: Vec<[f64; 2]>,
}

impl Statistic for NewtonStep {
    fn merge(&mut self, other: &Self) {
        self.weight += other.weight;
        self.working.merge(&other.working);
        self.ranges
            .iter_mut()
            .zip(&other.ranges)
            .for_each(|(own, more)| *own = widened(*own, *more));
    }
}

fn widened([low, high]: [f64; 2], [other_low, other_high]: [f64; 2]) -> [f64; 2] {
    [low.min(other_low), high.max(other_high)]
}

/// The range of the `values` that have any weight.
fn range_of(values: &[f64], weights: &[f64]) -> [f64; 2] {
    dispatch!(s => {
        let none = [f64x8::splat(s, f64::NEG_INFINITY); 2];
        let [low, high] = simd::fold(s, none, [weights, values], #[inline(always)] |[low, high], [w, x]| {
            let counted = w.simd_gt(0.0);
            [counted.select(low.max(-x), low), counted.select(high.max(x), high)]
        });
        [-low.reduce_max(), high.reduce_max()]
    })
}

impl NewtonStep {
    fn add(
        &mut self,
        rows: Rows,
        eta: &[f64],
        [score, curvature]: [Scratch; 2],
        weights: &[f64],
        unit: f64,
    ) {
        let curvature =
            derived!([&score, &curvature] => |[g, h]| h.max(g.abs() * (LEAST_CURVATURE / unit)));
        let working = derived!([eta, &score, &curvature] => |[eta, g, h]| eta + simd::zero_unless(h.simd_gt(0.0), g / h));
        let scaled =
            derived!([weights, &curvature] => |[w, h]| simd::zero_unless(w.simd_gt(0.0), w * h));
        let mut columns: Vec<_> = (1..=self.ranges.len()).map(|j| rows.column(j)).collect();
        for (range, values) in self.ranges.iter_mut().zip(&columns) {
            *range = widened(*range, range_of(values, weights));
        }
        columns.push(&working);
        self.working.add(&columns, &scaled);
        self.weight += sum(weights);
    }

    /// The most that going `from` one line `to` another could move the η of a row.
    fn reach(&self, from: &Line, to: &Line) -> f64 {
        let mut ends = [to.intercept - from.intercept; 2];
        for ((from, to), range) in from.coefficients.iter().zip(&to.coefficients).zip(&self.ranges)
        {
            let [a, b] = range.map(|x| (to - from) * x);
            ends = [ends[0] + a.min(b), ends[1] + a.max(b)];
        }
        if self.weight > 0.0 { ends[0].abs().max(ends[1].abs()) } else { 0.0 }
    }
}

/// Each state's line after a damped Newton step, and whether that step was short. `safe` is the
/// change of each state's η that is safe, which is infinite if any is.
fn step_lines(
    old: &[Line],
    steps: &[&NewtonStep],
    safe: &[f64],
    constraints: &Constraints,
) -> Vec<(Result<Line>, bool)> {
    let systems: Vec<_> = steps.iter().map(|step| System::from(&step.working)).collect();
    let targets = fit_lines(old, &systems, &vec![1.0; old.len()], constraints);
    let share = |state: usize| {
        let reach = steps[state].reach(&old[state], &targets[state]) / safe[state];
        (reach.ln_1p().max(1.0) / reach).min(1.0)
    };
    // States that share a term move in step.
    let is_tied = (0..=old[0].coefficients.len()).any(|term| is_shared(term, constraints));
    let least = (0..old.len()).map(share).fold(1.0, f64::min);
    let damped = |state: usize| {
        let (from, target, share) =
            (&old[state], &targets[state], if is_tied { least } else { share(state) });
        let between = |(term, (own, to)): (usize, (f64, f64))| {
            let is_moved = is_shared(term, constraints) && own != to;
            to + (1.0 - share) * (if is_moved { old[0].values()[term] } else { own } - to)
        };
        let values: Vec<f64> =
            from.values().into_iter().zip(target.values()).enumerate().map(between).collect();
        let gain = systems[state].squares(from) - systems[state].squares(target);
        (target.with_values(&values), gain <= SETTLED * steps[state].weight)
    };
    (0..old.len()).map(damped).collect()
}

impl<F: Response> LogDensity for GeneralizedRegression<F> {
    densities_of_one_state!();

    fn width(&self) -> usize {
        self.predictors() + self.response.width()
    }

    fn responses(&self) -> usize {
        1
    }

    fn check(&self, rows: Rows) -> Result<()> {
        let (own, width) = own_columns(rows, self.predictors());
        self.response.check(Rows::from_columns(&own, width)).map_err(|error| match error {
            crate::Error::Value { column: 1, .. } => error.offset(0, self.predictors()),
            other => other,
        })?;
        (1..=self.predictors()).try_for_each(|column| require_finite(rows, column))
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        let Some((own, width)) = states.first().map(|first| own_columns(rows, first.predictors()))
        else {
            return;
        };
        with_columns(states, rows, out)
            .for_each(|(state, out)| out.copy_from_slice(&state.line.heights(rows)));
        let responses: Vec<_> = states.iter().map(|state| &state.response).collect();
        F::write_from_link(&responses, Rows::from_columns(&own, width), out);
        out.chunks_exact_mut(rows.len().max(1))
            .for_each(|out| keep_observed(&own[..rows.len()], out));
    }
}

fn keep_observed(responses: &[f64], out: &mut [f64]) {
    simd::pass!(out, [responses] => |ln_density, [y]| simd::observed(y, or_impossible(ln_density)));
}

fn observed_weights(responses: &[f64], weights: &[f64]) -> Scratch {
    derived!([responses, weights] => |[y, w]| y.simd_eq(y).select(w, splat(w, 0.0)))
}

impl<F: Response> Family for GeneralizedRegression<F> {
    type Statistic = (NewtonStep, F::Dispersion);

    fn empty_statistic(&self) -> Self::Statistic {
        let ranges = vec![[f64::INFINITY, f64::NEG_INFINITY]; self.predictors()];
        (
            NewtonStep { weight: 0.0, working: Triangle::new(ranges.len() + 1), ranges },
            Default::default(),
        )
    }

    fn accumulate(&self, (step, seen): &mut Self::Statistic, rows: Rows, weights: &[f64]) {
        let (own, width) = own_columns(rows, self.predictors());
        let own = Rows::from_columns(&own, width);
        let weights = observed_weights(own.column(0), weights);
        let eta = if self.is_placeholder { F::first_guess(own) } else { self.line.heights(rows) };
        step.add(rows, &eta, self.response.derivatives(own, &eta), &weights, self.response.unit());
        self.response.accumulate_dispersion(seen, own, &eta, &weights);
    }

    fn maximize(&self, statistic: &Self::Statistic) -> Result<Self> {
        maximize_alone(self, statistic, statistic.0.weight)
    }

    fn maximize_states(
        states: &[Self],
        statistics: &[Self::Statistic],
        constraints: &Constraints,
    ) -> Result<Vec<Self>> {
        constraints.require_shareable(&[&["intercept", "coefficients"], F::DISPERSION].concat())?;
        let (lines, responses): (Vec<_>, Vec<_>) =
            states.iter().map(|state| (state.line.clone(), state.response.clone())).unzip();
        let (steps, seen): (Vec<_>, Vec<_>) =
            statistics.iter().map(|(step, seen)| (step, seen.clone())).unzip();
        let safe = |state: &Self| {
            if F::IS_CURVED && !state.is_placeholder {
                state.response.unit()
            } else {
                f64::INFINITY
            }
        };
        let lines =
            step_lines(&lines, &steps, &Vec::from_iter(states.iter().map(safe)), constraints);
        let mut of_dispersion = constraints.clone();
        of_dispersion.shared.retain(|name| F::DISPERSION.contains(&name.as_str()));
        let dispersions = F::fit_dispersion(&responses, &seen, &of_dispersion)?;
        let join = |(state, (line, is_short)): (usize, (Result<Line>, bool))| {
            let (fitted, old, step) = (dispersions[state].clone(), &states[state], steps[state]);
            let Some(line) = line
                .ok()
                .filter(|line| step.weight > 0.0 || *line != old.line || fitted != old.response)
            else {
                return old.clone();
            };
            let response = if old.is_placeholder {
                let system = System::from(&step.working);
                let sd = (system.squares(&line) / system.weight).sqrt();
                let is_free = of_dispersion.shared.is_empty() && constraints.held.is_empty();
                F::with_dispersion(&F::dispersion_for(sd))
                    .ok()
                    .filter(|_| is_free && sd > constraints.floor(0).min(1e-3))
            } else {
                Some(fitted).filter(|_| is_short || !of_dispersion.shared.is_empty())
            };
            Self {
                line,
                response: response.unwrap_or_else(|| old.response.clone()),
                is_placeholder: false,
            }
        };
        Ok(lines.into_iter().enumerate().map(join).collect())
    }

    fn gradient(&self, (step, seen): &Self::Statistic) -> Option<Vec<f64>> {
        Some(
            [
                System::from(&step.working).gradient(&self.line),
                self.response.dispersion_gradient(seen),
            ]
            .concat(),
        )
    }

    fn parameters(&self) -> Vec<Parameter> {
        let further = F::DISPERSION
            .iter()
            .zip(self.dispersion())
            .map(|(name, value)| Parameter::positive(*name, value));
        self.line.parameters(self.response.unit()).into_iter().chain(further).collect()
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        require_len(values, 1 + self.predictors() + F::DISPERSION.len())?;
        let (line, dispersion) = values.split_at(1 + self.predictors());
        Ok(Self {
            line: self.line.with_values(line)?,
            response: F::with_dispersion(dispersion)?,
            is_placeholder: false,
        })
    }

    fn marginal(&self, response: usize, row: &[f64]) -> Option<Box<dyn Univariate>> {
        let (predictors, size) =
            row.get(1..self.width()).filter(|_| response == 0)?.split_at(self.predictors());
        self.response.at(self.line.at(predictors), size.first().copied().unwrap_or(1.0))
    }

    draws_from_marginal!();

    fn spread(&self, constraints: &Constraints) -> Option<f64> {
        self.response.spread(constraints)
    }
}

/// A binary format, which cannot flatten the dispersion, has a triple.
#[derive(Serialize, Deserialize)]
struct Fields {
    intercept: f64,
    coefficients: Vec<f64>,
    #[serde(flatten)]
    dispersion: BTreeMap<String, f64>,
}

impl<F: Response> Serialize for GeneralizedRegression<F> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let (intercept, coefficients) = (self.intercept(), self.coefficients().to_vec());
        if !to.is_human_readable() {
            return (intercept, coefficients, self.dispersion()).serialize(to);
        }
        let dispersion =
            F::DISPERSION.iter().map(|name| (*name).to_owned()).zip(self.dispersion()).collect();
        Fields { intercept, coefficients, dispersion }.serialize(to)
    }
}

impl<'de, F: Response> Deserialize<'de> for GeneralizedRegression<F> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let (intercept, coefficients, dispersion): (f64, Vec<f64>, Vec<f64>) = if from
            .is_human_readable()
        {
            let Fields { intercept, coefficients, dispersion } = Fields::deserialize(from)?;
            let value = |name: &&'static str| {
                dispersion.get(*name).copied().ok_or_else(|| de::Error::missing_field(name))
            };
            (intercept, coefficients, F::DISPERSION.iter().map(value).collect::<Result<_, _>>()?)
        } else {
            Deserialize::deserialize(from)?
        };
        Self::new(intercept, coefficients, &dispersion).map_err(de::Error::custom)
    }
}
