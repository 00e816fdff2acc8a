//! The fields of a hidden Markov model or a mixture in the model file.

use bda_core::ensure;
use bda_core::lists::matrix::{from_rows, to_rows};
use bda_hmm::Product;
use bda_hmm::internal::ChainFields;
use bda_hmm::{ByParameter, Chain, Hmm, Predictor};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Contexts;
use super::hmm::{FittedStart, NamedHmm, Uncertainty};
use crate::emission::{Emission, Levels};
use crate::reading::read;
use crate::schema::Schema;
use crate::{Error, Result};

type Matrix = Vec<Vec<f64>>;

/// All but the chain's own.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Fields {
    #[serde(skip_serializing_if = "Option::is_none")]
    state_names: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    label_column: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    always_labelled: Vec<usize>,
    #[serde(skip_serializing_if = "Levels::is_empty")]
    levels: Levels,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    transition_predictors: Vec<PredictorFields>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    stay_predictors: Vec<String>,
    /// An [`Emission`] with its `states`, and perhaps their `posterior`.
    emissions: Vec<Map<String, Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fitted_sequences: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    may_start: Option<Vec<bool>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    draws: Matrix,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct PredictorFields {
    /// The term, which is repeated for each of its regressors.
    column: String,
    /// The name of this one, unless it is the column itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    regressor: Option<String>,
    #[serde(default)]
    centre: f64,
    slopes: Matrix,
}

fn within<T>(place: &str, result: Result<T, impl std::fmt::Display>) -> Result<T> {
    result.map_err(|cause| Error::Invalid(format!("in {place}: {cause}")))
}

/// Takes the chain's fields out of `file`, and reads the rest.
fn read_chain(mut file: Map<String, Value>, is_mixture: bool) -> Result<(Chain, Fields)> {
    let own =
        ChainFields::NAMES.iter().filter_map(|&name| Some((name.to_owned(), file.remove(name)?)));
    let mut chain: ChainFields = read(Value::Object(own.collect()), "")?;
    let fields: Fields = read(file.into(), "")?;
    let has_weights = chain.weights.is_some();
    ensure!(
        !is_mixture || has_weights && chain.initial.is_none() && chain.transitions.is_none(),
        "a mixture has `weights`, and no `initial` or `transitions`"
    );
    ensure!(
        is_mixture || !has_weights,
        "an hmm has both `initial` and `transitions`, and no `weights`"
    );
    let predictor = |fields: &PredictorFields| {
        Ok(Predictor {
            centre: fields.centre,
            slopes: within("slopes", from_rows(&fields.slopes))?,
        })
    };
    chain.transition_predictors =
        Some(fields.transition_predictors.iter().map(predictor).collect::<Result<_>>()?);
    Ok((Chain::from_fields(chain)?, fields))
}

/// Gives each of a block's `states` that is `null` another's parameters, as placeholders, and says
/// which they were.
fn fill_silent_states(states: &mut Value) -> Vec<usize> {
    let Some(states) = states.as_array_mut() else { return Vec::new() };
    let Some(placeholder) = states.iter().find(|state| !state.is_null()).cloned() else {
        return Vec::new();
    };
    let silent: Vec<_> = (0..states.len()).filter(|&state| states[state].is_null()).collect();
    silent.iter().for_each(|&state| states[state] = placeholder.clone());
    silent
}

/// The term of each matrix of slopes, and its regressor's name if that differs.
fn transition_names(schema: &Schema) -> Vec<(String, Option<String>)> {
    let name = |each: bda_data::Regressor| {
        let term = &schema.transition_predictors()[each.term];
        (term.clone(), Some(each.name).filter(|name| name != term.trim_matches('"')))
    };
    schema.transition_regressors().into_iter().map(name).collect()
}

fn read_schema(emissions: Vec<Emission>, fields: &Fields) -> Result<Schema> {
    let given: Vec<_> = fields
        .transition_predictors
        .iter()
        .map(|each| (each.column.clone(), each.regressor.clone()))
        .collect();
    let terms = given.chunk_by(|a, b| a.0 == b.0).map(|parts| parts[0].0.clone()).collect();
    ensure!(fields.levels.values().all(|levels| !levels.is_empty()), "in levels: a list is empty");
    let schema = Schema::new(emissions, terms)?
        .with_stay_predictors(fields.stay_predictors.clone())?
        .with_levels(|name| fields.levels.get(name).cloned())?;
    ensure!(*schema.levels() == fields.levels, "in levels: a column is not a predictor");
    ensure!(
        given == transition_names(&schema),
        "transition_predictors must have each term's regressors once, in order"
    );
    Ok(schema)
}

impl NamedHmm {
    pub(crate) fn to_fields(&self) -> Result<Value> {
        let (chain, mut fields) = (self.hmm.chain(), Fields::default());
        let visibility = &self.hmm.emissions().visibility;
        fields.label_column.clone_from(&self.label_column);
        fields.always_labelled.clone_from(&visibility.announced);
        fields.levels = self.schema.levels().clone();
        fields.stay_predictors = self.schema.stay_predictors().to_vec();
        for ((column, regressor), Predictor { centre, slopes }) in
            transition_names(&self.schema).into_iter().zip(chain.predictors())
        {
            fields.transition_predictors.push(PredictorFields {
                column,
                regressor,
                centre: *centre,
                slopes: to_rows(slopes),
            });
        }
        for (index, (emission, block)) in
            self.schema.emissions().iter().zip(&self.hmm.emissions().blocks).enumerate()
        {
            let mut written: Map<_, _> = serde_json::from_value(serde_json::to_value(emission)?)?;
            let mut states = emission.form()?.write(&**block)?;
            let silent = (0..block.states()).filter(|&state| visibility.is_silent(index, state));
            silent.for_each(|state| states[state] = Value::Null);
            written.insert("states".into(), states);
            if let (Uncertainty::Beliefs(beliefs), Some(form)) =
                (&self.uncertainty, &emission.entry()?.prior)
            {
                written.insert("posterior".into(), (form.write)(&*beliefs[index])?);
            }
            fields.emissions.push(written);
        }
        fields.fitted_sequences = self.fitted_sequences();
        fields.may_start = self
            .fitted_start
            .as_ref()
            .map(|start| start.allowed.clone())
            .filter(|allowed| allowed.contains(&false));
        if let Uncertainty::Draws(draws) = &self.uncertainty {
            fields.draws = draws.iter().map(Hmm::values).collect();
        }
        let mut file = Map::from_iter(
            self.state_names.clone().map(|names| ("state_names".into(), names.into())),
        );
        for part in [serde_json::to_value(chain)?, serde_json::to_value(fields)?] {
            file.extend(serde_json::from_value::<Map<_, _>>(part)?);
        }
        if let (true, [Emission { columns, symbols, .. }]) =
            (self.is_observed(), self.schema.emissions())
        {
            let names = [
                ("column".into(), columns[0].as_str().into()),
                ("symbols".into(), symbols.clone().into()),
            ];
            let of_order = self.long_contexts().map(|contexts| {
                [
                    ("order".into(), contexts.order().into()),
                    ("contexts".into(), serde_json::json!(contexts)),
                ]
            });
            file = names
                .into_iter()
                .chain(of_order.into_iter().flatten())
                .chain(file)
                .filter(|(key, _)| key != "emissions" && key != "state_names")
                .collect();
        }
        Ok(file.into())
    }

    pub(crate) fn observed_from_fields(
        column: String,
        symbols: Vec<String>,
        mut file: Map<String, Value>,
    ) -> Result<Self> {
        let contexts = file
            .remove("contexts")
            .map_or_else(|| Ok(Contexts::of_symbols(symbols.len())), |all| read(all, "contexts"))?;
        let order =
            file.remove("order").map_or(Ok(contexts.order()), |order| read(order, "order"))?;
        ensure!(
            order == contexts.order(),
            "the order is {order}, but the longest of the `contexts` has {}",
            contexts.order()
        );
        let is_own = |key: &&String| {
            ChainFields::NAMES.contains(&key.as_str())
                || *key == "transition_predictors"
                || *key == "levels"
        };
        if let Some(key) = file.keys().find(|key| !is_own(key)) {
            return Err(Error::Invalid(format!(
                "a Markov chain that has `initial` has no field `{key}`"
            )));
        }
        let (chain, fields) = read_chain(file, false)?;

        let emission =
            Emission { symbols: Some(symbols), ..Emission::new("categorical", [column]) };
        Self::observed_in(read_schema(vec![emission], &fields)?, contexts, chain)
    }

    pub(crate) fn from_fields(file: Map<String, Value>, is_mixture: bool) -> Result<Self> {
        let (chain, mut fields) = read_chain(file, is_mixture)?;
        let (mut emissions, mut product, mut beliefs) = (Vec::new(), Product::new(), Vec::new());
        for (index, mut written) in std::mem::take(&mut fields.emissions).into_iter().enumerate() {
            let place = format!("emissions[{index}]");
            let (states, posterior) = (written.remove("states"), written.remove("posterior"));
            let mut states = within(&place, states.ok_or("the field `states` is missing"))?;
            let silent = fill_silent_states(&mut states);
            product.visibility.silent.extend(silent.into_iter().map(|state| (index, state)));
            let mut emission: Emission = read(written.into(), &place)?;
            emission.components =
                emission.components.or(states[0]["components"].as_array().map(Vec::len));
            within(&place, emission.validate())?;
            let block = within(
                &format!("the states of {}", emission.columns.join(", ")),
                emission.form()?.read(states),
            )?;
            if let Some(posterior) = posterior {
                let form = within(
                    &place,
                    emission.entry()?.prior.as_ref().ok_or("this family has no posterior"),
                )?;
                let belief = within(&format!("{place}.posterior"), (form.read)(posterior))?;
                let suits = block.states() > 0
                    && belief.states() == block.states()
                    && belief.suits(&*block);
                ensure!(suits, "in {place}: the posterior does not match the states");
                beliefs.push(belief);
            }
            emissions.push(emission);
            product.blocks.push(block);
        }
        ensure!(
            fields.always_labelled.iter().all(|&state| state < chain.states()),
            "always_labelled has a state that there is not"
        );
        product.visibility.announced = std::mem::take(&mut fields.always_labelled);
        let schema = read_schema(emissions, &fields)?;
        let mut named = Self::new(schema, &Hmm::from_chain(chain, product)?)?;
        named.label_column = fields.label_column;

        let allowed = fields.may_start.unwrap_or_else(|| vec![true; named.hmm.states()]);
        ensure!(
            allowed.len() == named.hmm.states() && allowed.contains(&true),
            "may_start needs an entry for each state, and one that is true"
        );
        named.fitted_start = fields
            .fitted_sequences
            .filter(|_| !is_mixture)
            .map(|sequences| FittedStart { sequences, allowed });
        if !fields.draws.is_empty() {
            let draws = fields
                .draws
                .iter()
                .map(|values| within("draws", named.hmm.with_checked_values(values)));
            named.uncertainty = Uncertainty::Draws(draws.collect::<Result<_>>()?);
        } else if !beliefs.is_empty() {
            ensure!(
                beliefs.len() == named.schema.emissions().len(),
                "only some blocks of the emissions have a posterior"
            );
            named.uncertainty = Uncertainty::Beliefs(beliefs);
        }
        fields.state_names.into_iter().try_fold(named, Self::with_state_names)
    }

    /// The model's file, with only its parameters, and each value replaced by `describe` of its
    /// entry in `entries`. Standard errors and intervals are reported in this shape.
    ///
    /// # Errors
    /// If the model cannot be serialised.
    pub fn shaped<T>(
        &self,
        entries: &ByParameter<T>,
        describe: impl Fn(&T) -> Value,
    ) -> Result<Value> {
        fn replace(value: &mut Value, with: &mut dyn Iterator<Item = Value>) {
            match value {
                Value::Array(values) => values.iter_mut().for_each(|value| replace(value, with)),
                _ => *value = with.next().unwrap_or_default(),
            }
        }
        let plain = Self { fitted_start: None, uncertainty: Uncertainty::None, ..self.clone() };
        let mut fields = plain.to_fields()?;
        for (path, entries) in entries {
            if let Some(value) = fields.pointer_mut(&format!("/{}", path.replace('.', "/"))) {
                replace(value, &mut entries.iter().map(&describe));
            }
        }
        Ok(fields)
    }
}
