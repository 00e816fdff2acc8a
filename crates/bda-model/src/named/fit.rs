//! Fitting a model to named columns.

use std::ops::RangeInclusive;

use bda_core::SeededRng;
use bda_hmm::internal::Pick;
use bda_hmm::internal::{Form, typical_states};
use bda_hmm::{ByParameter, Fit, Fitted, Hmm, Selection, StandardError};
use rand::SeedableRng;

use super::hmm::{FittedStart, NamedHmm, Uncertainty};
use crate::design::Design;
use crate::schema::Schema;
use crate::{Result, Sequences};

/// How many draws from the posterior a model keeps for its forecasts.
const KEPT_DRAWS: usize = 200;

/// A named model, and the fits that it was chosen from.
#[derive(Debug, Clone)]
pub struct NamedFit {
    /// The chosen model.
    pub model: NamedHmm,
    /// The fit with each number of states.
    pub fits: Selection,
}

impl NamedFit {
    /// As [`Fitted::standard_errors`], for the chosen model on the data that it was fitted to.
    ///
    /// # Errors
    /// As [`Fitted::standard_errors`].
    pub fn standard_errors(&self, data: &Sequences) -> Result<ByParameter<StandardError>> {
        self.model.design.run(data, |design| self.fits.best().standard_errors(design))
    }

    /// The name of each column of numbers, with its mean and sd in each state.
    pub(crate) fn moments(&self, data: &Sequences) -> Result<Vec<(String, Vec<[f64; 2]>)>> {
        let NamedHmm { schema, design, hmm, .. } = &self.model;
        let numbers = schema.columns().into_iter().enumerate();
        let numbers = numbers.filter(|(_, column)| column.is_response && column.symbols.is_none());
        design.run(data, |rows| {
            let moments = numbers.filter_map(|(response, column)| {
                let states = typical_states(hmm, response, rows)?.into_iter();
                let mut moments: Vec<_> = states
                    .map(|own| [own.mean(), own.sd()].map(|x| x.unwrap_or(f64::NAN)))
                    .collect();
                self.model.silent_states(response).for_each(|state| moments[state] = [f64::NAN; 2]);
                Some((column.name, moments))
            });
            Ok(moments.collect())
        })
    }

    fn new(schema: &Schema, fits: Selection, data: &Sequences) -> Result<Self> {
        let Fitted { model: hmm, posterior, setup, .. } = fits.best();
        let mut model = NamedHmm::new(schema.clone(), hmm)?;
        match posterior.as_ref().map(|posterior| &posterior.form) {
            None if setup.has_free_start() => {
                let sequences =
                    (data.mean_weight() * data.count() as f64).round().max(1.0) as usize;
                let allowed = setup.start.initial().iter().map(|&p| p > 0.0).collect();
                model.fitted_start = Some(FittedStart { sequences, allowed });
            }
            None => {}
            // Uncertain coefficients of lags compound over the steps, with no closed form.
            Some(Form::Variational { distribution, .. }) if schema.lags() == 0 => {
                model.uncertainty = Uncertainty::Beliefs(
                    distribution.emissions.iter().flatten().cloned().collect(),
                );
            }
            Some(form) => model.uncertainty = Uncertainty::Draws(draws_from(form, hmm)?),
        }
        Ok(Self { model, fits })
    }
}

/// Some models like `hmm`, from its posterior.
pub(super) fn draws_from(posterior: &Form, hmm: &Hmm) -> Result<Vec<Hmm>> {
    match posterior {
        Form::Sampled(draws) => {
            let kept = draws.values.row_iter().step_by(draws.values.nrows().div_ceil(KEPT_DRAWS));
            kept.map(|row| hmm.with_values(row.transpose().as_slice())).collect()
        }
        Form::Variational { distribution, .. } => {
            let mut rng = SeededRng::seed_from_u64(0);
            (0..KEPT_DRAWS).map(|_| distribution.pick(hmm, Pick::Draw(&mut rng))).collect()
        }
    }
}

impl Schema {
    /// As [`Fit::select`], on data with this schema's columns.
    ///
    /// # Errors
    /// As [`Fit::select`].
    pub fn fit(
        &self,
        options: Fit,
        states: RangeInclusive<usize>,
        data: &Sequences,
    ) -> Result<NamedFit> {
        let options =
            self.complete(options, data)?.transition_predictors(self.transition_regressors().len());
        let blank = self.blank()?;
        Design::new(self)
            .run(data, |design| NamedFit::new(self, options.select(blank, states, design)?, design))
    }

    /// The model that such a fit of so many `states` begins with, which has its parameters.
    pub(crate) fn blank_model(
        &self,
        options: Fit,
        states: usize,
        data: &Sequences,
    ) -> Result<NamedHmm> {
        let options =
            self.complete(options, data)?.transition_predictors(self.transition_regressors().len());
        let emissions = self.blank()?.select(&vec![0; bda_hmm::internal::require_states(states)?]);
        NamedHmm::new(
            self.clone(),
            &Design::new(self).run(data, |design| options.blank(emissions, design))?,
        )
    }

    /// The options, with what the schema shares, and with the lags among the rows conditioned on.
    fn complete<'a>(&self, mut options: Fit<'a>, data: &Sequences) -> Result<Fit<'a>> {
        data.require_longer_than(options.condition_on)?;
        for (block, emission) in self.emissions().iter().enumerate() {
            options = emission
                .shared_parameters(self.levels())?
                .iter()
                .fold(options, |options, name| options.share(block, name));
        }
        options.finds_silences = true;
        options.lags = self.lags();
        let rows = options.condition_on.saturating_sub(self.lags());
        Ok(options.condition_on(rows))
    }
}

impl NamedHmm {
    /// As [`Fit::refine`], from this model.
    ///
    /// # Errors
    /// As [`Fit::refine`].
    pub fn refine(&self, options: Fit, data: &Sequences) -> Result<NamedFit> {
        let mut options = self.schema.complete(options, data)?;
        options.finds_silences = !self.is_observed();
        let mut fit = self.design.run(data, |design| {
            NamedFit::new(
                &self.schema,
                Selection::of(vec![options.refine(&self.hmm, design)?]),
                design,
            )
        })?;
        fit.model.state_names.clone_from(&self.state_names);
        fit.model.contexts.clone_from(&self.contexts);
        // A start that an earlier fit put at 0 was not ruled out by the topology.
        if let (Some(start), Some(earlier)) = (&mut fit.model.fitted_start, &self.fitted_start) {
            start.allowed.clone_from(&earlier.allowed);
        }
        Ok(fit)
    }
}
