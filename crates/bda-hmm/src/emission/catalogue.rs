//! The list of built-in families: their names, how they are saved, and their conjugate priors.

use std::sync::{Arc, LazyLock};

use bda_conjugate::syntax::{self, DistributionSpec, Written};
use bda_conjugate::{
    BernoulliPrior, BinomialPrior, CategoricalPrior, DefaultPrior, ExponentialPrior, ExposurePrior,
    MeanField, MultinomialPrior, MultivariateNormalPrior, NormalPrior, PoissonPrior,
    RegressionPrior,
};
use bda_core::Family;
use bda_core::distribution::{
    Beta, Categorical, Exponential, Gamma, LogNormal, Mixture, MultivariateNormal,
    NegativeBinomial, Normal, Poisson, StudentT, VonMises, Weibull, WrappedCauchy,
};
use bda_core::family::{
    Bernoulli, BinomialWithTrials, CentredAutoregression, Degrees, DiagonalNormal,
    GeneralizedRegression, MultinomialCounts, PoissonWithExposure, Regression, Response,
    SphericalNormal, WithZeros,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Block, BlockPrior, Statistics};
use crate::Result;

/// Every family that a model file can hold. A variant is named for the option that selects it.
#[doc(hidden)]
pub static CATALOGUE: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    fn plain<F: Default>(_: usize) -> bda_core::Result<F> {
        Ok(F::default())
    }
    /// The family `F` with predictors, in a row of `width` columns.
    fn linked<F: Response>(width: usize) -> bda_core::Result<GeneralizedRegression<F>> {
        Ok(GeneralizedRegression::standard(width - F::default().width()))
    }
    fn linked_with_zeros<F: Response>(
        width: usize,
    ) -> bda_core::Result<WithZeros<GeneralizedRegression<F>>> {
        WithZeros::new(linked(width)?, 0.1)
    }
    let centred = |width: usize| Ok(CentredAutoregression::standard(width - 1));
    let regression = |width: usize| Ok(Regression::standard(width - 1));
    vec![
        Entry::mixable("normal", "", plain::<Normal>).prior::<NormalPrior>(),
        Entry::new("normal", "predictors", regression).prior::<RegressionPrior>(),
        Entry::new("normal", "predictors with centred", centred),
        Entry::mixable("multivariate-normal", "", MultivariateNormal::standard)
            .prior::<MultivariateNormalPrior>(),
        Entry::mixable("multivariate-normal", "diagonal", DiagonalNormal::standard),
        Entry::new("multivariate-normal", "spherical", SphericalNormal::standard),
        Entry::mixable("student-t", "", plain::<StudentT>),
        Entry::new("student-t", "predictors", linked::<StudentT>),
        Entry::mixable("log-normal", "", plain::<LogNormal>),
        Entry::new("log-normal", "zeros", plain::<WithZeros<LogNormal>>),
        Entry::new("log-normal", "predictors", linked::<LogNormal>),
        Entry::new("log-normal", "predictors with zeros", linked_with_zeros::<LogNormal>),
        Entry::mixable("exponential", "", plain::<Exponential>).prior::<ExponentialPrior>(),
        Entry::mixable("gamma", "", plain::<Gamma>),
        Entry::new("gamma", "zeros", plain::<WithZeros<Gamma>>),
        Entry::new("gamma", "predictors", linked::<Gamma>),
        Entry::new("gamma", "predictors with zeros", linked_with_zeros::<Gamma>),
        Entry::mixable("weibull", "", plain::<Weibull>),
        Entry::new("weibull", "zeros", plain::<WithZeros<Weibull>>),
        Entry::new("weibull", "predictors", linked::<Weibull>),
        Entry::new("weibull", "predictors with zeros", linked_with_zeros::<Weibull>),
        Entry::mixable("beta", "", plain::<Beta>),
        Entry::mixable("von-mises", "", plain::<VonMises>),
        Entry::mixable("von-mises", "degrees", plain::<Degrees<VonMises>>),
        Entry::new("wrapped-cauchy", "", plain::<WrappedCauchy>),
        Entry::new("wrapped-cauchy", "degrees", plain::<Degrees<WrappedCauchy>>),
        Entry::mixable("poisson", "", plain::<Poisson>).prior::<PoissonPrior>(),
        Entry::new("poisson", "exposure", plain::<PoissonWithExposure>).prior::<ExposurePrior>(),
        Entry::new("poisson", "zeros", plain::<WithZeros<Poisson>>),
        Entry::new("poisson", "exposure with zeros", plain::<WithZeros<PoissonWithExposure>>),
        Entry::new("poisson", "predictors", linked::<Poisson>),
        Entry::new("poisson", "predictors with zeros", linked_with_zeros::<Poisson>),
        Entry::new("poisson", "exposure with predictors", linked::<PoissonWithExposure>),
        Entry::new(
            "poisson",
            "exposure with predictors with zeros",
            linked_with_zeros::<PoissonWithExposure>,
        ),
        Entry::new("negative-binomial", "", plain::<NegativeBinomial>),
        Entry::new("negative-binomial", "zeros", plain::<WithZeros<NegativeBinomial>>),
        Entry::new("negative-binomial", "predictors", linked::<NegativeBinomial>),
        Entry::new(
            "negative-binomial",
            "predictors with zeros",
            linked_with_zeros::<NegativeBinomial>,
        ),
        Entry::new("bernoulli", "", plain::<Bernoulli>).prior::<BernoulliPrior>(),
        Entry::new("bernoulli", "predictors", linked::<Bernoulli>),
        Entry::new("binomial", "", plain::<Bernoulli>).prior::<BernoulliPrior>(),
        Entry::new("binomial", "trials", plain::<BinomialWithTrials>).prior::<BinomialPrior>(),
        Entry::new("binomial", "predictors", linked::<Bernoulli>),
        Entry::new("binomial", "trials with predictors", linked::<BinomialWithTrials>),
        Entry::new("categorical", "", Categorical::uniform).prior::<CategoricalPrior>(),
        Entry::new("multinomial", "", MultinomialCounts::uniform).prior::<MultinomialPrior>(),
    ]
});

/// One variant of a family.
#[doc(hidden)]
pub struct Entry {
    pub name: &'static str,
    pub variant: &'static str,
    pub plain: Form,
    /// Its form with a mixture within each state, if that is offered.
    pub mixed: Option<Form>,
    pub prior: Option<PriorForm>,
}

/// Makes a block of one state from a number of symbols or columns, and a number of components.
type Blank = dyn Fn(usize, usize) -> Result<Arc<dyn Block>> + Send + Sync;

/// How the blocks of one Rust type are made and saved.
#[doc(hidden)]
pub struct Form {
    pub blank: Box<Blank>,
    pub holds: fn(&dyn Block) -> bool,
    pub read: fn(Value) -> serde_json::Result<Arc<dyn Block>>,
    pub write: fn(&dyn Block) -> serde_json::Result<Value>,
}

/// Makes a block's default prior from some of its states, and their statistics.
type ForStates = fn(&dyn Block, &dyn Statistics, &[usize]) -> Result<Arc<dyn BlockPrior>>;

/// How the distributions of one Rust type are made and saved.
pub struct PriorForm {
    pub(crate) for_states: ForStates,
    pub read: fn(Value) -> serde_json::Result<Arc<dyn BlockPrior>>,
    pub write: fn(&dyn BlockPrior) -> serde_json::Result<Value>,
    /// Reads a prior as people write it, for one state of a block.
    pub parse: fn(&DistributionSpec, &dyn Block) -> Result<Arc<dyn BlockPrior>>,
}

impl Form {
    fn of<F: Family + Serialize + DeserializeOwned>(
        blank: impl Fn(usize, usize) -> bda_core::Result<F> + Send + Sync + 'static,
    ) -> Self {
        Self {
            blank: Box::new(move |size, components| Ok(Arc::new(vec![blank(size, components)?]))),
            holds: |block| block.members::<F>().is_some(),
            read: |states| Ok(Arc::new(serde_json::from_value::<Vec<F>>(states)?)),
            write: |block| serde_json::to_value(block.members::<F>()),
        }
    }
}

impl Entry {
    fn new<F: Family + Serialize + DeserializeOwned>(
        name: &'static str,
        variant: &'static str,
        blank: fn(usize) -> bda_core::Result<F>,
    ) -> Self {
        Self {
            name,
            variant,
            plain: Form::of(move |size, _| blank(size)),
            mixed: None,
            prior: None,
        }
    }

    fn mixable<F: Family + PartialEq + Serialize + DeserializeOwned>(
        name: &'static str,
        variant: &'static str,
        blank: fn(usize) -> bda_core::Result<F>,
    ) -> Self {
        let mixed = Form::of(move |size, components| Mixture::of_copies(blank(size)?, components));
        Self { mixed: Some(mixed), ..Self::new(name, variant, blank) }
    }

    fn prior<P: DefaultPrior + MeanField + Written + Serialize + DeserializeOwned>(self) -> Self {
        let prior = PriorForm {
            for_states: |block, statistics, states| {
                let members = block.members().expect("the entry was found by this block's family");
                let seen: Vec<_> =
                    states.iter().map(|&k| (&members[k], &statistics.of()[k])).collect();
                Ok(Arc::new(vec![P::for_states(&seen)?]))
            },
            read: |states| Ok(Arc::new(serde_json::from_value::<Vec<P>>(states)?)),
            write: |distribution| serde_json::to_value(distribution.members::<P>()),
            parse: |written, block| {
                let family = &block.members().expect("the entry made this block")[0];
                Ok(Arc::new(vec![syntax::single::<P>(written, family)?]))
            },
        };
        Self { prior: Some(prior), ..self }
    }
}

/// The conjugate prior of a block's family, if it is built in and has one.
pub(crate) fn prior_of(block: &dyn Block) -> Option<&'static PriorForm> {
    CATALOGUE.iter().find(|entry| (entry.plain.holds)(block))?.prior.as_ref()
}

/// What to call a block's family in a message.
pub(crate) fn family_name(block: &dyn Block) -> String {
    let named = CATALOGUE.iter().find_map(|entry| match entry.variant {
        _ if entry.mixed.as_ref().is_some_and(|mixed| (mixed.holds)(block)) => {
            Some(format!("{} (components)", entry.name))
        }
        _ if !(entry.plain.holds)(block) => None,
        "" => Some(entry.name.into()),
        variant => Some(format!("{} ({variant})", entry.name)),
    });
    named.unwrap_or_else(|| block.type_name().into())
}

/// Serde for the priors of blocks. Each is saved with its family's name and variant, as JSON text.
pub(crate) mod priors {
    use serde::{Deserialize, Deserializer, Serializer, de, ser};

    use super::{Arc, BlockPrior, CATALOGUE, Entry, Result, Serialize};

    type Priors = Vec<(usize, Arc<dyn BlockPrior>)>;

    pub(crate) fn serialize<S: Serializer>(priors: &Priors, to: S) -> Result<S::Ok, S::Error> {
        let saved = priors.iter().map(|(block, prior)| {
            let written = |entry: &Entry| {
                let value = (entry.prior.as_ref()?.write)(&**prior)
                    .ok()
                    .filter(|value| !value.is_null())?;
                Some((block, entry.name, entry.variant, value.to_string()))
            };
            let unknown =
                || ser::Error::custom(format!("{} is not a built-in prior", prior.describe()));
            CATALOGUE.iter().find_map(written).ok_or_else(unknown)
        });
        saved.collect::<Result<Vec<_>, S::Error>>()?.serialize(to)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Priors, D::Error> {
        let read = |(block, name, variant, text): (usize, String, String, String)| {
            let entry =
                CATALOGUE.iter().find(|entry| entry.name == name && entry.variant == variant);
            let prior =
                entry.and_then(|entry| (entry.prior.as_ref()?.read)(text.parse().ok()?).ok());
            let invalid = || de::Error::custom(format!("{text} is not a prior for {name}"));
            Ok((block, prior.filter(|prior| prior.states() == 1).ok_or_else(invalid)?))
        };
        Vec::deserialize(from)?.into_iter().map(read).collect()
    }
}
