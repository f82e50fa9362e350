//! Drives an election whose turns are asynchronous.

use std::{
    future::poll_fn,
    task::{Context, Poll},
};

use ringleader_core::election::{Effects, Election, Wait};
use tokio::time::timeout;

use super::{Program, error_text, process::Received, supervisor::Notice};

/// An election whose algorithm is a user's program.
#[allow(async_fn_in_trait, reason = "a node has one thread, so no future need be `Send`")]
pub trait ProgramElection {
    /// Returns whether the program has a turn in progress.
    fn is_turn_pending(&self) -> bool;

    /// Processes the program's output. Returns `Ready` if there was any.
    fn poll_turn(&mut self, cx: &mut Context, effects: &mut impl Effects<String>) -> Poll<()>;

    /// Runs until the program blocks on a message that has not arrived, or ends.
    async fn run_until_blocked(&mut self, effects: &mut impl Effects<String>);

    /// Closes the program's stdin, which signals the end of the election.
    fn close_input(&mut self);

    /// Closes the program's stdin and waits for it to exit. The exit code is ignored, because many
    /// programs treat end of input as an error. An `Err` is printed after the node's ID.
    async fn close(&mut self) -> Result<(), String>;
}

impl ProgramElection for Election<Program> {
    fn is_turn_pending(&self) -> bool {
        self.state().wait == Some(Wait::Pending)
    }

    fn poll_turn(&mut self, cx: &mut Context, effects: &mut impl Effects<String>) -> Poll<()> {
        let (mut progress, mut is_ready) = (Poll::Pending, true);
        let received = self.state().received;
        while is_ready && self.is_turn_pending() && self.state().received == received {
            self.resume(effects, |program, turn| match program.poll_step(cx, turn) {
                Poll::Ready(wait) => {
                    progress = Poll::Ready(());
                    wait
                }
                Poll::Pending => {
                    is_ready = false;
                    Wait::Pending
                }
            });
        }
        progress
    }

    async fn run_until_blocked(&mut self, effects: &mut impl Effects<String>) {
        while self.is_turn_pending() {
            poll_fn(|cx| self.poll_turn(cx, effects)).await;
        }
    }

    fn close_input(&mut self) {
        self.machine_mut().process.close_stdin();
    }

    async fn close(&mut self) -> Result<(), String> {
        self.close_input();
        let (own_id, program) = (self.state().id.clone(), self.machine_mut());
        let exit_timeout = program.timeout;
        let mut orphan = None;
        let exit_result = timeout(exit_timeout, async {
            loop {
                match poll_fn(|cx| program.process.poll_output(cx)).await {
                    Received::Notice(Notice::Orphan(name)) => orphan = Some(name),
                    Received::End => break,
                    _ => {}
                }
            }
        })
        .await;
        program.process.log.flush_partial_line();
        program.forward_log(&own_id);
        exit_result.map_err(|_| error_text::describe_exit_timeout(exit_timeout))?;
        orphan.map_or(Ok(()), |name| Err(error_text::describe_orphan(&name)))
    }
}
