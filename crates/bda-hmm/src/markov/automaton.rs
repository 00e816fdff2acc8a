//! Moves a distribution over contexts on by a step, exactly, without a table of all Kᴹ of them.
//!
//! Unseen contexts all behave alike until the symbols add up to a seen one. So all that matters of
//! the past is its longest suffix that begins a seen context, and those suffixes are the nodes of
//! the Aho-Corasick automaton of the seen contexts.

use std::ops::Range;

use bda_core::ensure;
use foldhash::HashMap;
use nalgebra::DMatrix;

use super::table::{Row, Table};
use crate::Result;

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
    /// The node of each context that was seen and then each absorbed node, with the moves from it.
    contexts: Vec<(u32, Range<usize>)>,
    /// The moves that were seen: where to, and the chance that their counts give them.
    moves: Vec<(u32, f64)>,
    base: Vec<f64>,
}

impl Automaton {
    pub(super) fn new(table: &Table) -> Result<Self> {
        let counts = &table.counts;
        ensure!(
            counts.len() * table.order() <= MAX_NODES,
            "cannot look ahead in a chain whose contexts hold over {MAX_NODES} symbols"
        );
        let node = |symbol| Node { parent: ROOT, suffix: ROOT, symbol, to_base: 1.0 };
        let mut automaton = Self {
            nodes: std::iter::once(0).chain(0..table.n_symbols() as u32).map(node).collect(),
            children: HashMap::default(),
            contexts: Vec::new(),
            moves: Vec::new(),
            base: table.probabilities(Row::Unseen),
        };
        let mut ends = vec![ROOT; counts.len()];
        for depth in 0..table.order() {
            // Contexts are sorted, so those that begin alike come together.
            let mut latest = None;
            for (context, end) in ends.iter_mut().enumerate() {
                let edge = (*end, counts.symbol(context, depth));
                latest.take_if(|(known, _)| *known != edge);
                *end = latest.get_or_insert_with(|| (edge, automaton.grow(edge.0, edge.1))).1;
            }
        }
        if table.order() == 0 {
            // The one context is empty, so its frequencies can stand as the base distribution.
            automaton.base = table.probabilities(table.row(&[]));
            return Ok(automaton);
        }
        for (context, &end) in ends.iter().enumerate() {
            let (weight, first) = (table.weight(context), automaton.moves.len());
            automaton.nodes[end as usize].to_base = table.prior_total / weight;
            for (symbol, count) in
                counts.successors(context).filter(|_| table.row_at(context) == Row::Seen(context))
            {
                automaton.moves.push((automaton.follow(end, symbol), count / weight));
            }
            automaton.contexts.push((end, first..automaton.moves.len()));
        }
        for node in 1..automaton.len() as u32 {
            let Node { symbol, ref mut to_base, .. } = automaton.nodes[node as usize];
            if table.absorbing.binary_search(&symbol).is_ok() {
                *to_base = 0.0;
                automaton.contexts.push((node, automaton.moves.len()..automaton.moves.len() + 1));
                automaton.moves.push((automaton.follow(node, symbol), 1.0));
            }
        }
        Ok(automaton)
    }

    /// Adds the child of `parent` by `symbol`. The root has all of its own already.
    fn grow(&mut self, parent: u32, symbol: u32) -> u32 {
        if parent == ROOT {
            return self.follow(ROOT, symbol);
        }
        let suffix = self.follow(self.nodes[parent as usize].suffix, symbol);
        let child = self.nodes.len() as u32;
        self.nodes.push(Node { parent, suffix, symbol, to_base: 1.0 });
        self.children.insert((parent, symbol), child);
        child
    }

    fn follow(&self, mut node: u32, symbol: u32) -> u32 {
        while node != ROOT {
            match self.children.get(&(node, symbol)) {
                Some(&child) => return child,
                None => node = self.nodes[node as usize].suffix,
            }
        }
        1 + symbol
    }

    pub(super) fn len(&self) -> usize {
        self.nodes.len()
    }

    /// The work in one [`step`](Self::step).
    pub(super) fn cost(&self) -> usize {
        self.nodes.len() + self.moves.len()
    }

    /// The distribution over nodes that is sure of this `past`.
    pub(super) fn place(&self, past: &[u32]) -> Vec<f64> {
        let mut masses = vec![0.0; self.len()];
        masses[self.node_of(past)] = 1.0;
        masses
    }

    pub(super) fn node_of(&self, past: &[u32]) -> usize {
        past.iter().fold(ROOT, |node, &symbol| self.follow(node, symbol)) as usize
    }

    /// The last symbol of each node but the root, after that node.
    pub(super) fn symbols(&self) -> impl Iterator<Item = (usize, u32)> {
        self.nodes.iter().map(|node| node.symbol).enumerate().skip(1)
    }

    /// The transition matrix over the nodes.
    pub(super) fn matrix(&self) -> DMatrix<f64> {
        let size = self.len();
        let from = |node| self.step(&Vec::from_iter((0..size).map(|at| f64::from(at == node))));
        DMatrix::from_row_iterator(size, size, (0..size).flat_map(from))
    }

    /// The distribution over nodes that makes each context as likely as its count in `totals`.
    pub(super) fn spread(&self, totals: &[f64]) -> Vec<f64> {
        let (mut masses, sum) = (self.place(&[]), totals.iter().sum::<f64>());
        for ((node, _), total) in self.contexts.iter().zip(totals) {
            (masses[ROOT as usize], masses[*node as usize]) = (0.0, total / sum);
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
        for (from, moves) in self.contexts.iter().filter(|(from, _)| masses[*from as usize] > 0.0) {
            for &(to, chance) in &self.moves[moves.clone()] {
                next[to as usize] += masses[*from as usize] * chance;
            }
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
            *masses = self.place(&[symbol]);
            return;
        }
        for (node, mass) in self.nodes.iter().zip(masses) {
            *mass = if node.symbol == symbol { *mass / total } else { 0.0 };
        }
    }
}
