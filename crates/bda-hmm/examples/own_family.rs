//! A family that bda does not ship: the Rayleigh distribution of wind speeds and signal strengths.
//!
//! These few methods give it the whole engine: restarts, acceleration, missing values, standard errors.

use bda_hmm::bda_core::{Result, require};
use bda_hmm::family::{Family, LogDensity, Parameter};
use bda_hmm::rand::{Rng, RngExt, SeedableRng};
use bda_hmm::{Fit, Hmm, Rows, SeededRng, Sequences};

#[derive(Debug, Clone)]
struct Rayleigh {
    scale: f64,
}

impl LogDensity for Rayleigh {
    fn ln_density(&self, row: &[f64]) -> f64 {
        (row[0].max(0.0) / self.scale.powi(2)).ln() - 0.5 * (row[0] / self.scale).powi(2)
    }
}

impl Family for Rayleigh {
    /// Σ w and Σ w x².
    type Statistic = [f64; 2];

    fn empty_statistic(&self) -> [f64; 2] {
        [0.0; 2]
    }
    fn accumulate(&self, sums: &mut [f64; 2], rows: Rows, weights: &[f64]) {
        for (x, w) in rows.column(0).iter().zip(weights).filter(|(x, _)| !x.is_nan()) {
            *sums = [sums[0] + w, sums[1] + w * x * x];
        }
    }
    fn maximize(&self, [weight, squares]: &[f64; 2]) -> Result<Self> {
        self.with_parameters(&[(squares / (2.0 * weight)).sqrt()])
    }
    fn parameters(&self) -> Vec<Parameter> {
        vec![Parameter::positive("scale", self.scale)]
    }
    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        Ok(Self { scale: require::positive("scale", values[0])? })
    }
    fn draw_row(&self, rng: &mut dyn Rng, row: &mut [f64]) {
        row[0] = self.scale * (-2.0 * (1.0 - rng.random::<f64>()).ln()).sqrt();
    }
}

fn main() -> bda_hmm::Result<()> {
    let calm_and_windy = vec![Rayleigh { scale: 2.0 }, Rayleigh { scale: 7.0 }];
    let truth = Hmm::new([0.5, 0.5], [[0.95, 0.05], [0.1, 0.9]], calm_and_windy)?;
    let speeds = truth.simulate(5000, &mut SeededRng::seed_from_u64(1))?.rows;

    let fitted = Fit::new().search(vec![Rayleigh { scale: 1.0 }; 2], &Sequences::new(&speeds))?;
    for (found, true_one) in fitted.model.emissions().iter().zip(truth.emissions()) {
        println!("scale {:.2}, fitted as {:.2}", true_one.scale, found.scale);
        assert!((found.scale / true_one.scale - 1.0).abs() < 0.05);
    }
    Ok(())
}

#[test]
fn the_scales_come_back() -> bda_hmm::Result<()> {
    main()
}
