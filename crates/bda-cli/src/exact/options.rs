//! The family, its columns and its prior.

use anyhow::Result;
use bda_conjugate::named::{FamilyName, Options};
use bda_data::{Table, Term};
use bda_model::exact::Roles;
use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use crate::common::Common;
use crate::failure::warn;
use bda_conjugate::syntax::DistributionSpec;

fn families() -> impl TypedValueParser<Value = FamilyName> {
    let value = |(family, name, help)| {
        PossibleValue::new(name)
            .help(help)
            .aliases((family == FamilyName::Binomial).then_some("bernoulli"))
    };
    PossibleValuesParser::new(FamilyName::ALL.map(value)).try_map(|name| name.parse())
}

/// The column of data, and that of its trials or exposures.
#[derive(Debug, Args)]
pub(crate) struct ColumnOptions {
    /// The column of data [default: the only one]
    #[arg(long, value_name = "COL")]
    pub(crate) column: Option<String>,

    /// For binomial: the column of trials [default: 1 in each row]
    #[arg(long, value_name = "COL")]
    trials: Option<String>,

    /// For poisson and negative-binomial: the column of exposures [default: 1 in each row]
    #[arg(long, value_name = "COL")]
    exposure: Option<String>,
}

impl ColumnOptions {
    /// The column of trials or exposures.
    pub(crate) fn size(&self) -> Option<&str> {
        self.trials.as_deref().or(self.exposure.as_deref())
    }

    /// Refuses an option that belongs to another family.
    pub(crate) fn check(&self, family: FamilyName) -> Result<()> {
        Ok(family.require_own(&[
            ("trials", self.trials.is_some()),
            ("exposure", self.exposure.is_some()),
        ])?)
    }
}

/// The options that describe the model of a row.
#[derive(Debug, Args)]
pub(crate) struct ModelOptions {
    /// The family of the data
    #[arg(value_parser = families())]
    pub(crate) family: FamilyName,

    /// The prior, such as 'beta(2,2)' or '0.8*gamma(20,10)+0.2*gamma(1,0.5)'
    #[arg(long, value_name = "DISTRIBUTION")]
    pub(crate) prior: Option<DistributionSpec>,

    #[command(flatten)]
    columns: ColumnOptions,

    /// For categorical: the column that says how often each row's symbol was seen
    #[arg(long, value_name = "COL")]
    pub(crate) counts: Option<String>,

    /// For regression: columns, or terms such as factor(a)*x, lag(x) and cyclic(COL,PERIOD) [default: every other column]
    #[arg(long, value_name = "COL,…", value_parser = |text: &str| anyhow::Ok(Term::list(&[text.into()])))]
    predictors: Option<Vec<Vec<String>>>,

    /// For normal: the rows' sd, if it is known; the prior is then normal(mean,sd)
    #[arg(long, value_name = "SD", allow_negative_numbers = true)]
    known_sd: Option<f64>,

    /// For log-normal: values may be exactly 0, and the mean counts those too
    #[arg(long)]
    zeros: bool,
}

impl ModelOptions {
    /// Refuses an option that belongs to another family.
    fn check(&self) -> Result<()> {
        self.columns.check(self.family)?;
        self.family.require_own(&[
            ("counts", self.counts.is_some()),
            ("predictors", self.predictors.is_some()),
        ])?;
        Ok(self.options().check(self.family)?)
    }

    pub(crate) fn options(&self) -> Options {
        Options { prior: self.prior.clone(), known_sd: self.known_sd, zeros: self.zeros }
    }

    /// What each column is for, with any `group`.
    pub(crate) fn roles(&self, group: Option<&str>) -> Result<Roles> {
        self.check()?;
        let responses = match (&self.columns.column, self.family) {
            (Some(names), FamilyName::MultivariateNormal) => {
                names.split(',').map(|name| name.trim().into()).collect()
            }
            (name, _) => name.iter().cloned().collect(),
        };
        Ok(Roles {
            responses,
            size: self.columns.size().map(String::from).or(self.counts.clone()),
            predictors: self.predictors.as_ref().map(|lists| lists.concat()),
            group: group.map(String::from),
        })
    }

    /// Reads the family's columns, and then any `group`.
    pub(crate) fn read(
        &self,
        path: &str,
        group: Option<&str>,
        common: &Common,
    ) -> Result<(Roles, Table)> {
        let roles = self.roles(group)?;
        let table = roles.read(self.family, path, &common.read)?;
        table.warnings().iter().for_each(warn);
        Ok((roles, table))
    }
}
