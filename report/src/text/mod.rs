//! Terminal output. The HTML reports reuse its tables and notes.

pub mod bench;
pub mod check;
pub(crate) mod links;
mod notes;
pub mod run;
