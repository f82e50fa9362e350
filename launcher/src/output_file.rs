//! Output files. An invalid path is rejected before the command runs, and files are written
//! atomically.

use std::{
    fs::{self, File, Metadata, OpenOptions, Permissions},
    io::{self, Read, Write},
    os::{
        fd::AsFd,
        unix::fs::{MetadataExt, PermissionsExt},
    },
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use tempfile::NamedTempFile;

/// The file format of an output.
pub struct Format {
    name: &'static str,
    extensions: &'static [&'static str],
    /// Identifies a previous output that has no extension. Such a file may be overwritten.
    prefix: &'static str,
}

pub const HTML: Format =
    Format { name: ".html", extensions: &["html", "htm"], prefix: "<!doctype html>" };
pub const HTML_OR_SVG: Format = Format { name: ".html or .svg", ..HTML };
pub const SVG: Format = Format { name: ".svg", extensions: &["svg"], prefix: "<svg" };
pub const CSV: Format = Format { name: ".csv", extensions: &["csv"], prefix: "algorithm,n," };
pub const COMPOSE: Format = Format { name: ".yml", extensions: &["yml", "yaml"], prefix: "# A " };

/// The modes of new files, before the umask.
const PUBLIC_MODE: u32 = 0o666;
const PRIVATE_MODE: u32 = 0o600;

pub struct OutputFile(PathBuf);

impl Format {
    /// Validates `path` without modifying it. `inputs` are the files that the same command reads.
    pub fn prepare_output(
        &self,
        path: Option<&Path>,
        inputs: &[&Path],
    ) -> anyhow::Result<Option<OutputFile>> {
        let Some(path) = path else { return Ok(None) };
        // Resolve symlinks, so that the target is replaced and the link is preserved.
        let file = OutputFile(path.canonicalize().unwrap_or_else(|_| path.into()));
        self.validate_path(&file, inputs)
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Some(file))
    }

    fn validate_path(&self, file: &OutputFile, inputs: &[&Path]) -> anyhow::Result<()> {
        let path = &file.0;
        ensure!(!path.is_dir() && !path.to_string_lossy().ends_with('/'), "it is a directory");
        let existing = match fs::metadata(path) {
            Ok(metadata) if !metadata.is_file() || find_standard_stream(&metadata).is_some() => {
                return Ok(());
            }
            Ok(metadata) => Some(metadata),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => bail!(error),
        };
        let format_name = self.name;
        if let Some(extension) = path.extension() {
            ensure!(
                self.extensions.iter().any(|allowed| extension.eq_ignore_ascii_case(allowed)),
                "by its name it is not a {format_name} file, and that is what this option writes"
            );
        }
        if let Some(existing) = existing {
            let is_input =
                inputs.iter().flat_map(fs::metadata).any(|input| is_same_file(&input, &existing));
            ensure!(!is_input, "this command reads it");
            let existing = OpenOptions::new().read(true).append(true).open(path)?;
            let mut prefix = Vec::new();
            existing.take(self.prefix.len() as u64).read_to_end(&mut prefix)?;
            ensure!(
                path.extension().is_some() || self.prefix.as_bytes().starts_with(&prefix),
                "it exists and is not a {format_name} file; remove it first \
                 if you mean to replace it"
            );
        }
        write_temporary_file(path, PUBLIC_MODE, b"")?;
        Ok(())
    }
}

impl OutputFile {
    pub fn write(&self, content: &[u8]) -> anyhow::Result<()> {
        self.replace_content(content).with_context(|| format!("cannot write {}", self.0.display()))
    }

    fn replace_content(&self, content: &[u8]) -> io::Result<()> {
        let existing = fs::metadata(&self.0).ok();
        if let Some(mut stream) = existing.as_ref().and_then(find_standard_stream) {
            return stream.write_all(content);
        } else if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
            // A pipe or a device.
            return fs::write(&self.0, content);
        }
        // Keep the temporary file private until it has the existing file's permissions.
        let temporary_file = write_temporary_file(
            &self.0,
            if existing.is_some() { PRIVATE_MODE } else { PUBLIC_MODE },
            content,
        )?;
        if let Some(existing) = existing {
            temporary_file.as_file().set_permissions(existing.permissions())?;
        }
        temporary_file.persist(&self.0)?;
        Ok(())
    }
}

/// Creates a file with mode 0600. Fails if `path` exists.
pub fn create_private_file(path: &Path, content: &[u8]) -> io::Result<()> {
    write_temporary_file(path, PRIVATE_MODE, content)?.persist_noclobber(path)?;
    Ok(())
}

/// Writes `content` to a temporary file in the directory of `path`, for an atomic rename. The file
/// is deleted on drop.
fn write_temporary_file(path: &Path, mode: u32, content: &[u8]) -> io::Result<NamedTempFile> {
    let directory = path.parent().filter(|directory| !directory.as_os_str().is_empty());
    let mut temporary_file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(directory.unwrap_or(Path::new(".")))
        // Replace the original error, which contains the temporary file's random name.
        .map_err(|error| match error.kind() {
            kind @ io::ErrorKind::NotFound => io::Error::new(kind, "its directory does not exist"),
            kind => kind.into(),
        })?;
    temporary_file.as_file_mut().write_all(content)?;
    // A network file system may not report a full disk until `fsync`.
    temporary_file.as_file().sync_all()?;
    Ok(temporary_file)
}

/// Returns stdout or stderr if it refers to `file`. `/dev/stdout` may resolve to a log file, which
/// must not be replaced.
fn find_standard_stream(file: &Metadata) -> Option<File> {
    let streams = [io::stdout().as_fd(), io::stderr().as_fd()].map(|fd| fd.try_clone_to_owned());
    let mut streams = streams.into_iter().flatten().map(File::from);
    streams.find(|stream| stream.metadata().is_ok_and(|metadata| is_same_file(&metadata, file)))
}

fn is_same_file(left: &Metadata, right: &Metadata) -> bool {
    (left.dev(), left.ino()) == (right.dev(), right.ino())
}
