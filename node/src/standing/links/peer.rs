//! The two connections with one other member, and the dialling of the outbound one.

use std::{
    cell::Cell,
    pin::Pin,
    rc::Rc,
    task::{Context, Poll},
    time::Duration,
};

use ringleader_proto::hello::HelloResponse;
use tokio::time::sleep;

use super::{
    Admission, LinkEvent,
    connections::{Inbound, Outbound},
    poll_frame,
};
use crate::{
    limits,
    net::{self, Backoff, NetError, Security},
};

/// The maximum backoff between a leader's dials.
const MAX_LEADER_BACKOFF: Duration = Duration::from_millis(40);

type Dialling = Pin<Box<dyn Future<Output = Result<Outbound, NetError>>>>;

#[derive(Default)]
pub struct Peer {
    pub inbound: Option<Inbound>,
    pub outbound: Option<Outbound>,
    dialling: Option<Dialling>,
    /// Whether the latest dial completed the TCP handshake, even if the process has not responded.
    pub accepted: Rc<Cell<bool>>,
    backoff: Backoff,
    /// Why the latest dial was refused, if it was.
    pub refusal: Option<String>,
    /// The last time at which the member was connected, or a new connection was made.
    pub last_connected_ns: Option<u64>,
}

/// The settings shared by all of a member's dials.
pub struct Dialler {
    pub admission: Admission,
    pub security: Rc<Security>,
    /// Set on a leader, which redials with a short backoff. An unresponsive member may be a paused
    /// leader, which must detect the new term as soon as it resumes.
    pub is_eager: bool,
}

impl Peer {
    /// Resets the backoff, so that the next poll dials immediately if there is no connection.
    pub fn redial(&mut self) {
        (self.dialling, self.backoff) = (None, Backoff::default());
    }

    /// Stores `inbound`. It proves that the member is up, so the dial backoff is reset.
    pub fn set_inbound(&mut self, inbound: Inbound) {
        (self.inbound, self.last_connected_ns) = (Some(inbound), None);
        if !self.backoff.delay().is_zero() {
            self.redial();
        }
    }

    /// Reads at most one frame, so that no member can starve the others.
    pub fn poll(
        &mut self,
        cx: &mut Context,
        index: usize,
        dialler: &mut Dialler,
        events: &mut Vec<LinkEvent>,
    ) {
        // The next frame may already be buffered, so continue after a stale one.
        while let Some(inbound) = &mut self.inbound
            && let Poll::Ready(read) = poll_frame(&mut inbound.connection, cx)
        {
            let event = match read {
                Ok(numbered) => {
                    inbound.accept_tcp_frame(numbered).map(|frame| LinkEvent::Frame(index, frame))
                }
                Err(_) => self.inbound.take().map(|_| LinkEvent::Disconnected(index)),
            };
            if let Some(event) = event {
                events.push(event);
                break;
            }
        }
        // The peer sends nothing on this connection, so readability means that it has closed.
        if self
            .outbound
            .take_if(|outbound| outbound.connection.poll_exchange(cx).is_ready())
            .is_some()
        {
            self.backoff.record_failure(Backoff::INITIAL_DELAY);
        }
        while self.outbound.is_none() {
            let dialling = self.dialling.get_or_insert_with(|| {
                self.accepted.set(false);
                dialler.dial(index, self.backoff.delay(), self.accepted.clone())
            });
            let Poll::Ready(dialled) = dialling.as_mut().poll(cx) else { return };
            self.dialling = None;
            match dialled {
                Ok(outbound) => {
                    self.inbound.take_if(|inbound| inbound.incarnation != outbound.incarnation);
                    (self.outbound, self.last_connected_ns) = (Some(outbound), None);
                    (self.backoff, self.refusal) = (Backoff::default(), None);
                    events.push(LinkEvent::Connected(index));
                }
                Err(error) => {
                    self.back_off(&error, dialler.is_eager);
                    dialler.admission.log_dial_error(index, &error);
                }
            }
        }
    }

    fn back_off(&mut self, error: &NetError, is_eager: bool) {
        let max_backoff = match (error.is_permanent(), self.refusal.is_some()) {
            // A first refusal may be transient: the peer may not have detected this member's
            // restart yet.
            (true, false) => Backoff::INITIAL_DELAY,
            (true, true) => limits::MAX_REFUSED_BACKOFF,
            (false, _) if is_eager => MAX_LEADER_BACKOFF,
            (false, _) => limits::MAX_REDIAL_BACKOFF,
        };
        self.backoff.record_failure(max_backoff);
        self.refusal = error.is_permanent().then(|| error.to_string());
    }
}

impl Dialler {
    fn dial(&self, index: usize, delay: Duration, accepted: Rc<Cell<bool>>) -> Dialling {
        let key = crate::random::generate_bytes();
        let (address, hello) = (
            self.admission.members()[index].address.clone(),
            self.admission.build_hello(index, key),
        );
        let (security, is_eager) = (self.security.clone(), self.is_eager);
        Box::pin(async move {
            if !delay.is_zero() {
                sleep(delay).await;
            }
            let accepted = &*accepted;
            let connect = |resolved| async move {
                let stream = if is_eager {
                    net::connect_with_fast_retry(resolved).await
                } else {
                    net::connect(resolved).await
                };
                accepted.set(stream.is_ok());
                stream
            };
            match net::dial_with(&address, &security, &hello, connect).await? {
                (connection, HelloResponse::Incarnation(incarnation)) => {
                    Ok(Outbound::new(connection, incarnation, &key)?)
                }
                _ => Err(NetError::UnexpectedFrame),
            }
        })
    }
}
