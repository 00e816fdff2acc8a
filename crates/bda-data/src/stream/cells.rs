//! Cells that a program hands over one at a time.

use bda_core::report::quoted;

use crate::error::{Result, invalid};
use crate::layout::{Codes, NumberFormat, Parser, Symbols};
use crate::table::Converter;
use crate::{Column, Kind, ReadOptions};

/// Reads single cells of a column of numbers or of known symbols, as those of a file are read.
///
/// ```
/// use bda_data::{CellReader, Column, Kind};
///
/// let mut reader = CellReader::new(&Column::new("sky", Kind::Known(vec!["rain".into(), "sun".into()])));
/// assert_eq!(reader.read(" Sun")?, 1.0);
/// assert!(reader.read("NA")?.is_nan() && reader.read("fog").is_err());
/// # Ok::<(), bda_data::Error>(())
/// ```
#[derive(Debug)]
#[doc(hidden)]
pub struct CellReader {
    name: String,
    parser: Parser,
    converter: Converter,
}

impl CellReader {
    /// A reader of `column`.
    pub fn new(column: &Column) -> Self {
        let parser = match &column.kind {
            Kind::Number => Parser::Number(NumberFormat::new(
                [].into_iter(),
                [].into_iter(),
                None,
                &ReadOptions::new(),
            )),
            Kind::Symbol | Kind::Name => Parser::Name,
            Kind::Known(symbols) => Parser::Known(Symbols::known(symbols)),
        };
        Self { name: column.name.clone(), parser, converter: Converter::default() }
    }

    /// The number that `text` spells, the index of its symbol, or NaN if it is missing.
    ///
    /// # Errors
    /// If it is none of those.
    pub fn read(&mut self, text: &str) -> Result<f64> {
        let read = self.converter.read_cells(
            &self.parser,
            &Codes::new(&[]),
            [text.as_bytes()].into_iter(),
        );
        read.map_err(|(_, cause)| {
            invalid!("column {}: {} {cause}", quoted(&self.name), quoted(text))
        })?;
        Ok(self.converter.values[0])
    }
}
