//! From a written distribution to the prior that it names.

use bda_core::LogDensity;
use bda_core::report::quoted;
use nalgebra::{DMatrix, DVector};

use super::{Call, DistributionSpec, usage};
use crate::prelude::*;
use crate::{Error, Result};

/// The arguments of every normal prior that has an unknown spread.
const NORMAL: [&str; 4] = ["mean", "count", "df", "sd"];

/// A prior that can be written as text.
pub trait Written: Conjugate {
    /// How it may be written, for a message.
    const FORMS: &str;

    /// The prior that `call` names for members shaped like `family`, if it is of this kind.
    fn from_call(call: &Call, family: &Self::Family) -> Result<Option<Self>>;
}

/// The prior that `spec` names, which must not be a mixture.
pub fn single<P: Written>(spec: &DistributionSpec, family: &P::Family) -> Result<P> {
    component(spec.single()?, family)
}

/// The mixture that `spec` names.
pub fn mixture<P: Written>(spec: &DistributionSpec, family: &P::Family) -> Result<MixturePrior<P>> {
    let parts =
        spec.components.iter().map(|(weight, call)| Ok((*weight, component(call, family)?)));
    MixturePrior::new(parts.collect::<Result<Vec<_>>>()?).map_err(within("mixture"))
}

/// The g-prior that `spec` names, if it names one.
pub fn g_prior(spec: &DistributionSpec) -> Result<Option<GPrior>> {
    let [(_, call)] = &spec.components[..] else { return Ok(None) };
    named(call, "g-prior", ["g"], |[g]| GPrior::new(g))
}

/// The shapes of the Dirichlet prior that `spec` names, for a library that knows the outcomes.
pub fn dirichlet_shapes(spec: &DistributionSpec) -> Result<Vec<f64>> {
    match spec.single()? {
        call if call.name == "dirichlet" => call.list(),
        call => Err(wrong_kind(call, CategoricalPrior::FORMS)),
    }
}

fn component<P: Written>(call: &Call, family: &P::Family) -> Result<P> {
    P::from_call(call, family)?.ok_or_else(|| wrong_kind(call, P::FORMS))
}

fn wrong_kind(call: &Call, forms: &str) -> Error {
    usage(format!("{} is not a prior for this family, which takes {forms}", quoted(&call.name)))
}

/// What `make` makes of the arguments of `call`, if it has this `name`.
fn named<const N: usize, P>(
    call: &Call,
    name: &str,
    arguments: [&str; N],
    make: impl FnOnce([f64; N]) -> Result<P>,
) -> Result<Option<P>> {
    if call.name != name {
        return Ok(None);
    }
    make(call.numbers(arguments)?).map(Some).map_err(within(name))
}

fn within(name: &str) -> impl Fn(Error) -> Error {
    move |cause| Error::Invalid(format!("in the {name} prior: {cause}"))
}

/// A Dirichlet's shapes, where a single one stands for all.
fn shapes(call: &Call, outcomes: usize) -> Result<Option<Vec<f64>>> {
    if call.name != "dirichlet" {
        return Ok(None);
    }
    let alpha = call.list()?;
    let given = alpha.len();
    if given != 1 && given != outcomes {
        let cause = format!("the dirichlet prior has {given} values, but needs 1 or {outcomes}");
        return Err(Error::Invalid(cause));
    }
    Ok(Some(alpha.into_iter().cycle().take(outcomes).collect()))
}

macro_rules! written_as {
    ($($($prior:ty),+ => $forms:literal, |$call:ident, $family:pat_param| $body:expr;)+) => {$($(
        impl Written for $prior {
            const FORMS: &str = $forms;

            fn from_call($call: &Call, $family: &Self::Family) -> Result<Option<Self>> {
                $body
            }
        }
    )+)+};
}

written_as! {
    BernoulliPrior, BinomialPrior => "beta(a,b)",
        |call, _| named(call, "beta", ["a", "b"], |[a, b]| Self::new(a, b));
    PoissonPrior, ExposurePrior, ExponentialPrior => "gamma(shape,rate)",
        |call, _| named(call, "gamma", ["shape", "rate"], |[shape, rate]| Self::new(shape, rate));
    NormalMeanPrior => "normal(mean,sd), as its sd is known",
        |call, known| named(call, "normal", ["mean", "sd"], |[mean, sd]| Self::new(mean, sd, known.normal().sd()));
    CategoricalPrior, MultinomialPrior => "dirichlet(alpha…)",
        |call, family| shapes(call, family.probabilities().len())?.map(Self::new).transpose().map_err(within("dirichlet"));
}

impl Written for NormalPrior {
    const FORMS: &str = "normal-inverse-chi2(mean,count,df,sd)";

    fn from_call(call: &Call, _: &Self::Family) -> Result<Option<Self>> {
        named(call, "normal-inverse-chi2", NORMAL, |[mean, count, df, sd]| {
            Self::new(mean, count, df, sd)
        })
    }
}

/// Every column has that prior, and no correlation is expected.
impl Written for MultivariateNormalPrior {
    const FORMS: &str = NormalPrior::FORMS;

    fn from_call(call: &Call, family: &Self::Family) -> Result<Option<Self>> {
        let width = family.width();
        named(call, "normal-inverse-chi2", NORMAL, |[mean, count, df, sd]| {
            let scale = DMatrix::identity(width, width)
                * (df * bda_core::require::non_negative("sd", sd)? * sd);
            Self::new(DVector::repeat(width, mean), count, df + (width - 1) as f64, &scale)
        })
    }
}

/// The intercept is centred on `mean` and each slope on 0, all with the variance σ² / `count`.
impl Written for RegressionPrior {
    const FORMS: &str = "normal-inverse-chi2(mean,count,df,sd), or g-prior(g) in `bda posterior`";

    fn from_call(call: &Call, family: &Self::Family) -> Result<Option<Self>> {
        let terms = family.width();
        named(call, "normal-inverse-chi2", NORMAL, |[mean, count, df, sd]| {
            let line = DVector::zeros(terms - 1).insert_row(0, mean);
            let precision =
                DMatrix::identity(terms, terms) * bda_core::require::non_negative("count", count)?;
            Self::new(&line, &precision, df, sd)
        })
    }
}

/// The intercepts are centred on `mean` and each slope on 0, all with the covariance over `count`.
impl Written for crate::MultivariateRegressionPrior {
    const FORMS: &str = MultivariateNormalPrior::FORMS;

    fn from_call(call: &Call, family: &Self::Family) -> Result<Option<Self>> {
        let at_zero = MultivariateNormalPrior::from_call(call, family.noise())?;
        at_zero.map(|at_zero| Self::like(&at_zero, family.coefficients().ncols())).transpose()
    }
}
