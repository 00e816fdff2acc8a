//! Columns that are made from others: logs, differences, lags and factors.

use std::collections::VecDeque;
use std::fmt;

use bda_core::report::quoted;
use bda_core::syntax::{call, unquoted};

use crate::error::{Result, usage};

const DEEPEST: usize = 8;
const MAX_LAG: usize = 100_000;

/// A column that is made from another, as its name says: `log`, `log1p`, `diff`, `lag` or `factor` of it,
/// to any depth. A model remembers it by that name. It takes the values of one sequence in order.
///
/// ```
/// use bda_data::Transform;
///
/// let mut returns = Transform::parse("diff(log(close))").unwrap();
/// assert_eq!(returns.column, "close");
/// assert!(returns.apply(100.0).unwrap().is_nan());
/// assert!((returns.apply(110.0).unwrap() - 1.1f64.ln()).abs() < 1e-15);
/// assert_eq!(returns.apply(0.0), None);
/// ```
#[derive(Debug, Clone)]
pub struct Transform {
    /// The name of the column that it is made from.
    pub column: String,
    /// The innermost first.
    operations: Vec<Operation>,
}

#[derive(Debug, Clone)]
enum Operation {
    Log,
    Log1p,
    /// With the last value that it took.
    Diff(f64),
    /// By so many steps, with up to that many of the last values, oldest first.
    Lag(usize, VecDeque<f64>),
    /// It changes no value, but has them read as symbols.
    Factor,
}

impl Transform {
    /// The transform that `name` spells, if it spells one.
    pub fn parse(name: &str) -> Option<Self> {
        Self::read(name).ok().flatten()
    }

    /// The same, with an error for a `lag` of a number of steps that it cannot have.
    pub(crate) fn read(name: &str) -> Result<Option<Self>> {
        let (mut column, mut operations) = (name.trim(), Vec::new());
        while let Some((function, inner)) =
            column.strip_suffix(')').and_then(|call| call.split_once('('))
            && operations.len() < DEEPEST
        {
            let (operation, inner) = match (function.trim(), call(column)) {
                ("log", _) => (Operation::Log, inner),
                ("log1p", _) => (Operation::Log1p, inner),
                ("diff", _) => (Operation::Diff(f64::NAN), inner),
                ("factor", _) => (Operation::Factor, inner),
                ("lag", Some((_, arguments))) => {
                    let steps = arguments.get(1).map_or(1, |steps| steps.parse().unwrap_or(0));
                    usage!(
                        arguments.len() <= 2 && (1..=MAX_LAG).contains(&steps),
                        "{} needs a column and perhaps 1 to {MAX_LAG} steps, as in lag(x,12)",
                        quoted(column)
                    );
                    (Operation::Lag(steps, VecDeque::new()), arguments[0])
                }
                _ => break,
            };
            operations.insert(0, operation);
            column = inner.trim();
        }
        let column = unquoted(column).unwrap_or(column).to_owned();
        Ok((!operations.is_empty()).then_some(Self { column, operations }))
    }

    /// The name of the column that `name` is made from, or else `name`.
    pub fn source(name: &str) -> String {
        Self::parse(name).map_or_else(|| name.to_owned(), |transform| transform.column)
    }

    /// Takes the next `value`, and gives what it becomes. That is NaN, for missing, if a value that it
    /// needs is. It is `None` if a log is undefined.
    pub fn apply(&mut self, value: f64) -> Option<f64> {
        self.operations.iter_mut().try_fold(value, |value, operation| match operation {
            Operation::Log if value <= 0.0 => None,
            Operation::Log => Some(value.ln()),
            Operation::Log1p if value <= -1.0 => None,
            Operation::Log1p => Some(value.ln_1p()),
            Operation::Diff(last) => Some(value - std::mem::replace(last, value)),
            Operation::Lag(steps, earlier) => {
                earlier.push_back(value);
                if earlier.len() > *steps { earlier.pop_front() } else { Some(f64::NAN) }
            }
            Operation::Factor => Some(value),
        })
    }

    /// What the next value will become, if that is known ahead of it, and otherwise NaN.
    #[doc(hidden)]
    pub fn peek(&self) -> f64 {
        self.clone().apply(f64::NAN).unwrap_or(f64::NAN)
    }

    /// What a value must be, if [`apply`](Self::apply) refuses it.
    pub fn expected(&self) -> &'static str {
        match self.has(|each| matches!(each, Operation::Log)) {
            true => "positive where its log is taken",
            false => "above -1 where its log1p is taken",
        }
    }

    /// Takes the next transformed `value`, and gives the one that it would have come from, which is NaN
    /// for a lag.
    pub fn invert(&mut self, value: f64) -> f64 {
        self.operations.iter_mut().rfold(value, |value, operation| match operation {
            Operation::Log => value.exp(),
            Operation::Log1p => value.exp_m1(),
            Operation::Diff(last) => {
                *last += value;
                *last
            }
            Operation::Lag(..) => f64::NAN,
            Operation::Factor => value,
        })
    }

    /// Forgets the values so far, as at the start of a sequence.
    pub fn restart(&mut self) {
        for operation in &mut self.operations {
            match operation {
                Operation::Diff(last) => *last = f64::NAN,
                Operation::Lag(_, earlier) => earlier.clear(),
                _ => {}
            }
        }
    }

    /// Crosses any hole before a row that comes so many `steps` after the last.
    #[doc(hidden)]
    pub fn cross(&mut self, steps: f64) {
        match (steps as usize).saturating_sub(1) {
            0 => {}
            missing if missing >= self.memory() => self.restart(),
            missing => (0..missing).for_each(|_| _ = self.apply(f64::NAN)),
        }
    }

    /// The steps for which it is known ahead of its column.
    pub fn lag(&self) -> usize {
        let lags = self.operations.iter();
        lags.map(|each| if let Operation::Lag(steps, _) = each { *steps } else { 0 }).sum()
    }

    /// How many steps back it reads.
    pub fn memory(&self) -> usize {
        self.lag()
            + self.operations.iter().filter(|each| matches!(each, Operation::Diff(_))).count()
    }

    /// Whether it has its column read as symbols.
    #[doc(hidden)]
    pub fn is_factor(&self) -> bool {
        self.has(|each| matches!(each, Operation::Factor))
    }

    /// Whether it does arithmetic, which needs numbers.
    pub(crate) fn computes(&self) -> bool {
        self.has(|each| !matches!(each, Operation::Lag(..) | Operation::Factor))
    }

    fn has(&self, test: impl Fn(&Operation) -> bool) -> bool {
        self.operations.iter().any(test)
    }
}

impl fmt::Display for Transform {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        let wrap = |inner, operation: &Operation| match operation {
            Operation::Log => format!("log({inner})"),
            Operation::Log1p => format!("log1p({inner})"),
            Operation::Diff(_) => format!("diff({inner})"),
            Operation::Lag(1, _) => format!("lag({inner})"),
            Operation::Lag(steps, _) => format!("lag({inner},{steps})"),
            Operation::Factor => format!("factor({inner})"),
        };
        let column = match self.lag() > 0 && self.column.contains(',') {
            true => format!("\"{}\"", self.column),
            false => self.column.clone(),
        };
        to.write_str(&self.operations.iter().fold(column, wrap))
    }
}
