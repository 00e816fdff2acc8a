//! `bda fit markov`.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use anyhow::Result;
use bda_core::summary::central_interval;
use bda_hmm::Stop;
use bda_hmm::markov::{Fit, MAX_ORDER, MarkovChain};
use bda_hmm::model::{Model, NamedMarkov};
use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::outcome::{Candidate, Outcome};
use super::source::Source;
use crate::common::Common;
use crate::failure::usage;
use crate::input::Kind;
use crate::output::ByName;
use crate::plot::{Figure, Mark, Panel};
use crate::priors;
use crate::report::{Report, Table, fixed, number, percent, probability};
use crate::series::pictures::ticks;
use crate::syntax::{DistributionSpec, sizes};

/// The most transitions that the JSON lists, and that the report and the picture show.
const LISTED: usize = 10_000;
const SHOWN: usize = 36;

/// Fit a Markov chain of any order to a column of symbols
#[derive(Debug, Args)]
#[command(after_help = "Example:
  bda fit markov weather.csv --column wind --order 0..3")]
pub(super) struct FitMarkov {
    #[command(flatten)]
    source: Source,

    /// How many symbols before it each depends on, or a range to choose from by the evidence
    #[arg(long, value_name = "M", default_value = "1", value_parser = sizes(0, MAX_ORDER))]
    order: RangeInclusive<usize>,

    /// The prior in every context, such as 'dirichlet(0.5)'
    #[arg(long, value_name = "DISTRIBUTION", value_parser = prior)]
    prior: Option<DistributionSpec>,
}

/// Takes the prior as `bda fit hmm` does, too.
fn prior(text: &str) -> Result<DistributionSpec> {
    text.strip_prefix("transitions=").unwrap_or(text).parse()
}

#[derive(Serialize)]
struct Transition<'a> {
    context: Vec<&'a str>,
    next: &'a str,
    count: f64,
    maximum_likelihood: f64,
    /// The posterior mean, which new data are scored by.
    probability: f64,
    central: Option<[f64; 2]>,
}

impl FitMarkov {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        if self.source.columns.iter().map(|spec| spec.names.len()).sum::<usize>() > 1 {
            return Err(usage("a Markov chain describes one --column"));
        }
        let (mut columns, series) = self.source.load(common, "categorical", &Kind::Symbol)?;
        let symbols = series.table.symbols(0).unwrap_or_default();
        let prior = self.prior.as_ref().map_or(Ok(vec![1.0]), priors::dirichlet_shapes)?;
        let options = self.source.condition_on.into_iter().fold(Fit::new(), Fit::condition_on);
        let options = options.prior(prior.clone());
        let fit = series.run(|data| options.select(symbols.len(), self.order.clone(), data))?;
        let transitions = transitions(
            &fit.model,
            symbols,
            if common.json { LISTED } else { SHOWN + 1 },
            common.level,
        )?;
        common.draw(|| Ok(figure(&transitions, common.level)))?;

        // `None` if the chain is too large to solve, and `Some(None)` if there is no one answer.
        let stationary = fit.model.maximum_likelihood().stationary().ok();
        let candidate = |each: &bda_hmm::markov::Candidate| Candidate {
            n_parameters: each.n_parameters,
            evidence: each.ln_evidence.map(|evidence| ("ln_evidence", evidence)),
            ..Candidate::new(each.order, each.criteria)
        };
        let prior: Vec<_> = prior.into_iter().map(number).collect();
        let shares = stationary.clone().flatten().map(|shares| ByName::new(symbols, shares));
        let outcome = Outcome {
            data: &series.table,
            method: "maximum likelihood",
            size_name: "order",
            candidates: fit.candidates.iter().map(candidate).collect(),
            chosen: fit.chosen,
            remarks: vec![format!(
                "Prior: dirichlet({}) in each context, for intervals and for new data",
                prior.join(",")
            )],
            details: json!({"stop": Stop::Converged, "stationary": shares, "transitions": transitions}),
            model: Model::Markov(NamedMarkov {
                column: columns.remove(0),
                symbols: symbols.to_vec(),
                chain: fit.model,
            }),
        };
        outcome.deliver(common, |report| {
            describe_transitions(report, &transitions, common.level);
            stationary.into_iter().for_each(|shares| describe_long_run(report, symbols, shares));
        })
    }
}

/// Up to `most` transitions: all of them if they are so few, or else those seen from the commonest
/// contexts.
fn transitions<'a>(
    chain: &MarkovChain,
    symbols: &'a [String],
    most: usize,
    level: f64,
) -> Result<Vec<Transition<'a>>> {
    let mut contexts: Vec<_> = chain.contexts().collect();
    let lists_all = contexts.len() * symbols.len() < most;
    if !lists_all {
        contexts.sort_by_key(|(_, count)| Reverse(*count as u64));
    }
    let mut listed = Vec::new();
    for (context, total) in contexts {
        let (mut counts, probabilities) =
            (chain.successors(&context)?, chain.probabilities(&context)?);
        if lists_all {
            let count = |next| {
                counts.iter().find(|(seen, _)| *seen == next).map_or(0.0, |(_, count)| *count)
            };
            counts = (0..symbols.len() as u32).map(|next| (next, count(next))).collect();
        }
        for (next, count) in counts {
            if listed.len() == most {
                return Ok(listed);
            }
            let posterior = chain.transition_posterior(&context, next).ok();
            listed.push(Transition {
                context: context.iter().map(|symbol| symbols[*symbol as usize].as_str()).collect(),
                next: &symbols[next as usize],
                count,
                maximum_likelihood: count / total,
                probability: probabilities[next as usize],
                central: posterior.map(|beta| central_interval(&beta, level)).transpose()?,
            });
        }
    }
    Ok(listed)
}

impl Transition<'_> {
    fn name(&self) -> String {
        format!("{} → {}", self.context.join(" "), self.next).trim_start().to_owned()
    }
}

fn describe_transitions(report: &mut Report, transitions: &[Transition], level: f64) {
    let central = format!("{} central", percent(level));
    let mut table = Table::new(["", "count", "share", "posterior mean", &central]);
    for each in transitions.iter().take(SHOWN) {
        let central =
            each.central.map(|[low, high]| format!("[{}, {}]", fixed(low, 4), fixed(high, 4)));
        let figures = [
            number(each.count),
            probability(each.maximum_likelihood),
            probability(each.probability),
        ];
        table.row([each.name()].into_iter().chain(figures).chain(central));
    }
    let is_cut = transitions.len() > SHOWN;
    report.captioned(
        if is_cut { "Transitions from the commonest contexts" } else { "Transitions" },
        &table,
    );
}

fn describe_long_run(report: &mut Report, symbols: &[String], shares: Option<Vec<f64>>) {
    let Some(shares) = shares else {
        report
            .line("The stationary distribution is not unique: some contexts never lead to others.");
        return;
    };
    let mut table = Table::new(["symbol", "share"]);
    for (symbol, share) in symbols.iter().zip(shares).take(SHOWN) {
        table.row([symbol, &probability(share)]);
    }
    report.captioned("Stationary distribution", &table);
}

fn figure(transitions: &[Transition], level: f64) -> Figure {
    let shown = || {
        transitions.iter().take(SHOWN).rev().enumerate().map(|(place, each)| (place as f64, each))
    };
    let names: Vec<_> = shown().map(|(_, each)| each.name()).collect();
    let intervals = shown().filter_map(|(y, each)| each.central.map(|[low, high]| (y, low, high)));
    let panel = Panel::new("probability", "transition")
        .x_range(0.0, 1.0)
        .y_range(-0.5, names.len() as f64 - 0.5)
        .y_ticks(ticks(&names))
        .height((names.len() as f64 / 20.0).max(0.5))
        .mark(Mark::intervals(intervals).label(format!("{} interval", percent(level))))
        .mark(Mark::points(shown().map(|(y, each)| (each.probability, y))).label("posterior mean"));
    Figure::new("Transition probabilities", [panel])
}
