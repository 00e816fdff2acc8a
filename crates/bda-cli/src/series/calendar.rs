//! The times that follow the data, and round times for an axis.

use bda_hmm::model::Pace;
use jiff::civil::{DateTime, Weekday};
use jiff::{SignedDuration, Span};

use super::Series;
use crate::input::{Table, Time};

const DAY: f64 = 86_400.0;
const MONTH: f64 = 30.44 * DAY;

/// The times of the next `steps` rows, each with its spelling. There are none unless most of the last
/// rows are evenly spaced, by the clock or the calendar.
pub(crate) fn next_times(table: &Table, steps: usize) -> Option<Vec<(Time, String)>> {
    const RECENT: usize = 400;
    let recent = table.len() - table.lengths().last()?.min(&RECENT)..table.len();
    let times: Vec<_> = recent.clone().filter_map(|row| table.instant(row)).collect();
    let last = table.instant(table.len() - 1)?;
    let mut gaps: Vec<_> = times.windows(2).map(|pair| pair[1].ticks - pair[0].ticks).collect();
    gaps.sort_unstable();
    let median = *gaps.get(gaps.len().checked_sub(1)? / 2).filter(|median| **median > 0)?;
    let usual: Vec<_> = gaps.iter().filter(|gap| (**gap - median).abs() <= median / 4).collect();
    if 2 * usual.len() < gaps.len() {
        return None;
    }
    // Gaps that differ only by rounding, as twelfths of a year do, are averaged.
    let mean = usual.iter().copied().sum::<i128>() / usual.len() as i128;
    let seconds = Time::number(mean).since(Time::number(0));
    let (months, days) = ((seconds / MONTH).round(), (seconds / DAY).round());
    let dates = || times.iter().filter_map(|time| time.local);
    let is_weekend = |date: DateTime| matches!(date.weekday(), Weekday::Saturday | Weekday::Sunday);
    let is_monthly = months > 0.0
        && (seconds - months * MONTH).abs() < 4.0 * DAY
        && !gaps.iter().all(|gap| *gap == median && days % 7.0 == 0.0);
    let (first_day, skips_weekends) =
        (dates().map(|date| date.day()).min(), times.len() > 5 && !dates().any(is_weekend));
    let at_month_end = first_day >= Some(25) && dates().any(|date| date.day() == 31);
    let next = |time: &Time| {
        let Some(date) = time.local else {
            return Some(Time::number(time.ticks.checked_add(mean)?));
        };
        let later = if is_monthly {
            let month = date
                .first_of_month()
                .checked_add(Span::new().try_months(months as i64).ok()?)
                .ok()?;
            let day = if at_month_end { 31 } else { first_day? };
            month.with().day(day.min(month.days_in_month())).build().ok()?
        } else if days > 0.0 && (seconds - days * DAY).abs() < 3_600.0 {
            let mut later = date.series(Span::new().try_days(days as i64).ok()?).skip(1);
            later.find(|date| days > 1.0 || !skips_weekends || !is_weekend(*date))?
        } else {
            date.checked_add(SignedDuration::from_nanos_i128(median / 1_000_000_000)).ok()?
        };
        time.at(later)
    };
    let spell = table.time_speller(recent)?;
    let future = std::iter::successors(next(&last), next).take(steps);
    Some(future.map(|time| (time, spell(time))).collect::<Vec<_>>())
        .filter(|all| all.len() == steps)
}

/// The same in continuous time, for rows that are `length` apart.
pub(crate) fn times_every(
    series: &Series,
    length: f64,
    steps: usize,
) -> Option<Vec<(Time, String)>> {
    let (table, Pace::Continuous(unit)) = (&series.table, series.pace) else { return None };
    let (last, spell) = (
        table.instant(table.len() - 1)?,
        table.time_speller(table.len().saturating_sub(400)..table.len())?,
    );
    let ahead = |step: usize| match last.local {
        Some(date) => {
            let later =
                SignedDuration::try_from_secs_f64((step as f64 * length * unit.seconds()).round())
                    .ok()?;
            last.at(date.checked_add(later).ok()?).map(|time| (time, spell(time)))
        }
        // The data's own decimals may be too few for the step.
        None => {
            let number = last.since(Time::number(0)) + step as f64 * length;
            let rounded: f64 = format!("{number:.11e}").parse().ok()?;
            Some((Time::number((rounded * 1e18) as i128), rounded.to_string()))
        }
    };
    (1..=steps).map(ahead).collect()
}

/// At most `most` round dates from `first` to `last`, each with a name of few digits.
pub(crate) fn round_dates(first: DateTime, last: DateTime, most: usize) -> Vec<(DateTime, String)> {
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
