//! What an M-step over several states must respect.

/// The limits on [`Family::maximize_states`](super::Family::maximize_states).
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Constraints {
    /// For each column, the smallest spread that a state may have, in the data's units. The
    /// likelihood is unbounded without it. Empty means no floor.
    pub floors: Vec<f64>,
    /// Parameters that keep their present value, as a name and a state.
    pub held: Vec<(String, usize)>,
    /// The parameter, if any, that has one value in all states, such as `sd` or `covariance`.
    pub shared: Option<String>,
}

impl Constraints {
    /// The smallest spread allowed in `column`.
    pub fn floor(&self, column: usize) -> f64 {
        self.floors.get(column).copied().unwrap_or(0.0)
    }

    /// Whether the parameter `name` of `state` keeps its present value.
    pub fn holds(&self, name: &str, state: usize) -> bool {
        self.held.iter().any(|(held, of)| held == name && *of == state)
    }

    /// Whether the parameter `name` has one value in all states.
    pub fn shares(&self, name: &str) -> bool {
        self.shared.as_deref() == Some(name)
    }
}
