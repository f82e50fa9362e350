//! Logs in to a host, copies the launcher if necessary, and starts the relay.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use ringleader_node::{console, net::Connection, random};
use ringleader_proto::{hello::VERSION, limits};
use tokio::{
    io::{AsyncWriteExt, BufReader},
    process::{ChildStdin, ChildStdout},
    sync::{Semaphore, watch},
    time::{Instant, sleep, timeout, timeout_at},
};

use super::{
    banner::{NO_BANNER, is_server_busy},
    bootstrap::{Bootstrap, BootstrapLine},
    config::Config,
    process::{LINE_SEPARATOR, SshProcess, read_line},
    throttle::Throttle,
    tunnel::Tunnel,
};
use crate::plan::hosts::Host;

/// Maximum concurrent `ssh -G` processes. More would only compete for CPU time.
const MAX_CONCURRENT_QUERIES: usize = 16;
/// Maximum retries if a server disconnects before sending its banner, as a busy sshd does.
const MAX_RETRIES: u32 = 4;
/// The initial backoff. Jitter multiplies it by 1 to 2, and it doubles with each retry.
const RETRY_BACKOFF: Duration = Duration::from_millis(200);
/// The peer address in ssh's errors for a connection through a jump host.
const PROXIED_PEER: &str = "UNKNOWN port 65535";

/// State shared by all logins of one run.
pub struct Logins {
    ssh: Vec<String>,
    bootstrap: Bootstrap,
    queries: Semaphore,
    throttle: Throttle,
}

/// The percentage of the launcher that a host has received, if it is being copied there.
pub type Progress = watch::Sender<Option<usize>>;

impl Logins {
    pub fn new(ssh: Vec<String>, bootstrap: Bootstrap) -> Self {
        let (queries, throttle) = (Semaphore::new(MAX_CONCURRENT_QUERIES), Throttle::default());
        Logins { ssh, bootstrap, queries, throttle }
    }

    pub async fn open_tunnel(
        &self,
        host: &Host,
        nodes: usize,
        progress: Progress,
    ) -> anyhow::Result<Tunnel> {
        let (config, script) = if host.is_local {
            (Config::for_local_shell(host), self.bootstrap.build_local_script(nodes)?)
        } else {
            let _permit = self.queries.acquire().await?;
            (Config::query(&self.ssh, host).await, self.bootstrap.build_remote_command(nodes)?)
        };
        let (ssh, mut stdin, mut stdout) = self.log_in(&config, script).await?;
        let mut step = wait_for_step(&mut stdout, limits::CONTROL_IDLE_TIMEOUT).await?;
        if let Some(BootstrapLine::CopyRequired) = step {
            tracing::info!("copying the launcher to {}", host.name);
            step = self.copy_executable(&mut stdin, &mut stdout, progress).await?;
        }
        match step {
            Some(BootstrapLine::Ready(version)) => ensure!(
                version == VERSION.to_string(),
                "its launcher uses protocol version {version}, and this launcher uses version {VERSION}"
            ),
            Some(BootstrapLine::Failed(reason)) => {
                bail!("{} ({reason})", ssh.wait_for_exit_message().await)
            }
            _ => bail!(ssh.wait_for_exit_message().await),
        }
        ssh.set_log_prefix(&host.name);
        let frames = Connection::new(tokio::io::join(stdout, stdin));
        Ok(Tunnel { host: host.name.clone(), ssh, frames })
    }

    async fn log_in(
        &self,
        config: &Config,
        script: String,
    ) -> anyhow::Result<(SshProcess, ChildStdin, BufReader<ChildStdout>)> {
        let command = [&config.command[..], &[script]].concat();
        let login_timeout = config.connect_timeout + limits::CONTROL_IDLE_TIMEOUT;
        let _permit = self.throttle.acquire_permit(&config.first_hop).await;
        let mut retries = 0;
        loop {
            let (ssh, stdin, mut stdout) = SshProcess::start(&command)?;
            let step = wait_for_step(&mut stdout, login_timeout).await.map_err(|error| {
                match &config.proxy {
                    Some(proxy) => error.context(format!("through {proxy}")),
                    None => error,
                }
            })?;
            if step.is_some() {
                self.throttle.record_login(&config.first_hop);
                return Ok((ssh, stdin, stdout));
            }
            let message = ssh.wait_for_exit_message().await;
            if !is_server_busy(message.split(LINE_SEPARATOR)) || retries == MAX_RETRIES {
                bail!(add_proxy_context(message, config));
            }
            let jitter = (random::generate_u64() % 1000) as f64 / 1000.0;
            sleep(RETRY_BACKOFF.mul_f64(1.0 + jitter) * (1 << retries)).await;
            retries += 1;
        }
    }

    /// Sends the executable, and fails if the transfer stalls. Returns the script's next step.
    async fn copy_executable(
        &self,
        stdin: &mut ChildStdin,
        stdout: &mut BufReader<ChildStdout>,
        progress: Progress,
    ) -> anyhow::Result<Option<BootstrapLine>> {
        let executable = self.bootstrap.executable();
        let send = async {
            // Ignore a write error: the script's output reports the cause.
            _ = stdin.write_all(executable).await;
            std::future::pending().await
        };
        let track_progress = async {
            let (mut received, mut last_progress_at) = (0, Instant::now());
            loop {
                progress.send_replace(Some(100 * received / executable.len().max(1)));
                let step =
                    timeout_at(last_progress_at + limits::CONTROL_IDLE_TIMEOUT, read_step(stdout))
                        .await;
                match step.ok().context("the copy has stalled")? {
                    Some(BootstrapLine::Received(bytes)) if bytes > received => {
                        (received, last_progress_at) =
                            (bytes.min(executable.len()), Instant::now());
                    }
                    Some(BootstrapLine::Received(_)) => {}
                    other => return Ok(other),
                }
            }
        };
        tokio::select! {
            never = send => never,
            step = track_progress => step,
        }
    }
}

/// Attributes `message` to the jump host or the target, which ssh does not distinguish.
fn add_proxy_context(message: String, config: &Config) -> String {
    match &config.proxy {
        Some(proxy) if message.contains(NO_BANNER) || message.contains(PROXIED_PEER) => {
            format!(
                "{proxy} did not connect us to it: {message} (a jump host must not prompt either)"
            )
        }
        Some(proxy) => format!("through {proxy}: {message}"),
        None => message,
    }
}

async fn wait_for_step(
    stdout: &mut BufReader<ChildStdout>,
    step_timeout: Duration,
) -> anyhow::Result<Option<BootstrapLine>> {
    let step = timeout(step_timeout, read_step(stdout)).await;
    step.ok().with_context(|| {
        format!("its shell has not responded for {}", console::format_duration(step_timeout))
    })
}

/// Returns `None` at the end of `stdout`.
async fn read_step(stdout: &mut BufReader<ChildStdout>) -> Option<BootstrapLine> {
    loop {
        if let Some(step) = BootstrapLine::parse(&read_line(stdout).await?) {
            return Some(step);
        }
    }
}
