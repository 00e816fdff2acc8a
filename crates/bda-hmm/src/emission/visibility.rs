//! What a row's being there says of its state. The dead give no readings, and a death is never
//! left unrecorded.

/// The states that only some kinds of row can be in.
#[derive(Debug, Clone, Default, PartialEq)]
#[doc(hidden)]
pub struct Visibility {
    /// Each block and state for which there is no distribution. No row that has a value of that
    /// block is in that state, whose parameters in the block are only placeholders.
    #[doc(hidden)]
    pub silent: Vec<(usize, usize)>,
    /// The states that a row with any value is in only if its label says so.
    #[doc(hidden)]
    pub announced: Vec<usize>,
}

impl Visibility {
    #[doc(hidden)]
    pub fn is_silent(&self, block: usize, state: usize) -> bool {
        self.silent.contains(&(block, state))
    }

    /// Whether the values of a row cannot show that it is in `state`, so that it takes a label.
    #[doc(hidden)]
    pub fn needs_label(&self, state: usize) -> bool {
        self.announced.contains(&state) || self.silent.iter().any(|pair| pair.1 == state)
    }

    /// That of emissions whose state k is a copy of state `states[k]` of these.
    pub(super) fn select(&self, states: &[usize]) -> Self {
        let copies = |of: usize| (0..states.len()).filter(move |&copy| states[copy] == of);
        let in_block =
            |&(block, state): &(usize, usize)| copies(state).map(move |copy| (block, copy));
        Self {
            silent: self.silent.iter().flat_map(in_block).collect(),
            announced: self.announced.iter().flat_map(|&state| copies(state)).collect(),
        }
    }
}
