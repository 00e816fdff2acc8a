//! Widths for the states whose rows are too few to show one.
//!
//! A density that narrows onto one row, or onto a few that happen to be close, has a likelihood
//! without bound and predicts nothing. So its width has a floor, which stands for a weak prior: it is
//! a share of the fullest state's width, and so free of units, and it falls quickly as rows are added.
//! It leaves every other fit at its maximum likelihood.

use std::f64::consts::SQRT_2;

use bda_core::Univariate;
use bda_core::family::{Constraints, Domain};

use super::constraints::FitConstraints;
use super::step::Expectation;
use super::support::typical_row;
use crate::emission::{Block, Statistics};
use crate::engine::Memo;
use crate::{Hmm, Result, Sequences};

/// With fewer degrees of freedom than this, rows show no width wherever they lie.
const FEWEST_FREEDOMS: f64 = 2.5;
/// With fewer than this, they may be close by chance if they lie among another state's rows.
const CHANCE_FREEDOMS: f64 = 20.0;
/// A state lies among another's rows unless it is further out than this tail, in some column.
const TAIL: f64 = 1e-3;
/// The distance between a normal's quartiles, in sds.
const QUARTILE_RANGE: f64 = 1.349;

/// The least sd, as a share of the usual one, for rows with so many degrees of freedom. One row gets
/// what a prior worth another row of the usual spread would give.
fn least_share(freedoms: f64) -> f64 {
    (1.0 + freedoms.max(0.0)).powf(-1.5) / SQRT_2
}

/// What so many `rows` of a state of `block` have left to show its narrowest width, once some have
/// been fitted exactly. A full covariance may be narrow by chance in any direction, so they are shared.
fn freedoms(block: &dyn Block, rows: f64) -> f64 {
    let is_correlated = block.parameters(0).iter().any(|each| each.domain == Domain::Covariance);
    let directions = if is_correlated { block.responses() as f64 } else { 1.0 };
    let conditions = (block.width() - block.responses()) as f64;
    (rows - conditions - directions) / (0.5 * directions).max(1.0)
}

/// The prefix of the parameters of each component of a `state`, and its weight. A state that is no
/// mixture is its own only component.
fn components(block: &dyn Block, state: usize) -> Vec<(String, f64)> {
    let parameters = block.parameters(state);
    match parameters.iter().find(|each| each.name == "weights") {
        Some(weights) if parameters.iter().any(|each| each.name.starts_with("components.")) => {
            let named = |(index, &weight)| (format!("components.{index}."), weight);
            weights.values.iter().enumerate().map(named).collect()
        }
        _ => vec![(String::new(), 1.0)],
    }
}

impl FitConstraints {
    /// Whether any state of `model` may be too narrow, if they have about so many `rows`.
    pub(super) fn may_need_widths(&self, model: &Hmm, rows: &[f64]) -> bool {
        self.widenable_blocks(model).any(|(_, block)| {
            let is_short = |(state, rows): (usize, &f64)| {
                components(block, state)
                    .iter()
                    .any(|(_, weight)| freedoms(block, weight * rows) < CHANCE_FREEDOMS)
            };
            rows.iter().enumerate().any(is_short)
        })
    }

    /// Those whose likelihood is unbounded, and that have no prior of their own.
    fn widenable_blocks<'a>(&self, model: &'a Hmm) -> impl Iterator<Item = (usize, &'a dyn Block)> {
        let blocks = model.emissions.blocks.iter().map(|block| &**block).enumerate();
        blocks.filter(|(index, block)| {
            block.can_collapse()
                && self.prior.as_ref().is_none_or(|prior| prior.emissions[*index].is_none())
        })
    }

    /// Widens each state of `model` that is narrower than its rows can show, and holds it so. Returns
    /// those states.
    pub(super) fn widen(&mut self, model: &mut Hmm, data: &Sequences) -> Result<Vec<usize>> {
        let (_, seen) = Expectation::of(model.engine(data), model, self, &mut Memo::default())?;
        let statistics = seen.emissions;
        let (_, shown) = super::silence::rows_by_state(model, data)?;
        let mut widened = Vec::new();
        let indices: Vec<_> = self.widenable_blocks(model).map(|(index, _)| index).collect();
        for index in indices {
            let columns = model.emissions.layout().nth(index).map_or(0..0, |(_, columns)| columns);
            let row = typical_row(data.rows().columns(columns));
            let mut block = BlockWidths {
                block: model.emissions.blocks[index].clone(),
                statistics: &*statistics[index],
                constraints: &mut self.blocks[index],
                rows: shown[index].iter().map(|rows| rows * data.mean_weight().max(1.0)).collect(),
                row: &row,
            };
            for state in
                (0..model.states()).filter(|&state| !self.visibility.is_silent(index, state))
            {
                if block.widen(state)? {
                    widened.push(state);
                }
            }
            model.emissions.blocks[index] = block.block;
        }
        Ok(widened)
    }
}

/// The states of one block, and what an E-step found of them.
struct BlockWidths<'a> {
    block: std::sync::Arc<dyn Block>,
    statistics: &'a dyn Statistics,
    constraints: &'a mut Constraints,
    /// The expected number of rows with values in each state.
    rows: Vec<f64>,
    /// Typical values of the block's columns.
    row: &'a [f64],
}

impl BlockWidths<'_> {
    fn marginals(&self, state: usize) -> Option<Vec<Box<dyn Univariate>>> {
        (0..self.block.responses()).map(|each| self.block.marginal(state, each, self.row)).collect()
    }

    /// For each response, the sd of the fullest state that has any width, by its quartiles.
    fn usual_widths(&self) -> Option<Vec<f64>> {
        let has_width = |state: usize| self.block.spread(state, self.constraints) > Some(1.0);
        let rank = |state: usize| (has_width(state) && self.rows[state] > 1.0, self.rows[state]);
        let fullest = (0..self.rows.len()).reduce(|a, b| if rank(b) > rank(a) { b } else { a })?;
        let width = |each: Box<dyn Univariate>| {
            // Extra zeros may take up both quartiles.
            let zeros = if each.atoms().is_empty() { 0.0 } else { each.cdf(0.0) };
            let [low, high] = [0.25, 0.75].map(|p| each.quantile(zeros + p * (1.0 - zeros)));
            (high - low) / QUARTILE_RANGE
        };
        Some(self.marginals(fullest)?.into_iter().map(width).collect())
    }

    /// Whether a fuller state could well have given the rows at the middle of `state`.
    fn lies_among_others(&self, state: usize) -> bool {
        let Some(marginals) = self.marginals(state) else { return false };
        let covers = |other: Vec<Box<dyn Univariate>>| {
            let mut tails =
                other.iter().zip(&marginals).map(|(wide, narrow)| wide.cdf(narrow.median()));
            tails.all(|tail| tail.min(1.0 - tail) > TAIL)
        };
        let fuller = (0..self.rows.len()).filter(|&other| self.rows[other] > self.rows[state]);
        fuller.filter_map(|other| self.marginals(other)).any(covers)
    }

    /// Widens each component of `state` that needs it, and says whether any did.
    fn widen(&mut self, state: usize) -> Result<bool> {
        let mut is_widened = false;
        for (prefix, weight) in components(&*self.block, state) {
            let freedoms = freedoms(&*self.block, weight * self.rows[state]);
            let is_too_few = freedoms < FEWEST_FREEDOMS
                || freedoms < CHANCE_FREEDOMS && (weight < 1.0 || self.lies_among_others(state));
            let Some(usual) = is_too_few.then(|| self.usual_widths()).flatten() else { continue };
            let least = |(column, usual): (usize, f64)| {
                self.constraints.floor(column).max(usual * least_share(freedoms))
            };
            let floors = usual.into_iter().enumerate().map(least).collect();
            is_widened |= self.raise(state, &prefix, floors)?;
        }
        Ok(is_widened)
    }

    /// Takes and holds each parameter under `prefix` that an M-step with these `floors` would change.
    fn raise(&mut self, state: usize, prefix: &str, floors: Vec<f64>) -> Result<bool> {
        let plain = self.block.maximize(self.statistics, self.constraints)?;
        let raised = Constraints { floors, ..self.constraints.clone() };
        let wide = self.block.maximize(self.statistics, &raised)?;
        let mut parameters: Vec<_> =
            (0..self.rows.len()).map(|each| self.block.parameters(each)).collect();
        let held = self.constraints.held.len();
        let fits = plain.parameters(state).into_iter().zip(wide.parameters(state));
        for (present, (plain, wide)) in parameters[state].iter_mut().zip(fits) {
            let name = wide.name.strip_prefix(prefix);
            // A shared width rests on the rows of every state.
            if name.is_some_and(|name| !self.constraints.shares(name))
                && plain.values != wide.values
            {
                self.constraints.held.push((wide.name.clone(), state));
                *present = wide;
            }
        }
        let values: Vec<_> =
            parameters.into_iter().flatten().flat_map(|each| each.values).collect();
        self.block = self.block.with_values(&mut &values[..])?;
        Ok(self.constraints.held.len() > held)
    }
}
