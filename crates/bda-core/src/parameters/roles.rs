//! Which values are held, which are tied together, and which have priors.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use nalgebra::DMatrix;

use crate::family::{Domain, Parameter};
use crate::sequences::{Error, Result};
use crate::{Univariate, usage};

/// What is said of some of a model's values, beyond the data.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Restriction {
    /// Each keeps the value that the fit starts with.
    Held,
    /// Each has this value.
    At(f64),
    /// Each equals the value at this path, or its counterpart among as many there.
    TiedTo(String),
    /// Each has this prior, whose density is on the value's own scale.
    Prior(Arc<dyn Univariate>),
}

/// How a value that is not free takes part in a fit.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Role {
    Held(f64),
    /// It equals the earlier value at this place, which is free.
    Tied(usize),
}

/// The role and any prior of each value, by its place among all of them. By default all are free.
#[derive(Debug, Clone, Default)]
pub struct Roles {
    roles: BTreeMap<usize, Role>,
    priors: Vec<(usize, Arc<dyn Univariate>)>,
}

/// The values of `parameters`, end to end.
pub fn values_of(parameters: &[Parameter]) -> Vec<f64> {
    parameters.iter().flat_map(|each| &each.values).copied().collect()
}

/// Each of `parameters`, after the place of its first value.
fn placed(parameters: &[Parameter]) -> impl Iterator<Item = (usize, &Parameter)> {
    parameters.iter().scan(0, |end, each| {
        *end += each.values.len();
        Some((*end - each.values.len(), each))
    })
}

/// One value of one parameter.
#[derive(Clone, Copy)]
struct Entry<'a> {
    parameter: &'a Parameter,
    entry: usize,
    place: usize,
}

impl Entry<'_> {
    fn value(self) -> f64 {
        self.parameter.values[self.entry]
    }

    fn is_movable(self) -> bool {
        self.parameter.is_movable(self.entry)
    }

    /// The least and the greatest that it may be, and whether it may be the least itself.
    fn range(self) -> (f64, f64, bool) {
        match self.parameter.domain {
            Domain::Probability | Domain::Simplex => (0.0, 1.0, true),
            Domain::NonNegative => (0.0, f64::MAX, true),
            Domain::Positive => (0.0, f64::MAX, false),
            _ if self.parameter.is_variance(self.entry) => (0.0, f64::MAX, false),
            _ => (f64::MIN, f64::MAX, true),
        }
    }

    fn admits(self, value: f64) -> bool {
        let (least, most, is_closed) = self.range();
        value <= most && (value > least || is_closed && value == least)
    }

    fn expected(self) -> &'static str {
        match self.range() {
            (0.0, 1.0, _) => "from 0 to 1",
            (0.0, _, true) => "0 or more",
            (0.0, _, false) => "above 0",
            _ => "finite",
        }
    }
}

/// The values that a `path` covers: a parameter's name, with an entry added or with its end left off.
fn covered<'a>(parameters: &'a [Parameter], path: &str) -> Result<Vec<Entry<'a>>> {
    let after = |whole: &'a str| {
        whole.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let mut found = Vec::new();
    for (first, parameter) in placed(parameters) {
        let len = parameter.values.len();
        let single = path
            .strip_prefix(&parameter.name)
            .and_then(|rest| rest.strip_prefix('.')?.parse().ok());
        let entries = match single {
            Some(entry) if entry < len => vec![parameter.canonical(entry)],
            _ if after(&parameter.name) => {
                (0..len).filter(|&entry| parameter.canonical(entry) == entry).collect()
            }
            _ => continue,
        };
        found.extend(entries.into_iter().map(|entry| Entry {
            parameter,
            entry,
            place: first + entry,
        }));
    }
    let names =
        || Vec::from_iter(parameters.iter().take(8).map(|each| each.name.as_str())).join(", ");
    usage!(!found.is_empty(), "the model has no parameter `{path}`; it has such as {}", names());
    Ok(found)
}

/// Those of them that a fit could move.
fn movable<'a>(parameters: &'a [Parameter], path: &str) -> Result<Vec<Entry<'a>>> {
    let mut found = covered(parameters, path)?;
    found.retain(|each| each.is_movable());
    usage!(!found.is_empty(), "`{path}` is fixed by the model's structure");
    Ok(found)
}

impl Roles {
    /// Applies a `restriction` to the values at a `path` among `parameters`, whose names are their paths.
    ///
    /// # Errors
    /// If there are none, or they cannot be so. The message gives each path in backticks.
    pub fn restrict(
        &mut self,
        parameters: &[Parameter],
        path: &str,
        restriction: &Restriction,
    ) -> Result<()> {
        let clash = || Error::Specification(format!("`{path}` is held at two different values"));
        match restriction {
            Restriction::Held => {
                for each in covered(parameters, path)? {
                    // A value that is given outranks the start's.
                    self.hold(each.place, each.value());
                }
            }
            &Restriction::At(value) => {
                let all = covered(parameters, path)?;
                let is_so = all.iter().all(|each| each.value() == value);
                for each in if is_so { all } else { movable(parameters, path)? } {
                    usage!(
                        is_so || each.admits(value),
                        "`{path}` must be {}, not {value}",
                        each.expected()
                    );
                    self.hold(each.place, value).ok_or_else(clash)?;
                }
            }
            Restriction::TiedTo(other) => {
                let (own, others) = (movable(parameters, path)?, movable(parameters, other)?);
                usage!(
                    [1, own.len()].contains(&others.len()),
                    "`{path}` has {} free values and `{other}` has {}, so they cannot be tied",
                    own.len(),
                    others.len()
                );
                for (each, other) in own.iter().zip(others.iter().cycle()) {
                    self.tie(each.place, other.place).ok_or_else(clash)?;
                }
            }
            Restriction::Prior(prior) => {
                usage!(
                    !prior.is_discrete(),
                    "the prior on `{path}` must be a density, not a distribution of counts"
                );
                for each in movable(parameters, path)? {
                    let (least, most, _) = each.range();
                    usage!(
                        prior.cdf(most) > prior.cdf(least) || prior.sf(least) > prior.sf(most),
                        "`{path}` must be {}, where its prior has no mass",
                        each.expected()
                    );
                    self.priors.retain(|(place, _)| *place != each.place);
                    self.priors.push((each.place, prior.clone()));
                }
            }
        }
        Ok(())
    }

    /// Holds the value at `place`, and all that are tied to it. `None` if it is held at another value.
    fn hold(&mut self, place: usize, value: f64) -> Option<()> {
        match self.roles.get(&place).copied() {
            Some(Role::Held(held)) => (held == value).then_some(()),
            Some(Role::Tied(leader)) => self.hold(leader, value),
            None => {
                self.replace(place, Role::Held(value));
                Some(())
            }
        }
    }

    /// Makes the values at two places equal. `None` if they are held apart.
    pub fn tie(&mut self, first: usize, second: usize) -> Option<()> {
        let role = |place| self.roles.get(&place).copied().unwrap_or(Role::Tied(place));
        match (role(first), role(second)) {
            (Role::Held(value), _) => self.hold(second, value),
            (_, Role::Held(value)) => self.hold(first, value),
            (Role::Tied(a), Role::Tied(b)) if a == b => Some(()),
            (Role::Tied(a), Role::Tied(b)) => {
                self.replace(a.max(b), Role::Tied(a.min(b)));
                Some(())
            }
        }
    }

    /// Gives a `role` to a free value, and to those that follow it.
    fn replace(&mut self, place: usize, role: Role) {
        let followers = self.roles.range_mut(place..).filter(|(_, own)| **own == Role::Tied(place));
        followers.for_each(|(_, own)| *own = role);
        self.roles.insert(place, role);
    }

    /// The role of each of some `places` that has one, by its place among those.
    pub(super) fn within(&self, places: Range<usize>) -> impl Iterator<Item = (usize, Role)> {
        self.roles.range(places.clone()).map(move |(place, role)| (place - places.start, *role))
    }

    /// The free values that others are tied to.
    pub(super) fn leaders(&self) -> impl Iterator<Item = usize> {
        self.roles
            .values()
            .filter_map(|role| if let Role::Tied(leader) = role { Some(*leader) } else { None })
    }

    /// Whether nothing is said of any value at these `places`.
    pub fn leaves_alone(&self, places: Range<usize>) -> bool {
        self.within(places.clone()).next().is_none()
            && !self
                .leaders()
                .chain(self.priors.iter().map(|each| each.0))
                .any(|place| places.contains(&place))
    }

    /// Whether the value at `place` is neither held nor tied to an earlier one.
    pub fn is_free(&self, place: usize) -> bool {
        !self.roles.contains_key(&place)
    }

    fn holds(&self, place: usize) -> bool {
        matches!(self.roles.get(&place), Some(Role::Held(_)))
    }

    /// Whether any value has a prior.
    pub fn has_priors(&self) -> bool {
        !self.priors.is_empty()
    }

    /// For each of `parameters`, whether its holds leave nothing of it to fit.
    pub fn held(&self, parameters: &[Parameter]) -> Vec<bool> {
        let is_held = |(first, each): (usize, &Parameter)| {
            let entries = 0..each.values.len();
            let free = entries
                .clone()
                .filter(|&entry| each.is_movable(entry) && !self.holds(first + entry));
            let is_named = self
                .within(first..first + entries.end)
                .any(|(_, role)| matches!(role, Role::Held(_)));
            is_named && free.count() <= usize::from(each.domain == Domain::Simplex)
        };
        placed(parameters).map(is_held).collect()
    }

    /// Takes on those of the holds of `other` that EM can keep: of the parameters that are wholly `held`,
    /// and of probabilities and rates at 0.
    pub fn add_whole_holds(&mut self, other: &Self, parameters: &[Parameter], held: &[bool]) {
        for ((first, each), is_held) in placed(parameters).zip(held) {
            let keeps_zeros = each.domain == Domain::Simplex
                || each.domain == Domain::NonNegative && each.values.len() > 1;
            for (entry, role) in other.within(first..first + each.values.len()) {
                match role {
                    Role::Held(value) if *is_held || keeps_zeros && value == 0.0 => {
                        _ = self.hold(first + entry, value)
                    }
                    _ => {}
                }
            }
        }
    }

    /// The log-density of its priors at `values`.
    pub fn ln_prior(&self, values: &[f64]) -> f64 {
        self.free_priors().map(|(place, prior)| prior.ln_pdf(values[*place])).sum()
    }

    fn free_priors(&self) -> impl Iterator<Item = &(usize, Arc<dyn Univariate>)> {
        self.priors.iter().filter(|(place, _)| !self.holds(*place))
    }

    /// Adds the derivative of that by each value to `gradient`.
    pub(super) fn add_prior_gradient(&self, values: &[f64], gradient: &mut [f64]) {
        for (place, prior) in self.free_priors() {
            let value = values[*place];
            let (low, high) = prior.support();
            let width = prior.upper_quantile(0.25) - prior.quantile(0.25);
            let step = 1e-5 * width.min(value - low).min(high - value);
            gradient[*place] +=
                (prior.ln_pdf(value + step) - prior.ln_pdf(value - step)) / (2.0 * step);
        }
    }

    /// Whether `values` are as held and as tied.
    pub fn are_met(&self, values: &[f64]) -> bool {
        self.roles.iter().all(|(place, role)| {
            let wanted = match *role {
                Role::Held(value) => value,
                Role::Tied(leader) => values[leader],
            };
            (values[*place] - wanted).abs() <= 1e-12 * wanted.abs()
        })
    }

    /// Values near those of `parameters` that are as held and as tied, and that the priors allow.
    ///
    /// # Errors
    /// If the holds leave a parameter no valid value.
    pub fn impose(&self, parameters: &[Parameter]) -> Result<Vec<f64>> {
        let mut values = values_of(parameters);
        let mut groups = BTreeMap::<usize, Vec<usize>>::new();
        for (&place, &role) in &self.roles {
            match role {
                Role::Held(value) => values[place] = value,
                Role::Tied(leader) => {
                    groups.entry(leader).or_insert_with(|| vec![leader]).push(place)
                }
            }
        }
        let mut is_set = Vec::from_iter((0..values.len()).map(|place| self.holds(place)));
        for group in groups.values() {
            let mean = group.iter().map(|&place| values[place]).sum::<f64>() / group.len() as f64;
            group.iter().for_each(|&place| (values[place], is_set[place]) = (mean, true));
        }
        for (place, prior) in self.free_priors() {
            let (low, high) = prior.support();
            if values[*place] <= low || values[*place] >= high {
                values[*place] = prior.median();
            }
        }
        for (first, parameter) in placed(parameters) {
            let places = first..first + parameter.values.len();
            let (own, is_set) = (&mut values[places.clone()], &is_set[places]);
            if *own != parameter.values[..] && !restore(parameter, own, is_set) {
                let name = &parameter.name;
                return Err(Error::Specification(format!(
                    "what is held or tied leaves `{name}` no valid value"
                )));
            }
        }
        // Restoring a leader's parameter may have moved it.
        groups
            .values()
            .flat_map(|group| group.iter().map(|place| (group[0], *place)))
            .for_each(|(leader, place)| values[place] = values[leader]);
        Ok(values)
    }
}

impl PartialEq for Roles {
    fn eq(&self, other: &Self) -> bool {
        self.roles == other.roles
            && self.priors.iter().map(|each| each.0).eq(other.priors.iter().map(|each| each.0))
    }
}

/// Brings the `values` of a `parameter` back into its domain by changing those that are not set, and says
/// whether that could be done.
fn restore(parameter: &Parameter, values: &mut [f64], is_set: &[bool]) -> bool {
    let free = Vec::from_iter(
        (0..values.len()).filter(|&entry| !is_set[entry] && parameter.is_movable(entry)),
    );
    match parameter.domain {
        Domain::Simplex => {
            let total: f64 = free.iter().map(|&entry| values[entry]).sum();
            let left = 1.0 - (values.iter().sum::<f64>() - total);
            free.iter().for_each(|&entry| values[entry] *= left.max(0.0) / total);
            (values.iter().sum::<f64>() - 1.0).abs() < 1e-9
        }
        Domain::Increasing => {
            for entry in free {
                let bound = |other: usize| is_set[other].then_some(values[other]);
                let below = (0..entry).rev().find_map(|other| Some((bound(other)?, entry - other)));
                let above = (entry + 1..values.len())
                    .find_map(|other| Some((bound(other)?, other - entry)));
                values[entry] = match (below, above) {
                    (Some((low, after)), Some((high, before))) => {
                        low + (high - low) * after as f64 / (after + before) as f64
                    }
                    (Some((low, after)), None) => low + after as f64,
                    (None, Some((high, before))) => high - before as f64,
                    (None, None) => values[entry],
                };
            }
            values.is_sorted()
        }
        _ if parameter.domain.is_covariance() => (0..40).any(|_| {
            let side = values.len().isqrt();
            (0..values.len()).for_each(|entry| values[entry] = values[parameter.canonical(entry)]);
            let is_valid = DMatrix::from_column_slice(side, side, values).cholesky().is_some();
            for &entry in free.iter().filter(|_| !is_valid) {
                values[entry] *= if parameter.is_variance(entry) { 1.5 } else { 0.5 };
            }
            is_valid
        }),
        _ => true,
    }
}
