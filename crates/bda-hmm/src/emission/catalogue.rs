//! The list of built-in families: their names, how they are saved, and their conjugate priors.

use std::any::{Any, TypeId};
use std::sync::{Arc, LazyLock};

use bda_conjugate::syntax::{self, DistributionSpec, Written};
use bda_conjugate::{
    BernoulliPrior, BinomialPrior, CategoricalPrior, DefaultPrior, ExponentialPrior, ExposurePrior,
    MeanField, MultinomialPrior, MultivariateNormalPrior, MultivariateRegressionPrior, NormalPrior,
    PoissonPrior, RegressionPrior,
};
use bda_core::Family;
use bda_core::distribution::{
    Beta, Categorical, Exponential, Gamma, LogNormal, MultivariateNormal, MultivariateT,
    NegativeBinomial, Normal, Poisson, StudentT, VonMises, Weibull, WrappedCauchy,
};
use bda_core::family::{
    Bernoulli, BinomialWithTrials, CategoricalRegression, CentredAutoregression, DiagonalNormal,
    GeneralizedRegression, MultinomialCounts, MultinomialRegression, MultivariateRegression, Noise,
    OrdinalRegression, PoissonWithExposure, Regression, Response, SphericalNormal,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::form::{Wrapper, spelt_type, unwrapped};
use super::{Block, BlockPrior, Statistics};
use crate::Result;

/// Every family that a model file can hold, before any [`Wrapper`]. A variant is named for the options that select it.
pub static CATALOGUE: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    use Values::{Angles, Counts, Positive, Real, Symbols};
    fn plain<F: Default>(_: Shape) -> bda_core::Result<F> {
        Ok(F::default())
    }
    fn linked<F: Response>(shape: Shape) -> bda_core::Result<GeneralizedRegression<F>> {
        Ok(GeneralizedRegression::standard(shape.regressors()))
    }
    fn joint<N: Noise>(shape: Shape) -> bda_core::Result<MultivariateRegression<N>> {
        MultivariateRegression::standard(shape.size, shape.regressors())
    }
    let centred = |shape: Shape| {
        CentredAutoregression::standard(shape.lags).with_predictors(vec![0.0; shape.predictors])
    };
    let exposed = |shape: Shape| {
        Ok(GeneralizedRegression::<NegativeBinomial, true>::standard(shape.regressors()))
    };
    let family = |name, values, variants: Vec<Entry>| {
        variants.into_iter().map(move |entry| Entry { name, values, ..entry })
    };
    let families = [
        family(
            "normal",
            Real,
            vec![
                Entry::new("", plain::<Normal>).prior::<NormalPrior>(),
                Entry::new("predictors", |shape| Ok(Regression::standard(shape.regressors())))
                    .prior::<RegressionPrior>(),
                Entry::new("predictors with centred", centred),
            ],
        ),
        family(
            "multivariate-normal",
            Real,
            vec![
                Entry::new("", |shape| MultivariateNormal::standard(shape.size))
                    .prior::<MultivariateNormalPrior>(),
                Entry::new("diagonal", |shape| DiagonalNormal::standard(shape.size)),
                Entry::new("spherical", |shape| SphericalNormal::standard(shape.size)),
                Entry::new("predictors", joint::<MultivariateNormal>)
                    .prior::<MultivariateRegressionPrior>(),
                Entry::new("predictors with diagonal", joint::<DiagonalNormal>),
                Entry::new("predictors with spherical", joint::<SphericalNormal>),
            ],
        ),
        family(
            "student-t",
            Real,
            vec![Entry::new("", plain::<StudentT>), Entry::new("predictors", linked::<StudentT>)],
        ),
        family(
            "multivariate-t",
            Real,
            vec![
                Entry::new("", |shape| MultivariateT::standard(shape.size)),
                Entry::new("predictors", joint::<MultivariateT>),
            ],
        ),
        family(
            "log-normal",
            Positive,
            vec![Entry::new("", plain::<LogNormal>), Entry::new("predictors", linked::<LogNormal>)],
        ),
        family(
            "exponential",
            Positive,
            vec![
                Entry::new("", plain::<Exponential>).prior::<ExponentialPrior>(),
                Entry::new("predictors", linked::<Exponential>),
            ],
        ),
        family(
            "gamma",
            Positive,
            vec![Entry::new("", plain::<Gamma>), Entry::new("predictors", linked::<Gamma>)],
        ),
        family(
            "weibull",
            Positive,
            vec![Entry::new("", plain::<Weibull>), Entry::new("predictors", linked::<Weibull>)],
        ),
        family(
            "beta",
            Positive,
            vec![Entry::new("", plain::<Beta>), Entry::new("predictors", linked::<Beta>)],
        ),
        family(
            "von-mises",
            Angles,
            vec![Entry::new("", plain::<VonMises>), Entry::new("predictors", linked::<VonMises>)],
        ),
        family(
            "wrapped-cauchy",
            Angles,
            vec![
                Entry::new("", plain::<WrappedCauchy>),
                Entry::new("predictors", linked::<WrappedCauchy>),
            ],
        ),
        family(
            "poisson",
            Counts,
            vec![
                Entry::new("", plain::<Poisson>).prior::<PoissonPrior>(),
                Entry::new("exposure", plain::<PoissonWithExposure>).prior::<ExposurePrior>(),
                Entry::new("predictors", linked::<Poisson>),
                Entry::new("exposure with predictors", linked::<PoissonWithExposure>),
            ],
        ),
        family(
            "negative-binomial",
            Counts,
            vec![
                Entry::new("", plain::<NegativeBinomial>),
                Entry::new("exposure", exposed),
                Entry::new("predictors", linked::<NegativeBinomial>),
                Entry::new("exposure with predictors", exposed),
            ],
        ),
        family(
            "bernoulli",
            Symbols,
            vec![
                Entry::new("", plain::<Bernoulli>).prior::<BernoulliPrior>(),
                Entry::new("predictors", linked::<Bernoulli>),
            ],
        ),
        family(
            "binomial",
            Counts,
            vec![
                Entry::new("", plain::<Bernoulli>).prior::<BernoulliPrior>(),
                Entry::new("trials", plain::<BinomialWithTrials>).prior::<BinomialPrior>(),
                Entry::new("predictors", linked::<Bernoulli>),
                Entry::new("trials with predictors", linked::<BinomialWithTrials>),
            ],
        ),
        family(
            "categorical",
            Symbols,
            vec![
                Entry::new("", |shape| Categorical::uniform(shape.size))
                    .prior::<CategoricalPrior>(),
                Entry::new("predictors", |shape| {
                    CategoricalRegression::standard(shape.size, shape.regressors())
                }),
            ],
        ),
        // With no predictors, the order of the symbols makes no difference.
        family(
            "ordinal",
            Symbols,
            vec![
                Entry::new("", |shape| Categorical::uniform(shape.size))
                    .prior::<CategoricalPrior>(),
                Entry::new("predictors", |shape| {
                    OrdinalRegression::standard(shape.size, shape.regressors())
                }),
            ],
        ),
        family(
            "multinomial",
            Counts,
            vec![
                Entry::new("", |shape| MultinomialCounts::uniform(shape.size))
                    .prior::<MultinomialPrior>(),
                Entry::new("predictors", |shape| {
                    MultinomialRegression::standard(shape.size, shape.regressors())
                }),
            ],
        ),
    ];
    families.into_iter().flatten().collect()
});

/// What a family describes, which says what can be done with it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Values {
    /// Any numbers.
    Real,
    /// Numbers above 0.
    Positive,
    /// Whole numbers from 0.
    Counts,
    /// Points on a circle.
    Angles,
    /// One of a few outcomes.
    Symbols,
}

/// The size of a family's members.
#[derive(Debug, Clone, Copy, Default)]
pub struct Shape {
    /// The number of symbols, or else of responses.
    pub size: usize,
    /// The number of its own past rows that it is a regression on.
    pub lags: usize,
    /// The number of other columns that it is a regression on.
    pub predictors: usize,
}

impl Shape {
    fn regressors(self) -> usize {
        self.lags * self.size + self.predictors
    }
}

type Placeholder = dyn Fn(Shape) -> bda_core::Result<Arc<dyn Block>> + Send + Sync;

/// One variant of a family, which is one Rust type.
pub struct Entry {
    /// The family's name.
    pub name: &'static str,
    /// What it describes.
    pub values: Values,
    /// The options that select it.
    pub variant: &'static str,
    /// Its conjugate prior, if it has one.
    pub prior: Option<PriorForm>,
    pub(super) placeholder: Box<Placeholder>,
    pub(super) read: fn(Value) -> serde_json::Result<Arc<dyn Block>>,
    pub(super) write: fn(&dyn Block) -> serde_json::Result<Value>,
    pub(super) spelt_type: fn(&[Wrapper]) -> Option<TypeId>,
    block_type: TypeId,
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

impl Entry {
    fn new<F: Family + Serialize + DeserializeOwned>(
        variant: &'static str,
        placeholder: fn(Shape) -> bda_core::Result<F>,
    ) -> Self {
        Self {
            name: "",
            values: Values::Real,
            variant,
            prior: None,
            placeholder: Box::new(move |shape| Ok(Arc::new(vec![placeholder(shape)?]))),
            read: |states| Ok(Arc::new(serde_json::from_value::<Vec<F>>(states)?)),
            write: |block| serde_json::to_value(block.members::<F>()),
            spelt_type: spelt_type::<F>,
            block_type: TypeId::of::<Vec<F>>(),
        }
    }

    pub(super) fn holds(&self, block: &dyn Block) -> bool {
        (block as &dyn Any).type_id() == self.block_type
    }

    /// Whether it describes several columns together.
    pub fn is_joint(&self) -> bool {
        (self.placeholder)(Shape { size: 2, ..Shape::default() })
            .is_ok_and(|block| block.responses() > 1)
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
    CATALOGUE.iter().find(|entry| entry.holds(block))?.prior.as_ref()
}

/// What to call a block's family in a message.
pub(crate) fn family_name(block: &dyn Block) -> String {
    if let Some((wrapper, inner)) = unwrapped(block) {
        let option = match wrapper {
            Wrapper::Degrees => "in degrees",
            Wrapper::Components(_) => "with components",
            Wrapper::Zeros => "with zeros",
        };
        return format!("{} {option}", family_name(inner));
    }
    let named =
        CATALOGUE.iter().find(|entry| entry.holds(block)).map(|entry| match entry.variant {
            "" => entry.name.into(),
            variant => format!("{} ({variant})", entry.name),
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
