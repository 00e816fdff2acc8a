//! A conjugate update from ten million rows. bda's time includes checking every row.

use bda_conjugate::prelude::*;
use bda_core::SeededRng;
use bda_core::distribution::{Binomial, Categorical, Normal, Poisson};
use rand::SeedableRng;

use crate::harness::Bench;

const ROWS: usize = 10_000_000;
const SYMBOLS: usize = 20;

fn draws(distribution: impl Univariate) -> Vec<f64> {
    let mut rng = SeededRng::seed_from_u64(1);
    (0..ROWS).map(|_| distribution.draw_value(&mut rng)).collect()
}

pub(super) fn run(bench: &mut Bench) {
    bench.cell("normal", |cell| {
        let (values, prior) =
            (draws(Normal::new(3.0, 2.0)?), NormalPrior::new(0.0, 1.0, 1.0, 1.0)?);
        let update = || Ok(prior.observe(&values)?.mode()?);
        cell.rows(ROWS).target(4.0).bda(update, |mode| vec![mode.mean(), mode.sd()])?;
        #[cfg(feature = "peers")]
        peers::normal(cell, &values)?;
        Ok(())
    });
    bench.cell("poisson", |cell| {
        let (counts, prior) = (draws(Poisson::new(12.0)?), PoissonPrior::new(1.0, 1.0)?);
        let update = || Ok(prior.observe(&counts)?);
        cell.rows(ROWS).target(4.0).bda(update, |after| vec![after.shape(), after.exposure()])?;
        #[cfg(feature = "peers")]
        peers::poisson(cell, &counts)?;
        Ok(())
    });
    bench.cell("bernoulli", |cell| {
        let (flips, prior) = (draws(Binomial::new(1, 0.3)?), BernoulliPrior::new(1.0, 1.0)?);
        let update = || Ok(prior.observe(&flips)?);
        cell.rows(ROWS).target(4.0).bda(update, |after| vec![after.a(), after.b()])?;
        #[cfg(feature = "peers")]
        peers::bernoulli(cell, &flips)?;
        Ok(())
    });
    bench.cell("categorical", |cell| {
        let (symbols, prior) =
            (draws(Categorical::uniform(SYMBOLS)?), CategoricalPrior::symmetric(SYMBOLS, 1.0)?);
        let update = || Ok(prior.observe(&symbols)?);
        cell.rows(ROWS).target(4.0).bda(update, |after| after.alpha().to_vec())?;
        #[cfg(feature = "peers")]
        peers::categorical(cell, &symbols)?;
        Ok(())
    });
}

/// rv takes each kind of data in its own narrowest type.
#[cfg(feature = "peers")]
mod peers {
    use anyhow::Result;
    use rv::dist::{
        Bernoulli, Beta, Categorical, Gamma, Gaussian, NormalInvChiSquared, Poisson,
        SymmetricDirichlet,
    };
    use rv::traits::{ConjugatePrior, DataOrSuffStat, HasDensity, HasSuffStat, Sampleable};

    use crate::harness::Cell;

    fn update<X, F, P>(prior: &P, data: &[X]) -> Result<P::Posterior>
    where
        F: HasDensity<X> + HasSuffStat<X>,
        P: ConjugatePrior<X, F> + Sampleable<F>,
    {
        Ok(prior.posterior(DataOrSuffStat::Data(data)))
    }

    pub(super) fn normal(cell: &mut Cell, values: &[f64]) -> Result<()> {
        let prior = NormalInvChiSquared::new(0.0, 1.0, 1.0, 1.0)?;
        let mode = |after: NormalInvChiSquared| {
            vec![after.m(), (after.v() * after.s2() / (after.v() + 3.0)).sqrt()]
        };
        cell.peer("rv", || update::<_, Gaussian, _>(&prior, values), mode)
    }

    pub(super) fn poisson(cell: &mut Cell, counts: &[f64]) -> Result<()> {
        let (prior, counts): (_, Vec<u32>) =
            (Gamma::new(1.0, 1.0)?, counts.iter().map(|&x| x as u32).collect());
        cell.peer(
            "rv",
            || update::<_, Poisson, _>(&prior, &counts),
            |after| vec![after.shape(), after.rate()],
        )
    }

    pub(super) fn bernoulli(cell: &mut Cell, flips: &[f64]) -> Result<()> {
        let (prior, flips): (_, Vec<bool>) =
            (Beta::uniform(), flips.iter().map(|&x| x > 0.0).collect());
        cell.peer(
            "rv",
            || update::<_, Bernoulli, _>(&prior, &flips),
            |after| vec![after.alpha(), after.beta()],
        )
    }

    pub(super) fn categorical(cell: &mut Cell, symbols: &[f64]) -> Result<()> {
        let prior = SymmetricDirichlet::new(1.0, super::SYMBOLS)?;
        let symbols: Vec<u8> = symbols.iter().map(|&x| x as u8).collect();
        cell.peer(
            "rv",
            || update::<_, Categorical, _>(&prior, &symbols),
            |after| after.alphas().clone(),
        )
    }
}
