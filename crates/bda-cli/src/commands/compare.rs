//! `bda compare`: which group is best, and what choosing each would cost.

use anyhow::{Context, Result, ensure};
use bda_conjugate::named::{Comparison, FamilyName, Sample, update_each};
use clap::Args;

use crate::common::Common;
use crate::exact::ModelOptions;
use crate::failure::{quoted, usage, warn};
use bda_model::figure;

/// Compare groups: the probability that each is the largest, and the loss from choosing it
#[derive(Debug, Args)]
#[command(after_help = "Each group has the same prior, whose default is that of `bda posterior`.

Examples:
  bda compare binomial A=300/10000 B=340/10000
  bda compare poisson old=41/12.5 new=19/10 --control old
  bda compare log-normal visits.csv --column revenue --group page --zeros --control A
  bda compare normal us_economy.csv --column unemployment --group direction")]
pub(crate) struct Compare {
    #[command(flatten)]
    model: ModelOptions,

    /// A data file or `-`, with --group; or NAME=DATA for each group, with data as in `bda posterior`
    #[arg(required = true)]
    data: Vec<String>,

    /// The column that names each row's group
    #[arg(long, value_name = "COL")]
    group: Option<String>,

    /// Give each other group's difference from this one, and its lift over it
    #[arg(long, value_name = "NAME")]
    control: Option<String>,

    /// The parameter to compare [default: the first]
    #[arg(long, value_name = "NAME")]
    parameter: Option<String>,
}

/// Each group's name and rows, in the order given.
type Groups = Vec<(String, Sample<'static>)>;

impl Compare {
    pub(crate) fn run(self, common: &Common) -> Result<()> {
        let (samples, source) = match (&self.group, &self.data[..]) {
            (Some(group), [path]) => {
                let (roles, table) = self.model.read(path, Some(group), common)?;
                (roles.groups(self.model.family, &table)?, format!(", on {}", table.describe()))
            }
            (Some(_), _) => return Err(usage("--group takes one file of data")),
            (None, _) => (self.inline_groups()?, String::new()),
        };
        let groups = update_each(&self.model.options(), &samples)?;
        groups.iter().filter_map(|(_, inference)| inference.warning.as_ref()).for_each(warn);
        let comparison = Comparison::new(
            &groups,
            self.parameter.as_deref(),
            self.control.as_deref(),
            common.level,
        )?;
        let title = format!("Model: {}{source}", self.model.family);
        common.draw(|| Ok(figure::comparison(&comparison)))?;
        common.present(&comparison, || comparison.report(&title))
    }

    fn inline_groups(&self) -> Result<Groups> {
        ensure!(
            self.model.family != FamilyName::Categorical,
            usage("categorical groups need a file and --group")
        );
        let mut groups = Groups::new();
        for argument in &self.data {
            let Some((name, data)) = argument.rsplit_once('=').filter(|(name, _)| !name.is_empty())
            else {
                return Err(usage(format!(
                    "{} is not a group such as A=30/100; a file needs --group",
                    quoted(argument)
                )));
            };
            ensure!(
                groups.iter().all(|group| group.0 != name),
                usage(format!("group {} is given twice", quoted(name)))
            );
            let sample =
                self.model.inline(&[data]).with_context(|| format!("group {}", quoted(name)))?;
            groups.push((name.to_owned(), sample));
        }
        Ok(groups)
    }
}
