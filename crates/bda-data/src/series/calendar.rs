//! The times that follow the data.

use jiff::Span;
use jiff::civil::DateTime;

use super::Series;
use crate::time::{Interval, Pace};
use crate::{Days, Spacing, Time, TimeScale, TimeUnit};

const DAY: f64 = 86_400.0;
const MONTH: f64 = TimeUnit::Months.seconds();

/// The rows whose times show how to go on.
const RECENT: usize = 400;

/// The time of a row that is yet to come.
#[derive(Debug, Clone, PartialEq)]
#[doc(hidden)]
pub struct Upcoming {
    /// The time.
    pub time: Time,
    /// Its spelling, in the manner of the data's.
    pub label: String,
}

impl Series {
    /// The times of the next `steps` rows, which in continuous time are `length` apart. Otherwise there
    /// are none unless the rows are on a grid, of the clock or the calendar.
    #[doc(hidden)]
    pub fn upcoming(&self, steps: usize, length: f64) -> Option<Vec<Upcoming>> {
        match self.pace {
            Pace::Continuous(unit) => self.times_every(steps, length, unit),
            _ => self.times_on_grid(steps),
        }
    }

    /// Whether a day may pass with no step.
    pub(super) fn has_holidays(&self) -> bool {
        matches!(self.pace, Pace::TradingDays(_) | Pace::Rows)
    }

    fn times_on_grid(&self, steps: usize) -> Option<Vec<Upcoming>> {
        let table = &self.table;
        let recent = table.len() - table.lengths().last()?.min(&RECENT)..table.len();
        let times: Vec<_> = recent.clone().filter_map(|row| table.instant(row)).collect();
        let pace = match self.pace {
            Pace::Rows => {
                let intervals: Vec<_> =
                    times.windows(2).map(|pair| Interval::new(pair[0], pair[1])).collect();
                Pace::of(&intervals, TimeScale::Steps(Days::Trading), &Spacing::default())
            }
            own => own,
        };
        let (step, last) = (pace.step()?, table.instant(table.len() - 1)?);
        let (months, days) = (step / MONTH, (step / DAY).round());
        let days_of_month = || times.iter().filter_map(|time| Some(time.local()?.day()));
        let at_month_end =
            days_of_month().min() >= Some(25) && days_of_month().any(|day| day == 31);
        let day_of_month = if at_month_end { Some(31) } else { days_of_month().min() };
        let is_open = |date: &DateTime| match pace {
            Pace::TradingDays(closed) | Pace::WorkingDays(closed) => {
                !closed[date.weekday().to_monday_zero_offset() as usize]
            }
            _ => true,
        };

        let next = |time: &Time| {
            let later = match time.local() {
                Some(date) if months.fract() == 0.0 => {
                    let month = date
                        .first_of_month()
                        .checked_add(Span::new().try_months(months as i64).ok()?)
                        .ok()?;
                    month.with().day(day_of_month?.min(month.days_in_month())).build().ok()?
                }
                Some(date) if days > 0.0 && (step - days * DAY).abs() < 3_600.0 => {
                    date.series(Span::new().try_days(days as i64).ok()?).skip(1).find(is_open)?
                }
                // Times that are a little off leave a step that is a little off a round one.
                Some(_) if step > 30.0 => return time.later(step.round()),
                _ => return time.later(step),
            };
            table.counted().and_then(|counted| counted.at(later)).or_else(|| time.at(later))
        };
        let spell = table.time_speller(recent)?;
        let times = std::iter::successors(next(&last), next).take(steps);
        Some(Vec::from_iter(times.map(|time| Upcoming { time, label: spell(time) })))
            .filter(|all| all.len() == steps)
    }

    fn times_every(&self, steps: usize, length: f64, unit: TimeUnit) -> Option<Vec<Upcoming>> {
        let table = &self.table;
        let last = table.instant(table.len() - 1)?;
        let spell = table.time_speller(table.len().saturating_sub(RECENT)..table.len())?;
        let ahead = |step: usize| {
            if !last.is_number() {
                let time = last.later((step as f64 * length * unit.seconds()).round())?;
                return Some(Upcoming { time, label: spell(time) });
            }
            // The data's own decimals may be too few for the step.
            let number = last.since(Time::ZERO) + step as f64 * length;
            let rounded: f64 = format!("{number:.11e}").parse().ok()?;
            Some(Upcoming { time: Time::ZERO.later(rounded)?, label: rounded.to_string() })
        };
        (1..=steps).map(ahead).collect()
    }
}
