//! The search for the best optimum: EM from many starts, and then split-and-merge moves.
//!
//! No one kind of start suits all data, so several kinds compete by successive halving. Optima are
//! ranked by their penalised likelihood. Large data are searched on a sample.

mod responsibilities;
mod sample;
mod split_merge;
mod starts;

use std::ops::RangeInclusive;

use bda_core::optimise::{MultiStart, Run, Starts};
use nalgebra::DMatrix;
use rand::RngExt;

use self::split_merge::SplitMerge;
use self::starts::Starter;
use super::constraints::FitConstraints;
use super::iteration::EmRun;
use super::options::Topology;
use super::ordering::orders;
use super::penalty::Penalty;
use super::progress::Watcher;
use super::step::Em;
use crate::engine::Memo;
use crate::{Hmm, Result, Sequences};

/// The passes over the data after which a run that has not converged is ranked as it stands.
const MOST_PASSES: usize = 300;

/// The most rows on which a chain that has a simpler kind is searched in its own right.
const SMALL_DATA: usize = 1000;
/// The stays that a sample should hold, for their lengths to show.
const STAYS_SAMPLED: f64 = 60.0;
/// The starts in a round of [`Runs::retime`], and the most rounds.
const RETIMINGS: usize = 48;
const MOST_RETIMINGS: usize = 4;
/// Their random numbers follow those of every round of splitting and merging.
const RETIMING_ROUND: usize = 100;

/// A search on all the data.
pub(super) struct Search<'a> {
    pub(super) data: &'a Sequences<'a>,
    pub(super) constraints: &'a FitConstraints,
    /// The families, and a chain that is uniform over the moves that are allowed.
    pub(super) blank: &'a Hmm,
    pub(super) penalty: &'a Penalty<'a>,
    pub(super) topology: Topology,
    pub(super) starts: Option<usize>,
    pub(super) seed: u64,
    /// Whether runs stop after the rounds of halving, converged or not.
    pub(super) is_brief: bool,
    pub(super) watcher: &'a Watcher<'a>,
}

/// One run of EM among many.
#[derive(Clone)]
struct Candidate<'a> {
    run: EmRun<Em<'a>>,
    penalty: &'a Penalty<'a>,
    objective: f64,
}

impl Candidate<'_> {
    fn tolerance(&self) -> f64 {
        let data = self.run.iteration.data;
        (1e-3 + 1e-7 * data.len() as f64) * data.mean_weight()
    }
}

impl Run for Candidate<'_> {
    fn advance_to(&mut self, passes: usize) -> Result<()> {
        self.run.advance_to(passes, self.tolerance())?;
        let rows = self.run.iteration.occupancy.as_slice();
        self.objective = self.run.value() - self.penalty.of(&self.run.point, rows);
        Ok(())
    }

    fn has_converged(&self) -> bool {
        self.run.has_converged(self.tolerance())
    }

    fn objective(&self) -> f64 {
        self.objective
    }

    fn has_collapsed(&self) -> bool {
        !self.run.iteration.constraints.collapsed(&self.run.point).is_empty()
    }
}

/// The runs on one set of data: all of it, or a sample.
struct Runs<'a> {
    search: &'a Search<'a>,
    data: &'a Sequences<'a>,
    all: MultiStart<'a, Candidate<'a>>,
}

impl<'a> Runs<'a> {
    fn new(search: &'a Search<'a>, data: &'a Sequences<'a>) -> Self {
        let first = search.effort(data, 6, 6..=12);
        let mut rounds = vec![first, 2 * first, 4 * first];
        rounds.extend((!search.is_brief).then_some(MOST_PASSES));
        Self { search, data, all: MultiStart::new(rounds, search.watcher) }
    }

    /// Runs `count` more starts, and says whether one is the new best.
    fn add(&mut self, count: usize, start: impl Fn(usize) -> Result<Hmm> + Sync) -> Result<bool> {
        let (&Search { constraints, penalty, .. }, data) = (self.search, self.data);
        self.all.run(count, |index| {
            let run = EmRun::new(Em::new(data, constraints), constraints.imposed(start(index)?)?)?;
            Ok(Candidate { run, penalty, objective: f64::NEG_INFINITY })
        })
    }

    /// Runs on from `models` that were fitted to less data. What those never showed may happen here.
    fn resume(&mut self, models: &[Hmm]) -> Result<bool> {
        let search = self.search;
        self.add(models.len(), |index| search.softened(&models[index], 1e-4))
    }

    fn best(&self) -> impl Iterator<Item = Hmm> {
        self.all.best().iter().map(|candidate| candidate.run.point.clone())
    }

    fn explore(&mut self, starts: usize, patience: usize) -> Result<()> {
        let (search, starter) = (self.search, Starter::new(self.search, self.data));
        let is_easy = search.blank.states() == 1 || self.data.is_fully_labelled();
        let count = if is_easy { 1 } else { search.effort(self.data, starts, 8..=96) };
        self.add(search.starts.unwrap_or(count), |index| starter.random(index))?;
        self.split_and_merge(&starter, if is_easy { 0 } else { patience }).map(drop)
    }

    /// Tries stays of quite other lengths, until a round finds nothing better. Regular stays cut a
    /// short series in many ways, of which each is a peak of the likelihood.
    fn retime(&mut self, starter: &Starter, simpler: &Hmm) -> Result<()> {
        let search = self.search;
        let longest = self.data.longest() as f64;
        for round in 0..MOST_RETIMINGS {
            let known: Vec<_> = self.best().chain([simpler.clone()]).collect();
            let is_better = self.add(search.starts.unwrap_or(RETIMINGS), |index| {
                let rng = &mut starter.rng(RETIMING_ROUND + round, index);
                let model = &known[index % known.len()];
                let states = model.states();
                let mut moves = DMatrix::from_fn(states, states, |_, _| rng.random::<f64>());
                for (state, stay) in model.chain.dwell_times().iter().enumerate() {
                    let stay = match rng.random_range(0..3) {
                        0 => stay.min(longest) * 2f64.powf(rng.random_range(-1.0..1.0)),
                        _ => longest.powf(rng.random()),
                    };
                    moves[(state, state)] = stay * (moves.row(state).sum() - moves[(state, state)]);
                }
                let chain = search.blank.chain.resembling(model.initial(), &moves)?;
                search.softened(&Hmm { chain, ..model.clone() }, 1e-4)
            })?;
            if !is_better || search.watcher.is_interrupted() {
                break;
            }
        }
        Ok(())
    }

    /// Tries moves from the best model until `patience` rounds in a row fail. Says if any helped.
    fn split_and_merge(&mut self, starter: &Starter, patience: usize) -> Result<bool> {
        let (states, mut failures, mut helped) = (self.search.blank.states(), 0, false);
        let count = self.search.effort(self.data, 4 * states, 6..=32);
        for round in 0..4 + states.min(12) {
            if failures == patience || states == 1 || self.search.watcher.is_interrupted() {
                break;
            }
            let moves = SplitMerge::new(starter, self.all.best()[0].run.point.clone())?;
            let better = self.add(count, |index| {
                let fresh = (index + 1 == count).then(|| moves.with_fresh_components());
                fresh.flatten().unwrap_or_else(|| moves.propose(round, index))
            })?;
            (failures, helped) = (if better { 0 } else { failures + 1 }, helped || better);
        }
        Ok(helped)
    }
}

impl<'a> Search<'a> {
    /// One good start, for a fit that makes a fixed number of steps.
    pub(super) fn single_start(&self) -> Result<Hmm> {
        let sample = sample::draw(self, self.sample_size(), None)?;
        self.constraints
            .imposed(Starter::new(self, sample.as_ref().unwrap_or(self.data)).random(0)?)
    }

    /// The best run, nearly at its optimum on all the data. `simpler` is the optimum of a cheaper kind
    /// of chain, if there is one. The run ends no lower than any of the `nested` models.
    ///
    /// EM searches under as much of the constraints as it has a step for. Its optima then start the runs
    /// under all of them, with each state in turn taking the part of one that is restricted.
    pub(super) fn run(
        &'a self,
        simpler: Option<&Hmm>,
        nested: &[Hmm],
    ) -> Result<(EmRun<Em<'a>>, Starts)> {
        let mut runs = Runs::new(self, self.data);
        let (found, starts) = match self.constraints.relaxed() {
            Some(constraints) => {
                let relaxed = Search { constraints: &constraints, ..*self };
                let mut first = Runs::new(&relaxed, self.data);
                let starts = relaxed.fill(&mut first, simpler, nested)?;
                (first.best().chain(nested.iter().cloned()).collect(), starts)
            }
            None => {
                let starts = self.fill(&mut runs, simpler, nested)?;
                (Vec::from_iter(runs.best().filter(|_| self.constraints.is_restricted)), starts)
            }
        };
        let renumbered = self.renumberings(&found)?;
        if !renumbered.is_empty() {
            runs.add(renumbered.len(), |index| Ok(renumbered[index].clone()))?;
        }
        Ok((runs.all.best()[0].run.clone(), starts))
    }

    /// The likeliest few of some `models` with their states in any order, once the constraints are imposed.
    fn renumberings(&self, models: &[Hmm]) -> Result<Vec<Hmm>> {
        let Self { constraints, data, .. } = *self;
        let mut all = Vec::new();
        let mut failure = None;
        for model in models {
            // EM never leaves a 0, and a gradient is slow to leave its neighbourhood.
            let softened = self.softened(model, 1e-4)?;
            for order in orders(&constraints.kinds) {
                match constraints.imposed(softened.reordered(&order)) {
                    Ok(start) => {
                        let value =
                            start.engine(data).score(false, &mut Memo::default()).possible();
                        all.push((
                            value.unwrap_or(f64::NEG_INFINITY) + constraints.ln_prior(&start),
                            start,
                        ));
                    }
                    Err(error) => failure = Some(error),
                }
            }
        }
        all.sort_by(|a, b| b.0.total_cmp(&a.0));
        all.dedup_by(|worse, better| worse.0 > better.0 - 1e-6);
        all.truncate(self.effort(data, 6, 2..=12));
        failure
            .filter(|_| all.is_empty())
            .map_or(Ok(all.into_iter().map(|each| each.1).collect()), Err)
    }

    /// Makes the `runs` of a search by EM.
    fn fill(&self, runs: &mut Runs, simpler: Option<&Hmm>, nested: &[Hmm]) -> Result<Starts> {
        if self.blank.chain.is_costly() && !nested.is_empty() {
            runs.add(nested.len(), |index| Ok(nested[index].clone()))?;
            return Ok(runs.all.starts());
        }
        let starts = match (simpler, sample::draw(self, self.sample_size(), None)?) {
            (Some(simpler), _) => self.by_way_of_simpler(simpler, runs)?,
            (None, Some(sample)) => self.by_way_of(&sample, runs)?,
            (None, None) => runs.explore(40, 2).map(|()| runs.all.starts())?,
        };
        if !nested.is_empty() {
            runs.add(nested.len(), |index| Ok(nested[index].clone()))?;
        }
        Ok(starts)
    }

    /// Starts from the states of a `simpler` chain, with its stays stretched and shrunk: where states
    /// overlap it misjudges them, and stays of a regular length have a peak for each way to keep time.
    /// Large data are searched on their first rows.
    fn by_way_of_simpler(&self, simpler: &Hmm, runs: &mut Runs) -> Result<Starts> {
        let (counts, data) = (simpler.expected_counts(self.data)?, self.data);
        let changes = counts.moves.sum() - counts.moves.trace();
        let rows =
            self.sample_size().max((STAYS_SAMPLED * data.len() as f64 / changes.max(1.0)) as usize);
        let opening = (2 * rows < data.len())
            .then(|| data.excerpt(data.ranges().map(|own| own.start.min(rows)..own.end.min(rows))));
        let mut first = Runs::new(self, opening.as_ref().unwrap_or(data));
        let (starter, count) = (Starter::new(self, first.data), self.starts.unwrap_or(12));
        first.add(count, |index| {
            let (mut moves, mut rng) = (counts.moves.clone(), starter.rng(0, index));
            let common = 0.6 * 8f64.powf(index as f64 / count as f64);
            for state in (0..moves.nrows()).filter(|_| index > 0) {
                moves[(state, state)] *= common * 2f64.powf(rng.random_range(-0.5..0.5));
            }
            let chain = self.blank.chain.resembling(&counts.occupancy(), &moves)?;
            self.softened(&Hmm { chain, ..simpler.clone() }, 1e-4)
        })?;
        if data.len() <= SMALL_DATA {
            first.explore(8, 1)?;
            first.retime(&starter, simpler)?;
        }
        runs.resume(&Vec::from_iter(first.best().take(if opening.is_some() { 2 } else { 1 })))?;
        Ok(first.all.starts())
    }

    /// Searches a `sample`, and then a larger one that includes the rows that fit worst, so that a
    /// rare state is not missed. The finalists are added to the `runs` on all the data.
    fn by_way_of(&self, sample: &Sequences, runs: &mut Runs) -> Result<Starts> {
        let mut first = Runs::new(self, sample);
        first.explore(32, 1)?;
        let mut finalists: Vec<_> = first.best().collect();
        let size = (4 * self.sample_size()).min(self.largest_sample());
        if let Some(larger) = sample::draw(self, size, finalists.first())? {
            let mut second = Runs::new(self, &larger);
            second.resume(&finalists)?;
            finalists = second.best().take(1).collect();
            // This sample has more than its share of odd rows, so all the data judge what it suggests.
            if second.split_and_merge(&Starter::new(self, &larger), 1)? {
                finalists.extend(second.best().take(1));
            }
            runs.resume(&finalists)?;
        } else {
            runs.resume(&finalists)?;
            runs.split_and_merge(&Starter::new(self, self.data), 1)?;
        }
        Ok(first.all.starts())
    }

    /// `usual` on 3,000 rows with four simple states, and more or fewer as a step costs less or more.
    fn effort(&self, data: &Sequences, usual: usize, limits: RangeInclusive<usize>) -> usize {
        let cost = |rows: usize, states: usize, values: usize| {
            ((rows + 300) * (12 * states + values)) as f64
        };
        let (states, width) = (self.blank.states(), self.blank.width());
        // A categorical row costs the same however many symbols there are.
        let values = self.constraints.values.min(states * (states + width.pow(2) + 2));
        let ratio = cost(3000, 4, 28) / cost(data.len(), states, values);
        ((usual as f64 * ratio.sqrt()) as usize).clamp(*limits.start(), *limits.end())
    }

    fn sample_size(&self) -> usize {
        (20 * self.constraints.values).min(self.largest_sample() / 2).max(5000)
    }

    /// Starts are made from a table of rows by states, which this keeps to 8 MB.
    fn largest_sample(&self) -> usize {
        ((1 << 20) / self.blank.states()).max(10_000)
    }
}
