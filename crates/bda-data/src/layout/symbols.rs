//! Symbols and labels, and the indices that stand for them.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::value::{self, Among};

/// A list of strings, such as the time of each row or the name of each sequence.
#[derive(Debug, Clone, Default)]
pub struct Labels {
    text: String,
    ends: Vec<usize>,
}

impl Labels {
    /// The number of labels.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// One label. Panics if there is no such label.
    #[inline]
    pub fn get(&self, index: usize) -> &str {
        &self.text[self.start(index)..self.ends[index]]
    }

    /// The labels in order.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|index| self.get(index))
    }

    #[inline]
    fn last(&self) -> Option<&str> {
        self.len().checked_sub(1).map(|last| self.get(last))
    }

    /// Adds one more.
    #[inline]
    pub fn push(&mut self, label: &str) {
        self.text.push_str(label);
        self.ends.push(self.text.len());
    }

    pub(crate) fn append(&mut self, other: &Self) {
        self.ends.extend(other.ends.iter().map(|end| self.text.len() + end));
        self.text.push_str(&other.text);
    }

    /// Keeps just the first so many.
    #[doc(hidden)]
    pub fn truncate(&mut self, len: usize) {
        self.text.truncate(self.start(len));
        self.ends.truncate(len);
    }

    #[inline]
    fn start(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |before| self.ends[before])
    }
}

/// Distinct names with their indices: the symbols of a column, or the names of sequences.
#[derive(Debug, Clone, Default)]
pub(crate) struct Symbols {
    names: Labels,
    /// It stays empty while each name comes after the one before, since those cannot repeat. That
    /// spares hashing a million numbered sequences.
    indices: HashTable<u32>,
    hasher: RandomState,
}

impl Symbols {
    /// The symbols of a model, in its order.
    pub(crate) fn known(names: &[String]) -> Self {
        let mut symbols = Self::default();
        names.iter().for_each(|name| symbols.names.push(name));
        symbols.hash_new_names();
        symbols
    }

    pub(crate) fn names(&self) -> &Labels {
        &self.names
    }

    /// The index of `name`, which is added if it is new.
    pub(crate) fn intern(&mut self, name: &str) -> usize {
        if self.indices.is_empty() {
            match self.names.last().map(|last| (last.len(), last).cmp(&(name.len(), name))) {
                None | Some(Ordering::Less) => return self.add(name),
                Some(Ordering::Equal) => return self.names.len() - 1,
                Some(Ordering::Greater) => {}
            }
        }
        self.hash_new_names();
        self.index_of(name).unwrap_or_else(|| self.add(name))
    }

    fn add(&mut self, name: &str) -> usize {
        self.names.push(name);
        self.names.len() - 1
    }

    fn hash_new_names(&mut self) {
        let hash = |index: &u32| self.hasher.hash_one(self.names.get(*index as usize));
        for index in self.indices.len() as u32..self.names.len() as u32 {
            self.indices.insert_unique(hash(&index), index, hash);
        }
    }

    fn index_of(&self, name: &str) -> Option<usize> {
        let is_it = |index: &u32| self.names.get(*index as usize) == name;
        self.indices.find(self.hasher.hash_one(name), is_it).map(|index| *index as usize)
    }

    /// The index of the known symbol that `text` spells, perhaps in another way than the model.
    pub(crate) fn find(&self, text: &str) -> Option<usize> {
        let standard = standard_spelling(text);
        let exact = self.index_of(text).or_else(|| self.index_of(&standard));
        if exact.is_some() || value::is_missing(text, Among::Symbols) {
            return exact;
        }
        let truth = self.are_truths().then(|| outcome(text)).flatten();
        let number = value::plain_number(text.as_bytes());
        let lower = standard.to_lowercase();
        let mut alike = (0..self.names.len()).filter(|index| {
            let name = self.names.get(*index);
            truth.is_some() && outcome(name) == truth
                || number.is_some() && value::plain_number(name.as_bytes()) == number
                || name.to_lowercase() == lower
        });
        alike.next().filter(|_| alike.next().is_none())
    }

    /// Whether every symbol is a way to write true or false. Single letters may be anything.
    fn are_truths(&self) -> bool {
        self.names.iter().all(|name| outcome(name).is_some())
    }

    /// The symbols in any `declared` order, and the new index of each. Otherwise they stay as they came if
    /// they `are_names`, and else take their natural order, with spellings of one truth merged.
    pub(crate) fn sorted(&self, declared: &Labels, are_names: bool) -> (Vec<String>, Vec<usize>) {
        let mut order: Vec<_> = self.names.iter().enumerate().collect();
        if !are_names {
            order.sort_by(|a, b| natural_order(a.1, b.1));
        }
        if !declared.is_empty() {
            let ranks: HashMap<_, _> = declared.iter().zip(0..).collect();
            order.sort_by_key(|(_, name)| ranks.get(name).copied().unwrap_or(usize::MAX));
        }
        let merges = !are_names && self.are_truths();
        let (mut names, mut places) = (Vec::<String>::new(), vec![0; order.len()]);
        for (index, name) in order {
            let same = merges.then(|| names.iter().position(|each| outcome(each) == outcome(name)));
            places[index] = same.flatten().unwrap_or_else(|| {
                names.push(name.to_owned());
                names.len() - 1
            });
        }
        (names, places)
    }
}

/// Replaces each symbol's index with its entry in `places`. Numbers have no places.
pub(crate) fn renumber(values: &mut [f64], places: &[usize]) {
    if places.iter().enumerate().any(|(index, place)| index != *place) {
        for value in values.iter_mut().filter(|value| !value.is_nan()) {
            *value = f64::from(places[*value as u32 as usize] as u32);
        }
    }
}

fn outcome(text: &str) -> Option<bool> {
    match text {
        "0" | "1" => Some(text == "1"),
        _ => value::truth(text).filter(|_| text.len() > 1),
    }
}

/// One spelling for text that reads the same: `2.0` is `2`, accents are composed, and the
/// apostrophe that guards a formula is dropped.
pub(crate) fn standard_spelling(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return text.into();
    }
    let text = text.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(text);
    match text.split_once('.') {
        Some((whole, "0" | "00" | "000")) if whole.parse::<i64>().is_ok() => whole.into(),
        _ if text.is_ascii() || is_nfc(text) => text.into(),
        _ => text.nfc().collect::<String>().into(),
    }
}

/// Whether a spreadsheet would take `text` for a formula.
pub fn is_formula(text: &str) -> bool {
    text.len() > 1
        && text.starts_with(['=', '+', '-', '@', '\t', '\r'])
        && !text.parse().is_ok_and(f64::is_finite)
}

/// Two of `names` that differ only in case or in a full stop, and so may be one symbol mistyped.
pub(crate) fn lookalikes(names: &[String]) -> Option<(&str, &str)> {
    let mut seen = HashMap::default();
    names.iter().filter(|name| name.chars().nth(1).is_some()).find_map(|name| {
        let plain = name.trim_end_matches('.').nfkc().flat_map(char::to_lowercase);
        seen.insert(plain.collect::<String>(), name).map(|other| (other.as_str(), name.as_str()))
    })
}

/// Sorts numbers by value and before text, and `a2` before `a10`.
pub(crate) fn natural_order(a: &str, b: &str) -> Ordering {
    fn runs(name: &str) -> impl Iterator<Item = (usize, &[u8])> {
        let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run))
    }
    let size = |name: &str| value::plain_number(name.as_bytes()).unwrap_or(f64::INFINITY);
    size(a).total_cmp(&size(b)).then_with(|| runs(a).cmp(runs(b)))
}
