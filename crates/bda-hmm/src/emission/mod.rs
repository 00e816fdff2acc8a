//! What each state emits.

mod block;
pub(crate) mod catalogue;
pub(crate) mod form;
mod gradient;
mod member;
mod prior;
mod product;
mod visibility;

use bda_core::Family;

pub use block::Block;
pub(crate) use block::Statistics;
pub(crate) use gradient::{BlockGradient, Nudge, nudge};
pub use prior::{BlockPrior, Pick};
pub use product::Product;
pub(crate) use product::write_sum;
pub(crate) use visibility::Visibility;

/// The distribution of a row in each state.
///
/// - `Vec<F>`, for any [`Family`] `F`, has one member per state.
/// - A tuple or an array of emissions is their product: each takes the next columns of the data,
///   and they are independent given the state.
/// - A [`Product`] is the same, put together at run time.
pub trait Emissions: Clone + Send + Sync + sealed::Blocks {}

impl<E: Clone + Send + Sync + sealed::Blocks> Emissions for E {}

/// Fitting works on a [`Product`], so that it is compiled once. This converts to and fro.
pub(crate) mod sealed {
    use super::Product;

    pub trait Blocks: Sized {
        fn append_to(&self, product: &mut Product);

        /// Emissions of the same types, from the blocks of `product` that begin at `next`.
        fn read_from(&self, product: &Product, next: &mut usize) -> Self;

        fn to_product(&self) -> Product {
            let mut product = Product::new();
            self.append_to(&mut product);
            product
        }
    }
}

impl<F: Family> sealed::Blocks for Vec<F> {
    fn append_to(&self, product: &mut Product) {
        product.push(self.clone());
    }

    fn read_from(&self, product: &Product, next: &mut usize) -> Self {
        *next += 1;
        product.block(*next - 1).expect("fitting keeps each block's family").to_vec()
    }
}

impl sealed::Blocks for Product {
    fn append_to(&self, product: &mut Product) {
        let first = product.blocks.len();
        let silent = self.visibility.silent.iter().map(|(block, state)| (first + block, *state));
        product.visibility.silent.extend(silent);
        product.visibility.announced.extend(&self.visibility.announced);
        product.blocks.extend_from_slice(&self.blocks);
    }

    fn read_from(&self, product: &Product, next: &mut usize) -> Self {
        let taken = *next..*next + self.blocks.len();
        *next = taken.end;
        let mut visibility = product.visibility.clone();
        visibility.silent.retain(|(block, _)| taken.contains(block));
        visibility.silent.iter_mut().for_each(|(block, _)| *block -= taken.start);
        Self { blocks: product.blocks[taken].to_vec(), visibility }
    }
}

impl<E: Emissions, const N: usize> sealed::Blocks for [E; N] {
    fn append_to(&self, product: &mut Product) {
        self.iter().for_each(|part| part.append_to(product));
    }

    fn read_from(&self, product: &Product, next: &mut usize) -> Self {
        self.each_ref().map(|part| part.read_from(product, next))
    }
}

macro_rules! tuple {
    ($($part:ident $index:tt),+) => {
        impl<$($part: Emissions),+> sealed::Blocks for ($($part,)+) {
            fn append_to(&self, product: &mut Product) {
                $(self.$index.append_to(product);)+
            }

            fn read_from(&self, product: &Product, next: &mut usize) -> Self {
                ($(self.$index.read_from(product, next),)+)
            }
        }
    };
}

tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);
