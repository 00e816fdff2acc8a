//! A built-in family inside its wrappers: how such a block is made, recognised, saved and read.

use std::any::{Any, TypeId};
use std::sync::Arc;

use bda_core::distribution::Mixture;
use bda_core::family::{Degrees, WithZeros};
use serde::de::Error as _;
use serde_json::{Value, json};

use super::Block;
use super::catalogue::{Entry, Shape};
use super::member::Member;
use crate::Result;

/// What can be put around a family.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wrapper {
    /// Its angles are in degrees.
    Degrees,
    /// Each state is a mixture of so many members.
    Components(usize),
    /// 0 has a probability of its own.
    Zeros,
}

/// The form of a block.
#[derive(Clone)]
pub struct Form {
    /// The family inside.
    pub entry: &'static Entry,
    /// The innermost first.
    pub wrappers: Vec<Wrapper>,
}

/// The type of a block of `F` inside some `wrappers`, as a Rust program would spell it.
pub(super) fn spelt_type<F: 'static>(wrappers: &[Wrapper]) -> Option<TypeId> {
    use Wrapper::{Components, Zeros};
    Some(match wrappers {
        [Wrapper::Degrees] => TypeId::of::<Vec<Degrees<F>>>(),
        [Wrapper::Degrees, Components(_)] => TypeId::of::<Vec<Mixture<Degrees<F>>>>(),
        [Components(_)] => TypeId::of::<Vec<Mixture<F>>>(),
        [Components(_), Zeros] => TypeId::of::<Vec<WithZeros<Mixture<F>>>>(),
        [Zeros] => TypeId::of::<Vec<WithZeros<F>>>(),
        _ => return None,
    })
}

impl Wrapper {
    /// The members inside each state of `block`, if this is its outermost wrapper.
    fn contents(self, block: &dyn Block) -> Option<Vec<&[Member]>> {
        use std::slice::from_ref;
        Some(match self {
            Self::Degrees => block
                .members::<Degrees<Member>>()?
                .iter()
                .map(|state| from_ref(state.in_degrees()))
                .collect(),
            Self::Components(_) => {
                block.members::<Mixture<Member>>()?.iter().map(Mixture::components).collect()
            }
            Self::Zeros => block
                .members::<WithZeros<Member>>()?
                .iter()
                .map(|state| from_ref(state.rest()))
                .collect(),
        })
    }
}

/// The outermost wrapper of a `block`, with the first member inside it.
pub(super) fn unwrapped(block: &dyn Block) -> Option<(Wrapper, &dyn Block)> {
    let inside = |wrapper: Wrapper| Some((wrapper, &*wrapper.contents(block)?.first()?.first()?.0));
    [Wrapper::Degrees, Wrapper::Components(0), Wrapper::Zeros].into_iter().find_map(inside)
}

impl Form {
    fn peeled(&self) -> Option<(Wrapper, Self)> {
        let (outer, inner) = self.wrappers.split_last()?;
        Some((*outer, Self { wrappers: inner.to_vec(), ..*self }))
    }

    /// One state of this `shape`, for a fit to start from.
    ///
    /// # Errors
    /// If the family cannot have that shape.
    pub fn placeholder(&self, shape: Shape) -> Result<Arc<dyn Block>> {
        let Some((outer, inner)) = self.peeled() else {
            return Ok((self.entry.placeholder)(shape)?);
        };
        let member = Member(inner.placeholder(shape)?);
        Ok(match outer {
            Wrapper::Degrees => Arc::new(vec![Degrees::new(member)?]),
            Wrapper::Components(count) => Arc::new(vec![Mixture::of_copies(member, count)?]),
            Wrapper::Zeros => Arc::new(vec![WithZeros::new(member, 0.25)?]),
        })
    }

    /// Whether `block` has this form, and can be saved as it is.
    pub fn holds(&self, block: &dyn Block) -> bool {
        let Some((outer, inner)) = self.peeled() else { return self.entry.holds(block) };
        outer
            .contents(block)
            .is_some_and(|states| states.concat().iter().all(|member| inner.holds(&*member.0)))
    }

    /// Whether `block` is this form as a Rust program spells it, such as `Vec<Mixture<Normal>>`.
    pub fn is_spelt_by(&self, block: &dyn Block) -> bool {
        (self.entry.spelt_type)(&self.wrappers) == Some((block as &dyn Any).type_id())
    }

    /// The list of states of a `block` that it [`holds`](Self::holds).
    ///
    /// # Errors
    /// If they cannot be serialised.
    pub fn write(&self, block: &dyn Block) -> serde_json::Result<Value> {
        let Some((outer, inner)) = self.peeled() else { return (self.entry.write)(block) };
        let state = |(state, members): (usize, &[Member])| {
            let parts = members.iter().map(|member| Ok(inner.write(&*member.0)?[0].take()));
            let mut parts = parts.collect::<serde_json::Result<Vec<_>>>()?;
            let parameters = block.parameters(state);
            if let Wrapper::Components(_) = outer {
                return Ok(json!({"weights": parameters[0].values, "components": parts}));
            }
            if outer == Wrapper::Zeros {
                parts[0]["zero_probability"] = parameters[parameters.len() - 1].values[0].into();
            }
            Ok(parts.remove(0))
        };
        outer.contents(block).unwrap_or_default().into_iter().enumerate().map(state).collect()
    }

    /// The block that has this list of `states`.
    ///
    /// # Errors
    /// If they are not valid members.
    pub fn read(&self, states: Value) -> serde_json::Result<Arc<dyn Block>> {
        let Some((outer, inner)) = self.peeled() else { return (self.entry.read)(states) };
        let members =
            |states: Value| Ok::<_, serde_json::Error>(Member::all_of(&*inner.read(states)?));
        let invalid = serde_json::Error::custom::<bda_core::Error>;
        let field = |name: &'static str| {
            let all: Vec<Value> = serde::Deserialize::deserialize(&states)?;
            let of_state = |state: Value| {
                state.get(name).cloned().ok_or_else(|| serde_json::Error::missing_field(name))
            };
            all.into_iter().map(of_state).collect::<serde_json::Result<Vec<_>>>()
        };
        Ok(match outer {
            Wrapper::Degrees => {
                let wrapped = members(states)?.into_iter().map(Degrees::new);
                Arc::new(wrapped.collect::<Result<Vec<_>, _>>().map_err(invalid)?)
            }
            Wrapper::Components(_) => {
                let mixture = |(weights, components): (Value, Value)| {
                    Mixture::new(serde_json::from_value::<Vec<f64>>(weights)?, members(components)?)
                        .map_err(invalid)
                };
                let all = field("weights")?.into_iter().zip(field("components")?);
                Arc::new(all.map(mixture).collect::<serde_json::Result<Vec<_>>>()?)
            }
            Wrapper::Zeros => {
                let probabilities: Vec<f64> =
                    serde_json::from_value(field("zero_probability")?.into())?;
                let wrapped = members(states)?
                    .into_iter()
                    .zip(probabilities)
                    .map(|(rest, p)| WithZeros::new(rest, p));
                Arc::new(wrapped.collect::<Result<Vec<_>, _>>().map_err(invalid)?)
            }
        })
    }
}
