//! The M-step of a chain that starts from its own stationary distribution.

use nalgebra::DMatrix;

use super::normalised;
use crate::{Chain, ExpectedCounts, Result};

const ROUNDS: usize = 20;
const HALVINGS: usize = 8;

/// Raises Σ moves · ln A + Σ starts · ln π(A), which has no maximum in closed form.
pub(super) fn maximize(chain: &Chain, counts: &ExpectedCounts, held: &[bool]) -> Result<Chain> {
    let objective = |chain: &Chain| -> f64 {
        let terms = counts
            .moves
            .iter()
            .zip(chain.transitions())
            .chain(counts.starts.iter().zip(chain.initial()));
        terms.filter(|(count, _)| **count > 0.0).map(|(count, p)| count * p.ln()).sum()
    };
    let (mut best, mut value) = (chain.clone(), objective(chain));
    for _ in 0..ROUNDS {
        let Some(mut proposal) = proposal(&best, counts, held) else { break };
        let raised = (0..HALVINGS).find_map(|_| {
            let tried = crate::stationary_distribution(&proposal)
                .ok()
                .map(|start| best.with_probabilities(start, proposal.clone()));
            proposal = (&proposal + best.transitions()) / 2.0;
            tried.map(|tried| (objective(&tried), tried)).filter(|(raised, _)| *raised >= value)
        });
        let Some((raised, better)) = raised else { break };
        let gain = raised - value;
        (best, value) = (better, raised);
        if gain < 1e-10 {
            break;
        }
    }
    Ok(best)
}

/// The usual update, with the starts' pull on each move added to its count.
///
/// With Z = (I − A + 1π)⁻¹, the derivative of Σ starts · ln π by A(i, j) is π(i) (Z · starts/π)(j).
/// A constant may be added to a row's derivatives, and one is chosen that leaves none negative.
fn proposal(chain: &Chain, counts: &ExpectedCounts, held: &[bool]) -> Option<DMatrix<f64>> {
    let (moves, start) = (chain.transitions(), chain.initial());
    let system = moves.map_with_location(|from, to, p| f64::from(from == to) - p + start[to]);
    let ratios = counts.starts.zip_map(start, |count, p| if p > 0.0 { count / p } else { 0.0 });
    let pull = system.lu().solve(&ratios)?;
    let least = pull.min();
    let weights = counts.moves.map_with_location(|from, to, count| {
        count + moves[(from, to)] * start[from] * (pull[to] - least)
    });
    Some(normalised(&weights, chain, held))
}
