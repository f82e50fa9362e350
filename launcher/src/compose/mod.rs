//! Generates human-readable Docker Compose files with one service per node.

use std::time::Duration;

use ringleader_proto::{Elect, Id, Side, escape_unprintable, limits};

use crate::plan::Plan;

const KEY_FILE_FLAG: &str = "--key-file /key/ring.key";

/// The settings that the command line did not specify, which `.env` may therefore override.
#[derive(Clone, Copy)]
pub struct Overridable {
    pub algorithm: bool,
    pub delay: bool,
}

pub fn render_election(plan: &Plan, overridable: Overridable) -> anyhow::Result<String> {
    let (ids, names) = (&plan.ring.ids, build_service_names(&plan.ring.ids));
    let program =
        plan.algorithm.program().map(|command| format_flag("--program", command)).transpose()?;
    let mut services = Vec::new();
    for (position, id) in ids.iter().enumerate() {
        let [prev, next] = Side::BOTH.map(|side| &names[side.find_neighbour(position, ids.len())]);
        let mut command = vec![
            format!("node {} --prev {prev}:7000 --next {next}:7000", format_flag("--id", id)?),
            format!("--listen 0.0.0.0:7000 --join launcher:7100 {KEY_FILE_FLAG}"),
            "${RINGLEADER_TRACE:+--trace}".into(),
        ];
        command.extend(program.clone());
        let keys = if program.is_some() { PROGRAM_SERVICE_KEYS } else { &[] };
        services.push(render_service(&names[position], keys, &command));
    }

    let Plan { latency, timeout, .. } = *plan;
    let mut settings = build_algorithm_flags(plan, overridable);
    settings.push(format!(
        "--delay {}",
        format_setting("DELAY", format_duration(latency.delay), overridable.delay)
    ));
    if !latency.jitter.is_zero() {
        settings.push(format!("--jitter {}", format_duration(latency.jitter)));
    }
    settings.push(format!("--timeout {}", format_duration(timeout)));
    settings.extend(build_model_flags(plan)?);
    let run_command = format!("run -n {} --listen 0.0.0.0:7100 {KEY_FILE_FLAG}", ids.len());
    let (mut command, mut keys, mut configs) =
        (vec![run_command, settings.join(" ")], vec![], String::new());
    if let Some(table) = &plan.sites.table {
        command.push(format!("--latency /latency --arrange {}", plan.sites.arrange.name()));
        keys.push("configs: [latency]");
        let csv = table.to_csv()?.replace('$', "$$");
        let rows: String = csv.lines().map(|row| format!("      {row}\n")).collect();
        configs = format!("configs:\n  latency:\n    content: |\n{rows}\n");
    }
    services.push(render_service("launcher", &keys, &command));

    let header = format!(include_str!("election.yml"), n = ids.len());
    Ok(header + &configs + &render_common_sections(&services, program.is_some(), &[]))
}

/// The service keys of a node that runs a user's program. It depends on `lab`, which builds the
/// image.
const PROGRAM_SERVICE_KEYS: &[&str] = &[
    "image: ringleader-lab",
    "volumes: [key:/key:ro, '.:/lab:ro,z']",
    "# Root only to become the directory's owner, who may be the only one that can read it.",
    "user: '0'",
    "cap_add: [SETUID, SETGID]",
    "depends_on:",
    "  keygen: {condition: service_completed_successfully}",
    "  lab: {condition: service_completed_successfully}",
];

pub fn render_cluster(plan: &Plan, overridable: Overridable) -> anyhow::Result<String> {
    let (ids, names) = (&plan.ring.ids, build_service_names(&plan.ring.ids));
    let (member_count, max_members) = (ids.len(), limits::MAX_MEMBERS);
    anyhow::ensure!(
        member_count <= max_members,
        "a failover cluster has at most {max_members} members, not {member_count}"
    );
    let (mut services, mut members) = (Vec::new(), String::new());
    for (id, name) in ids.iter().zip(&names) {
        let command = [
            format!(
                "node {} --members /members {}",
                format_flag("--id", id)?,
                build_algorithm_flags(plan, overridable).join(" ")
            ),
            format!("--listen 0.0.0.0:7000 --state-dir /state {KEY_FILE_FLAG}"),
        ];
        let volumes = format!("volumes: [key:/key:ro, {name}:/state]");
        services.push(render_service(name, &["configs: [members]", &volumes], &command));
        members += &format!("      {} {name}:7000\n", id.to_string().replace('$', "$$"));
    }
    let status_keys = ["profiles: [status]", "configs: [members]"];
    services.push(render_service(
        "status",
        &status_keys,
        &[format!("status /members {KEY_FILE_FLAG}")],
    ));

    let leader = &names[plan.find_winner()];
    let header =
        format!(include_str!("standing.yml"), n = member_count, leader = leader, members = members);
    Ok(header + &render_common_sections(&services, false, &names))
}

fn render_common_sections(services: &[String], needs_lab: bool, volumes: &[String]) -> String {
    format!(
        include_str!("common.yml"),
        services = services.join("\n"),
        lab_profile = if needs_lab { "\n    command: --version" } else { "\n    profiles: [lab]" },
        volumes = volumes.iter().map(|name| format!("\n  {name}:")).collect::<String>(),
    )
}

fn render_service(name: &str, keys: &[&str], command: &[String]) -> String {
    let keys: String = keys.iter().map(|key| format!("    {key}\n")).collect();
    let command: String = command.iter().map(|line| format!("      {line}\n")).collect();
    format!(
        "  {name}:\n    <<: *ringleader\n    hostname: {name}\n{keys}    command: >-\n{command}"
    )
}

/// Returns `node5` for ID 5. If any ID is not an integer, services are numbered by position,
/// because such an ID may not be a valid host name.
fn build_service_names(ids: &[Id]) -> Vec<String> {
    let numbers: Result<Vec<u64>, _> = ids.iter().map(|id| id.to_string().parse()).collect();
    let numbers = numbers.unwrap_or_else(|_| (1..).take(ids.len()).collect());
    numbers.iter().map(|number| format!("node{number}")).collect()
}

/// Returns the `--algorithm` and `--elect` flags for `plan`.
fn build_algorithm_flags(plan: &Plan, overridable: Overridable) -> Vec<String> {
    let format_algorithm =
        |kind| format!("--algorithm {}", format_setting("ALGORITHM", kind, overridable.algorithm));
    let elect = (plan.elect == Elect::Max).then(|| "--elect max".into());
    plan.algorithm.kind().map(format_algorithm).into_iter().chain(elect).collect()
}

/// Returns the launcher flags for `plan.model`.
fn build_model_flags(plan: &Plan) -> anyhow::Result<Vec<String>> {
    let mut flags = plan.model.format_flags();
    if plan.model.anonymous {
        flags.push(format!("--seed={}", plan.model.seed));
    } else if plan.model.has_node_references() || plan.sites.table.is_some() {
        // The launcher validates the model against the ring before any node has joined. Sites are
        // assigned by position, so it also needs the order of the IDs.
        let ids: Vec<_> = plan.ring.ids.iter().map(Id::to_string).collect();
        flags.push(format!("--ids={}", ids.join(",")));
    }
    let quote_flag = |flag: &String| match flag.split_once('=') {
        Some((name, value)) => format_flag(name, value),
        None => Ok(flag.clone()),
    };
    flags.iter().map(quote_flag).collect()
}

fn format_setting(variable: &str, value: impl std::fmt::Display, is_overridable: bool) -> String {
    if is_overridable { format!("${{RINGLEADER_{variable}:-{value}}}") } else { value.to_string() }
}

/// Formats a flag so that `value` remains one literal argument after YAML parsing, Compose's `$`
/// interpolation and word splitting.
fn format_flag(name: &str, value: impl ToString) -> anyhow::Result<String> {
    let value = value.to_string();
    anyhow::ensure!(
        escape_unprintable(&value) == value,
        "{name} must be one line, to go in a Compose file"
    );
    let separator = if value.starts_with('-') { '=' } else { ' ' };
    Ok(format!("{name}{separator}{}", shlex::try_quote(&value)?.replace('$', "$$")))
}

fn format_duration(duration: Duration) -> String {
    humantime::format_duration(duration).to_string().replace(' ', "")
}
