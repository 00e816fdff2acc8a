//! Cells of text, as they stand in a file.

/// Byte strings, end to end. Both lists may have spare room after the last.
#[derive(Debug, Clone)]
pub(crate) struct Cells {
    pub(super) bytes: Vec<u8>,
    /// Where each cell starts, and then where the next would.
    pub(super) bounds: Vec<usize>,
    pub(super) len: usize,
}

impl Default for Cells {
    fn default() -> Self {
        Self { bytes: Vec::new(), bounds: vec![0], len: 0 }
    }
}

impl<T: AsRef<[u8]>> FromIterator<T> for Cells {
    fn from_iter<I: IntoIterator<Item = T>>(all: I) -> Self {
        let mut cells = Self::default();
        all.into_iter().for_each(|cell| cells.push(cell.as_ref()));
        cells
    }
}

impl Cells {
    pub(crate) fn of(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut cells = Self::default();
        texts.into_iter().for_each(|text| cells.push(text.as_ref().as_bytes()));
        cells
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: usize) -> &[u8] {
        &self.bytes[self.bounds[index]..self.bounds[index + 1]]
    }

    #[inline]
    pub(crate) fn push(&mut self, cell: &[u8]) {
        let start = self.bounds[self.len];
        self.reserve(cell.len(), 1);
        self.bytes[start..start + cell.len()].copy_from_slice(cell);
        self.len += 1;
        self.bounds[self.len] = start + cell.len();
    }

    /// Makes room for so many more bytes and cells.
    #[inline]
    pub(super) fn reserve(&mut self, bytes: usize, cells: usize) {
        if self.bytes.len() < self.bounds[self.len] + bytes {
            self.bytes.resize(self.bounds[self.len] + bytes + (self.bytes.len() >> 3), 0);
        }
        if self.bounds.len() <= self.len + cells {
            self.bounds.resize(2 * (self.len + cells), 0);
        }
    }
}

/// Rows of cells as they stand in a file, with any titles, comments and blank lines.
#[derive(Debug, Default)]
pub(crate) struct Records {
    pub(crate) cells: Cells,
    pub(crate) list: Vec<Record>,
    /// In a workbook, the type of each cell. In text it is empty.
    pub(crate) types: Vec<CellType>,
}

/// What a workbook knows of a cell, besides its text.
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(not(feature = "workbook"), expect(dead_code, reason = "only a workbook has them"))]
pub(crate) enum CellType {
    Text,
    Number(f64),
    /// A formula whose value was never worked out.
    Uncalculated,
}

/// One line, unless a quoted cell spans several.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Record {
    pub(crate) line: usize,
    /// The index of its first cell, and the number of its cells.
    pub(crate) first: usize,
    pub(crate) len: usize,
    /// Whether its first cell is in quotes.
    pub(crate) is_quoted: bool,
    /// Whether a quote that was left open has swallowed the next lines.
    pub(crate) has_stray_quote: bool,
}

impl Records {
    /// The value of the cell at `index`, if it is a number by its type.
    #[inline]
    pub(crate) fn number(&self, index: usize) -> Option<f64> {
        if let CellType::Number(value) = self.types.get(index)? { Some(*value) } else { None }
    }

    /// Whether one of the records has nothing in it.
    pub(crate) fn is_blank(&self, record: &Record) -> bool {
        self.cells_of(record).all(<[u8]>::is_empty)
    }

    /// The cells of one of the records, without the spaces around them.
    pub(crate) fn cells_of(&self, record: &Record) -> impl Iterator<Item = &[u8]> + Clone {
        (record.first..record.first + record.len).map(|index| trimmed(self.cells.get(index)))
    }

    pub(crate) fn push(&mut self, line: usize, cells: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        let first = self.cells.len;
        cells.into_iter().for_each(|cell| self.cells.push(cell.as_ref()));
        self.list.push(Record { line, first, len: self.cells.len - first, ..Record::default() });
    }
}

/// `cell` without the spaces around it, or any quotes just within those.
#[inline(always)]
pub(crate) fn trimmed(cell: &[u8]) -> &[u8] {
    match cell.trim_ascii() {
        [b'"', inner @ .., b'"'] if cell[0] != b'"' => inner.trim_ascii(),
        text => text,
    }
}
