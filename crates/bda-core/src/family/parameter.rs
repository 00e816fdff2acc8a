//! How a model describes its parameters to code that knows nothing else about it.

/// One named number, vector or matrix of a model.
///
/// Counting free parameters, accelerating EM, standard errors and credible intervals are all
/// written once, on this description.
#[derive(Debug, Clone, PartialEq)]
pub struct Parameter {
    /// Its path in the serialised model, such as `sd` or `components.1.mean`.
    pub name: String,
    /// Its values, in the order in which they are serialised.
    pub values: Vec<f64>,
    /// Where the values may lie.
    pub domain: Domain,
}

/// The set that a [`Parameter`] ranges over.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Domain {
    /// Any numbers. `units` has a natural step for each, such as the sd for a mean, so that
    /// nothing depends on the units of the data.
    Real {
        /// One positive number per value.
        units: Vec<f64>,
    },
    /// Numbers that never fall from one to the next, such as the thresholds between ordered categories.
    Increasing,
    /// Angles in radians.
    Angle,
    /// Numbers above 0, such as scales and shapes.
    Positive,
    /// Numbers that may reach 0, such as a Poisson rate.
    NonNegative,
    /// Numbers from 0 to 1.
    Probability,
    /// Probabilities that sum to 1.
    Simplex,
    /// A whole symmetric positive definite matrix.
    Covariance,
    /// A whole matrix that is positive on its diagonal and 0 elsewhere.
    DiagonalCovariance,
    /// A whole matrix that is a positive multiple of the identity.
    SphericalCovariance,
}

impl Domain {
    /// Whether it is one of the sets of covariance matrices.
    #[doc(hidden)]
    pub fn is_covariance(&self) -> bool {
        matches!(self, Self::Covariance | Self::DiagonalCovariance | Self::SphericalCovariance)
    }
}

impl Parameter {
    /// A parameter with any number of values.
    pub fn new(name: impl Into<String>, values: impl Into<Vec<f64>>, domain: Domain) -> Self {
        Self { name: name.into(), values: values.into(), domain }
    }

    /// A single real number, whose natural step is `unit`.
    pub fn real(name: impl Into<String>, value: f64, unit: f64) -> Self {
        Self::new(name, [value], Domain::Real { units: vec![unit] })
    }

    /// A single positive number.
    pub fn positive(name: impl Into<String>, value: f64) -> Self {
        Self::new(name, [value], Domain::Positive)
    }

    /// The entry that `entry` repeats, which is itself unless the domain is of symmetric matrices.
    #[doc(hidden)]
    pub fn canonical(&self, entry: usize) -> usize {
        let side = self.values.len().isqrt().max(1);
        let (row, column) = (entry % side, entry / side);
        match self.domain {
            Domain::SphericalCovariance if row == column => 0,
            Domain::Covariance if row < column => row * side + column,
            _ => entry,
        }
    }

    /// Whether a fit can move `entry`. It cannot move a repeat, or what the model's structure makes 0.
    #[doc(hidden)]
    pub fn is_movable(&self, entry: usize) -> bool {
        let is_diagonal = entry.is_multiple_of(self.values.len().isqrt() + 1);
        self.canonical(entry) == entry
            && match &self.domain {
                Domain::Real { units } => units[entry] > 0.0,
                Domain::NonNegative | Domain::Probability | Domain::Simplex => {
                    self.values[entry] > 0.0
                }
                Domain::DiagonalCovariance | Domain::SphericalCovariance => is_diagonal,
                _ => true,
            }
    }

    /// Whether `entry` is a variance, on the diagonal of a covariance.
    #[doc(hidden)]
    pub fn is_variance(&self, entry: usize) -> bool {
        self.domain.is_covariance() && entry.is_multiple_of(self.values.len().isqrt() + 1)
    }

    /// The same parameter, as part of a larger model in which its owner has the path `owner`.
    #[must_use]
    pub fn within(self, owner: impl std::fmt::Display) -> Self {
        Self { name: format!("{owner}.{}", self.name), ..self }
    }
}
