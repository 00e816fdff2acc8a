//! The likelihood alone.

use super::arithmetic::Arithmetic;
use super::batch::{Batch, OutOfRange, Task};
use super::moves::Direction;
use super::pass::Pass;
use super::plan::{Memo, Plan};
use super::recursion::{Engine, Recursion};
use super::tally::Tally;

impl Engine<'_> {
    /// The log-likelihood, and each sequence's if `by_sequence`.
    pub(crate) fn score(&self, by_sequence: bool, memo: &mut Memo) -> Tally {
        self.in_range(memo, |recursion, memo| {
            if recursion.leak > 0.0 {
                // Only a backward pass can tell whether the leak mattered.
                return Ok(self.smooth_in(recursion, by_sequence, memo, 0, &mut |_| ())?.0);
            }
            let pass = Pass { engine: self, recursion, plan: Plan::new(self, recursion, memo, 0) };
            let mut tasks: Vec<_> = pass.plan.tasks().map(|_| Tally::new(by_sequence)).collect();
            pass.run(&[Direction::Forward], &mut tasks, memo)?;
            Ok(tasks.into_iter().fold(Tally::default(), Tally::merge))
        })
    }

    /// Does `work` in scaled arithmetic, or in logs if that goes out of range.
    pub(super) fn in_range<T>(
        &self,
        memo: &mut Memo,
        mut work: impl FnMut(&Recursion, &mut Memo) -> Result<T, OutOfRange>,
    ) -> T {
        if memo.allows_scaling() {
            if std::mem::take(&mut memo.needs_logs) {
                memo.forget();
            }
            if let Ok(result) = work(&Recursion::new(self.chain, Arithmetic::Scaled), memo) {
                return result;
            }
            memo.needs_logs = true;
            memo.forget();
        }
        work(&Recursion::new(self.chain, Arithmetic::Log), memo)
            .expect("logs have no range to leave")
    }
}

impl Task for Tally {
    fn restart(&mut self) {
        Tally::restart(self);
    }

    fn add_batch(&mut self, batch: &mut Batch) -> Result<(), OutOfRange> {
        let pass = batch.pass;
        batch.forward(false, |piece| self.add(pass, piece));
        self.require_in_range(pass, &batch.forward_exit())
    }
}
