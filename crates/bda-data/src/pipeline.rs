//! Work on a stream of pieces, in parallel and in order. Reading and writing CSV both go this way.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Scope};

/// The pieces that may wait for each thread, so that a slow piece does not stop the others at once.
const SLACK: usize = 4;

/// Fills pieces with `take` until it says that no more follow, does `work` on them side by side,
/// and hands them to `give` in the order taken. If `take` fails, what it had put in the piece is
/// still given. Pieces are used again, and a stream of one piece starts no thread.
///
/// # Errors
/// The first that `take` or `give` has.
pub fn run<Piece: Default + Send, E: Send>(
    mut take: impl FnMut(&mut Piece) -> Result<bool, E> + Send,
    work: impl Fn(&mut Piece) + Sync,
    mut give: impl FnMut(&mut Piece) -> Result<(), E> + Send,
) -> Result<(), E> {
    let queue = Queue {
        give: Some(&mut give),
        given: 0,
        threads: 0,
        waiting: BTreeMap::new(),
        spare: Vec::new(),
        outcome: None,
    };
    let pipeline = Pipeline {
        source: Mutex::new(Some((&mut take, 0))),
        work: &work,
        queue: Mutex::new(queue),
        has_room: Condvar::new(),
    };
    thread::scope(|scope| pipeline.serve(scope, 1));
    pipeline.queue().outcome.take().unwrap_or(Ok(()))
}

type Stage<'a, Piece, T, E> = &'a mut (dyn FnMut(&mut Piece) -> Result<T, E> + Send);

/// `take`, and the number of pieces taken.
type Taking<'a, Piece, E> = (Stage<'a, Piece, bool, E>, usize);

struct Pipeline<'a, Piece, E> {
    /// `None` once no more may follow.
    source: Mutex<Option<Taking<'a, Piece, E>>>,
    work: &'a (dyn Fn(&mut Piece) + Sync),
    queue: Mutex<Queue<'a, Piece, E>>,
    has_room: Condvar,
}

struct Queue<'a, Piece, E> {
    /// `None` while a thread is giving.
    give: Option<Stage<'a, Piece, (), E>>,
    given: usize,
    threads: usize,
    /// Pieces whose work is done, by their numbers, with what `take` said.
    waiting: BTreeMap<usize, (Piece, Result<bool, E>)>,
    spare: Vec<Piece>,
    /// How the run ended, once it has.
    outcome: Option<Result<(), E>>,
}

impl<'a, Piece: Default + Send, E: Send> Pipeline<'a, Piece, E> {
    /// Serves as thread number `rank`, and starts the next thread if there is work for it. These
    /// threads wait for input and for one another, which those of rayon's pool must not.
    fn serve<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>, rank: usize) {
        let (_alarm, mut has_asked) = (Alarm(self), false);
        self.queue().threads = rank;
        while let Some((number, mut piece, taken)) = self.take() {
            if matches!(taken, Ok(true)) && !has_asked && rank < rayon::current_num_threads() {
                // If there is no thread to be had, those that there are do all the work.
                drop(
                    thread::Builder::new().spawn_scoped(scope, move || self.serve(scope, rank + 1)),
                );
                has_asked = true;
            }
            (self.work)(&mut piece);
            self.give(number, piece, taken);
        }
    }

    fn take(&self) -> Option<(usize, Piece, Result<bool, E>)> {
        let is_full = |queue: &mut Queue<_, _>| {
            queue.outcome.is_none() && queue.waiting.len() > SLACK * queue.threads
        };
        let mut queue = self.has_room.wait_while(self.queue(), is_full).ok()?;
        let mut piece = queue.outcome.is_none().then(|| queue.spare.pop().unwrap_or_default())?;
        drop(queue);
        let mut source = self.source.lock().ok()?;
        let (take, number) = source.take()?;
        let taken = take(&mut piece);
        *source = matches!(taken, Ok(true)).then_some((take, number + 1));
        Some((number, piece, taken))
    }

    /// Queues a piece. Unless another thread is doing so, it then gives all whose turn has come.
    fn give(&self, number: usize, piece: Piece, taken: Result<bool, E>) {
        let mut queue = self.queue();
        queue.waiting.insert(number, (piece, taken));
        let Some(give) = queue.give.take() else { return };
        while let (None, next) = (&queue.outcome, queue.given)
            && let Some((mut piece, taken)) = queue.waiting.remove(&next)
        {
            drop(queue);
            let goes_on = give(&mut piece).and(taken);
            queue = self.queue();
            queue.given += 1;
            queue.spare.push(piece);
            if !matches!(goes_on, Ok(true)) {
                queue.outcome = Some(goes_on.map(drop));
            }
            self.has_room.notify_all();
        }
        queue.give = Some(give);
    }

    fn queue(&self) -> MutexGuard<'_, Queue<'a, Piece, E>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Ends the run if its thread panics, lest the others wait for ever for that thread's piece.
struct Alarm<'p, 'a, Piece: Default + Send, E: Send>(&'p Pipeline<'a, Piece, E>);

impl<Piece: Default + Send, E: Send> Drop for Alarm<'_, '_, Piece, E> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.queue().outcome = Some(Ok(()));
            self.0.has_room.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::error::{Result, ensure};

    use super::*;

    /// The squares that were given, when taking and giving fail at these numbers.
    fn squares(bad_take: u64, bad_give: u64) -> (Vec<u64>, Result<()>) {
        let (mut count, mut given) = (0, Vec::new());
        let take = |piece: &mut u64| {
            count += 1;
            *piece = count;
            ensure!(count != bad_take, "take");
            Ok(count < 1_000)
        };
        let give = |piece: &mut u64| {
            ensure!(*piece != bad_give * bad_give, "give");
            given.push(*piece);
            Ok(())
        };
        let result = run(take, |piece| *piece *= *piece, give);
        (given, result)
    }

    #[test]
    fn pieces_are_given_in_order_up_to_the_first_fault() {
        for (bad_take, bad_give, last, fault) in
            [(0, 0, 1_000, None), (500, 0, 500, Some("take")), (501, 500, 499, Some("give"))]
        {
            let (given, result) = squares(bad_take, bad_give);
            assert!(given.into_iter().eq((1..=last).map(|number| number * number)));
            assert_eq!(result.err().map(|error| error.to_string()).as_deref(), fault);
        }
    }
}
