//! The file that keeps a member's [`TermHistory`] across restarts.
//!
//! It does not affect safety. So it is not synced, and a missing or damaged file reads as empty.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use ringleader_core::standing::eligibility::TermHistory;

fn get_path(state_file: &Path) -> PathBuf {
    state_file.with_extension("history")
}

/// Returns the history beside `state_file`, and its age. A history with a term above `saved_term`
/// predates the loss of the state file, and is ignored.
pub fn read_history(state_file: &Path, saved_term: u64) -> Option<(TermHistory, Duration)> {
    let path = get_path(state_file);
    let history: TermHistory = serde_json::from_slice(&fs::read(&path).ok()?).ok()?;
    let age = path.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default();
    history.last_failed_term.is_none_or(|term| term.number <= saved_term).then_some((history, age))
}

pub fn write_history(state_file: &Path, history: TermHistory) {
    let json = serde_json::to_string(&history).expect("plain data serialises") + "\n";
    let temporary_path = state_file.with_extension("history-draft");
    _ = fs::write(&temporary_path, json)
        .and_then(|()| fs::rename(temporary_path, get_path(state_file)));
}
