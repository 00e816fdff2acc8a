//! The description of a conjugate prior that every method works from.

use std::fmt::{Debug, Display};

use bda_core::family::{ln_likelihood, summarize};
use bda_core::{Family, Rows, Univariate};
use rand::Rng;

use crate::pair::{ordinary_rows, pooled};
use crate::rows::check;
use crate::{Error, Expected, Result};

/// The statistic that the prior `P` learns from. It is the one that EM accumulates.
pub type StatisticOf<P> = <<P as Conjugate>::Family as Family>::Statistic;

/// The distribution of each value of [`Family::parameters`], end to end. An entry is `None` where
/// there is no closed form, as for a covariance between two columns.
pub type Marginals = Vec<Option<Box<dyn Univariate>>>;

/// A distribution over the members of a [`Family`] that keeps its form as data arrive, so a
/// posterior has the type of its prior.
///
/// A prior may be improper, and so may a posterior that has seen too little. Updating never minds;
/// whatever needs a distribution returns [`Error::Improper`].
pub trait Conjugate: Clone + Debug + Display + Send + Sync + 'static {
    /// The distribution of a row, given the parameters.
    type Family: Family;

    /// Whether a partly missing row must be refused, because only EM could fill in the rest of it.
    const NEEDS_WHOLE_ROWS: bool = false;

    /// Some member of the family, to tell the shape of a row and to accumulate statistics with.
    fn family(&self) -> Self::Family;

    /// The posterior, given the rows that `statistic` summarises.
    #[must_use]
    fn posterior(&self, statistic: &StatisticOf<Self>) -> Self;

    /// Requires that the density has a finite integral.
    ///
    /// # Errors
    /// [`Error::Improper`], or [`Error::Collinear`] for a regression.
    fn require_proper(&self) -> Result<()>;

    /// [`ln_evidence`](Self::ln_evidence) of the rows that `statistic` summarises.
    ///
    /// # Errors
    /// If the prior is improper.
    fn ln_statistic_evidence(&self, statistic: &StatisticOf<Self>) -> Result<f64>;

    /// The log-density at `member`. Spreads are measured as variances, and all else as the family
    /// names it. An improper prior leaves out its normaliser.
    ///
    /// A shape below 1 makes a density infinite on the boundary. It is capped at its value just
    /// inside, where [`mode`](Self::mode) stops, so that MAP EM climbs a finite objective.
    fn ln_pdf(&self, member: &Self::Family) -> f64;

    /// The member at which [`ln_pdf`](Self::ln_pdf) is greatest.
    ///
    /// # Errors
    /// If the prior is improper.
    fn mode(&self) -> Result<Self::Family>;

    /// The member whose parameters are their means. A spread whose mean is infinite takes the
    /// prior's scale.
    ///
    /// # Errors
    /// If the prior is improper.
    fn mean(&self) -> Result<Self::Family>;

    /// A random member. A value that would round onto the boundary of its domain stays just inside.
    ///
    /// # Errors
    /// If the prior is improper.
    fn draw(&self, rng: &mut dyn Rng) -> Result<Self::Family>;

    /// The distribution of one response of a new row, with the parameters integrated out. Of `row`
    /// it reads only the columns that are not responses, such as trials or predictors.
    ///
    /// # Errors
    /// If the prior is improper, or `row` lacks a valid value for such a column.
    fn predictive_of(&self, response: usize, row: &[f64]) -> Result<Box<dyn Univariate>>;

    /// The distribution of each parameter, with the others integrated out.
    ///
    /// # Errors
    /// If the prior is improper.
    fn marginals(&self) -> Result<Marginals>;

    /// Requires that `rows` have a closed-form posterior.
    ///
    /// # Errors
    /// For the wrong number of columns, a value that the family cannot produce, or a partly
    /// missing row where it [must be whole](Self::NEEDS_WHOLE_ROWS).
    fn check(&self, rows: Rows) -> Result<()> {
        Ok(check(&self.family(), rows, Self::NEEDS_WHOLE_ROWS)?)
    }

    /// Updates each of `beliefs` with one row, and writes the log-density that it gave that row
    /// beforehand to `ln_predictives`. This is the inner loop of change-point detection, so the
    /// built-in pairs vectorise it.
    ///
    /// The beliefs are proper posteriors from one prior. The row passes [`check`](Self::check) and
    /// is not missing. A belief that cannot score the row writes NaN.
    fn predict_and_update(beliefs: &mut [Self], row: &[f64], ln_predictives: &mut [f64]) {
        predict_and_update_each(beliefs, row, ln_predictives);
    }

    /// Checks and summarises `rows`, on all threads. Missing responses are skipped.
    ///
    /// # Errors
    /// As [`check`](Self::check).
    fn statistic<'a>(&self, rows: impl Into<Rows<'a>>) -> Result<StatisticOf<Self>> {
        checked_statistic(self, rows.into(), None)
    }

    /// The posterior, given `rows`.
    ///
    /// # Errors
    /// As [`check`](Self::check).
    fn observe<'a>(&self, rows: impl Into<Rows<'a>>) -> Result<Self> {
        Ok(self.posterior(&self.statistic(rows)?))
    }

    /// The posterior, given one row.
    ///
    /// # Errors
    /// As [`check`](Self::check).
    fn observe_row(&self, row: &[f64]) -> Result<Self> {
        self.observe(Rows::from_row(row))
    }

    /// The posterior, given `rows` that each count as often as their weight says.
    ///
    /// # Errors
    /// As [`check`](Self::check), or unless each row has a finite weight of 0 or more.
    fn observe_weighted<'a>(&self, rows: impl Into<Rows<'a>>, weights: &[f64]) -> Result<Self> {
        Ok(self.posterior(&checked_statistic(self, rows.into(), Some(weights))?))
    }

    /// ln p(rows), with every constant. From a posterior, it is the log predictive of new rows.
    ///
    /// # Errors
    /// As [`check`](Self::check), or if the prior is improper.
    fn ln_evidence<'a>(&self, rows: impl Into<Rows<'a>>) -> Result<f64> {
        self.ln_statistic_evidence(&self.statistic(rows)?)
    }

    /// The distribution of the parameter `name`, or of its entry `index` if it has several.
    ///
    /// # Errors
    /// If the prior is improper, or has no such parameter or no closed form for it.
    fn marginal(&self, name: &str, index: usize) -> Result<Box<dyn Univariate>> {
        let parameters = self.family().parameters();
        let entries =
            parameters.iter().flat_map(|of| (0..of.values.len()).map(|at| (&of.name, at)));
        let found =
            entries.zip(self.marginals()?).find(|((of, at), _)| *of == name && *at == index);
        found.and_then(|(_, marginal)| marginal).ok_or_else(|| {
            Error::Invalid(format!("{self} has no distribution for entry {index} of `{name}`"))
        })
    }
}

fn checked_statistic<P: Conjugate>(
    prior: &P,
    rows: Rows,
    weights: Option<&[f64]>,
) -> Result<StatisticOf<P>> {
    let family = prior.family();
    Ok(summarize(&family, rows, weights, &|block| check(&family, block, P::NEEDS_WHOLE_ROWS))?)
}

/// The statistic of one row.
pub(crate) fn statistic_of<F: Family>(family: &F, row: &[f64]) -> F::Statistic {
    let mut statistic = family.empty_statistic();
    family.accumulate(&mut statistic, Rows::from_row(row), &[1.0]);
    statistic
}

/// [`Conjugate::predict_and_update`], one belief at a time.
pub(crate) fn predict_and_update_each<P: Conjugate>(
    beliefs: &mut [P],
    row: &[f64],
    out: &mut [f64],
) {
    let Some(first) = beliefs.first() else { return };
    let statistic = statistic_of(&first.family(), row);
    for (belief, out) in beliefs.iter_mut().zip(out) {
        *out = belief.ln_statistic_evidence(&statistic).unwrap_or(f64::NAN);
        *belief = belief.posterior(&statistic);
    }
}

/// Evidence = likelihood × prior / posterior, at any member. At the posterior mean each factor is
/// of ordinary size, where the factorials of large counts would cancel in the closed form.
pub(crate) fn ln_evidence_by_bayes_rule<P: Conjugate>(prior: &P, rows: Rows) -> Result<f64> {
    prior.require_proper()?;
    let posterior = prior.observe(rows)?;
    let member = posterior.mean()?;
    Ok(ln_likelihood(&member, rows)? + (prior.ln_pdf(&member) - posterior.ln_pdf(&member)))
}

/// A prior that can be chosen from the scale of the data alone.
pub trait DefaultPrior: Conjugate {
    /// A proper prior, worth a row or less, for members shaped like `family` that each explain some
    /// of the rows in `pooled`. A change of the data's units changes it in step.
    ///
    /// # Errors
    /// If `pooled` gives no scale, as when it holds no rows.
    fn weak(family: &Self::Family, pooled: &StatisticOf<Self>) -> Result<Self>;

    /// [`weak`](Self::weak), pooled over `rows`.
    ///
    /// # Errors
    /// As [`weak`](Self::weak), or if `family` cannot produce the rows.
    fn weak_for<'a>(family: &Self::Family, rows: impl Into<Rows<'a>>) -> Result<Self> {
        Self::weak(
            family,
            &summarize(family, rows.into(), None, &|block| check(family, block, false))?,
        )
    }

    /// One default prior for all the states of a mixture or a hidden Markov model, given each state's
    /// fitted member and the statistic of its rows.
    ///
    /// It is worth a row or less to every one of them, whatever their scales: its spread is that of
    /// the narrowest, and its centre is held too loosely to widen the farthest.
    ///
    /// # Errors
    /// As [`weak`](Self::weak).
    fn for_states(states: &[(&Self::Family, &StatisticOf<Self>)]) -> Result<Self> {
        let pooled = pooled(states)?;
        Self::weak(states[0].0, &pooled)
    }

    /// The rows of a series, in order, that stand so far from their neighbours that they would pass
    /// for a change of spread. By default there are none. The rows pass [`Conjugate::check`].
    fn outliers(_rows: Rows) -> Vec<usize> {
        Vec::new()
    }

    /// A default prior for the segments of a series, whose `rows` are in order of time.
    ///
    /// It is [`weak_for`](Self::weak_for) the rows that are not outliers. An unknown spread is scaled
    /// to the steps between neighbouring rows, and waiting times to their briskest stretch.
    ///
    /// # Errors
    /// As [`weak_for`](Self::weak_for).
    fn for_series(family: &Self::Family, rows: Rows) -> Result<Self> {
        Self::weak_for(family, &ordinary_rows::<Self>(family, rows)?)
    }
}

/// A prior that can be a factor of a variational posterior.
pub trait MeanField: Conjugate {
    /// E ln p(row | member) over this distribution, ready to run on blocks of rows.
    ///
    /// # Errors
    /// If the distribution is improper.
    fn expected(&self) -> Result<Expected<Self::Family>>;

    /// KL(`self` ‖ `prior`), where both have one shape.
    ///
    /// # Errors
    /// If either is improper.
    fn kl_divergence(&self, prior: &Self) -> Result<f64>;
}

/// The posterior, given `rows` that each count for this `weight`.
pub(crate) fn tempered<P: Conjugate>(prior: &P, rows: Rows, weight: f64) -> Result<P> {
    if weight == 1.0 {
        prior.observe(rows)
    } else {
        prior.observe_weighted(rows, &vec![weight; rows.len()])
    }
}
