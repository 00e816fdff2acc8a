//! `bda changepoints`: where a series changes.

mod findings;
mod picture;

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use bda_conjugate::Overdispersion;
use bda_conjugate::known::KnownSd;
use bda_conjugate::prelude::*;
use bda_core::Family;
use bda_core::distribution::{Categorical, MultivariateNormal};
use bda_core::family::Regression;
use bda_hmm::Sequences;
use bda_hmm::changepoint::{ChangePoints, Segmentation};
use clap::Args;
use serde::Serialize;

use self::findings::{Findings, Found};
use crate::common::{Common, count};
use crate::exact::{Belief, FamilyName, ModelOptions, Sample};
use crate::failure::{usage, warn};
use crate::input::Table;
use crate::priors::{self, Written};

/// The most parameters that a segment may have. Each row copies them all.
const MOST_PARAMETERS: usize = 2_000;

/// Find where a series changes: the most probable segments, and the probability of each change
#[derive(Debug, Args)]
#[command(
    after_help = "Each segment draws its parameters from the prior, which must be proper. The default is weak, and
scaled to the data; under it a wild value is set aside as an outlier.

Examples:
  bda changepoints normal nile.csv --column volume --time year --plot nile.png
  bda changepoints poisson counts.csv --prior 'gamma(1,1)' --expected-length 50"
)]
pub(crate) struct Changepoints {
    #[command(flatten)]
    model: ModelOptions,

    /// A CSV file, or `-` for standard input
    data: PathBuf,

    /// The rows in a segment, on average and before seeing the data
    #[arg(long, default_value_t = 100.0, value_name = "ROWS", allow_negative_numbers = true)]
    expected_length: f64,

    /// The fewest rows in a segment
    #[arg(long, default_value_t = 1, value_name = "ROWS", value_parser = count(1, 10_000))]
    min_length: usize,

    /// Write CSV in place of the report: each row's segment and probability of a change
    #[arg(long, conflicts_with = "json")]
    each_row: bool,
}

impl Changepoints {
    pub(crate) fn run(self, common: &Common) -> Result<()> {
        let length = self.expected_length;
        ensure!(
            length > 1.0 && length.is_finite(),
            usage(format!("--expected-length is {length}, but must be finite and above 1"))
        );
        ensure!(
            self.model.counts.is_none(),
            usage("a series has one symbol to a row, so --counts does not apply")
        );
        let table = self.model.read(&self.data, None, true, common)?;
        let sample = Sample::of(self.model.family, &table, table.rows().width())?;
        let found = Search { command: &self, sample: &sample, table: &table }.run()?;
        let findings = Findings::new(&found, &table, length, common.level)?;
        common.draw(|| Ok(picture::figure(&findings, &sample, &table)))?;
        if self.each_row {
            return findings.write_rows(&table, common);
        }
        common.present(&findings, || findings.report(&self.model, &table))
    }
}

struct Search<'a> {
    command: &'a Changepoints,
    sample: &'a Sample<'a>,
    table: &'a Table,
}

impl Search<'_> {
    fn run(&self) -> Result<Found> {
        let (width, symbols) = (self.sample.columns.len(), self.sample.symbols.len());
        let size = symbols.max(width * width);
        ensure!(
            size <= MOST_PARAMETERS,
            "a segment would keep {size} numbers, but the limit is {MOST_PARAMETERS}: use fewer columns or symbols"
        );
        ensure!(
            self.table.column(0).iter().any(|value| !value.is_nan()),
            "{} has no observed rows",
            self.table.file()
        );
        self.require_squarable()?;
        match (self.sample.family, self.command.model.known_sd) {
            (FamilyName::Binomial, _) => self.with::<BinomialPrior>(Default::default()),
            (FamilyName::Poisson, _) => {
                Overdispersion::in_series(self.sample.rows())
                    .require_poisson()
                    .unwrap_or_else(warn);
                self.with::<ExposurePrior>(Default::default())
            }
            (FamilyName::NegativeBinomial, _) => {
                let unknown = "negative-binomial segments take no --prior: theirs follows from the dispersion, which is measured";
                ensure!(self.command.model.prior.is_none(), usage(unknown));
                self.by_default(&Default::default(), &|posterior: &OverdispersedPrior| {
                    Ok(vec![posterior.mean_count()])
                })
            }
            (FamilyName::LogNormal, _) => Err(usage(
                "for changes in log-normal values, use normal on their logs: --column 'log(COL)'",
            )),
            (FamilyName::Exponential, _) => self.with::<ExponentialPrior>(Default::default()),
            (FamilyName::Normal, None) => self.with::<NormalPrior>(Default::default()),
            (FamilyName::Normal, Some(sd)) => self.with::<NormalMeanPrior>(KnownSd::new(0.0, sd)?),
            (FamilyName::Categorical, _) => {
                self.with::<CategoricalPrior>(Categorical::uniform(symbols)?)
            }
            (FamilyName::Regression, _) => {
                self.with::<RegressionPrior>(Regression::standard(width - 1))
            }
            (FamilyName::MultivariateNormal, _) => {
                self.with::<MultivariateNormalPrior>(MultivariateNormal::standard(width)?)
            }
        }
    }

    /// Names the first measurement that is too large to square.
    fn require_squarable(&self) -> Result<()> {
        use FamilyName::{MultivariateNormal, Normal, Regression};
        let rows = self.sample.rows();
        if !matches!(self.sample.family, Normal | Regression | MultivariateNormal) {
            return Ok(());
        }
        let check = |column| rows.require(column, "below 1e154 in size", |x| x.abs() < 1e154);
        (0..rows.width()).try_for_each(check).map_err(|error| self.table.locate(error))
    }

    fn with<P: Written + DefaultPrior + Serialize>(&self, family: P::Family) -> Result<Found> {
        match &self.command.model.prior {
            None => self.by_default::<P>(&family, &means),
            Some(spec) if spec.components.len() == 1 => {
                self.under(priors::single::<P>(spec, &family)?, ChangePoints::segment, &means)
            }
            Some(spec) => {
                self.under(priors::mixture::<P>(spec, &family)?, ChangePoints::segment, &means)
            }
        }
    }

    fn by_default<P: DefaultPrior + Serialize>(
        &self,
        family: &P::Family,
        means: &Means<P>,
    ) -> Result<Found> {
        let prior = P::for_series(family, self.sample.rows());
        let prior = prior.map_err(|error| self.sample.explain(error, Some(self.table)))?;
        self.under(prior, ChangePoints::segment_without_outliers, means)
    }

    fn under<P: Conjugate + Serialize>(
        &self,
        prior: P,
        segment: fn(&ChangePoints<P>, &Sequences) -> bda_hmm::Result<Segmentation>,
        means: &Means<P>,
    ) -> Result<Found> {
        prior.require_proper().map_err(|_| {
            anyhow!("the prior {prior} is improper, but change points need a proper one")
        })?;
        let model = ChangePoints::new(prior, self.command.expected_length)?
            .with_min_length(self.command.min_length)?;
        let data = Sequences::new(self.sample.rows()).with_lengths(self.table.lengths())?;
        let found = segment(&model, &data).map_err(|error| match error {
            bda_hmm::Error::Domain(error) => self.table.locate(error),
            other => other.into(),
        })?;
        Ok(Found {
            prior: Belief::of(model.prior())?,
            names: self.sample.parameter_names(),
            means: model.posteriors(&found, &data)?.iter().map(means).collect::<Result<_>>()?,
            segmentation: found,
        })
    }
}

/// What a report shows of a segment's posterior.
type Means<P> = dyn Fn(&P) -> Result<Vec<f64>>;

fn means<P: Conjugate>(posterior: &P) -> Result<Vec<f64>> {
    Ok(posterior.mean()?.parameters().into_iter().flat_map(|parameter| parameter.values).collect())
}
