//! The values of a column whose source knows their type.

use std::ops::Range;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use jiff::civil::Date;

use crate::error::Result;
use crate::layout::{Among, Symbols, is_missing_cell};
use crate::source::Cells;
use crate::time::{Counted, NO_COUNT};

/// The code of a missing value.
pub(crate) const NO_CODE: u32 = u32::MAX;

/// Some rows of one column, with their type.
///
/// They come from a vector, an array, a slice or an iterator of numbers, truths, text or dates, or from
/// the constructors. Text is read as the cells of a file are. NaN and `i64::MIN` are missing values.
#[derive(Debug, Clone)]
pub struct Values(pub(crate) Typed);

#[derive(Debug, Clone)]
pub(crate) enum Typed {
    Numbers(Vec<f64>),
    Integers(Vec<i64>),
    Times(Vec<i64>, Counted),
    /// Each is the index of a level.
    Coded(Vec<u32>, Arc<Cells>, Levels),
    Text(Cells),
}

/// What the levels of coded values are.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Levels {
    /// Text that is still to be read.
    Text,
    /// Symbols, whatever they look like.
    Symbols,
    /// The same, in an order that was declared.
    Ordered,
}

impl Values {
    /// Symbols, as the indices of `levels`, whose order is kept. Any other code is a missing value.
    pub fn ordered(codes: Vec<u32>, levels: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self::coded(codes, levels, Levels::Ordered)
    }

    /// The same, for levels whose order means nothing.
    pub fn symbols(codes: Vec<u32>, levels: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self::coded(codes, levels, Levels::Symbols)
    }

    /// Text, as the indices of its distinct `cells`.
    pub fn dictionary(codes: Vec<u32>, cells: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self::coded(codes, cells, Levels::Text)
    }

    fn coded(
        mut codes: Vec<u32>,
        levels: impl IntoIterator<Item = impl AsRef<str>>,
        meaning: Levels,
    ) -> Self {
        let levels = Cells::of(levels);
        codes
            .iter_mut()
            .filter(|code| **code as usize >= levels.len())
            .for_each(|code| *code = NO_CODE);
        Self(Typed::Coded(codes, levels.into(), meaning))
    }

    /// Instants, as so many of a `tick` since 1970 in UTC, on the calendar of a `zone` such as
    /// `Europe/London` or `+01:00`. With no zone they are what a clock showed.
    ///
    /// # Errors
    /// If there is no such zone.
    pub fn instants(counts: Vec<i64>, tick: Duration, zone: Option<&str>) -> Result<Self> {
        Ok(Self(Typed::Times(counts, Counted::instants(tick, zone)?)))
    }

    /// Lengths of time, as so many of a `tick`.
    pub fn durations(counts: Vec<i64>, tick: Duration) -> Self {
        Self(Typed::Times(counts, Counted::Durations(tick)))
    }

    /// Periods of the calendar, by pandas' ordinals and its name for their `frequency`, such as `M`.
    ///
    /// # Errors
    /// If there is no such frequency.
    pub fn periods(mut ordinals: Vec<i64>, frequency: &str) -> Result<Self> {
        Ok(Self(match Counted::periods(&mut ordinals, frequency)? {
            Some(counted) => Typed::Times(ordinals, counted),
            None => Typed::Integers(ordinals),
        }))
    }

    /// Numbers that were stored in half precision. Each stands for the shortest decimal that rounds to it.
    #[doc(hidden)]
    pub fn halves(values: impl IntoIterator<Item = f32>) -> Self {
        // Half precision has 11 bits, and fewer below 2⁻¹⁴.
        let rounded = |x: f64| {
            let spacing = 2_f64.powf(x.abs().log2().floor().max(-14.0) - 10.0);
            (x / spacing).round_ties_even() * spacing
        };
        values.into_iter().map(|x| shortest(x.into(), 1..6, rounded)).collect()
    }

    /// The number of rows.
    pub(crate) fn len(&self) -> usize {
        match &self.0 {
            Typed::Numbers(values) => values.len(),
            Typed::Integers(counts) | Typed::Times(counts, _) => counts.len(),
            Typed::Coded(codes, ..) => codes.len(),
            Typed::Text(cells) => cells.len(),
        }
    }

    /// A copy of these `rows`.
    pub(crate) fn select(&self, rows: impl Iterator<Item = usize>) -> Self {
        fn pick<T: Copy>(values: &[T], rows: impl Iterator<Item = usize>) -> Vec<T> {
            rows.map(|row| values[row]).collect()
        }
        Self(match &self.0 {
            Typed::Numbers(values) => Typed::Numbers(pick(values, rows)),
            Typed::Integers(counts) => Typed::Integers(pick(counts, rows)),
            Typed::Times(counts, counted) => Typed::Times(pick(counts, rows), counted.clone()),
            Typed::Coded(codes, levels, meaning) => {
                Typed::Coded(pick(codes, rows), levels.clone(), *meaning)
            }
            Typed::Text(cells) => Typed::Text(rows.map(|row| cells.get(row)).collect()),
        })
    }

    /// A number that two rows share only if they have one value, unless the values are text.
    #[inline]
    pub(crate) fn key(&self, row: usize) -> Option<u64> {
        match &self.0 {
            Typed::Numbers(values) => Some(values[row].to_bits()),
            Typed::Integers(counts) | Typed::Times(counts, _) => Some(counts[row].cast_unsigned()),
            Typed::Coded(codes, ..) => Some(codes[row].into()),
            Typed::Text(_) => None,
        }
    }

    /// A value as a file would spell it, which is empty if it is missing. It may be written in `room`.
    pub(crate) fn spelt<'a>(&'a self, row: usize, room: &'a mut String) -> &'a [u8] {
        room.clear();
        match &self.0 {
            Typed::Text(cells) => return cells.get(row),
            _ if self.is_null(row) => {}
            Typed::Coded(codes, levels, _) => return levels.get(codes[row] as usize),
            Typed::Numbers(values) => {
                room.push_str(zmij::Buffer::new().format(values[row] + 0.0).trim_end_matches(".0"));
            }
            Typed::Integers(counts) => room.push_str(itoa::Buffer::new().format(counts[row])),
            Typed::Times(counts, counted) => *room = counted.label(counts[row]),
        }
        room.as_bytes()
    }

    /// The same, as a string of its own.
    pub(crate) fn text(&self, row: usize) -> String {
        String::from_utf8_lossy(self.spelt(row, &mut String::new())).trim().to_owned()
    }

    #[inline]
    fn is_null(&self, row: usize) -> bool {
        match &self.0 {
            Typed::Numbers(values) => values[row].is_nan(),
            Typed::Integers(counts) | Typed::Times(counts, _) => counts[row] == NO_COUNT,
            Typed::Coded(codes, ..) => codes[row] == NO_CODE,
            Typed::Text(_) => false,
        }
    }

    /// Whether the values are text that is still to be read.
    pub(crate) fn is_text(&self) -> bool {
        matches!(self.0, Typed::Text(_) | Typed::Coded(.., Levels::Text))
    }

    /// Whether a row has no value, or has text that says so.
    #[inline]
    pub(crate) fn is_missing(&self, row: usize, among: Among) -> bool {
        self.is_null(row)
            || self.is_text() && is_missing_cell(self.spelt(row, &mut String::new()), among)
    }

    /// The value at each of the `places`: a row, and one of the `columns`.
    pub(crate) fn interleave(columns: &[Self], places: &[(usize, usize)]) -> Self {
        let is_number = |each: &Self| matches!(each.0, Typed::Numbers(_) | Typed::Integers(_));
        let is_void = |each: &Self| (0..each.len()).all(|row| each.is_null(row));
        if columns.iter().all(|each| is_number(each) || is_void(each)) {
            let number = |&(row, column): &(usize, usize)| match &columns[column].0 {
                Typed::Numbers(values) => values[row],
                Typed::Integers(counts) if counts[row] != NO_COUNT => counts[row] as f64,
                _ => f64::NAN,
            };
            return places.iter().map(number).collect();
        }
        let room = &mut String::new();
        let mut cells = Cells::default();
        if let Typed::Coded(_, levels, meaning @ (Levels::Symbols | Levels::Ordered)) =
            &columns[0].0
        {
            let mut all = Symbols::default();
            (0..levels.len())
                .for_each(|level| _ = all.intern(&String::from_utf8_lossy(levels.get(level))));
            let code = |&(row, column): &(usize, usize)| match columns[column].spelt(row, room) {
                [] => NO_CODE,
                cell => all.intern(&String::from_utf8_lossy(cell)) as u32,
            };
            let codes = places.iter().map(code).collect();
            return Self::coded(codes, all.names().iter(), *meaning);
        }
        places.iter().for_each(|&(row, column)| cells.push(columns[column].spelt(row, room)));
        Self(Typed::Text(cells))
    }
}

/// The decimal with the fewest `digits` that is `rounded` to `x`, which is what a program prints for it.
/// Left as it is, 0.1 in single precision would lie off the grid of tenths.
#[inline]
fn shortest(x: f64, digits: Range<i32>, rounded: impl Fn(f64) -> f64) -> f64 {
    /// Adding this and taking it away rounds to a whole number, with no call to the C library.
    const WHOLE: f64 = (3_u64 << 51) as f64;
    static POWERS: LazyLock<[f64; 64]> =
        LazyLock::new(|| std::array::from_fn(|power| 10_f64.powi(power as i32)));
    if x == 0.0 || !x.is_finite() {
        return x;
    }
    let powers = &*POWERS;
    // The binary exponent gives the digits before the point, or one too few. 1233 / 4096 is log₁₀ 2.
    let least = ((((x.abs().to_bits() >> 52) as i32 - 1023) * 1233) >> 12) + 1;
    let is_more = if least < 0 {
        x.abs() * powers[-least as usize] >= 1.0
    } else {
        x.abs() >= powers[least as usize]
    };
    let leading = least + i32::from(is_more);
    let with = |digits: i32| {
        let scale = powers[digits.abs_diff(leading) as usize];
        match digits > leading {
            true => (x * scale + WHOLE - WHOLE) / scale,
            false => (x / scale + WHOLE - WHOLE) * scale,
        }
    };
    digits.map(with).find(|decimal| rounded(*decimal) == x).unwrap_or(x)
}

impl FromIterator<f64> for Values {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        Self(Typed::Numbers(values.into_iter().collect()))
    }
}

/// Each stands for the shortest decimal that rounds to it.
impl FromIterator<f32> for Values {
    fn from_iter<I: IntoIterator<Item = f32>>(values: I) -> Self {
        // Any decimal of up to six digits comes back from single precision.
        values.into_iter().map(|x| shortest(x.into(), 6..10, |x| (x as f32).into())).collect()
    }
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl FromIterator<$integer> for Values {
            fn from_iter<I: IntoIterator<Item = $integer>>(values: I) -> Self {
                Self(Typed::Integers(values.into_iter().map(i64::from).collect()))
            }
        }
    )*};
}
integers!(i32, u32, i64);

impl FromIterator<bool> for Values {
    fn from_iter<I: IntoIterator<Item = bool>>(values: I) -> Self {
        Self::dictionary(values.into_iter().map(u32::from).collect(), ["false", "true"])
    }
}

impl<'a> FromIterator<&'a str> for Values {
    fn from_iter<I: IntoIterator<Item = &'a str>>(values: I) -> Self {
        Self(Typed::Text(Cells::of(values)))
    }
}

impl FromIterator<String> for Values {
    fn from_iter<I: IntoIterator<Item = String>>(values: I) -> Self {
        Self(Typed::Text(Cells::of(values)))
    }
}

impl FromIterator<Date> for Values {
    fn from_iter<I: IntoIterator<Item = Date>>(dates: I) -> Self {
        let days = |date: Date| date.duration_since(Date::constant(1970, 1, 1)).as_hours() / 24;
        Self(Typed::Times(dates.into_iter().map(days).collect(), Counted::DAYS))
    }
}

impl<T> From<Vec<T>> for Values
where
    Self: FromIterator<T>,
{
    fn from(values: Vec<T>) -> Self {
        values.into_iter().collect()
    }
}

impl<T, const N: usize> From<[T; N]> for Values
where
    Self: FromIterator<T>,
{
    fn from(values: [T; N]) -> Self {
        values.into_iter().collect()
    }
}

impl<T: Clone> From<&[T]> for Values
where
    Self: FromIterator<T>,
{
    fn from(values: &[T]) -> Self {
        values.iter().cloned().collect()
    }
}
