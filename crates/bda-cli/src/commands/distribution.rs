//! `bda distribution`: a distribution's summary, density, tails and quantiles.

use anyhow::{Context, Result, ensure};
use bda_conjugate::{Conjugate, NormalPrior};
use bda_core::distribution::*;
use bda_core::{Summary, require};
use clap::Args;
use serde::Serialize;
use serde_json::{Map, json};

use crate::common::Common;
use crate::describe::{density_panel, sketch_of, summary_table};
use crate::failure::{quoted, usage};
use crate::output::ByName;
use crate::plot::Figure;
use crate::report::{Report, Table};
use crate::syntax::{Call, DistributionSpec};

const FAMILIES: &str = "beta(a,b), gamma(shape,rate), normal(mean,sd), student-t(df,location,scale), \
    log-normal(ln_mean,ln_sd), inverse-gamma(shape,scale), exponential(rate), lomax(shape,scale), \
    weibull(shape,scale), von-mises(mean,concentration), wrapped-cauchy(mean,concentration), \
    binomial(trials,p), poisson(rate), negative-binomial(r,p), \
    beta-binomial(trials,a,b)";

/// More panels than this would not be legible.
const MOST_PANELS: usize = 12;

/// Summarise a distribution, and evaluate its density, tails and quantiles
#[derive(Debug, Args)]
#[command(after_help = format!("Families: {FAMILIES}, and mixtures of these. dirichlet(alpha…) and \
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
            None => self.describe(&mixture(spec).with_context(context)?, common),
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

fn mixture(spec: &DistributionSpec) -> Result<Box<dyn Univariate>> {
    if let [(_, call)] = &spec.components[..] {
        return univariate(call);
    }
    let parts = spec.components.iter().map(|(weight, call)| Ok((*weight, univariate(call)?)));
    let (weights, parts): (Vec<_>, Vec<_>) = parts.collect::<Result<_>>()?;
    let is_uniform = parts.iter().all(|part| part.is_discrete() == parts[0].is_discrete());
    ensure!(is_uniform, "a mixture cannot join counts with densities");
    Ok(Box::new(Mixture::new(weights, parts)?))
}

fn univariate(call: &Call) -> Result<Box<dyn Univariate>> {
    /// Reads the arguments under these names, and passes them to the family's `new`.
    macro_rules! new {
        ($family:ident($($name:ident $(as $convert:ident)?),+)) => {{
            let [$($name),+] = call.numbers([$(stringify!($name)),+])?;
            $($(let $name = $convert($name)?;)?)+
            Box::new($family::new($($name),+)?)
        }};
    }
    Ok(match call.name.as_str() {
        "beta" => new!(Beta(a, b)),
        "gamma" => new!(Gamma(shape, rate)),
        "normal" => new!(Normal(mean, sd)),
        "student-t" => new!(StudentT(df, location, scale)),
        "log-normal" => new!(LogNormal(ln_mean, ln_sd)),
        "inverse-gamma" => new!(InverseGamma(shape, scale)),
        "exponential" => new!(Exponential(rate)),
        "lomax" => new!(Lomax(shape, scale)),
        "weibull" => new!(Weibull(shape, scale)),
        "wrapped-cauchy" => new!(WrappedCauchy(mean, concentration)),
        "von-mises" => new!(VonMises(mean, concentration)),
        "binomial" => new!(Binomial(trials as whole, p)),
        "poisson" => new!(Poisson(rate)),
        "negative-binomial" => new!(NegativeBinomial(r, p)),
        "beta-binomial" => new!(BetaBinomial(trials as whole, a, b)),
        other => return Err(usage(format!("{} is not one of {FAMILIES}", quoted(other)))),
    })
}

fn whole(trials: f64) -> Result<u64> {
    let is_whole = (0.0..=2f64.powi(53)).contains(&trials) && trials.fract() == 0.0;
    Ok(require::that(is_whole, "trials", trials, "a whole number from 0 to 2^53")? as u64)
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
