//! How priors name themselves: as the command line writes them.

use std::fmt::{self, Display, Formatter};

/// The name of the prior that is flat in the location and in the log of the spread.
pub(crate) const REFERENCE: &str = "1/σ²";

/// A number to seven significant digits, or to all those before its point.
pub(crate) struct Short(pub f64);

impl Display for Short {
    fn fmt(&self, to: &mut Formatter) -> fmt::Result {
        let size = self.0.abs();
        let rounded: f64 = format!("{:.6e}", self.0).parse().unwrap_or(self.0);
        match size {
            0.0 => to.write_str("0"),
            1e-4..1e6 => write!(to, "{rounded}"),
            1e6..1e15 => write!(to, "{}", (self.0 * 10.0).round() / 10.0),
            _ => write!(to, "{rounded:e}"),
        }
    }
}

/// Numbers between commas. A long list is cut short.
pub(crate) struct List<'a>(pub &'a [f64]);

impl Display for List<'_> {
    fn fmt(&self, to: &mut Formatter) -> fmt::Result {
        const SHOWN: usize = 12;
        for (index, &value) in self.0.iter().take(SHOWN).enumerate() {
            write!(to, "{}{}", if index == 0 { "" } else { "," }, Short(value))?;
        }
        if self.0.len() > SHOWN { to.write_str(",…") } else { Ok(()) }
    }
}
