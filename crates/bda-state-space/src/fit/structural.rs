//! Fits of structural models: their coordinates, their starts and their standard errors.

use bda_core::SeededRng;
use bda_core::ensure;
use nalgebra::DVector;
use rand::RngExt;
use rayon::prelude::*;

use super::estimates::{Estimate, Role, standard_errors};
use super::likelihood::{Likelihood, NEGLIGIBLE, by_differences};
use super::maximise::{Maximiser, Optimum, no_model};
use crate::kalman::LnLikelihood;
use crate::structural::augmented::{Design, System};
use crate::structural::{Component, Placed, Structural};
use crate::{Error, Result, StandardError};
use crate::{Start, StateSpace};

/// The default number of starts, times the operations in one pass over the data.
const WORK: usize = 4_000_000;

/// The greatest damping, and partial autocorrelation, which keeps the start's variance finite.
const MOST_PERSISTENCE: f64 = 1.0 - 1e-10;

/// The likelihood of a structure on some data, as a function of unconstrained coordinates.
///
/// An sd is its `unit` × sinh(coordinate). That is like a logarithm for large ones, and makes 0 an
/// ordinary point, on which a run can converge. A cycle has its stationary sd for a coordinate.
pub(super) struct Problem<'a> {
    likelihood: &'a Likelihood<'a>,
    terms: Vec<(Design, f64)>,
    /// The structure, with the values of those parameters that are `held`.
    given: Structural,
    held: Vec<bool>,
    /// The sd of a prediction, roughly.
    scale: f64,
    /// For each variance, the least sd that the data could show, as a share of the scale.
    units: Vec<Option<f64>>,
}

impl<'a> Problem<'a> {
    pub(super) fn new(
        likelihood: &'a Likelihood,
        given: &Structural,
        held: &[bool],
    ) -> Result<Self> {
        let design = |(range, weight): &(std::ops::Range<usize>, f64)| {
            (Design::new(given, likelihood.rows.slice(range.clone())), *weight)
        };
        let longest = likelihood.sequences().map(|range| range.len()).max().unwrap_or(1) as f64;
        let unit = |(index, name): (usize, &String)| {
            let power = match name.as_str() {
                "irregular" | "cycle" | "ar" => -0.5,
                "slope" => -2.0,
                _ => -1.0,
            };
            given.is_variance(index).then(|| longest.powf(power))
        };
        let problem = Self {
            likelihood,
            terms: likelihood.terms.par_iter().map(design).collect(),
            given: given.clone(),
            held: vec![false; held.len()],
            scale: 1.0,
            units: given.names().iter().enumerate().map(unit).collect(),
        };
        let is_exact =
            problem.terms.iter().all(|(design, weight)| design.is_exact || *weight < 0.0);
        if is_exact {
            let cause =
                "follows its fixed components exactly, so it has no noise to estimate".into();
            return Err(Error::Column { column: 0, cause });
        }
        let plain =
            problem.ln_likelihood(&problem.at(&problem.plain_start())).ok_or_else(no_model)?;
        ensure!(plain.rows > 0.0, "no rows are left to count");
        Ok(Self { scale: (plain.squares / plain.rows).sqrt(), held: held.to_vec(), ..problem })
    }

    /// Requires that the data are long enough for each seasonal, and determine each coefficient.
    pub(super) fn require_determined(&self) -> Result<()> {
        let lengths = self.likelihood.terms.iter().map(|(rows, _)| rows.len());
        let (longest, (design, _)) =
            lengths.zip(&self.terms).max_by_key(|each| each.0).ok_or_else(no_model)?;
        for Placed { component, states, .. } in self.given.placed() {
            let period = component.period().unwrap_or(0.0).ceil();
            ensure!(
                longest as f64 >= period
                    || self.likelihood.has_holes()
                    || !design.doubtful.iter().any(|state| states.contains(state)),
                "{longest} rows cannot tell the waves of {component} apart: it needs up to {period}, or fewer harmonics"
            );
        }
        let Some(regression) = self.regression() else { return Ok(()) };
        ensure!(
            self.likelihood.sequences().count() == 1,
            "predictors need a single sequence: each starts diffuse, and would have its own coefficients"
        );
        let lost = regression
            .states
            .into_iter()
            .position(|state| !self.terms[0].0.states.contains(&state));
        lost.map_or(Ok(()), |predictor| {
            let cause = "cannot be told apart from the level, the other components and the predictors before it";
            Err(Error::Column { column: 1 + predictor, cause: cause.into() })
        })
    }

    fn regression(&self) -> Option<Placed> {
        self.given.placed().last().filter(|_| self.given.predictors() > 0)
    }

    /// Whether a component's coefficients are their own coordinates, so that some can be held.
    fn is_direct(&self, each: &Placed) -> bool {
        self.held[each.values.clone()][1..].contains(&true)
    }

    fn stationary(&self) -> impl Iterator<Item = Placed> + '_ {
        self.given.placed().filter(|each| each.component.is_stationary())
    }

    pub(super) fn at(&self, coordinates: &[f64]) -> Structural {
        let value = |(&x, unit): (&f64, &Option<f64>)| {
            unit.map_or(x, |unit| (self.scale * unit * x.sinh()).powi(2))
        };
        let mut values: Vec<_> = coordinates.iter().zip(&self.units).map(value).collect();
        for each in self.stationary() {
            match (each.component, &mut values[each.values.clone()]) {
                (Component::Cycle, [variance, period, damping]) => {
                    *period = 2.0 + 2.0 * period.exp();
                    *damping = MOST_PERSISTENCE / damping.cosh().powi(2);
                    *variance *= (1.0 - *damping) * (1.0 + *damping);
                }
                (_, [_, partials @ ..]) if !self.is_direct(&each) => from_partial(partials),
                _ => {}
            }
        }
        let held = (0..values.len()).filter(|&index| self.held[index]);
        held.for_each(|index| values[index] = self.given.values[index]);
        Structural { components: self.given.components.clone(), values }
    }

    /// The coordinates of the given values.
    pub(super) fn given_coordinates(&self) -> Vec<f64> {
        let mut values = self.given.values.clone();
        for each in self.stationary() {
            match (each.component, &mut values[each.values.clone()]) {
                (Component::Cycle, [variance, period, damping]) => {
                    *variance /= (1.0 - *damping) * (1.0 + *damping);
                    *period = (0.5 * *period - 1.0).max(1e-15).ln();
                    *damping = (MOST_PERSISTENCE / damping.max(1e-15)).max(1.0).sqrt().acosh();
                }
                (_, [_, coefficients @ ..]) if !self.is_direct(&each) => to_partial(coefficients),
                _ => {}
            }
        }
        let coordinate = |(&x, unit): (&f64, &Option<f64>)| {
            unit.map_or(x, |unit| (x.sqrt() / (self.scale * unit)).asinh())
        };
        values.iter().zip(&self.units).map(coordinate).collect()
    }

    /// The same point, with no variance at 0, from where a run could not leave.
    pub(super) fn lifted(&self, coordinates: &[f64]) -> Vec<f64> {
        let lift =
            |(&x, unit): (&f64, &Option<f64>)| if unit.is_some() { x.abs().max(0.3) } else { x };
        coordinates.iter().zip(&self.units).map(lift).collect()
    }

    fn ln_likelihood(&self, structural: &Structural) -> Option<LnLikelihood> {
        if self.likelihood.has_holes() {
            let total =
                self.likelihood.ln_likelihood(&StateSpace::of_structural(structural.clone()).ok()?);
            return total.ln_density().is_finite().then_some(total);
        }
        let (system, mut total) = (System::new(structural)?, LnLikelihood::default());
        for (design, weight) in &self.terms {
            total += system.filter(design)?.ln_likelihood.times(*weight);
        }
        Some(total)
    }

    /// The pass back gives the derivatives by the matrices. Those of the matrices by the coordinates
    /// take no pass over the data, and are central differences.
    fn value_and_gradient(&self, at: &[f64]) -> Option<(f64, Vec<f64>)> {
        if self.likelihood.has_holes() {
            return by_differences(&|at| self.ln_likelihood(&self.at(at)), at);
        }
        let system = System::new(&self.at(at))?;
        let term = |(design, weight): &(Design, f64)| {
            let filtered = system.filter(design)?;
            Some((filtered.ln_likelihood.ln_density() * weight, filtered.score().0.times(*weight)))
        };
        let terms: Vec<_> = self.terms.par_iter().map(term).collect::<Option<_>>()?;
        let (value, score) =
            terms.into_iter().reduce(|sum, term| (sum.0 + term.0, sum.1.plus(&term.1)))?;
        let slope = |axis: usize| {
            let [up, down] = [1e-5, -1e-5].map(|step| {
                let mut point = at.to_vec();
                point[axis] += step;
                self.at(&point)
            });
            Some(score.change(&down, &up)? / 2e-5)
        };
        Some((value, (0..at.len()).map(slope).collect::<Option<_>>()?))
    }

    pub(super) fn optima(&self, maximiser: Maximiser, starts: &[Vec<f64>]) -> Result<Vec<Optimum>> {
        maximiser.optima(&|_, at| self.value_and_gradient(at), starts)
    }

    /// A start at which each sd is `share` of the way from its unit up to the scale, in logs, and
    /// the other coordinates are as `shape` sets them.
    fn start(
        &self,
        share: &mut dyn FnMut() -> f64,
        shape: &mut dyn FnMut(Component, &mut [f64]),
    ) -> Vec<f64> {
        let mut at: Vec<_> = (self.units.iter())
            .map(|unit| unit.map_or(0.0, |unit| unit.powf(-share()).asinh()))
            .collect();
        self.stationary().for_each(|each| shape(each.component, &mut at[each.values][1..]));
        at
    }

    fn plain_start(&self) -> Vec<f64> {
        self.start(&mut || 0.75, &mut |_, shape| shape.fill(0.5))
    }

    /// A random start. The cycle's frequency is at this `place` in its range, from 0 to 1.
    fn random_start(&self, place: f64, rng: &mut SeededRng) -> Vec<f64> {
        let mut shares = Vec::from_iter(self.units.iter().map(|_| rng.random::<f64>().sqrt()));
        let shape = &mut |component, shape: &mut [f64]| match (component, shape) {
            (Component::Cycle, [period, damping]) => {
                // Even in the root of the frequency, since long cycles are the common ones.
                let longest = self.likelihood.rows.len() as f64;
                let root = (2.0 / longest).sqrt() * (1.0 - place) + 0.999 * place;
                (*period, *damping) = ((root.powi(-2) - 1.0).ln(), rng.random_range(0.1..0.5));
            }
            (_, partials) => (1..)
                .zip(partials)
                .for_each(|(lag, x)| *x = rng.random_range(-2.0..2.0) / f64::from(lag).sqrt()),
        };
        self.start(&mut || shares.pop().unwrap_or(1.0), shape)
    }

    /// The best multiple of a start's variances, and its log-likelihood.
    fn rescaled(&self, mut at: Vec<f64>) -> Option<(f64, Vec<f64>)> {
        let LnLikelihood { ln_peak, squares, rows } = self.ln_likelihood(&self.at(&at))?;
        let factor = (squares / rows).sqrt();
        let variances = at.iter_mut().zip(&self.units).filter(|(_, unit)| unit.is_some());
        variances.for_each(|(x, _)| *x = (x.sinh() * factor).asinh());
        Some((ln_peak - rows * factor.ln(), at))
    }

    /// A plain start, and random ones that are each the best of a few draws. There are more where
    /// they are cheap, and where a cycle or an autoregression makes for many peaks.
    pub(super) fn starts(&self, random: Option<usize>, rng: &mut SeededRng) -> Vec<Vec<f64>> {
        let states: usize = self.given.components.iter().map(Component::states).sum();
        let rows: usize = self.likelihood.sequences().map(|range| range.len()).sum();
        let affordable = WORK / (2 * rows * (states + 8).pow(2));
        let (usual, draws) = match self.stationary().next().map(|each| each.component) {
            None => (affordable.min(7), 2),
            Some(Component::Cycle) => ((4 * affordable).clamp(11, 23), 12),
            Some(_) => ((2 * affordable).clamp(5, 11), 3),
        };
        let count = random.unwrap_or(usual);
        let mut groups = vec![vec![self.plain_start()]];
        for group in 0..count {
            let place = |draw| (group * draws + draw) as f64 / (count * draws) as f64;
            groups.push((0..draws).map(|draw| self.random_start(place(draw), rng)).collect());
        }
        let best = |group: Vec<Vec<f64>>| {
            let scored = group.into_iter().filter_map(|at| self.rescaled(at));
            Some(scored.max_by(|a, b| a.0.total_cmp(&b.0))?.1)
        };
        groups.into_par_iter().filter_map(best).collect()
    }

    /// The start at a model of the same structure.
    pub(super) fn start_from(&mut self, model: Structural) -> Vec<f64> {
        self.given = model;
        self.lifted(&self.given_coordinates())
    }

    /// The model at an optimum. Each variance that gains nothing is 0, and simulations begin where
    /// the data do.
    pub(super) fn model(&self, optimum: &Optimum) -> Result<StateSpace> {
        let mut best = self.at(optimum.run.point());
        for index in
            (0..self.held.len()).filter(|&index| self.units[index].is_some() && !self.held[index])
        {
            let mut without = best.clone();
            without.values[index] = 0.0;
            let is_small = optimum.run.point()[index].abs() < 3.0;
            let value = || self.ln_likelihood(&without).map(|each| each.ln_density());
            if is_small && value().is_some_and(|value| value > optimum.run.value() - NEGLIGIBLE) {
                best = without;
            }
        }
        let origin = self.first_state(&best)?.0;
        StateSpace::of_structural(best)?.with_start(Start::Diffuse { origin })
    }

    /// The estimate of the first sequence's diffuse start, and the standard errors of coefficients.
    fn first_state(&self, structural: &Structural) -> Result<(DVector<f64>, DVector<f64>)> {
        if self.likelihood.has_holes() {
            return self.likelihood.first_state(&StateSpace::of_structural(structural.clone())?);
        }
        let (design, system) = (&self.terms[0].0, System::new(structural).ok_or_else(no_model)?);
        let (means, sds) =
            system.filter(design).and_then(|pass| pass.start()).ok_or_else(no_model)?;
        let size = structural.components.iter().map(Component::states).sum();
        let spread = |values: DVector<f64>| {
            let place = |state| design.states.iter().position(|&each| each == state);
            DVector::from_fn(size, |state, _| place(state).map_or(0.0, |place| values[place]))
        };
        Ok((spread(means), spread(sds)))
    }

    /// The given values with their standard errors, and then the predictors' coefficients.
    pub(super) fn estimates(&self) -> Result<Vec<Estimate>> {
        let gradient = |at: &[f64]| Some(self.value_and_gradient(at)?.1);
        let errors =
            standard_errors(&gradient, &|at| Some(self.at(at).values), &self.given_coordinates());
        let mut estimates = Vec::new();
        for (index, (name, error)) in self.given.names().into_iter().zip(errors).enumerate() {
            let (value, is_variance) = (self.given.values[index], self.units[index].is_some());
            let is_extreme = is_variance && value == 0.0 || name == "damping" && value > 1.0 - 1e-7;
            let standard_error = match (self.held[index], is_extreme) {
                (true, _) => StandardError::Fixed,
                (_, true) => StandardError::OnBoundary,
                _ => error,
            };
            let role = if is_variance { Role::Variance } else { Role::Coefficient };
            estimates.push(Estimate { name, role, value, standard_error });
        }
        if let Some(regression) = self.regression() {
            let ((means, sds), weight) = (self.first_state(&self.given)?, self.terms[0].1);
            estimates.extend(regression.states.enumerate().map(|(predictor, state)| Estimate {
                name: format!("predictor_{}", predictor + 1),
                role: Role::Predictor(predictor),
                value: means[state],
                standard_error: StandardError::Value(sds[state] / weight.sqrt()),
            }));
        }
        Ok(estimates)
    }
}

/// Takes coordinates to partial autocorrelations, and those to the coefficients of a stationary
/// autoregression by the Durbin-Levinson recursion.
fn from_partial(values: &mut [f64]) {
    for order in 0..values.len() {
        let (partial, earlier) =
            (MOST_PERSISTENCE * values[order].tanh(), values[..order].to_vec());
        values
            .iter_mut()
            .zip(earlier.iter().rev())
            .for_each(|(x, mirrored)| *x -= partial * mirrored);
        values[order] = partial;
    }
}

/// The inverse of [`from_partial`].
fn to_partial(values: &mut [f64]) {
    for order in (0..values.len()).rev() {
        let (partial, earlier) = (values[order], values[..order].to_vec());
        for (x, mirrored) in values.iter_mut().zip(earlier.iter().rev()) {
            *x = (*x + partial * mirrored) / (1.0 - partial * partial);
        }
        values[order] =
            (partial / MOST_PERSISTENCE).clamp(-MOST_PERSISTENCE, MOST_PERSISTENCE).atanh();
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::DMatrix;
    use rand::SeedableRng;

    use super::*;
    use crate::structural::parse;

    #[test]
    fn the_gradient_matches_finite_differences_and_coordinates_invert() {
        let rng = &mut SeededRng::seed_from_u64(1);
        let rows = DMatrix::from_fn(90, 2, |row, _| match row % 11 {
            3 => f64::NAN,
            _ => (row as f64 / 3.0).sin() + rng.random::<f64>(),
        });
        let text = "trend+seasonal(10)+seasonal(6,harmonics=3)+seasonal(7,fixed=true)+cycle+ar(3)+regression(1)";
        let blank = Structural::blank(&parse(text).unwrap()).unwrap();
        let likelihood = Likelihood::new((&rows).into(), &[(0..90, 1.5)], 35);
        let mut problem =
            Problem::new(&likelihood, &blank, &vec![false; blank.values.len()]).unwrap();
        let at = problem.random_start(0.4, rng);
        let (_, gradient) = problem.value_and_gradient(&at).unwrap();
        for axis in 0..at.len() {
            let value = |step: f64| {
                let mut at = at.clone();
                at[axis] += step;
                problem.ln_likelihood(&problem.at(&at)).unwrap().ln_density()
            };
            let expected = (value(1e-4) - value(-1e-4)) / 2e-4;
            assert!((gradient[axis] - expected).abs() < 1e-5, "{axis}: {gradient:?} {expected}");
        }
        problem.given = problem.at(&at);
        assert!(problem.given_coordinates().iter().zip(&at).all(|(a, b)| (a - b).abs() < 1e-9));
    }
}
