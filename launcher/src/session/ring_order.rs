//! Assigns each node a position and an identity, subject to its own `--next` and `--id`.

use std::collections::HashSet;

use ringleader_proto::{Id, check_ring};

use crate::plan::Layout;

/// Orders `preferred` into one ring that satisfies every `next[slot]`, and is otherwise stable.
pub fn order_slots(
    preferred: &[usize],
    next: &[Option<usize>],
    format_name: impl Fn(usize) -> String,
) -> Result<Vec<usize>, String> {
    let mut prev = vec![None; next.len()];
    let members: HashSet<_> = preferred.iter().collect();
    for &from in preferred {
        let Some(to) = next[from] else { continue };
        if !members.contains(&to) {
            return Err(format!(
                "{} has a --next that is not in this ring of {}",
                format_name(from),
                preferred.len()
            ));
        }
        if let Some(other) = prev[to].replace(from) {
            let targets: HashSet<_> = preferred.iter().filter_map(|&slot| next[slot]).collect();
            let unreferenced = preferred.iter().find(|slot| !targets.contains(slot));
            let unreferenced =
                unreferenced.map(|&slot| format!(", and none points at {}", format_name(slot)));
            let (other, from, to) = (format_name(other), format_name(from), format_name(to));
            return Err(format!(
                "the --next flags make a tail: {other} -> {to} and {from} -> {to}{}",
                unreferenced.unwrap_or_default()
            ));
        }
    }

    // The remainder consists of chains, which can be concatenated, and cycles, which cannot.
    let mut visited = vec![false; next.len()];
    let mut follow = |first: usize| -> Vec<usize> {
        let path = std::iter::successors(Some(first), |&slot| next[slot]);
        path.take_while(|&slot| !std::mem::replace(&mut visited[slot], true)).collect()
    };
    let heads = preferred.iter().filter(|&&slot| prev[slot].is_none());
    let chains: Vec<_> = heads.flat_map(|&head| follow(head)).collect();
    let mut cycles: Vec<_> =
        preferred.iter().map(|&slot| follow(slot)).filter(|path| !path.is_empty()).collect();
    match cycles.len() {
        0 => Ok(chains),
        1 if chains.is_empty() => Ok(cycles.remove(0)),
        _ => {
            let format_cycle = |path: &Vec<usize>| {
                path.iter()
                    .chain(&path[..1])
                    .map(|&slot| format_name(slot))
                    .collect::<Vec<_>>()
                    .join(" -> ")
            };
            let cycles: Vec<_> = cycles.iter().map(format_cycle).collect();
            Err(format!("the --next flags make more than one ring: {}", cycles.join("; ")))
        }
    }
}

/// Assigns each position its entry in `own_ids`, or else the next unused identity in `planned`.
pub fn assign_ids(planned: &Layout, own_ids: &[Option<&Id>]) -> Result<Layout, String> {
    let used_ids: HashSet<&Id> = own_ids.iter().copied().flatten().collect();
    let listed: HashSet<&Id> = planned.ids.iter().collect();
    if let Some(unlisted_id) =
        own_ids.iter().flatten().find(|id| planned.order.is_none() && !listed.contains(*id))
    {
        return Err(format!(
            "a node has --id {unlisted_id}, which is not among the launcher's identities"
        ));
    }
    // If the explicit identities are names, the generated ones are node1, node2, ...
    let needs_name = planned.order.is_some() && used_ids.iter().all(|id| id.is_name());
    let to_default_id =
        |id: &Id| if needs_name { format!("node{id}").parse().ok() } else { Some(id.clone()) };
    let mut unused_ids =
        planned.ids.iter().filter_map(to_default_id).filter(|id| !used_ids.contains(id));
    let ids: Vec<Id> =
        own_ids.iter().filter_map(|own_id| own_id.cloned().or_else(|| unused_ids.next())).collect();
    check_ring(&ids).map_err(|error| error.to_string())?;
    Ok(Layout::from_ids(ids))
}
