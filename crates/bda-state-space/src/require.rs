//! The limits, and the checks on parameters and data.

use bda_core::Rows;
use bda_core::ensure;
use bda_core::report::quoted;
use nalgebra::{DMatrix, DVector};

use super::covariances::square_root;
use super::model::StateSpace;
use crate::{Error, Result};

/// The most dimensions that a state may have.
pub const MAX_DIMENSIONS: usize = 64;

/// The most columns that a row may have.
pub const MAX_COLUMNS: usize = 128;

/// The most numbers that one simulation or forecast may return.
const MAX_OUTPUT: usize = 1 << 28;

pub(super) fn sizes(dimensions: usize, width: usize) -> Result<()> {
    ensure!(
        (1..=MAX_COLUMNS).contains(&width),
        "a state-space model has 1 to {MAX_COLUMNS} columns, not {width}"
    );
    ensure!(
        (1..=MAX_DIMENSIONS).contains(&dimensions),
        "a state has 1 to {MAX_DIMENSIONS} dimensions, not {dimensions}"
    );
    Ok(())
}

/// Requires `width` columns, of values that are finite or missing.
pub(super) fn values(rows: Rows, width: usize) -> Result<()> {
    Error::require_width(width, rows.width())?;
    Ok((0..width).try_for_each(|column| rows.require(column, "finite", f64::is_finite))?)
}

/// Requires the model's columns and its inputs. Controls may not be missing.
pub(super) fn rows(rows: Rows, model: &StateSpace) -> Result<()> {
    values(rows, model.width() + model.inputs())?;
    present(rows, model.width() + model.predictors())
}

/// Requires rows that give all of the model's inputs.
pub(super) fn inputs(future: Rows, model: &StateSpace) -> Result<()> {
    values(future, model.width() + model.inputs())?;
    present(future, model.width())
}

/// Requires that no value is missing from column `first` on.
fn present(rows: Rows, first: usize) -> Result<()> {
    for column in first..rows.width() {
        if let Some(row) = rows.column(column).iter().position(|value| value.is_nan()) {
            return Err(
                bda_core::Error::Value { row, column, value: f64::NAN, expected: "given" }.into()
            );
        }
    }
    Ok(())
}

pub(super) fn no_inputs(model: &StateSpace, task: &str) -> Result<()> {
    ensure!(
        model.inputs() == 0,
        "the model is conditional on other columns, so {task} needs their values"
    );
    Ok(())
}

/// The place of a parameter's name among all of them.
pub(super) fn among(name: &str, names: &[impl AsRef<str>]) -> Result<usize> {
    let names: Vec<_> = names.iter().map(AsRef::as_ref).collect();
    names.iter().position(|&each| each == name).ok_or_else(|| {
        Error::Specification(format!(
            "there is no parameter {} among {}",
            quoted(name),
            names.join(", ")
        ))
    })
}

/// Refuses to make more rows, of so many numbers each, than can be held.
pub(super) fn room(rows: usize, numbers: usize) -> Result<()> {
    let limit = MAX_OUTPUT / numbers;
    ensure!(rows <= limit, "{rows} rows are too many: the limit for this model is {limit}");
    Ok(())
}

pub(super) fn vector(name: &str, vector: &DVector<f64>, len: usize) -> Result<()> {
    ensure!(vector.len() == len, "{name} has {} values, but must have {len}", vector.len());
    finite(name, vector.as_slice())
}

pub(super) fn matrix(name: &str, matrix: &DMatrix<f64>, shape: (usize, usize)) -> Result<()> {
    let ((rows, columns), (height, width)) = (matrix.shape(), shape);
    ensure!(
        matrix.shape() == shape,
        "{name} is {rows} × {columns}, but must be {height} × {width}"
    );
    finite(name, matrix.as_slice())
}

fn finite(name: &str, values: &[f64]) -> Result<()> {
    for value in values {
        ensure!(value.is_finite(), "{name} holds {value}, but must be finite");
    }
    Ok(())
}

/// Checks a covariance, and makes it exactly symmetric.
pub(super) fn covariance(name: &str, mut given: DMatrix<f64>, size: usize) -> Result<DMatrix<f64>> {
    matrix(name, &given, (size, size))?;
    let least = given.diagonal().min();
    ensure!(least >= 0.0, "{name} has a variance of {least}, but must have none below 0");
    let sds = given.diagonal().map(f64::sqrt);
    let allowed = &sds * sds.transpose() * 1e-8;
    ensure!((&given - given.transpose()).abs() <= allowed, "{name} is not symmetric");
    given.fill_upper_triangle_with_lower_triangle();
    // The factors have no negative part, so they give back only a matrix that has none.
    let root = square_root(&given);
    let lost = (&root * root.transpose() - &given).abs();
    ensure!(lost <= allowed, "{name} is not positive semi-definite");
    Ok(given)
}

/// Requires a finite log-density of `row`.
pub(super) fn possible(ln_density: f64, row: usize) -> Result<()> {
    match ln_density {
        f64::NEG_INFINITY => Err(Error::Impossible { row }),
        _ if ln_density.is_finite() => Ok(()),
        _ => Err(Error::UndefinedDensity { row }),
    }
}
