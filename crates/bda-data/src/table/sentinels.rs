//! Finding numbers such as −9999 that stand for missing values.

/// The sizes of the usual codes: runs of nines, and the limits and fill values of storage formats.
const CODES: [f32; 25] = [
    9.99,
    9.999,
    99.0,
    99.9,
    99.99,
    99.999,
    999.0,
    999.25,
    999.9,
    999.99,
    999.999,
    9999.0,
    9999.9,
    9999.99,
    32767.0,
    32768.0,
    65535.0,
    99999.0,
    99999.9,
    999_999.0,
    9_999_999.0,
    1e20,
    1e30,
    9.96921e36,
    f32::MAX,
];

/// The range of a column's ordinary values, and the codes at its extremes.
#[derive(Debug)]
pub(super) struct Sentinels {
    low: f64,
    high: f64,
    count: usize,
    /// Each code, with the line of its first use and the number of its uses.
    codes: Vec<(f32, usize, usize)>,
}

impl Default for Sentinels {
    fn default() -> Self {
        Self { low: f64::INFINITY, high: f64::NEG_INFINITY, count: 0, codes: Vec::new() }
    }
}

fn is_code(value: f64) -> bool {
    // As a reading, 9.99 is a common price.
    CODES.contains(&(value.abs() as f32)) && !(0.0..10.0).contains(&value)
}

impl Sentinels {
    /// Takes in more `values`. `line` gives the line of each.
    pub(super) fn add(&mut self, values: &[f64], line: impl Fn(usize) -> usize) {
        let (mut low, mut high) = ([f64::INFINITY; 8], [f64::NEG_INFINITY; 8]);
        for chunk in values.chunks(8) {
            for ((low, high), &value) in low.iter_mut().zip(&mut high).zip(chunk) {
                *low = if value < *low { value } else { *low };
                *high = if value > *high { value } else { *high };
            }
        }
        let low = low.into_iter().fold(f64::INFINITY, f64::min);
        let high = high.into_iter().fold(f64::NEG_INFINITY, f64::max);
        if !is_code(low) && !is_code(high) {
            return self.widen(low, high, values.len());
        }
        for (row, &value) in values.iter().enumerate().filter(|(_, value)| !value.is_nan()) {
            match self.codes.iter_mut().find(|(code, ..)| *code == value as f32) {
                Some((.., uses)) => *uses += 1,
                None if is_code(value) => self.codes.push((value as f32, line(row), 1)),
                None => self.widen(value, value, 1),
            }
        }
    }

    fn widen(&mut self, low: f64, high: f64, count: usize) {
        (self.low, self.high, self.count) =
            (self.low.min(low), self.high.max(high), self.count + count);
    }

    /// A code that repeats far from the other values, and its first line. It is far if it alone is
    /// negative, or if the gap is over half their range and a quarter of its own size.
    pub(super) fn found(&self) -> Option<(String, usize)> {
        let is_sentinel = |&&(code, _, uses): &&(f32, usize, usize)| {
            let code = f64::from(code);
            let gap = (self.low - code).max(code - self.high);
            let is_far = code < 0.0 && self.low >= 0.0
                || gap > ((self.high - self.low) / 2.0).max(code.abs() / 4.0);
            // A count of 99 is too ordinary to be judged by a few others.
            let least = if (0.0..100.0).contains(&code) { 20 } else { 2 };
            uses > 1 && is_far && self.count >= least && self.low <= self.high
        };
        let (code, line, _) = self.codes.iter().find(is_sentinel)?;
        Some((if code.abs() < 1e10 { code.to_string() } else { format!("{code:e}") }, *line))
    }
}
