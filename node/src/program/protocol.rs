//! The line protocol of a user's program. Bodies remain JSON text, so numbers are never rounded.

use std::collections::BTreeMap;

use ringleader_proto::{
    Elect, Id, NodeModel, Side,
    event::{Decision, Variables},
};
use serde_json::{error::Category, json, value::RawValue};

use super::error_text::truncate_excerpt;
use crate::limits;

/// Further variables of a `show` line are omitted, to bound the size of its event.
const MAX_SHOWN_VARIABLES: usize = 8;

#[derive(Debug, PartialEq, Eq)]
pub enum Output {
    Send {
        to: Side,
        body: String,
    },
    Decide(Decision),
    Wait(Option<Side>),
    /// Equivalent to exiting, so the program can exit after the timed interval.
    Finish,
    Show {
        variables: Option<Variables>,
        passive: Option<bool>,
        /// The variable `phase`, if it is an integer below [`limits::PROGRAM_PHASES`].
        phase: Option<u32>,
    },
}

/// Formats the `start` line. A field of `model` is included only if its flag is set.
pub fn format_start(id: &Id, elect: Elect, model: NodeModel, woken: bool) -> String {
    let id = json!(model.seed.is_none().then_some(id));
    let fields = [
        model.initiator.map(|initiator| format!(r#","initiator":{initiator}"#)),
        woken.then(|| r#","woken":true"#.into()),
        model.size.map(|size| format!(r#","n":{size}"#)),
        model.seed.map(|seed| format!(r#","seed":{seed}"#)),
    ];
    let fields: String = fields.into_iter().flatten().collect();
    format!("{{\"type\":\"start\",\"id\":{id},\"elect\":\"{elect}\"{fields}}}\n")
}

pub fn format_message(from: Side, body: &str) -> String {
    // CR and LF are whitespace in JSON, but would split the line.
    let body = body.replace(['\r', '\n'], " ");
    format!("{{\"type\":\"message\",\"from\":\"{from}\",\"body\":{body}}}\n")
}

/// Parses an output line of node `own_id`'s program. An `Err` is a predicate, such as "is not
/// JSON".
pub fn parse_line(line: &[u8], own_id: &Id, anonymous: bool) -> Result<Output, String> {
    let line = std::str::from_utf8(line).map_err(|_| "is not UTF-8 text")?;
    let line = line.trim_start_matches('\u{feff}');
    let mut fields =
        Fields(serde_json::from_str(line).map_err(|error| describe_json_error(line, &error))?);
    let output = match fields.take_string("type").as_deref() {
        Some("send") => Output::Send {
            to: fields.take_side("to")?.ok_or(r#"needs a "to": "prev" or "next""#)?,
            body: fields.0.remove("body").ok_or(r#"needs a "body""#)?.get().into(),
        },
        Some("decide") if anonymous => Output::Decide(fields.parse_anonymous_decision(own_id)?),
        Some("decide") => Output::Decide(fields.parse_decision(own_id)?),
        Some("wait") => Output::Wait(fields.take_side("from")?),
        Some("show") => fields.parse_show()?,
        Some("finish") => Output::Finish,
        _ => return Err(r#"needs a "type": "send", "decide" or "wait""#.into()),
    };
    match fields.0.keys().next() {
        Some(unknown) => Err(format!("has a field that its type does not take, {unknown:?}")),
        None => Ok(output),
    }
}

fn describe_json_error(line: &str, error: &serde_json::Error) -> String {
    let line = line.trim_start();
    let cause = if !line.starts_with('{') {
        "Stdout is for the protocol alone: print anything else to stderr".into()
    } else if line.starts_with("{'") {
        "JSON has double quotes: in Python, print json.dumps(...)".into()
    } else if error.classify() == Category::Eof {
        "Each object must be whole on one line".into()
    } else {
        format!("The syntax error is at column {}", error.column())
    };
    format!("is not a JSON object. {cause}")
}

struct Fields<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Fields<'a> {
    /// Removes the field `name` and returns its JSON, or `None` if it is missing or null.
    fn take_json(&mut self, name: &str) -> Option<&'a str> {
        self.0.remove(name).map(RawValue::get).filter(|&json| json != "null")
    }

    fn take_string(&mut self, name: &str) -> Option<String> {
        serde_json::from_str(self.take_json(name)?).ok()
    }

    fn take_side(&mut self, name: &str) -> Result<Option<Side>, String> {
        let side = self.take_json(name).map(serde_json::from_str).transpose();
        side.map_err(|_| format!(r#"has a "{name}" that is neither "prev" nor "next""#))
    }

    fn parse_anonymous_decision(&mut self, own_id: &Id) -> Result<Decision, String> {
        match (self.take_json("leader"), self.take_json("elected").map(serde_json::from_str)) {
            (None, Some(Ok(elected))) => {
                Ok(Decision { elected, leader: elected.then(|| own_id.clone()) })
            }
            _ => {
                Err(r#"needs "elected":true or false, and no "leader": the ring is anonymous"#
                    .into())
            }
        }
    }

    fn parse_show(&mut self) -> Result<Output, String> {
        let state =
            self.take_json("state").map(serde_json::from_str::<BTreeMap<String, &RawValue>>);
        let state = state.transpose().map_err(|_| r#"has a "state" that is not an object"#)?;
        let passive = self.take_json("passive").map(serde_json::from_str).transpose();
        let passive = passive.map_err(|_| r#"has a "passive" that is neither true nor false"#)?;
        let phase = state.as_ref().and_then(|state| state.get("phase")?.get().parse().ok());
        let phase = phase.filter(|&phase| phase < limits::PROGRAM_PHASES);
        let format_variable = |(name, json): (String, &RawValue)| {
            // A string is shown without its quotes.
            let value = serde_json::from_str(json.get()).unwrap_or_else(|_| json.get().to_string());
            (truncate_excerpt(&name), truncate_excerpt(&value))
        };
        let variables = state.map(|state| {
            state.into_iter().take(MAX_SHOWN_VARIABLES).map(format_variable).collect()
        });
        Ok(Output::Show { variables, passive, phase })
    }

    fn parse_decision(&mut self, own_id: &Id) -> Result<Decision, String> {
        let leader = self.take_json("leader").map(serde_json::from_str::<Id>).transpose();
        let leader = leader.map_err(|_| r#"has a "leader" that is not an identity"#)?;
        let elected = self.take_json("elected").map(serde_json::from_str::<bool>).transpose();
        let elected = elected.map_err(|_| r#"has an "elected" that is neither true nor false"#)?;
        match (leader, elected) {
            (None, None) => Err(r#"needs a "leader", or "elected":false"#.into()),
            (None, Some(elected)) => {
                Ok(Decision { elected, leader: elected.then(|| own_id.clone()) })
            }
            (Some(leader), Some(false)) if leader == *own_id => Err(format!(
                r#"names this node as the "leader", but says "elected":false. Was {own_id} compared as text with a number?"#
            )),
            (Some(leader), Some(elected)) if elected != (leader == *own_id) => {
                Err(r#"has a "leader" and an "elected" that disagree"#.into())
            }
            (Some(leader), _) => Ok(Decision { elected: leader == *own_id, leader: Some(leader) }),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn parse_test_line(line: &str) -> Result<Output, String> {
        parse_line(line.as_bytes(), &Id::from(5u64), false)
    }

    #[test]
    fn all_forms_of_decide_are_parsed() {
        for (fields, elected, leader) in [
            (r#""leader":5"#, true, Some(5u64)),
            (r#""elected":true"#, true, Some(5)),
            (r#""leader":18446744073709551615,"elected":false"#, false, Some(u64::MAX)),
            (r#""leader":null,"elected":false"#, false, None),
        ] {
            let decision = Decision { elected, leader: leader.map(Id::from) };
            let line = format!("\u{feff}{{\"type\":\"decide\",{fields}}}\r");
            assert_eq!(parse_test_line(&line), Ok(Output::Decide(decision)));
        }
    }

    #[test]
    fn invalid_line_error_names_the_cause() {
        for (line, cause) in [
            ("got 5", "to stderr"),
            ("7", "to stderr"),
            ("{'type': 'wait'}", "json.dumps"),
            ("{", "on one line"),
            (r#"{"type":"wait"}{"type":"wait"}"#, "column 16"),
            (r#"{"type":"recv"}"#, r#"needs a "type""#),
            (r#"{"type":"send","body":1}"#, r#"needs a "to""#),
            (r#"{"type":"send","to":"left","body":1}"#, "neither"),
            (r#"{"type":"send","to":"next"}"#, r#"needs a "body""#),
            (r#"{"type":"wait","form":"prev"}"#, r#""form""#),
            (r#"{"type":"show","state":[1]}"#, "not an object"),
            (r#"{"type":"show","passive":1}"#, "neither true nor false"),
            (r#"{"type":"decide"}"#, r#"needs a "leader""#),
            (r#"{"type":"decide","leader":5.0}"#, "not an identity"),
            (r#"{"type":"decide","leader":1,"elected":true}"#, "disagree"),
            (r#"{"type":"decide","leader":"5","elected":false}"#, "as text"),
        ] {
            let error = parse_test_line(line).unwrap_err();
            assert!(error.contains(cause), "{line}: {error}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn body_is_preserved_verbatim(
            number in r"-?[1-9][0-9]{0,60}(\.[0-9]{1,30})?(e[0-9]{1,3})?",
            text in any::<String>(),
        ) {
            for body in [number.clone(), "null".into(), format!("[{number}, {}]", json!(text))] {
                let sent = parse_test_line(&format!(r#"{{"body": {body} ,"to":"prev","type":"send"}}"#));
                prop_assert_eq!(sent, Ok(Output::Send { to: Side::Prev, body: body.clone() }));
                let suffix = format!(":{body}}}\n");
                prop_assert!(format_message(Side::Next, &body).ends_with(&suffix));
            }
        }

        #[test]
        fn corrupted_line_is_accepted_only_if_valid_json(index in 0..40usize, byte in any::<u8>()) {
            let mut line = br#"{"type":"send","to":"next","body":[1,2]}"#.to_vec();
            line[index] = byte;
            if parse_line(&line, &Id::from(5u64), false).is_ok() {
                prop_assert!(serde_json::from_slice::<serde_json::Value>(&line).is_ok());
            }
        }
    }
}
