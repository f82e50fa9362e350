//! The query parameters of the playground's URL.

use std::sync::LazyLock;

use anyhow::Context;
use clap::Args;
use ringleader_node::{model_args::ModelArgs, ring::AlgorithmSpec};

/// The flags of `run` that a URL may set, in addition to those of [`ModelArgs`]. No flag in either
/// group may name a command or a file.
const RING_FLAGS: [&str; 5] = ["algorithm", "ids", "nodes", "seed", "elect"];
/// The value of an enabled boolean flag, as in `anonymous=on`.
const FLAG_ENABLED: &str = "on";
/// The query parameters that are not flags.
const FIELDS: [&str; 6] = ["order", "steps", "at", "then", "beside", "token"];

/// The one declaration of the model's flags, which URLs and forms follow.
static MODEL_FLAGS: LazyLock<clap::Command> =
    LazyLock::new(|| ModelArgs::augment_args(clap::Command::new("model")));

/// The unvalidated query parameters of a URL.
#[derive(Clone, Default)]
pub struct Query(Vec<(String, String)>);

impl Query {
    /// Iterates over the names of the parameters that describe the ring.
    pub fn iter_flag_names() -> impl Iterator<Item = &'static str> {
        RING_FLAGS.into_iter().chain(MODEL_FLAGS.get_arguments().filter_map(clap::Arg::get_long))
    }

    /// Parses a query string. Empty values are dropped, since an HTML form submits its blank inputs
    /// too.
    pub fn parse(text: &str) -> Self {
        let fields = form_urlencoded::parse(text.as_bytes()).into_owned();
        Query(fields.filter(|(_, value)| !value.trim().is_empty()).collect())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Sets the parameter `name` to `value`, or removes it if `value` is `None`.
    pub fn with_field(mut self, name: &str, value: Option<impl ToString>) -> Self {
        self.0.retain(|(key, _)| key != name);
        self.0.extend(value.map(|value| (name.into(), value.to_string())));
        self
    }

    /// Sets a parameter for each of `flags`, which are `--name` or `--name=value`. It is the inverse
    /// of [`Self::to_flags`], so the command of `--program` is omitted.
    pub fn with_flags(self, flags: &[String]) -> Self {
        flags.iter().fold(self, |query, flag| {
            let flag = flag.trim_start_matches('-');
            match flag.split_once('=').unwrap_or((flag, FLAG_ENABLED)) {
                ("program", _) => query.with_field("algorithm", Some(AlgorithmSpec::PROGRAM)),
                (name, value) => query.with_field(name, Some(value)),
            }
        })
    }

    /// Keeps only the parameters whose name satisfies `predicate`.
    pub fn filter_fields(mut self, predicate: impl Fn(&str) -> bool) -> Self {
        self.0.retain(|(name, _)| predicate(name));
        self
    }

    /// Returns the first parameter name that is neither a flag nor in `FIELDS`.
    pub fn find_unknown_field(&self) -> Option<&str> {
        let mut names = self.0.iter().map(|(name, _)| name.as_str());
        names.find(|name| !is_flag(name) && !FIELDS.contains(name))
    }

    /// Returns the `launcher run` flags for this ring.
    pub fn to_flags(&self, program: Option<&str>) -> anyhow::Result<Vec<String>> {
        let mut flags = Vec::new();
        for (name, value) in self.0.iter().filter(|(name, _)| is_flag(name)) {
            flags.push(match (name.as_str(), value.as_str()) {
                ("algorithm", AlgorithmSpec::PROGRAM) => {
                    let hint = "this needs a program: start `launcher serve --program CMD`";
                    format!("--program={}", program.context(hint)?)
                }
                (_, FLAG_ENABLED) if is_boolean_flag(name) => {
                    format!("--{name}")
                }
                _ => format!("--{name}={value}"),
            });
        }
        Ok(flags)
    }
}

fn is_flag(name: &str) -> bool {
    Query::iter_flag_names().any(|flag| flag == name)
}

fn is_boolean_flag(name: &str) -> bool {
    let mut flags = MODEL_FLAGS.get_arguments();
    flags.any(|flag| flag.get_long() == Some(name) && !flag.get_action().takes_values())
}

impl std::fmt::Display for Query {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let text = form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.0).finish();
        // Commas are valid in a URL, and lists are more readable with them unescaped.
        f.write_str(&text.replace("%2C", ","))
    }
}
