//! Work on a stream of pieces, in parallel and in order. Reading and writing CSV both go this way.

use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver};
use std::{mem, panic, thread};

use anyhow::Result;

/// Fills pieces with `take` until it says that no more follow, does `work` on them side by side,
/// and hands them to `give` in the order taken. If `take` fails, what it had put in the piece is
/// still given.
///
/// Each thread carries one piece through all three stages and then uses it again, so the piece
/// stays in its cache. A stream of one piece starts no thread.
pub(crate) fn run<Piece: Default>(
    take: impl FnMut(&mut Piece) -> Result<bool> + Send,
    work: impl Fn(&mut Piece) + Sync,
    give: impl FnMut(&mut Piece) -> Result<()> + Send,
) -> Result<()> {
    let (first, turn) = mpsc::sync_channel::<Give<Piece>>(1);
    first.send(Box::new(give)).expect("the receiver is at hand");
    let source = Source { take: Box::new(take), has_more: true, turn };
    Pipeline { source: Mutex::new(source), work: &work }.serve(1)
}

type Take<'a, Piece> = Box<dyn FnMut(&mut Piece) -> Result<bool> + Send + 'a>;
type Give<'a, Piece> = Box<dyn FnMut(&mut Piece) -> Result<()> + Send + 'a>;

struct Source<'a, Piece> {
    take: Take<'a, Piece>,
    has_more: bool,
    /// Where `give` arrives once every piece taken so far has been given. A thread that fails
    /// drops it instead, which stops those behind it.
    turn: Receiver<Give<'a, Piece>>,
}

struct Pipeline<'a, Piece> {
    source: Mutex<Source<'a, Piece>>,
    work: &'a (dyn Fn(&mut Piece) + Sync),
}

impl<Piece: Default> Pipeline<'_, Piece> {
    /// Carries pieces as thread number `rank`, and starts the next thread if there is work for it.
    /// These threads wait for one another, which those of rayon's pool must not.
    fn serve(&self, rank: usize) -> Result<()> {
        thread::scope(|scope| {
            let (mut piece, mut helper) = (Piece::default(), None);
            let mut call_for_help = || {
                if helper.is_none() && rank < rayon::current_num_threads() {
                    let serve = move || self.serve(rank + 1);
                    helper = thread::Builder::new().spawn_scoped(scope, serve).ok();
                }
            };
            while self.carry(&mut piece, &mut call_for_help)? {}
            let helped = helper.map_or(Ok(Ok(())), |helper| helper.join());
            helped.unwrap_or_else(|cause| panic::resume_unwind(cause))
        })
    }

    /// Carries one piece, if there is one, and says whether to go on.
    fn carry(&self, piece: &mut Piece, on_more: &mut dyn FnMut()) -> Result<bool> {
        let Some(mut source) = self.source.lock().ok().filter(|source| source.has_more) else {
            return Ok(false);
        };
        let taken = (source.take)(piece);
        source.has_more = matches!(taken, Ok(true));
        let (pass_on, next_turn) = mpsc::sync_channel(1);
        let turn = mem::replace(&mut source.turn, next_turn);
        drop(source);
        if matches!(taken, Ok(true)) {
            on_more();
        }
        (self.work)(piece);
        let Ok(mut give) = turn.recv() else { return Ok(false) };
        give(piece)?;
        Ok(taken? && pass_on.send(give).is_ok())
    }
}

#[cfg(test)]
mod tests {
    use anyhow::ensure;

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
