//! Running a pass over every batch until all the segments join up.

use bda_core::simd::LANES;
use rayon::prelude::*;

use super::batch::{Ends, OutOfRange, Task};
use super::moves::Direction;
use super::pass::Pass;
use super::plan::Memo;
use super::tiles::SHARED_FROM;

/// Wrong guesses are replaced by their neighbours' results this often, before guessing is given up.
const REPAIRS: usize = 3;
impl Pass<'_> {
    /// Runs the tasks, again where need be, until the seams of the sweeps in `directions` hold.
    /// Returns the true ends of each batch.
    pub(super) fn run(
        self,
        directions: &[Direction],
        tasks: &mut [impl Task],
        memo: &mut Memo,
    ) -> Result<Vec<[Ends; 2]>, OutOfRange> {
        let mut ends = vec![<[Ends; 2]>::default(); self.plan.batches];
        if self.plan.warm_up.is_some() {
            let mut due = vec![true; tasks.len()];
            for _ in 0..=REPAIRS {
                self.run_due(&due, tasks, &mut ends)?;
                due.fill(false);
                directions.iter().for_each(|&way| self.correct(way, &mut ends, &mut due));
                if !due.contains(&true) {
                    return Ok(ends);
                }
                memo.forget();
            }
        }
        let entries: Vec<_> = match (directions, tasks.len()) {
            (&[one, other], 2..) => {
                <[_; 2]>::from(rayon::join(|| self.true_entries(one), || self.true_entries(other)))
                    .into()
            }
            _ => directions.iter().map(|&way| self.true_entries(way)).collect(),
        };
        for (&direction, entries) in directions.iter().zip(entries) {
            for (ends, entry) in ends.iter_mut().zip(entries) {
                ends[direction as usize].entry = entry;
            }
        }
        self.run_due(&vec![true; tasks.len()], tasks, &mut ends)?;
        Ok(ends)
    }

    fn run_due(
        self,
        due: &[bool],
        tasks: &mut [impl Task],
        ends: &mut [[Ends; 2]],
    ) -> Result<(), OutOfRange> {
        if let [task] = tasks {
            // Threads can share a product only from within their pool.
            return match self.recursion.states() {
                SHARED_FROM.. => rayon::scope(|_| self.run_task(0, task, ends)),
                _ => self.run_task(0, task, ends),
            };
        }
        (tasks.par_iter_mut().zip(ends.par_chunks_mut(self.plan.batches_per_task)).enumerate())
            .with_max_len(1)
            .filter(|(index, _)| due[*index])
            .try_for_each(|(index, (task, ends))| self.run_task(index, task, ends))
    }

    /// Replaces each entry that disagrees with its neighbour's exit, and marks its task as due.
    fn correct(self, direction: Direction, ends: &mut [[Ends; 2]], due: &mut [bool]) {
        let (way, arithmetic) = (direction as usize, self.recursion.arithmetic);
        let mut exit = Vec::new();
        for seam in (1..ends.len() * LANES).filter(|seam| self.is_joined(seam * self.plan.segment))
        {
            let (left, entered) = direction.sides(seam);
            exit.clear();
            exit.extend(ends[left / LANES][way].exit[left % LANES..].iter().step_by(LANES));
            let entry = &mut ends[entered / LANES][way].entry[entered % LANES..];
            if !entry.iter().step_by(LANES).zip(&exit).all(|(&a, &b)| arithmetic.agree(a, b)) {
                entry.iter_mut().step_by(LANES).zip(&exit).for_each(|(entry, exit)| *entry = *exit);
                due[entered / LANES / self.plan.batches_per_task] = true;
            }
        }
    }
}
