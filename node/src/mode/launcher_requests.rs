//! The state of a node under a launcher, and the handler of each request.

use std::{sync::Arc, time::Duration};

use ringleader_core::trace::TraceBudget;
use ringleader_proto::{
    Address, Failure, Id, Side,
    control::{Assignment, Listen, Reply, Request, StartTrigger, Summary},
    event::Record,
    hello::{Hello, HelloResponse, Neighbour, Purpose},
};
use tokio::{
    sync::{Mutex, mpsc::UnboundedSender},
    task::JoinSet,
};

use super::{
    Printer,
    bind_address::{self, Overrides},
};
use crate::{
    net::{Acceptor, Redial, Security},
    ring::{self, AlgorithmSpec, Driver, Linking, Links, Start},
    sys,
};

pub struct Participant<'a> {
    overrides: &'a Overrides,
    own_security: Option<Security>,
    printer: Printer,
    listener: Option<Listener>,
    ring: Option<Links>,
    driver: Option<(Driver, Assignment)>,
}

/// The state created by `Request::Listen`.
struct Listener {
    acceptor: Arc<Mutex<Acceptor>>,
    /// Responds to incoming connections while the node is not linking.
    responder: JoinSet<()>,
    security: Security,
    ring_name: String,
    slot: u32,
    port: u16,
    cpus: Vec<u32>,
    timeout: Duration,
}

impl<'a> Participant<'a> {
    pub fn new(overrides: &'a Overrides, own_security: Option<Security>, printer: Printer) -> Self {
        Participant { overrides, own_security, printer, listener: None, ring: None, driver: None }
    }

    pub fn id(&self) -> Option<Id> {
        self.ring.as_ref().map(|ring| ring.own_id.clone()).or(self.overrides.id.clone())
    }

    pub fn take_summary(&mut self, failure: Option<Failure>) -> Summary {
        match self.driver.take() {
            Some((driver, _)) => driver.summary(failure),
            None => Summary { failure, ..Summary::default() },
        }
    }

    pub async fn handle_request(
        &mut self,
        request: Request,
        events: &UnboundedSender<Record>,
    ) -> Result<Reply, Failure> {
        tracing::debug!("request: {request:?}");
        let (listener, ring) = (self.listener.as_mut(), self.ring.as_mut());
        match request {
            Request::Listen(listen) => self.handle_listen(listen).await,
            Request::FindNext => {
                require_state(listener)?.find_next_slot(self.overrides.next.as_ref()).await
            }
            Request::Link { next, assignment } => self.handle_link(&next, &assignment).await,
            Request::Schedule(requested) => {
                let granted = sys::apply_scheduling(requested, &require_state(listener)?.cpus);
                require_state(ring)?.can_poll = granted.poll;
                Ok(Reply::Scheduled(granted))
            }
            Request::Describe => {
                Ok(Reply::Described(sys::describe_hardware(&require_state(listener)?.cpus)))
            }
            Request::CheckCore => Ok(Reply::CoreChecked { busy: is_core_busy() }),
            Request::Probe { count, immediate, timeout } => {
                ring::probe_link(require_state(ring)?, count, immediate, timeout)
                    .await
                    .map(Reply::Probed)
            }
            Request::Prepare(assignment) => self.handle_prepare(assignment).await,
            Request::Clock => Ok(Reply::Clock { now_ns: sys::now_ns() }),
            Request::Start(trigger) => self.handle_start(trigger, events).await,
            Request::Ping => Ok(Reply::Alive),
            Request::Abort { cause } => Err(Failure::aborted(cause)),
            Request::Dismiss { .. } | Request::Heartbeat => require_state(None),
        }
    }

    async fn handle_listen(&mut self, request: Listen) -> Result<Reply, Failure> {
        let launcher_security = request.key.clone().map_or(Security::LoopbackOnly, Security::Key);
        let security = self.own_security.clone().unwrap_or(launcher_security);
        let (acceptor, profile) = bind_address::bind_listener(&request, self.overrides, &security)
            .await
            .map_err(|error| Failure::setup(format!("{error:#}")))?;
        let Listen { ring: ring_name, slot, timeout, .. } = request;
        let (port, cpus) = (acceptor.address().port(), profile.cpus.clone());
        let (acceptor, responder) = (Arc::new(Mutex::new(acceptor)), JoinSet::new());
        self.listener =
            Some(Listener { acceptor, responder, security, ring_name, slot, port, cpus, timeout });
        Ok(Reply::Listening(Box::new(profile)))
    }

    async fn handle_link(
        &mut self,
        next: &Address,
        assignment: &Assignment,
    ) -> Result<Reply, Failure> {
        let listener = require_state(self.listener.as_mut())?;
        listener.responder.shutdown().await;
        self.ring = None;
        let Assignment { id, algorithm, elect, .. } = assignment.clone();
        let linking = Linking {
            ring: &listener.ring_name,
            me: Neighbour { id, algorithm, elect, port: listener.port },
            next: self.overrides.next.as_ref().unwrap_or(next),
            prev: self.overrides.prev.as_ref(),
            security: &listener.security,
            wait: listener.timeout,
            timeout: listener.timeout,
            by_hand: false,
        };
        let ring = linking.connect(&mut *listener.acceptor.lock().await).await?;
        listener.spawn_responder();
        // The launcher closes a ring only when no message is in flight. A reset then avoids
        // TIME_WAIT, so consecutive runs do not exhaust the ports.
        for link in &ring.links {
            link.connection.stream().set_zero_linger().map_err(Failure::setup)?;
        }
        self.ring = Some(ring);
        Ok(Reply::Linked)
    }

    async fn handle_prepare(&mut self, assignment: Assignment) -> Result<Reply, Failure> {
        let ring = require_state(self.ring.as_mut())?;
        ring.own_id = assignment.id.clone();
        for side in Side::BOTH {
            ring.links[side].neighbour = assignment.neighbours[side].clone();
        }
        let algorithm = match &self.overrides.program {
            Some(command) if assignment.algorithm == AlgorithmSpec::PROGRAM => {
                AlgorithmSpec::Program(command.clone())
            }
            _ => AlgorithmSpec::BuiltIn(assignment.algorithm.parse().map_err(Failure::setup)?),
        };
        let traced = assignment.trace_events > 0 || self.printer.trace;
        let turn_timeout = require_state(self.listener.as_mut())?.timeout;
        let driver = Driver::prepare(
            &algorithm,
            assignment.id.clone(),
            assignment.elect,
            assignment.model,
            assignment.latency,
            turn_timeout,
            traced,
        )?;
        self.driver.insert((driver, assignment)).0.warm_up().await;
        Ok(Reply::Prepared)
    }

    async fn handle_start(
        &mut self,
        trigger: StartTrigger,
        events: &UnboundedSender<Record>,
    ) -> Result<Reply, Failure> {
        let (driver, assignment) = require_state(self.driver.as_mut())?;
        let start = Start {
            trigger,
            detects_termination: assignment.detects_termination,
            timeout: assignment.timeout,
        };
        let mut print = self.printer.make_event_printer(assignment.id.clone());
        let mut budget = TraceBudget::for_events(assignment.trace_events as usize);
        let on_event = |record: Record| {
            print(&record);
            if budget.try_charge(&record.event) {
                _ = events.send(record);
            }
        };
        driver.run(require_state(self.ring.as_mut())?, start, on_event).await?;
        Ok(Reply::Done(self.take_summary(None)))
    }
}

impl Listener {
    /// Queries the node at `next` for its slot, which is independent of host names and port
    /// mappings.
    async fn find_next_slot(&mut self, next: Option<&Address>) -> Result<Reply, Failure> {
        self.spawn_responder();
        let Some(address) = next else { return Ok(Reply::NextFound { slot: None }) };
        let hello = Hello { ring: self.ring_name.clone(), purpose: Purpose::SlotRequest };
        let redial = Redial { address, security: &self.security, hello };
        match redial.dial_with_timeout(self.timeout).await {
            Ok((_, HelloResponse::Slot(slot))) => Ok(Reply::NextFound { slot: Some(slot) }),
            Ok(_) => {
                Err(Failure::setup(format!("its --next, {address}, is not a node of this run")))
            }
            Err(error) => {
                Err(Failure::setup(format!("cannot reach its --next, {address}: {error}")))
            }
        }
    }

    fn spawn_responder(&mut self) {
        let (acceptor, ring_name, slot) =
            (self.acceptor.clone(), self.ring_name.clone(), self.slot);
        self.responder.spawn(async move {
            let mut acceptor = acceptor.lock().await;
            loop {
                let incoming = acceptor.next().await;
                if incoming.hello.ring != ring_name {
                    incoming.refuse("it is a node of another run".into()).await;
                } else if incoming.hello.purpose == Purpose::SlotRequest {
                    incoming.respond_and_close(&HelloResponse::Slot(slot)).await;
                }
                // A predecessor that received `Request::Link` before this node will redial.
            }
        });
    }
}

/// Detects contention with short sleeps: on a busy core, a sleep lasts a whole time slice.
fn is_core_busy() -> bool {
    let is_wakeup_late = |_: &_| {
        let started_at = std::time::Instant::now();
        std::thread::sleep(Duration::from_micros(1));
        started_at.elapsed() > Duration::from_micros(500)
    };
    // Require two late wakeups, because one may be noise.
    (0..4).filter(is_wakeup_late).nth(1).is_some()
}

/// Unwraps `state`, which an earlier request must have initialised.
fn require_state<T>(state: Option<T>) -> Result<T, Failure> {
    state.ok_or_else(|| Failure::aborted("the launcher sent an unexpected request"))
}
