//! The sizes past which input is refused. `docs/input.md` states them for users.

/// Bytes in one line of data, or in one record whose quotes span lines.
pub(crate) const LINE_BYTES: usize = 16 << 20;
/// Columns in a data file.
pub(crate) const FILE_COLUMNS: usize = 100_000;
/// Columns that one model uses.
pub(crate) const USED_COLUMNS: usize = 2_000;
/// Values held in memory: rows times the columns in use.
pub(crate) const VALUES: usize = 2_000_000_000;
/// Distinct symbols in one column.
pub(crate) const SYMBOLS: usize = 1_000_000;
/// Bytes in a workbook, or in Parquet that is gzipped or piped.
#[cfg(any(feature = "parquet", feature = "workbook"))]
pub(crate) const WHOLE_BYTES: u64 = 2 << 30;
