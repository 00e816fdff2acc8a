//! Moves a distribution over contexts on by a step, exactly, without a table of all Kᴹ of them.
//!
//! Unseen contexts all behave alike until the symbols add up to a seen one. So all that matters of
//! the past is its longest suffix that begins a seen context, and those suffixes are the nodes of
//! the Aho-Corasick automaton of the seen contexts.

use foldhash::HashMap;

use super::table::Table;
use crate::Result;
use crate::error::ensure;

/// The most symbols that the seen contexts may hold between them, which bounds the nodes.
const MAX_NODES: usize = 1 << 24;

const ROOT: u32 = 0;

#[derive(Debug, Clone)]
struct Node {
    parent: u32,
    /// The node of its longest proper suffix.
    suffix: u32,
    /// Its last symbol.
    symbol: u32,
    /// The chance that the next symbol comes from the base distribution.
    to_base: f64,
}

#[derive(Debug, Clone)]
pub(super) struct Automaton {
    /// Shortest first. After the root comes a node for each symbol.
    nodes: Vec<Node>,
    children: HashMap<(u32, u32), u32>,
    /// The moves that were seen: from, to, and the chance that their counts give them.
    moves: Vec<(u32, u32, f64)>,
    base: Vec<f64>,
}

impl Automaton {
    pub(super) fn new(table: &Table) -> Result<Self> {
        ensure!(
            table.contexts.len() * table.order() <= MAX_NODES,
            "cannot look ahead in a chain whose contexts hold over {MAX_NODES} symbols"
        );
        let symbols = 0..table.n_symbols() as u32;
        let mut automaton = Self {
            nodes: vec![Node { parent: ROOT, suffix: ROOT, symbol: 0, to_base: 1.0 }],
            children: HashMap::default(),
            moves: Vec::new(),
            base: symbols.clone().map(|symbol| table.base(symbol)).collect(),
        };
        for symbol in symbols {
            automaton.grow(ROOT, symbol);
        }
        let mut ends = vec![ROOT; table.contexts.len()];
        for depth in 0..table.order() {
            for (end, seen) in ends.iter_mut().zip(&table.contexts) {
                *end = automaton.grow(*end, table.context(seen)[depth]);
            }
        }
        if table.order() == 0 {
            // The one context is empty, so its frequencies can stand as the base distribution.
            automaton.base = table.probabilities(&[]);
            return Ok(automaton);
        }
        for (&end, seen) in ends.iter().zip(&table.contexts) {
            let total = seen.total + table.prior_total;
            automaton.nodes[end as usize].to_base = table.prior_total / total;
            for (symbol, count) in table.successors(seen) {
                automaton.moves.push((end, automaton.follow(end, symbol), count / total));
            }
        }
        Ok(automaton)
    }

    /// The child of `parent` by `symbol`, made if it is new.
    fn grow(&mut self, parent: u32, symbol: u32) -> u32 {
        if let Some(&child) = self.children.get(&(parent, symbol)) {
            return child;
        }
        let suffix = self.nodes[parent as usize].suffix;
        let suffix = if parent == ROOT { ROOT } else { self.follow(suffix, symbol) };
        let child = self.nodes.len() as u32;
        self.nodes.push(Node { parent, suffix, symbol, to_base: 1.0 });
        self.children.insert((parent, symbol), child);
        child
    }

    fn follow(&self, mut node: u32, symbol: u32) -> u32 {
        loop {
            match self.children.get(&(node, symbol)) {
                Some(&child) => return child,
                None => node = self.nodes[node as usize].suffix,
            }
        }
    }

    pub(super) fn len(&self) -> usize {
        self.nodes.len()
    }

    /// The work in one [`step`](Self::step).
    pub(super) fn cost(&self) -> usize {
        self.nodes.len() + self.moves.len()
    }

    /// The distribution over nodes that gives each of these pasts its probability.
    pub(super) fn place<'a>(&self, pasts: impl IntoIterator<Item = (&'a [u32], f64)>) -> Vec<f64> {
        let mut masses = vec![0.0; self.len()];
        for (past, mass) in pasts {
            masses[past.iter().fold(ROOT, |node, &symbol| self.follow(node, symbol)) as usize] +=
                mass;
        }
        masses
    }

    /// The distribution over nodes, one row later.
    pub(super) fn step(&self, masses: &[f64]) -> Vec<f64> {
        // A draw from the base goes to a child of the longest suffix that has such a child. So a
        // node gets the draws of all that end in its parent, less those that longer nodes take.
        let mut draws: Vec<_> =
            self.nodes.iter().zip(masses).map(|(n, mass)| n.to_base * mass).collect();
        for (index, node) in self.nodes.iter().enumerate().skip(1).rev() {
            draws[node.suffix as usize] += draws[index];
        }
        let mut next = vec![0.0; self.len()];
        for (index, node) in self.nodes.iter().enumerate().skip(1).rev() {
            let offered = draws[node.parent as usize];
            next[index] = (offered + next[index]).max(0.0) * self.base[node.symbol as usize];
            next[node.suffix as usize] -= offered;
        }
        next[ROOT as usize] = 0.0;
        for &(from, to, chance) in &self.moves {
            next[to as usize] += masses[from as usize] * chance;
        }
        next
    }

    /// The distribution of the last symbol.
    pub(super) fn last_symbols(&self, masses: &[f64]) -> Vec<f64> {
        let mut probabilities = vec![0.0; self.base.len()];
        for (node, mass) in self.nodes.iter().zip(masses) {
            probabilities[node.symbol as usize] += mass;
        }
        probabilities
    }

    /// Conditions on the last symbol. If that was impossible, all that is known is the symbol.
    pub(super) fn condition(&self, masses: &mut Vec<f64>, symbol: u32) {
        let total = self.last_symbols(masses)[symbol as usize];
        if total == 0.0 {
            *masses = self.place([(&[symbol][..], 1.0)]);
            return;
        }
        for (node, mass) in self.nodes.iter().zip(masses) {
            *mass = if node.symbol == symbol { *mass / total } else { 0.0 };
        }
    }
}
