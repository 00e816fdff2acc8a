//! A fit's objective and its exact gradient, in unconstrained parameters. On them stand the
//! quasi-Newton finish and the standard errors.

use std::ops::Range;

use bda_core::ensure;
use bda_core::optimise::progress::{Stage, Stop, Watcher};
use bda_core::optimise::{QuasiNewton, StandardError, information};
use bda_core::special::x_over_y;
use nalgebra::DMatrix;

use super::constraints::FitConstraints;
use super::parameterisation::Parameterisation;
use crate::emission::Nudge;
use crate::engine::Memo;
use crate::prior::ModelPrior;
use crate::{ByParameter, Error, Hmm, Result, Sequences};

const MAX_PARAMETERS: usize = 1000;
/// Gradients are differenced over this share of a coordinate's natural unit.
const STEP: f64 = 1e-4;
/// A parameter is on its boundary if putting it there loses less than this many nats.
const NO_LOSS: f64 = 1e-4;
/// A finish sets out at least this far from any boundary, where the gradient would vanish.
const CLEARANCE: f64 = 0.03;

/// The log-likelihood of each sequence given its first rows, plus any log-prior, around one model.
pub(super) struct Objective<'a> {
    data: Sequences<'a>,
    /// The rows that are conditioned on, if there are any.
    heads: Option<Sequences<'static>>,
    constraints: &'a FitConstraints,
    anchor: &'a Hmm,
    parameterisation: Parameterisation,
    /// Warmed up on the anchor, for the data and for the heads.
    memos: [Memo; 2],
}

impl<'a> Objective<'a> {
    pub(super) fn new(
        anchor: &'a Hmm,
        constraints: &'a FitConstraints,
        data: &'a Sequences,
        condition_on: usize,
    ) -> Self {
        // A state that is on its floor stays there.
        let (collapsed, first) =
            (constraints.collapsed(anchor), anchor.chain.parameters(&[]).len());
        let on_floor =
            (first..).zip(anchor.emissions.parameters()).filter(|(_, (block, state, _))| {
                (collapsed.contains(state) || constraints.widened.contains(state))
                    && anchor.emissions.blocks[*block].can_collapse()
            });
        let parameterisation =
            constraints.parameterisation(anchor).holding(on_floor.map(|(index, _)| index));
        let counts = |rows: &Range<usize>| anchor.chain.says_more(rows.len(), condition_on);
        let data = match data.ranges().all(|rows| counts(&rows)) {
            true => data.borrowed(),
            false => data.excerpt(data.ranges().filter(counts)),
        };
        let heads = (condition_on > 0).then(|| data.heads(condition_on));
        let mut memos = <[Memo; 2]>::default();
        anchor.engine(&data).score(false, &mut memos[0]);
        Self { data, heads, constraints, anchor, parameterisation, memos }
    }

    fn model_at(&self, point: &[f64]) -> Result<Hmm> {
        self.constraints.assemble(self.anchor, &self.parameterisation.values(point))
    }

    /// Its value at `model`, or −∞.
    pub(super) fn value(&self, model: &Hmm) -> f64 {
        let [mut memo, mut for_heads] = self.memos.clone();
        let whole = model.engine(&self.data).score(false, &mut memo).possible();
        let given = self
            .heads
            .as_ref()
            .map(|heads| model.engine(heads).unfinished().score(false, &mut for_heads).possible());
        match (whole, given.unwrap_or(Ok(0.0))) {
            (Ok(whole), Ok(given)) => whole - given + self.constraints.ln_prior(model),
            _ => f64::NEG_INFINITY,
        }
    }

    fn value_and_gradient(&self, model: &Hmm, point: &[f64]) -> Result<(f64, Vec<f64>)> {
        let ([mut memo, mut for_heads], stationary) =
            (self.memos.clone(), self.constraints.stationary);
        let (mut value, mut gradient) =
            model.value_gradient(model.engine(&self.data), stationary, &mut memo)?;
        if let Some(heads) = &self.heads {
            let (given, slopes) = model.value_gradient(
                model.engine(heads).unfinished(),
                stationary,
                &mut for_heads,
            )?;
            value -= given;
            gradient.iter_mut().zip(slopes).for_each(|(sum, slope)| *sum -= slope);
        }
        if let Some(prior) = &self.constraints.prior {
            add_prior_gradient(prior, model, &mut gradient)?;
        }
        Ok((
            value + self.constraints.ln_prior(model),
            self.parameterisation.gradient(point, &gradient),
        ))
    }

    /// Maximises it by a quasi-Newton method from near the anchor, for what EM has no step for.
    pub(super) fn maximise(&self, steps: usize, watcher: &Watcher) -> Option<(Hmm, Stop)> {
        let (mut start, collapsed) = (
            self.parameterisation.coordinates(&self.anchor.values()),
            self.constraints.collapsed(self.anchor),
        );
        start
            .iter_mut()
            .zip(self.parameterisation.bounded())
            .filter(|(_, is)| *is)
            .for_each(|(at, _)| *at = at.max(CLEARANCE));
        let objective = &mut |point: &[f64]| {
            let model = self
                .model_at(point)
                .ok()
                .filter(|model| self.constraints.collapsed(model) == collapsed)?;
            self.value_and_gradient(&model, point).ok()
        };
        let mut run = QuasiNewton::new(objective, &start)?;
        let stop = run.advance(objective, steps, &mut |step, value| {
            watcher.allows(Stage::Climbing, step, value)
        });
        Some((self.model_at(run.point()).ok()?, stop))
    }

    /// The standard errors of the anchor, which is its maximum. The zeros of `structure` are fixed.
    pub(super) fn standard_errors(&self, structure: &Hmm) -> Result<ByParameter<StandardError>> {
        let variances = self.variances(&flattened)?;
        let mut errors =
            variances.into_iter().zip(self.fixed(structure)?).map(|(variance, is_fixed)| {
                match variance {
                    0.0 if is_fixed => StandardError::Fixed,
                    _ => StandardError::from_variance(variance),
                }
            });
        let shaped = |(path, values): (String, Vec<f64>)| {
            (path, errors.by_ref().take(values.len()).collect())
        };
        Ok(self.anchor.reported().into_iter().map(shaped).collect())
    }

    /// The variance of each of the `figures` of the anchor, by the delta method.
    pub(super) fn variances(
        &self,
        figures: &(dyn Fn(&Hmm) -> Vec<f64> + Sync),
    ) -> Result<Vec<f64>> {
        let count = self.parameterisation.dimension();
        ensure!(
            count <= MAX_PARAMETERS,
            "standard errors are limited to {MAX_PARAMETERS} parameters, and there are {count}"
        );
        let (mut centre, bounded) = (
            self.parameterisation.coordinates(&self.anchor.values()),
            self.parameterisation.bounded().collect::<Vec<_>>(),
        );
        let step =
            |(at, &is_bounded): (&f64, &bool)| STEP * if is_bounded { at.max(1e-3) } else { 1.0 };
        let steps: Vec<_> = centre.iter().zip(&bounded).map(step).collect();
        let rough = || {
            Error::Invalid(
                "the likelihood is not smooth at this fit, so it has no standard errors".into(),
            )
        };
        let gradient = |point: &[f64]| {
            Some(self.value_and_gradient(&self.model_at(point).ok()?, point).ok()?.1)
        };
        let information =
            information::observed_information(&gradient, &centre, &steps).ok_or_else(rough)?;

        // The curvature says what going to a boundary would lose. Only doubtful cases are tried.
        let (mut top, mut interior) = (self.value(self.anchor), Vec::new());
        for axis in 0..count {
            let (at, loss) = (std::mem::take(&mut centre[axis]), information[(axis, axis)] / 2.0);
            let at_edge = match loss * at * at {
                _ if !bounded[axis] => f64::NEG_INFINITY,
                loss if loss.abs() < 1e-2 * NO_LOSS && at < 1e-3 => top,
                0.5.. => f64::NEG_INFINITY,
                _ => self.model_at(&centre).map_or(f64::NEG_INFINITY, |model| self.value(&model)),
            };
            if at_edge >= top - NO_LOSS {
                top = at_edge;
            } else {
                centre[axis] = at;
                interior.push(axis);
            }
        }
        let values = |point: &[f64]| Some(figures(&self.model_at(point).ok()?));
        let jacobian: DMatrix<f64> =
            information::jacobian(&values, &centre, &steps).ok_or_else(rough)?;
        let information = information.select_rows(&interior).select_columns(&interior);
        Ok(information::variances(&information, &jacobian.select_columns(&interior)))
    }

    /// For each value that `structure` reports, whether no free parameter moves it.
    fn fixed(&self, structure: &Hmm) -> Result<Vec<bool>> {
        let parameterisation = self.constraints.parameterisation(structure);
        let centre = parameterisation.coordinates(&structure.values());
        let moved = centre
            .iter()
            .enumerate()
            .map(|(axis, at)| at + 0.1 + 0.1 / (axis + 1) as f64)
            .collect();
        let [before, after] =
            [centre, moved].map(|point| structure.with_values(&parameterisation.values(&point)));
        Ok(flattened(&before?)
            .into_iter()
            .zip(flattened(&after?))
            .map(|(before, after)| before == after)
            .collect())
    }
}

fn flattened(model: &Hmm) -> Vec<f64> {
    model.reported().into_iter().flat_map(|(_, values)| values).collect()
}

/// Adds the derivative of the log-prior by each of `model`'s values to `gradient`.
fn add_prior_gradient(prior: &ModelPrior, model: &Hmm, gradient: &mut [f64]) -> Result<()> {
    let (values, states) = (model.chain.values(), model.states());
    for (part, dirichlet) in prior.chain.iter().enumerate() {
        for (place, alpha) in (part * states..).zip(dirichlet.iter().flat_map(|own| own.alpha())) {
            gradient[place] += x_over_y(alpha - 1.0, values[place]);
        }
    }
    let mut first = values.len();
    for (distribution, (block, _)) in prior.emissions.iter().zip(model.emissions.layout()) {
        let each: usize = block.shape(0).2.iter().sum();
        if let Some(distribution) = distribution {
            let nudges = Nudge::all(block)?;
            for state in 0..states {
                let own = distribution.select(&[state]);
                for Nudge { place, blocks, widths } in &nudges {
                    let [up, down] =
                        blocks.each_ref().map(|block| own.ln_pdf(&*block.select(&[state])));
                    gradient[first + state * each + place] += x_over_y(up - down, widths[state]);
                }
            }
        }
        first += states * each;
    }
    Ok(())
}
