//! Expected log-densities, for variational Bayes.

use std::borrow::Cow;

use bda_core::simd::{self, prelude::*};
use bda_core::{Family, Rows};

/// E ln p(row | member), over a distribution of members.
///
/// It is the log-density of one [`member`](Self::member) plus a cheap correction, so variational
/// Bayes runs on the family's own kernels.
#[derive(Debug, Clone)]
pub struct Expected<F> {
    member: F,
    correction: Correction,
}

impl<F: Family> Expected<F> {
    /// The log-density of `member`, plus `constant` in each row that is not missing.
    pub fn new(member: F, constant: f64) -> Self {
        let responses = member.responses();
        Self { member, correction: Correction { responses, constant, ..Correction::default() } }
    }

    /// Also adds each of the leading columns times its slope.
    #[must_use]
    #[doc(hidden)]
    pub fn with_slopes(mut self, slopes: impl Into<Vec<f64>>) -> Self {
        self.correction.slopes = slopes.into();
        self
    }

    /// Also takes away ½ (form · (x − centre))² for each of `forms`, where x is the columns that
    /// are not responses. A form may leave out trailing zeros.
    #[must_use]
    pub(crate) fn with_squares(mut self, centre: Vec<f64>, forms: Vec<Vec<f64>>) -> Self {
        self.correction.centre = centre;
        self.correction.forms = forms;
        self
    }

    /// The member to score rows and accumulate statistics with. Under it, the missing part of a
    /// multivariate row has its best variational distribution.
    pub fn member(&self) -> &F {
        &self.member
    }

    /// Writes each row's expected log-density to `out`. That of a missing row is 0.
    #[doc(hidden)]
    pub fn write_ln_densities(&self, rows: Rows, out: &mut [f64]) {
        self.member.write_ln_densities(rows, out);
        self.add_correction(rows, out);
    }

    /// Adds only what the [`member`](Self::member)'s log-densities lack, for callers that score
    /// several members together.
    #[doc(hidden)]
    pub fn add_correction(&self, rows: Rows, out: &mut [f64]) {
        self.correction.add(rows, out);
    }
}

#[derive(Debug, Clone, Default)]
struct Correction {
    responses: usize,
    constant: f64,
    slopes: Vec<f64>,
    centre: Vec<f64>,
    forms: Vec<Vec<f64>>,
}

impl Correction {
    fn add(&self, rows: Rows, out: &mut [f64]) {
        let (present, constant) = (&*self.presence(rows), self.constant);
        if constant != 0.0 {
            simd::pass!(out, [present] => |sum, [y]| sum + simd::observed(y, simd::f64x8::splat(y.simd, constant)));
        }
        for (column, &slope) in self.slopes.iter().enumerate() {
            let values = rows.column(column);
            simd::pass!(out, [present, values] => |sum, [y, x]| sum + simd::observed(y + x, x * slope));
        }
        if !self.forms.is_empty() {
            self.subtract_squares(rows, present, out);
        }
    }

    /// A column that is NaN just where a row is missing: where all its responses are, or any of
    /// its other columns.
    fn presence<'a>(&self, rows: Rows<'a>) -> Cow<'a, [f64]> {
        let mut present = Cow::Borrowed(rows.column(0));
        for column in 1..rows.width() {
            let is_response = column < self.responses;
            for (so_far, &value) in present.to_mut().iter_mut().zip(rows.column(column)) {
                *so_far = if value.is_nan() == is_response { *so_far } else { value };
            }
        }
        present
    }

    fn subtract_squares(&self, rows: Rows, present: &[f64], out: &mut [f64]) {
        let mut projected = vec![0.0; out.len()];
        for form in &self.forms {
            projected.fill(0.0);
            for (index, (&factor, &centre)) in form.iter().zip(&self.centre).enumerate() {
                let values = rows.column(self.responses + index);
                simd::pass!(&mut projected, [values] => |sum, [x]| (x - centre).mul_add(factor, sum));
            }
            simd::pass!(out, [present, &projected] => |sum, [y, z]| sum - simd::observed(y, z * z * 0.5));
        }
    }
}
