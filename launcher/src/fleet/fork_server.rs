//! Starts many nodes at once: this executable is run once, as `launcher node --child`, and forks.
//!
//! A fork costs a fraction of an exec. Forked nodes also have their code at the same addresses, so
//! context switches between them preserve a core's caches and branch history.

use std::{
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, OwnedFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    process::{self, Command, ExitStatus},
};

use anyhow::Context;
use ringleader_node::{mode, sys};
use rustix::{
    io::{Errno, FdFlags, fcntl_setfd, retry_on_intr},
    net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
        SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
    },
    process::{Pid, Signal, WaitOptions, kill_process, waitpid},
};

/// The arguments that select fork server mode. The node count and an optional program follow.
pub const CHILD_COMMAND: [&str; 2] = ["node", "--child"];

/// The launcher's handle to the fork server. On drop, the nodes are reparented to the launcher.
pub struct ForkServer {
    parent: process::Child,
    socket: UnixStream,
}

impl ForkServer {
    pub fn start(nodes: usize, program: Option<&str>) -> io::Result<Self> {
        let (socket, server_socket) = UnixStream::pair()?;
        sys::set_child_subreaper(true);
        let parent = Command::new(sys::get_executable_path()?)
            .args(CHILD_COMMAND)
            .arg(nodes.to_string())
            .args(program)
            .stdin(OwnedFd::from(server_socket))
            // Only the launcher receives Ctrl-C, so it can still query each node's progress.
            .process_group(0)
            .spawn()?;
        Ok(ForkServer { parent, socket })
    }

    /// Returns the next forked node and its control socket.
    pub fn receive_node(&mut self) -> io::Result<(Child, UnixStream)> {
        let mut pid_or_errno = [0; 4];
        let mut buffer = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut ancillary = RecvAncillaryBuffer::new(&mut buffer);
        retry_on_intr(|| {
            let data = &mut [IoSliceMut::new(&mut pid_or_errno)];
            recvmsg(&self.socket, data, &mut ancillary, RecvFlags::empty())
        })?;
        let pid_or_errno = i32::from_ne_bytes(pid_or_errno);
        let control = ancillary.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
            _ => None,
        });
        match (control, Pid::from_raw(pid_or_errno.max(0))) {
            (Some(control), Some(pid)) => {
                fcntl_setfd(&control, FdFlags::CLOEXEC)?;
                Ok((Child(Some(pid)), control.into()))
            }
            _ if pid_or_errno < 0 => Err(io::Error::from_raw_os_error(-pid_or_errno)),
            _ => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }
}

impl Drop for ForkServer {
    fn drop(&mut self) {
        _ = self.parent.kill();
        _ = self.parent.wait();
        sys::set_child_subreaper(false);
    }
}

/// Runs the fork server. For each node, sends its PID and control socket, or a negated `errno`.
pub fn fork_nodes(mut arguments: impl Iterator<Item = String>) -> anyhow::Result<u8> {
    let nodes = arguments.next().and_then(|count| count.parse().ok());
    for _ in 0..nodes.context("--child is for the launcher's own use")? {
        match UnixStream::pair().and_then(|pair| Ok((fork_process()?, pair))) {
            Ok((0, (launcher_socket, control))) => {
                drop(launcher_socket);
                // Replace stdin, so that the launcher reads EOF if the fork server exits.
                rustix::stdio::dup2_stdin(&control)?;
                return mode::run_as_child(control, arguments.next());
            }
            Ok((pid, (launcher_socket, _))) => send_node(pid, Some(launcher_socket))?,
            Err(error) => send_node(-error.raw_os_error().unwrap_or_default(), None)?,
        }
    }
    Ok(0)
}

#[allow(unsafe_code)]
fn fork_process() -> io::Result<i32> {
    // SAFETY: `fork_nodes` runs at the start of `main`, so there is no other thread and no runtime.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(pid),
    }
}

fn send_node(pid_or_errno: i32, control: Option<UnixStream>) -> io::Result<()> {
    let sockets = control.as_ref().map(AsFd::as_fd);
    let mut buffer = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut ancillary = SendAncillaryBuffer::new(&mut buffer);
    ancillary.push(SendAncillaryMessage::ScmRights(sockets.as_slice()));
    let pid_or_errno = pid_or_errno.to_ne_bytes();
    sendmsg(io::stdin(), &[IoSlice::new(&pid_or_errno)], &mut ancillary, SendFlags::empty())?;
    Ok(())
}

/// A node process that is killed on drop.
pub struct Child(Option<Pid>);

impl Child {
    /// Returns a description of the exit status. A process that is already exiting keeps its
    /// status.
    pub fn kill_and_wait(&mut self) -> String {
        self.reap_process().map_or("has exited".into(), sys::describe_exit)
    }

    fn reap_process(&mut self) -> Result<ExitStatus, Errno> {
        let pid = self.0.take().ok_or(Errno::CHILD)?;
        // Check for an unreaped child first: any other PID may have been reused.
        let mut wait_result = waitpid(Some(pid), WaitOptions::NOHANG)?;
        if wait_result.is_none() {
            kill_process(pid, Signal::KILL)?;
            wait_result = retry_on_intr(|| waitpid(Some(pid), WaitOptions::empty()))?;
        }
        let (_, status) = wait_result.ok_or(Errno::CHILD)?;
        Ok(std::os::unix::process::ExitStatusExt::from_raw(status.as_raw()))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        _ = self.reap_process();
    }
}
