//! `--fix` and `--prior` by name, for every kind of model.

use std::sync::Arc;

use bda_conjugate::syntax::DistributionSpec;
use bda_core::parameters::Restriction;
use bda_core::report::quoted;
use bda_core::usage;
use bda_hmm::Method;

use crate::{Error, Result};

/// One parameter, and all that people may call it.
pub(crate) struct Known {
    /// What the library that fits it calls it.
    pub(crate) path: String,
    /// Its names, the usual one first. A number from 1 after any of them is one of its `len` values.
    pub(crate) names: Vec<String>,
    pub(crate) len: usize,
    /// Further names, each of one value.
    pub(crate) entries: Vec<(String, usize)>,
}

/// The names of a model's parameters.
pub(crate) struct Glossary(pub(crate) Vec<Known>);

/// Whether `text` is `name`, or what is left of it with its end left off.
fn covers(text: &str, name: &str) -> bool {
    name.strip_prefix(text).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

impl Known {
    /// Its own path if `text` covers it, and otherwise that of each value that `text` covers.
    fn paths(&self, text: &str) -> Vec<String> {
        if self.names.iter().any(|name| covers(text, name)) {
            return vec![self.path.clone()];
        }
        let mut entries = Vec::from_iter(
            self.entries.iter().filter(|(name, _)| covers(text, name)).map(|each| each.1),
        );
        let number = |name: &String| {
            text.strip_prefix(name)?.strip_prefix('.')?.parse::<usize>().ok()?.checked_sub(1)
        };
        if entries.is_empty() {
            entries.extend(self.names.iter().find_map(number).filter(|entry| *entry < self.len));
        }
        entries.sort_unstable();
        entries.dedup();
        entries.into_iter().map(|entry| format!("{}.{entry}", self.path)).collect()
    }
}

impl Glossary {
    fn find(&self, text: &str) -> Vec<String> {
        self.0.iter().flat_map(|each| each.paths(text.trim())).collect()
    }

    fn paths(&self, text: &str) -> Result<Vec<String>> {
        let paths = self.find(text);
        let firsts = self.0.iter().map(|each| each.names[0].as_str());
        let mut examples = Vec::<&str>::new();
        let stem = |name: &'_ str| {
            name.trim_end_matches(|last: char| last == '.' || last.is_ascii_digit()).to_owned()
        };
        for name in firsts.filter(|_| paths.is_empty()) {
            if examples.iter().all(|known| stem(known) != stem(name)) {
                examples.push(name);
            }
        }
        usage!(
            !paths.is_empty(),
            "{} is not a parameter of the model, such as {}; numbers count from 1",
            quoted(text.trim()),
            examples.join(", ")
        );
        Ok(paths)
    }

    /// What one item of `--fix` says, if it is `NAME`, `NAME=VALUE` or `NAME=NAME`. A name may hold an equals sign.
    fn read<'a>(&self, item: &'a str) -> Option<(&'a str, Option<&'a str>)> {
        let is_known = |text: &str| !self.find(text).is_empty();
        let split = |(place, _)| {
            Some((&item[..place], Some(item[place + 1..].trim()))).filter(|each| is_known(each.0))
        };
        if is_known(item) { Some((item, None)) } else { item.rmatch_indices('=').find_map(split) }
    }

    /// The items of a `list`. A comma may also be part of a name, as in `x,y.mean` or `y.lag(x,2)`.
    fn items<'a>(&self, mut list: &'a str) -> Vec<&'a str> {
        let mut items = Vec::new();
        loop {
            let ends = list.match_indices(',').map(|(place, _)| place).chain([list.len()]);
            let is_item = |&end: &usize| {
                self.read(&list[..end]).is_some_and(|(_, other)| {
                    other.is_none_or(|other| {
                        other.parse::<f64>().is_ok() || !self.find(other).is_empty()
                    })
                })
            };
            let end = ends.rev().find(is_item).or(list.find(',')).unwrap_or(list.len());
            items.push(&list[..end]);
            match list.get(end + 1..) {
                Some(rest) => list = rest,
                None => return items,
            }
        }
    }

    /// The restrictions that the lists of `--fix` spell. A name alone needs a model to start from.
    pub(crate) fn fixed(
        &self,
        lists: &[String],
        has_start: bool,
    ) -> Result<Vec<(String, Restriction)>> {
        let mut restrictions = Vec::new();
        for item in lists.iter().flat_map(|list| self.items(list)) {
            let (name, other) =
                self.read(item).unwrap_or_else(|| (item.split('=').next().unwrap_or(item), None));
            let paths = self.paths(name)?;
            usage!(
                other.is_some() || has_start,
                "--fix {name} needs --init, which gives the value, or a value of its own, as in {name}=0.5"
            );
            let said = match other.map(|text| (text, text.parse::<f64>())) {
                None => vec![Restriction::Held],
                Some((_, Ok(value))) => vec![Restriction::At(value)],
                Some((text, Err(_))) => {
                    self.paths(text)?.into_iter().map(Restriction::TiedTo).collect()
                }
            };
            usage!(
                [1, paths.len()].contains(&said.len()),
                "in --fix {item}, the two sides name different numbers of parameters"
            );
            restrictions.extend(paths.into_iter().zip(said.into_iter().cycle()));
        }
        Ok(restrictions)
    }

    /// The restrictions that give each value that `name` covers a `prior`.
    pub(crate) fn with_prior(
        &self,
        name: &str,
        prior: &DistributionSpec,
    ) -> Result<Vec<(String, Restriction)>> {
        let paths = self.paths(name)?;
        let prior = prior.univariate().map_err(|error| {
            Error::from(error).within(&format!("the --prior on {}", quoted(name)))
        })?;
        let prior = Restriction::Prior(Arc::from(prior));
        Ok(paths.into_iter().map(|path| (path, prior.clone())).collect())
    }

    /// The usual name of the parameter or the value at a `path`.
    fn name(&self, path: &str) -> Option<String> {
        self.0.iter().find_map(|each| match path.strip_prefix(&each.path)? {
            "" => Some(each.names[0].clone()),
            rest => Some(each.value_name(rest.strip_prefix('.')?.parse().ok()?)),
        })
    }

    /// A library's `error`, with the name in place of each path that it gives in backticks.
    pub(crate) fn restate(&self, error: Error) -> Error {
        let Error::Specification(message) = &error else { return error };
        let part = |(index, text): (usize, &str)| match index % 2 {
            0 => text.to_owned(),
            _ => self.name(text).map_or_else(|| format!("`{text}`"), quoted),
        };
        Error::Specification(message.split('`').enumerate().map(part).collect())
    }
}

impl Known {
    fn value_name(&self, entry: usize) -> String {
        if self.len == 1 {
            self.names[0].clone()
        } else {
            format!("{}.{}", self.names[0], entry + 1)
        }
    }
}

/// Requires a `method` that suits the `priors` by name of a model that has no sampler.
pub(crate) fn require_method(method: Method, priors: &[(String, DistributionSpec)]) -> Result<()> {
    usage!(
        matches!(method, Method::MaximumLikelihood | Method::Map),
        "this model is fitted by --method ml or map"
    );
    usage!(priors.is_empty() || method == Method::Map, "a prior on a parameter needs --method map");
    usage!(
        !priors.is_empty() || method != Method::Map,
        "--method map needs a --prior on some parameter"
    );
    Ok(())
}
