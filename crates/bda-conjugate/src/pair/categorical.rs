//! The Dirichlet prior, for the probabilities of symbols.

use std::fmt::{self, Debug, Display, Formatter};
use std::marker::PhantomData;

use bda_core::distribution::{
    BetaBinomial, Categorical, Dirichlet, DirichletMultinomial, PointMass,
};
use bda_core::family::{Counts, MultinomialCounts};
use bda_core::special::x_ln_y;
use bda_core::{Family, Rows, Univariate};
use rand::Rng;
use serde::{Deserialize, Serialize};

use super::checks::{boxed, require_all, require_response};
use super::lanes;
use super::trial_families::whole_trials;
use crate::conjugate::{ln_evidence_by_bayes_rule, predict_and_update_each};
use crate::dirichlet::{self, Fields, Name, capped};
use crate::{
    Conjugate, DefaultPrior, DirichletPrior, Error, Expected, Marginals, MeanField, Result,
};

/// dirichlet(alpha…) for the `probabilities` of the family `F`. A shape of 0 is improper until its
/// symbol is seen.
///
/// Use it as [`CategoricalPrior`] or [`MultinomialPrior`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Fields", into = "Fields", bound = "F: SymbolFamily")]
pub struct SymbolPrior<F> {
    alpha: Vec<f64>,
    family: PhantomData<F>,
    /// The sum of `alpha`.
    total: f64,
}

/// A [`SymbolPrior`] for rows that each hold the index of a symbol.
pub type CategoricalPrior = SymbolPrior<Categorical>;
/// A [`SymbolPrior`] for rows that hold a count of each symbol. A predictive keeps the total of the
/// row that it is given, or takes one trial if that has none. A partly missing row is refused.
pub type MultinomialPrior = SymbolPrior<MultinomialCounts>;

/// What a Dirichlet prior needs to know of its family, beyond [`Family`].
pub trait SymbolFamily: Family<Statistic = Counts> + Debug {
    /// Whether a row is one symbol, as opposed to a count of each.
    const ONE_SYMBOL: bool;

    /// The member with these probabilities.
    fn of(probabilities: Vec<f64>) -> bda_core::Result<Self>;

    /// Its probabilities.
    fn shares(&self) -> &[f64];
}

impl SymbolFamily for Categorical {
    const ONE_SYMBOL: bool = true;

    fn of(probabilities: Vec<f64>) -> bda_core::Result<Self> {
        Self::new(probabilities)
    }

    fn shares(&self) -> &[f64] {
        self.probabilities()
    }
}

impl SymbolFamily for MultinomialCounts {
    const ONE_SYMBOL: bool = false;

    fn of(probabilities: Vec<f64>) -> bda_core::Result<Self> {
        Self::new(1, probabilities)
    }

    fn shares(&self) -> &[f64] {
        self.probabilities()
    }
}

impl<F: SymbolFamily> SymbolPrior<F> {
    /// The prior with one shape per symbol.
    ///
    /// # Errors
    /// Unless there is at least one, and they are finite and 0 or more.
    pub fn new(alpha: impl Into<Vec<f64>>) -> Result<Self> {
        let alpha = alpha.into();
        dirichlet::require_shapes(&alpha)?;
        if alpha.is_empty() {
            return Err(Error::Invalid("alpha is empty, but needs a value for each symbol".into()));
        }
        Ok(Self::unchecked(alpha))
    }

    /// The prior that gives each of `symbols` the shape `alpha`.
    ///
    /// # Errors
    /// As [`new`](Self::new).
    pub fn symmetric(symbols: usize, alpha: f64) -> Result<Self> {
        Self::new(vec![alpha; symbols])
    }

    /// The shapes.
    pub fn alpha(&self) -> &[f64] {
        &self.alpha
    }

    /// The distribution of the probabilities.
    ///
    /// # Errors
    /// If it is improper.
    pub fn probabilities(&self) -> Result<Dirichlet> {
        self.require_proper()?;
        Ok(Dirichlet::new(self.alpha())?)
    }

    /// The distribution of each symbol's count in further `trials`.
    ///
    /// # Errors
    /// If the prior is improper.
    pub fn predictive(&self, trials: u64) -> Result<DirichletMultinomial> {
        self.require_proper()?;
        Ok(DirichletMultinomial::new(trials, self.alpha())?)
    }

    fn unchecked(alpha: Vec<f64>) -> Self {
        Self { total: alpha.iter().sum(), alpha, family: PhantomData }
    }

    fn shapes(&self) -> Result<DirichletPrior> {
        self.require_proper()?;
        DirichletPrior::new(self.alpha())
    }
}

impl<F: SymbolFamily> Conjugate for SymbolPrior<F> {
    type Family = F;

    const NEEDS_WHOLE_ROWS: bool = true;

    fn family(&self) -> F {
        let symbols = self.alpha.len();
        F::of(vec![1.0 / symbols as f64; symbols]).expect("there is at least one symbol")
    }

    fn posterior(&self, counts: &Counts) -> Self {
        Self::unchecked(
            self.alpha.iter().zip(&counts.counts).map(|(shape, count)| shape + count).collect(),
        )
    }

    fn require_proper(&self) -> Result<()> {
        let all_seen = self.alpha.iter().all(|&shape| shape > 0.0);
        let cause = "it needs every symbol to be seen, or a prior with every alpha above 0";
        require_all(self, self.total.is_finite(), &[(all_seen, cause)])
    }

    fn ln_statistic_evidence(&self, counts: &Counts) -> Result<f64> {
        Ok(self.shapes()?.ln_evidence(&counts.counts) + counts.ln_constant)
    }

    fn ln_evidence<'a>(&self, rows: impl Into<Rows<'a>>) -> Result<f64> {
        ln_evidence_by_bayes_rule(self, rows.into())
    }

    fn ln_pdf(&self, member: &F) -> f64 {
        let term = |(&shape, &p): (&f64, &f64)| x_ln_y(shape - 1.0, capped(shape, p));
        match self.shapes() {
            Ok(shapes) => shapes.ln_pdf(member.shares()),
            Err(_) => self.alpha.iter().zip(member.shares()).map(term).sum(),
        }
    }

    fn mode(&self) -> Result<F> {
        Ok(F::of(self.shapes()?.mode())?)
    }

    fn mean(&self) -> Result<F> {
        Ok(F::of(self.shapes()?.mean().into_iter().map(|p| p.max(f64::MIN_POSITIVE)).collect())?)
    }

    fn draw(&self, rng: &mut dyn Rng) -> Result<F> {
        Ok(F::of(self.shapes()?.draw(rng))?)
    }

    fn predictive_of(&self, response: usize, row: &[f64]) -> Result<Box<dyn Univariate>> {
        if F::ONE_SYMBOL {
            require_response(response, 1)?;
            return boxed(Categorical::new(self.shapes()?.mean()));
        }
        require_response(response, self.alpha.len())?;
        let trials = whole_trials(row.iter().sum::<f64>().max(1.0))?;
        let element: Option<BetaBinomial> = self.predictive(trials)?.element(response);
        element.map_or_else(|| boxed(PointMass::new(trials as f64)), |count| Ok(Box::new(count)))
    }

    fn marginals(&self) -> Result<Marginals> {
        Ok(self.shapes()?.marginals().into_iter().map(Some).collect())
    }

    fn predict_and_update(beliefs: &mut [Self], row: &[f64], ln_predictives: &mut [f64]) {
        if !F::ONE_SYMBOL {
            return predict_and_update_each(beliefs, row, ln_predictives);
        }
        let symbol = row[0] as usize;
        let step = |belief: &mut Self| {
            let before = [belief.alpha[symbol] / belief.total];
            belief.alpha[symbol] += 1.0;
            belief.total += 1.0;
            before
        };
        lanes::step_and_score(beliefs, ln_predictives, step, |[shares], out| {
            lanes::add_ln(shares, out)
        });
    }
}

/// The uniform prior: probabilities have no units.
impl<F: SymbolFamily> DefaultPrior for SymbolPrior<F> {
    fn weak(family: &F, _: &Counts) -> Result<Self> {
        Self::symmetric(family.shares().len(), 1.0)
    }
}

impl<F: SymbolFamily> MeanField for SymbolPrior<F> {
    fn expected(&self) -> Result<Expected<F>> {
        let mut probabilities = self.shapes()?.expected_ln_probabilities();
        if F::ONE_SYMBOL {
            let ln_total = bda_core::log_space::softmax(&mut probabilities);
            return Ok(Expected::new(F::of(probabilities)?, ln_total));
        }
        let member = self.mean()?;
        let slopes =
            probabilities.iter().zip(member.shares()).map(|(expected, p)| expected - p.ln());
        let slopes: Vec<f64> = slopes.collect();
        Ok(Expected::new(member, 0.0).with_slopes(slopes))
    }

    fn kl_divergence(&self, prior: &Self) -> Result<f64> {
        Ok(self.shapes()?.kl_divergence(&prior.shapes()?))
    }
}

impl<F> Display for SymbolPrior<F> {
    fn fmt(&self, to: &mut Formatter) -> fmt::Result {
        dirichlet::display(&self.alpha, to)
    }
}

impl<F> From<SymbolPrior<F>> for Fields {
    fn from(prior: SymbolPrior<F>) -> Self {
        Self { family: Name::Dirichlet, alpha: prior.alpha }
    }
}

impl<F: SymbolFamily> TryFrom<Fields> for SymbolPrior<F> {
    type Error = Error;

    fn try_from(Fields { alpha, .. }: Fields) -> Result<Self> {
        Self::new(alpha)
    }
}
