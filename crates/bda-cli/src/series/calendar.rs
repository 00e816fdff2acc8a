//! The times that follow the data, and round times for an axis.

use bda_model::{Days, Pace, Spacing, TimeScale, TimeUnit};
use jiff::civil::{DateTime, Weekday};
use jiff::{SignedDuration, Span};

use super::Series;
use super::pace::interval;
use crate::input::Time;

const DAY: f64 = 86_400.0;
const MONTH: f64 = TimeUnit::Months.seconds();

/// The rows whose times show how to go on.
const RECENT: usize = 400;

/// The times of the next `steps` rows, each with its spelling. There are none unless the rows are on a
/// grid, of the clock or the calendar.
pub(crate) fn next_times(series: &Series, steps: usize) -> Option<Vec<(Time, String)>> {
    let table = &series.table;
    let recent = table.len() - table.lengths().last()?.min(&RECENT)..table.len();
    let times: Vec<_> = recent.clone().filter_map(|row| table.instant(row)).collect();
    let pace = match series.pace {
        Pace::Rows => {
            let intervals: Vec<_> =
                times.windows(2).map(|pair| interval((pair[0], pair[1]))).collect();
            Pace::of(&intervals, TimeScale::Steps(Days::Trading), &Spacing::default())
        }
        own => own,
    };
    let (step, last) = (pace.step()?, table.instant(table.len() - 1)?);
    let (months, days) = (step / MONTH, (step / DAY).round());
    let days_of_month = || times.iter().filter_map(|time| Some(time.local?.day()));
    let at_month_end = days_of_month().min() >= Some(25) && days_of_month().any(|day| day == 31);
    let day_of_month = if at_month_end { Some(31) } else { days_of_month().min() };
    let is_open = |date: &DateTime| match pace {
        Pace::TradingDays(closed) | Pace::WorkingDays(closed) => {
            !closed[date.weekday().to_monday_zero_offset() as usize]
        }
        _ => true,
    };
    let next = |time: &Time| {
        let Some(date) = time.local else {
            return Some(Time::number(time.ticks.checked_add((step * 1e18) as i128)?));
        };
        let later = if months.fract() == 0.0 {
            let month = date
                .first_of_month()
                .checked_add(Span::new().try_months(months as i64).ok()?)
                .ok()?;
            month.with().day(day_of_month?.min(month.days_in_month())).build().ok()?
        } else if days > 0.0 && (step - days * DAY).abs() < 3_600.0 {
            date.series(Span::new().try_days(days as i64).ok()?).skip(1).find(is_open)?
        } else {
            // Times that are a little off leave a step that is a little off a round one.
            let seconds = if step > 30.0 { step.round() } else { step };
            date.checked_add(SignedDuration::try_from_secs_f64(seconds).ok()?).ok()?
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
        table.time_speller(table.len().saturating_sub(RECENT)..table.len())?,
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
