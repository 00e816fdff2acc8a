//! What a state-space model misses: a seasonal pattern, outliers and shifts in the level.

use bda_core::special::normal_quantile;
use bda_hmm::ResidualSummary;
use bda_state_space::StateSpace;
use serde::Serialize;

use crate::Sequences;

/// The longest period that is looked for, and the rows that it is looked for in.
const LONGEST_PERIOD: usize = 400;
const SEARCHED_ROWS: usize = 20_000;

/// The statistics of nearby rows are correlated, so only the largest within so many rows counts.
const NEIGHBOURS: usize = 4;
const MOST_INTERVENTIONS: usize = 10;
/// The share of series with no break in which one is found.
const FALSE_ALARMS: f64 = 0.05;

/// A row at which the data break from a structural model.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Intervention {
    /// Whether the level shifts from this row on, or this row alone is an outlier.
    pub kind: InterventionKind,
    /// The row, counted from 1.
    pub row: usize,
    /// Its time, if the caller has given it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    /// The t statistic of a dummy for it.
    pub t: f64,
}

/// The two kinds of [`Intervention`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum InterventionKind {
    /// One row is off.
    Outlier,
    /// All rows from there on are.
    LevelShift,
}

/// The lag at which the autocorrelation of some `residuals` comes back up, if it clearly does.
pub(super) fn seasonal_lag(residuals: &[&[f64]]) -> Option<usize> {
    let mut room = SEARCHED_ROWS;
    let cut = |own: &&[f64]| {
        let taken = own.len().min(room);
        room -= taken;
        taken
    };
    let lengths: Vec<_> = residuals.iter().map(cut).collect();
    let parts: Vec<_> = residuals
        .iter()
        .zip(lengths)
        .filter(|part| part.1 > 0)
        .map(|(own, taken)| &own[..taken])
        .collect();
    let ResidualSummary { autocorrelation, count, .. } =
        ResidualSummary::new(&parts, 3 * LONGEST_PERIOD);
    // Each lag's rise above the lowest before it, so that mere persistence is not taken for a season.
    let mut lowest = f64::INFINITY;
    let rise = |&correlation: &f64| {
        lowest = lowest.min(correlation);
        correlation - lowest.max(0.0)
    };
    let rises: Vec<_> = autocorrelation.iter().map(rise).collect();
    let lags = 2..=rises.len().min(LONGEST_PERIOD);
    let best = lags.clone().max_by(|a, b| rises[a - 1].total_cmp(&rises[b - 1]))?;
    // Bartlett's standard error, and a test at 1% over all the lags.
    let short_memory: f64 = autocorrelation.iter().take((best - 1).min(3)).map(|r| r * r).sum();
    let least = -normal_quantile(0.01 / *lags.end() as f64)
        * ((1.0 + 2.0 * short_memory) / count as f64).sqrt();
    // The period's multiples are all high too, which tells it from its neighbours and from those multiples.
    let evidence = |lag: usize| {
        let multiples = rises.iter().skip(lag - 1).step_by(lag).zip(1..);
        let sums = multiples.scan(0.0, |sum, (rise, count)| {
            *sum += rise;
            Some(*sum / f64::sqrt(count.into()))
        });
        sums.fold(0.0, f64::max)
    };
    let is_high = |lag: &usize| rises[lag - 1] > 0.4 * rises[best - 1];
    let period = lags.filter(is_high).max_by(|&a, &b| evidence(a).total_cmp(&evidence(b)));
    let period = period.filter(|_| rises[best - 1] > least)?;
    // One smooth wave has a broad peak, whose top the periodogram places better.
    let breadth = (period..=rises.len()).take_while(is_high).count();
    let doubt = if 10 * breadth > period { period / 40 } else { 0 };
    let power = |lag: usize| -> f64 {
        parts.iter().flat_map(|own| own.chunks(20 * period)).map(|own| periodogram(own, lag)).sum()
    };
    (period - doubt..=period + doubt).max_by(|&a, &b| power(a).total_cmp(&power(b)))
}

/// The squared amplitude of a wave of that `period` in `values`, some of which may be missing.
fn periodogram(values: &[f64], period: usize) -> f64 {
    let (mut sines, mut cosines) = (0.0, 0.0);
    for (row, value) in values.iter().enumerate().filter(|each| each.1.is_finite()) {
        let (sin, cos) = (std::f64::consts::TAU * row as f64 / period as f64).sin_cos();
        (sines, cosines) = (sines + value * sin, cosines + value * cos);
    }
    sines * sines + cosines * cosines
}

/// The clearest breaks, in order of row. Only a structural model has any.
pub(super) fn interventions(model: &StateSpace, data: &Sequences) -> Vec<Intervention> {
    let statistics = model.auxiliary_residuals(data).unwrap_or_default();
    // Bonferroni's correction, over both tails of every statistic.
    let tests = statistics.iter().flatten().filter(|t| !t.is_nan()).count().max(1);
    let least = -normal_quantile(0.5 * FALSE_ALARMS / tests as f64);
    let mut found = Vec::new();
    for (row, own) in statistics.iter().enumerate() {
        for (index, kind) in
            [InterventionKind::Outlier, InterventionKind::LevelShift].into_iter().enumerate()
        {
            let near = &statistics
                [row.saturating_sub(NEIGHBOURS)..statistics.len().min(row + NEIGHBOURS + 1)];
            let (t, is_last) = (own[index], index == 1 && row + 1 == statistics.len());
            if t.abs() > least
                && !is_last
                && !near.iter().flatten().any(|other| other.abs() > t.abs() * (1.0 + 1e-9))
            {
                found.push(Intervention { kind, row: row + 1, time: None, t });
            }
        }
    }
    found.sort_by(|a, b| b.t.abs().total_cmp(&a.t.abs()));
    found.truncate(MOST_INTERVENTIONS);
    found.sort_by_key(|each| each.row);
    found
}
