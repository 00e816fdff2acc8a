//! Parquet, a column of a row group at a time, so that only the columns in use are read.

mod column;
mod dictionary;
mod schema;

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bda_core::report::quoted;
use bytes::Bytes;
use parquet::basic::Type;
use parquet::column::page::PageReader;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::file::statistics::Statistics;
use percent_encoding::percent_decode_str;
use walkdir::WalkDir;

use self::column::Request;
use self::schema::Declared;
use super::decode::{Decoded, decode};
use crate::error::{Result, Within, bail, ensure, foreign};
use crate::layout::natural_order;
use crate::{Columns, Values};

/// No smaller number is taken for a date.
const LEAST_DATE: i64 = 180_001;

/// One file, or the files of a folder one after another.
pub(super) struct Parquet {
    parts: Vec<Part>,
    /// The columns of the first part, and then the keys of its folders.
    names: Vec<String>,
    /// The row groups that have rows.
    groups: Vec<Group>,
}

struct Group {
    part: usize,
    index: usize,
    /// The number of rows up to its end.
    end: usize,
}

struct Part {
    storage: Storage,
    metadata: ParquetMetaData,
    names: Vec<String>,
    /// What the program that wrote it knew of each column.
    declared: Vec<Declared>,
    /// The `key=value` folders that it is in.
    keys: Vec<(String, String)>,
}

enum Storage {
    /// Each reader opens the file itself, since clones of one handle would share its position.
    File(PathBuf),
    Memory(Bytes),
}

impl Part {
    fn open(storage: Storage, keys: Vec<(String, String)>) -> Result<Self> {
        let reader = ParquetMetaDataReader::new();
        let metadata = match &storage {
            Storage::File(path) => {
                let file = File::open(path).map_err(foreign)?;
                decode("Parquet", || Ok(reader.parse_and_finish(&file)?))?
            }
            Storage::Memory(bytes) => decode("Parquet", || Ok(reader.parse_and_finish(bytes)?))?,
        };
        let columns = metadata.file_metadata().schema_descr().columns();
        let names = Vec::from_iter(columns.iter().map(|column| column.path().string()));
        let declared = decode("Parquet", || Declared::of(metadata.file_metadata(), &names))?;
        Ok(Self { storage, metadata, names, declared, keys })
    }

    fn pages(&self, group: usize, place: usize) -> Decoded<Box<dyn PageReader>> {
        let group = self.metadata.row_group(group);
        let (chunk, rows) = (group.column(place), group.num_rows() as usize);
        Ok(match &self.storage {
            Storage::File(path) => {
                Box::new(SerializedPageReader::new(Arc::new(File::open(path)?), chunk, rows, None)?)
            }
            Storage::Memory(bytes) => {
                Box::new(SerializedPageReader::new(Arc::new(bytes.clone()), chunk, rows, None)?)
            }
        })
    }

    fn has(&self, name: &String) -> bool {
        self.names.contains(name) || self.keys.iter().any(|(key, _)| key == name)
    }
}

impl Parquet {
    pub(super) fn file(path: &Path) -> Result<Self> {
        Self::of(vec![Part::open(Storage::File(path.into()), Vec::new())?])
    }

    pub(super) fn in_memory(bytes: Vec<u8>) -> Result<Self> {
        Self::of(vec![Part::open(Storage::Memory(bytes.into()), Vec::new())?])
    }

    /// The files within `folder`, in the natural order of their paths. Names that start with `_` or `.`
    /// are a writer's notes.
    pub(super) fn folder(folder: &Path) -> Result<Self> {
        if folder.join("_delta_log").exists() {
            bail!(
                "it is a Delta table, whose folder also holds deleted rows: save it as plain Parquet"
            );
        }
        let walk = WalkDir::new(folder).min_depth(1).follow_links(true).sort_by(|a, b| {
            natural_order(&a.file_name().to_string_lossy(), &b.file_name().to_string_lossy())
        });
        let is_data = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            !name.starts_with(['_', '.']) || name.contains('=')
        };
        let mut parts = Vec::new();
        for entry in walk.into_iter().filter_entry(is_data) {
            let path = entry.map_err(foreign)?.into_path();
            let within = path.strip_prefix(folder).map_err(foreign)?;
            if path.is_file() {
                let mut mark = [0; 4];
                let read = File::open(&path)
                    .and_then(|mut file| std::io::Read::read_exact(&mut file, &mut mark));
                ensure!(
                    read.is_ok() && mark == *b"PAR1",
                    "a folder must hold only Parquet files, and {} is not one",
                    within.display()
                );
                let part = Part::open(Storage::File(path.clone()), keys_of(within));
                parts.push(part.within(|| within.display().to_string())?);
            }
        }
        ensure!(!parts.is_empty(), "it is a folder with no Parquet files");
        Self::of(parts)
    }

    fn of(parts: Vec<Part>) -> Result<Self> {
        let (mut names, mut groups, mut end) = (parts[0].names.clone(), Vec::new(), 0_usize);
        let keys = parts[0].keys.iter().map(|(key, _)| key);
        names.extend(keys.filter(|key| !parts[0].names.contains(key)).cloned());
        for (part, each) in parts.iter().enumerate() {
            for (index, group) in each.metadata.row_groups().iter().enumerate() {
                end = end.saturating_add(group.num_rows() as usize);
                groups.extend((group.num_rows() > 0).then_some(Group { part, index, end }));
            }
        }
        ensure!(!groups.is_empty(), "it has no rows");
        Ok(Self { parts, names, groups })
    }

    fn group_at(&self, row: usize) -> &Group {
        &self.groups[self.groups.partition_point(|group| group.end <= row)]
    }

    /// The `rows` must begin a row group.
    fn read(&self, place: usize, rows: Range<usize>, room: Option<Vec<f64>>) -> Result<Values> {
        let (group, name) = (self.group_at(rows.start), &self.names[place]);
        let part = &self.parts[group.part];
        if let Storage::File(path) = &part.storage {
            ensure!(part.has(name), "{} has no column {}", path.display(), quoted(name));
        }
        let same_place = (part.names.get(place) == Some(name)).then_some(place);
        let Some(place) = same_place.or_else(|| part.names.iter().position(|each| each == name))
        else {
            let values = part.keys.iter().filter(|(key, _)| key == name).map(|(_, value)| value);
            return Ok(Values::dictionary(vec![0; rows.len()], values));
        };
        let column = part.metadata.row_group(group.index).column(place).column_descr_ptr();
        ensure!(
            column.max_rep_level() == 0,
            "column {} holds lists, not single values",
            quoted(name)
        );
        let request = Request { column, declared: &part.declared[place], rows: rows.len(), room };
        decode("Parquet", || request.read(&|| part.pages(group.index, place)))
    }
}

/// The `key=value` folders in a `path`, as Hive writes them.
fn keys_of(path: &Path) -> Vec<(String, String)> {
    let decoded = |text| {
        percent_decode_str(text).decode_utf8_lossy().replace("__HIVE_DEFAULT_PARTITION__", "")
    };
    let folders = path.parent().into_iter().flatten();
    let pairs = folders.filter_map(|folder| folder.to_str()?.split_once('='));
    pairs.map(|(key, value)| (decoded(key), decoded(value))).collect()
}

impl Columns for Parquet {
    fn names(&self) -> Vec<String> {
        self.names.clone()
    }

    fn rows(&self) -> usize {
        self.groups.last().map_or(0, |group| group.end)
    }

    fn values(&self, place: usize, rows: Range<usize>) -> Result<Values> {
        self.read(place, rows, None)
    }

    fn index(&self) -> Vec<usize> {
        let declared = &self.parts[0].declared;
        (0..declared.len()).filter(|place| declared[*place].is_index).collect()
    }

    fn has_plain_numbers(&self, place: usize) -> bool {
        let Group { part, index, .. } = self.groups[0];
        let Some(chunk) = self.parts[0]
            .metadata
            .row_groups()
            .get(index)
            .filter(|_| part == 0)
            .and_then(|group| group.columns().get(place))
        else {
            return false;
        };
        let is_bare = chunk.column_descr().logical_type_ref().is_none()
            && self.parts[0].declared[place].is_bare();
        let least = match chunk.statistics() {
            Some(Statistics::Int32(range)) => range.min_opt().map(|least| i64::from(*least)),
            Some(Statistics::Int64(range)) => range.min_opt().copied(),
            _ => None,
        };
        is_bare
            && (matches!(chunk.column_type(), Type::FLOAT | Type::DOUBLE)
                || least.is_some_and(|least| least < LEAST_DATE))
    }

    fn block_end(&self, start: usize) -> usize {
        self.group_at(start).end
    }

    fn numbers(&self, place: usize, rows: Range<usize>, room: Vec<f64>) -> Result<Values> {
        self.read(place, rows, Some(room))
    }
}
