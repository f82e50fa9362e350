//! `launcher keygen`: generates a shared key.

use std::{io::ErrorKind, path::PathBuf};

use anyhow::{Context, bail};
use ringleader_node::{parse, random};
use ringleader_proto::Key;

use crate::output_file::create_private_file;

#[derive(clap::Args)]
pub struct Args {
    /// The output file, readable only by its owner
    file: PathBuf,

    /// Keep the existing key, if there is one
    #[arg(long)]
    if_missing: bool,
}

pub fn run_command(Args { file, if_missing }: Args) -> anyhow::Result<u8> {
    let path = file.display();
    let line = Key(random::generate_bytes()).to_hex() + "\n";
    // Check first: keeping an existing key must not require disk space or write permission.
    let created = match file.exists() {
        true => Err(ErrorKind::AlreadyExists.into()),
        false => create_private_file(&file, line.as_bytes()),
    };
    match created {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            if !if_missing {
                bail!("{path} already exists; remove it first if no ring needs it");
            }
            parse::read_key(&file)?;
        }
        created => {
            created.with_context(|| format!("cannot write {path}"))?;
            tracing::info!(
                "wrote {path}: give it to every node with --key-file, and to nobody else"
            );
        }
    }
    Ok(0)
}
