//! The terms of a regression, and the columns of the design matrix that each stands for.

use std::f64::consts::TAU;

use bda_core::report::quoted;

use super::split_outside;
use crate::Result;

const MAX_LEVELS: usize = 100;
const MAX_HARMONICS: u32 = 50;

/// A predictor as people write it: a column's name, or `cyclic(NAME,PERIOD[,HARMONICS])`.
///
/// ```
/// use bda_conjugate::syntax::Term;
///
/// let daily = Term::parse("cyclic(hour,24)")?.regressors(None)?;
/// assert_eq!(daily[1].name, "sin(hour/24)");
/// assert_eq!(daily[1].basis.at(6.0), 1.0);
///
/// let wool = Term::parse("wool")?.regressors(Some(&["A".into(), "B".into()]))?;
/// assert_eq!((wool.len(), wool[0].name.as_str()), (1, "wool=B"));
/// # Ok::<(), bda_conjugate::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Term<'a> {
    /// The column that it reads.
    pub column: &'a str,
    /// The period and the number of harmonics, if it is cyclic.
    pub cycle: Option<(f64, u32)>,
}

/// One column of a design matrix.
#[derive(Debug, Clone, PartialEq)]
pub struct Regressor<'a> {
    /// What its coefficient is called, such as `wool=B`.
    pub name: String,
    /// The column that it reads.
    pub column: &'a str,
    /// What it makes of that column.
    pub basis: Basis,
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

impl<'a> Term<'a> {
    /// Reads a term.
    ///
    /// # Errors
    /// If it is cyclic, and its period or harmonics are not valid.
    pub fn parse(text: &'a str) -> Result<Self> {
        let Some(inside) = text.strip_prefix("cyclic(").and_then(|rest| rest.strip_suffix(')'))
        else {
            return Ok(Self { column: text, cycle: None });
        };
        let parts = split_outside(inside, ',')?;
        let period = parts.get(1).and_then(|part| part.trim().parse().ok()).unwrap_or(0.0);
        let harmonics = parts.get(2).map_or(1, |part| part.trim().parse().unwrap_or(0));
        ensure!(
            parts.len() <= 3
                && period > 0.0
                && f64::is_finite(period)
                && (1..=MAX_HARMONICS).contains(&harmonics),
            "{} needs a column, a positive period and perhaps 1 to {MAX_HARMONICS} harmonics, as in cyclic(hour,24,2)",
            quoted(text)
        );
        Ok(Self { column: parts[0].trim().trim_matches('"'), cycle: Some((period, harmonics)) })
    }

    /// The terms in `lists`, each of which has commas between them.
    pub fn list(lists: &[String]) -> Vec<String> {
        let terms = lists.iter().flat_map(|list| {
            split_outside(list, ',').unwrap_or_else(|_| list.split(',').collect())
        });
        terms.map(|term| term.trim_matches('"').to_owned()).collect()
    }

    /// The column that the term `text` reads.
    pub fn column_of(text: &'a str) -> &'a str {
        Self::parse(text).map_or(text, |term| term.column)
    }

    /// Its columns of the design matrix. A column of text has `levels`, which its values index, and is
    /// a factor: each level but the first has a coefficient, its difference from the first.
    ///
    /// # Errors
    /// If there are levels that cannot make a factor.
    pub fn regressors(self, levels: Option<&[String]>) -> Result<Vec<Regressor<'a>>> {
        let column = self.column;
        let regressor = |name, basis| Regressor { name, column, basis };
        let Some(levels) = levels else {
            let Some((period, harmonics)) = self.cycle else {
                return Ok(vec![regressor(column.into(), Basis::Identity)]);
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
        let words: Vec<_> = levels.iter().filter(|level| level.parse::<f64>().is_err()).collect();
        ensure!(self.cycle.is_none(), "{name} is in a cyclic term, so it must hold numbers");
        ensure!(
            words.is_empty() || 4 * words.len() >= count,
            "the predictor {name} holds numbers, and also {}",
            quoted(words[0])
        );
        ensure!(count != 1, "the predictor {name} is always {}", quoted(&levels[0]));
        ensure!(
            count <= MAX_LEVELS,
            "the predictor {name} has {count} levels, above the limit of {MAX_LEVELS}"
        );
        let level = |index: usize| {
            regressor(format!("{column}={}", levels[index]), Basis::Level(index, count))
        };
        Ok((1..count).map(level).collect())
    }
}
