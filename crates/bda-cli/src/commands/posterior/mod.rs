//! `bda posterior`: a prior and some data give a posterior and a predictive.

mod findings;
mod prediction;

use std::path::Path;

use anyhow::{Result, ensure};
use bda_conjugate::Overdispersion;
use clap::Args;

use self::findings::Findings;
use self::prediction::Request;
use crate::common::Common;
use crate::exact::{FamilyName, Inference, ModelOptions, Sample, is_inline};
use crate::failure::{usage, warn};
use crate::input::Table;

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

    /// A CSV file, `-`, or the data themselves: SUCCESSES/TRIALS, COUNT/EXPOSURE, SYMBOL=COUNT or
    /// numbers [default: none, to describe the prior]
    #[arg(allow_negative_numbers = true)]
    data: Vec<String>,

    /// Give the probability that the parameter is above X
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    above: Option<f64>,

    /// The parameter that --above is about [default: the first]
    #[arg(long, value_name = "NAME", requires = "above")]
    parameter: Option<String>,

    #[command(flatten)]
    request: Request,
}

impl Posterior {
    pub(crate) fn run(self, common: &Common) -> Result<()> {
        ensure!(!self.above.is_some_and(f64::is_nan), usage("--above must be a number"));
        match &self.data[..] {
            [path] if !is_inline(path) => {
                let table = self.model.read(Path::new(path), None, false, common)?;
                let sample = Sample::of(self.model.family, &table, table.rows().width())?;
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
        let inference = Inference::new(&self.model, sample, table)?;
        if sample.family == FamilyName::Poisson {
            Overdispersion::within_groups(&[sample.rows()]).require_poisson().unwrap_or_else(warn);
        }
        let prediction = self.request.predict(sample, &inference, common.level)?;
        let above = match self.above {
            Some(threshold) => Some((inference.find(self.parameter.as_deref())?, threshold)),
            None => None,
        };
        let title = format!("Model: {}, on {source}", sample.family);
        let findings = Findings::new(title, table, &inference, prediction, above, common.level)?;
        common.draw(|| Ok(findings.figure()))?;
        common.present(&findings, || findings.report())
    }
}
