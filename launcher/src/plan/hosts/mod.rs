//! Parses host files, and assigns nodes to hosts.

mod ansible;
mod host;
mod list;
mod pattern;

use std::{cmp::Reverse, collections::BinaryHeap};

use anyhow::{Context, ensure};
pub use host::Host;
use ringleader_node::parse;

/// Parses `text` as an Ansible inventory, or as another tool's host list.
pub fn parse_host_file(text: &str) -> anyhow::Result<Vec<Host>> {
    parse::check_line_lengths(text)?;
    // In an INI file, `;` also starts a comment.
    let lines = || parse::split_content_lines(text).filter(|(_, line)| !line.starts_with(';'));
    let hosts = if lines().next().is_some_and(|(_, line)| ansible::yaml::is_first_line(line)) {
        ansible::yaml::parse_inventory(text)?
    } else if lines().any(|(_, line)| ansible::ini::is_inventory_line(line)) {
        ansible::ini::parse_inventory(lines())?
    } else {
        list::parse_host_list(lines())?
    };
    ensure!(!hosts.is_empty(), "there are no hosts");
    Ok(hosts)
}

/// Returns the host index for each of `nodes` nodes, by round robin weighted by `slots`. The result
/// for fewer nodes is a prefix of that for more, so one fleet serves several ring sizes.
pub fn assign_nodes(hosts: &[Host], nodes: usize) -> anyhow::Result<Vec<usize>> {
    let load_key = |index: usize, assigned: usize| {
        Reverse((((assigned as u64) << 32) / hosts[index].slots as u64, index, assigned))
    };
    let mut least_loaded: BinaryHeap<_> =
        (0..hosts.len()).map(|index| load_key(index, 0)).collect();
    let assign_next = |assigned_total| {
        let Reverse((_, index, assigned)) = least_loaded.pop().with_context(|| {
            format!(
                "the host file's max_slots allow {assigned_total} nodes, and the ring has {nodes}"
            )
        })?;
        if hosts[index].max_slots != Some(assigned + 1) {
            least_loaded.push(load_key(index, assigned + 1));
        }
        Ok(index)
    };
    (0..nodes).map(assign_next).collect()
}

#[cfg(test)]
mod tests;
