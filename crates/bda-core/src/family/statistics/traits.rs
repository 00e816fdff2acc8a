//! What every statistic can do.

/// A summary of weighted rows. Summaries of parts merge into the summary of the whole.
pub trait Statistic: Clone + Send + Sync + 'static {
    /// Takes in the rows that `other` summarises.
    fn merge(&mut self, other: &Self);
}

/// Plain sums, which is all that many families need.
impl<const N: usize> Statistic for [f64; N] {
    fn merge(&mut self, other: &Self) {
        self.iter_mut().zip(other).for_each(|(sum, part)| *sum += part);
    }
}

/// One statistic for each column, or for each component.
impl<T: Statistic> Statistic for Vec<T> {
    fn merge(&mut self, other: &Self) {
        self.iter_mut().zip(other).for_each(|(whole, part)| whole.merge(part));
    }
}

/// Two statistics of the same rows.
impl<A: Statistic, B: Statistic> Statistic for (A, B) {
    fn merge(&mut self, other: &Self) {
        self.0.merge(&other.0);
        self.1.merge(&other.1);
    }
}

/// A statistic that knows how much it has seen.
pub(crate) trait Weighted {
    /// 0 if and only if the statistic determines nothing.
    fn total_weight(&self) -> f64;
}

impl<A: Weighted, B> Weighted for (A, B) {
    fn total_weight(&self) -> f64 {
        self.0.total_weight()
    }
}
