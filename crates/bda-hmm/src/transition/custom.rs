//! Moves that the user's own code makes from its own parameters.

use std::fmt::Debug;
use std::sync::{Arc, OnceLock};

use bda_core::family::Parameter;
use bda_core::parameters::values_of;
use bda_core::special::x_over_y;
use nalgebra::{DMatrix, DVector};

use super::chain::{require_rows, require_start};
use super::kind::{Kind, Transitions};
use super::predictor::Patterns;
use super::{Chain, ChainFields, ExpectedCounts, Sums};
use crate::emission::nudge;
use crate::engine::{Moves, RowMatrices, Smoothed, Steps, Trellis};
use crate::{Error, Result};

/// Transitions of your own: a matrix that is a function of some parameters, and perhaps of the row.
///
/// That is all that a fit needs, with its standard errors, holds, priors, stays and stationary start.
/// `examples/own_moves.rs` has a whole one.
pub trait MoveModel: Debug + Clone + Send + Sync + 'static {
    /// The probability of each move, from row to column, into a row with these `predictors`. Which
    /// entries are 0 must not depend on those, or on the parameters.
    fn matrix(&self, predictors: &[f64]) -> DMatrix<f64>;

    /// A typical value of each predictor. They are the columns after the emissions'. By default there are none.
    fn centres(&self) -> Vec<f64> {
        Vec::new()
    }

    /// Its parameters. The path of each in a model is `moves.NAME`.
    fn parameters(&self) -> Vec<Parameter>;

    /// The moves whose parameters have these `values`, end to end.
    ///
    /// # Errors
    /// If they are outside its domain.
    fn with_parameters(&self, values: &[f64]) -> Result<Self>;
}

impl Chain {
    /// A chain with `moves` of your own. It cannot be saved.
    ///
    /// # Errors
    /// Unless `initial`, and each row of the matrix at the centres, are probabilities of one size that sum to 1.
    pub fn from_moves(initial: impl AsRef<[f64]>, moves: impl MoveModel) -> Result<Self> {
        let moves = Custom::new(moves)?;
        require_start(initial.as_ref(), "transitions", &moves.matrix)?;
        Ok(Self::of(initial.as_ref(), moves))
    }

    /// Its moves, if they are of your type `M`.
    pub fn moves<M: MoveModel>(&self) -> Option<&M> {
        self.kind::<Custom<M>>().map(|custom| &custom.model)
    }
}

/// The E-step's one table is the gradient, by central differences of the matrices.
#[derive(Debug)]
struct Custom<M> {
    model: M,
    centres: Vec<f64>,
    matrix: Arc<DMatrix<f64>>,
    /// One for each value that can move.
    nudged: OnceLock<Vec<Option<Nudged<M>>>>,
}

/// The model with one value a little higher and a little lower, and the distance between the two.
type Nudged<M> = ([M; 2], f64);

impl<M: MoveModel> Custom<M> {
    fn new(model: M) -> Result<Self> {
        let centres = model.centres();
        let matrix = model.matrix(&centres);
        require_rows("transitions", &matrix)?;
        Ok(Self { model, centres, matrix: matrix.into(), nudged: OnceLock::new() })
    }

    fn nudged(&self) -> &[Option<Nudged<M>>] {
        self.nudged.get_or_init(|| {
            let parameters = self.model.parameters();
            let moved = |index: usize, entry: usize, sign: f64| {
                let mut moved = parameters.clone();
                let distance = nudge(&parameters[index], entry, sign, &mut moved[index].values);
                Some((self.model.with_parameters(&values_of(&moved)).ok()?, distance))
            };
            let either_way = |(index, entry)| {
                let (up, rise) = moved(index, entry, 1.0)?;
                let (down, fall) = moved(index, entry, -1.0)?;
                (rise > fall).then_some(([up, down], rise - fall))
            };
            let entries = parameters
                .iter()
                .enumerate()
                .flat_map(|(index, each)| (0..each.values.len()).map(move |entry| (index, entry)));
            entries.map(either_way).collect()
        })
    }

    /// The derivative by each value, from that by each entry of the matrix at these `predictors`.
    fn chain_rule(&self, by_entries: &DMatrix<f64>, predictors: &[f64]) -> DVector<f64> {
        let slope = |([up, down], distance): &Nudged<M>| {
            (up.matrix(predictors) - down.matrix(predictors)).dot(by_entries) / distance
        };
        DVector::from_vec(
            self.nudged().iter().map(|each| each.as_ref().map_or(0.0, slope)).collect(),
        )
    }

    fn add_gradient(&self, moves: &DMatrix<f64>, predictors: &[f64], sums: &mut Sums) {
        let by_entries = moves.zip_map(&self.model.matrix(predictors), x_over_y);
        *sums.at(0, self.nudged().len(), 1) += self.chain_rule(&by_entries, predictors);
    }
}

impl<M: MoveModel> RowMatrices for Custom<M> {
    fn columns(&self) -> usize {
        self.centres.len()
    }

    fn write(&self, steps: Steps, in_logs: bool, out: &mut [f64]) {
        let states = self.matrix.nrows();
        let Patterns { distinct, places } = Patterns::of(steps.predictors(), &self.centres);
        let matrices =
            Vec::from_iter(distinct.iter().map(|predictors| self.model.matrix(predictors)));
        for (entry, column) in out.chunks_exact_mut(steps.len()).enumerate() {
            for (weight, &place) in column.iter_mut().zip(&places) {
                let p = matrices[place]
                    .get((entry / states, entry % states))
                    .copied()
                    .unwrap_or(f64::NAN);
                *weight = if in_logs { p.ln() } else { p };
            }
        }
    }
}

impl<M: MoveModel> Transitions for Custom<M> {
    fn description(&self) -> &'static str {
        "a chain with moves of your own"
    }

    fn matrix(&self) -> &DMatrix<f64> {
        &self.matrix
    }

    fn trellis(self: Arc<Self>, initial: &[f64]) -> Trellis {
        let moves = if self.centres.is_empty() {
            Moves::Matrix(self.matrix.clone())
        } else {
            Moves::ByRow(self)
        };
        Trellis::new(initial, moves)
    }

    fn write(&self, _: &mut ChainFields) -> Result<()> {
        Err(Error::Invalid(format!("{} cannot be saved", self.description())))
    }

    /// They belong to no one state.
    fn parameters(&self, _: &[f64]) -> Vec<(usize, Parameter)> {
        self.model
            .parameters()
            .into_iter()
            .map(|each| (self.matrix.nrows(), each.within("moves")))
            .collect()
    }

    fn with_values(&self, values: &mut &[f64]) -> Result<Option<Kind>> {
        let count = values_of(&self.model.parameters()).len();
        let model = self.model.with_parameters(values.split_off(..count).unwrap_or_default())?;
        Ok(Some(Arc::new(Self::new(model)?)))
    }

    fn reordered(&self, _: &[usize]) -> Kind {
        let Self { model, centres, matrix, .. } = self;
        Arc::new(Self {
            model: model.clone(),
            centres: centres.clone(),
            matrix: matrix.clone(),
            nudged: OnceLock::new(),
        })
    }

    fn accumulate(&self, chunk: &Smoothed, counts: &mut ExpectedCounts, sums: &mut Sums) {
        if self.centres.is_empty() || !sums.is_for_gradient {
            return chunk.add_moves(&mut counts.moves);
        }
        let states = self.matrix.nrows();
        let Patterns { distinct, places } = Patterns::of(chunk.steps().predictors(), &self.centres);
        let mut moves = vec![DMatrix::zeros(states, states); distinct.len()];
        let mut columns = vec![0.0; states * places.len()];
        for from in 0..states {
            chunk.fill_moves(from, &mut columns, &mut counts.moves);
            for (to, column) in columns
                .chunks_exact(places.len())
                .enumerate()
                .filter(|(to, _)| self.matrix[(from, *to)] > 0.0)
            {
                column
                    .iter()
                    .zip(&places)
                    .for_each(|(count, &place)| moves[place][(from, to)] += count);
            }
        }
        moves
            .iter()
            .zip(&distinct)
            .for_each(|(moves, predictors)| self.add_gradient(moves, predictors, sums));
    }

    fn accumulate_at_centres(
        &self,
        moves: &DMatrix<f64>,
        counts: &mut ExpectedCounts,
        sums: &mut Sums,
    ) {
        counts.moves += moves;
        if sums.is_for_gradient {
            self.add_gradient(moves, &self.centres, sums);
        }
    }

    fn has_step(&self) -> bool {
        false
    }

    fn gradient(&self, counts: &ExpectedCounts, sums: &Sums) -> Vec<f64> {
        match sums.tables.first().filter(|_| !self.centres.is_empty()) {
            Some(gradient) => gradient.as_slice().to_vec(),
            None => self.pull_back(&counts.moves.zip_map(&*self.matrix, x_over_y)),
        }
    }

    fn pull_back(&self, by_intensities: &DMatrix<f64>) -> Vec<f64> {
        self.chain_rule(by_intensities, &self.centres).data.into()
    }

    fn by_row(&self) -> Option<&dyn RowMatrices> {
        (!self.centres.is_empty()).then_some(self)
    }

    fn numbers_states(&self) -> bool {
        true
    }
}
