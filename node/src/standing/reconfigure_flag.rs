//! Limits `--reconfigure` to one change, so that a flag left set cannot accept a later mistake.

use std::{fs, path::Path};

use ringleader_core::standing::{SavedState, membership::Membership};

use super::StateFileError;

/// Refuses a change from `on_disk` to `membership` if the flag has been set since an earlier change
/// completed. A file beside `state_file` stores the membership last requested with the flag.
pub fn check_and_record(
    state_file: &Path,
    has_flag: bool,
    on_disk: Option<&SavedState>,
    membership: &Membership,
) -> Result<(), StateFileError> {
    let path = state_file.with_extension("reconfigure");
    let requested: Option<Membership> =
        fs::read(&path).ok().and_then(|json| serde_json::from_slice(&json).ok());
    let joined = on_disk.filter(|saved| saved.hard_state.joined).map(|saved| &saved.membership);
    let is_expired = joined.is_some() && joined == requested.as_ref();
    let is_unchanged = joined == Some(membership);
    if is_expired && !is_unchanged {
        return Err(StateFileError::ReconfigureExpired(path));
    }
    let is_undo = is_unchanged && requested.is_some() && !is_expired;
    // Ignore write errors: the state file's disk check reports them.
    if has_flag && !is_undo {
        _ = fs::write(
            path,
            serde_json::to_string(membership).expect("plain data serialises") + "\n",
        );
    } else {
        _ = fs::remove_file(path);
    }
    Ok(())
}
