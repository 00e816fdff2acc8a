//! Structural time-series models (Harvey, 1989): one column, as a sum of components and noise.

pub(super) mod augmented;
mod component;
mod sparse;

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

pub use self::component::Component;
pub(super) use self::component::{Block, parse, written};
use super::require;
use crate::{Error, Result};
use bda_core::ensure;

/// Components, and the values of their parameters.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Structural {
    /// The level or trend comes first, and any regression last.
    pub(super) components: Vec<Component>,
    /// The irregular term's variance, and then the parameters of each component.
    pub(super) values: Vec<f64>,
}

/// A component, and where its states and its parameters lie among all.
pub(crate) struct Placed {
    pub(super) component: Component,
    pub(super) states: Range<usize>,
    pub(super) values: Range<usize>,
}

impl Structural {
    /// Checks the components and puts them in order. Every value is 0.
    pub(super) fn blank(components: &[Component]) -> Result<Self> {
        let mut components = components.to_vec();
        components.iter().try_for_each(Component::check)?;
        components.sort_by_key(Component::rank);
        ensure!(
            components.first().is_some_and(|first| first.rank() == 0),
            "a structure needs a level or a trend, as in level+{}",
            written(&components)
        );
        for pair in components.windows(2) {
            let may_repeat = matches!(pair[0], Component::Seasonal { .. }) && pair[0] != pair[1];
            ensure!(
                may_repeat || pair[0].rank() != pair[1].rank(),
                "a structure cannot have both {} and {}",
                pair[0],
                pair[1]
            );
        }
        require::sizes(components.iter().map(Component::states).sum(), 1)?;
        let count = components.iter().map(|each| each.parameters().len()).sum::<usize>();
        Ok(Self { components, values: vec![0.0; 1 + count] })
    }

    /// The components, with a value for each parameter by its name.
    pub(super) fn new(components: &[Component], given: &[(&str, f64)]) -> Result<Self> {
        let mut structural = Self::blank(components)?;
        let mut values = vec![None; structural.values.len()];
        for &(name, value) in given {
            values[structural.place_of(name)?] = Some(value);
        }
        for (index, name) in structural.names().iter().enumerate() {
            let missing = || Error::Invalid(format!("the parameter {name} has no value"));
            structural.values[index] = values[index].ok_or_else(missing)?;
        }
        structural.require_valid(|_| true).map(|()| structural)
    }

    /// Requires each value that `is_set` to be in its domain.
    pub(super) fn require_valid(&self, is_set: impl Fn(usize) -> bool) -> Result<()> {
        for (index, name) in self.names().iter().enumerate().filter(|(index, _)| is_set(*index)) {
            let value = self.values[index];
            let (holds, needed) = match name.as_str() {
                "period" => (value >= 2.0, "2 or more"),
                "damping" => ((0.0..1.0).contains(&value), "at least 0 and under 1"),
                _ if self.is_variance(index) => (value >= 0.0, "a variance of 0 or more"),
                _ => (true, "finite"),
            };
            ensure!(holds && value.is_finite(), "{name} is {value}, but must be {needed}");
        }
        Ok(())
    }

    pub(super) fn placed(&self) -> impl Iterator<Item = Placed> + '_ {
        let (mut states, mut values) = (0..0, 0..1);
        self.components.iter().map(move |&component| {
            states = states.end..states.end + component.states();
            values = values.end..values.end + component.parameters().len();
            Placed { component, states: states.clone(), values: values.clone() }
        })
    }

    /// The name of each value.
    pub(super) fn names(&self) -> Vec<String> {
        let mut names = vec!["irregular".to_owned()];
        for (index, component) in self.components.iter().enumerate() {
            names.extend(component.parameters().into_iter().map(|name| self.numbered(index, name)));
        }
        names
    }

    /// Seasonals after the first are `seasonal_2` and so on.
    fn numbered(&self, index: usize, name: String) -> String {
        let rank = self.components[index].rank();
        match self.components[..index].iter().filter(|earlier| earlier.rank() == rank).count() {
            0 => name,
            earlier => format!("{name}_{}", earlier + 1),
        }
    }

    pub(super) fn place_of(&self, name: &str) -> Result<usize> {
        require::among(name, &self.names())
    }

    pub(super) fn is_variance(&self, index: usize) -> bool {
        let is_own = |each: Placed| {
            index == each.values.start && !each.values.is_empty()
                || each.component == Component::Trend && each.values.contains(&index)
        };
        index == 0 || self.placed().any(is_own)
    }

    pub(super) fn predictors(&self) -> usize {
        if let Some(&Component::Regression(count)) = self.components.last() { count } else { 0 }
    }

    /// Enough rows to show how each seasonal drifts.
    pub(super) fn rows_to_show(&self) -> usize {
        (40.0 * self.components.iter().filter_map(Component::period).fold(0.0, f64::max)).min(1e15)
            as usize
    }

    /// Whether it is a level or a trend alone.
    pub(super) fn is_plain(&self) -> bool {
        self.components.len() == 1
    }

    /// The states that start diffuse. A wave that two seasonals share does so in only one of them, and
    /// starts at 0 in the other: no data could tell their parts apart.
    pub(super) fn diffuse_states(&self) -> Vec<usize> {
        let mut all: Vec<_> =
            self.placed().filter(|each| !each.component.is_stationary()).collect();
        // Dummy forms come first, from the longest, and then harmonic ones, from the shortest.
        let precedence = |each: &Placed| match each.component {
            Component::Seasonal { period, harmonics: None, .. } => -period,
            other => other.period().unwrap_or(0.0),
        };
        all.sort_by(|a, b| precedence(a).total_cmp(&precedence(b)));
        let (mut diffuse, mut taken) = (Vec::new(), Vec::<f64>::new());
        for each in &all {
            let Some(period) = each.component.period() else {
                diffuse.extend(each.states.clone());
                continue;
            };
            let frequency = |state: usize| ((state - each.states.start) / 2 + 1) as f64 / period;
            let is_new =
                |&state: &usize| taken.iter().all(|known| (known - frequency(state)).abs() > 1e-12);
            let new = each.states.clone().filter(is_new);
            if precedence(each) < 0.0 {
                diffuse.extend(each.states.clone().take(new.count()));
            } else {
                diffuse.extend(new);
            }
            taken.extend(each.states.clone().map(frequency));
        }
        diffuse.sort_unstable();
        diffuse
    }

    /// The blocks of the components that are `wanted`, along a diagonal. `None` if the
    /// autoregression is not stationary.
    pub(super) fn joined(&self, wanted: impl Fn(&Component) -> bool) -> Option<Block> {
        let mut all = Block::zeros(0);
        for Placed { component, values, .. } in self.placed() {
            if wanted(&component) {
                all.append(&component.block(&self.values[values])?);
            }
        }
        Some(all)
    }

    /// The name of each part of a row, and its weights on the state. The slope is among them, and
    /// last comes their sum without it, the `signal`.
    pub(super) fn parts(&self, loading: &[f64]) -> Vec<(String, DVector<f64>)> {
        let mut parts = Vec::new();
        for (index, Placed { component, states, .. }) in self.placed().enumerate() {
            let own = |state, _| if states.contains(&state) { loading[state] } else { 0.0 };
            let name = self.numbered(index, component.name().to_owned());
            parts.push((name, DVector::from_fn(loading.len(), own)));
            if component == Component::Trend {
                let slope = DVector::from_fn(loading.len(), |state, _| f64::from(state == 1));
                parts.push(("slope".to_owned(), slope));
            }
        }
        parts.push(("signal".to_owned(), DVector::from_column_slice(loading)));
        parts
    }

    /// The level or the trend that these matrices amount to, if they do.
    pub(super) fn recognised(
        [transition, state_noise, observation, noise]: [&DMatrix<f64>; 4],
    ) -> Option<Self> {
        let (component, values) =
            match (transition.as_slice(), state_noise.as_slice(), observation.as_slice()) {
                ([1.0], &[level], [1.0]) => (Component::Level, vec![noise[0], level]),
                ([1.0, 0.0, 1.0, 1.0], &[level, 0.0, 0.0, slope], [1.0, 0.0]) => {
                    (Component::Trend, vec![noise[0], level, slope])
                }
                _ => return None,
            };
        Some(Self { components: vec![component], values })
    }
}
