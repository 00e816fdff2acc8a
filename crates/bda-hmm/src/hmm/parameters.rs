//! A model as a list of named parameters, which is how fits and files see it.

use bda_core::ensure;
use bda_core::family::Parameter;

use super::Hmm;
use crate::{Chain, Result};

/// Something about each value of a model's parameters. Each parameter comes with its path in the
/// model file, counted from 0: `initial`, `transitions.1`, `emissions.0.states.1.mean` and so on.
pub type ByParameter<T> = Vec<(String, Vec<T>)>;

/// Groups what goes with each value of some `parameters`.
pub(crate) fn grouped<T>(
    parameters: Vec<Parameter>,
    mut each: impl Iterator<Item = T>,
) -> ByParameter<T> {
    let group = |Parameter { name, values, .. }| (name, each.by_ref().take(values.len()).collect());
    parameters.into_iter().map(group).collect()
}

impl Hmm {
    /// The model whose state k is this one's state `order[k]`.
    pub(crate) fn reordered(&self, order: &[usize]) -> Self {
        Self { chain: self.chain.reordered(order), emissions: self.emissions.select(order) }
    }

    /// The chain's parameters and then the emissions', each under its path. `units` are those of the transitions' slopes.
    #[doc(hidden)]
    pub fn parameters(&self, units: &[f64]) -> Vec<Parameter> {
        let mut parameters = self.chain.parameters(units);
        parameters.extend(self.emitted_parameters());
        parameters
    }

    fn emitted_parameters(&self) -> impl Iterator<Item = Parameter> {
        let all = self.emissions.parameters();
        all.map(|(block, state, each)| {
            each.within(format_args!("emissions.{block}.states.{state}"))
        })
    }

    /// Its parameters as the model file has them.
    #[doc(hidden)]
    pub fn reported(&self) -> Vec<Parameter> {
        self.chain.reported().into_iter().chain(self.emitted_parameters()).collect()
    }

    /// The values of the parameters, end to end.
    #[doc(hidden)]
    pub fn values(&self) -> Vec<f64> {
        let mut values = self.chain.values();
        self.emissions.parameters().for_each(|(_, _, each)| values.extend(each.values));
        values
    }

    /// The model with other [`values`](Self::values). The chain's must be valid if they are finite.
    #[doc(hidden)]
    pub fn with_values(&self, mut values: &[f64]) -> Result<Self> {
        ensure!(values.iter().all(|value| value.is_finite()), "a parameter is not finite");
        let chain = self.chain.with_values(&mut values)?;
        Ok(Self { chain, emissions: self.emissions.with_values(values)? })
    }

    /// As [`with_values`](Self::with_values), for values from outside.
    #[doc(hidden)]
    pub fn with_checked_values(&self, values: &[f64]) -> Result<Self> {
        let count = self.values().len();
        ensure!(
            values.len() == count,
            "there are {} values, and the model has {count}",
            values.len()
        );
        let model = self.with_values(values)?;
        Chain::from_fields(model.chain.fields()?).map(|_| model)
    }

    /// Groups what goes with each of the model's values by parameter.
    #[doc(hidden)]
    pub fn by_parameter<T>(&self, each: impl Iterator<Item = T>) -> ByParameter<T> {
        grouped(self.parameters(&[]), each)
    }

    /// The same, with what goes with any ends taken from the rows of the transitions and listed as `ends`.
    pub(crate) fn by_reported<T>(&self, each: impl Iterator<Item = T>) -> ByParameter<T> {
        let mut grouped = self.by_parameter(each);
        if self.chain.models_lengths() {
            let ends =
                grouped[1..=self.states()].iter_mut().filter_map(|(_, row)| row.pop()).collect();
            grouped.insert(1 + self.states(), ("ends".into(), ends));
        }
        grouped
    }

    /// The path of each value.
    pub(crate) fn value_paths(&self) -> Vec<String> {
        let paths = |(path, values): (String, Vec<()>)| {
            let is_list = values.len() > 1 || !path.contains(".states.");
            let path_of = move |index| match path.strip_prefix("transitions.") {
                Some(from) if index == self.states() => format!("ends.{from}"),
                _ if is_list => format!("{path}.{index}"),
                _ => path.clone(),
            };
            (0..values.len()).map(path_of)
        };
        self.by_parameter(std::iter::repeat(())).into_iter().flat_map(paths).collect()
    }
}
