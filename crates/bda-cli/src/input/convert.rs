//! From the cells of a column to their values.

use foldhash::HashMap;

use super::cell::{self, NOT_UTF8};
use super::field::Field;
use super::plan::Parser;
use super::records::Grid;
use super::symbols::{Symbols, standard_spelling};
use crate::failure::listed;

/// Which row of a grid has a bad cell, and what is wrong with it.
pub(super) type Fault = (usize, String);

/// Longer numbers seldom repeat.
const SHORT_NUMBER: usize = 3;
const MOST_SPELLINGS: usize = 100_000;

/// Turns the cells of one column into values, in block after block.
#[derive(Debug, Default)]
pub(super) struct Converter {
    /// The open symbols that the values index.
    pub(super) symbols: Symbols,
    /// The values of cells that have been met lately.
    packed: HashMap<u128, f64>,
    long: HashMap<Box<[u8]>, f64>,
}

impl Converter {
    /// Adds to `values` the cell at `place` in each row of `grid`.
    #[inline(never)]
    pub(super) fn convert(
        &mut self,
        parser: &Parser,
        grid: Grid,
        place: usize,
        values: &mut Vec<f64>,
    ) -> Result<(), Fault> {
        let start = values.len();
        values.resize(start + grid.len, f64::NAN);
        let cells = grid.column(place).zip(&mut values[start..]).enumerate();
        let Parser::Number(format) = parser else {
            for (row, (field, value)) in cells {
                *value = self.recall(parser, field).map_err(|cause| (row, cause))?;
            }
            return Ok(());
        };
        for (row, (field, value)) in cells {
            let number = match field.raw() {
                cell if cell.len() <= SHORT_NUMBER => self.recall(parser, field),
                [0..=b'"', ..] | [.., 0..=b' '] => format.parse(field.trimmed()),
                cell => format.parse(cell),
            };
            *value = number.map_err(|cause| (row, cause))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn recall(&mut self, parser: &Parser, field: Field) -> Result<f64, String> {
        let known = match field.packed() {
            Some(cell) => self.packed.get(&cell),
            None => self.long.get(field.raw()),
        };
        known.copied().map_or_else(|| self.learn(parser, field), Ok)
    }

    #[cold]
    fn learn(&mut self, parser: &Parser, field: Field) -> Result<f64, String> {
        let value = match parser {
            Parser::Number(format) => format.parse(field.trimmed())?,
            _ => self.symbol(parser, &field.text())?.map_or(f64::NAN, |index| index as f64),
        };
        if self.packed.len() + self.long.len() == MOST_SPELLINGS {
            self.packed.clear();
            self.long.clear();
        }
        match field.packed() {
            Some(cell) => self.packed.insert(cell, value),
            None => self.long.insert(field.raw().into(), value),
        };
        Ok(value)
    }

    /// The index of the symbol that `text` spells, unless it is missing.
    fn symbol(&mut self, parser: &Parser, text: &[u8]) -> Result<Option<usize>, String> {
        let text = str::from_utf8(text).map_err(|_| NOT_UTF8)?;
        let text = text.trim_matches(|each: char| each.is_whitespace() || each == '\0');
        let is_missing = cell::is_missing_symbol(text);
        let Parser::Known(symbols) = parser else {
            return Ok((!is_missing).then(|| self.symbols.intern(&standard_spelling(text))));
        };
        match symbols.find(text) {
            None if !is_missing => {
                let names: Vec<_> = symbols.names().iter().collect();
                Err(format!("is not one of the symbols {}", listed(&names)))
            }
            index => Ok(index),
        }
    }
}
