//! The identity of a parameter, and what people call it.

use bda_core::family::Domain;
use bda_core::report::quoted;
use bda_core::{ensure, usage};
use bda_hmm::{Chain, Hmm, Hold};

use super::{NamedHmm, Schema};
use crate::{Error, Result};

/// A parameter of a hidden Markov model, or one value in it. Everything counts from 0.
///
/// People count from 1, and write `initial`, `transitions.2` or `x.mean.2`: the block's columns,
/// the parameter, the state and any entry. See [`NamedHmm::parameter_name`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ParameterId {
    /// Its block of the emissions, or `None` if it belongs to the chain.
    pub block: Option<usize>,
    /// What its owner calls it, such as `transitions`, `mean` or `components.0.sd`.
    pub name: String,
    /// The state that it belongs to, or that its moves leave.
    pub state: Option<usize>,
    /// The place of one value in a list, or in a matrix row by row.
    pub entry: Option<usize>,
}

impl ParameterId {
    /// The parameter or value at a `path` in the model file, such as `emissions.0.states.1.mean`.
    pub fn at(path: &str) -> Self {
        let mut parts: Vec<_> = path.split('.').collect();
        let mut numbers = Vec::new();
        while let Some(number) = parts.last().and_then(|part| part.parse().ok()) {
            numbers.insert(0, number);
            parts.pop();
        }
        let mut numbers = numbers.into_iter();
        let (block, state, name) = match parts[..] {
            ["emissions"] => (numbers.next(), None, String::new()),
            ["emissions", block, "states", state, ref name @ ..] => {
                (block.parse().ok(), state.parse().ok(), name.join("."))
            }
            ["stays", "states", state, ref name @ ..] => {
                (None, state.parse().ok(), format!("stays.{}", name.join(".")))
            }
            [name @ ("initial" | "weights")] => (None, None, name.to_owned()),
            _ => (None, numbers.next(), parts.join(".")),
        };
        Self { block, name, state, entry: numbers.next() }
    }

    /// Its name after that of its `owner`, counting from 1.
    fn written(&self, owner: Option<&str>) -> String {
        let from_one = |index: usize| (index + 1).to_string();
        let name =
            self.name.split_terminator('.').map(|part| part.parse().map_or(part.into(), from_one));
        let indices = self.state.into_iter().chain(self.entry).map(from_one);
        owner.map(String::from).into_iter().chain(name).chain(indices).collect::<Vec<_>>().join(".")
    }

    /// What holds it and nothing else, given its `path` in the model file.
    fn hold(&self, path: &str) -> Hold {
        match (self.block, self.state) {
            (Some(block), state) => Hold::Emission { block, name: self.name.clone(), state },
            (None, None) => Hold::Initial,
            (None, Some(_)) => Hold::Chain(path.to_owned()),
        }
    }
}

impl Schema {
    /// The model with this `chain`, and with emissions that have these `values`: those of each block
    /// in turn, state by state, in the order of [`NamedHmm::parameters`].
    ///
    /// # Errors
    /// If there are too few values or too many, or one is outside its domain.
    pub fn hmm(&self, chain: Chain, values: &[f64]) -> Result<Hmm> {
        let blank = self.blank()?;
        let each: usize = blank.parameters().map(|(_, _, parameter)| parameter.values.len()).sum();
        let (given, states) = (values.len(), chain.states());
        ensure!(
            given == each * states,
            "there are {given} values for {states} states of {each} each"
        );
        Hmm::from_chain(chain, blank.select(&vec![0; states]).with_values(values)?)
    }
}

impl NamedHmm {
    /// What people call a parameter, such as `x.mean.2`. A fit can be told to hold it by that name.
    pub fn parameter_name(&self, id: &ParameterId) -> String {
        let block = id.block.and_then(|block| self.schema().emissions().get(block));
        id.written(block.map(|block| block.columns.join(",")).as_deref())
    }

    /// Whether `text` names the parameter `id`: in one state or all, in one component or all, and
    /// by all of its block's columns or one.
    fn is_called(&self, id: &ParameterId, text: &str) -> bool {
        let columns = id.block.map(|block| &self.schema().emissions()[block].columns);
        let mut owners = vec![columns.map(|columns| columns.join(","))];
        owners.extend(columns.into_iter().flatten().cloned().map(Some));
        let short = match id.name.as_str() {
            "initial" => "weights",
            "weights" if id.block.is_none() => "initial",
            name => name.rsplit('.').next().unwrap_or(name),
        };
        let states = if id.entry.is_some() { [id.state; 2] } else { [id.state, None] };
        let group = match id.name.as_str() {
            "rates" => "transitions",
            name if name.starts_with("stays.") => "stays",
            name => name,
        };
        let forms = [&id.name, short, group].into_iter().flat_map(|name| {
            states.map(|state| ParameterId { name: name.into(), state, ..id.clone() })
        });
        forms
            .into_iter()
            .any(|form| owners.iter().any(|owner| form.written(owner.as_deref()) == text))
    }

    /// The names in a `list`. A comma also joins the columns of a block, as in `x,y.mean`, where
    /// the last of them stands for the block.
    fn names_in<'a>(&self, list: &'a str) -> Vec<&'a str> {
        let blocks = self.schema().emissions();
        let mut columns = blocks.iter().flat_map(|block| &block.columns);
        if columns.any(|name| name.contains(',') && list.starts_with(name)) {
            return vec![list];
        }
        let parts: Vec<_> = list.split(',').map(str::trim).collect();
        let is_joined = |place: usize| {
            let begins_next =
                |name: &String| parts.get(place + 1).is_some_and(|next| next.starts_with(name));
            let mut pairs = blocks.iter().flat_map(|block| block.columns.windows(2));
            pairs.any(|pair| pair[0] == parts[place] && begins_next(&pair[1]))
        };
        (0..parts.len()).filter(|&place| !is_joined(place)).map(|place| parts[place]).collect()
    }

    /// What a fit must hold so that the parameters with these `names` keep their values. Each
    /// name may be a list, joined by commas.
    ///
    /// # Errors
    /// If a name is not one of the model's, or if the names leave part of a list free.
    pub fn holds(&self, names: &[String]) -> Result<Vec<Hold>> {
        let names: Vec<_> = names.iter().flat_map(|list| self.names_in(list)).collect();
        let mut holds = Vec::new();
        let mut is_known = vec![false; names.len()];
        let mut is_named = |id: &ParameterId| {
            let matches =
                names.iter().zip(&mut is_known).filter(|(name, _)| self.is_called(id, name));
            matches.map(|(_, is_known)| *is_known = true).count() > 0
        };
        let mut examples = Vec::new();
        for (id, parameter) in self.parameters() {
            let entry =
                |&entry: &usize| is_named(&ParameterId { entry: Some(entry), ..id.clone() });
            let (size, entries) =
                (parameter.values.len(), (0..parameter.values.len()).filter(entry).count());
            let is_whole = is_named(&id)
                || entries + usize::from(parameter.domain == Domain::Simplex) >= size.max(2)
                || entries == size;
            let name = self.parameter_name(&id);
            usage!(
                is_whole || entries == 0,
                "the values of {name} are held all together or not at all"
            );
            holds.extend(is_whole.then(|| id.hold(&parameter.name)));
            examples.extend((id.state.unwrap_or(0) == 0).then_some(name));
        }
        match is_known.iter().position(|is_known| !is_known) {
            Some(unknown) => Err(Error::Specification(format!(
                "{} is not a parameter of the model, such as {}; states count from 1",
                quoted(names[unknown]),
                examples.join(", ")
            ))),
            None => Ok(holds),
        }
    }

    /// Every parameter, with its values.
    pub fn parameters(&self) -> Vec<(ParameterId, bda_core::family::Parameter)> {
        let paths = self.hmm().by_parameter(std::iter::repeat(()));
        paths
            .iter()
            .map(|(path, _)| ParameterId::at(path))
            .zip(self.hmm().parameters(&[]))
            .collect()
    }
}
