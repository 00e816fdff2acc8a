//! Short series from chains with stays, ends or continuous time, whose likelihoods have many peaks.

use bda_hmm::distribution::{NegativeBinomial, Normal, Poisson};
use bda_hmm::nalgebra::DMatrix;
use bda_hmm::rand::{RngExt, SeedableRng};
use bda_hmm::{Chain, Emissions, Fit, Hmm, Product, Result, SeededRng, Sequences};

use super::problems::Problem;

pub(super) const KINDS: [&str; 4] =
    ["poisson-stays", "negative-binomial-stays", "ends", "continuous-time"];

/// Two or three normal states, on 100 to 300 rows. They are apart in level, or else in spread.
pub(super) fn problem(kind: &str, index: usize) -> Result<Problem> {
    let rng = &mut SeededRng::seed_from_u64(index as u64);
    let states = 2 + index % 2;
    let rows = rng.random_range(100..=300);
    let member = |state: usize| match index & 2 {
        0 => Normal::new(2.0 * state as f64, rng.random_range(0.7..1.2)),
        _ => Normal::new(0.0, 2.8f64.powi(state as i32)),
    };
    let mut emissions = Product::new();
    emissions.push((0..states).map(member).collect::<Result<_, _>>()?);

    let initial = vec![1.0 / states as f64; states];
    let means: Vec<f64> = (0..states).map(|_| 3.0 * 12f64.powf(rng.random())).collect();
    let mut jumps = DMatrix::from_fn(states, states, |from, to| {
        f64::from(from != to) * rng.random_range(0.2..1.0)
    });
    jumps.row_iter_mut().for_each(|mut row| row /= row.sum());
    let rates = jumps.map_with_location(|from, _, jump| jump / means[from]);
    let (chain, fit) = match kind {
        "poisson-stays" => {
            let stays = means.iter().map(|&mean| Poisson::new(mean)).collect::<Result<_, _>>()?;
            (Chain::new(initial, jumps)?.with_stays(stays)?, Fit::new().stays(Poisson::default()))
        }
        "negative-binomial-stays" => {
            let stay = |&mean: &f64| NegativeBinomial::from_mean(30f64.powf(rng.random()), mean);
            let stays = means.iter().map(stay).collect::<Result<_, _>>()?;
            let fit = Fit::new().stays(NegativeBinomial::default());
            (Chain::new(initial, jumps)?.with_stays(stays)?, fit)
        }
        "ends" => {
            let ends: Vec<_> = (0..states).map(|_| rng.random_range(0.02..0.2)).collect();
            let moves = rates.map_with_location(|from, to, rate| {
                if from == to { 1.0 - means[from].recip() - ends[from] } else { rate }
            });
            (Chain::ending(initial, moves, ends)?, Fit::new().ends())
        }
        _ => (Chain::continuous(initial, rates)?, Fit::new().continuous()),
    };
    let truth = Hmm::from_chain(chain, emissions)?;
    let data = simulate(&truth, rows, rng)?;
    let mut problem = Problem::from_truth(truth, data, fit)?;
    if kind == "negative-binomial-stays" {
        problem.beat(&Fit::new())?;
        problem.beat(&Fit::new().stays(Poisson::default()))?;
    }
    Ok(problem)
}

/// At least so many `rows`, in whole sequences. In continuous time they are a third of a finer grid.
fn simulate<E: Emissions>(
    truth: &Hmm<E>,
    rows: usize,
    rng: &mut SeededRng,
) -> Result<Sequences<'static>> {
    if truth.chain().is_continuous() {
        let mut sampler = truth.sampler().with_step_length(1.0 / 3.0)?;
        let (mut values, mut times) = (Vec::new(), Vec::new());
        for step in 0..3 * rows {
            let mut row = [f64::NAN];
            sampler.draw(rng, &mut row)?;
            if rng.random_ratio(1, 3) {
                values.push(row[0]);
                times.push(step as f64 / 3.0);
            }
        }
        return Sequences::new(&values).into_owned().with_times(&times);
    }
    let (mut values, mut lengths) = (Vec::new(), Vec::new());
    while values.len() < rows {
        let drawn = truth.simulate(rows, rng)?.rows;
        values.extend_from_slice(drawn.as_slice());
        lengths.push(drawn.nrows());
    }
    Sequences::new(&values).into_owned().with_lengths(&lengths)
}
