//! Golden files: the last release's output, one item per line. A later version may add lines.
//!
//! With `RINGLEADER_RELEASE=PATH`, the tests run that launcher and rewrite the files.

use std::{collections::BTreeSet, env, fs, process::Command};

use serde_json::Value;

const RELEASE_VARIABLE: &str = "RINGLEADER_RELEASE";

/// Returns a command for the launcher under test, or for `$RINGLEADER_RELEASE` if it is set.
pub fn create_command(arguments: &str) -> Command {
    let mut command = Command::new(env::var(RELEASE_VARIABLE).unwrap_or(super::LAUNCHER.into()));
    command.args(shlex::split(arguments).expect("balanced quotes"));
    command
}

/// Asserts that `actual_lines` has each line of `tests/golden/NAME.txt`.
#[track_caller]
pub fn assert_contains_golden(name: &str, actual_lines: impl IntoIterator<Item = String>) {
    let path = format!("{}/tests/golden/{name}.txt", env!("CARGO_MANIFEST_DIR"));
    let actual: BTreeSet<_> = actual_lines.into_iter().collect();
    if env::var_os(RELEASE_VARIABLE).is_some() {
        fs::write(&path, actual.iter().map(|line| format!("{line}\n")).collect::<String>())
            .unwrap();
    }
    let expected = fs::read_to_string(&path).unwrap();
    assert!(!expected.is_empty(), "{path} is empty");
    let missing: Vec<_> = expected.lines().filter(|&line| !actual.contains(line)).collect();
    assert!(missing.is_empty(), "these lines of {path} are missing from the output: {missing:#?}");
}

/// Returns the path and type of each field in `value`, or only the path of a `null` field.
pub fn list_json_fields(path: &str, value: &Value) -> Vec<String> {
    let mut lines = match value {
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(name, field)| list_json_fields(&format!("{path}.{name}"), field))
            .collect(),
        Value::Array(items) => {
            items.iter().flat_map(|item| list_json_fields(&format!("{path}[]"), item)).collect()
        }
        Value::Bool(_) => vec![format!("{path}: boolean")],
        Value::Number(_) => vec![format!("{path}: number")],
        Value::String(_) => vec![format!("{path}: string")],
        Value::Null => Vec::new(),
    };
    lines.push(path.into());
    lines
}
