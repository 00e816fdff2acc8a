//! Continued fractions.

/// The callers choose fractions that converge in a small part of this.
const MAX_TERMS: u32 = 2000;

/// 1 / (first + a₁ / (b₁ + a₂ / (b₂ + …))), where `term(m)` is (aₘ, bₘ).
///
/// The forward recurrence has no division in its chain of dependent steps, unlike Lentz's method.
#[inline]
pub(super) fn continued_fraction(first: f64, mut term: impl FnMut(f64) -> (f64, f64)) -> f64 {
    const HUGE: f64 = 1e100;
    let (mut top, mut last_top, mut bottom, mut last_bottom) = (1.0, 0.0, first, 1.0);
    // The last two convergents differ by this, over the product of their bottoms.
    let mut determinant = 1.0;
    for m in 1..MAX_TERMS {
        let (a, b) = term(m.into());
        (top, last_top) = (b * top + a * last_top, top);
        (bottom, last_bottom) = (b * bottom + a * last_bottom, bottom);
        determinant *= a;
        if determinant.abs() <= f64::EPSILON * (top * last_bottom).abs() {
            break;
        }
        if bottom.abs() > HUGE {
            [top, last_top, bottom, last_bottom] =
                [top, last_top, bottom, last_bottom].map(|x| x / HUGE);
            determinant /= HUGE * HUGE;
        }
    }
    top / bottom
}
