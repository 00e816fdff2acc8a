//! Numbering the states to match another numbering.

use nalgebra::DMatrix;

/// For each row of `agreement`, a column of its own, such that their entries have a large sum.
///
/// It takes the largest entries first, and then swaps pairs while that helps. That is exact
/// whenever the two numberings mostly agree, and when they do not, no answer means much.
pub(super) fn best_order(agreement: &DMatrix<f64>) -> Vec<usize> {
    let states = agreement.nrows();
    let mut entries: Vec<_> = (0..states * states).collect();
    entries.sort_by(|&a, &b| agreement[b].total_cmp(&agreement[a]));
    let (mut order, mut taken) = (vec![states; states], vec![false; states]);
    for (row, column) in entries.into_iter().map(|entry| (entry % states, entry / states)) {
        if order[row] == states && !taken[column] {
            (order[row], taken[column]) = (column, true);
        }
    }
    let sum =
        |order: &[usize], a: usize, b: usize| agreement[(a, order[a])] + agreement[(b, order[b])];
    let swapped =
        |order: &[usize], a: usize, b: usize| agreement[(a, order[b])] + agreement[(b, order[a])];
    let pairs = || (0..states).flat_map(|a| (0..a).map(move |b| (a, b)));
    while let Some((a, b)) =
        pairs().find(|&(a, b)| swapped(&order, a, b) > sum(&order, a, b) + 1e-9)
    {
        order.swap(a, b);
    }
    order
}

/// A numbering of the states under which few of their `moves` are between states that `allowed`
/// joins with a 0. It swaps pairs while that helps.
pub(super) fn order_within(moves: &DMatrix<f64>, allowed: &DMatrix<f64>) -> Vec<usize> {
    let states = moves.nrows();
    let mut order: Vec<_> = (0..states).collect();
    let ruled_out = |order: &[usize], pair: [usize; 2]| -> f64 {
        let among = (0..states).flat_map(|k| pair.map(|own| [(own, k), (k, own)])).flatten();
        among
            .filter(|&at| allowed[at] == 0.0)
            .map(|(from, to)| moves[(order[from], order[to])])
            .sum()
    };
    for pair in (0..3).flat_map(|_| 0..states).flat_map(|a| (0..a).map(move |b| [a, b])) {
        let before = ruled_out(&order, pair);
        order.swap(pair[0], pair[1]);
        if ruled_out(&order, pair) >= before {
            order.swap(pair[0], pair[1]);
        }
    }
    order
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_greedy_first_choice_is_undone() {
        let agreement = nalgebra::dmatrix![0.0, 10.0, 9.0; 0.0, 9.0, 1.0; 5.0, 0.0, 0.0];
        assert_eq!(super::best_order(&agreement), [2, 1, 0]);
    }
}
