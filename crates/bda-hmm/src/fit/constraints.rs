//! What a fit may change, and within what limits.

use std::collections::HashMap;

use bda_core::ensure;
use bda_core::family::Constraints;

use super::matching::kinds_of_states;
use super::options::{Fit, Hold, Method};
use super::parameterisation::{Parameterisation, Role};
use super::resolution::Resolution;
use super::silence;
use super::step::Expectation;
use crate::emission::Visibility;
use crate::emission::catalogue::{self, PriorForm};
use crate::engine::Memo;
use crate::prior::ModelPrior;
use crate::transition::{Limits, PredictorRange};
use crate::{Hmm, Result, Sequences};

/// The options of a fit, resolved against one model and its data.
#[derive(Clone)]
pub(super) struct FitConstraints {
    pub(super) stationary: bool,
    /// Whether each parameter of the chain is held: see [`Limits::held`].
    pub(super) held: Vec<bool>,
    /// For each block of the emissions.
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
    roles: Vec<Role>,
    /// For each block, the mean and sd of each column that it is conditional on.
    predictors: Vec<Vec<[f64; 2]>>,
}

impl FitConstraints {
    pub(super) fn new(options: &Fit, model: &Hmm, data: &Sequences) -> Result<Self> {
        let (chain, rows) = (&model.chain, data.rows());
        let stationary = options.stationary && !chain.is_independent();
        if stationary {
            chain.require_tiable()?;
        }
        ensure!(
            options.method != Method::Gibbs
                || !data.has_holes()
                || chain.is_independent()
                || chain.is_continuous(),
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
        let ranges = (rows.width() - chain.predictors().len()..rows.width())
            .map(|column| PredictorRange::of(rows, column));
        let moments = |column| {
            PredictorRange::of(rows, column).map_or([0.0; 2], |range| [range.mean, range.sd])
        };
        let treats_alike = options.holds.is_empty() && options.prior.is_exchangeable();
        let mut constraints = Self {
            stationary,
            held: vec![false; chain.parameters(&[]).len()],
            blocks,
            resolutions,
            ranges: ranges.collect::<Result<_>>()?,
            prior: None,
            exchangeable: data.labels().is_none() && chain.is_exchangeable() && treats_alike,
            kinds: match treats_alike {
                true => kinds_of_states(chain, data),
                false => (0..chain.states()).collect(),
            },
            values: model.values().len(),
            visibility: model.emissions.visibility.clone(),
            widened: Vec::new(),
            roles: Vec::new(),
            predictors: model
                .emissions
                .layout()
                .map(|(block, columns)| columns.skip(block.responses()).map(moments).collect())
                .collect(),
        };
        if options.finds_silences {
            constraints.visibility.silent.extend(silence::by_labels(model, data));
        }
        for (block, name) in &options.shared {
            let whole = name.split('.').next().unwrap_or(name);
            constraints.block_with(model, *block, whole)?.shared.push(name.clone());
        }
        options.holds.iter().try_for_each(|hold| constraints.hold(model, hold))?;
        ensure!(
            !(stationary && constraints.held[0]),
            "the start cannot be both held and stationary"
        );
        constraints.roles = constraints.assign_roles(model)?;
        if options.method != Method::MaximumLikelihood {
            constraints.prior = Some(constraints.resolve_prior(options, model)?);
        }
        Ok(constraints)
    }

    /// The constraints of a block that must have the parameter `name`.
    fn block_with(&mut self, model: &Hmm, block: usize, name: &str) -> Result<&mut Constraints> {
        ensure!(block < self.blocks.len(), "the emissions have no block {block}");
        let names: Vec<_> =
            model.emissions.blocks[block].parameters(0).into_iter().map(|each| each.name).collect();
        ensure!(
            names.iter().any(|own| own == name || last_part(own) == name),
            "there is no parameter `{name}`, only {}",
            names.join(", ")
        );
        Ok(&mut self.blocks[block])
    }

    fn hold(&mut self, model: &Hmm, hold: &Hold) -> Result<()> {
        let states = |state: Option<usize>| {
            let (place, count) = (state.unwrap_or(0).saturating_add(1), model.states());
            bda_core::usage!(
                place <= count,
                "state {place} of {count} cannot be held: there is none"
            );
            Ok(state.map_or(0..model.states(), |state| state..state + 1))
        };
        match hold {
            Hold::Initial => self.held[0] = true,
            Hold::Transitions(state) => {
                states(*state)?;
                self.hold_moves(model, hold, "transitions")?;
            }
            Hold::Chain(path) => self.hold_moves(model, hold, &format!("parameter `{path}`"))?,
            Hold::Emission { block, name, state } => {
                let held = states(*state)?.map(|state| (name.clone(), state));
                self.block_with(model, *block, name)?.held.extend(held);
            }
        }
        Ok(())
    }

    /// Holds the parameters of the chain that `hold` covers. A message calls them `what`.
    fn hold_moves(&mut self, model: &Hmm, hold: &Hold, what: &str) -> Result<()> {
        let paths = model.chain.paths_of_moves();
        let covered: Vec<_> = paths.iter().map(|(from, path)| hold.covers(path, *from)).collect();
        ensure!(covered.contains(&true), "{} has no {what} to hold", model.chain.description());
        self.held[1..].iter_mut().zip(covered).for_each(|(held, is_covered)| *held |= is_covered);
        Ok(())
    }

    fn assign_roles(&self, model: &Hmm) -> Result<Vec<Role>> {
        let role = |held: bool| if held { Role::Fixed } else { Role::Free };
        let mut roles: Vec<_> = self.held.iter().copied().map(role).collect();
        roles[0] = role(self.held[0] || self.stationary);
        let mut first_shared = HashMap::new();
        for (block, state, parameter) in model.emissions.parameters() {
            let (constraints, names) =
                (&self.blocks[block], [&parameter.name, last_part(&parameter.name)]);
            let holders =
                || constraints.held.iter().filter(|(held, _)| names.contains(&held.as_str()));
            let (size, is_held) = (parameter.values.len(), holders().any(|(_, of)| *of == state));
            let is_shared = |&entry: &usize| {
                constraints.shares(names[1])
                    || names[1] == "coefficients" && constraints.shares_coefficient(entry)
            };
            let entries: Vec<_> = (0..size).filter(is_shared).collect();
            if entries.is_empty() {
                roles.push(role(is_held));
                continue;
            }
            let is_any_held = holders().next().is_some();
            ensure!(
                entries.len() == size || is_held == is_any_held,
                "coefficients that are partly shared are held in every state or in none"
            );
            let first = *first_shared.entry((block, names[1].to_owned())).or_insert(roles.len());
            roles.push(match first == roles.len() || is_held && entries.len() < size {
                true => role(is_any_held),
                false => Role::SameAs(first, entries),
            });
        }
        Ok(roles)
    }

    fn resolve_prior(&self, options: &Fit, model: &Hmm) -> Result<ModelPrior> {
        const ADVICE: &str = "has no conjugate prior: fit it by maximum likelihood (ml) or by its posterior mode (map)";
        let exact = options.method != Method::Map;
        ensure!(!(exact && self.stationary), "a stationary start {ADVICE}");
        ensure!(!exact || model.chain.is_conjugate(), "{} {ADVICE}", model.chain.description());
        let rows = self.held.iter().take(1 + model.states());
        let mut fitted: Vec<_> = rows.map(|held| !held && model.chain.is_conjugate()).collect();
        fitted[0] = !self.held[0] && !self.stationary;
        for (index, block) in model.emissions.blocks.iter().enumerate() {
            let (family, given) =
                (catalogue::family_name(&**block), options.prior.describes_block(index));
            let is_conjugate = given || catalogue::prior_of(&**block).is_some();
            ensure!(!exact || is_conjugate, "the family {family} {ADVICE}");
            ensure!(
                self.is_free(index) || !exact && !given,
                "the family {family} with a shared or held parameter {ADVICE}, with no prior on it"
            );
        }
        options.prior.resolve(model, &fitted)
    }

    /// Whether each state of a block has parameters of its own, and all are fitted.
    fn is_free(&self, block: usize) -> bool {
        self.blocks[block].shared.is_empty() && self.blocks[block].held.is_empty()
    }

    /// The blocks that are to have a default prior, and have none yet.
    fn lacking_priors(&self, model: &Hmm) -> Vec<(usize, &'static PriorForm)> {
        let given = self.prior.iter().flat_map(|prior| prior.emissions.iter().enumerate());
        let lacking = given.filter(|(index, prior)| prior.is_none() && self.is_free(*index));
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
        self.prior.as_ref().map_or(0.0, |prior| prior.ln_pdf(model))
    }

    pub(super) fn parameterisation(&self, anchor: &Hmm) -> Parameterisation {
        let units: Vec<_> = self.ranges.iter().map(|range| 1.0 / range.sd).collect();
        let parameters = anchor.parameters(&units);
        let owners = anchor.emissions.layout().enumerate().flat_map(|(index, (block, _))| {
            std::iter::repeat_n(
                &self.predictors[index][..],
                block.states() * block.parameters(0).len(),
            )
        });
        let emitted = (anchor.chain.parameters(&[]).len()..).zip(owners);
        let lines: Vec<_> =
            emitted.filter(|(index, _)| parameters[*index].name == "intercept").collect();
        // A silent state's values are placeholders, unless other states share them.
        let is_shared = |index| {
            self.roles.iter().any(|role| matches!(role, Role::SameAs(first, _) if *first == index))
        };
        let has_silent = !self.visibility.silent.is_empty();
        let emitted =
            (self.held.len()..).take_while(|_| has_silent).zip(anchor.emissions.parameters());
        let silent = emitted.filter(|(index, (block, state, _))| {
            self.visibility.is_silent(*block, *state) && !is_shared(*index)
        });
        Parameterisation::new(parameters, &self.roles, lines.into_iter())
            .holding(silent.map(|(index, _)| index))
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

/// Where a state is a mixture, `sd` stands for `components.0.sd`, `components.1.sd` and so on.
fn last_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}
