//! `bda distribution`: a distribution's summary, density, tails and quantiles.

use anyhow::{Context, Result, ensure};
use bda_conjugate::syntax::UNIVARIATE;
use bda_conjugate::{Conjugate, NormalPrior};
use bda_core::distribution::Dirichlet;
use bda_core::{Summary, Univariate};
use clap::Args;
use serde::Serialize;
use serde_json::{Map, json};

use crate::common::Common;
use crate::failure::{quoted, usage};
use crate::output::ByName;
use crate::report::{Report, Table};
use bda_conjugate::syntax::DistributionSpec;
use bda_core::report::{sketch_of, summary_table};
use bda_model::figure::{Figure, density_panel};

/// More panels than this would not be legible.
const MOST_PANELS: usize = 12;

/// Summarise a distribution, and evaluate its density, tails and quantiles
#[derive(Debug, Args)]
#[command(after_help = format!("Families: {UNIVARIATE}, and mixtures of these. dirichlet(alpha…) and \
normal-inverse-chi2(mean,count,df,sd) are summarised one parameter at a time.

Examples:
  bda distribution 'beta(48,4)' --quantile 0.025 --cdf 0.9
  bda distribution '0.8*normal(0,1)+0.2*normal(5,2)' --plot mixture.png"))]
pub(crate) struct Distribution {
    /// The distribution, such as 'gamma(shape=3,rate=5)'
    #[arg(value_name = "DISTRIBUTION", value_parser = written)]
    written: (String, DistributionSpec),

    /// Give the log of the density, or of the probability, at X; may be repeated
    #[arg(long, value_name = "X", allow_hyphen_values = true, value_parser = point)]
    ln_pdf: Vec<f64>,

    /// Give the probability of X or less; may be repeated
    #[arg(long, value_name = "X", allow_hyphen_values = true, value_parser = point)]
    cdf: Vec<f64>,

    /// Give the probability of more than X; may be repeated
    #[arg(long, value_name = "X", allow_hyphen_values = true, value_parser = point)]
    sf: Vec<f64>,

    /// Give the least value whose cdf is P or more; may be repeated
    #[arg(long, value_name = "P", allow_hyphen_values = true, value_parser = probability)]
    quantile: Vec<f64>,
}

/// An option's name, its arguments, and the function that it asks for.
type Question<'a> = (&'static str, &'a [f64], fn(&dyn Univariate, f64) -> f64);

#[derive(Serialize)]
struct Findings<'a> {
    #[serde(flatten)]
    summary: &'a Summary,
    mode: Option<f64>,
    #[serde(flatten)]
    answers: Map<String, serde_json::Value>,
}

impl Distribution {
    pub(crate) fn run(self, common: &Common) -> Result<()> {
        let (text, spec) = &self.written;
        let context = || format!("in {}", quoted(text));
        match marginals(spec).with_context(context)? {
            Some(marginals) => self.describe_each(&marginals, common),
            None => self.describe(&spec.univariate().with_context(context)?, common),
        }
    }

    fn questions(&self) -> [Question<'_>; 4] {
        [
            ("ln_pdf", &self.ln_pdf, |of, x| of.ln_pdf(x)),
            ("cdf", &self.cdf, |of, x| of.cdf(x)),
            ("sf", &self.sf, |of, x| of.sf(x)),
            ("quantile", &self.quantile, |of, p| of.quantile(p)),
        ]
    }

    fn describe(&self, distribution: &dyn Univariate, common: &Common) -> Result<()> {
        let (title, summary) = (&self.written.0, Summary::new(distribution, common.level)?);
        let (mut answers, mut table) = (Map::new(), Table::new(["function", "at", "value"]));
        for (name, arguments, function) in self.questions() {
            let values: Vec<f64> = arguments.iter().map(|x| function(distribution, *x)).collect();
            for (x, value) in arguments.iter().zip(&values) {
                table.row([name.to_owned(), format!("{x:?}"), format!("{value:?}")]);
            }
            answers.insert(name.into(), values.into());
        }
        common.draw(|| Ok(Figure::new(title, [density_panel("value", distribution, &summary)])))?;
        common.present(&Findings { summary: &summary, mode: distribution.mode(), answers }, || {
            let mut report = Report::new(title);
            report
                .table(&summary_table("", common.level, [("value", &summary)]))
                .line(sketch_of(distribution));
            if self.has_questions() {
                report.table(&table);
            }
            report
        })
    }

    fn has_questions(&self) -> bool {
        self.questions().iter().any(|(_, arguments, _)| !arguments.is_empty())
    }

    fn describe_each<'a>(&self, marginals: &'a Marginals, common: &Common) -> Result<()> {
        if self.has_questions() {
            return Err(usage(
                "--ln-pdf, --cdf, --sf and --quantile need a distribution of one number",
            ));
        }
        let summarise = |(name, each): &'a (String, Box<dyn Univariate>)| {
            Ok((name.as_str(), Summary::new(each, common.level)?))
        };
        let summaries: Vec<_> = marginals.iter().map(summarise).collect::<Result<_>>()?;
        let panels = marginals
            .iter()
            .zip(&summaries)
            .map(|((name, each), (_, summary))| density_panel(name, each, summary));
        common.draw(|| Ok(Figure::new(&self.written.0, panels.take(MOST_PANELS))))?;
        common.present(&json!({ "parameters": ByName(summaries.clone()) }), || {
            let mut report = Report::new(&self.written.0);
            report.table(&summary_table(
                "parameter",
                common.level,
                summaries.iter().map(|(name, summary)| (name, summary)),
            ));
            report
        })
    }
}

/// The distribution of each part of a vector, after its name.
type Marginals = Vec<(String, Box<dyn Univariate>)>;

fn marginals(spec: &DistributionSpec) -> Result<Option<Marginals>> {
    let [(_, call)] = &spec.components[..] else { return Ok(None) };
    Ok(match call.name.as_str() {
        "dirichlet" => {
            let dirichlet = Dirichlet::new(call.list()?)?;
            ensure!(dirichlet.alpha().len() > 1, "a dirichlet needs two shapes or more");
            let part = |index: usize| {
                Some(((index + 1).to_string(), Box::new(dirichlet.element(index)?) as _))
            };
            (0..dirichlet.alpha().len()).map(part).collect()
        }
        "normal-inverse-chi2" => {
            let [mean, count, df, sd] = call.numbers(["mean", "count", "df", "sd"])?;
            let marginals = NormalPrior::new(mean, count, df, sd)?.marginals()?;
            ["mean", "sd"]
                .into_iter()
                .zip(marginals)
                .map(|(name, each)| Some((name.into(), each?)))
                .collect()
        }
        _ => None,
    })
}

fn written(text: &str) -> Result<(String, DistributionSpec)> {
    Ok((text.trim().to_owned(), text.parse()?))
}

fn point(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|x: &f64| !x.is_nan()).ok_or("it must be a number")
}

fn probability(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|p| (0.0..=1.0).contains(p))
        .ok_or("it must be a probability, from 0 to 1")
}
