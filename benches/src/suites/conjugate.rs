//! A conjugate update from ten million rows, or a million of several columns, for every pair that
//! rv also has. bda's time includes checking every row.

use anyhow::Result;
use bda_conjugate::prelude::*;
use bda_core::SeededRng;
use bda_core::distribution::{Binomial, Categorical, Normal, Poisson};
use nalgebra::{DMatrix, DVector};
use rand::SeedableRng;

use super::families::{correlated, simulate};
use crate::harness::{Bench, Cell};

const ROWS: usize = 10_000_000;
const SYMBOLS: usize = 20;

fn draws(distribution: impl Univariate) -> Vec<f64> {
    let mut rng = SeededRng::seed_from_u64(1);
    (0..ROWS).map(|_| distribution.draw(&mut rng)).collect()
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
    for width in [2, 10] {
        bench.cell(&format!("multivariate-normal-{width}"), |cell| {
            let (rows, scale) =
                (simulate(&correlated(width)?, ROWS / 10, 0.0), DMatrix::identity(width, width));
            let prior =
                MultivariateNormalPrior::new(DVector::zeros(width), 1.0, width as f64, &scale)?;
            let update = || Ok(prior.observe(&rows)?.covariance()?);
            cell.rows(ROWS / 10)
                .target(4.0)
                .bda(update, |after| after.scale().as_slice().to_vec())?;
            #[cfg(feature = "peers")]
            peers::multivariate_normal(cell, (&rows).into())?;
            Ok(())
        });
    }
    // rv takes counts only as integers. The cells with a target give bda the same slices, and the
    // others show what it costs to hold them as floats, which can also be missing.
    for (suffix, as_floats) in [("", false), ("-floats", true)] {
        bench.cell(&format!("poisson{suffix}"), |cell| poisson(sized(cell, as_floats), as_floats));
        bench.cell(&format!("bernoulli{suffix}"), |cell| {
            bernoulli(sized(cell, as_floats), as_floats)
        });
        bench.cell(&format!("categorical{suffix}"), |cell| {
            categorical(sized(cell, as_floats), as_floats)
        });
    }
}

fn sized<'a, 'b>(cell: &'a mut Cell<'b>, as_floats: bool) -> &'a mut Cell<'b> {
    if as_floats { cell.rows(ROWS) } else { cell.rows(ROWS).target(4.0) }
}

fn poisson(cell: &mut Cell, as_floats: bool) -> Result<()> {
    let (floats, prior) = (draws(Poisson::new(12.0)?), PoissonPrior::new(1.0, 1.0)?);
    let counts: Vec<u32> = floats.iter().map(|&x| x as u32).collect();
    let update =
        || Ok(if as_floats { prior.observe(&floats) } else { prior.observe_counts(&counts) }?);
    cell.bda(update, |after| vec![after.shape(), after.exposure()])?;
    #[cfg(feature = "peers")]
    peers::poisson(cell, &counts)?;
    Ok(())
}

fn bernoulli(cell: &mut Cell, as_floats: bool) -> Result<()> {
    let (floats, prior) = (draws(Binomial::new(1, 0.3)?), BernoulliPrior::new(1.0, 1.0)?);
    let flips: Vec<bool> = floats.iter().map(|&x| x > 0.0).collect();
    let update =
        || Ok(if as_floats { prior.observe(&floats) } else { prior.observe_outcomes(&flips) }?);
    cell.bda(update, |after| vec![after.a(), after.b()])?;
    #[cfg(feature = "peers")]
    peers::bernoulli(cell, &flips)?;
    Ok(())
}

fn categorical(cell: &mut Cell, as_floats: bool) -> Result<()> {
    let (floats, prior) =
        (draws(Categorical::uniform(SYMBOLS)?), CategoricalPrior::symmetric(SYMBOLS, 1.0)?);
    let symbols: Vec<u8> = floats.iter().map(|&x| x as u8).collect();
    let update =
        || Ok(if as_floats { prior.observe(&floats) } else { prior.observe_symbols(&symbols) }?);
    cell.bda(update, |after| after.alpha().to_vec())?;
    #[cfg(feature = "peers")]
    peers::categorical(cell, &symbols)?;
    Ok(())
}

#[cfg(feature = "peers")]
mod peers {
    use anyhow::Result;
    use rv::dist::{
        Bernoulli, Beta, Categorical, Gamma, Gaussian, MvGaussian, NormalInvChiSquared,
        NormalInvWishart, Poisson, SymmetricDirichlet,
    };
    use rv::nalgebra::{DMatrix, DVector};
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

    pub(super) fn multivariate_normal(cell: &mut Cell, rows: bda_core::Rows) -> Result<()> {
        let width = rows.width();
        let rows =
            Vec::from_iter((0..rows.len()).map(|row| DVector::from_iterator(width, rows.row(row))));
        let prior = NormalInvWishart::new(
            DVector::zeros(width),
            1.0,
            width,
            DMatrix::identity(width, width),
        )?;
        cell.peer(
            "rv",
            || update::<_, MvGaussian, _>(&prior, &rows),
            |after| after.scale().as_slice().to_vec(),
        )
    }

    pub(super) fn poisson(cell: &mut Cell, counts: &[u32]) -> Result<()> {
        let prior = Gamma::new(1.0, 1.0)?;
        cell.peer(
            "rv",
            || update::<_, Poisson, _>(&prior, counts),
            |after| vec![after.shape(), after.rate()],
        )
    }

    pub(super) fn bernoulli(cell: &mut Cell, flips: &[bool]) -> Result<()> {
        let prior = Beta::uniform();
        cell.peer(
            "rv",
            || update::<_, Bernoulli, _>(&prior, flips),
            |after| vec![after.alpha(), after.beta()],
        )
    }

    pub(super) fn categorical(cell: &mut Cell, symbols: &[u8]) -> Result<()> {
        let prior = SymmetricDirichlet::new(1.0, super::SYMBOLS)?;
        cell.peer(
            "rv",
            || update::<_, Categorical, _>(&prior, symbols),
            |after| after.alphas().clone(),
        )
    }
}
