//! Generalised linear models: any [`Response`] family, with a linear predictor η through its link.
//!
//! The M-step is one damped step of Newton's method for the line. The dispersion has a step of its own,
//! given the present η, which waits until the line's step is short.

use std::collections::BTreeMap;
use std::fmt::Debug;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::line::{Line, System};
use super::newton::{NewtonStep, step_lines};
use crate::distribution::Poisson;
use crate::family::delegate::{
    boxed, densities_of_one_state, draws_from_marginal, maximize_alone, require_len,
};
use crate::family::kernels::checks::require_finite;
use crate::family::kernels::counts::usable_responses;
use crate::family::kernels::{derived, or_impossible, splat, with_columns};
use crate::family::{
    Constraints, Domain, Family, LogDensity, Parameter, PoissonWithExposure, Statistic,
};
use crate::simd::{self, Scratch, prelude::*};
use crate::{Result, Rows, Univariate};

/// The slopes of angles wait until the intercept is within this many radians of its best. From the far
/// side of the circle, they would wind the line around it.
const TURNED: f64 = 0.3;

/// A family that can be the response of a [`GeneralizedRegression`]. A value of the type is its member
/// at η = 0, and holds any dispersion.
///
/// The methods take `rows` of the response and then any trials or exposure. What they give for a row
/// whose response is missing is ignored.
pub trait Response: Family + Debug + Default + PartialEq {
    /// What the dispersion's step needs to know of the rows.
    type Dispersion: Statistic + Default;

    /// The names of the parameters that η does not set.
    const DISPERSION: &[&str] = &[];

    /// Where they may lie.
    const DOMAIN: Domain = Domain::Positive;

    /// The member with those parameters.
    ///
    /// # Errors
    /// If there are too many or too few, or one is outside its domain.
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

    /// For angles, the change of every η that fits best, and the dispersion that goes with it.
    fn turn(&self, _seen: &Self::Dispersion, _floors: &[f64]) -> Option<(f64, Self)> {
        None
    }

    /// The derivative of the log-likelihood by each of those parameters.
    fn dispersion_gradient(&self, _seen: &Self::Dispersion) -> Vec<f64> {
        Vec::new()
    }

    /// The distribution of the response at `eta`, in so many trials or so much exposure.
    fn at(&self, eta: f64, size: f64) -> Option<Box<dyn Univariate>>;
}

/// A regression for a response of the family `F`. A row is the response, the predictors and then any
/// trials or exposure, and is missing if any of them is. With `OFFSET`, a count's mean is its exposure
/// times what the line gives.
///
/// | `F` | `intercept` + `coefficients` · predictors is | further parameters |
/// |---|---|---|
/// | `Poisson`, `PoissonWithExposure` | the log of the rate | |
/// | `NegativeBinomial` | the log of the mean | `r` |
/// | `Bernoulli`, `BinomialWithTrials` | the logit of the probability | |
/// | `Beta` | the logit of the mean | `precision`, which is a + b |
/// | `Exponential` | the log of the mean | |
/// | `Gamma` | the log of the mean | `shape` |
/// | `LogNormal` | the mean of the log | `ln_sd` |
/// | `Weibull` | the log of the scale | `shape` |
/// | `StudentT` | the location | `df`, `scale` |
/// | `VonMises`, `WrappedCauchy` | the mean direction | `concentration` |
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
pub struct GeneralizedRegression<F, const OFFSET: bool = false> {
    line: Line,
    response: F,
    /// Whether its line means nothing yet, so that the first step starts from the responses.
    is_placeholder: bool,
}

impl<F: Response, const OFFSET: bool> GeneralizedRegression<F, OFFSET> {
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

    /// The columns that the response's family takes, and their number. The first is missing where any
    /// other column is, and where there is no exposure.
    fn family_columns(&self, rows: Rows) -> (Scratch, usize) {
        let responses = usable_responses(rows);
        let last = rows.column(rows.width() - 1);
        match self.response.width() {
            _ if OFFSET => (
                derived!([&responses, last] => |[y, e]| e.simd_gt(0.0).select(y, splat(y, f64::NAN))),
                1,
            ),
            1 => (responses, 1),
            _ => (side_by_side(&responses, last), 2),
        }
    }

    /// `eta` plus `sign` times the log of any exposure.
    fn offset(mut eta: Scratch, rows: Rows, sign: f64) -> Scratch {
        if OFFSET {
            simd::pass!(&mut eta, [rows.column(rows.width() - 1)] => |eta, [e]| {
                eta + simd::zero_unless(e.simd_gt(0.0), simd::ln(e) * sign)
            });
        }
        eta
    }
}

fn side_by_side(first: &[f64], second: &[f64]) -> Scratch {
    let mut both = Scratch::new(2 * first.len());
    both[..first.len()].copy_from_slice(first);
    both[first.len()..].copy_from_slice(second);
    both
}

impl<F: Response, const OFFSET: bool> LogDensity for GeneralizedRegression<F, OFFSET> {
    densities_of_one_state!();

    fn width(&self) -> usize {
        self.predictors() + self.response.width() + usize::from(OFFSET)
    }

    fn responses(&self) -> usize {
        1
    }

    fn check(&self, rows: Rows) -> Result<()> {
        let checked = if OFFSET {
            let both = side_by_side(rows.column(0), rows.column(rows.width() - 1));
            PoissonWithExposure::default().check(Rows::from_columns(&both, 2))
        } else {
            let (own, width) = self.family_columns(rows);
            self.response.check(Rows::from_columns(&own, width))
        };
        checked.map_err(|error| match error {
            crate::Error::Value { column: 1, .. } => error.offset(0, self.predictors()),
            other => other,
        })?;
        (1..=self.predictors()).try_for_each(|column| require_finite(rows, column))
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        let Some((own, width)) = states.first().map(|first| first.family_columns(rows)) else {
            return;
        };
        with_columns(states, rows, out).for_each(|(state, out)| {
            out.copy_from_slice(&Self::offset(state.line.heights(rows), rows, 1.0))
        });
        let responses: Vec<_> = states.iter().map(|state| &state.response).collect();
        F::write_from_link(&responses, Rows::from_columns(&own, width), out);
        out.chunks_exact_mut(rows.len().max(1))
            .for_each(|out| keep_observed(&own[..rows.len()], out));
    }
}

pub(super) fn keep_observed(responses: &[f64], out: &mut [f64]) {
    simd::pass!(out, [responses] => |ln_density, [y]| simd::observed(y, or_impossible(ln_density)));
}

pub(super) fn observed_weights(responses: &[f64], weights: &[f64]) -> Scratch {
    derived!([responses, weights] => |[y, w]| y.simd_eq(y).select(w, splat(w, 0.0)))
}

impl<F: Response, const OFFSET: bool> Family for GeneralizedRegression<F, OFFSET> {
    type Statistic = (NewtonStep, F::Dispersion);

    fn empty_statistic(&self) -> Self::Statistic {
        (NewtonStep::new(self.predictors()), Default::default())
    }

    fn accumulate(&self, (step, seen): &mut Self::Statistic, rows: Rows, weights: &[f64]) {
        let (own, width) = self.family_columns(rows);
        let own = Rows::from_columns(&own, width);
        let weights = observed_weights(own.column(0), weights);
        let heights = match self.is_placeholder {
            true => Self::offset(F::first_guess(own), rows, -1.0),
            false => self.line.heights(rows),
        };
        let eta =
            if OFFSET { &Self::offset(Scratch::copy_of(&heights), rows, 1.0) } else { &heights };
        step.add(
            rows,
            &heights,
            self.response.derivatives(own, eta),
            &weights,
            self.response.unit(),
        );
        self.response.accumulate_dispersion(seen, own, eta, &weights);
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
            let is_free = constraints.shared.is_empty() && constraints.held.is_empty();
            let turned = old.response.turn(&seen[state], &constraints.floors).filter(|_| is_free);
            if let Some((turn, response)) = turned.filter(|(turn, _)| turn.abs() > TURNED) {
                let mut line = old.line.clone();
                line.intercept += turn;
                return Self { line, response, is_placeholder: false };
            }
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
        Some([step.gradient(&self.line), self.response.dispersion_gradient(seen)].concat())
    }

    fn parameters(&self) -> Vec<Parameter> {
        let further = F::DISPERSION
            .iter()
            .zip(self.dispersion())
            .map(|(name, value)| Parameter::new(*name, [value], F::DOMAIN));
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
        match (self.line.at(predictors), size.first().copied().unwrap_or(1.0)) {
            (_, 0.0) if OFFSET => boxed(Poisson::new(0.0)),
            (eta, exposure) if OFFSET => self.response.at(eta + exposure.ln(), 1.0),
            (eta, size) => self.response.at(eta, size),
        }
    }

    draws_from_marginal!();

    fn spread(&self, constraints: &Constraints) -> Option<f64> {
        self.response.spread(constraints).filter(|_| !F::DISPERSION.is_empty())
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

impl<F: Response, const OFFSET: bool> Serialize for GeneralizedRegression<F, OFFSET> {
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

impl<'de, F: Response, const OFFSET: bool> Deserialize<'de> for GeneralizedRegression<F, OFFSET> {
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
