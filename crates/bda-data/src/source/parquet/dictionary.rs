//! A column's dictionary and its codes, where the library would look up each row.
//!
//! Pages of codes are the same for every type. So the library reads them as a column of integers whose
//! dictionary is 0, 1, 2 and so on, and reads the real dictionary as a page of plain values.

use std::sync::Arc;

use parquet::basic::{Encoding, Repetition, Type as Physical};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{ByteArrayType, DataType, Int32Type};
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::{ColumnDescriptor, ColumnPath, Type};

use super::column::each_run;
use crate::source::Cells;
use crate::source::decode::Decoded;
use crate::values::NO_CODE;

/// The codes of the first `rows` of a column of text, and its levels. It is `None` if some of its
/// `pages` are not coded. A row that has a value is at the definition level `defined`.
pub(super) fn read(
    mut pages: Box<dyn PageReader>,
    defined: i16,
    rows: usize,
) -> Decoded<Option<(Vec<u32>, Cells)>> {
    let Some(Page::DictionaryPage { buf, num_values, .. }) = pages.get_next_page()? else {
        return Ok(None);
    };
    let (plain, mut levels) = (Encoding::PLAIN, Cells::default());
    let page = Page::DataPage {
        buf,
        num_values,
        encoding: plain,
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    };
    each_run(reader::<ByteArrayType>(page, None, 0)?, 0, num_values as usize, |values, _| {
        values.iter().for_each(|value| levels.push(value.data()));
    })?;

    let buf = (0..num_values).flat_map(u32::to_le_bytes).collect();
    let page = Page::DictionaryPage { buf, num_values, encoding: plain, is_sorted: false };
    let mut codes = Vec::with_capacity(rows);
    let read = each_run(
        reader::<Int32Type>(page, Some(pages), defined)?,
        defined,
        rows,
        |values, nulls| {
            codes.extend(values.iter().map(|code| code.cast_unsigned()));
            codes.resize(codes.len() + nulls, NO_CODE);
        },
    );
    // If the pages are damaged, reading them in the ordinary way says so.
    Ok(read.ok().map(|()| (codes, levels)))
}

fn reader<T: DataType>(
    first: Page,
    rest: Option<Box<dyn PageReader>>,
    defined: i16,
) -> Result<ColumnReaderImpl<T>> {
    let physical: Physical = T::get_physical_type();
    let repetition = if defined > 0 { Repetition::OPTIONAL } else { Repetition::REQUIRED };
    let kind = Type::primitive_type_builder("", physical).with_repetition(repetition).build()?;
    let column = ColumnDescriptor::new(Arc::new(kind), defined, 0, ColumnPath::new(Vec::new()));
    Ok(ColumnReaderImpl::new(Arc::new(column), Box::new(Pages { first: Some(first), rest })))
}

/// One page, and then any pages of codes.
struct Pages {
    first: Option<Page>,
    rest: Option<Box<dyn PageReader>>,
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let Some(rest) = self.rest.as_mut().filter(|_| self.first.is_none()) else {
            return Ok(self.first.take());
        };
        match rest.get_next_page()? {
            Some(page)
                if ![Encoding::RLE_DICTIONARY, Encoding::PLAIN_DICTIONARY]
                    .contains(&page.encoding()) =>
            {
                Err(ParquetError::General("a page is not coded".into()))
            }
            page => Ok(page),
        }
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.rest.as_mut().map_or(Ok(None), |rest| rest.peek_next_page())
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.get_next_page().map(drop)
    }
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
