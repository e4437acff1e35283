//! The columns of a query, and what each says about the others.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Comparison, Table};

pub type NodeId = usize;

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub occurrences: Vec<Occurrence>,
}

/// One place in which the query reads a table.
pub struct Occurrence {
    pub table: Rc<Table>,
    /// What the query calls it.
    pub alias: String,
    /// One for each of the table's columns.
    pub nodes: Vec<NodeId>,
}

pub struct Node {
    /// `None` if it is computed.
    pub comparison: Option<Comparison>,
    pub origin: Origin,
    is_read: bool,
    edges: Vec<Edge>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Stored {
        occurrence: usize,
    },
    /// A result column that a star made of this one. It is there only if something reads it.
    Starred(NodeId),
    Listed,
}

struct Edge {
    to: NodeId,
    link: Link,
}

#[derive(Clone)]
pub enum Link {
    /// By `=`, or from a subquery's column to its result.
    Equal,
    /// By an equality that holds for two NULLs.
    NullSafe,
    /// From a subquery's result to its column. The engine may not carry a value that way by itself.
    Inward,
    /// It would be unsound. The text says why.
    Blocked(String),
}

/// What a value has reached.
#[derive(Default)]
pub struct Reach {
    /// For each node, whether the way to it went into a subquery's result.
    pub nodes: BTreeMap<NodeId, bool>,
    /// Why it went no further, by the node that it would have reached.
    pub obstacles: Vec<(NodeId, String)>,
}

impl Graph {
    pub fn add(&mut self, comparison: Option<Comparison>, origin: Origin) -> NodeId {
        self.nodes.push(Node { comparison, origin, is_read: false, edges: Vec::new() });
        self.nodes.len() - 1
    }

    pub fn link(&mut self, from: NodeId, to: NodeId, link: Link) {
        self.nodes[from].edges.push(Edge { to, link });
    }

    /// The column that a chain of stars began with.
    fn beneath_stars(&self, mut node: NodeId) -> NodeId {
        while let Origin::Starred(inner) = self.nodes[node].origin {
            node = inner;
        }
        node
    }

    pub fn read(&mut self, node: NodeId) {
        let node = self.beneath_stars(node);
        self.nodes[node].is_read = true;
    }

    /// Whether the sliced query has it. A slice has only the columns that are read, so that adding one
    /// to a table changes nothing.
    pub fn is_kept(&self, node: NodeId) -> bool {
        let node = &self.nodes[self.beneath_stars(node)];
        node.is_read || node.origin == Origin::Listed
    }

    /// The columns of its table that an occurrence reads.
    pub fn columns_read(&self, occurrence: usize) -> Vec<usize> {
        let nodes = self.occurrences[occurrence].nodes.iter().enumerate();
        nodes.filter(|(_, node)| self.is_kept(**node)).map(|(column, _)| column).collect()
    }

    /// A key may be NULL, but rows are never joined to others by a NULL.
    pub fn spread(&self, start: NodeId, may_be_null: bool) -> Reach {
        let mut reach = Reach::default();
        let mut pending = vec![(start, false)];
        while let Some((node, went_in)) = pending.pop() {
            if reach.nodes.get(&node).is_some_and(|known| !known || went_in) {
                continue;
            }
            reach.nodes.insert(node, went_in);
            for Edge { to, link } in &self.nodes[node].edges {
                match link {
                    Link::Equal => pending.push((*to, went_in)),
                    Link::NullSafe if may_be_null => pending.push((*to, went_in)),
                    Link::NullSafe => {
                        reach
                            .obstacles
                            .push((*to, "it is joined by an equality that holds for NULLs".into()));
                    }
                    Link::Inward => pending.push((*to, true)),
                    Link::Blocked(why) => reach.obstacles.push((*to, why.clone())),
                }
            }
        }
        reach
    }
}
