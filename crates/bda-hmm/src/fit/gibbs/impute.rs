//! Drawing the missing part of a multivariate row, which has no conjugate update as it stands.

use bda_core::distribution::MultivariateNormal;
use bda_core::family::MultivariateRegression;
use bda_core::{Family, Rows, SeededRng};
use nalgebra::{DMatrix, DVector};

use crate::emission::Product;

/// A copy of `rows` in which partly missing normal rows are completed, or `None` if there are none.
pub(super) fn completed(
    emissions: &Product,
    rows: Rows,
    states: &[u32],
    rng: &mut SeededRng,
) -> Option<DMatrix<f64>> {
    let mut copy = None;
    for (block, columns) in emissions.layout() {
        let normals = block.members::<MultivariateNormal>();
        let regressions = block.members::<MultivariateRegression>();
        let responses = columns.start..columns.start + block.responses();
        if normals.is_none() && regressions.is_none()
            || !responses
                .clone()
                .any(|column| rows.column(column).iter().fold(false, |any, x| any | x.is_nan()))
        {
            continue;
        }
        let copy = copy.get_or_insert_with(|| rows.as_matrix().into_owned());
        for (row, &state) in states.iter().enumerate() {
            let mut values =
                DVector::from_iterator(responses.len(), rows.columns(responses.clone()).row(row));
            if let Some(normals) = normals {
                complete(&normals[state as usize], &mut values, rng);
            } else if let Some(member) = regressions.map(|all| &all[state as usize]) {
                let centre = member
                    .predict(&Vec::from_iter(rows.columns(responses.end..columns.end).row(row)));
                let mut residuals = &values - &centre;
                complete(member.noise(), &mut residuals, rng);
                values.zip_apply(&(centre + residuals), |value, drawn| {
                    *value = if value.is_nan() { drawn } else { *value }
                });
            }
            copy.view_mut((row, responses.start), (1, responses.len())).tr_copy_from(&values);
        }
    }
    copy
}

/// Draws a whole row, and moves it by its regression on what was observed (Matheron's rule).
fn complete(normal: &MultivariateNormal, values: &mut DVector<f64>, rng: &mut SeededRng) {
    let seen: Vec<_> = (0..values.len()).filter(|&column| !values[column].is_nan()).collect();
    if seen.is_empty() || seen.len() == values.len() {
        return;
    }
    let with_seen = normal.covariance().select_columns(&seen);
    let Some(among_seen) = with_seen.select_rows(&seen).cholesky() else { return };
    let mut drawn = values.clone();
    normal.draw_row(rng, drawn.as_mut_slice());
    drawn += with_seen * among_seen.solve(&(&*values - &drawn).select_rows(&seen));
    values.zip_apply(&drawn, |value, drawn| *value = if value.is_nan() { drawn } else { *value });
}
