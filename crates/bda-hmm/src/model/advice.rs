//! What to try when data do not suit the model that was asked for.

use super::{Dataset, Emission, Model, Specification, Warning};
use crate::Error;

impl Specification {
    /// The option or the family that would get past `error`, which fitting to `data` gave.
    pub fn advice(&self, error: &Error, data: &Dataset) -> Option<String> {
        let Error::Domain(bda_core::Error::Value { column, value, .. }) = *error else {
            return None;
        };
        let name = &data.columns.get(column)?.name;
        let emission = self.emissions.iter().find(|emission| emission.columns.contains(name))?;
        let takes_zeros = Emission { zeros: true, ..emission.clone() }.entry().is_ok();
        let family = match emission.family.as_str() {
            _ if !value.is_finite() => return None,
            family if value == 0.0 && takes_zeros => format!("{family}(zeros=true)"),
            "log-normal" | "exponential" if value == 0.0 => "gamma(zeros=true)".into(),
            "bernoulli" | "binomial" if value > 1.0 && emission.trials.is_none() => {
                "binomial(trials=COLUMN)".into()
            }
            "poisson" | "negative-binomial" if value > 0.0 && value.fract() != 0.0 => {
                "gamma".into()
            }
            "poisson" | "negative-binomial" | "gamma" | "log-normal" | "exponential"
                if value < 0.0 =>
            {
                return Some(format!("if it marks a missing value, pass --missing={value}"));
            }
            _ => return None,
        };
        Some(format!("try --column '{name}:{family}'"))
    }
}

/// A warning for each column that drifts as a random walk does, so that the states of `model` would
/// only cut it into levels. Its typical change over 16 rows is then about four times that over one.
/// Among regimes it is about the same.
pub(super) fn wandering(model: &Model, data: &Dataset) -> Vec<Warning> {
    const LAG: usize = 16;
    const MOST_CHANGES: usize = 20_000;
    let Model::Hmm(named) = model else { return Vec::new() };
    let emissions = named.schema().emissions().iter();
    let plain = emissions.filter(|emission| {
        emission.lags == 0 && emission.predictors.is_empty() && emission.symbols.is_none()
    });
    let wanders = |name: &String| {
        let values = data
            .sequences
            .rows()
            .column(data.columns.iter().position(|column| column.name == *name)?);
        let changes = |lag: usize| {
            let pairs = data.sequences.ranges().flat_map(|rows| values[rows].windows(lag + 1));
            let changes =
                pairs.map(|pair| (pair[lag] - pair[0]).abs()).filter(|change| !change.is_nan());
            let mut changes: Vec<_> = changes.take(MOST_CHANGES).collect();
            let middle = (changes.len() > 2 * LAG).then_some(changes.len() / 2)?;
            Some(*changes.select_nth_unstable_by(middle, f64::total_cmp).1)
        };
        let (near, far, further) =
            (changes(1)?, changes(LAG)?, changes(4 * LAG).unwrap_or(f64::MAX));
        let is_positive = !values.iter().any(|value| *value <= 0.0) && !name.contains("log");
        let instead =
            if is_positive { format!("diff(log({name}))") } else { format!("diff({name})") };
        (near > 0.0 && far > 2.5 * near && further > 3.5 * near)
            .then(|| Warning::Wanders { column: name.clone(), instead })
    };
    plain.flat_map(|emission| &emission.columns).filter_map(wanders).collect()
}
