//! Symbols, and the indices that stand for them.

use std::borrow::Cow;
use std::cmp::Ordering;

use foldhash::HashMap;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::cell;
use crate::syntax::is_formula;

/// Symbols with their indices.
#[derive(Debug, Clone, Default)]
pub(super) struct Symbols {
    names: Vec<String>,
    indices: HashMap<String, usize>,
}

impl Symbols {
    /// The symbols of a model, in its order.
    pub(super) fn known(names: &[String]) -> Self {
        Self { names: names.to_vec(), indices: names.iter().cloned().zip(0..).collect() }
    }

    pub(super) fn names(&self) -> &[String] {
        &self.names
    }

    /// The index of `name`, which is added if it is new.
    pub(super) fn intern(&mut self, name: &str) -> usize {
        self.indices.get(name).copied().unwrap_or_else(|| {
            self.indices.insert(name.to_owned(), self.names.len());
            self.names.push(name.to_owned());
            self.names.len() - 1
        })
    }

    /// The index of the symbol that `text` spells, perhaps in another way than the model does.
    pub(super) fn find(&self, text: &str) -> Option<usize> {
        let standard = standard_spelling(text);
        let exact = self.indices.get(text).or_else(|| self.indices.get(&*standard)).copied();
        if exact.is_some() || cell::is_missing_symbol(text) {
            return exact;
        }
        let truth = self.are_truths().then(|| outcome(text)).flatten();
        let lower = standard.to_lowercase();
        let mut alike = (0..self.names.len()).filter(|index| {
            let name = &self.names[*index];
            truth.is_some() && outcome(name) == truth || name.to_lowercase() == lower
        });
        alike.next().filter(|_| alike.next().is_none())
    }

    /// Whether every symbol is a way to write true or false. Single letters may be anything.
    fn are_truths(&self) -> bool {
        self.names.iter().all(|name| outcome(name).is_some())
    }

    /// The symbols in natural order, with spellings of one truth merged, and the new index of each.
    pub(super) fn sorted(&self) -> (Vec<String>, Vec<usize>) {
        let mut order: Vec<_> = (0..self.names.len()).collect();
        order.sort_by(|a, b| natural_order(&self.names[*a], &self.names[*b]));
        let merges = self.are_truths();
        let (mut names, mut places) = (Vec::<String>::new(), vec![0; order.len()]);
        for index in order {
            let name = &self.names[index];
            let same = merges.then(|| names.iter().position(|each| outcome(each) == outcome(name)));
            places[index] = same.flatten().unwrap_or_else(|| {
                names.push(name.clone());
                names.len() - 1
            });
        }
        (names, places)
    }
}

fn outcome(text: &str) -> Option<bool> {
    match text {
        "0" | "1" => Some(text == "1"),
        _ => cell::truth(text).filter(|_| text.len() > 1),
    }
}

/// One spelling for text that reads the same: `2.0` is `2`, accents are composed, and the
/// apostrophe that guards a formula is dropped.
pub(super) fn standard_spelling(text: &str) -> Cow<'_, str> {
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

/// Two of `names` that differ only in case or in a full stop, and so may be one symbol mistyped.
pub(super) fn lookalikes(names: &[String]) -> Option<(&str, &str)> {
    let mut seen = HashMap::default();
    names.iter().filter(|name| name.chars().nth(1).is_some()).find_map(|name| {
        let plain = name.trim_end_matches('.').nfkc().flat_map(char::to_lowercase);
        seen.insert(plain.collect::<String>(), name).map(|other| (other.as_str(), name.as_str()))
    })
}

/// Sorts numbers by value and before text, and `a2` before `a10`.
fn natural_order(a: &str, b: &str) -> Ordering {
    fn runs(name: &str) -> impl Iterator<Item = (usize, &[u8])> {
        let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run))
    }
    let value = |name: &str| cell::plain_number(name.as_bytes()).unwrap_or(f64::INFINITY);
    value(a).total_cmp(&value(b)).then_with(|| runs(a).cmp(runs(b)))
}
