//! The two directions of a ring.

use std::{
    fmt,
    ops::{Index, IndexMut},
};

use serde::{Deserialize, Serialize};

/// One of a node's two neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    /// The neighbour that dials this node.
    Prev,
    /// The neighbour that this node dials.
    Next,
}

impl Side {
    /// `prev`, then `next`.
    pub const BOTH: [Side; 2] = [Side::Prev, Side::Next];

    /// Returns the other side.
    pub fn opposite(self) -> Side {
        if self == Side::Prev { Side::Next } else { Side::Prev }
    }

    /// Returns the position of the neighbour of `position` on this side, in a ring of `node_count`
    /// nodes.
    #[inline]
    pub fn find_neighbour(self, position: usize, node_count: usize) -> usize {
        match self {
            Side::Prev => position.checked_sub(1).unwrap_or(node_count - 1),
            Side::Next if position + 1 == node_count => 0,
            Side::Next => position + 1,
        }
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Side::Prev { "prev" } else { "next" })
    }
}

/// Indexes an array that is ordered `[prev, next]`.
impl<T> Index<Side> for [T; 2] {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        &self[side as usize]
    }
}

impl<T> IndexMut<Side> for [T; 2] {
    fn index_mut(&mut self, side: Side) -> &mut T {
        &mut self[side as usize]
    }
}
