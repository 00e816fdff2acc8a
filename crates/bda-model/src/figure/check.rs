//! The residuals' quantiles and autocorrelations, and the lengths of stays.

use crate::Result;
use crate::{Check, Stays};
use bda_core::Univariate;
use bda_core::distribution::Normal;
use bda_core::summary::central_interval;
use bda_hmm::ResidualSummary;
use rayon::slice::ParallelSliceMut;

use super::series::place;
use super::{Color, Figure, Mark, Panel};
use bda_core::report::percent;

const MOST_COLUMNS: usize = 3;

impl Check {
    /// A picture of it, with the range that chance holds with probability `level`.
    ///
    /// # Errors
    /// Unless `level` is between 0 and 1.
    pub fn figure(&self, level: f64) -> Result<Figure> {
        let standard = Normal::new(0.0, 1.0)?;
        let [_, reach] = central_interval(&standard, level)?;
        let mut panels = Vec::new();
        for ((name, summary), residuals) in self
            .residuals
            .iter()
            .zip(self.values.as_slice().chunks(self.values.nrows()))
            .take(MOST_COLUMNS)
        {
            panels.extend([
                quantiles(name, residuals, &standard),
                autocorrelations(summary, reach, level),
            ]);
        }
        panels.extend((!self.dwell_times.is_empty()).then(|| stays(&self.dwell_times)));
        Ok(Figure::new("Residuals, against what the model expects", panels))
    }
}

fn quantiles(name: &str, residuals: &[f64], standard: &Normal) -> Panel {
    let mut sorted: Vec<_> = residuals.iter().copied().filter(|each| !each.is_nan()).collect();
    sorted.par_sort_unstable_by(f64::total_cmp);
    let expected = |rank: usize| standard.quantile((rank as f64 + 0.5) / sorted.len() as f64);
    let diagonal = [expected(0), -expected(0)].map(|end| (end, end));
    Panel::new("normal quantile", format!("residual of {name}"))
        .mark(Mark::line(diagonal).color(Color::Muted))
        .mark(Mark::points(sorted.iter().enumerate().map(|(rank, each)| (expected(rank), *each))))
}

fn autocorrelations(summary: &ResidualSummary, reach: f64, level: f64) -> Panel {
    let (bound, lags) = (reach / (summary.count as f64).sqrt(), summary.autocorrelation.len());
    let chance = Mark::band([0.5, lags as f64 + 0.5].map(|lag| (lag, -bound, bound)));
    let tops =
        summary.autocorrelation.iter().enumerate().map(|(index, each)| (place(index), *each));
    Panel::new("lag", "autocorrelation")
        .x_ticks((0..lags).map(|index| (place(index), (index + 1).to_string())))
        .mark(chance.color(Color::Muted).label(format!("{} range by chance", percent(level))))
        .mark(Mark::bars(tops, 0.4))
        .height(0.7)
}

fn stays(states: &[Stays]) -> Panel {
    let width = 0.8 / states.len() as f64;
    let at = |state: usize, range: usize| range as f64 - 0.4 + width * (state as f64 + 0.5);
    let observed = states.iter().enumerate().map(|(state, stays)| {
        let tops = stays
            .lengths
            .iter()
            .enumerate()
            .map(|(range, each)| (at(state, range), each.observed as f64));
        Mark::bars(tops, width).color(Color::Series(state)).label(format!("state {}", stays.state))
    });
    let expected = states.iter().enumerate().flat_map(|(state, stays)| {
        stays.lengths.iter().enumerate().map(move |(range, each)| (at(state, range), each.expected))
    });
    let longest = states.iter().map(|each| &each.lengths[..]).max_by_key(|lengths| lengths.len());
    let names = longest
        .unwrap_or_default()
        .iter()
        .enumerate()
        .map(|(range, each)| (range as f64, each.lengths()));
    Panel::new("length of stay", "stays")
        .x_ticks(names)
        .marks(observed)
        .mark(Mark::points(expected).color(Color::Ink).label("expected"))
        .height(0.7)
}
