//! The stages of a search: random starts, rearrangements, and more and more of the data.

use super::problem::Search;
use super::race::{Race, Runner, Starts};
use super::starts::{self, Starter};
use super::{moves, sample};
use crate::fit::climb::Climb;
use crate::fit::step::Em;
use crate::{Hmm, Result, Sequences};

impl<'a> Search<'a> {
    /// One good start, for a fit that makes a fixed number of steps.
    pub(in crate::fit) fn single_start(&self) -> Result<Hmm> {
        let pooled = starts::pooled(self.blank, self.rules, self.data)?;
        let sample = sample::draw(self, self.sample_size(), None)?;
        self.starter(&pooled, sample.as_ref().unwrap_or(self.data)).random(0)
    }

    /// The winning climb, nearly at its top on all the data.
    pub(in crate::fit) fn run(&self) -> Result<(Climb<Em<'a>>, Starts)> {
        let pooled = starts::pooled(self.blank, self.rules, self.data)?;
        let size = self.sample_size();
        let Some(small) = sample::draw(self, size, None)? else {
            let race = self.explore(&pooled, self.data)?;
            return Ok((race.leaders(1).remove(0).climb, race.starts()));
        };
        let first = self.explore(&pooled, &small)?;
        // What a sample never showed must not be impossible in the rest.
        let starter = self.starter(&pooled, &small);
        let softened = |leaders: Vec<Runner>| -> Result<Vec<_>> {
            leaders.iter().map(|runner| starter.carried_over(&runner.climb.point)).collect()
        };
        let leaders = softened(first.leaders(3))?;

        let size = (4 * size).min(self.largest_sample());
        let Some(medium) = sample::draw(self, size, Some(&leaders[0]))? else {
            let mut race = self.race(self.data);
            race.enter_models(&leaders)?;
            self.rearrange(&mut race, &self.starter(&pooled, self.data), 1)?;
            return Ok((race.leaders(1).remove(0).climb, first.starts()));
        };
        let mut second = self.race(&medium);
        second.enter_models(&leaders)?;
        let mut finalists = second.leaders(1);
        // This sample has more than its share of odd rows, so all the data judge what it suggests.
        if self.rearrange(&mut second, &self.starter(&pooled, &medium), 1)? {
            finalists.extend(second.leaders(1));
        }
        let mut last = self.race(self.data);
        last.enter_models(&softened(finalists)?)?;
        Ok((last.leaders(1).remove(0).climb, first.starts()))
    }

    /// Races random starts, and then rearrangements of the winner.
    fn explore<'b>(&self, pooled: &Hmm, data: &'b Sequences) -> Result<Race<'b>>
    where
        'a: 'b,
    {
        let (starter, mut race) = (self.starter(pooled, data), self.race(data));
        let is_known =
            data.labels().is_some_and(|labels| !labels.iter().any(|label| label.is_nan()));
        let is_easy = self.blank.states() == 1 || is_known;
        // On a sample, less will do: the next stage goes on with the search.
        let (usual, patience) = if data.len() < self.data.len() { (32, 1) } else { (64, 2) };
        let count =
            self.starts.unwrap_or(if is_easy { 1 } else { self.effort(data, usual, 8..=96) });
        race.enter(count.max(1), |index| starter.random(index))?;
        if !is_easy {
            self.rearrange(&mut race, &starter, patience)?;
        }
        // Where many runs collapse, those that are left may be poor. A smaller fit with one of its
        // states doubled is then a sound start, and one that the result cannot fall below.
        let Starts { tried, collapsed, .. } = race.starts();
        if 5 * collapsed > tried
            && !is_easy
            && self.rules.exchangeable
            && self.rules.collapsed(pooled).is_empty()
        {
            let doubled =
                (self.smaller)().and_then(|smaller| self.rules.tied(starts::doubled(&smaller)));
            race.enter(1, |_| doubled.clone())?;
            self.rearrange(&mut race, &starter, patience)?;
        }
        Ok(race)
    }

    /// Tries rearrangements of the leader until `patience` rounds in a row fail. Says if any helped.
    fn rearrange(&self, race: &mut Race, starter: &Starter, patience: usize) -> Result<bool> {
        let (mut failures, mut helped) = (0, false);
        let count = self.effort(race.data(), 4 * self.blank.states(), 6..=32);
        for round in 0..4 + self.blank.states().min(12) {
            if failures == patience || self.blank.states() == 1 || self.watcher.is_interrupted() {
                break;
            }
            let leader = race.leaders(1).remove(0);
            let moves = moves::Moves::new(starter, &leader.climb.point)?;
            race.enter(count, |index| moves.propose(round, index))?;
            let better = race.leaders(1)[0].beats(&leader);
            (failures, helped) = (if better { 0 } else { failures + 1 }, helped || better);
        }
        Ok(helped)
    }

    fn race<'b>(&self, data: &'b Sequences) -> Race<'b>
    where
        'a: 'b,
    {
        Race::new(Em::new(data, self.rules), self.watcher)
    }

    fn starter<'b>(&'b self, pooled: &'b Hmm, data: &'b Sequences) -> Starter<'b> {
        Starter::new(self, pooled, data)
    }

    /// `usual` runs on 3,000 rows with four simple states, and more or fewer as a step costs less or more.
    fn effort(
        &self,
        data: &Sequences,
        usual: usize,
        limits: std::ops::RangeInclusive<usize>,
    ) -> usize {
        let cost = |rows: usize, states: usize, values: usize| {
            ((rows + 300) * (12 * states + values)) as f64
        };
        let states = self.blank.states();
        // A categorical row costs the same however many symbols there are.
        let values = self.rules.values.min(states * (states + self.blank.width().pow(2) + 2));
        let ratio = cost(3000, 4, 28) / cost(data.len(), states, values);
        ((usual as f64 * ratio.sqrt()) as usize).clamp(*limits.start(), *limits.end())
    }

    fn sample_size(&self) -> usize {
        (20 * self.rules.values).min(self.largest_sample() / 2).max(5000)
    }

    /// Starts are made from a table of rows by states, which this keeps to 8 MB.
    fn largest_sample(&self) -> usize {
        ((1 << 20) / self.blank.states()).max(10_000)
    }
}
