//! Round numbers and dates for an axis.

use crate::TimeUnit;
use bda_data::jiff::Span;
use bda_data::jiff::civil::{DateTime, Weekday};

const DAY: f64 = 86_400.0;
const MONTH: f64 = TimeUnit::Months.seconds();

/// At most `most` round dates from `first` to `last`, each with a name of few digits.
pub(super) fn round_dates(first: DateTime, last: DateTime, most: usize) -> Vec<(DateTime, String)> {
    let seconds = last.duration_since(first).as_secs_f64() / most as f64;
    let pick = |unit: f64, counts: &[i64]| {
        counts.iter().copied().find(|count| *count as f64 * unit >= seconds)
    };
    let (midnight, new_year) = (first.start_of_day(), first.start_of_day().first_of_year());
    let clock =
        [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1_800, 3_600, 7_200, 10_800, 21_600, 43_200];
    let (start, step, form) = if let Some(count) = pick(1.0, &clock) {
        let form = if count < 60 {
            "%T"
        } else if first.date() == last.date() {
            "%R"
        } else {
            "%m-%d %R"
        };
        (midnight, Span::new().seconds(count), form)
    } else if let Some(count) = pick(DAY, &[1, 2, 7, 14]) {
        (
            midnight.nth_weekday(-1, Weekday::Monday).unwrap_or(midnight),
            Span::new().days(count),
            "%F",
        )
    } else if let Some(count) = pick(MONTH, &[1, 2, 3, 6]) {
        (new_year, Span::new().months(count), "%Y-%m")
    } else {
        let count = pick(12.0 * MONTH, &[1, 2, 5, 10, 20, 50, 100, 200, 500]).unwrap_or(1_000);
        let year = first.year() - first.year().rem_euclid(count as i16);
        (new_year.with().year(year).build().unwrap_or(new_year), Span::new().years(count), "%Y")
    };
    let dates =
        start.series(step).skip_while(|date| *date < first).take_while(|date| *date <= last);
    dates.map(|date| (date, date.strftime(form).to_string())).collect()
}

/// At most `most` round numbers, with just the digits that tell them apart.
#[doc(hidden)]
pub fn round_ticks(low: f64, high: f64, most: usize) -> Vec<(f64, String)> {
    let finest = (high - low) / most.max(1) as f64;
    let unit = 10_f64.powf(finest.log10().floor());
    let step = unit
        * [1.0, 2.0, 5.0]
            .into_iter()
            .find(|multiple| ((high - low) / (multiple * unit) + 1e-9).floor() <= most as f64)
            .unwrap_or(10.0);
    let power = (step.log10() + 1e-9).floor();
    let size = low.abs().max(high.abs()).log10().floor();
    let name = |place: f64| match place {
        0.0 => "0".to_owned(),
        _ if (-5.0..6.0).contains(&power) => format!("{place:.*}", (-power).max(0.0) as usize),
        _ => format!("{place:.*e}", (size - power).max(0.0) as usize),
    };
    let first = (low / step - 1e-9).ceil();
    let places = (0..=most + 1).map(|index| (first + index as f64) * step);
    places.take_while(|place| *place <= high + step * 1e-9).map(|at| (at, name(at))).collect()
}
