//! Parquet, a column of a row group at a time, so that only the columns in use are read.

use std::borrow::Cow;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use jiff::Timestamp;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::DataType;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescriptor;

use super::{Cells, decode};
use crate::failure::quoted;

pub(crate) struct Parquet {
    path: PathBuf,
    metadata: ParquetMetaData,
}

/// The cells of one column.
pub(crate) enum Values {
    /// NaN is a null.
    Numbers(Vec<f64>),
    /// An empty cell is a null.
    Text(Cells),
}

impl Parquet {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        let metadata =
            decode("Parquet", || Ok(ParquetMetaDataReader::new().parse_and_finish(&file)?))?;
        ensure!(metadata.num_row_groups() > 0, "it has no rows");
        Ok(Self { path: path.to_owned(), metadata })
    }

    pub(crate) fn names(&self) -> Vec<String> {
        let columns = self.metadata.file_metadata().schema_descr().columns();
        columns.iter().map(|column| column.path().string()).collect()
    }

    pub(crate) fn groups(&self) -> usize {
        self.metadata.num_row_groups()
    }

    /// The number of rows in the first `groups`.
    pub(crate) fn rows_in(&self, groups: usize) -> usize {
        let sizes = self.metadata.row_groups()[..groups].iter().map(|group| group.num_rows());
        sizes.fold(0, |sum, size| sum.saturating_add(size as usize))
    }

    /// The first `rows` of the column at `place` in a `group`. Numbers are spelt as text, unless
    /// there is `room` for them.
    pub(crate) fn column(
        &self,
        (group, place): (usize, usize),
        rows: usize,
        room: Option<Vec<f64>>,
    ) -> Result<Values> {
        let group = self.metadata.row_group(group);
        let (chunk, all) = (group.column(place), group.num_rows() as usize);
        let (column, name) = (chunk.column_descr(), quoted(chunk.column_path().string()));
        ensure!(column.max_rep_level() == 0, "column {name} holds lists, not single values");
        // Each reader has a file of its own, since clones of one would share its position.
        let file = Arc::new(File::open(&self.path)?);
        decode("Parquet", || {
            let pages = Box::new(SerializedPageReader::new(file, chunk, all, None)?);
            let reader = get_column_reader(chunk.column_descr_ptr(), pages);
            Request { column, rows, room }.read(reader)
        })
    }
}

struct Request<'a> {
    column: &'a ColumnDescriptor,
    rows: usize,
    room: Option<Vec<f64>>,
}

/// What a stored integer counts.
#[derive(Clone, Copy)]
enum Unit {
    One,
    /// 10 to the minus this power.
    Decimal(i32),
    Day,
    /// So many nanoseconds since 1970, and whether that is in UTC.
    Instant(i128, bool),
}

impl Request<'_> {
    fn read(self, reader: ColumnReader) -> Result<Values> {
        use ConvertedType::{DATE, DECIMAL, TIMESTAMP_MICROS, TIMESTAMP_MILLIS, UINT_32, UINT_64};
        let (logical, converted) = (self.column.logical_type_ref(), self.column.converted_type());
        let unit = match (logical, converted) {
            (Some(LogicalType::Timestamp(stamp)), _) => {
                let nanoseconds = match stamp.unit {
                    TimeUnit::MILLIS => 1_000_000,
                    TimeUnit::MICROS => 1_000,
                    TimeUnit::NANOS => 1,
                };
                Unit::Instant(nanoseconds, stamp.is_adjusted_to_u_t_c)
            }
            (_, TIMESTAMP_MILLIS) => Unit::Instant(1_000_000, true),
            (_, TIMESTAMP_MICROS) => Unit::Instant(1_000, true),
            (_, DATE) => Unit::Day,
            (_, DECIMAL) => Unit::Decimal(self.column.type_scale()),
            _ => Unit::One,
        };
        match reader {
            ColumnReader::BoolColumnReader(reader) => self.text(reader, |x| shown(x)),
            ColumnReader::Int32ColumnReader(reader) => self.integers(reader, unit, |x| {
                if converted == UINT_32 { x.cast_unsigned().into() } else { (*x).into() }
            }),
            ColumnReader::Int64ColumnReader(reader) => self.integers(reader, unit, |x| {
                if converted == UINT_64 { x.cast_unsigned().into() } else { (*x).into() }
            }),
            ColumnReader::Int96ColumnReader(reader) => {
                self.integers(reader, Unit::Instant(1_000, false), |x| x.to_micros().into())
            }
            ColumnReader::FloatColumnReader(reader) if self.room.is_some() => {
                self.numbers(reader, |x| (*x).into())
            }
            ColumnReader::DoubleColumnReader(reader) if self.room.is_some() => {
                self.numbers(reader, |x| *x)
            }
            ColumnReader::FloatColumnReader(reader) => self.text(reader, |x| shown(x)),
            ColumnReader::DoubleColumnReader(reader) => self.text(reader, |x| shown(x)),
            ColumnReader::ByteArrayColumnReader(reader) => {
                self.text(reader, |x| unit.spell_bytes(x.data(), logical))
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                self.text(reader, |x| unit.spell_bytes(x.data(), logical))
            }
        }
    }

    fn integers<T: DataType>(
        self,
        reader: ColumnReaderImpl<T>,
        unit: Unit,
        whole: impl Fn(&T::T) -> i128,
    ) -> Result<Values> {
        match unit {
            Unit::One if self.room.is_some() => self.numbers(reader, |x| {
                i64::try_from(whole(x)).map_or_else(|_| whole(x) as f64, |small| small as f64)
            }),
            _ => self.text(reader, |x| unit.spell(whole(x))),
        }
    }

    fn numbers<T: DataType>(
        mut self,
        reader: ColumnReaderImpl<T>,
        number: impl Fn(&T::T) -> f64,
    ) -> Result<Values> {
        let mut numbers = self.room.take().unwrap_or_default();
        numbers.clear();
        self.each_run(reader, |values, nulls| {
            numbers.extend(values.iter().map(&number));
            numbers.resize(numbers.len() + nulls, f64::NAN);
            Ok(())
        })?;
        Ok(Values::Numbers(numbers))
    }

    fn text<T: DataType>(
        &self,
        reader: ColumnReaderImpl<T>,
        text: impl Fn(&T::T) -> Result<Cow<[u8]>>,
    ) -> Result<Values> {
        let mut cells = Cells::default();
        self.each_run(reader, |values, nulls| {
            for value in values {
                cells.push(&text(value)?);
            }
            (0..nulls).for_each(|_| cells.push(b""));
            Ok(())
        })?;
        Ok(Values::Text(cells))
    }

    /// Visits each run of values, with the number of nulls that follow it.
    fn each_run<T: DataType>(
        &self,
        mut reader: ColumnReaderImpl<T>,
        mut visit: impl FnMut(&[T::T], usize) -> Result<()>,
    ) -> Result<()> {
        let (mut left, defined) = (self.rows, self.column.max_def_level());
        let (mut levels, mut values) = (Vec::new(), Vec::new());
        while left > 0 {
            levels.clear();
            values.clear();
            let (rows, ..) =
                reader.read_records(left.min(4_096), Some(&mut levels), None, &mut values)?;
            ensure!(rows > 0, "a column ends early");
            left -= rows;
            if values.len() == rows {
                visit(&values, 0)?;
                continue;
            }
            let mut rest = &values[..];
            for run in levels.split_inclusive(|level| *level != defined) {
                let nulls = usize::from(run.last() != Some(&defined));
                let (present, later) = rest.split_at(run.len() - nulls);
                visit(present, nulls)?;
                rest = later;
            }
        }
        Ok(())
    }
}

impl Unit {
    fn spell(self, count: i128) -> Result<Cow<'static, [u8]>> {
        match self {
            Self::One => shown(count),
            Self::Decimal(scale) => shown(format!("{count}e{}", -scale).parse::<f64>()?),
            Self::Day => shown(Timestamp::from_second(count as i64 * 86_400)?.strftime("%F")),
            Self::Instant(nanoseconds, is_utc) => {
                let text = Timestamp::from_nanosecond(count * nanoseconds)?.to_string();
                // Programs with no type for dates store them as midnight, in no zone.
                let local = text.trim_end_matches('Z').trim_end_matches("T00:00:00");
                shown(if is_utc { &text } else { local })
            }
        }
    }

    fn spell_bytes<'a>(
        self,
        bytes: &'a [u8],
        logical: Option<&LogicalType>,
    ) -> Result<Cow<'a, [u8]>> {
        match (self, logical) {
            (Self::Decimal(_), _) => {
                let sign = i128::from(bytes[0].cast_signed() >> 7);
                let append =
                    |whole: i128, byte: &u8| whole.checked_mul(256)?.checked_add((*byte).into());
                self.spell(
                    bytes.iter().try_fold(sign, append).ok_or(anyhow!("a decimal is too long"))?,
                )
            }
            (_, Some(LogicalType::Float16)) => Err(anyhow!("half-precision numbers are not read")),
            (_, Some(LogicalType::Uuid)) => {
                Ok(bytes.iter().flat_map(|byte| format!("{byte:02x}").into_bytes()).collect())
            }
            _ => Ok(bytes.into()),
        }
    }
}

fn shown(value: impl ToString) -> Result<Cow<'static, [u8]>> {
    Ok(value.to_string().into_bytes().into())
}
