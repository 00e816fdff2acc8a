//! What a fit may change, and within what limits.

use bda_core::family::Constraints;
use bda_core::parameters::{Coordinates, Line, Roles};
use bda_core::{ensure, usage};

use super::options::{Fit, Method};
use super::ordering::kinds_of_states;
use super::resolution::Resolution;
use super::restrictions::{Resolved, last_part};
use super::silence;
use super::step::Expectation;
use crate::emission::Visibility;
use crate::emission::catalogue::{self, PriorForm};
use crate::engine::Memo;
use crate::prior::ModelPrior;
use crate::transition::{Clock, Limits, PredictorRange};
use crate::{Hmm, Result, Sequences};

/// The options of a fit, resolved against one model and its data.
#[derive(Clone)]
pub(super) struct FitConstraints {
    pub(super) stationary: bool,
    /// Whether each parameter of the chain is held: see [`Limits::held`].
    pub(super) held: Vec<bool>,
    /// For each block of the emissions, as far as its family can meet them.
    pub(super) blocks: Vec<Constraints>,
    /// For each predictor of the transitions.
    pub(super) ranges: Vec<PredictorRange>,
    /// `None` for maximum likelihood.
    pub(super) prior: Option<ModelPrior>,
    /// Whether nothing but their parameters tells the states apart.
    pub(super) exchangeable: bool,
    /// For each state, the first with which it could trade places.
    pub(super) kinds: Vec<usize>,
    /// The number of values in the model's parameters, free or not.
    pub(super) values: usize,
    /// For each block whose likelihood is unbounded, the resolution of each response.
    pub(super) resolutions: Vec<Vec<Resolution>>,
    /// Which states are silent, in every model of the fit.
    pub(super) visibility: Visibility,
    /// The states whose widths are not their rows' own: see [`widen`](Self::widen).
    pub(super) widened: Vec<usize>,
    /// The role of each value.
    pub(super) roles: Roles,
    /// Whether a start must be [`imposed`](Self::imposed) on.
    pub(super) is_restricted: bool,
    /// If EM has no step for all that is asked, the roles that it can keep and whether it can tie the start.
    relaxed: Option<(Roles, bool)>,
    /// For each block, the mean and sd of each column that it is conditional on.
    pub(super) predictors: Vec<Vec<[f64; 2]>>,
    /// The same for the stays.
    stay_predictors: Vec<[f64; 2]>,
}

impl FitConstraints {
    pub(super) fn new(options: &Fit, model: &Hmm, data: &Sequences) -> Result<Self> {
        let (chain, rows) = (&model.chain, data.rows());
        let stationary = options.stationary && chain.has_moves();
        if stationary {
            chain.require_tiable()?;
        }
        ensure!(
            options.method != Method::Gibbs || !data.has_holes() || chain.clock() != Clock::Steps,
            "Gibbs sampling needs a row of missing values for each step of a hole"
        );
        let (mut blocks, mut resolutions) = (Vec::new(), Vec::new());
        for (block, columns) in model.emissions.layout() {
            let responses = columns.take(block.responses()).filter(|_| block.can_collapse());
            let own = responses.map(|column| Resolution::of(rows, column));
            let own = own.collect::<Result<Vec<_>>>()?;
            let floors = own.iter().map(Resolution::floor).collect();
            blocks.push(Constraints { floors, ..Constraints::default() });
            resolutions.push(own);
        }
        let of_chain = rows.width() - chain.columns();
        let of_stays = rows.width() - chain.stay_centres().len()..rows.width();
        let ranges = (of_chain..of_chain + chain.predictors().len())
            .map(|column| PredictorRange::of(rows, column));
        let moments = |column| {
            PredictorRange::of(rows, column).map_or([0.0; 2], |range| [range.mean, range.sd])
        };
        let Resolved { roles, kept, held } = options.resolve(model, &mut blocks)?;
        ensure!(
            !stationary || roles.leaves_alone(0..chain.states()),
            "the start cannot be both held and stationary"
        );
        usage!(
            !roles.has_priors() || options.method != Method::MaximumLikelihood,
            "a prior needs --method map"
        );
        let can_tie = stationary && chain.has_tied_step();
        let is_closed = roles == kept && stationary == can_tie && chain.has_step();
        usage!(
            is_closed || options.em_steps.is_none(),
            "EM has no step for all that is held, tied or given a prior here, so --em-steps does not apply"
        );
        let is_restricted = options.has_restrictions();
        let has_posterior = matches!(options.method, Method::Variational | Method::Gibbs);
        let treats_alike = options.prior.is_exchangeable() && !(is_restricted && has_posterior);
        let mut constraints = Self {
            stationary,
            held,
            is_restricted: is_restricted || !is_closed,
            relaxed: (!is_closed).then_some((kept, can_tie)),
            blocks,
            resolutions,
            ranges: ranges.collect::<Result<_>>()?,
            prior: None,
            exchangeable: data.labels().is_none()
                && chain.is_exchangeable()
                && treats_alike
                && !is_restricted,
            kinds: match treats_alike {
                true => kinds_of_states(chain, data),
                false => (0..chain.states()).collect(),
            },
            values: model.values().len(),
            visibility: model.emissions.visibility.clone(),
            widened: Vec::new(),
            roles,
            stay_predictors: of_stays.map(moments).collect(),
            predictors: model
                .emissions
                .layout()
                .map(|(block, columns)| columns.skip(block.responses()).map(moments).collect())
                .collect(),
        };
        if options.finds_silences {
            constraints.visibility.silent.extend(silence::by_labels(model, data));
        }
        if options.method != Method::MaximumLikelihood {
            let model = constraints.imposed(model.clone())?;
            constraints.prior = Some(constraints.resolve_prior(options, &model)?);
        }
        Ok(constraints)
    }

    /// Whether each step of a fit is one of EM.
    pub(super) fn is_closed_form(&self) -> bool {
        self.relaxed.is_none()
    }

    /// As much of these constraints as EM has a step for, unless that is all of them.
    pub(super) fn relaxed(&self) -> Option<Self> {
        let (roles, stationary) = self.relaxed.clone()?;
        let mut prior = self.prior.clone();
        for (given, own) in
            prior.iter_mut().flat_map(|prior| prior.emissions.iter_mut().zip(&self.blocks))
        {
            given.take_if(|_| !own.held.is_empty() || !own.shared.is_empty());
        }
        Some(Self { roles, stationary, prior, relaxed: None, ..self.clone() })
    }

    /// The constraints of each block, but for its holds. A start is fitted under these.
    pub(super) fn unheld(&self) -> Vec<Constraints> {
        self.blocks.iter().map(|own| Constraints { held: Vec::new(), ..own.clone() }).collect()
    }

    fn resolve_prior(&mut self, options: &Fit, model: &Hmm) -> Result<ModelPrior> {
        const ADVICE: &str = "has no conjugate prior: fit it by maximum likelihood (ml) or by its posterior mode (map)";
        let exact = options.method != Method::Map;
        ensure!(!(exact && self.stationary), "a stationary start {ADVICE}");
        ensure!(!exact || model.chain.is_conjugate(), "{} {ADVICE}", model.chain.description());
        ensure!(
            !exact || self.is_closed_form(),
            "a model with ties, or with holds or priors on single values, {ADVICE}"
        );
        let rows = self.held.iter().take(1 + model.states());
        let mut fitted: Vec<_> = rows.map(|held| !held && model.chain.is_conjugate()).collect();
        fitted[0] = !self.held[0] && !self.stationary;
        for (index, block) in model.emissions.blocks.iter().enumerate() {
            let (family, given) =
                (catalogue::family_name(&**block), options.prior.describes_block(index));
            let is_conjugate = given || catalogue::prior_of(&**block).is_some();
            ensure!(!exact || is_conjugate, "the family {family} {ADVICE}");
            ensure!(
                self.is_free(model, index) || !exact,
                "the family {family} with a shared or held parameter {ADVICE}"
            );
            // The mode of a conjugate posterior keeps no hold and no share.
            if given && !self.is_free(model, index) {
                self.relaxed.get_or_insert((self.roles.clone(), self.stationary));
            }
        }
        options.prior.resolve(model, &fitted)
    }

    /// Whether each state of a block has parameters of its own, and all are fitted.
    fn is_free(&self, model: &Hmm, block: usize) -> bool {
        let size = |index: usize| {
            model.states() * model.emissions.blocks[index].shape(0).2.iter().sum::<usize>()
        };
        let first = model.chain.values().len() + (0..block).map(size).sum::<usize>();
        self.roles.leaves_alone(first..first + size(block))
    }

    /// The blocks that are to have a default prior, and have none yet.
    fn lacking_priors(&self, model: &Hmm) -> Vec<(usize, &'static PriorForm)> {
        let given = self.prior.iter().flat_map(|prior| prior.emissions.iter().enumerate());
        let lacking = given.filter(|(index, prior)| prior.is_none() && self.is_free(model, *index));
        let form =
            |index: usize| Some((index, catalogue::prior_of(&*model.emissions.blocks[index])?));
        lacking.filter_map(|(index, _)| form(index)).collect()
    }

    pub(super) fn lacks_priors(&self, model: &Hmm) -> bool {
        !self.lacking_priors(model).is_empty()
    }

    /// These constraints with their default priors, which take their scale from within the states of
    /// `model`. A state with too few rows to show a spread, such as a wild value's, has no say.
    pub(super) fn with_default_priors(&self, model: &Hmm, data: &Sequences) -> Result<Self> {
        let (_, seen) = Expectation::of(model.engine(data), model, self, &mut Memo::default())?;
        let (fitted, rows) =
            (model.emissions.maximize(&seen.emissions, &self.blocks)?, seen.counts.occupancy());
        let mut constraints = self.clone();
        for (index, form) in self.lacking_priors(model) {
            let block = &*fitted.blocks[index];
            let parameters = if block.can_collapse() { block.width() + 1 } else { 0 };
            let shown = rows.map_with_location(|state, _, rows| {
                rows * f64::from(!self.visibility.is_silent(index, state))
            });
            let enough = shown.max().min((2.0 * parameters as f64).max(0.5));
            let states: Vec<_> = (0..rows.len()).filter(|&state| shown[state] >= enough).collect();
            let distribution = (form.for_states)(block, &*seen.emissions[index], &states)?;
            if let Some(prior) = &mut constraints.prior {
                prior.emissions[index] = Some(distribution.select(&vec![0; rows.len()]));
            }
        }
        Ok(constraints)
    }

    pub(super) fn limits(&self) -> Limits<'_> {
        Limits { held: &self.held, stationary: self.stationary, ranges: &self.ranges }
    }

    pub(super) fn ln_prior(&self, model: &Hmm) -> f64 {
        let by_value =
            if self.roles.has_priors() { self.roles.ln_prior(&model.values()) } else { 0.0 };
        by_value + self.ln_conjugate_prior(model)
    }

    pub(super) fn ln_conjugate_prior(&self, model: &Hmm) -> f64 {
        self.prior.as_ref().map_or(0.0, |prior| prior.ln_pdf(model))
    }

    pub(super) fn coordinates(&self, anchor: &Hmm) -> Coordinates {
        let units: Vec<_> = self.ranges.iter().map(|range| 1.0 / range.sd).collect();
        let mut parameters = anchor.chain.parameters(&units);
        let mut place: usize = parameters.iter().map(|each| each.values.len()).sum();
        let has_line = |index: &usize| {
            parameters[*index].name.starts_with("stays")
                && last_part(&parameters[*index].name) == "intercept"
        };
        let of_stays = (0..parameters.len()).filter(has_line);
        let mut lines =
            Vec::from_iter(of_stays.map(|index| Line { index, predictors: &self.stay_predictors }));
        let mut fixed = Vec::from_iter(self.stationary.then_some(0));
        for (block, state, parameter) in anchor.emissions.parameters() {
            let index = parameters.len();
            let places = place..place + parameter.values.len();
            if ["intercept", "thresholds"].contains(&last_part(&parameter.name)) {
                lines.push(Line { index, predictors: &self.predictors[block] });
            }
            // A silent state's values are placeholders, unless other states share them.
            if self.visibility.is_silent(block, state) && self.roles.leaves_alone(places.clone()) {
                fixed.push(index);
            }
            place = places.end;
            parameters.push(parameter);
        }
        Coordinates::new(parameters, &self.roles, &lines).holding(fixed)
    }

    /// The model nearest to `model` that meets them.
    pub(super) fn imposed(&self, model: Hmm) -> Result<Hmm> {
        match self.is_restricted {
            true => self.assemble(&model, &self.roles.impose(&model.parameters(&[]))?),
            false => self.tied(model),
        }
    }

    /// The model like `anchor` that has these values, with its start tied if it should be.
    pub(super) fn assemble(&self, anchor: &Hmm, values: &[f64]) -> Result<Hmm> {
        self.tied(anchor.with_values(values)?)
    }

    pub(super) fn tied(&self, mut model: Hmm) -> Result<Hmm> {
        model.emissions.visibility.clone_from(&self.visibility);
        if self.stationary {
            model.chain = model.chain.with_initial(model.chain.stationary()?);
        }
        Ok(model)
    }

    /// The states that are as narrow as the resolution of the data allows.
    pub(super) fn collapsed(&self, model: &Hmm) -> Vec<usize> {
        let is_on_floor = |&state: &usize| {
            model.emissions.blocks.iter().zip(&self.blocks).enumerate().any(
                |(index, (block, limits))| {
                    !model.emissions.visibility.is_silent(index, state)
                        && block.spread(state, limits).is_some_and(|spread| spread <= 1.0)
                },
            )
        };
        (0..model.states()).filter(is_on_floor).collect()
    }
}
