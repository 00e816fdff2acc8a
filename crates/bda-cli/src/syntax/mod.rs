//! The small languages of the command line, parsed into plain data. Each type implements
//! `FromStr`, so clap reports a fault in one as bad usage.

mod call;
mod column;
mod distribution;
mod sizes;
#[cfg(test)]
mod tests;

pub(crate) use call::Call;
pub(crate) use column::ColumnSpec;
pub(crate) use distribution::DistributionSpec;
pub(crate) use sizes::sizes;

/// Whether a spreadsheet would take `text` for a formula.
pub(crate) fn is_formula(text: &str) -> bool {
    text.len() > 1 && text.starts_with(['=', '+', '-', '@', '\t', '\r']) && !is_number(text)
}

fn is_number(text: &str) -> bool {
    text.parse().is_ok_and(f64::is_finite)
}
