//! How the rows are cut into segments, and how early each must start.

use std::ops::Range;

use bda_core::simd::LANES;

use super::chunk::{Chunk, MOST_STEPS};
use super::forward::Forward;
use super::recursion::{Engine, Recursion};
use super::window::Direction;
use super::window::Window;

/// The most that one batch's tables may take. With the tasks' results it keeps a thread under 32 MB.
pub(super) const BATCH_BYTES: usize = 12 << 20;
/// The most that all tasks' results may take together.
const RESULT_BYTES: usize = 12 << 20;
/// A batch's tables are kept to about this, where that is cheap, so that they stay in the cache.
const CACHED_BYTES: usize = 2 << 20;
/// Segments are at least and at most this many warm-ups long, between the two lengths that follow.
const WARM_UPS_PER_SEGMENT: [usize; 2] = [12, 30];
const SHORTEST_SEGMENT: usize = 512;
const LONGEST_SEGMENT: usize = 8192;
/// The length of a segment whose first vector is not guessed.
const UNGUESSED_SEGMENT: usize = 2048;
/// With no more states than this, a sweep from each of them costs less than one lane in order.
pub(super) const FEW_STATES: usize = 6;
/// Rows × states below which waking other threads costs more than it saves.
const WORTH_THREADS: usize = 40_000;

/// What one pass found out about a model, for the next pass with a similar one, as in EM.
///
/// It only ever affects speed and rounding: every guess is still checked.
#[derive(Debug, Clone, Default)]
pub(crate) struct Memo {
    warm_up: Option<usize>,
    pub(super) needs_logs: bool,
    /// The [depth](super::Extent::depth) of trellis that was enough.
    pub(super) depth: u32,
    passes_left: usize,
}

impl Memo {
    const LIFETIME: usize = 12;

    /// Whether what it knows is due to be found out afresh.
    pub(super) fn is_stale(&self) -> bool {
        self.passes_left == 0
    }

    pub(super) fn forget(&mut self) {
        self.passes_left = 0;
    }

    /// Whether scaled arithmetic is worth a try: it has not failed, or did so long ago.
    pub(super) fn allows_scaling(&self) -> bool {
        !self.needs_logs || self.passes_left == 1
    }
}

/// The cuts for one pass. Nothing in it depends on the number of threads.
#[derive(Debug, Clone, Copy)]
pub(super) struct Plan {
    rows: usize,
    /// The number of rows in each segment.
    pub(super) segment: usize,
    pub(super) batches: usize,
    /// A task is a run of batches that adds to one result.
    pub(super) batches_per_task: usize,
    pub(super) chunk_steps: usize,
    /// How many steps early a segment starts. `None` if the chain forgets too slowly for that to
    /// pay, and the true vectors are to be found first.
    pub(super) warm_up: Option<usize>,
}

impl Plan {
    /// Plans a pass in which each task's result takes `result_bytes`.
    pub(super) fn new(
        engine: &Engine,
        recursion: &Recursion,
        memo: &mut Memo,
        result_bytes: usize,
    ) -> Self {
        let (rows, states) = (engine.data.len(), recursion.nodes());
        let varying = if recursion.may_vary { recursion.trellis.states().pow(2) } else { 0 };
        let emissions = recursion.trellis.emissions();
        let step_bytes = (states + emissions + varying + engine.data.rows().width() + 3)
            * size_of::<[f64; LANES]>();
        // Every seam keeps vectors too, so a long trellis takes least room with some √rows seams.
        let shortest = if recursion.trellis.has_substates() { rows.isqrt() / 2 } else { 0 };
        let longest = (BATCH_BYTES / step_bytes).max(shortest).clamp(LANES, LONGEST_SEGMENT);
        // Not powers of two, so that the states' columns fall in different sets of the cache.
        let chunk_steps = longest.min(match emissions {
            0..=8 => MOST_STEPS,
            9..=32 => 66,
            _ => 34,
        });
        // Segments of whole sequences have no seams, and so need no warming up.
        let whole = engine
            .data
            .common_length()
            .filter(|&length| length <= SHORTEST_SEGMENT.min(longest) && rows >= LANES * length);
        if memo.is_stale() {
            let limit = (4 * longest).min(LONGEST_SEGMENT);
            memo.warm_up =
                if whole.is_some() { Some(0) } else { choose_warm_up(engine, recursion, limit) };
            memo.passes_left = Memo::LIFETIME;
        }
        memo.passes_left -= 1;

        let wanted = memo.warm_up.map_or(UNGUESSED_SEGMENT, |steps| {
            let [least, most] = WARM_UPS_PER_SEGMENT.map(|count| count * steps);
            (CACHED_BYTES / step_bytes).clamp(least, most)
        });
        let mut batches = rows.div_ceil(LANES * wanted.max(SHORTEST_SEGMENT).min(longest));
        if rows * states >= WORTH_THREADS {
            batches = batches.next_multiple_of(2);
        }
        // One lane's densities are vectorised only if they fill whole vectors.
        let unit = whole.unwrap_or(if states > FEW_STATES { LANES } else { 1 });
        let segment = rows.div_ceil(LANES * batches.max(1)).max(2).next_multiple_of(unit);
        let batches = rows.div_ceil(LANES * segment);
        let tasks = (RESULT_BYTES / result_bytes.max(1)).max(4);
        let batches_per_task = batches.div_ceil(tasks).max(1);
        Self { rows, segment, batches, batches_per_task, chunk_steps, warm_up: memo.warm_up }
    }

    pub(super) fn window(&self, batch: usize) -> Window {
        let first = (batch * LANES * self.segment) as isize;
        Window { first, spacing: self.segment, lanes: LANES, steps: self.segment }
    }

    /// The rows of each task.
    pub(super) fn tasks(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let (rows, each) = (self.rows, self.batches_per_task * LANES * self.segment);
        (0..rows).step_by(each).map(move |first| first..rows.min(first + each))
    }
}

/// A warm-up of at most `limit` steps, unless finding the true vectors would be quicker.
fn choose_warm_up(engine: &Engine, recursion: &Recursion, limit: usize) -> Option<usize> {
    let rows = engine.data.len();
    if recursion.trellis.is_independent() || recursion.nodes() == 1 {
        return Some(0);
    }
    // Measuring and warming up take as long as some 26 rows for each step of the warm-up.
    let affordable = limit.min(rows / 16);
    // Even a chain that never forgets begins afresh with each sequence.
    measure_forgetting(engine, recursion, affordable)
        .or_else(|| Some(engine.data.longest()).filter(|&steps| steps <= limit.min(rows / 4)))
}

/// Runs two filters from different starts at eight places, and sees when they come to agree.
fn measure_forgetting(engine: &Engine, recursion: &Recursion, limit: usize) -> Option<usize> {
    const STRIDE: usize = 8;
    let (states, arithmetic) = (recursion.nodes(), recursion.arithmetic);
    // Few filters forget so soon.
    if limit < 4 * STRIDE {
        return None;
    }
    // An odd spacing, so that the places fall differently in sequences of one length.
    let spacing = ((engine.data.len() - limit) / LANES - 1) | 1;
    let window = Window { first: 1, spacing, lanes: LANES, steps: limit };
    let mut flat = vec![arithmetic.encode(1.0); states * LANES];
    let mut tilted: Vec<_> = (0..states * LANES)
        .map(|place| arithmetic.encode(1.0 / (1 + place / LANES) as f64))
        .collect();
    let (mut chunk, mut forward) = (Chunk::default(), Forward::default());
    let agreed = window.pieces(STRIDE).position(|piece| {
        let densities = chunk.load(engine, recursion, piece);
        forward.sweep(recursion, &chunk, &densities, Direction::Forward, &mut flat);
        forward.sweep(recursion, &chunk, &densities, Direction::Forward, &mut tilted);
        flat.iter().zip(&tilted).all(|(&a, &b)| arithmetic.agree(a, b) || a.is_nan())
    });
    // The slowest of thousands of seams takes longer than the slowest of eight.
    let headroom = if engine.data.len() < 2 * LANES * SHORTEST_SEGMENT { 1.25 } else { 1.6 };
    agreed.map(|pieces| (((pieces + 1) * STRIDE) as f64 * headroom) as usize + STRIDE)
}
