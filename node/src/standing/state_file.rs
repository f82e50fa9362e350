//! The state file: one small JSON object, replaced atomically and synced.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use ringleader_core::standing::{
    Reconfiguration, SavedState,
    lease::HardState,
    membership::{self, MemberEntry, Membership},
};
use ringleader_proto::{Id, standing::MemberSet};
use serde::{Deserialize, Serialize};

use super::{StateFileError, StateLoadError, reconfigure_flag};
use crate::{limits, parse};

/// Incremented whenever the file's fields or their meaning change.
pub(super) const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Contents {
    version: u32,
    id: Id,
    term: u64,
    joined: bool,
    members: Vec<MemberEntry>,
    lease_ns: u64,
    former: Vec<Membership>,
}

/// A member's state file, locked so that no second process can use it.
pub struct StateFile {
    path: PathBuf,
    saved: SavedState,
    on_disk: Option<SavedState>,
    /// The lock lasts for as long as this file is open.
    _lock: File,
    with_command: MemberSet,
    last_save_duration: Duration,
}

impl StateFile {
    /// Locks and reads the member's state file in `directory`. Uses `initial_state` if there is
    /// none.
    pub fn open(
        directory: &Path,
        ring: &str,
        initial_state: SavedState,
        reconfiguration: &Reconfiguration,
    ) -> Result<Self, StateFileError> {
        let mut directory = std::path::absolute(directory).map_err(StateFileError::Path)?;
        if !ring.is_empty() {
            directory.push(format!("ring-{}", escape_file_name(ring)));
        }
        let path = directory
            .join(format!("node-{}.json", escape_file_name(&initial_state.id.to_string())));
        let lock = create_state_directory(&directory)
            .and_then(|()| File::create(path.with_extension("lock")))
            .map_err(|error| StateFileError::Directory(directory, error))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                return Err(StateFileError::AlreadyRunning(initial_state.id, path));
            }
            Err(error) => return Err(StateFileError::Lock(path, error)),
        }
        let exists = path.try_exists().map_err(StateFileError::Path)?;
        let on_disk = exists
            .then(|| decode_state(&parse::read_text(&path)?, &initial_state.id))
            .transpose()
            .map_err(|error| StateFileError::Load(path.clone(), error))?;
        let saved = match on_disk.clone() {
            Some(old) => old
                .resume(initial_state.membership, reconfiguration)
                .map_err(|error| StateFileError::Change(path.clone(), error))?,
            None => initial_state,
        };
        let has_flag = reconfiguration.reconfigure;
        reconfigure_flag::check_and_record(&path, has_flag, on_disk.as_ref(), &saved.membership)?;
        // The previous run may have crashed between its rename and its sync.
        sync_parent_directory(&path).map_err(|error| StateFileError::Sync(path.clone(), error))?;
        Ok(StateFile {
            path,
            saved,
            on_disk,
            _lock: lock,
            with_command: MemberSet::default(),
            last_save_duration: Duration::ZERO,
        })
    }

    /// The path of the state file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The state that the file holds, or will hold after the next save.
    pub fn saved(&self) -> &SavedState {
        &self.saved
    }

    /// Reads the members last known to have a command. Their separate file is not synced, since
    /// losing it does not affect safety.
    pub(super) fn read_with_command(&mut self) -> MemberSet {
        let text = fs::read_to_string(self.path.with_extension("commands")).unwrap_or_default();
        let index = |word: &str| {
            membership::find_index(&self.saved.membership.members, &word.parse().ok()?)
        };
        self.with_command = text.lines().filter_map(index).collect();
        self.with_command
    }

    pub(super) fn write_with_command(&mut self, with_command: MemberSet) {
        if std::mem::replace(&mut self.with_command, with_command) != with_command {
            let line = |index: usize| format!("{}\n", self.saved.membership.members[index].id);
            _ = fs::write(
                self.path.with_extension("commands"),
                with_command.iter().map(line).collect::<String>(),
            );
        }
    }

    /// The duration of the latest write.
    pub(super) fn last_save_duration(&self) -> Duration {
        self.last_save_duration
    }

    /// Performs and times a save's disk operations without replacing the state file.
    pub(super) fn check_disk(&mut self) -> Result<(), StateFileError> {
        self.write_temporary_file(|temporary_path, _| fs::remove_file(temporary_path))
    }

    /// Saves `hard_state`, and returns once it is synced to disk.
    pub fn save(&mut self, hard_state: HardState) -> Result<(), StateFileError> {
        self.saved.record_hard_state(hard_state);
        if self.on_disk.as_ref() != Some(&self.saved) {
            self.write_temporary_file(|temporary_path, path| fs::rename(temporary_path, path))?;
            self.on_disk = Some(self.saved.clone());
        }
        Ok(())
    }

    fn write_temporary_file(
        &mut self,
        finish: fn(&Path, &Path) -> io::Result<()>,
    ) -> Result<(), StateFileError> {
        let (started_at, temporary_path) = (Instant::now(), self.path.with_extension("draft"));
        let write = || {
            let mut file = File::create(&temporary_path)?;
            file.write_all(encode_state(&self.saved).as_bytes())?;
            file.sync_all()?;
            finish(&temporary_path, &self.path)?;
            sync_parent_directory(&self.path)
        };
        write().map_err(|error| StateFileError::Write(self.path.clone(), error))?;
        self.last_save_duration = started_at.elapsed();
        Ok(())
    }
}

fn create_state_directory(directory: &Path) -> io::Result<()> {
    let missing: Vec<_> =
        directory.ancestors().take_while(|directory| !directory.exists()).collect();
    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    missing.into_iter().try_for_each(sync_parent_directory)
}

fn sync_parent_directory(path: &Path) -> io::Result<()> {
    File::open(path.parent().unwrap_or(path))?.sync_all()
}

/// Percent-encodes `name`, which may contain a slash.
fn escape_file_name(name: &str) -> String {
    let escape_byte = |byte: u8| match byte {
        b'-' | b'.' | b'_' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    name.bytes().map(escape_byte).collect()
}

fn encode_state(saved: &SavedState) -> String {
    let SavedState { id, membership: Membership { members, lease_ns }, hard_state, former, .. } =
        saved.clone();
    let HardState { term, joined } = hard_state;
    let contents = Contents { version: VERSION, id, term, joined, members, lease_ns, former };
    serde_json::to_string(&contents).expect("plain data serialises") + "\n"
}

fn decode_state(text: &str, owner: &Id) -> Result<SavedState, StateLoadError> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    let Header { version } = serde_json::from_str(text).map_err(StateLoadError::Malformed)?;
    if version != VERSION {
        return Err(StateLoadError::Version(version));
    }
    let Contents { id, term, joined, members, lease_ns, former, .. } =
        serde_json::from_str(text).map_err(StateLoadError::Malformed)?;
    if id != *owner {
        return Err(StateLoadError::WrongOwner(id));
    }
    let membership = Membership { members, lease_ns };
    let is_valid = |membership: &Membership| {
        membership.members.len() <= limits::MAX_MEMBERS
            && u128::from(membership.lease_ns) <= limits::MAX_DURATION.as_nanos()
    };
    if term > limits::MAX_TERM || !is_valid(&membership) || !former.iter().all(is_valid) {
        return Err(StateLoadError::OutOfRange);
    }
    Ok(SavedState {
        id,
        membership,
        hard_state: HardState { term, joined },
        former,
        tentative: false,
    })
}
