//! The terms of a regression, and the columns of the design matrix that each stands for.

use std::collections::HashSet;
use std::f64::consts::TAU;

use bda_core::report::quoted;
use bda_core::syntax::{call, split_outside, unquoted};

use crate::error::{Error, Result, usage};

const MAX_LEVELS: usize = 100;
const MAX_HARMONICS: u32 = 50;
const MAX_REGRESSORS: usize = 1_000;

/// A predictor as people write it: a column or a [`Transform`](crate::Transform) of one,
/// `cyclic(NAME,PERIOD[,HARMONICS])`, or several of those joined by `*`, which stands for each of them
/// and all their interactions. A name that holds a `*` goes in double quotes.
///
/// ```
/// use bda_data::Term;
///
/// let levels = ["A".to_owned(), "B".to_owned()];
/// let levels_of = |column: &str| (column == "wool").then_some(&levels[..]);
/// let all = Term::regressors(&["wool*x".into(), "cyclic(hour,24)".into()], &levels_of)?;
/// let names = Vec::from_iter(all.iter().map(|each| each.name.as_str()));
/// assert_eq!(names, ["wool=B", "x", "wool=B:x", "cos(hour/24)", "sin(hour/24)"]);
/// assert_eq!(all[4].at(|_| 6.0), 1.0);
/// # Ok::<(), bda_data::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Term {
    variables: Vec<Variable>,
}

#[derive(Debug, Clone, PartialEq)]
struct Variable {
    column: String,
    /// The period and the number of harmonics, if it is cyclic.
    cycle: Option<(f64, u32)>,
}

/// One column of a design matrix.
#[derive(Debug, Clone, PartialEq)]
pub struct Regressor {
    /// What its coefficient is called, such as `wool=B` or `wool=B:x`.
    pub name: String,
    /// The place of its term among the terms.
    pub term: usize,
    /// It is the product of these functions of columns.
    pub parts: Vec<(String, Basis)>,
}

impl Regressor {
    /// Its value, given the `value` of each column that it reads.
    pub fn at(&self, value: impl Fn(&str) -> f64) -> f64 {
        self.parts.iter().map(|(column, basis)| basis.at(value(column))).product()
    }
}

/// A function of one column.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Basis {
    /// The value itself.
    Identity,
    /// 1 at this level, out of so many, and 0 at the others.
    Level(usize, usize),
    /// The cosine with this period.
    Cosine(f64),
    /// The sine with this period.
    Sine(f64),
}

impl Basis {
    /// Its value at `x`. A missing value stays missing, and an invalid one is infinite.
    #[inline]
    pub fn at(self, x: f64) -> f64 {
        match self {
            Self::Identity => x,
            _ if !x.is_finite() => x,
            Self::Level(_, levels) if x != (x as usize).min(levels - 1) as f64 => f64::INFINITY,
            Self::Level(level, _) => f64::from(x as usize == level),
            Self::Cosine(period) => wave(x / period + 0.25),
            Self::Sine(period) => wave(x / period),
        }
    }
}

/// The sine of so many turns. Its zeros are exact, so that a wave seen only there is constant.
fn wave(turns: f64) -> f64 {
    let halves = (2.0 * turns).round();
    (TAU * (turns - 0.5 * halves)).sin() * (1.0 - 2.0 * halves.rem_euclid(2.0))
}

/// The levels of each column that is a factor.
type Levels<'a, 'b> = &'a dyn Fn(&str) -> Option<&'b [String]>;

impl Term {
    /// Reads a term.
    ///
    /// # Errors
    /// If it lacks a column, or is cyclic and its period or harmonics are not valid.
    pub fn parse(text: &str) -> Result<Self> {
        // A column's own name may have brackets that do not pair up.
        let parts = split_outside(text, '*').unwrap_or_else(|_| vec![text]);
        let mut variables = Vec::new();
        for part in parts {
            usage!(!part.is_empty(), "{} lacks a column's name", quoted(text));
            variables.extend(Variable::parse(part)?);
        }
        Ok(Self { variables })
    }

    /// The terms in `text`, with a `separator` between them. Quotes are kept only where they are needed.
    ///
    /// # Errors
    /// If its brackets or quotes do not pair up.
    pub fn split(text: &str, separator: char) -> Result<Vec<String>> {
        let parts = split_outside(text, separator).map_err(Error::Specification)?;
        Ok(parts
            .into_iter()
            .map(|part| unquoted(part).map_or_else(|| part.into(), Self::of_column))
            .collect())
    }

    /// The terms in `lists`, each of which has commas between them.
    pub fn list(lists: &[String]) -> Vec<String> {
        let plainly = |list: &str| list.split(',').map(String::from).collect();
        lists
            .iter()
            .flat_map(|list| Self::split(list, ',').unwrap_or_else(|_| plainly(list)))
            .collect()
    }

    /// The term that is just the column `name`.
    #[doc(hidden)]
    pub fn of_column(name: &str) -> String {
        if name.contains('*') { format!("\"{name}\"") } else { name.to_owned() }
    }

    /// The columns that the `terms` read, each once.
    pub fn columns<'a>(terms: impl IntoIterator<Item = &'a String>) -> Vec<String> {
        let (mut columns, mut seen) = (Vec::new(), HashSet::new());
        for text in terms {
            match Self::parse(text) {
                Ok(term) => columns.extend(term.variables.into_iter().map(|each| each.column)),
                Err(_) => columns.push(text.clone()),
            }
        }
        columns.retain(|name| seen.insert(name.clone()));
        columns
    }

    /// The columns of the design matrix that `terms` stand for. A column that has `levels`, which its
    /// values index, is a factor: each level but the first has a coefficient, its difference from the
    /// first. What an earlier term has is not repeated.
    ///
    /// # Errors
    /// If a term is not valid, or there are levels that cannot make a factor.
    pub fn regressors(terms: &[String], levels: Levels) -> Result<Vec<Regressor>> {
        let (mut all, mut seen) = (Vec::new(), HashSet::new());
        for (place, text) in terms.iter().enumerate() {
            for regressor in Self::parse(text)?.expand(levels)? {
                let mut key =
                    Vec::from_iter(regressor.parts.iter().map(|part| format!("{part:?}")));
                key.sort_unstable();
                all.extend(seen.insert(key).then_some(Regressor { term: place, ..regressor }));
            }
            require_few(all.len())?;
        }
        Ok(all)
    }

    /// Its main effects, and then its interactions by their degree.
    fn expand(&self, levels: Levels) -> Result<Vec<Regressor>> {
        let mut all: Vec<Regressor> = Vec::new();
        for variable in &self.variables {
            let effects = variable.regressors(levels(&variable.column))?;
            require_few((all.len() + 1) * (effects.len() + 1) - 1)?;
            let product = |first: &Regressor, second: &Regressor| Regressor {
                name: format!("{}:{}", first.name, second.name),
                term: 0,
                parts: [&first.parts[..], &second.parts].concat(),
            };
            let with_each = |effect| all.iter().map(move |earlier| product(earlier, effect));
            let interactions = Vec::from_iter(effects.iter().flat_map(with_each));
            all.extend(effects.into_iter().chain(interactions));
        }
        all.sort_by_key(|regressor| regressor.parts.len());
        Ok(all)
    }
}

fn require_few(regressors: usize) -> Result<()> {
    usage!(regressors <= MAX_REGRESSORS, "there are more than {MAX_REGRESSORS} predictors");
    Ok(())
}

impl Variable {
    /// A lag of an interaction is the interaction of the lags, so it is several.
    fn parse(text: &str) -> Result<Vec<Self>> {
        const DEEPEST: usize = 16;
        let plain = |name: &str| unquoted(name).unwrap_or(name).to_owned();
        usage!(text.matches("lag(").count() <= DEEPEST, "{} has too many lags", quoted(text));
        match call(text) {
            Some(("cyclic", arguments)) => {
                let period = arguments.get(1).and_then(|part| part.parse().ok()).unwrap_or(0.0);
                let harmonics = arguments.get(2).map_or(1, |part| part.parse().unwrap_or(0));
                usage!(
                    arguments.len() <= 3
                        && period > 0.0
                        && f64::is_finite(period)
                        && (1..=MAX_HARMONICS).contains(&harmonics),
                    "{} needs a column, a positive period and perhaps 1 to {MAX_HARMONICS} harmonics, as in cyclic(hour,24,2)",
                    quoted(text)
                );
                return Ok(vec![Self {
                    column: plain(arguments[0]),
                    cycle: Some((period, harmonics)),
                }]);
            }
            Some(("lag", arguments)) => {
                let inner = Term::parse(arguments[0])?.variables;
                if inner.len() > 1 || inner[0].cycle.is_some() {
                    let steps =
                        String::from_iter(arguments[1..].iter().map(|each| format!(",{each}")));
                    let lagged = |each: Self| Self {
                        column: format!("lag({}{steps})", each.column),
                        ..each
                    };
                    return Ok(inner.into_iter().map(lagged).collect());
                }
            }
            _ => {}
        }
        Ok(vec![Self { column: plain(text), cycle: None }])
    }

    fn regressors(&self, levels: Option<&[String]>) -> Result<Vec<Regressor>> {
        let column = &self.column;
        let regressor =
            |name, basis| Regressor { name, term: 0, parts: vec![(column.clone(), basis)] };
        let Some(levels) = levels else {
            let Some((period, harmonics)) = self.cycle else {
                return Ok(vec![regressor(column.clone(), Basis::Identity)]);
            };
            let waves = (1..=harmonics).flat_map(|harmonic| {
                let times = if harmonic > 1 { format!("{harmonic}·") } else { String::new() };
                let own = period / f64::from(harmonic);
                [("cos", Basis::Cosine(own)), ("sin", Basis::Sine(own))].map(|(wave, basis)| {
                    regressor(format!("{wave}({times}{column}/{period})"), basis)
                })
            });
            return Ok(waves.collect());
        };
        let (name, count) = (quoted(column), levels.len());
        usage!(self.cycle.is_none(), "{name} is in a cyclic term, so it must hold numbers");
        usage!(count != 1, "the predictor {name} is always {}", quoted(&levels[0]));
        usage!(
            count <= MAX_LEVELS,
            "the predictor {name} has {count} levels, above the limit of {MAX_LEVELS}"
        );
        let level = |index: usize| {
            regressor(format!("{column}={}", levels[index]), Basis::Level(index, count))
        };
        Ok((1..count).map(level).collect())
    }
}
