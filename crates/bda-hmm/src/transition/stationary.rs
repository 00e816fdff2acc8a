//! The stationary distribution of a transition matrix.

use bda_core::IntoMatrix;
use bda_core::ensure;
use nalgebra::{DMatrix, DVector};

use super::{kind, require_transitions};
use crate::Result;

/// The distribution that `transitions` leaves unchanged. Each row must sum to 1.
///
/// States are eliminated one by one, with no subtraction (Grassmann, Taksar and Heyman's method),
/// so even a chain that hardly ever moves keeps all its digits.
///
/// # Errors
/// Unless it is a square matrix of such rows, or if the distribution is not unique because the chain
/// has more than one set of states that it never leaves.
pub fn stationary_distribution(transitions: impl IntoMatrix) -> Result<DVector<f64>> {
    equilibrium(&require_transitions(transitions)?)
}

/// The same for any square matrix of probabilities or rates. Its diagonal is not read.
pub(crate) fn equilibrium(transitions: &DMatrix<f64>) -> Result<DVector<f64>> {
    let mut moves = transitions.clone();
    let mut remaining: Vec<_> = (0..moves.nrows()).collect();
    let mut eliminated = Vec::new();
    while remaining.len() > 1 {
        let leaving = |from: usize| -> f64 {
            remaining.iter().filter(|&&to| to != from).map(|&to| moves[(from, to)]).sum()
        };
        let place = remaining.iter().rposition(|&state| leaving(state) >= 1e-300);
        ensure!(
            place.is_some(),
            "the stationary distribution is not unique: the chain has {} sets of states that it never leaves",
            remaining.len()
        );
        let rate = leaving(remaining[place.unwrap_or(0)]);
        let state = remaining.remove(place.unwrap_or(0));
        for &to in &remaining {
            let onward = moves[(state, to)] / rate;
            remaining.iter().for_each(|&from| moves[(from, to)] += moves[(from, state)] * onward);
        }
        eliminated.push((state, rate));
    }
    let mut shares = DVector::zeros(moves.nrows());
    shares[remaining[0]] = 1.0;
    for (state, rate) in eliminated.into_iter().rev() {
        shares[state] = shares.dot(&moves.column(state)) / rate;
        shares /= shares.sum();
    }
    Ok(shares)
}

/// The derivative of `by_shares` · π by each of the `intensities`, whose stationary distribution π is `shares`.
///
/// With G the generator, it is π(i) (w(j) − w(i)) for the move from i to j, where (c·1π − G) w = `by_shares`
/// for any c > 0.
pub(super) fn gradient(
    intensities: &DMatrix<f64>,
    shares: &DVector<f64>,
    by_shares: &DVector<f64>,
) -> DMatrix<f64> {
    let leaving = kind::leaving(intensities);
    let scale = leaving.max();
    let system = intensities.map_with_location(|from, to, rate| {
        scale * shares[to] + if from == to { leaving[from] } else { -rate }
    });
    let pull = system.lu().solve(by_shares).unwrap_or_else(|| DVector::zeros(shares.len()));
    intensities.map_with_location(|from, to, _| shares[from] * (pull[to] - pull[from]))
}

#[cfg(test)]
mod tests {
    use nalgebra::{dmatrix, dvector};

    use super::*;

    #[test]
    fn a_chain_that_hardly_moves_keeps_its_digits() {
        let shares = stationary_distribution([[1.0, 1e-200], [3e-200, 1.0]]).unwrap();
        assert!((shares - dvector![0.75, 0.25]).amax() < 1e-15);
    }

    #[test]
    fn transient_states_get_nothing() {
        let moves = dmatrix![0.0, 0.0, 1.0; 0.2, 0.5, 0.3; 1.0, 0.0, 0.0];
        assert_eq!(stationary_distribution(&moves).unwrap(), dvector![0.5, 0.0, 0.5]);
    }

    #[test]
    fn two_closed_sets_are_an_error() {
        let moves = dmatrix![1.0, 0.0, 0.0; 0.2, 0.5, 0.3; 0.0, 0.0, 1.0];
        assert!(stationary_distribution(&moves).unwrap_err().to_string().contains("not unique"));
    }
}
