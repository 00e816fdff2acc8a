//! Two slow oracles that share nothing with the engine: enumeration, and a plain recursion in logs.

use bda_hmm::family::{Family, LogDensity};
use bda_hmm::nalgebra::DMatrix;
use bda_hmm::{Hmm, Probabilities, Sequences};

pub(crate) fn ln_sum(terms: impl Iterator<Item = f64>) -> f64 {
    let terms: Vec<_> = terms.collect();
    let top = terms.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    if top.is_finite() {
        top + terms.iter().map(|term| (term - top).exp()).sum::<f64>().ln()
    } else {
        top
    }
}

/// A model's terms on some data.
pub(crate) struct Terms<'a, F> {
    pub(crate) hmm: &'a Hmm<Vec<F>>,
    pub(crate) data: &'a Sequences<'a>,
}

/// What the engine must agree with.
pub(crate) struct Answer {
    pub(crate) sequences: Vec<f64>,
    pub(crate) filtered: DMatrix<f64>,
    pub(crate) posteriors: DMatrix<f64>,
    pub(crate) moves: DMatrix<f64>,
    pub(crate) best: f64,
}

impl<F: Family> Terms<'_, F> {
    fn emission(&self, row: usize, state: usize) -> f64 {
        let (x, label) =
            (self.data.rows().column(0)[row], self.data.label(row).map_or(f64::NAN, f64::from));
        if !label.is_nan() && label != state as f64 {
            return f64::NEG_INFINITY;
        }
        if x.is_nan() { 0.0 } else { LogDensity::ln_density(&self.hmm.emissions()[state], &[x]) }
    }

    /// The logs of the transitions into `row`.
    fn moves(&self, row: usize) -> DMatrix<f64> {
        let mut logs = self.hmm.transitions().map(f64::ln);
        for (index, predictor) in self.hmm.chain().predictors().iter().enumerate() {
            logs +=
                &predictor.slopes * (self.data.rows().column(1 + index)[row] - predictor.centre);
        }
        if !self.hmm.chain().predictors().is_empty() {
            for mut logs in logs.row_iter_mut() {
                let total = ln_sum(logs.iter().copied());
                logs.add_scalar_mut(-total);
            }
        }
        logs
    }

    fn sequence_joint(&self, first: usize, path: &[u32]) -> f64 {
        let term = |(step, &state): (usize, &u32)| {
            let entering = match step {
                0 => self.hmm.initial()[state as usize].ln(),
                _ => self.moves(first + step)[(path[step - 1] as usize, state as usize)],
            };
            entering + self.emission(first + step, state as usize)
        };
        path.iter().enumerate().map(term).sum()
    }

    pub(crate) fn ln_joint(&self, path: &[u32]) -> f64 {
        self.data.ranges().map(|rows| self.sequence_joint(rows.start, &path[rows])).sum()
    }

    fn blank(&self) -> Answer {
        let states = self.hmm.states();
        let (posteriors, moves) =
            (DMatrix::zeros(self.data.len(), states), DMatrix::zeros(states, states));
        Answer { sequences: Vec::new(), filtered: posteriors.clone(), posteriors, moves, best: 0.0 }
    }

    /// Every path of `len` steps.
    pub(crate) fn paths(&self, len: usize) -> Vec<Vec<u32>> {
        let states = self.hmm.states() as u32;
        let path =
            |code: u32| (0..len as u32).map(|step| code / states.pow(step) % states).collect();
        (0..states.pow(len as u32)).map(path).collect()
    }

    pub(crate) fn by_enumeration(&self) -> Answer {
        let mut answer = self.blank();
        for rows in self.data.ranges() {
            let paths = self.paths(rows.len());
            let joints: Vec<_> =
                paths.iter().map(|path| self.sequence_joint(rows.start, path)).collect();
            let total = ln_sum(joints.iter().copied());
            for (path, joint) in paths.iter().zip(&joints) {
                let share = (joint - total).exp();
                rows.clone()
                    .zip(path)
                    .for_each(|(row, &state)| answer.posteriors[(row, state as usize)] += share);
                path.windows(2)
                    .for_each(|pair| answer.moves[(pair[0] as usize, pair[1] as usize)] += share);
            }
            for (step, row) in rows.clone().enumerate() {
                let heads = self.paths(step + 1);
                let joint = |head: &Vec<u32>| self.sequence_joint(rows.start, head);
                let total = ln_sum(heads.iter().map(joint));
                for head in &heads {
                    answer.filtered[(row, head[step] as usize)] += (joint(head) - total).exp();
                }
            }
            answer.sequences.push(total);
            answer.best += joints.into_iter().fold(f64::NEG_INFINITY, f64::max);
        }
        answer
    }

    pub(crate) fn by_recursion(&self) -> Answer {
        let (mut answer, states) = (self.blank(), 0..self.hmm.states());
        let over = |term: &dyn Fn(usize) -> f64| -> Vec<f64> { states.clone().map(term).collect() };
        let normalised = |logs: Vec<f64>| {
            let total = ln_sum(logs.iter().copied());
            (over(&|state| logs[state] - total), total)
        };
        for rows in self.data.ranges() {
            let mut best = over(&|to| self.hmm.initial()[to].ln() + self.emission(rows.start, to));
            let mut filtered = vec![normalised(best.clone())];
            // A log far below the others would lose digits at every step, so its whole part is kept apart.
            let (mut wholes, mut rests) = (over(&|_| 0.0), filtered[0].0.clone());
            for row in rows.clone().skip(1) {
                let (moves, last) = (self.moves(row), &filtered[filtered.len() - 1].0);
                let largest = |logs: &[f64], to| {
                    states
                        .clone()
                        .map(|from| logs[from] + moves[(from, to)])
                        .fold(f64::NEG_INFINITY, f64::max)
                };
                let bases = over(&|to| largest(last, to).round().max(-1e15));
                let next = over(&|to| {
                    let term =
                        |from: usize| (wholes[from] - bases[to]) + rests[from] + moves[(from, to)];
                    ln_sum(states.clone().map(term)) + self.emission(row, to)
                });
                best = over(&|to| largest(&best, to) + self.emission(row, to));
                let total = ln_sum(states.clone().map(|to| bases[to] + next[to]));
                (wholes, rests) = (bases, over(&|to| next[to] - total));
                filtered.push((over(&|to| wholes[to] + rests[to]), total));
            }
            let mut backward = over(&|_| 0.0);
            for (step, row) in rows.clone().enumerate().rev() {
                let smoothed =
                    normalised(over(&|state| filtered[step].0[state] + backward[state])).0;
                for state in states.clone() {
                    answer.posteriors[(row, state)] = smoothed[state].exp();
                    answer.filtered[(row, state)] = filtered[step].0[state].exp();
                }
                if step > 0 {
                    let (onward, mut pairs) =
                        (over(&|to| self.emission(row, to) + backward[to]), self.moves(row));
                    pairs = pairs.map_with_location(|_, to, log| log + onward[to]);
                    backward = normalised(over(&|from| ln_sum(pairs.row(from).iter().copied()))).0;
                    pairs =
                        pairs.map_with_location(|from, _, log| log + filtered[step - 1].0[from]);
                    let total = ln_sum(pairs.iter().copied());
                    answer.moves += pairs.map(|log| (log - total).exp());
                }
            }
            answer.sequences.push(filtered.iter().map(|(_, total)| total).sum());
            answer.best += best.into_iter().fold(f64::NEG_INFINITY, f64::max);
        }
        answer
    }

    /// What the filter gives at each row.
    fn streamed(&self) -> DMatrix<f64> {
        let (mut filter, mut table) = (self.hmm.filter(), self.blank().filtered);
        for rows in self.data.ranges() {
            filter.restart();
            for row in rows {
                filter.update(&self.data.rows().row(row).collect::<Vec<_>>()).unwrap();
                table.set_row(row, &filter.probabilities().transpose());
            }
        }
        table
    }

    /// Requires the engine to give `answer`.
    pub(crate) fn assert_engine_gives(&self, answer: &Answer, case: &str) {
        let Self { hmm, data } = self;
        let near = |what: &str, got: f64, want: f64| {
            assert!(
                got == want || (got - want).abs() <= 1e-11 * want.abs().max(1.0),
                "{case}: {what} is {got}, not {want}"
            );
        };
        let total: f64 = answer.sequences.iter().sum();
        near("the likelihood", hmm.ln_likelihood(data).unwrap(), total);
        for (&got, &want) in hmm.score(data, 0).unwrap().sequences.iter().zip(&answer.sequences) {
            near("a sequence's likelihood", got, want);
        }
        if total == f64::NEG_INFINITY {
            assert!(hmm.posteriors(data).is_err() && hmm.viterbi(data).is_err(), "{case}");
            return;
        }
        let all_near = |what: &str, got: DMatrix<f64>, want: &DMatrix<f64>| {
            for (got, want) in got.iter().zip(want) {
                assert!(
                    (got - want).abs() <= 1e-9 * want + 1e-29,
                    "{case}: {what} is {got}, not {want}"
                );
            }
        };
        let table = |table: bda_hmm::Result<Probabilities>| table.unwrap().matrix().into_owned();
        all_near("a posterior", table(hmm.posteriors(data)), &answer.posteriors);
        all_near("a filtered probability", table(hmm.filtered(data)), &answer.filtered);
        if (0..data.len()).all(|row| data.label(row).is_none()) {
            // A stream rounds a log as low as −1e5 at each of some 1e4 rows, by up to 1e-11 a time.
            let error = (self
                .streamed()
                .zip_map(&answer.filtered, |got, want| (got - want).abs() / (want + 1e-21)))
            .max();
            assert!(error <= 1e-8, "{case}: a stream's probability is off by {error} of itself");
        }
        if !hmm.chain().is_independent() {
            all_near("a count", hmm.expected_counts(data).unwrap().moves, &answer.moves);
        }
        if hmm.states() <= 5 {
            let sums = hmm.pair_posteriors(data).unwrap().matrix().row_sum();
            let sums = DMatrix::from_row_slice(hmm.states(), hmm.states(), sums.as_slice());
            all_near("a sum of pair posteriors", sums, &answer.moves);
        }
        let path = hmm.viterbi(data).unwrap();
        near("the best path's stated density", path.ln_joint, answer.best);
        near("the best path's true density", self.ln_joint(&path.states), answer.best);
        near("a given path's density", hmm.ln_joint(data, &path.states).unwrap(), answer.best);
    }
}
