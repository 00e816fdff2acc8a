//! A distribution over single numbers.

use std::sync::Arc;

use bda_core::summary::{central_interval, highest_density_region};
use bda_core::{SeededRng, Univariate, rand::SeedableRng};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::data::{room_for, value_error};
use crate::threads::run;

#[pyclass(frozen, module = "bda._native")]
pub(crate) struct Distribution(pub(crate) Arc<dyn Univariate>);

#[pymethods]
impl Distribution {
    /// The `function` of that name at each of `points`.
    fn at<'py>(
        &self,
        py: Python<'py>,
        function: &str,
        points: PyReadonlyArray1<f64>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let function: fn(&dyn Univariate, f64) -> f64 = match function {
            "ln_pdf" => |of, x| of.ln_pdf(x),
            "cdf" => |of, x| of.cdf(x),
            "sf" => |of, x| of.sf(x),
            "quantile" => |of, p| of.quantile(p),
            other => return Err(value_error(format!("there is no function {other}"))),
        };
        let points = points.as_array();
        let values: Vec<_> =
            run(py, points.len(), || Ok(points.iter().map(|&x| function(&*self.0, x)).collect()))?;
        Ok(values.into_pyarray(py))
    }

    fn moments(&self, py: Python) -> PyResult<(Option<f64>, Option<f64>)> {
        run(py, 0, || Ok((self.0.mean(), self.0.sd())))
    }

    fn central(&self, py: Python, level: f64) -> PyResult<[f64; 2]> {
        run(py, 0, || central_interval(&self.0, level).map_err(value_error))
    }

    fn hdi(&self, py: Python, level: f64) -> PyResult<Vec<[f64; 2]>> {
        run(py, 0, || highest_density_region(&self.0, level).map_err(value_error))
    }

    fn sample<'py>(
        &self,
        py: Python<'py>,
        size: usize,
        seed: u64,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let (mut draws, mut rng) = (room_for(size, 1)?, SeededRng::seed_from_u64(seed));
        run(py, size, || {
            draws.resize_with(size, || self.0.draw(&mut rng));
            Ok(())
        })?;
        Ok(draws.into_pyarray(py))
    }
}
