//! The model file: its version, and its kinds.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::str::FromStr;

use atomic_write_file::AtomicWriteFile;
use bda_core::ensure;
use bda_data::{Term, Transform};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use super::reading::{DistinctKeys, read, require_distinct};
use super::{IndexColumns, Model, NamedHmm, NamedMarkov, NamedStateSpace, Spacing};
use crate::{Error, Result};

/// The latest version of the model file. Every earlier one can still be read.
pub const FORMAT: u64 = 3;

/// All that a model file holds. A program that arranges its own rows can read just the [`Model`].
///
/// ```
/// use bda_model::ModelFile;
///
/// let file: ModelFile = r#"{"format": 2, "model": "mixture", "sequence_column": "patient",
///     "weights": [1], "emissions": [{"family": "poisson", "columns": ["n"], "states": [{"rate": 2}]}]
/// }"#.parse()?;
/// assert_eq!(file.index.sequence.as_deref(), Some("patient"));
/// assert_eq!(file.model.kind(), "mixture");
/// # Ok::<(), bda_model::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct ModelFile {
    /// The model.
    pub model: Model,
    /// How its data were arranged, so that other data can be arranged alike.
    pub index: IndexColumns,
}

impl ModelFile {
    /// Reads the file at `path`.
    ///
    /// # Errors
    /// If it cannot be read, is larger than 256 MiB, or is not a valid model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let text = bda_data::read_whole(path.as_ref(), 256 << 20)?;
        let name = path.as_ref().display().to_string();
        ensure!(
            text.trim_start().starts_with(['{', '[']),
            "{name} is not a model file, which is JSON that `bda fit -o` writes"
        );
        text.parse().map_err(|error: Error| error.within(&name))
    }

    /// Writes the file at `path`, whole or not at all. A link is followed, and a file that was there keeps
    /// its permissions.
    ///
    /// # Errors
    /// If it cannot be written, or is read-only.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        const MOST_LINKS: usize = 40;
        let text = format!("{:#}\n", self.to_json().map_err(io::Error::other)?);
        match fs::metadata(&path) {
            Ok(old) if !old.is_file() => return fs::write(path, text),
            Ok(old) if old.permissions().readonly() => {
                return Err(io::Error::new(
                    io::ErrorKind::PermissionDenied,
                    "the file is read-only",
                ));
            }
            _ => {}
        }
        let follow =
            |link: &std::path::PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
        let target =
            std::iter::successors(Some(path.as_ref().to_owned()), follow).take(MOST_LINKS).last();
        let mut file = AtomicWriteFile::open(target.unwrap_or_default())?;
        file.write_all(text.as_bytes())?;
        file.commit()
    }

    /// Its contents, in the earliest format that can hold them.
    ///
    /// # Errors
    /// If the model's parts cannot be serialised.
    pub fn to_json(&self) -> Result<Value> {
        self.model.to_file(&self.index)
    }

    /// Reads the contents of a model file.
    ///
    /// # Errors
    /// If anything is missing, unknown or invalid. The message names it.
    pub fn from_json(file: Value) -> Result<Self> {
        let Value::Object(mut file) = file else {
            return Err(Error::Invalid("a model file is a JSON object, in braces".into()));
        };
        let mut take = |name| file.remove(name).unwrap_or_default();
        let gaps: Option<String> = read(take("gaps"), "gaps")?;
        let step: Option<f64> = read(take("time_step"), "time_step")?;
        ensure!(
            gaps.as_deref().is_none_or(|gaps| gaps == "skip"),
            "`gaps` must be \"skip\", if it is given"
        );
        ensure!(step.is_none_or(|step| step > 0.0), "`time_step` must be above 0");
        let index = IndexColumns {
            sequence: read(take("sequence_column"), "sequence_column")?,
            time: read(take("time_column"), "time_column")?,
            spacing: Spacing {
                step,
                skips_gaps: gaps.is_some(),
                has_weekends: read::<Option<bool>>(take("weekends"), "weekends")? == Some(true),
                unit: read(take("time_unit"), "time_unit")?,
            },
        };
        Ok(Self { model: Model::from_file(file)?, index })
    }
}

/// The terms of all the regressions in `file`.
fn terms_in(file: &mut Map<String, Value>) -> Vec<&mut String> {
    fn list(value: &mut Value) -> impl Iterator<Item = &mut Value> {
        value.as_array_mut().into_iter().flatten()
    }
    let mut terms = Vec::new();
    for (key, value) in file {
        match key.as_str() {
            "inputs" | "stay_predictors" => terms.extend(list(value)),
            "emissions" => terms
                .extend(list(value).filter_map(|block| block.get_mut("predictors")).flat_map(list)),
            "transition_predictors" => {
                terms.extend(list(value).filter_map(|each| each.get_mut("column")))
            }
            _ => {}
        }
    }
    terms
        .into_iter()
        .filter_map(|term| if let Value::String(text) = term { Some(text) } else { None })
        .collect()
}

/// Whether format 2 has the family of a `block` with its options.
fn is_in_format_2(block: &Value) -> bool {
    let has = |option: &str| block.get(option).is_some();
    let is_regression = has("predictors") || has("lags");
    let family = block["family"].as_str().unwrap_or_default();
    let is_in = |families: &str| families.split(' ').any(|each| each == family);
    let is_new = [
        is_in("ordinal multivariate-t"),
        is_regression
            && is_in(
                "multivariate-normal exponential beta von-mises wrapped-cauchy categorical multinomial",
            ),
        has("centred") && has("predictors"),
        has("exposure") && family != "poisson",
        has("zeros") && is_in("exponential beta binomial"),
        has("components")
            && (is_regression
                || has("zeros")
                || has("exposure")
                || block["covariance"] == "spherical"),
        has("components") && is_in("wrapped-cauchy negative-binomial binomial multinomial"),
    ];
    !is_new.contains(&true)
}

/// The earliest format that has all the fields, families and options of `file`.
fn format_of(file: &Map<String, Value>) -> u64 {
    const FIELDS: &str = "format model initial transitions weights emissions state_names \
        transition_predictors fitted_sequences may_start draws column symbols order prior counts \
        starts columns transition transition_covariance observation observation_covariance \
        observation_offset start";
    let list = |key| file.get(key).and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    let has_silent_state =
        |block: &Value| block["states"].as_array().is_some_and(|all| all.contains(&Value::Null));
    let is_event_history = !list("exact").is_empty() && list("exact").len() == list("rates").len();
    let has = |key: &&str| file.contains_key(*key);
    let parts = ["ends", "stays", "transition_predictors"].iter().filter(|key| has(key)).count();
    let is_centred = list("emissions").iter().any(|block| block.get("centred").is_some());
    let is_combined = parts > 1 || is_centred && (parts > 0 || !has(&"transitions"));
    if is_event_history
        || is_combined
        || list("emissions").iter().any(|block| has_silent_state(block) || !is_in_format_2(block))
        || ["label_column", "always_labelled", "stay_predictors", "contexts"].iter().any(has)
    {
        return 3;
    }
    let is_in = |names: &str, name: &str| names.split(' ').any(|each| each == name);
    let is_old_block = |block: &Value| {
        let options = match block["family"].as_str().unwrap_or_default() {
            "normal" => "lags predictors shared",
            "multivariate-normal" => "covariance shared",
            "gamma" => "zeros",
            "poisson" => "exposure",
            "bernoulli" | "binomial" => "trials",
            "categorical" => "symbols",
            "student-t" | "log-normal" | "exponential" | "beta" | "von-mises"
            | "negative-binomial" | "multinomial" => "",
            _ => return false,
        };
        let mut keys = block.as_object().into_iter().flat_map(Map::keys);
        keys.all(|key| {
            is_in("family columns components states posterior", key) || is_in(options, key)
        }) && block["shared"].as_str().is_none_or(|name| is_in("sd covariance", name))
    };
    let has_cycle =
        ["emissions", "transition_predictors"].iter().flat_map(|&key| list(key)).any(|part| {
            let terms =
                part["predictors"].as_array().into_iter().flatten().chain([&part["column"]]);
            terms.filter_map(Value::as_str).any(|term| term.starts_with("cyclic("))
        });
    let is_observed = file["model"] == "markov" && file.contains_key("initial");
    if !is_observed
        && !has_cycle
        && file.keys().all(|key| is_in(FIELDS, key))
        && list("emissions").iter().all(is_old_block)
    {
        1
    } else {
        2
    }
}

impl Model {
    /// The contents of its model file, in the earliest format that can hold them.
    ///
    /// # Errors
    /// If its parts cannot be serialised.
    pub fn to_json(&self) -> Result<Value> {
        self.to_file(&IndexColumns::default())
    }

    /// Reads the model from the contents of a [`ModelFile`].
    ///
    /// # Errors
    /// If anything is missing, unknown or invalid. The message names it.
    pub fn from_json(file: Value) -> Result<Self> {
        Ok(ModelFile::from_json(file)?.model)
    }

    fn to_file(&self, index: &IndexColumns) -> Result<Value> {
        let mut file =
            Map::from_iter([("format".into(), Value::Null), ("model".into(), self.kind().into())]);
        let IndexColumns {
            sequence,
            time,
            spacing: Spacing { step, skips_gaps, has_weekends, unit },
        } = index;
        let arrangement = serde_json::json!([
            ["sequence_column", sequence],
            ["time_column", time],
            ["time_step", step],
            ["weekends", has_weekends.then_some(true)],
            ["gaps", skips_gaps.then_some("skip")],
            ["time_unit", unit],
        ]);
        let arrangement: Vec<(String, Value)> = serde_json::from_value(arrangement)?;
        file.extend(arrangement.into_iter().filter(|(_, value)| !value.is_null()));
        file.extend(serde_json::from_value::<Map<_, _>>(self.inner().fields()?)?);
        let is_new_transform = |column: &super::Column| {
            Transform::parse(&column.name).is_some()
                && ["lag(", "log1p(", "factor("].iter().any(|call| column.name.contains(call))
        };
        let has_new_terms = self.columns().iter().any(is_new_transform)
            || terms_in(&mut file).iter().any(|term| term.contains('*'));
        file["format"] = if has_new_terms { 3 } else { format_of(&file) }.into();
        Ok(file.into())
    }

    fn from_file(mut file: Map<String, Value>) -> Result<Self> {
        let lacks = |name: &str| Error::Invalid(format!("the field `{name}` is missing"));
        let mut take = |name| file.remove(name).ok_or_else(|| lacks(name));
        let format: u64 = read(take("format")?, "format")?;
        ensure!(
            (1..=FORMAT).contains(&format),
            "the format is {format}, and this version reads formats up to {FORMAT}"
        );
        let kind: String = read(take("model")?, "model")?;
        // Before format 3, a `*` was part of a column's name.
        for term in terms_in(&mut file)
            .into_iter()
            .filter(|term| format < 3 && !term.starts_with("cyclic("))
        {
            *term = Term::of_column(term);
        }
        let mut take = |name| file.remove(name).ok_or_else(|| lacks(name));
        match kind.as_str() {
            "hmm" | "mixture" => Ok(Self::Hmm(NamedHmm::from_fields(file, kind == "mixture")?)),
            "markov" => {
                let (column, symbols) =
                    (read(take("column")?, "column")?, read(take("symbols")?, "symbols")?);
                if file.contains_key("initial") {
                    return Ok(Self::Hmm(NamedHmm::observed_from_fields(column, symbols, file)?));
                }
                let named = NamedMarkov { column, symbols, chain: read(file.into(), "")? };
                let (given, needed) = (named.symbols.len(), named.chain.n_symbols());
                ensure!(given == needed, "there are {given} symbols, but the prior has {needed}");
                require_distinct("symbol", &named.symbols).map(|()| Self::Markov(named))
            }
            "state-space" => {
                let columns = read(take("columns")?, "columns")?;
                let inputs = read(take("inputs").unwrap_or(Value::Array(Vec::new())), "inputs")?;
                let levels = read(take("levels").unwrap_or(Value::Object(Map::new())), "levels")?;
                let model = read(file.into(), "")?;
                NamedStateSpace { columns, inputs, levels, model }.checked().map(Self::StateSpace)
            }
            _ => Err(Error::Invalid(format!(
                "the model is `{kind}`, not hmm, mixture, markov or state-space"
            ))),
        }
    }
}

impl FromStr for Model {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(text.parse::<ModelFile>()?.model)
    }
}

impl FromStr for ModelFile {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::from_json(serde_json::from_str::<DistinctKeys>(text)?.0)
    }
}

impl Serialize for Model {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let file = self.to_json().map_err(serde::ser::Error::custom)?;
        // A binary format cannot read back a value of unknown shape, so it holds the file's text.
        if serializer.is_human_readable() {
            file.serialize(serializer)
        } else {
            file.to_string().serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Model {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let model = match deserializer.is_human_readable() {
            true => Self::from_json(DistinctKeys::deserialize(deserializer)?.0),
            false => String::deserialize(deserializer)?.parse(),
        };
        model.map_err(serde::de::Error::custom)
    }
}
