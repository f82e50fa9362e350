//! An ssh connection to a relay. It multiplexes the frames of that host's nodes.

use ringleader_node::net::Connection;
use ringleader_proto::control::{Relayed, SlotEvent};
use tokio::{
    io::{BufReader, Join},
    process::{ChildStdin, ChildStdout},
    time::{interval, timeout},
};

use super::process::SshProcess;
use crate::{
    fleet::slots::{EventSender, Requests},
    limits,
};

pub struct Tunnel {
    pub host: String,
    pub ssh: SshProcess,
    pub frames: Connection<Join<BufReader<ChildStdout>, ChildStdin>>,
}

impl Tunnel {
    /// `slots` maps the relay's node indexes, which start at 0, to the fleet's slots.
    pub async fn forward_frames(
        mut self,
        slots: Vec<usize>,
        mut requests: Requests,
        event_sender: EventSender,
    ) {
        let mut heartbeat = interval(limits::CONTROL_IDLE_TIMEOUT / 10);
        loop {
            tokio::select! {
                biased;
                request = requests.recv() => {
                    let Some((slot, request)) = request else { break };
                    let index = slots.partition_point(|&other| other < slot);
                    self.frames.queue(&Relayed::Request(index as u32, request));
                }
                frame = self.frames.receive::<(u32, SlotEvent)>() => {
                    let Ok((index, event)) = frame else { break };
                    let Some(&slot) = slots.get(index as usize) else { break };
                    _ = event_sender.send((slot, event));
                }
                _ = heartbeat.tick() => self.frames.queue(&Relayed::Heartbeat),
            }
        }
        _ = timeout(limits::LINGER_TIME, self.frames.flush()).await;
        drop(self.frames);
        let message = self.ssh.wait_for_exit_message().await;
        for slot in slots {
            _ = event_sender.send((
                slot,
                SlotEvent::Disconnected(format!(
                    "was lost with the connection to {}: {message}",
                    self.host
                )),
            ));
        }
    }
}
