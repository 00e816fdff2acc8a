//! From one column of a row group to values of its type.

use std::borrow::Cow;
use std::time::Duration;

use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::column::page::PageReader;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::DataType;
use parquet::schema::types::ColumnDescPtr;

use super::dictionary;
use super::schema::Declared;
use crate::Values;
use crate::source::Cells;
use crate::source::decode::Decoded;
use crate::time::{Counted, NO_COUNT};
use crate::values::{Levels, NO_CODE, Typed};

/// The first so many `rows` of a column.
pub(super) struct Request<'a> {
    pub(super) column: ColumnDescPtr,
    pub(super) declared: &'a Declared,
    pub(super) rows: usize,
    /// If they are to be numbers, room for them.
    pub(super) room: Option<Vec<f64>>,
}

impl Request<'_> {
    pub(super) fn read(self, pages: &dyn Fn() -> Decoded<Box<dyn PageReader>>) -> Decoded<Values> {
        let category = self.declared.category.filter(|_| self.room.is_none());
        let is_text = self.column.physical_type() == Physical::BYTE_ARRAY && self.scale().is_none();
        if is_text
            && let Some((codes, levels)) =
                dictionary::read(pages()?, self.column.max_def_level(), self.rows)?
        {
            return Ok(Values(Typed::Coded(
                codes,
                levels.into(),
                category.unwrap_or(Levels::Text),
            )));
        }
        let reader = get_column_reader(self.column.clone(), pages()?);
        let values = self.of_type(reader)?;
        // The order of a category is stored only with a dictionary of text.
        Ok(match category {
            Some(_) => Values::symbols(
                (0..values.len() as u32).collect(),
                (0..values.len()).map(|row| values.text(row)),
            ),
            None => values,
        })
    }

    /// If it holds decimals, their number of places.
    fn scale(&self) -> Option<i32> {
        (self.column.converted_type() == ConvertedType::DECIMAL).then(|| self.column.type_scale())
    }

    fn of_type(self, reader: ColumnReader) -> Decoded<Values> {
        let converted = self.column.converted_type();
        match reader {
            ColumnReader::BoolColumnReader(reader) => Ok(Values::dictionary(
                self.all(reader, NO_CODE, |x| u32::from(*x))?,
                ["false", "true"],
            )),
            ColumnReader::Int32ColumnReader(reader) if converted == ConvertedType::UINT_32 => {
                self.integers(reader, |x| x.cast_unsigned().into())
            }
            ColumnReader::Int32ColumnReader(reader) => self.integers(reader, |x| (*x).into()),
            ColumnReader::Int64ColumnReader(reader) if converted == ConvertedType::UINT_64 => {
                match self.room {
                    Some(_) => self.numbers(reader, |x| x.cast_unsigned() as f64),
                    None => {
                        self.text(reader, |x| x.cast_unsigned().to_string().into_bytes().into())
                    }
                }
            }
            ColumnReader::Int64ColumnReader(reader) => self.integers(reader, |x| *x),
            ColumnReader::Int96ColumnReader(reader) => {
                let counts = self.all(reader, NO_COUNT, |x| x.to_micros())?;
                Ok(Values::instants(
                    counts,
                    Duration::from_micros(1),
                    self.declared.zone.as_deref(),
                )?)
            }
            ColumnReader::FloatColumnReader(reader) => {
                Ok(self.all(reader, f32::NAN, |x| *x)?.into())
            }
            ColumnReader::DoubleColumnReader(reader) => self.numbers(reader, |x| *x),
            ColumnReader::ByteArrayColumnReader(reader) => self.bytes(reader, |x| x.data()),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => self.bytes(reader, |x| x.data()),
        }
    }

    fn integers<T: DataType>(
        self,
        reader: ColumnReaderImpl<T>,
        whole: impl Fn(&T::T) -> i64,
    ) -> Decoded<Values> {
        if let Some(scale) = self.scale() {
            return self.numbers(reader, |x| decimal(whole(x).into(), scale));
        }
        Ok(match (self.counted()?, &self.declared.frequency) {
            (Some(counted), _) => Values(Typed::Times(self.all(reader, NO_COUNT, whole)?, counted)),
            (_, Some(frequency)) => Values::periods(self.all(reader, NO_COUNT, whole)?, frequency)?,
            _ if self.room.is_some() => self.numbers(reader, |x| whole(x) as f64)?,
            _ => self.all(reader, NO_COUNT, whole)?.into(),
        })
    }

    /// If its integers are times, what they count.
    fn counted(&self) -> Decoded<Option<Counted>> {
        let tick = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => Duration::from_millis(1),
            TimeUnit::MICROS => Duration::from_micros(1),
            TimeUnit::NANOS => Duration::from_nanos(1),
        };
        let instants = |unit, is_utc: bool| {
            Counted::instants(
                tick(unit),
                is_utc.then(|| self.declared.zone.as_deref().unwrap_or("UTC")),
            )
        };
        Ok(Some(match (self.column.logical_type_ref(), self.column.converted_type()) {
            (Some(LogicalType::Timestamp(stamp)), _) => {
                instants(&stamp.unit, stamp.is_adjusted_to_u_t_c)?
            }
            (Some(LogicalType::Time(time)), _) => Counted::TimesOfDay(tick(&time.unit)),
            (_, ConvertedType::TIMESTAMP_MILLIS) => instants(&TimeUnit::MILLIS, true)?,
            (_, ConvertedType::TIMESTAMP_MICROS) => instants(&TimeUnit::MICROS, true)?,
            (_, ConvertedType::TIME_MILLIS) => Counted::TimesOfDay(tick(&TimeUnit::MILLIS)),
            (_, ConvertedType::TIME_MICROS) => Counted::TimesOfDay(tick(&TimeUnit::MICROS)),
            (_, ConvertedType::DATE) => Counted::DAYS,
            _ => return Ok(self.declared.tick.map(Counted::Durations)),
        }))
    }

    fn bytes<T: DataType>(
        self,
        reader: ColumnReaderImpl<T>,
        data: impl Fn(&T::T) -> &[u8],
    ) -> Decoded<Values> {
        match (self.scale(), self.column.logical_type_ref()) {
            (Some(scale), _) => self.numbers(reader, |x| {
                let sign = i128::from(data(x)[0].cast_signed() >> 7);
                let append =
                    |whole: i128, byte: &u8| whole.checked_mul(256)?.checked_add((*byte).into());
                data(x)
                    .iter()
                    .try_fold(sign, append)
                    .map_or(f64::INFINITY, |whole| decimal(whole, scale))
            }),
            (_, Some(LogicalType::Float16)) => {
                let single = |x: &T::T| half::f16::from_le_bytes([data(x)[0], data(x)[1]]).to_f32();
                Ok(Values::halves(self.all(reader, f32::NAN, single)?))
            }
            (_, Some(LogicalType::Uuid)) => self.text(reader, |x| {
                data(x).iter().flat_map(|byte| format!("{byte:02x}").into_bytes()).collect()
            }),
            _ => self.text(reader, |x| data(x).into()),
        }
    }

    fn numbers<T: DataType>(
        mut self,
        reader: ColumnReaderImpl<T>,
        number: impl Fn(&T::T) -> f64,
    ) -> Decoded<Values> {
        let room = self.room.take().unwrap_or_default();
        Ok(Values(Typed::Numbers(self.fill(room, reader, f64::NAN, number)?)))
    }

    fn all<T: DataType, V: Copy>(
        &self,
        reader: ColumnReaderImpl<T>,
        null: V,
        value: impl Fn(&T::T) -> V,
    ) -> Decoded<Vec<V>> {
        self.fill(Vec::new(), reader, null, value)
    }

    fn fill<T: DataType, V: Copy>(
        &self,
        mut all: Vec<V>,
        reader: ColumnReaderImpl<T>,
        null: V,
        value: impl Fn(&T::T) -> V,
    ) -> Decoded<Vec<V>> {
        all.clear();
        all.try_reserve(self.rows)?;
        each_run(reader, self.column.max_def_level(), self.rows, |values, nulls| {
            all.extend(values.iter().map(&value));
            all.resize(all.len() + nulls, null);
        })?;
        Ok(all)
    }

    fn text<T: DataType>(
        &self,
        reader: ColumnReaderImpl<T>,
        text: impl Fn(&T::T) -> Cow<[u8]>,
    ) -> Decoded<Values> {
        let mut cells = Cells::default();
        each_run(reader, self.column.max_def_level(), self.rows, |values, nulls| {
            values.iter().for_each(|value| cells.push(&text(value)));
            (0..nulls).for_each(|_| cells.push(b""));
        })?;
        Ok(Values(Typed::Text(cells)))
    }
}

/// The nearest number to `whole` × 10 to the minus `scale`.
fn decimal(whole: i128, scale: i32) -> f64 {
    format!("{whole}e{}", -scale).parse().unwrap_or(f64::INFINITY)
}

/// Visits each run of values in the first `rows`, with the number of nulls that follow it. A row that has
/// a value is at the definition level `defined`.
pub(super) fn each_run<T: DataType>(
    mut reader: ColumnReaderImpl<T>,
    defined: i16,
    rows: usize,
    mut visit: impl FnMut(&[T::T], usize),
) -> Decoded<()> {
    let (mut left, mut levels, mut values) = (rows, Vec::new(), Vec::new());
    while left > 0 {
        levels.clear();
        values.clear();
        let (rows, ..) =
            reader.read_records(left.min(4_096), Some(&mut levels), None, &mut values)?;
        if rows == 0 {
            return Err("a column ends early".into());
        }
        left -= rows;
        if values.len() == rows {
            visit(&values, 0);
            continue;
        }
        let mut rest = &values[..];
        for run in levels.split_inclusive(|level| *level != defined) {
            let nulls = usize::from(run.last() != Some(&defined));
            let (present, later) = rest.split_at(run.len() - nulls);
            visit(present, nulls);
            rest = later;
        }
    }
    Ok(())
}
