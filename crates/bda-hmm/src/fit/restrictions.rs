//! From the holds, ties, shares and priors of a fit to the role of each value, and to as much of that as
//! EM can keep.

use std::collections::HashMap;

use bda_core::family::{Constraints, Parameter};
use bda_core::parameters::{Restriction, Roles};
use bda_core::{ensure, usage};

use super::options::{Fit, Hold};
use crate::emission::Block;
use crate::{Hmm, Result};

/// The roles of a model's values.
pub(super) struct Resolved {
    pub(super) roles: Roles,
    /// Those that the M-steps keep.
    pub(super) kept: Roles,
    /// Whether each parameter of the chain is wholly held.
    pub(super) held: Vec<bool>,
}

/// Where a state is a mixture, `sd` stands for `components.0.sd`, `components.1.sd` and so on.
pub(super) fn last_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

/// Requires that a `block` of `model` has the parameter `name`.
fn require_parameter(model: &Hmm, block: usize, name: &str) -> Result<()> {
    ensure!(block < model.emissions.blocks.len(), "the emissions have no block {block}");
    let names: Vec<_> =
        model.emissions.blocks[block].parameters(0).into_iter().map(|each| each.name).collect();
    ensure!(
        names.iter().any(|own| own == name || last_part(own) == name),
        "there is no parameter `{name}`, only {}",
        names.join(", ")
    );
    Ok(())
}

impl Hold {
    /// The path of each parameter of `model` that it covers.
    fn paths(&self, model: &Hmm) -> Result<Vec<String>> {
        let is_of = |wanted: Option<usize>| {
            let (place, count) = (wanted.unwrap_or(0).saturating_add(1), model.states());
            usage!(place <= count, "state {place} of {count} cannot be held: there is none");
            Ok(move |state: usize| wanted.is_none_or(|wanted| wanted == state))
        };
        match self {
            Self::Initial => Ok(vec![model.chain.start_name().into()]),
            Self::Transitions(state) => {
                let is_of = is_of(*state)?;
                let paths = Vec::from_iter(
                    model
                        .chain
                        .paths_of_moves()
                        .into_iter()
                        .filter(|each| is_of(each.0))
                        .map(|each| each.1),
                );
                ensure!(
                    !paths.is_empty(),
                    "{} has no transitions to hold",
                    model.chain.description()
                );
                Ok(paths)
            }
            Self::Emission { block, name, state } => {
                let is_of = is_of(*state)?;
                require_parameter(model, *block, name)?;
                let named = model.emissions.parameters().filter(|(own, state, each)| {
                    own == block
                        && is_of(*state)
                        && (each.name == *name || last_part(&each.name) == name)
                });
                Ok(named
                    .map(|(_, state, each)| {
                        format!("emissions.{block}.states.{state}.{}", each.name)
                    })
                    .collect())
            }
        }
    }
}

/// Ties each value of a `block` that its `constraints` share to the first that is like it.
fn tie_shared(model: &Hmm, block: usize, constraints: &Constraints, roles: &mut Roles) {
    let mut leaders = HashMap::new();
    let mut place = model.chain.values().len();
    for (own, _, parameter) in model.emissions.parameters() {
        let name = last_part(&parameter.name);
        let is_shared = |entry| {
            constraints.shares(name)
                || name == "coefficients" && constraints.shares_coefficient(entry)
        };
        let leader = *leaders.entry((own, name.to_owned())).or_insert(place);
        for entry in (0..parameter.values.len()).filter(|&entry| {
            own == block && parameter.canonical(entry) == entry && is_shared(entry)
        }) {
            roles.tie(place + entry, leader + entry);
        }
        place += parameter.values.len();
    }
}

fn can_meet(block: &dyn Block, constraints: &Constraints) -> bool {
    block.maximize(&*block.empty_statistics(), constraints).is_ok()
}

impl Fit<'_> {
    /// Whether anything is held, tied or given a prior by its path.
    pub(super) fn has_restrictions(&self) -> bool {
        !self.holds.is_empty() || !self.restrictions.is_empty()
    }

    /// The same options, for a model with a simpler chain, which may lack some parameters.
    pub(super) fn for_simpler_chain(&self) -> Self {
        let is_emitted = |path: &str| path.starts_with("emissions");
        let mut simpler = self.clone();
        simpler.restrictions.retain(|(path, restriction)| match restriction {
            Restriction::TiedTo(other) => is_emitted(path) && is_emitted(other),
            _ => is_emitted(path),
        });
        simpler
    }

    /// The roles that its holds and restrictions add to `roles`, among a `model`'s `parameters`.
    pub(super) fn restricted(
        &self,
        model: &Hmm,
        parameters: &[Parameter],
        mut roles: Roles,
    ) -> Result<Roles> {
        let (at_start, given): (Vec<_>, Vec<_>) =
            self.restrictions.iter().partition(|each| matches!(each.1, Restriction::Held));
        for (path, restriction) in given.into_iter().chain(at_start) {
            roles.restrict(parameters, path, restriction)?;
        }
        for hold in &self.holds {
            hold.paths(model)?
                .iter()
                .try_for_each(|path| roles.restrict(parameters, path, &Restriction::Held))?;
        }
        Ok(roles)
    }

    /// The roles of the values of `model`. The constraints of its `blocks` get those that their families can meet.
    pub(super) fn resolve(&self, model: &Hmm, blocks: &mut [Constraints]) -> Result<Resolved> {
        let mut roles = Roles::default();
        let mut kept = Roles::default();
        for (block, name) in &self.shared {
            require_parameter(model, *block, name.split('.').next().unwrap_or(name))?;
            blocks[*block].shared.push(name.clone());
        }
        for (index, constraints) in
            blocks.iter_mut().enumerate().filter(|(_, own)| !own.shared.is_empty())
        {
            tie_shared(model, index, constraints, &mut roles);
            if !can_meet(&*model.emissions.blocks[index], constraints) {
                constraints.shared.clear();
            }
            tie_shared(model, index, constraints, &mut kept);
        }
        let of_chain = model.chain.parameters(&[]).len();
        if !self.has_restrictions() {
            return Ok(Resolved { roles, kept, held: vec![false; of_chain] });
        }
        let parameters = model.parameters(&[]);
        let roles = self.restricted(model, &parameters, roles)?;
        let mut held = roles.held(&parameters);
        for ((block, state, parameter), _) in
            model.emissions.parameters().zip(&held[of_chain..]).filter(|(_, is_held)| **is_held)
        {
            blocks[block].held.push((parameter.name, state));
        }
        for (block, constraints) in model.emissions.blocks.iter().zip(&mut *blocks) {
            if !constraints.held.is_empty() && !can_meet(&**block, constraints) {
                constraints.held.clear();
            }
        }
        for ((block, ..), is_held) in model.emissions.parameters().zip(&mut held[of_chain..]) {
            *is_held &= !blocks[block].held.is_empty();
        }
        kept.add_whole_holds(&roles, &parameters, &held);
        held.truncate(of_chain);
        Ok(Resolved { roles, kept, held })
    }
}
