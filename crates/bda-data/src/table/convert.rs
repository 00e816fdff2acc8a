//! From the cells or the typed values of one column to numbers, in which a symbol is its index.

use std::sync::Arc;

use bda_core::report::listed;
use foldhash::HashMap;

use crate::layout::{
    Among, Codes, NumberFormat, Parser, Symbols, decoded, is_missing, renumber, standard_spelling,
};
use crate::source::{Cells, trimmed};
use crate::time::{Counted, NO_COUNT};
use crate::values::{Levels, Typed, Values};

/// The most spellings of symbols whose values are remembered.
const MOST_SPELLINGS: usize = 100_000;

/// The row of a bad cell, and what is wrong with it.
pub(super) type Fault = (usize, String);

/// The values of one column.
#[derive(Debug, Default)]
pub(crate) struct Converter {
    pub(crate) values: Vec<f64>,
    /// The symbols or names that the values index, unless the plan knows them.
    symbols: Symbols,
    /// The index in the whole file of each of those that have been copied.
    places: Vec<usize>,
    spellings: HashMap<Box<[u8]>, f64>,
    pub(super) format: Option<NumberFormat>,
    /// The levels of the last block, if their order was declared.
    declared: Option<Arc<Cells>>,
}

/// The symbols of one column in all the blocks so far.
#[derive(Debug, Clone, Default)]
pub(super) struct Seen {
    pub(super) symbols: Symbols,
    /// Those whose order was declared, whether or not a row has them.
    pub(super) declared: Symbols,
}

impl Converter {
    pub(super) fn with_format(format: Option<NumberFormat>) -> Self {
        Self { format, ..Self::default() }
    }

    /// Copies the values to `column`, as indices of the symbols `seen` if they are not numbers.
    pub(super) fn copy_to(&mut self, column: &mut [f64], seen: &mut Seen) {
        let names = self.symbols.names();
        self.places.extend(
            (self.places.len()..names.len()).map(|new| seen.symbols.intern(names.get(new))),
        );
        if let Some(levels) = self.declared.take() {
            let texts = (0..levels.len()).map(|level| String::from_utf8_lossy(levels.get(level)));
            texts.for_each(|text| _ = seen.declared.intern(&standard_spelling(text.trim())));
        }
        column.copy_from_slice(&self.values[..column.len()]);
        renumber(column, &self.places);
    }

    /// Replaces the values with those of some `cells`.
    #[inline(never)]
    pub(crate) fn read_cells<'a>(
        &mut self,
        parser: &Parser,
        codes: &Codes,
        cells: impl ExactSizeIterator<Item = &'a [u8]>,
    ) -> Result<(), Fault> {
        self.values.resize(cells.len(), f64::NAN);
        if let Parser::Number(planned) = parser {
            let format = self.format.get_or_insert(*planned);
            let result =
                cells.enumerate().zip(&mut self.values).try_for_each(|((row, cell), value)| {
                    *value = format.parse(cell, codes).map_err(|cause| (row, cause))?;
                    Ok(())
                });
            self.blank_codes(codes);
            return result;
        }
        for (row, cell) in cells.enumerate() {
            self.values[row] = match self.spellings.get(cell) {
                Some(value) => *value,
                None => self.learn(parser, codes, cell).map_err(|cause| (row, cause))?,
            };
        }
        Ok(())
    }

    /// Replaces the values with `typed` ones. Numbers are moved out of those, unless one is at fault.
    pub(super) fn read_typed(
        &mut self,
        parser: &Parser,
        codes: &Codes,
        typed: &mut Values,
    ) -> Result<(), Fault> {
        let scaled = |count: &i64, by: f64, over: f64| {
            if *count == NO_COUNT { f64::NAN } else { *count as f64 * by / over }
        };
        self.values.clear();
        let result = match (&mut typed.0, parser) {
            (Typed::Text(cells), _) => {
                return self.read_cells(parser, codes, (0..cells.len()).map(|row| cells.get(row)));
            }
            (Typed::Numbers(numbers), Parser::Number(_))
                if numbers.iter().fold(true, |are, x| are & !x.is_infinite()) =>
            {
                self.values = std::mem::take(numbers);
                Ok(())
            }
            (Typed::Integers(counts), Parser::Number(_)) => {
                self.values.extend(counts.iter().map(|count| scaled(count, 1.0, 1.0)));
                Ok(())
            }
            (Typed::Times(counts, Counted::Durations(tick)), Parser::Number(format)) => {
                self.values.extend(
                    counts
                        .iter()
                        .map(|count| scaled(count, tick.as_nanos() as f64, 1e9 * format.unit)),
                );
                Ok(())
            }
            _ => self.read_distinct(parser, codes, typed),
        };
        if let Parser::Number(_) = parser {
            self.blank_codes(codes);
        }
        result
    }

    /// Reads each distinct value once, as a file would spell it.
    fn read_distinct(
        &mut self,
        parser: &Parser,
        codes: &Codes,
        typed: &Values,
    ) -> Result<(), Fault> {
        /// No value is infinite.
        const UNREAD: f64 = f64::INFINITY;
        let mut direct = vec![UNREAD; 256];
        if let Typed::Coded(_, levels, meaning) = &typed.0 {
            direct.resize(levels.len(), UNREAD);
            self.declared = (*meaning == Levels::Ordered).then(|| levels.clone());
        }
        let mut hashed = HashMap::default();
        let room = &mut String::new();
        self.values.reserve(typed.len());
        for row in 0..typed.len() {
            let key = typed.key(row).unwrap_or_default();
            let value = match direct.get_mut(key as usize) {
                Some(value) => value,
                None => hashed.entry(key).or_insert(UNREAD),
            };
            if *value == UNREAD {
                let cell = typed.spelt(row, room);
                let read = match parser {
                    Parser::Number(planned) => {
                        self.format.get_or_insert(*planned).parse(cell, codes)
                    }
                    _ => self.learn(parser, codes, cell),
                };
                *value = read.map_err(|cause| (row, cause))?;
            }
            self.values.push(*value);
        }
        Ok(())
    }

    /// Makes missing the numbers that `--missing` names, however they were spelt.
    pub(super) fn blank_codes(&mut self, codes: &Codes) {
        for code in &codes.numbers {
            self.values
                .iter_mut()
                .filter(|value| *value == code)
                .for_each(|value| *value = f64::NAN);
        }
    }

    /// The index of the symbol that `cell` spells, or NaN.
    #[cold]
    fn learn(&mut self, parser: &Parser, codes: &Codes, cell: &[u8]) -> Result<f64, String> {
        let text =
            decoded(trimmed(cell))?.trim_matches(|each: char| each.is_whitespace() || each == '\0');
        let among = if matches!(parser, Parser::Name) { Among::Names } else { Among::Symbols };
        let index = match parser {
            _ if codes.has(text) => None,
            Parser::Known(symbols) => match symbols.find(text) {
                None if !is_missing(text, among) => {
                    let names: Vec<_> = symbols.names().iter().collect();
                    return Err(format!("is not one of the symbols {}", listed(&names)));
                }
                index => index,
            },
            _ => (!is_missing(text, among)).then(|| self.symbols.intern(&standard_spelling(text))),
        };
        if self.spellings.len() == MOST_SPELLINGS {
            self.spellings.clear();
        }
        let value = index.map_or(f64::NAN, |index| index as f64);
        self.spellings.insert(cell.into(), value);
        Ok(value)
    }
}
