//! The YAML form of an inventory. JSON with the same structure is valid YAML.

use std::{fmt, marker::PhantomData};

use anyhow::{Context, anyhow};
use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_saphyr::{Spanned, UserMessageFormatter, options::DuplicateKeyPolicy};

use super::{Inventory, MAX_GROUP_DEPTH, Variables};
use crate::{limits, plan::hosts::Host};

/// A mapping in file order, which is the order of the ring.
#[derive(Default)]
struct Entries<T>(Vec<(Spanned<String>, Option<T>)>);

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Group {
    hosts: Option<Spanned<Entries<Variables>>>,
    children: Option<Spanned<Entries<Group>>>,
    vars: Option<Variables>,
}

/// Whether a file that starts with `line` is YAML. An IPv6 address may end with `::`.
pub fn is_first_line(line: &str) -> bool {
    let first_word = line.split_whitespace().next().unwrap_or_default();
    let is_key = first_word.ends_with(':') && !first_word.ends_with("::");
    is_key || ["---", "%YAML", "{"].iter().any(|start| line.starts_with(start))
}

pub fn parse_inventory(text: &str) -> anyhow::Result<Vec<Host>> {
    let options = serde_saphyr::options! {
        // Ansible keeps the last value of a repeated key.
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        // The budget also counts what aliases expand to.
        budget: serde_saphyr::budget! {
            max_events: limits::YAML_EVENTS,
            max_recorded_anchor_events: limits::YAML_EVENTS,
            max_total_scalar_bytes: limits::FILE_BYTES as usize,
            max_recorded_anchor_bytes: limits::FILE_BYTES as usize,
            // A group takes two levels, and a host's variables take more.
            max_depth: 3 * MAX_GROUP_DEPTH,
            // Every host may refer to one anchor.
            enforce_alias_anchor_ratio: false,
        },
    };
    let groups: Option<Entries<Group>> = serde_saphyr::from_str_with_options(text, options)
        .map_err(|error| {
            // A snippet of the file could show a password.
            let cause = error.without_snippet().render_with_formatter(&UserMessageFormatter);
            match error.budget_breach() {
                Some(_) => {
                    anyhow!("with its aliases expanded, it is too large or too deep: {cause}")
                }
                None => anyhow!("cannot read it as a YAML inventory: {cause}"),
            }
        })?;
    let groups = groups.unwrap_or_default();
    let mut inventory = Inventory::new();
    add_groups(&mut inventory, None, &groups)?;
    inventory.into_hosts()
}

fn add_groups<'a>(
    inventory: &mut Inventory<'a>,
    parent: Option<&'a str>,
    groups: &'a Entries<Group>,
) -> anyhow::Result<()> {
    for (name, definition) in &groups.0 {
        let (line, name) = (get_line(name), name.value.as_str());
        let group =
            inventory.get_or_insert_group(name, line).with_context(|| format!("line {line}"))?;
        group.is_defined = true;
        if let Some(Group { vars: Some(variables), .. }) = definition {
            group.variables.overlay(variables);
        }
        if let Some(parent) = parent {
            inventory.add_child(parent, name, line)?;
        }
        let Some(Group { hosts, children, .. }) = definition else { continue };
        let hosts_line = hosts.as_ref().map(get_line);
        let (earlier_children, later_children) = match children {
            Some(children) if Some(get_line(children)) < hosts_line => (Some(children), None),
            children => (None, children.as_ref()),
        };
        if let Some(children) = earlier_children {
            add_groups(inventory, Some(name), &children.value)?;
        }
        for (entry, variables) in hosts.iter().flat_map(|hosts| &hosts.value.0) {
            let (line, variables) = (get_line(entry), variables.clone().unwrap_or_default());
            inventory
                .add_hosts(name, line, &entry.value, &variables)
                .with_context(|| format!("line {line}"))?;
        }
        if let Some(children) = later_children {
            add_groups(inventory, Some(name), &children.value)?;
        }
    }
    Ok(())
}

fn get_line<T>(node: &Spanned<T>) -> usize {
    node.referenced.line() as usize
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Entries<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(EntriesVisitor(PhantomData))
    }
}

struct EntriesVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for EntriesVisitor<T> {
    type Value = Entries<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a mapping, with one `name:` a line")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Entries)
    }
}

impl<'de> Deserialize<'de> for Variables {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(VariablesVisitor)
    }
}

/// Skips the variables that are for playbooks, which may have any type or tag.
struct VariablesVisitor;

impl<'de> Visitor<'de> for VariablesVisitor {
    type Value = Variables;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a mapping of variables")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Variables, A::Error> {
        let mut variables = Variables::default();
        while let Some(key) = map.next_key::<Spanned<String>>()? {
            if !Variables::is_used(&key.value) {
                map.next_value::<IgnoredAny>()?;
            } else if let Some(value) = map.next_value::<Option<String>>()? {
                variables.set(get_line(&key), &key.value, value.trim());
            }
        }
        Ok(variables)
    }
}
