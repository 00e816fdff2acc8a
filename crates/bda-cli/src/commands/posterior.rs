//! `bda posterior`: a prior and some data give a posterior and a predictive.

use anyhow::Result;
use bda_conjugate::named::{FamilyName, Findings, Inference, Request, Sample};
use clap::Args;
use serde::Serialize;

use crate::common::Common;
use crate::exact::{ModelOptions, is_inline, locate};
use crate::failure::warn;
use bda_data::Table;
use bda_model::figure;

/// Update a prior with data: the posterior, the predictive and the evidence, exactly
#[derive(Debug, Args)]
#[command(
    after_help = "Default priors: binomial beta(1,1); poisson gamma(0.5,0); exponential gamma(0,0);
categorical dirichlet(1); negative-binomial one scaled to the counts, or else a gamma for the mean;
the rest 1/σ². Proper priors for the rest are normal-inverse-chi2(mean,count,df,sd) and, for
regression, g-prior(g).

Examples:
  bda posterior binomial 437/980 --prior 'beta(1,1)' --above 0.485 --predict 100
  bda posterior poisson 3/2.0 --prior 'gamma(3,5)' --predict 20
  bda posterior categorical yes=727 no=583 undecided=137
  bda posterior regression longley.csv --column employed"
)]
pub(crate) struct Posterior {
    #[command(flatten)]
    model: ModelOptions,

    /// A data file, `-`, or the data themselves: SUCCESSES/TRIALS, COUNT/EXPOSURE, SYMBOL=COUNT or
    /// numbers [default: none, to describe the prior]
    #[arg(allow_negative_numbers = true)]
    data: Vec<String>,

    /// Give the probability that the parameter is above X
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    above: Option<f64>,

    /// The parameter that --above is about [default: the first]
    #[arg(long, value_name = "NAME", requires = "above")]
    parameter: Option<String>,

    /// The trials or the exposure to predict for [default: 1]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    predict: Option<f64>,

    /// For regression: the predictors' values or levels to predict at [default: their means]
    #[arg(long, value_name = "X,…", value_delimiter = ',', allow_hyphen_values = true)]
    at: Option<Vec<String>>,
}

#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    findings: &'a Findings<'a>,
    /// The rows in a file of data, and how many of its values are missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    rows: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    missing: Option<usize>,
}

impl Posterior {
    pub(crate) fn run(self, common: &Common) -> Result<()> {
        match &self.data[..] {
            [path] if !is_inline(path) => {
                let (roles, table) = self.model.read(path, None, common)?;
                let sample = roles.sample(self.model.family, &table)?;
                self.show(&sample, Some(&table), table.describe(), common)
            }
            [] => self.show(&self.model.inline(&self.data)?, None, "no data".into(), common),
            given => {
                let words: Vec<_> = given.iter().map(|each| each.trim()).collect();
                self.show(&self.model.inline(&words)?, None, words.join(" "), common)
            }
        }
    }

    fn show(
        &self,
        sample: &Sample,
        table: Option<&Table>,
        source: String,
        common: &Common,
    ) -> Result<()> {
        let Self { predict, above, .. } = *self;
        let table_of_predictors = table.filter(|_| sample.family == FamilyName::Regression);
        let at = self.at.as_ref().map(|at| {
            table_of_predictors.map_or(Ok(Vec::new()), |table| {
                anyhow::Ok(self.model.roles(None)?.design_row(table, at)?)
            })
        });
        let request =
            Request { predict, at: at.transpose()?, above, parameter: self.parameter.clone() };
        let inference =
            Inference::new(&self.model.options(), sample).map_err(|error| locate(error, table))?;
        let findings = Findings::new(&inference, sample, &request, common.level)?;
        findings.warnings.iter().for_each(warn);
        let title = format!("Model: {}, on {source}", sample.family);
        let subject = table.map_or_else(
            || self.model.family.to_string(),
            |table| format!("{}, {}", table.name(0), self.model.family),
        );
        common.draw(|| Ok(figure::posterior(&subject, &inference, &findings)))?;
        let shown = Shown {
            findings: &findings,
            rows: table.map(Table::len),
            missing: table.map(Table::missing),
        };
        common.present(&shown, || findings.report(&title))
    }
}
