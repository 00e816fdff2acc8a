//! What to try when data do not suit the model that was asked for.

use std::cell::LazyCell;

use bda_core::{Rows, SeededRng};
use bda_hmm::ResidualSummary;
use rand::SeedableRng;

use super::{Dataset, Emission, NamedHmm, Specification, Warning};
use crate::{Error, Sequences};

impl Specification {
    /// The option or the family that would get past `error`, which fitting to `data` gave.
    #[doc(hidden)]
    pub fn advice(&self, error: &Error, data: &Dataset) -> Option<String> {
        let Error::Domain(bda_core::Error::Value { column, value, .. }) = *error else {
            return None;
        };
        let name = &data.columns.get(column)?.name;
        let emission = self.emissions.iter().find(|emission| emission.columns.contains(name))?;
        let takes_zeros = Emission { zeros: true, ..emission.clone() }.form().is_ok();
        let family = match emission.family.as_str() {
            _ if !value.is_finite() => return None,
            family if value == 0.0 && takes_zeros => format!("{family}(zeros=true)"),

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

/// A warning for each column of `data` that drifts as a random walk does, so that the states of a
/// model that was fitted to `rows` only cut it into levels. Its typical change over 16 rows is then
/// about four times that over one. Stages that only rise look so too, but they explain it, and leave
/// residuals with no memory.
pub(super) fn wandering(named: &NamedHmm, data: &Dataset, rows: &Sequences) -> Vec<Warning> {
    const LAG: usize = 16;
    const MOST_CHANGES: usize = 20_000;
    const LEAST_MEMORY: f64 = 0.2;
    let residuals = LazyCell::new(|| {
        let opening =
            rows.ranges().map(|all| all.start.min(MOST_CHANGES)..all.end.min(MOST_CHANGES));
        let opening = rows.excerpt(opening);
        Some((named.residuals(&opening, &mut SeededRng::seed_from_u64(0)).ok()?, opening))
    });
    let leaves_memory = |response: usize| {
        let Some((residuals, opening)) = &*residuals else { return true };
        let column = Rows::from(residuals).column(response);
        let summary =
            ResidualSummary::new(&Vec::from_iter(opening.ranges().map(|all| &column[all])), 1);
        summary.independence_p < 0.01 && summary.autocorrelation.first() > Some(&LEAST_MEMORY)
    };
    let emissions = named.schema().emissions().iter();
    let plain = emissions.filter(|emission| {
        emission.lags == 0 && emission.predictors.is_empty() && emission.symbols.is_none()
    });
    let wanders = |name: &String| {
        let response = data.columns.iter().position(|column| column.name == *name)?;
        let values = data.sequences.rows().column(response);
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
        (near > 0.0 && far > 2.5 * near && further > 3.5 * near && leaves_memory(response))
            .then(|| Warning::Wanders { column: name.clone(), instead })
    };
    plain.flat_map(|emission| &emission.columns).filter_map(wanders).collect()
}

/// A warning for each ordinal regression whose symbols are words in alphabetical order, unless `given` has that order.
pub(super) fn alphabetical_orders(named: &NamedHmm, given: &[Emission]) -> Vec<Warning> {
    let is_given = |emission: &Emission| {
        given.iter().any(|each| each.columns == emission.columns && each.symbols.is_some())
    };
    let guessed = |emission: &Emission| {
        let symbols = emission
            .symbols
            .clone()
            .filter(|_| emission.family == "ordinal" && !emission.predictors.is_empty())?;
        let has_words = symbols.iter().any(|symbol| symbol.parse::<f64>().is_err());
        let is_guess = has_words && symbols.len() > 2 && symbols.is_sorted() && !is_given(emission);
        is_guess
            .then(|| Warning::AlphabeticalOrder { column: emission.columns[0].clone(), symbols })
    };
    named.schema().emissions().iter().filter_map(guessed).collect()
}

/// A warning for each centred autoregression whose `data` come in many short runs. Hamilton's
/// likelihood takes a run's first values as given, and so ignores what they say of their states. That
/// shrinks the coefficients by about a third of runs / rows: half a standard error at 2√rows runs.
pub(super) fn short_runs(named: &NamedHmm, data: &Dataset) -> Vec<Warning> {
    let sequences = &data.sequences;
    let in_short_runs = |emission: &Emission| {
        let name = emission.columns.first()?;
        let response = data.columns.iter().position(|column| column.name == *name)?;
        let values = sequences.rows().column(response);
        let (mut runs, mut scored) = (0_usize, 0);
        for range in sequences.ranges() {
            let mut len = 0;
            for row in range {
                let kept = if named.hmm().chain().is_hole(sequences.elapsed_before(row)) {
                    0
                } else {
                    len
                };
                len = if values[row].is_nan() { 0 } else { kept + 1 };
                runs += usize::from(len == emission.lags + 1);
                scored += usize::from(len > emission.lags);
            }
        }
        (runs.saturating_pow(2) > 4 * scored)
            .then(|| Warning::ShortRuns { column: name.clone(), runs })
    };
    let emissions = named.schema().emissions().iter();
    emissions
        .filter(|emission| emission.centred && named.hmm().states() > 1)
        .filter_map(in_short_runs)
        .collect()
}
