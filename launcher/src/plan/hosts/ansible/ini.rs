//! The INI form of an inventory.

use anyhow::{Context, bail};

use super::{Inventory, Variables};
use crate::plan::hosts::host::{Host, is_ipv6, strip_brackets};

#[derive(Clone, Copy)]
enum Section {
    Hosts,
    Children,
    Vars,
}

/// Whether `line` is valid only in an inventory, and not in a host list.
pub fn is_inventory_line(line: &str) -> bool {
    let is_variable = |word: &str| word.starts_with("ansible_") && word.contains('=');
    parse_heading(line).is_some() || line.split_whitespace().any(is_variable)
}

pub fn parse_inventory<'a>(
    lines: impl Iterator<Item = (usize, &'a str)>,
) -> anyhow::Result<Vec<Host>> {
    let mut inventory = Inventory::new();
    let mut current = ("ungrouped", Section::Hosts);
    for (line_number, line) in lines {
        parse_line(&mut inventory, &mut current, line_number, line)
            .with_context(|| format!("line {line_number}"))?;
    }
    inventory.into_hosts()
}

fn parse_heading(line: &str) -> Option<&str> {
    strip_brackets(line).filter(|name| !is_ipv6(name) && !name.contains(']'))
}

fn parse_line<'a>(
    inventory: &mut Inventory<'a>,
    current: &mut (&'a str, Section),
    line_number: usize,
    line: &'a str,
) -> anyhow::Result<()> {
    if let Some(heading) = parse_heading(line) {
        *current = match heading.split_once(':').unwrap_or((heading, "hosts")) {
            (group, "hosts") => (group, Section::Hosts),
            (group, "children") => (group, Section::Children),
            (group, "vars") => (group, Section::Vars),
            _ => bail!("{line} is not [group], [group:children] or [group:vars]"),
        };
        inventory.get_or_insert_group(current.0, line_number)?.is_defined |=
            !matches!(current.1, Section::Vars);
        return Ok(());
    }
    match *current {
        (group, Section::Hosts) => {
            let words =
                shlex::split(line).context("a quote is not closed (`#` starts a comment)")?;
            let (entry, assignments) = words.split_first().context("there is no host")?;
            let mut variables = Variables::default();
            for assignment in assignments {
                assign_variable(&mut variables, line_number, assignment)?;
            }
            inventory.add_hosts(group, line_number, entry, &variables)
        }
        (group, Section::Children) => inventory.add_child(group, line, line_number),
        (group, Section::Vars) => assign_variable(
            &mut inventory.get_or_insert_group(group, line_number)?.variables,
            line_number,
            line,
        ),
    }
}

fn assign_variable(variables: &mut Variables, line: usize, assignment: &str) -> anyhow::Result<()> {
    // The text may be part of a password, so the error does not quote it.
    let (key, value) = assignment.split_once('=').context("expected name=value")?;
    let value = value.trim();
    let unquote = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
    variables.set(line, key.trim(), unquote('"').or(unquote('\'')).unwrap_or(value));
    Ok(())
}
