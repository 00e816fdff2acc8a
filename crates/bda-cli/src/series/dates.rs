//! Round dates for an axis.

use bda_model::TimeUnit;
use jiff::Span;
use jiff::civil::{DateTime, Weekday};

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
