//! Numbers with as many digits as a reader can use.

const SIGNIFICANT: i32 = 4;
/// The digits that an `f64` holds.
const MOST: i32 = 15;

/// Four significant digits. NaN, which stands for what does not exist, is a dash.
pub fn number(value: f64) -> String {
    if value.fract() == 0.0 && value.abs() < 1e9 {
        return fixed(value, 0);
    }
    significant(value, SIGNIFICANT)
}

/// As [`number`], with more digits where they are needed to show a difference of `spread`. What is
/// only rounding error beside that is 0.
pub fn number_within(value: f64, spread: f64) -> String {
    if spread.is_finite() && value.abs() < 1e-10 * spread {
        return number(0.0);
    }
    if !(spread.is_normal() && value.is_normal()) || value.fract() == 0.0 && value.abs() < 1e9 {
        return number(value);
    }
    significant(value, (magnitude(value) - magnitude(spread) + 2).clamp(SIGNIFICANT, MOST))
}

/// `[low, high]`, with digits enough to tell the ends apart.
pub fn interval(low: f64, high: f64) -> String {
    format!("[{}, {}]", number_within(low, high - low), number_within(high, high - low))
}

/// `value ± error`, both to the place of the error's second digit.
pub fn with_error(value: f64, error: f64) -> String {
    match 1 - magnitude(error).max(-MOST) {
        decimals @ -6..=8 => {
            let [value, error] = [value, error].map(|each| fixed(each, decimals.max(0) as usize));
            format!("{value} ± {error}")
        }
        _ => format!("{} ± {}", number_within(value, error), significant(error, 2)),
    }
}

/// A probability, which is shown as 0 or 1 only if it is exactly that.
pub fn probability(value: f64) -> String {
    match value {
        _ if value > 0.0 && value < 1e-4 => format!("{value:.1e}"),
        _ if value > 0.9999 && value < 1.0 => ">0.9999".to_owned(),
        _ if value.fract() == 0.0 => fixed(value, 0),
        _ => fixed(value, 4),
    }
}

/// A level such as 0.95, as `95%`.
pub fn percent(level: f64) -> String {
    format!("{}%", (level * 1e12).round() / 1e10)
}

/// `decimals` places, for figures such as log-likelihoods whose differences matter.
pub fn fixed(value: f64, decimals: usize) -> String {
    match value {
        _ if value.is_nan() => "-".to_owned(),
        _ if value.is_finite() && value.abs() >= 1e15 => format!("{value:.6e}"),
        // Adding zero turns -0 into 0.
        _ => format!("{:.decimals$}", value + 0.0),
    }
}

/// A count with its noun, such as `1 row` or `1,200 rows`.
pub fn counted(count: usize, noun: &str) -> String {
    let mut digits = count.to_string();
    for place in (1..digits.len().saturating_sub(2)).rev().step_by(3) {
        digits.insert(place, ',');
    }
    format!("{digits} {noun}{}", if count == 1 { "" } else { "s" })
}

fn significant(value: f64, digits: i32) -> String {
    if !value.is_finite() || value == 0.0 {
        return fixed(value, 0);
    }
    match magnitude(value) {
        power if (-4..digits.max(9)).contains(&power) => {
            fixed(value, (digits - 1 - power).max(0) as usize)
        }
        _ => format!("{value:.*e}", digits as usize - 1),
    }
}

fn magnitude(value: f64) -> i32 {
    value.abs().log10().floor() as i32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_follow_the_size_and_the_spread() {
        let shown = [0.446_028, 1_097.752, -3.0, 1.5e-7, 2.5e12, f64::NAN].map(number);
        assert_eq!(shown, ["0.4460", "1098", "-3", "1.500e-7", "2.500e12", "-"]);
        assert_eq!(number_within(10_000_000.2, 0.003), "10000000.2000");
        assert_eq!([0.0, 2e-6, 0.999_99].map(probability), ["0", "2.0e-6", ">0.9999"]);
        assert_eq!([0.95, 0.999, 0.57].map(percent), ["95%", "99.9%", "57%"]);
        let errors =
            [(2.989, 0.41), (15_099.4, 3_100.2), (1.5e-9, 2e-11)].map(|(x, e)| with_error(x, e));
        assert_eq!(errors, ["2.99 ± 0.41", "15099 ± 3100", "1.500e-9 ± 2.0e-11"]);
        let rows = [1, 999, 1_000, 1_234_567].map(|count| counted(count, "row"));
        assert_eq!(rows, ["1 row", "999 rows", "1,000 rows", "1,234,567 rows"]);
    }
}
