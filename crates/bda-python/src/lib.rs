//! The native half of the `bda` package for Python. It converts and forwards, and holds no statistics.
//!
//! `python/bda` hands over a user's columns as a [`frame::Frame`], and their options as JSON. [`model`],
//! [`exact`] and [`estimator`] pass those to the libraries, on the [`threads`] of this process.

mod data;
mod distribution;
mod estimator;
mod exact;
mod frame;
mod model;
mod threads;

use pyo3::prelude::*;

#[pymodule(name = "_native")]
fn native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<frame::Data>()?;
    module.add_class::<distribution::Distribution>()?;
    module.add_class::<estimator::Emissions>()?;
    module.add_class::<estimator::Hmm>()?;
    module.add_class::<exact::Family>()?;
    module.add_class::<exact::Groups>()?;
    module.add_class::<model::Filter>()?;
    module.add_class::<model::Model>()?;
    module.add_class::<model::Specification>()?;
    module.add_class::<frame::Frame>()?;
    module.add_function(wrap_pyfunction!(estimator::stationary, module)?)
}
