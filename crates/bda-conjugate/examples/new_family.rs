//! Exact inference for a family that bda does not ship: the sizes of groups, which are Poisson but
//! are seen only when they are not empty. Its prior has no normaliser in closed form.

use bda_conjugate::{ExponentialFamily, NaturalPrior};
use bda_core::special::ln_factorial;
use bda_core::{Summary, Univariate};

/// p(y | θ) = θʸ / (y! (e^θ − 1)), for y = 1, 2, …
#[derive(Clone)]
struct ZeroTruncatedPoisson;

impl ExponentialFamily<1> for ZeroTruncatedPoisson {
    type Observation = f64;

    fn domain(&self) -> Vec<(f64, f64)> {
        vec![(0.0, f64::INFINITY)]
    }

    fn sufficient(&self, size: f64) -> [f64; 1] {
        [size]
    }

    fn natural(&self, theta: &[f64]) -> [f64; 1] {
        [theta[0].ln()]
    }

    fn ln_data_factor(&self, size: f64) -> f64 {
        if size >= 1.0 && size.fract() == 0.0 { -ln_factorial(size) } else { f64::NEG_INFINITY }
    }

    fn ln_parameter_factor(&self, theta: &[f64]) -> f64 {
        -theta[0].exp_m1().ln()
    }
}

fn main() -> bda_conjugate::Result<()> {
    let sizes = [1.0, 2.0, 1.0, 3.0, 1.0, 1.0, 4.0, 2.0];
    // Worth one group of two.
    let prior = NaturalPrior::new(ZeroTruncatedPoisson, 1.0, [2.0])?;
    let posterior = prior.observe(sizes)?;
    let Summary { median, central: [low, high], .. } =
        Summary::new(&posterior.distribution()?, 0.95)?;
    println!("rate {median:.3}, 95% interval [{low:.3}, {high:.3}]");
    println!("log evidence {:.3}", prior.ln_evidence(&sizes)?);
    println!("P(the next group has more than 3) {:.3}", posterior.predictive_counts(30)?.sf(3.0));
    Ok(())
}
