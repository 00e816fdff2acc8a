//! A model's likelihood as the shared [`Objective`] takes it, for the steps that EM lacks and for
//! standard errors.

use std::ops::Range;

use bda_core::optimise::{StandardError, Stop};
use bda_core::parameters::{Likelihood, Objective, values_of};
use bda_core::special::x_over_y;

use super::constraints::FitConstraints;
use crate::emission::Nudge;
use crate::engine::Memo;
use crate::prior::ModelPrior;
use crate::{Hmm, Result, Sequences};

/// The log-likelihood of each sequence given its first rows, plus any conjugate log-prior, around one model.
pub(super) struct HmmLikelihood<'a> {
    data: Sequences<'a>,
    /// The rows that are conditioned on, if there are any.
    heads: Option<Sequences<'static>>,
    constraints: &'a FitConstraints,
    anchor: &'a Hmm,
    /// The anchor's states that are on their floors. No other may go there.
    collapsed: Vec<usize>,
    /// Warmed up on the anchor, for the data and for the heads.
    memos: [Memo; 2],
}

impl<'a> HmmLikelihood<'a> {
    pub(super) fn new(
        anchor: &'a Hmm,
        constraints: &'a FitConstraints,
        data: &'a Sequences,
        condition_on: usize,
    ) -> Self {
        let counts = |rows: &Range<usize>| anchor.chain.says_more(rows.len(), condition_on);
        let data = match data.ranges().all(|rows| counts(&rows)) {
            true => data.borrowed(),
            false => data.excerpt(data.ranges().filter(counts)),
        };
        let heads = (condition_on > 0).then(|| data.heads(condition_on));
        let mut memos = <[Memo; 2]>::default();
        anchor.engine(&data).score(false, &mut memos[0]);
        Self { data, heads, constraints, anchor, collapsed: constraints.collapsed(anchor), memos }
    }

    /// A state that is on its floor stays there, as does a width that was given to one.
    fn objective(&self) -> Objective<'_> {
        let Self { anchor, constraints, .. } = self;
        let emitted = (constraints.held.len()..).zip(anchor.emissions.parameters());
        let stays = emitted.filter(|(_, (block, state, parameter))| {
            constraints.blocks[*block].holds(&parameter.name, *state)
                || (self.collapsed.contains(state) || constraints.widened.contains(state))
                    && anchor.emissions.blocks[*block].can_collapse()
        });
        let coordinates = constraints.coordinates(anchor).holding(stays.map(|(index, _)| index));
        Objective { likelihood: self, roles: &constraints.roles, coordinates }
    }

    fn model(&self, values: &[f64]) -> Option<Hmm> {
        self.constraints.assemble(self.anchor, values).ok()
    }

    /// The objective at `model`, or −∞.
    pub(super) fn value_at(&self, model: &Hmm) -> f64 {
        self.objective().value(&model.values())
    }

    /// The model that up to so many quasi-Newton `steps` reach from the anchor.
    pub(super) fn maximise(
        &self,
        steps: usize,
        proceed: &mut dyn FnMut(usize, f64) -> bool,
    ) -> Option<(Hmm, Stop)> {
        let (values, stop) = self.objective().maximise(steps, proceed)?;
        Some((self.model(&values)?, stop))
    }

    /// The standard error of each of some `figures` of the anchor, which is a maximum. The zeros of `structure` are fixed.
    pub(super) fn standard_errors(
        &self,
        figures: &Figures,
        structure: &Hmm,
    ) -> Result<Vec<StandardError>> {
        let of_structure =
            |values: &[f64]| Some(figures(&self.constraints.assemble(structure, values).ok()?));
        let fixed =
            self.constraints.coordinates(structure).fixes(&of_structure).unwrap_or_default();
        let error = |(index, variance)| match variance {
            0.0 if fixed.get(index) == Some(&true) => StandardError::Fixed,
            _ => StandardError::from_variance(variance),
        };
        let variances =
            self.objective().variances(&|values| Some(figures(&self.model(values)?)))?;
        Ok(variances.into_iter().enumerate().map(error).collect())
    }
}

/// Some numbers that follow from a model.
type Figures<'a> = dyn Fn(&Hmm) -> Vec<f64> + Sync + 'a;

/// The values that a model reports.
pub(super) fn reported_values(model: &Hmm) -> Vec<f64> {
    values_of(&model.reported())
}

impl Likelihood for HmmLikelihood<'_> {
    fn value(&self, values: &[f64]) -> Option<f64> {
        let model = self.model(values)?;
        let [mut memo, mut for_heads] = self.memos.clone();
        let mut value = model.engine(&self.data).score(false, &mut memo).possible().ok()?;
        if let Some(heads) = &self.heads {
            value -=
                model.engine(heads).unfinished().score(false, &mut for_heads).possible().ok()?;
        }
        Some(value + self.constraints.ln_conjugate_prior(&model))
    }

    fn has_gradient(&self) -> bool {
        true
    }

    fn gradient(&self, values: &[f64]) -> Option<(f64, Vec<f64>)> {
        let model = self.model(values)?;
        if self.constraints.collapsed(&model).iter().any(|state| !self.collapsed.contains(state)) {
            return None;
        }
        let [mut memo, mut for_heads] = self.memos.clone();
        let stationary = self.constraints.stationary;
        let (mut value, mut gradient) =
            model.value_gradient(model.engine(&self.data), stationary, &mut memo).ok()?;
        if let Some(heads) = &self.heads {
            let (given, slopes) = model
                .value_gradient(model.engine(heads).unfinished(), stationary, &mut for_heads)
                .ok()?;
            value -= given;
            gradient.iter_mut().zip(slopes).for_each(|(sum, slope)| *sum -= slope);
        }
        if let Some(prior) = &self.constraints.prior {
            add_prior_gradient(prior, &model, &mut gradient).ok()?;
        }
        Some((value + self.constraints.ln_conjugate_prior(&model), gradient))
    }
}

/// Adds the derivative of the log-prior by each of `model`'s values to `gradient`.
fn add_prior_gradient(prior: &ModelPrior, model: &Hmm, gradient: &mut [f64]) -> Result<()> {
    let (values, states) = (model.chain.values(), model.states());
    let mut first = 0;
    for (dirichlet, parameter) in prior.chain.iter().zip(model.chain.parameters(&[])) {
        for (place, alpha) in (first..).zip(dirichlet.iter().flat_map(|each| each.alpha())) {
            gradient[place] += x_over_y(alpha - 1.0, values[place]);
        }
        first += parameter.values.len();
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
