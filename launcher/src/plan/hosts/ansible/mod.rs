//! Parses an Ansible inventory into unique hosts with Ansible's connection settings.

pub mod ini;
mod variables;
pub mod yaml;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::ensure;
use ringleader_node::parse;
use variables::Variables;

use super::{
    host::{Host, format_destination},
    pattern::{self, Expander},
};
use crate::limits;

/// Maximum nesting depth of groups. A cycle always exceeds it.
const MAX_GROUP_DEPTH: usize = 32;

#[derive(Default)]
struct Group<'a> {
    first_line: usize,
    /// Whether it has a section of hosts or of children.
    is_defined: bool,
    parents: BTreeSet<&'a str>,
    /// The number of ancestors on the longest path to the root.
    depth: usize,
    variables: Variables,
}

#[derive(Default)]
struct Member<'a> {
    name: String,
    groups: BTreeSet<&'a str>,
    variables: Variables,
}

#[derive(Default)]
struct Inventory<'a> {
    members: Vec<Member<'a>>,
    index_by_name: HashMap<String, usize>,
    groups: BTreeMap<&'a str, Group<'a>>,
    expander: Expander,
}

impl<'a> Inventory<'a> {
    fn new() -> Self {
        let built_in =
            ["all", "ungrouped"].map(|name| (name, Group { is_defined: true, ..Group::default() }));
        Inventory { groups: built_in.into(), ..Inventory::default() }
    }

    fn into_hosts(mut self) -> anyhow::Result<Vec<Host>> {
        self.compute_group_depths()?;
        // Each host gets its own copy of the arguments that it inherits.
        let mut argument_bytes = 0;
        let build_host = |member: &Member| {
            let host = self.resolve_variables(member)?.to_host(&member.name)?;
            argument_bytes += host.ssh_options.iter().map(|word| word.len() + 1).sum::<usize>();
            ensure!(
                argument_bytes <= limits::SSH_ARGUMENT_BYTES,
                "the ssh arguments of all hosts are over the limit of {}",
                parse::format_size(limits::SSH_ARGUMENT_BYTES as u64)
            );
            Ok(host)
        };
        self.members.iter().map(build_host).collect()
    }

    fn get_or_insert_group(
        &mut self,
        name: &'a str,
        line: usize,
    ) -> anyhow::Result<&mut Group<'a>> {
        let is_invalid = |c: char| c == ':' || c.is_whitespace();
        ensure!(!name.is_empty() && !name.contains(is_invalid), "{name:?} is not a group's name");
        ensure!(self.groups.len() <= limits::MAX_NODES, "more than {} groups", limits::MAX_NODES);
        Ok(self
            .groups
            .entry(name)
            .or_insert_with(|| Group { first_line: line, ..Group::default() }))
    }

    fn add_child(&mut self, parent: &'a str, child: &'a str, line: usize) -> anyhow::Result<()> {
        self.expander.count_references(1)?;
        self.get_or_insert_group(child, line)?.parents.insert(parent);
        Ok(())
    }

    /// `entry` is `[user@]pattern[:port]`.
    fn add_hosts(
        &mut self,
        group: &'a str,
        line: usize,
        entry: &str,
        host_variables: &Variables,
    ) -> anyhow::Result<()> {
        let (user, address) =
            entry.rsplit_once('@').map_or((None, entry), |(user, address)| (Some(user), address));
        let (pattern, port) = pattern::split_suffix(address);
        let mut variables = Variables::default();
        if let Some(port) = port {
            variables.set(line, "ansible_port", port);
        }
        if let Some(user) = user {
            variables.set(line, "ansible_user", user);
        }
        variables.overlay(host_variables);
        for host in self.expander.expand(pattern)? {
            let name = format_destination(user, &host)?;
            let index = *self.index_by_name.entry(name.clone()).or_insert(self.members.len());
            ensure!(index < limits::MAX_NODES, "more than {} hosts", limits::MAX_NODES);
            if index == self.members.len() {
                self.members.push(Member { name, ..Member::default() });
            }
            self.members[index].groups.insert(group);
            self.members[index].variables.overlay(&variables);
        }
        Ok(())
    }

    /// Computes each group's `depth`, which determines variable precedence.
    fn compute_group_depths(&mut self) -> anyhow::Result<()> {
        let names: Vec<_> = self.groups.keys().copied().collect();
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &name in &names {
                let Group { first_line, is_defined, parents, .. } = &self.groups[name];
                ensure!(is_defined, "line {first_line}: there is no group [{name}]");
                let parent_depth = parents.iter().map(|parent| self.groups[parent].depth).max();
                let depth = parent_depth.unwrap_or(0)
                    + usize::from(name != "all" || parent_depth.is_some());
                ensure!(
                    depth <= MAX_GROUP_DEPTH,
                    "line {first_line}: the groups above [{name}] form a loop, \
                     or are nested over {MAX_GROUP_DEPTH} deep"
                );
                self.groups.entry(name).and_modify(|group| {
                    has_changed |= std::mem::replace(&mut group.depth, depth) != depth;
                });
            }
        }
        Ok(())
    }

    /// As in Ansible, host variables take precedence. Groups then rank by greatest depth, highest
    /// priority, and last name in alphabetical order.
    fn resolve_variables(&self, member: &Member) -> anyhow::Result<Variables> {
        let mut ranked = BTreeSet::new();
        let mut unvisited = vec!["all"];
        let is_ungrouped = member.groups.iter().all(|&name| matches!(name, "all" | "ungrouped"));
        unvisited.extend(member.groups.iter().filter(|&&name| name != "ungrouped"));
        unvisited.extend(is_ungrouped.then_some("ungrouped"));
        while let Some(name) = unvisited.pop() {
            let group = &self.groups[name];
            let priority =
                group.variables.get("ansible_group_priority", |text| Ok(text.parse::<i64>()?))?;
            if ranked.insert((group.depth, priority.unwrap_or(1), name)) {
                unvisited.extend(&group.parents);
            }
        }
        let mut variables = Variables::default();
        for (_, _, name) in ranked {
            variables.overlay(&self.groups[name].variables);
        }
        variables.overlay(&member.variables);
        Ok(variables)
    }
}
