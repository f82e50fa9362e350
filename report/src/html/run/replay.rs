//! The JSON data that the replay scripts read, by these field names. IDs are serialised only inside
//! strings, because JavaScript numbers lose precision above 2^53.

use ringleader_proto::{Elect, Side, escape_unprintable};
use serde::Serialize;

use super::{
    Scene,
    diagram::Diagram,
    labels::truncate_text,
    ring::Geometry,
    sentence,
    timeline::{NodeStyle, Step},
};
use crate::format_count;

/// Each step is displayed for `MAX_STEP_MS`, or less if the replay would exceed `MAX_REPLAY_MS`.
const MAX_STEP_MS: usize = 1500;
const MAX_REPLAY_MS: usize = 60_000;

#[derive(Serialize)]
pub struct Replay<'a> {
    ring: &'a Geometry,
    diagram: &'a Diagram<'a>,
    /// An initial frame, one frame per step, and a final frame.
    frames: Vec<Frame>,
    messages: Vec<ReplayMessage>,
}

#[derive(Default, Serialize)]
struct Frame {
    sentence: String,
    hop: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    node: Option<usize>,
    /// The position and new style of each node whose style changes.
    #[serde(rename = "looks", skip_serializing_if = "Vec::is_empty")]
    styles: Vec<(usize, NodeStyle)>,
    /// A bit mask of the pseudo-code lines that the step executed.
    lines: u32,
    /// The node's variables, or `None` if they are unchanged.
    #[serde(skip_serializing_if = "Option::is_none")]
    variables: Option<Vec<[String; 2]>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    printed: Vec<String>,
    /// The frame's duration during playback.
    #[serde(rename = "ms")]
    duration_ms: f32,
}

#[derive(Serialize)]
struct ReplayMessage {
    label: String,
    text: String,
    to: Side,
    /// `sent` and `received` are indices into `Replay::frames`.
    sent: usize,
    received: Option<usize>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    critical: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    dropped: bool,
}

impl<'a> Replay<'a> {
    pub fn new(scene: &'a Scene, ring: &'a Geometry, diagram: &'a Diagram) -> Self {
        let Scene { timeline, labels, ids, .. } = scene;
        let create_static_frame = |sentence, hop, styles| Frame {
            sentence,
            hop,
            styles,
            duration_ms: 600.0,
            ..Frame::default()
        };
        let mut frames = vec![create_static_frame(describe_initial_state(scene), 0, Vec::new())];
        let hop_ms = MAX_REPLAY_MS as f32 / (timeline.count_hops() as f32 + 1.0);
        let mut last_variables = vec![None; ids.len()];
        let mut diff_variables = |step: &Step<'a>| {
            let variables = step.variables.filter(|&variables| {
                last_variables[step.node].replace(variables) != Some(variables)
            })?;
            let format_value = |text| escape_unprintable(&labels.abbreviate_ids(text));
            Some(
                variables
                    .iter()
                    .map(|(name, value)| [escape_unprintable(name), format_value(value)])
                    .collect(),
            )
        };
        for steps in timeline.steps.chunk_by(|left, right| left.hop == right.hop) {
            frames.extend(steps.iter().map(|step| Frame {
                sentence: sentence::describe_step(&ids[step.node], step, labels),
                hop: step.hop,
                node: Some(step.node),
                styles: Vec::from_iter(
                    (step.styles[0] != step.styles[1]).then_some((step.node, step.styles[1])),
                ),
                lines: step.lines,
                variables: diff_variables(step),
                printed: step.printed.iter().map(|line| escape_unprintable(line)).collect(),
                duration_ms: (hop_ms / steps.len() as f32).min(MAX_STEP_MS as f32),
            }));
        }
        let failed = (0..ids.len()).filter(|&node| scene.failed[node]);
        let styles = failed.map(|node| (node, scene.get_failure_style())).collect();
        frames.push(create_static_frame(
            describe_final_state(scene),
            timeline.count_hops(),
            styles,
        ));

        let messages = timeline.messages.iter().map(|message| ReplayMessage {
            label: labels.format_message(message.text, message.label),
            text: truncate_text(&escape_unprintable(message.text), 200),
            to: message.to,
            sent: message.sent + 1,
            received: message.received.map(|step| step + 1),
            critical: message.critical,
            dropped: message.received.is_some_and(|step| timeline.steps[step].has_drop_event()),
        });
        Replay { ring, diagram, frames, messages: messages.collect() }
    }
}

fn describe_initial_state(scene: &Scene) -> String {
    let model = &scene.outcome.settings.model;
    if model.anonymous {
        return "The nodes have no identities, and any one may win. The numbers are their places. Next is clockwise.".into();
    }
    let best = if scene.outcome.settings.elect == Elect::Min { "smallest" } else { "largest" };
    let winner = match (model.any_winner, &model.initiators) {
        (true, _) => "any one may".into(),
        (false, Some(_)) => format!("the {best} initiator must"),
        (false, None) => format!("the {best} must"),
    };
    let size = if model.known_size { " and the ring's size" } else { "" };
    format!("Each node knows only its own identity{size}, and {winner} win. Next is clockwise.")
}

fn describe_final_state(scene: &Scene) -> String {
    let outcome = scene.outcome;
    let truncation_notice = if scene.is_truncated { "The replay stops here. " } else { "" };
    let Some(leader) = &outcome.leader else {
        let cause = truncate_text(&escape_unprintable(super::get_failure_cause(outcome)), 300);
        let terminator = if cause.ends_with(['.', '?', '…']) { "" } else { "." };
        let verb = if outcome.is_deadlocked { "deadlocks" } else { "fails" };
        return format!("{truncation_notice}The election {verb}: {cause}{terminator}");
    };
    let messages = format_count(outcome.counts.messages as usize, "message");
    let mut hops = format_count(outcome.counts.observed_hops as usize, "hop");
    if outcome.counts.hops != outcome.counts.observed_hops {
        hops += &format!(" ({} if every message takes the same time)", outcome.counts.hops);
    }
    format!(
        "{truncation_notice}Node {} is the leader, after {messages} and {hops}.",
        scene.labels.format_id(leader)
    )
}
