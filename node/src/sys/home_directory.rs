//! The user's home directory, without loading name-service modules into a static binary.

use std::{env, ffi::OsStr, os::unix::ffi::OsStrExt, path::PathBuf, process::Command};

/// Returns `HOME`, or else the directory in the user's passwd entry.
pub(crate) fn find_home_directory() -> Option<PathBuf> {
    super::prepare_name_lookup();
    // A static glibc now reads only /etc/passwd, but the entry may be in LDAP, for example.
    let is_static_glibc = cfg!(all(target_env = "gnu", target_feature = "crt-static"));
    env::home_dir().or_else(|| is_static_glibc.then(query_getent)?)
}

/// The host's `getent` is linked dynamically, so it can load every module.
fn query_getent() -> Option<PathBuf> {
    let uid = rustix::process::getuid().as_raw().to_string();
    let entry = Command::new("getent").args(["passwd", &uid]).output().ok()?.stdout;
    let directory = entry.split(|&byte| byte == b':').nth(5)?;
    Some(OsStr::from_bytes(directory).into())
}
