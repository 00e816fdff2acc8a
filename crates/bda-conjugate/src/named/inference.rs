//! The update of whichever prior the options name, behind one type.

use std::fmt::{self, Display};
use std::sync::Arc;

use bda_core::report::{listed, number, quoted};
use serde::Serialize;
use serde_json::Value;

use super::{FamilyName, Sample, usage, within};
use crate::conjugate::tempered;
use crate::hierarchy::NegativeBinomialPosterior;
use crate::prelude::*;
use crate::syntax::{self, DistributionSpec, Written};
use crate::{Error, LogNormalPosterior, Marginals, Result};

/// The choices that go with a family.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Options {
    /// The prior, in place of the family's default.
    pub prior: Option<DistributionSpec>,
    /// For `normal`: the rows' sd, if it is known.
    pub known_sd: Option<f64>,
    /// For `log-normal`: whether values may be exactly 0.
    pub zeros: bool,
}

impl Options {
    /// Requires that they suit `family`.
    ///
    /// # Errors
    /// If one belongs to another.
    pub fn check(&self, family: FamilyName) -> Result<()> {
        family.require_own(&[("known-sd", self.known_sd.is_some()), ("zeros", self.zeros)])
    }
}

/// A prior or a posterior, as a report and as JSON name it.
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct Belief {
    /// As people write it.
    #[serde(skip)]
    pub text: String,
    json: Value,
}

impl Belief {
    /// That of a conjugate prior.
    ///
    /// # Errors
    /// If it cannot be serialised.
    pub fn of(belief: &(impl Display + Serialize)) -> Result<Self> {
        Ok(Self {
            text: belief.to_string(),
            json: serde_json::to_value(belief)
                .map_err(|error| Error::Invalid(error.to_string()))?,
        })
    }

    /// One that has no closed form.
    fn in_words(text: impl Into<String>) -> Self {
        let text = text.into();
        Self { json: text.clone().into(), text }
    }
}

/// One parameter's distribution.
#[derive(Debug, Clone)]
pub struct Parameter {
    /// What people call it.
    pub name: String,
    /// `None` under an improper prior.
    pub prior: Option<Arc<dyn Univariate>>,
    /// Given the data.
    pub posterior: Arc<dyn Univariate>,
    /// If it comes from rows that count for less than one each: how many are worth one, and the
    /// posterior that they then give.
    pub(super) tempering: Option<(f64, Belief)>,
}

type Predictive = dyn Fn(usize, &[f64]) -> Result<Box<dyn Univariate>> + Send + Sync;

/// One update of a prior.
#[derive(Clone)]
pub struct Inference {
    /// Before the data.
    pub prior: Belief,
    /// After them.
    pub posterior: Belief,
    /// There is at least one.
    pub parameters: Vec<Parameter>,
    /// `None` under an improper prior.
    pub ln_evidence: Option<f64>,
    /// As [`Conjugate::predictive_of`]. Symbols are predicted as a count of each.
    pub(super) predictive: Arc<Predictive>,
    /// A sentence on why the family may not suit the data.
    pub warning: Option<String>,
    pub(super) options: Options,
}

impl fmt::Debug for Inference {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Inference")
            .field("posterior", &self.posterior)
            .finish_non_exhaustive()
    }
}

impl Inference {
    /// Updates the prior that `options` name, or the family's default, with `sample`.
    ///
    /// # Errors
    /// If the options do not suit the family, or the posterior is improper.
    pub fn new(options: &Options, sample: &Sample) -> Result<Self> {
        Self::weighted(options, sample, 1.0)
    }

    /// Takes the parameter at this `place` from the posterior in which `allowance` rows of the `sample`
    /// are worth one, which has about so many times the variance.
    pub(super) fn temper(&mut self, place: usize, sample: &Sample, allowance: f64) -> Result<()> {
        let rows = sample.rows();
        // A fitted spread needs a few rows' worth, or the posterior is improper.
        let needed = match sample.family {
            FamilyName::LogNormal => 6,
            FamilyName::Normal if self.options.known_sd.is_none() => 3,
            FamilyName::Regression | FamilyName::MultivariateNormal => rows.width() + 2,
            _ => 0,
        };
        let is_used =
            |x: &&f64| !x.is_nan() && (sample.family != FamilyName::LogNormal || **x > 0.0);
        let most = rows.column(0).iter().filter(is_used).count() as f64 / needed as f64;
        let allowance = allowance.min(most);
        if allowance > 1.0 {
            let Self { posterior, mut parameters, .. } =
                Self::weighted(&self.options, sample, allowance.recip())?;
            let tempering = Some((allowance, posterior));
            self.parameters[place] = Parameter { tempering, ..parameters.swap_remove(place) };
        }
        Ok(())
    }

    fn weighted(options: &Options, sample: &Sample, weight: f64) -> Result<Self> {
        options.check(sample.family)?;
        let (update, rows) = (Update { options, sample, weight }, sample.rows());
        match sample.family {
            FamilyName::Binomial => update.or_default(BinomialPrior::new(1.0, 1.0)?, rows),
            FamilyName::Poisson => update.or_default(ExposurePrior::new(0.5, 0.0)?, rows),
            FamilyName::NegativeBinomial => update.negative_binomial(),
            FamilyName::LogNormal => update.log_normal(),
            FamilyName::Exponential => update.or_default(ExponentialPrior::new(0.0, 0.0)?, rows),
            FamilyName::Normal => match options.known_sd {
                Some(sd) => update.or_default(NormalMeanPrior::new(0.0, f64::INFINITY, sd)?, rows),
                None => update.or_default(NormalPrior::reference(), rows),
            },
            FamilyName::Categorical => update.symbols(),
            FamilyName::Regression => update.regression(),
            FamilyName::MultivariateNormal => {
                update.or_default(MultivariateNormalPrior::reference(rows.width())?, rows)
            }
        }
    }

    /// The place of the parameter `name`, or of the first.
    ///
    /// # Errors
    /// If there is none of that name.
    pub fn find(&self, name: Option<&str>) -> Result<usize> {
        let Some(name) = name else { return Ok(0) };
        let names: Vec<_> = self.parameters.iter().map(|parameter| &parameter.name).collect();
        let missing =
            || usage(format!("there is no parameter {} among {}", quoted(name), listed(&names)));
        names.iter().position(|known| *known == name).ok_or_else(missing)
    }
}

struct Update<'a> {
    options: &'a Options,
    sample: &'a Sample<'a>,
    /// What each row counts for.
    weight: f64,
}

impl Update<'_> {
    fn explain(&self, error: Error) -> Error {
        match error {
            Error::Improper { distribution, .. } if self.sample.rows().is_empty() => {
                Error::Invalid(format!(
                    "the prior {distribution} is improper: give data, or a proper --prior"
                ))
            }
            Error::Improper { .. } => Error::Invalid(format!("the posterior {error}")),
            other => self.sample.explain(other),
        }
    }

    fn or_default<P: Written + Serialize>(&self, default: P, rows: Rows) -> Result<Inference> {
        match &self.options.prior {
            None => self.of(default, rows),
            Some(spec) if spec.components.len() == 1 => {
                self.of(syntax::single::<P>(spec, &default.family())?, rows)
            }
            Some(spec) => self.of(syntax::mixture::<P>(spec, &default.family())?, rows),
        }
    }

    fn of<P: Conjugate + Serialize>(&self, prior: P, rows: Rows) -> Result<Inference> {
        let explain = |error| self.explain(error);
        let posterior = tempered(&prior, rows, self.weight).map_err(explain)?;
        posterior.require_proper().map_err(explain)?;
        let ln_evidence = prior
            .require_proper()
            .ok()
            .map(|()| prior.ln_evidence(rows))
            .transpose()
            .map_err(explain)?;
        self.finish(
            Belief::of(&prior)?,
            prior.marginals().unwrap_or_default(),
            posterior,
            ln_evidence,
        )
    }

    fn finish<P: Conjugate + Serialize>(
        &self,
        prior: Belief,
        before: Marginals,
        posterior: P,
        ln_evidence: Option<f64>,
    ) -> Result<Inference> {
        let after = posterior.marginals().map_err(|error| self.explain(error))?;
        Ok(Inference {
            prior,
            posterior: Belief::of(&posterior)?,
            parameters: self.parameters(before, after),
            ln_evidence,
            warning: None,
            options: self.options.clone(),
            predictive: Arc::new(move |response, row| posterior.predictive_of(response, row)),
        })
    }

    fn parameters(&self, before: Marginals, after: Marginals) -> Vec<Parameter> {
        let before = before.into_iter().chain(std::iter::repeat_with(|| None));
        let named = self.sample.parameter_names().into_iter().zip(before).zip(after);
        named
            .filter_map(|((name, prior), after)| {
                Some(Parameter {
                    name,
                    prior: prior.map(Arc::from),
                    posterior: after?.into(),
                    tempering: None,
                })
            })
            .collect()
    }

    /// The one prior that `--prior` names, if it is given.
    fn given<P: Written<Family: Default>>(&self) -> Result<Option<P>> {
        let read = |spec| syntax::single(spec, &Default::default());
        self.options.prior.as_ref().map(read).transpose()
    }

    fn negative_binomial(&self) -> Result<Inference> {
        let (rows, prior) = (self.sample.rows(), self.given::<ExposurePrior>()?);
        let prior = prior
            .map(|prior| prior.rate())
            .transpose()
            .map_err(within("in the prior of the mean"))?;
        ensure!(
            prior.is_some() || rows.column(0).iter().any(|count| !count.is_nan()),
            "there are no counts to scale the default prior to: give data, or a proper --prior"
        );
        let posterior = NegativeBinomialPosterior::weighted(rows, prior, self.weight)
            .map_err(|error| self.explain(error))?;
        let after: Marginals =
            vec![Some(Box::new(posterior.mean())), Some(Box::new(posterior.dispersion()))];
        Ok(Inference {
            prior: Belief::in_words(posterior.prior()),
            posterior: Belief::in_words("by quadrature"),
            parameters: self.parameters(vec![prior.map(|prior| Box::new(prior) as _)], after),
            ln_evidence: posterior.ln_evidence(),
            warning: None,
            options: self.options.clone(),
            predictive: Arc::new(move |_, row| Ok(Box::new(posterior.predictive(row[1])?))),
        })
    }

    fn log_normal(&self) -> Result<Inference> {
        let (values, explain) = (self.sample.rows().column(0), |error| self.explain(error));
        let logs = self.given()?.unwrap_or_else(NormalPrior::reference);
        let zeros = self.options.zeros.then_some(BernoulliPrior::new(1.0, 1.0)?);
        ensure!(
            zeros.is_some() || !values.contains(&0.0),
            "a value is 0, which log-normal takes only with --zeros"
        );
        let posterior = LogNormalPosterior::weighted(&logs, zeros.as_ref(), values, self.weight)
            .map_err(explain)?;
        let mean = posterior.mean().map_err(explain)?;
        let observed = || values.iter().filter(|value| !value.is_nan());
        let average = observed().sum::<f64>() / observed().count() as f64;
        let warning = (self.options.prior.is_none() && mean.cdf(average).min(mean.sf(average)) < 1e-3).then(|| {
            let [average, fitted] = [average, mean.median()].map(number);
            format!(
                "the values average {average}, but a log-normal puts their mean at {fitted}, so it does not suit them: use normal, which suits the mean of many rows of any shape"
            )
        });
        let mut after: Marginals = vec![Some(Box::new(mean))];
        after.extend(posterior.logs.marginals()?);
        after.extend(
            posterior.zeros.map(|zeros| zeros.marginals()).transpose()?.into_iter().flatten(),
        );
        let both = |logs: NormalPrior, zeros: Option<BernoulliPrior>| {
            let zeros = zeros
                .map_or_else(String::new, |zeros| format!(", and {zeros} for the share of zeros"));
            Belief::in_words(format!("{logs} for the logs{zeros}"))
        };
        Ok(Inference {
            prior: both(logs, zeros),
            posterior: both(posterior.logs, posterior.zeros),
            parameters: self.parameters(Marginals::new(), after),
            ln_evidence: posterior.ln_evidence,
            warning,
            options: self.options.clone(),
            predictive: Arc::new(move |_, _| posterior.predictive()),
        })
    }

    /// A table of counts is one multinomial row. Single symbols give the same posterior, but their
    /// evidence is that of their order too.
    fn symbols(&self) -> Result<Inference> {
        let (rows, symbols) = (self.sample.rows(), self.sample.symbols.len());
        ensure!(
            symbols > 0,
            "column {} has no symbols: every row is missing",
            quoted(&self.sample.columns[0])
        );
        let nothing = CategoricalPrior::symmetric(symbols, 0.0)?;
        let totals = if rows.width() == 1 {
            nothing.observe(rows)?
        } else {
            let counts: Vec<f64> = rows.column(1).iter().map(|count| count.max(0.0)).collect();
            nothing.observe_weighted(rows.column(0), &counts)?
        };
        let mut inference = self.or_default(
            MultinomialPrior::symmetric(symbols, 1.0)?,
            Rows::from_row(totals.alpha()),
        )?;
        if rows.width() == 1 {
            inference.ln_evidence =
                self.or_default(CategoricalPrior::symmetric(symbols, 1.0)?, rows)?.ln_evidence;
        }
        Ok(inference)
    }

    fn regression(&self) -> Result<Inference> {
        let rows = self.sample.rows();
        let Some(prior) = self.options.prior.as_ref().map(syntax::g_prior).transpose()?.flatten()
        else {
            return self.or_default(RegressionPrior::reference(rows.width() - 1), rows);
        };
        ensure!(
            self.weight == 1.0,
            "the noise varies with the predictors or has heavy tails, which a g-prior cannot allow for: leave out --prior"
        );
        let posterior = prior.observe(rows).map_err(|error| self.explain(error))?;
        self.finish(
            Belief::of(&prior)?,
            Marginals::new(),
            posterior,
            Some(prior.ln_evidence(rows)?),
        )
    }
}
