//! Fitting a Markov chain from its specification.

use std::collections::HashMap;

use bda_conjugate::syntax::dirichlet_shapes;
use bda_core::report::{
    ByName, Report, Table, fixed, listed, number, percent, probability, quoted,
};
use bda_core::summary::central_interval;
use bda_core::usage;
use bda_hmm::markov::{self, MarkovChain};
use bda_hmm::{StandardError, Stop, Univariate};
use serde::Serialize;
use serde_json::{Value, json};

use super::{AbsorptionSummary, Candidate, Details, FittedModel, LISTED, Reported, object};
use crate::figure::{self, Figure};
use crate::{Dataset, MarkovOptions, Model, NamedMarkov, Specification};
use crate::{Estimate, Result, Sequences, Series};

/// The most transitions that the report shows.
const SHOWN: usize = 36;

/// What is reported of a Markov chain alone.
#[derive(Debug, Clone)]
pub struct MarkovDetails {
    named: NamedMarkov,
    /// The prior's shapes, as they were given.
    prior: Vec<f64>,
    level: f64,
    /// The symbols that are never left, or never seen to be.
    pub absorption: AbsorptionSummary,
}

/// What is known of one move of a Markov chain.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Transition<'a> {
    /// The symbols before it, oldest first.
    pub context: Vec<&'a str>,
    /// The symbol that it moves to.
    pub next: &'a str,
    /// How often it was seen.
    pub count: f64,
    /// Its share of the moves from its context.
    pub maximum_likelihood: f64,
    /// The posterior mean, which new data are scored by.
    pub probability: f64,
    /// The central interval of that probability, unless it is certain.
    pub central: Option<[f64; 2]>,
}

impl Transition<'_> {
    /// Its symbols, such as `dry wet → wet`.
    pub fn name(&self) -> String {
        format!("{} → {}", self.context.join(" "), self.next).trim_start().to_owned()
    }
}

impl MarkovOptions {
    pub(crate) fn fit_by_counts(
        &self,
        specification: &Specification,
        data: &Dataset,
        rows: &Sequences,
    ) -> Result<FittedModel> {
        let (column, symbols) =
            (data.columns[0].name.clone(), data.columns[0].symbols.clone().unwrap_or_default());
        let prior = self.conjugate_prior().map_or(Ok(vec![1.0]), dirichlet_shapes)?;
        let mut options = markov::Fit::new().prior(prior.clone());
        options = specification.condition_on.into_iter().fold(options, markov::Fit::condition_on);
        for name in &self.absorbing {
            let symbol = symbols.iter().position(|known| known == name);
            usage!(
                symbol.is_some(),
                "--absorbing is {}, but the symbols are {}",
                quoted(name),
                listed(&symbols)
            );
            options = symbol
                .into_iter()
                .fold(options, |options, symbol| options.absorbing(symbol as u32));
        }
        if self.only_declared_absorbing {
            options = options.only_declared_absorbing();
        }
        let fit = options.select(symbols.len(), self.order.clone().unwrap_or(1..=1), rows)?;
        let candidate = |each: &markov::Candidate| Candidate {
            n_parameters: each.n_parameters,
            ln_evidence: each.ln_evidence,
            ..Candidate::new(each.order, each.criteria)
        };
        let named = NamedMarkov { column, symbols, chain: fit.model };
        let (absorption, model) = (named.absorption(rows)?, Model::Markov(named.clone()));
        let warnings = absorption.warning().into_iter().collect();
        let details =
            Details::Markov(MarkovDetails { named, prior, level: specification.level, absorption });
        Ok(FittedModel {
            candidates: fit.candidates.iter().map(candidate).collect(),
            chosen: fit.chosen,
            warnings,
            ..FittedModel::new(model, details, Stop::Converged, data)
        })
    }
}

impl NamedMarkov {
    fn names(&self, symbols: &[u32]) -> Vec<&str> {
        symbols.iter().map(|&symbol| self.symbols[symbol as usize].as_str()).collect()
    }

    fn absorption(&self, data: &Sequences) -> Result<AbsorptionSummary> {
        let (chain, name) = (&self.chain, |context: &[u32]| self.names(context).join(" "));
        let absorbing = chain.absorbing().iter().map(|&symbol| name(&[symbol])).collect();
        let mut absorption = AbsorptionSummary { absorbing, ..AbsorptionSummary::default() };
        if !absorption.absorbing.is_empty() {
            let open = chain.contexts().filter(|(context, _)| !chain.is_absorbed(context));
            let contexts: Vec<_> = commonest(open.collect(), SHOWN)
                .into_iter()
                .take(SHOWN)
                .map(|each| each.0)
                .collect();
            let from = chain.absorption(&contexts).unwrap_or_default();
            absorption.from = contexts.iter().map(|context| name(context)).zip(from).collect();
        }
        absorption.unsupported =
            chain.unsupported_contexts(data)?.iter().map(|context| name(context)).collect();
        Ok(absorption)
    }
}

/// `contexts` as they are if there are at most so `few`, and otherwise with the commonest first.
fn commonest(mut contexts: Vec<(Vec<u32>, f64)>, few: usize) -> Vec<(Vec<u32>, f64)> {
    if contexts.len() > few {
        contexts.sort_by(|a, b| b.1.total_cmp(&a.1));
    }
    contexts
}

impl MarkovDetails {
    /// Up to `most` transitions: all of them if they are so few, or else those that were seen from
    /// the commonest contexts.
    pub fn transitions(&self, most: usize) -> Vec<Transition<'_>> {
        let NamedMarkov { chain, symbols, .. } = &self.named;
        let few = most / symbols.len();
        let lists_all = chain.contexts().len() <= few;
        let of_context = |(context, total): (Vec<u32>, f64)| {
            let mut counts = chain.successors(&context).unwrap_or_default();
            if lists_all {
                let count =
                    |next| counts.iter().find(|seen| seen.0 == next).map_or(0.0, |seen| seen.1);
                counts = (0..symbols.len() as u32).map(|next| (next, count(next))).collect();
            }
            let probabilities = chain.probabilities(&context).unwrap_or_default();
            counts.into_iter().map(move |(next, count)| {
                let posterior = chain.transition_posterior(&context, next).ok();
                Transition {
                    context: self.named.names(&context),
                    next: &symbols[next as usize],
                    count,
                    maximum_likelihood: count / total,
                    probability: probabilities[next as usize],
                    central: posterior.and_then(|beta| central_interval(&beta, self.level).ok()),
                }
            })
        };
        commonest(chain.contexts().collect(), few)
            .into_iter()
            .flat_map(of_context)
            .take(most)
            .collect()
    }

    /// The long-run share of each symbol: under the observed frequencies, or once absorbed.
    fn stationary(&self) -> Result<Option<Vec<f64>>> {
        let chain: &MarkovChain = &self.named.chain;
        if self.absorption.absorbing.is_empty() {
            chain.maximum_likelihood().stationary()
        } else {
            chain.stationary()
        }
    }
}

impl Reported for MarkovDetails {
    fn size_name(&self) -> &'static str {
        "order"
    }

    fn remarks(&self, _: Stop) -> Vec<String> {
        let shapes: Vec<_> = self.prior.iter().copied().map(number).collect();
        vec![format!(
            "Prior: dirichlet({}) in each context, for intervals and for new data",
            shapes.join(",")
        )]
    }

    /// The posterior of each move, which is named by the numbers of its context's symbols and its own.
    fn estimates(&self, most: usize) -> Vec<Estimate> {
        const MOST_CELLS: usize = 10_000_000;
        let NamedMarkov { chain, symbols, .. } = &self.named;
        let places: HashMap<_, _> = symbols.iter().map(String::as_str).zip(0..).collect();
        let estimate = |each: Transition| {
            let context = Vec::from_iter(each.context.iter().map(|symbol| places[symbol]));
            let next = places[each.next];
            let numbers =
                context.iter().chain([&next]).map(|symbol: &u32| format!(".{}", symbol + 1));
            let mut row = Estimate::new(
                format!("transitions{}", numbers.collect::<String>()),
                each.probability,
            );
            row.standard_error = chain
                .transition_posterior(&context, next)
                .ok()
                .and_then(|beta| beta.sd())
                .map(StandardError::Value);
            row.interval = each.central;
            row
        };
        self.transitions(most.min(MOST_CELLS)).into_iter().map(estimate).collect()
    }

    fn add_tables(&self, report: &mut Report) {
        let (transitions, central) =
            (self.transitions(SHOWN), format!("{} central", percent(self.level)));
        let mut table = Table::new(["", "count", "share", "posterior mean", &central]);
        for each in &transitions {
            let central =
                each.central.map(|[low, high]| format!("[{}, {}]", fixed(low, 4), fixed(high, 4)));
            let figures = [
                number(each.count),
                probability(each.maximum_likelihood),
                probability(each.probability),
            ];
            table.row([each.name()].into_iter().chain(figures).chain(central));
        }
        for context in self.absorption.unsupported.iter().take(AbsorptionSummary::SHOWN) {
            table.row([&format!("{context} →"), "0", "no data", "the prior"]);
        }
        let is_cut = self.named.chain.contexts().len() * self.named.symbols.len() > SHOWN;
        let is_cut = is_cut && transitions.len() == SHOWN;
        report.captioned(
            if is_cut { "Transitions from the commonest contexts" } else { "Transitions" },
            &table,
        );
        if !self.absorption.absorbing.is_empty() {
            return self.absorption.add_to(report, "steps");
        }
        match self.stationary() {
            Ok(Some(shares)) => {
                let mut table = Table::new(["symbol", "share"]);
                for (symbol, share) in self.named.symbols.iter().zip(shares).take(SHOWN) {
                    table.row([symbol, &probability(share)]);
                }
                report.captioned("Stationary distribution", &table)
            }
            Ok(None) => report.line(
                "The stationary distribution is not unique: some contexts never lead to others.",
            ),
            Err(_) => report,
        };
    }

    fn figure(&self, _: &Model, _: &Series, level: f64) -> Result<Figure> {
        Ok(figure::transitions(&self.transitions(SHOWN), level))
    }

    fn to_json(&self) -> Result<Value> {
        let shares =
            self.stationary().ok().flatten().map(|shares| ByName::new(&self.named.symbols, shares));
        let mut json = object(json!({ "stationary": shares }));
        json.extend(self.absorption.to_json());
        json.insert("transitions".into(), json!(self.transitions(LISTED)));
        Ok(json.into())
    }
}
