//! The shell script that starts a relay on a host where the launcher may not be installed.

use std::fs;

use anyhow::Context;
use ring::digest::{SHA256, digest};
use ringleader_node::sys;

use crate::fleet::relay::READY_MARKER;

/// Copies the launcher, unless the host has it cached. Reads `$size` and `$hash`, and sets `$bin`.
const INSTALL: &str = include_str!("install.sh");

/// A line that the script prints. Any other line comes from the user's login files.
pub enum BootstrapLine {
    LoggedIn,
    CopyRequired,
    /// The number of bytes of the executable received so far.
    Received(usize),
    /// The script failed. The text explains the error that the shell printed.
    Failed(String),
    /// The relay is running, with this protocol version.
    Ready(String),
}

impl BootstrapLine {
    pub fn parse(line: &str) -> Option<BootstrapLine> {
        if let Some(version) = line.strip_prefix(READY_MARKER) {
            return Some(BootstrapLine::Ready(version.into()));
        }
        let line = line.strip_prefix("ringleader-")?;
        let (keyword, detail) = line.split_once(' ').unwrap_or((line, ""));
        let hint = "set XDG_CACHE_HOME to another directory there, or pass --remote-bin PATH";
        let (os, arch) = (std::env::consts::OS, std::env::consts::ARCH);
        Some(match keyword {
            "logged-in" => BootstrapLine::LoggedIn,
            "wants-copy" => BootstrapLine::CopyRequired,
            "received" => BootstrapLine::Received(detail.parse().ok()?),
            "cannot-write" => BootstrapLine::Failed(format!("cannot write to {detail}: {hint}")),
            "noexec" => BootstrapLine::Failed(format!(
                "no program may run from {detail}, as when it is mounted noexec: {hint}"
            )),
            "cannot-run" => BootstrapLine::Failed(format!(
                "the host is {detail}, and this launcher was built for {os} {arch}; \
                 install one that can run there, and pass --remote-bin PATH"
            )),
            _ => return None,
        })
    }
}

pub struct Bootstrap {
    /// Shell code that sets `$bin`.
    locate_script: String,
    /// Empty with `--remote-bin`.
    executable: Vec<u8>,
    program: Option<String>,
}

impl Bootstrap {
    pub fn new(remote_bin: Option<String>, program: Option<&str>) -> anyhow::Result<Self> {
        let program = program.map(String::from);
        if let Some(path) = remote_bin {
            let locate_script = match path.strip_prefix("~/") {
                Some(relative_path) => format!("bin=$HOME/{}", shlex::try_quote(relative_path)?),
                None if path.contains('/') && !path.starts_with('/') => {
                    format!("bin=$HOME/{}", shlex::try_quote(&path)?)
                }
                None => format!("bin={}", shlex::try_quote(&path)?),
            };
            return Ok(Bootstrap { locate_script, executable: Vec::new(), program });
        }
        let executable = sys::get_executable_path()
            .and_then(fs::read)
            .context("cannot read the launcher's own file")?;
        let hash = hex::encode(&digest(&SHA256, &executable).as_ref()[..12]);
        let locate_script = format!("size={} hash={hash}\n{INSTALL}", executable.len());
        Ok(Bootstrap { locate_script, executable, program })
    }

    pub fn executable(&self) -> &[u8] {
        &self.executable
    }

    /// Builds a command that works in any login shell on the host.
    pub fn build_remote_command(&self, nodes: usize) -> anyhow::Result<String> {
        Ok(build_portable_command(&self.build_script(&self.locate_script, nodes)?))
    }

    /// Builds a script for `sh` on this machine, which needs no copy of the launcher.
    pub fn build_local_script(&self, nodes: usize) -> anyhow::Result<String> {
        let path = sys::get_executable_path().context("cannot find the launcher's own file")?;
        self.build_script(&format!("bin={}", shlex::try_quote(&path.to_string_lossy())?), nodes)
    }

    /// `locate_script` is shell code that sets `$bin`.
    fn build_script(&self, locate_script: &str, nodes: usize) -> anyhow::Result<String> {
        // The first `echo` terminates any partial line that the login files printed.
        let mut script = format!("echo; echo ringleader-logged-in\n{locate_script}\n");
        let mut arguments = format!("relay --nodes {nodes}");
        if let Some(program) = &self.program {
            // On a shared file system, this keeps the program's relative paths valid.
            let working_directory = std::env::current_dir().unwrap_or_default();
            script += &format!(
                "cd {} 2>/dev/null\n",
                shlex::try_quote(&working_directory.to_string_lossy())?
            );
            arguments += &format!(" --program={}", shlex::try_quote(program)?);
        }
        script += &format!(r#"exec "$bin" {arguments}"#);
        Ok(script)
    }
}

/// Returns a command that runs `script` in `sh`. Quoting differs between login shells: even inside
/// single quotes, csh interprets `!` and line breaks, and fish `\\`. So each potentially special
/// byte is encoded as an octal escape, which `printf` decodes.
fn build_portable_command(script: &str) -> String {
    let escape = |byte: u8| {
        if byte.is_ascii_alphanumeric() || b" -_=/.,:;".contains(&byte) {
            char::from(byte).to_string()
        } else {
            format!("\\{byte:03o}")
        }
    };
    let escaped: String = script.bytes().map(escape).collect();
    format!(r#"exec sh -c 'eval "$(printf "{escaped}")"'"#)
}
