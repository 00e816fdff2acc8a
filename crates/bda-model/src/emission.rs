//! One block of emissions as the model file describes it: a family, its columns and its options.

use std::collections::BTreeMap;
use std::sync::Arc;

use bda_conjugate::syntax::{Call, split_outside};
use bda_core::report::quoted;
use bda_core::{ensure, usage};
use bda_data::{Regressor, Term, Transform};
use bda_hmm::internal::Block;
use bda_hmm::internal::{CATALOGUE, Entry, FamilyForm, Shape, Values, Wrapper};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::reading::require_distinct;
use crate::{Error, Result};

pub(crate) const MAX_LAGS: usize = 100;
const MAX_COMPONENTS: usize = 100;
const MAX_JOINT_COLUMNS: usize = 1000;

/// A built-in family on named columns. Each option belongs to some families only.
///
/// Each field is an option of that name in [`parse`](Self::parse) and in the model file.
///
/// ```
/// use bda_model::Emission;
///
/// let growth = Emission { lags: 2, ..Emission::new("normal", ["growth"]) };
/// assert_eq!(Emission::parse("growth:normal(lags=2)")?, [growth]);
/// # Ok::<(), bda_model::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Emission {
    /// One of [`Emission::families`].
    pub family: String,
    /// The responses. Only `multivariate-normal`, `multivariate-t` and `multinomial` take more than one.
    pub columns: Vec<String>,
    /// `categorical`, `ordinal`: the name of each symbol. An ordinal's are in order, which `order=a+b+c` can give.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub symbols: Option<Vec<String>>,
    /// `binomial`: the number of trials, if it is not 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trials: Option<Trials>,
    /// `poisson`, `negative-binomial`: the column that the rate is multiplied by.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exposure: Option<String>,
    /// How many of its own past rows the mean is a regression on. For a family that is not normal or t, a fit
    /// writes them out as `predictors`.
    #[serde(skip_serializing_if = "is_default")]
    pub lags: usize,
    /// `normal`: whether the lags act on each row's deviation from its own state's mean, as in Hamilton (1989).
    #[serde(skip_serializing_if = "is_default")]
    pub centred: bool,
    /// The [`Term`]s that its mean, or its log-odds, is a regression on. Their coefficients follow the lags'.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub predictors: Vec<String>,
    /// A family of counts or of positive values: whether 0 has a probability of its own.
    #[serde(skip_serializing_if = "is_default")]
    pub zeros: bool,
    /// `multivariate-normal`: the form of the covariance.
    #[serde(skip_serializing_if = "is_default")]
    pub covariance: Covariance,
    /// A family of angles: their unit.
    #[serde(skip_serializing_if = "is_default")]
    pub unit: Unit,
    /// The size of a mixture within each state.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub components: Option<usize>,
    /// What a fit gives one value in all states: parameters, predictors or `lags`, joined by `+`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared: Option<String>,
}

/// A binomial's number of trials.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Trials {
    /// The same in every row.
    Fixed(u32),
    /// The column that gives it.
    Column(String),
}

/// The form of a multivariate normal's covariance.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Covariance {
    /// Any.
    #[default]
    Full,
    /// No correlations.
    Diagonal,
    /// No correlations, and one variance.
    Spherical,
}

/// The unit of angles, in the data, the model and all results.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unit {
    /// A full turn is 2π.
    #[default]
    Radians,
    /// A full turn is 360.
    Degrees,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The fields of an [`Emission`] that are not options of its family.
const NOT_OPTIONS: [&str; 3] = ["family", "columns", "symbols"];

/// The names between each `separator`, without their quotes.
fn names(text: &str, separator: char) -> Result<Vec<String>> {
    let name = |part: &str| {
        let name = part.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(part);
        usage!(!name.is_empty(), "{} lacks a column's name", quoted(text));
        Ok(name.to_owned())
    };
    split_outside(text, separator)?.into_iter().map(name).collect()
}

/// The levels of each column that is a factor.
pub type Levels = BTreeMap<String, Vec<String>>;

/// The columns of the design matrix that `terms` stand for.
pub(super) fn regressors(terms: &[String], levels: &Levels) -> Result<Vec<Regressor>> {
    Term::regressors(terms, &|column| levels.get(column).map(Vec::as_slice))
}

/// Where one of a block's columns comes from.
pub(super) enum Input<'a> {
    /// A column of the design matrix, so many rows back.
    Regressor(Regressor, usize),
    /// A named column, so many rows back.
    Lag(&'a str, usize),
    Constant(f64),
}

impl Emission {
    /// The family on these columns, with no options.
    pub fn new(
        family: impl Into<String>,
        columns: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self {
            family: family.into(),
            columns: columns.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }

    /// The names of the built-in families.
    pub fn families() -> Vec<&'static str> {
        let mut names: Vec<_> = CATALOGUE.iter().map(|entry| entry.name).collect();
        names.dedup();
        names
    }

    /// Whether `family` describes several columns together.
    #[doc(hidden)]
    pub fn is_joint(family: &str) -> bool {
        CATALOGUE.iter().find(|entry| entry.name == family).is_some_and(Entry::is_joint)
    }

    /// The blocks that `NAME[,NAME…][:FAMILY[(OPTIONS)]]` describes: one for each column, unless the
    /// family is joint. A name that holds a comma or a colon goes in double quotes.
    ///
    /// # Errors
    /// If the text has another form, or an option that no family has.
    pub fn parse(text: &str) -> Result<Vec<Self>> {
        let parts = split_outside(text, ':')?;
        usage!(
            parts.len() <= 2,
            "put a name that holds a colon in double quotes, as in '\"a:b\":normal'"
        );
        let (columns, mut emission) = (names(parts[0], ',')?, Self::default());
        if let Some(family) = parts.get(1) {
            let Call { name, positional, named } = family.parse()?;
            usage!(
                positional.is_empty(),
                "the option {} needs a name, as in normal(lags=2)",
                quoted(&positional[0])
            );
            for (key, value) in named {
                let place = format!("in {name}({key}={value})");
                emission = emission
                    .with_option(key, &value)
                    .map_err(|error| error.in_specification().within(&place))?;
            }
            emission.family = name;
        }
        let blocks =
            columns.chunks(if Self::is_joint(&emission.family) { columns.len() } else { 1 });
        Ok(blocks.map(|columns| Self { columns: columns.to_vec(), ..emission.clone() }).collect())
    }

    /// With one more option, whose `text` is a number, a truth, a name or names joined by `+`.
    fn with_option(&self, key: String, text: &str) -> Result<Self> {
        usage!(!NOT_OPTIONS.contains(&key.as_str()), "it is not an option");
        if key == "order" {
            return Ok(Self { symbols: Some(names(text, '+')?), ..self.clone() });
        }
        let with = |value: Value| self.with_options(Map::from_iter([(key.clone(), value)]));
        let list = || {
            names(text, '+')?;
            with(Term::split(text, '+')?.into())
        };
        let name = || {
            with(if key == "shared" { text } else { text.trim_matches('"') }.into())
                .or_else(|error| list().or(Err(error)))
        };
        match text.parse::<Value>() {
            Ok(scalar) if scalar.is_number() || scalar.is_boolean() => {
                with(scalar).or_else(|error| name().or(Err(error)))
            }
            _ => name(),
        }
    }

    fn fields(&self) -> Map<String, Value> {
        serde_json::to_value(self).and_then(serde_json::from_value).unwrap_or_default()
    }

    /// The options that it has been given.
    pub(super) fn options(&self) -> Map<String, Value> {
        self.fields().into_iter().filter(|(key, _)| !NOT_OPTIONS.contains(&key.as_str())).collect()
    }

    pub(super) fn with_options(&self, options: Map<String, Value>) -> Result<Self> {
        Ok(serde_json::from_value(self.fields().into_iter().chain(options).collect())?)
    }

    /// Its family and options, such as `normal(lags=1)`.
    #[doc(hidden)]
    pub fn written_family(&self) -> String {
        fn written(value: &Value) -> String {
            match value {
                Value::String(name) => name.clone(),
                Value::Array(items) => items.iter().map(written).collect::<Vec<_>>().join("+"),
                other => other.to_string(),
            }
        }
        let options: Vec<_> =
            self.options().iter().map(|(key, value)| format!("{key}={}", written(value))).collect();
        if options.is_empty() {
            self.family.clone()
        } else {
            format!("{}({})", self.family, options.join(", "))
        }
    }

    pub(super) fn entry(&self) -> Result<&'static Entry> {
        let (family, families) = (&self.family, Self::families());
        ensure!(
            families.contains(&family.as_str()),
            "there is no family `{family}`, only {}",
            families.join(", ")
        );
        ensure!(!self.centred || self.lags > 0, "centred=true needs lags");
        let options = [
            (self.trials.is_some(), "trials"),
            (self.exposure.is_some(), "exposure"),
            (self.lags > 0 || !self.predictors.is_empty(), "predictors"),
            (self.centred, "centred"),
            (self.covariance == Covariance::Diagonal, "diagonal"),
            (self.covariance == Covariance::Spherical, "spherical"),
        ];
        let variant = options
            .iter()
            .filter(|(given, _)| *given)
            .map(|(_, name)| *name)
            .collect::<Vec<_>>()
            .join(" with ");
        let entry = CATALOGUE.iter().find(|entry| entry.name == family && entry.variant == variant);
        entry.ok_or_else(|| {
            Error::Invalid(format!("the family {family} has no option for {variant}"))
        })
    }

    pub(super) fn form(&self) -> Result<FamilyForm> {
        let entry = self.entry()?;
        let family = &self.family;
        let has_one_trial =
            entry.values == Values::Symbols || family == "binomial" && self.trials.is_none();
        ensure!(
            self.unit == Unit::Radians || entry.values == Values::Angles,
            "the family {family} has no option for degrees"
        );
        ensure!(
            !self.zeros
                || matches!(entry.values, Values::Positive | Values::Counts)
                    && !has_one_trial
                    && !entry.is_joint(),
            "the family {family} has no option for zeros"
        );
        ensure!(
            self.components.is_none() || !has_one_trial,
            "the family {family} takes no components, since a mixture of its members is one of them"
        );
        ensure!(self.components.is_none() || !self.centred, "centred=true takes no components");
        let wrappers = [
            (self.unit == Unit::Degrees).then_some(Wrapper::Degrees),
            self.components.map(Wrapper::Components),
            self.zeros.then_some(Wrapper::Zeros),
        ];
        Ok(FamilyForm { entry, wrappers: wrappers.into_iter().flatten().collect() })
    }

    /// Whether its responses are symbols.
    pub(super) fn takes_symbols(&self) -> bool {
        ["categorical", "ordinal"].contains(&self.family.as_str())
    }

    /// Whether its responses are its line plus noise, so that a forecast can follow its lags exactly.
    pub(super) fn is_linear(&self) -> bool {
        self.entry().is_ok_and(|entry| entry.values == Values::Real) && self.components.is_none()
    }

    /// The same with its `lags` as terms, unless it is linear. Each is on the scale of the family's link.
    pub(super) fn with_lags_as_terms(mut self) -> Result<Self> {
        if self.lags == 0 || self.lags > MAX_LAGS || self.is_linear() || self.centred {
            return Ok(self);
        }
        let values = self.entry()?.values;
        let term = |name: &String, lag: usize| {
            let is_plain =
                Transform::parse(name).is_some() || !name.contains([',', '(', ')', '*', '+']);
            let name = if is_plain { name.clone() } else { format!("\"{name}\"") };
            match values {
                Values::Symbols if self.takes_symbols() => format!("factor(lag({name},{lag}))"),
                Values::Angles => {
                    let turn =
                        if self.unit == Unit::Degrees { 360.0 } else { std::f64::consts::TAU };
                    format!("cyclic(lag({name},{lag}),{turn})")
                }
                Values::Positive if !self.zeros => format!("lag(log({name}),{lag})"),
                Values::Positive | Values::Counts => format!("lag(log1p({name}),{lag})"),
                _ => format!("lag({name},{lag})"),
            }
        };
        let terms = Vec::from_iter(
            (1..=self.lags).flat_map(|lag| self.columns.iter().map(move |name| term(name, lag))),
        );
        if let Some(shared) = &self.shared {
            let spelt = |name: String| match name
                .strip_prefix("lag")
                .map(|rest| (rest, rest.trim().parse::<usize>()))
            {
                Some(("s", _)) => terms.join("+"),
                Some((_, Ok(lag))) => terms
                    .chunks(self.columns.len())
                    .nth(lag.wrapping_sub(1))
                    .map_or(name, |own| own.join("+")),
                _ => name,
            };
            self.shared =
                Some(Vec::from_iter(Term::split(shared, '+')?.into_iter().map(spelt)).join("+"));
        }
        self.predictors.splice(..0, terms);
        Ok(Self { lags: 0, ..self })
    }

    /// The number of coefficients in each of its lines that belong to its lags.
    pub(super) fn lagged_values(&self) -> usize {
        self.lags * self.columns.len()
    }

    /// The column of its trials or its exposure.
    pub(super) fn size_column(&self) -> Option<&String> {
        if let Some(Trials::Column(name)) = &self.trials {
            Some(name)
        } else {
            self.exposure.as_ref()
        }
    }

    /// The columns that it is conditional on, but for its lags.
    pub(super) fn given_columns(&self) -> Vec<String> {
        Term::columns(&self.predictors).into_iter().chain(self.size_column().cloned()).collect()
    }

    /// The columns of a row, in the family's order.
    pub(super) fn inputs<'a>(&'a self, levels: &Levels) -> Vec<Input<'a>> {
        let plain = |name: &'a String| Input::Lag(name, 0);
        let mut inputs: Vec<_> = self.columns.iter().map(plain).collect();
        inputs.extend(
            (1..=self.lags)
                .flat_map(|lag| self.columns.iter().map(move |name| Input::Lag(name, lag))),
        );
        let predictors = regressors(&self.predictors, levels).unwrap_or_default();
        // In Hamilton's form, the lags' deviations need the lags' predictors.
        for lag in 0..=if self.centred { self.lags } else { 0 } {
            inputs.extend(predictors.iter().map(|each| Input::Regressor(each.clone(), lag)));
        }
        inputs.extend(self.size_column().map(plain));
        if let Some(Trials::Fixed(trials)) = self.trials {
            inputs.push(Input::Constant(f64::from(trials)));
        }
        inputs
    }

    /// What each coefficient of one of its lines is called.
    pub(super) fn coefficient_names(&self, levels: &Levels) -> Vec<String> {
        let predictors = regressors(&self.predictors, levels).unwrap_or_default();
        (1..=self.lags)
            .flat_map(|lag| {
                let is_joint = self.columns.len() > 1;
                self.columns.iter().map(move |name| {
                    if is_joint { format!("lag({name},{lag})") } else { format!("lag {lag}") }
                })
            })
            .chain(predictors.into_iter().map(|each| each.name))
            .collect()
    }

    /// What each of its lines describes, if it has several: a response, or an outcome against the first.
    pub(super) fn line_names(&self) -> &[String] {
        match (self.family.as_str(), &self.symbols) {
            ("categorical", Some(symbols)) => symbols.get(1..).unwrap_or_default(),
            ("multinomial", _) => self.columns.get(1..).unwrap_or_default(),
            _ if self.columns.len() > 1 => &self.columns,
            _ => &[],
        }
    }

    /// The parameters that its states share, by the family's names for them.
    pub(super) fn shared_parameters(&self, levels: &Levels) -> Result<Vec<String>> {
        let Some(shared) = &self.shared else { return Ok(Vec::new()) };
        let (predictors, mut parameters) = (regressors(&self.predictors, levels)?, Vec::new());
        let own = self.blank(levels)?.parameters(0);
        for (name, term) in names(shared, '+')?.into_iter().zip(Term::split(shared, '+')?) {
            let term = regressors(&[term], levels)?;
            let is_named = |&entry: &usize| match entry.checked_sub(self.lagged_values()) {
                None => {
                    name == "lags"
                        || name.replace(' ', "") == format!("lag{}", entry / self.columns.len() + 1)
                }
                Some(place) => {
                    let Regressor { name: own, parts, .. } = &predictors[place];
                    *own == name
                        || parts.iter().all(|(column, _)| *column == name)
                        || term.iter().any(|each| each.parts == *parts)
                }
            };
            let terms = self.lagged_values() + predictors.len();
            let entries = Vec::from_iter(
                (0..terms * self.line_names().len().max(1))
                    .filter(|entry| is_named(&(entry % terms))),
            );
            if entries.is_empty() || own.iter().any(|each| each.name == name) {
                parameters.push(name.clone());
            } else {
                parameters.extend(entries.iter().map(|entry| format!("coefficients.{entry}")));
            }
        }
        Ok(parameters)
    }

    pub(super) fn validate(&self) -> Result<()> {
        let (family, count) = (&self.family, self.columns.len());
        self.form()?;
        let most = if Self::is_joint(family) { MAX_JOINT_COLUMNS } else { 1 };
        ensure!(count > 0, "the family {family} has no columns");
        ensure!(count <= most, "the family {family} has {count} columns, and takes at most {most}");
        ensure!(self.lags <= MAX_LAGS, "lags is {}, above the limit of {MAX_LAGS}", self.lags);
        regressors(&self.predictors, &Levels::new())?;
        ensure!(
            (1..=MAX_COMPONENTS).contains(&self.components.unwrap_or(1)),
            "components must be from 1 to {MAX_COMPONENTS}"
        );
        ensure!(
            self.symbols.is_some() == self.takes_symbols(),
            "the categorical and ordinal families list their symbols in an order, and no other does"
        );
        ensure!(
            self.lags == 0 || self.is_linear(),
            "in this form, the family {family} has its lags as predictors, such as lag({})",
            self.columns[0]
        );
        require_distinct("symbol", self.symbols.iter().flatten())?;
        require_distinct(
            "column",
            self.columns.iter().chain(&self.predictors).chain(self.size_column()),
        )?;
        if let Some(name) = self.given_columns().iter().find(|name| self.columns.contains(name)) {
            return Err(Error::Invalid(format!("`{name}` cannot be its own predictor")));
        }
        Ok(())
    }

    /// One state of the right shape.
    pub(super) fn blank(&self, levels: &Levels) -> Result<Arc<dyn Block>> {
        let size = self.symbols.as_ref().unwrap_or(&self.columns).len();
        let predictors = regressors(&self.predictors, levels).unwrap_or_default().len();
        self.form()?.placeholder(Shape { size, lags: self.lags, predictors })
    }
}
