//! Every product of moves, stays, ends and memory, against a sum over all paths.

use bda_hmm::distribution::NegativeBinomial;
use bda_hmm::family::{CentredAutoregression, Family, GeneralizedRegression, Parameter};
use bda_hmm::rand::RngExt;
use bda_hmm::{Chain, Fit, MoveModel, Predictor, Stop, Univariate};

use super::*;

const MEANS: [f64; 3] = [0.0, 2.0, 4.0];
/// The centres of the predictor of the moves, and of the stays.
const CENTRES: [f64; 2] = [0.1, 0.2];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Moves {
    Fixed,
    Logit,
    /// The same logit, as a user would write it.
    Custom,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Stays {
    Geometric,
    Plain,
    Predicted,
}

/// A model in which `t` moves every parameter.
#[derive(Debug, Clone, Copy)]
struct Parts {
    moves: Moves,
    stays: Stays,
    has_ends: bool,
    has_memory: bool,
    t: f64,
}

impl MoveModel for Parts {
    fn matrix(&self, predictors: &[f64]) -> DMatrix<f64> {
        self.jumps(predictors[0])
    }
    fn centres(&self) -> Vec<f64> {
        vec![CENTRES[0]]
    }
    fn parameters(&self) -> Vec<Parameter> {
        vec![Parameter::real("t", self.t, 0.1)]
    }
    fn with_parameters(&self, values: &[f64]) -> bda_hmm::Result<Self> {
        Ok(Self { t: values[0], ..*self })
    }
}

impl Parts {
    fn all() -> Vec<Self> {
        let mut all = Vec::new();
        for moves in [Moves::Fixed, Moves::Logit, Moves::Custom] {
            for stays in [Stays::Geometric, Stays::Plain, Stays::Predicted] {
                let with = |code: u8| Self {
                    moves,
                    stays,
                    has_ends: code & 1 == 1,
                    has_memory: code > 1,
                    t: 0.0,
                };
                all.extend(
                    (0..4).map(with).filter(|parts| moves != Moves::Custom || !parts.has_ends),
                );
            }
        }
        all
    }

    fn start(&self) -> [f64; 3] {
        [0.2 + self.t, 0.3 - 2.0 * self.t, 0.5 + self.t]
    }

    fn ends(&self) -> [f64; 3] {
        [0.1 + self.t, 0.3 - self.t, 0.2].map(|end| end * f64::from(self.has_ends))
    }

    fn slopes(&self) -> DMatrix<f64> {
        let t = self.t;
        dmatrix![0.0, 0.0, 0.5 + t; 0.0, 0.0, -0.8 + 2.0 * t; 0.0, 1.0 - t, 0.0]
            * f64::from(self.moves != Moves::Fixed)
    }

    /// Where a move leads if the sequence goes on.
    fn jumps(&self, x: f64) -> DMatrix<f64> {
        let staying = if self.stays == Stays::Geometric { 3.0 } else { 0.0 };
        let odds = dmatrix![staying, 1.0, 0.5; 0.7, staying, 1.0; 1.0, 0.4, staying];
        let mut jumps = odds.map_with_location(|from, to, odds| {
            odds * (self.t * (from + 2 * to) as f64 + self.slopes()[(from, to)] * (x - CENTRES[0]))
                .exp()
        });
        jumps.row_iter_mut().for_each(|mut row| row /= row.sum());
        jumps
    }

    /// The intercept, the slope and the r of a state's stays.
    fn line(&self, state: usize) -> [f64; 3] {
        let slope = [0.6, -0.4, 0.2][state] * f64::from(self.stays == Stays::Predicted);
        [0.3 * state as f64 + self.t, slope * (1.0 + self.t), 6.0 + 9.0 * self.t]
    }

    fn stay(&self, state: usize, z: f64) -> NegativeBinomial {
        let [intercept, slope, r] = self.line(state);
        NegativeBinomial::from_mean(r, (intercept + slope * z).exp()).unwrap()
    }

    fn chain(&self) -> Chain {
        let joint =
            self.jumps(CENTRES[0]).map_with_location(|from, _, p| p * (1.0 - self.ends()[from]));
        let mut chain = match self.moves {
            Moves::Custom => Chain::from_moves(self.start(), *self),
            _ if self.has_ends => Chain::ending(self.start(), joint, self.ends()),
            _ => Chain::new(self.start(), joint),
        };
        if self.moves == Moves::Logit {
            chain = chain
                .unwrap()
                .with_predictors(vec![Predictor { centre: CENTRES[0], slopes: self.slopes() }]);
        }
        let regression = |state| {
            let [intercept, slope, r] = self.line(state);
            GeneralizedRegression::<NegativeBinomial>::new(intercept, [slope], &[r]).unwrap()
        };
        match self.stays {
            Stays::Geometric => chain,
            Stays::Plain => {
                chain.unwrap().with_stays((0..3).map(|state| self.stay(state, 0.0)).collect())
            }
            Stays::Predicted => {
                chain.unwrap().with_predicted_stays((0..3).map(regression).collect(), [CENTRES[1]])
            }
        }
        .unwrap()
    }

    fn model(&self) -> Hmm {
        let centred = |mean: f64| {
            CentredAutoregression::standard(1).with_parameters(&[mean, 0.4, 1.0]).unwrap()
        };
        match self.has_memory {
            true => Hmm::from_chain(self.chain(), MEANS.map(centred).to_vec()).unwrap().erased(),
            false => Hmm::from_chain(self.chain(), normals(&MEANS.map(|mean| (mean, 1.0))))
                .unwrap()
                .erased(),
        }
    }

    /// Of a `table` of y, its lag, x and z, the columns that the model takes.
    fn columns(&self, table: &DMatrix<f64>) -> DMatrix<f64> {
        let taken =
            [true, self.has_memory, self.moves != Moves::Fixed, self.stays == Stays::Predicted];
        table.select_columns(&Vec::from_iter((0..4).filter(|&column| taken[column])))
    }

    /// The probability of a `path` through the rows of `table`, after the state `before`.
    fn prior(&self, before: usize, path: &[usize], table: &DMatrix<f64>, has_ended: bool) -> f64 {
        let mut p = match self.has_memory && self.stays == Stays::Geometric {
            true => self.start()[before] * self.jumps(CENTRES[0])[(before, path[0])],
            false => self.start()[before] * f64::from(before == path[0]),
        };
        let mut row = 0;
        for run in path.chunk_by(|a, b| a == b && self.stays != Stays::Geometric) {
            let state = run[0];
            let stay = self.stay(state, table[(row, 3)]);
            row += run.len();
            if self.stays != Stays::Geometric {
                let count = run.len() as f64 - 1.0;
                p *= if row < path.len() || has_ended {
                    stay.pdf(count)
                } else {
                    stay.sf(count - 1.0)
                };
            }
            p *= match path.get(row) {
                Some(&to) => (1.0 - self.ends()[state]) * self.jumps(table[(row, 2)])[(state, to)],
                None if has_ended => self.ends()[state],
                None => 1.0,
            };
        }
        p
    }

    /// Each path, with the state before it, and its joint density with the rows of `table`.
    fn joints(&self, table: &DMatrix<f64>, has_ended: bool) -> Vec<(Vec<usize>, f64)> {
        let joint = |code: usize| {
            let all = Vec::from_iter(
                (0..=table.nrows() as u32).map(|place| code / 3usize.pow(place) % 3),
            );
            let density = |row: usize| {
                let carried =
                    if self.has_memory { 0.4 * (table[(row, 1)] - MEANS[all[row]]) } else { 0.0 };
                let y = table[(row, 0)];
                if y.is_nan() {
                    1.0
                } else {
                    Normal::default().pdf(y - MEANS[all[row + 1]] - carried)
                }
            };
            (
                all[1..].to_vec(),
                self.prior(all[0], &all[1..], table, has_ended)
                    * (0..table.nrows()).map(density).product::<f64>(),
            )
        };
        (0..3usize.pow(table.nrows() as u32 + 1)).map(joint).collect()
    }
}

fn table(rows: usize, seed: u64) -> DMatrix<f64> {
    let mut rng = rng(seed);
    DMatrix::from_fn(rows, 4, |_, column| {
        rng.random_range(-1.0..if column < 2 { 5.0 } else { 1.5 })
    })
}

fn total(joints: &[(Vec<usize>, f64)], is_counted: impl Fn(&[usize]) -> bool) -> f64 {
    joints.iter().filter(|(path, _)| is_counted(path)).map(|(_, joint)| joint).sum()
}

#[test]
fn every_verb_agrees_with_enumeration() {
    let mut table = table(6, 1);
    table[(2, 0)] = f64::NAN;
    for parts in Parts::all() {
        println!("{parts:?}");
        let hmm = parts.model();
        let rows = parts.columns(&table);
        let data = Sequences::new(&rows);
        let joints = parts.joints(&table, parts.has_ends);
        let all = total(&joints, |_| true);
        assert_near(hmm.ln_likelihood(&data).unwrap(), all.ln(), 1e-10);
        assert_near(
            hmm.viterbi(&data).unwrap().ln_joint,
            joints.iter().map(|each| each.1).fold(0.0, f64::max).ln(),
            1e-10,
        );
        let posteriors = hmm.posteriors(&data).unwrap();
        let pairs = hmm.pair_posteriors(&data).unwrap();
        for (row, state) in (1..6).flat_map(|row| (0..3).map(move |state| (row, state))) {
            assert_near(
                posteriors[(row, state)],
                total(&joints, |path| path[row] == state) / all,
                1e-10,
            );
            assert_near(
                pairs[(row, 3 + state)],
                total(&joints, |path| path[row - 1..=row] == [1, state]) / all,
                1e-10,
            );
        }

        // The last two rows, as a forecast from the others.
        let mut unseen = table.clone();
        unseen.view_mut((4, 0), (2, 1)).fill(f64::NAN);
        let so_far = total(&parts.joints(&table.rows(0, 4).into_owned(), false), |_| true);
        let ahead = parts.joints(&unseen, false);
        let past = rows.rows(0, 4).into_owned();
        let forecast =
            hmm.forecast_given(&Sequences::new(&past), &rows.rows(4, 2).into_owned()).unwrap();
        assert_near(forecast[1].states[2], total(&ahead, |path| path[5] == 2) / so_far, 1e-9);
    }
}

#[test]
fn long_data_have_the_likelihood_of_a_filter_and_the_gradient_of_differences() {
    let table = table(900, 2);
    for parts in Parts::all() {
        println!("{parts:?}");
        let hmm = parts.model();
        let rows = parts.columns(&table);
        let data = Sequences::new(&rows).with_lengths(&[3, 1, 880, 16]).unwrap();
        let mut filter = hmm.filter();
        for (range, score) in data.ranges().zip(hmm.score(&data, 0).unwrap().sequences) {
            filter.restart();
            let sum: f64 = range
                .map(|row| filter.update(&Vec::from_iter(data.rows().row(row))).unwrap())
                .sum();
            assert_near(
                sum + if parts.has_ends { filter.end_probability().ln() } else { 0.0 },
                score,
                1e-8,
            );
        }
        assert_gradient(|t| Parts { t, ..parts }.model(), &data);
        // In short sequences most stays are censored.
        let short = rows.rows(0, 60).into_owned();
        assert_gradient(|t| Parts { t, ..parts }.model(), &in_pieces(&short, 20));
    }
}

#[test]
fn simulated_paths_have_their_probabilities() {
    const DRAWS: usize = 4000;
    let mut table = table(3, 3);
    table.column_mut(0).fill(f64::NAN);
    for parts in Parts::all() {
        let rows = parts.columns(&table);
        let mut sampler = parts.model().sampler();
        let rng = &mut rng(4);
        let mut draw = |_| {
            sampler.restart();
            let mut next = |row: usize| {
                (!sampler.has_ended()).then(|| {
                    sampler.draw(rng, &mut Vec::from_iter(rows.row(row).iter().copied())).unwrap()
                })
            };
            Vec::from_iter((0..3).map_while(&mut next))
        };
        let drawn = Vec::from_iter((0..DRAWS).map(&mut draw));
        let joints = parts.joints(&table, false);
        for path in [[0, 0, 0], [2, 2, 1], [1, 2, 2], [2, 0, 1]] {
            let expected = DRAWS as f64 * total(&joints, |each| each == path);
            let count = drawn.iter().filter(|each| **each == path).count() as f64;
            assert!(
                (count - expected).abs() < 4.0 * expected.sqrt(),
                "{parts:?}: {count} of {path:?}, not {expected}"
            );
        }
    }
}

/// A fit is a maximum if no small change of its chain gains, whether the start is free or follows the chain.
#[test]
fn a_fit_ends_at_a_maximum() {
    let table = table(30, 5);
    for (index, parts) in Parts::all()
        .into_iter()
        .enumerate()
        .filter(|(_, parts)| parts.stays != Stays::Predicted || !parts.has_memory)
    {
        let truth = parts.model();
        let given = parts.columns(&table);
        let rng = &mut rng(index as u64);
        let drawn =
            Vec::from_iter((0..40).map(|_| truth.simulate_given(&given, rng).unwrap().rows));
        let all = drawn
            .iter()
            .flat_map(|rows| rows.row_iter().map(|row| Vec::from_iter(row.iter().copied())));
        let data = Sequences::from_rows(all)
            .unwrap()
            .with_lengths(&Vec::from_iter(drawn.iter().map(DMatrix::nrows)))
            .unwrap();
        for is_stationary in [false, true].into_iter().filter(|is| !(*is && parts.has_ends)) {
            let fit = if is_stationary { Fit::new().stationary() } else { Fit::new() };
            let fitted = fit.refine(&truth, &data).unwrap();
            assert_eq!(fitted.stop, Stop::Converged, "{parts:?}");
            let [down, up] = [-0.01, 0.01].map(|t| Parts { t, ..parts }.model().values());
            for sign in [-1.0, 1.0] {
                let values = fitted.model.values().into_iter().zip(up.iter().zip(&down));
                let values = Vec::from_iter(
                    values.map(|(value, (up, down))| value + sign * 0.05 * (up - down)),
                );
                // At a boundary, only one way is open.
                let Ok(mut moved) = fitted.model.with_values(&values) else { continue };
                if is_stationary {
                    moved.set_initial(moved.chain().stationary().unwrap());
                }
                let is_valid = moved.initial().min() >= 0.0
                    && moved.chain().ends().is_none_or(|ends| ends.min() >= 0.0)
                    && moved.transitions().min() >= 0.0;
                let gain = if is_valid {
                    moved.ln_likelihood(&data).unwrap() - fitted.criteria.ln_likelihood
                } else {
                    0.0
                };
                assert!(gain < 1e-4, "{parts:?}, stationary {is_stationary}: {gain} was left");
            }
        }
    }
}
