//! Transitions of your own: states on a ladder, which are climbed faster as a dose rises.

use bda_hmm::distribution::Normal;
use bda_hmm::family::{Domain, Parameter};
use bda_hmm::nalgebra::{DMatrix, DVector};
use bda_hmm::rand::SeedableRng;
use bda_hmm::{Chain, Fit, Hmm, MoveModel, Result, SeededRng, Sequences};

const RUNGS: usize = 3;

/// Three parameters, however many rungs there are.
#[derive(Debug, Clone)]
struct Ladder {
    /// The odds of a step up at a dose of 0, and of a step down, against staying.
    odds: [f64; 2],
    /// The change in the log-odds of a step up, per unit of the dose.
    slope: f64,
}

impl MoveModel for Ladder {
    fn matrix(&self, dose: &[f64]) -> DMatrix<f64> {
        let mut matrix =
            DMatrix::from_fn(RUNGS, RUNGS, |from, to| match to as isize - from as isize {
                1 => self.odds[0] * (self.slope * dose[0]).exp(),
                -1 => self.odds[1],
                step => f64::from(step == 0),
            });
        matrix.row_iter_mut().for_each(|mut row| row /= row.sum());
        matrix
    }

    fn centres(&self) -> Vec<f64> {
        vec![0.0]
    }

    fn parameters(&self) -> Vec<Parameter> {
        vec![
            Parameter::new("odds", self.odds, Domain::Positive),
            Parameter::real("slope", self.slope, 1.0),
        ]
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        Ok(Self { odds: [values[0], values[1]], slope: values[2] })
    }
}

fn main() -> Result<()> {
    let chain = Chain::from_moves([1.0, 0.0, 0.0], Ladder { odds: [0.1, 0.15], slope: 1.0 })?;
    let levels = (0..RUNGS)
        .map(|rung| Normal::new(4.0 * rung as f64, 1.0))
        .collect::<Result<Vec<_>, _>>()?;
    let doses = DVector::from_fn(1500, |row, _| (row as f64 / 20.0).sin());
    let given = DMatrix::from_columns(&[DVector::zeros(doses.len()), doses]);
    let rows = Hmm::from_chain(chain, levels)?
        .simulate_given(&given, &mut SeededRng::seed_from_u64(1))?
        .rows;

    let data = Sequences::new(&rows);
    let fit = Fit::new().moves(Ladder { odds: [0.3, 0.3], slope: 0.0 }).starts(8);
    let fitted = fit.search(vec![Normal::default(); RUNGS], &data)?;
    let ladder = fitted.model.chain().moves::<Ladder>().expect("a fit keeps the type of the moves");
    let errors = fitted.standard_errors(&data)?;
    println!("{ladder:.3?}\n{:.3?}", &errors[1..3]);

    // A ladder that is upside down would have the opposite slope.
    let error = errors[2].1[0].value().expect("the data determine the slope");
    assert!((ladder.slope - 1.0).abs() < 3.0 * error && error < 0.3);
    Ok(())
}

#[test]
fn the_slope_comes_back() -> Result<()> {
    main()
}
