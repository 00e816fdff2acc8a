//! `bda elicit`: a prior from two quantiles, or from moments.

use anyhow::Result;
use bda_conjugate::elicitation::{Elicit as Elicitable, Quantile};
use bda_core::distribution::{Beta, Gamma, Normal};
use bda_core::{Summary, Univariate};
use clap::{Args, ValueEnum};
use serde::Serialize;

use crate::common::Common;
use crate::failure::usage;
use crate::report::Report;
use bda_core::report::{sketch_of, summary_table};
use bda_model::figure::{Figure, Mark, density_panel};

/// Find the prior that has two given quantiles, or a given mean and sd
#[derive(Debug, Args)]
#[command(after_help = "Examples:
  bda elicit beta 0.5=1e-4 0.9=2e-4
  bda elicit gamma --mean 0.6 --sd 0.35")]
pub(crate) struct Elicit {
    /// The family of the prior
    family: Family,

    /// Two beliefs, each that the quantity is below VALUE with probability P
    #[arg(value_name = "P=VALUE", value_parser = quantile)]
    quantiles: Vec<Quantile>,

    /// The prior's mean, with --sd in place of quantiles
    #[arg(long, allow_hyphen_values = true)]
    mean: Option<f64>,

    /// The prior's standard deviation
    #[arg(long, allow_hyphen_values = true)]
    sd: Option<f64>,
}

#[derive(Debug, Clone, Copy, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
enum Family {
    /// For a proportion
    Beta,
    /// For a rate, or another positive quantity
    Gamma,
    /// For any quantity
    Normal,
}

#[derive(Serialize)]
struct Findings<'a, D> {
    family: Family,
    #[serde(flatten)]
    arguments: &'a D,
    /// The prior as `--prior` takes it.
    prior: &'a str,
    summary: &'a Summary,
}

impl Elicit {
    pub(crate) fn run(self, common: &Common) -> Result<()> {
        match self.family {
            Family::Beta => self.answer(common, "beta", |it: &Beta| [it.a(), it.b()]),
            Family::Gamma => self.answer(common, "gamma", |it: &Gamma| [it.shape(), it.rate()]),
            Family::Normal => self.answer(common, "normal", |it: &Normal| [it.mean(), it.sd()]),
        }
    }

    fn answer<D: Elicitable + Univariate + Serialize>(
        &self,
        common: &Common,
        name: &str,
        arguments: fn(&D) -> [f64; 2],
    ) -> Result<()> {
        let prior = match (&self.quantiles[..], self.mean, self.sd) {
            (&[first, second], None, None) => D::from_quantiles([first, second])?,
            ([], Some(mean), Some(sd)) => D::from_moments(mean, sd)?,
            _ => {
                return Err(usage(
                    "give two quantiles, as in 0.5=1e-4 0.9=2e-4, or else --mean and --sd",
                ));
            }
        };
        let [first, second] = arguments(&prior).map(shortened);
        let written = format!("{name}({first:?},{second:?})");
        let summary = Summary::new(&prior, common.level)?;
        common.draw(|| {
            let stated = Mark::vertical(self.quantiles.iter().map(|(_, value)| *value));
            Ok(Figure::new(&written, [density_panel("value", &prior, &summary).mark(stated)]))
        })?;
        let findings =
            Findings { family: self.family, arguments: &prior, prior: &written, summary: &summary };
        common.present(&findings, || {
            let mut report = Report::new(format!("Prior: {written}"));
            report
                .table(&summary_table("", common.level, [(name, &summary)]))
                .line(sketch_of(&prior));
            report
        })
    }
}

/// `value` to twelve digits, which drops the solver's rounding and keeps what was stated.
fn shortened(value: f64) -> f64 {
    format!("{value:.11e}").parse().unwrap_or(value)
}

fn quantile(text: &str) -> Result<Quantile, &'static str> {
    let numbers = |(p, value): (&str, &str)| p.trim().parse().ok().zip(value.trim().parse().ok());
    text.split_once('=').and_then(numbers).ok_or("it must be PROBABILITY=VALUE, such as 0.9=2e-4")
}
