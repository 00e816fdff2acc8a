//! `bda compare`: which group is best, and what choosing each would cost.

mod findings;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use bda_conjugate::Overdispersion;
use bda_conjugate::comparison::MOST_GROUPS;
use clap::Args;

use self::findings::Findings;
use crate::common::Common;
use crate::exact::{FamilyName, Inference, ModelOptions, Sample};
use crate::failure::{listed, quoted, usage};
use crate::input::Table;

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

    /// A CSV file or `-`, with --group; or NAME=DATA for each group, with data as in `bda posterior`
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
                let table = self.model.read(Path::new(path), Some(group), false, common)?;
                (self.groups_in(&table)?, format!(", on {}", table.describe()))
            }
            (Some(_), _) => return Err(usage("--group takes one file of data")),
            (None, _) => (self.inline_groups()?, String::new()),
        };
        ensure!(
            samples.len() >= 2,
            "a comparison needs two groups or more, but there is {}",
            samples.len()
        );
        let names: Vec<_> = samples.iter().map(|(name, _)| name).collect();
        let place = |control: &String| {
            let missing =
                || usage(format!("there is no group {} among {}", quoted(control), listed(&names)));
            names.iter().position(|name| *name == control).ok_or_else(missing)
        };
        let control = self.control.as_ref().map(place).transpose()?;
        if self.model.family == FamilyName::Poisson {
            let rows: Vec<_> = samples.iter().map(|(_, sample)| sample.rows()).collect();
            Overdispersion::within_groups(&rows).require_poisson()?;
        }
        let groups = samples.iter().map(|(name, sample)| self.update(name, sample));
        let groups: Vec<_> = groups.collect::<Result<_>>()?;
        let parameter = groups[0].1.find(self.parameter.as_deref())?;
        let title = format!("Model: {}{source}", self.model.family);
        let findings = Findings::new(title, &groups, parameter, control, common.level)?;
        common.draw(|| Ok(findings.figure()))?;
        common.present(&findings, || findings.report())
    }

    fn groups_in(&self, table: &Table) -> Result<Groups> {
        let width = table.rows().width() - 1;
        let (sample, names) = (
            Sample::of(self.model.family, table, width)?,
            table.symbols(width).unwrap_or_default(),
        );
        require_few(names.len().max(names.len() * sample.symbols.len() / 100))?;
        let mut members = vec![Vec::new(); names.len()];
        for (row, &group) in table.column(width).iter().enumerate() {
            if !group.is_nan() {
                members[group as usize].push(row);
            } else if !table.column(0)[row].is_nan() {
                return Err(table.bad_value(row, width, "the name of a group"));
            }
        }
        Ok(names.iter().cloned().zip(members.iter().map(|rows| sample.select(rows))).collect())
    }

    fn inline_groups(&self) -> Result<Groups> {
        ensure!(
            self.model.family != FamilyName::Categorical,
            usage("categorical groups need a file and --group")
        );
        require_few(self.data.len())?;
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

    fn update(&self, name: &str, sample: &Sample) -> Result<(String, Inference)> {
        let inference = Inference::new(&self.model, sample, None)
            .with_context(|| format!("group {}", quoted(name)))?;
        Ok((name.to_owned(), inference))
    }
}

fn require_few(groups: usize) -> Result<()> {
    ensure!(
        groups <= MOST_GROUPS,
        "there are too many groups: the limit is {MOST_GROUPS}, and lower with over 100 symbols"
    );
    Ok(())
}
