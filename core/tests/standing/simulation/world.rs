//! The simulated hosts and network on a global clock. Executes each member's actions as a node
//! does.

use ringleader_core::{
    algorithm::Kind,
    random::SeededRng,
    standing::{
        Action, LeaseTiming, Member, Options, Reconfiguration, SavedState,
        eligibility::{Conditions, EligibilityOptions, TermFailure},
        membership::{MemberEntry, Membership},
    },
};
use ringleader_proto::{
    Address, Elect, Id,
    standing::{Frame, MemberSet},
};

use super::{
    host::{Clock, Command, Host, Node},
    network::{Network, Packet},
    safety_checker::{Run, SafetyChecker},
    service::{HealthProbe, START_PERIOD_NS, Service},
};

pub const LEASE_NS: u64 = 500_000_000;
pub const NAME_COUNT: usize = 7;
/// Includes one spare host, to replace a server.
pub const HOST_COUNT: usize = NAME_COUNT + 1;

/// More frames in flight than this indicate message amplification.
const MAX_IN_FLIGHT: usize = 20_000;

pub struct World {
    pub seed: u64,
    pub random: SeededRng,
    pub now_ns: u64,
    pub options: Options,
    pub memberships: Vec<Membership>,
    /// The name at each index of each membership.
    pub names_by_membership: Vec<Vec<usize>>,
    pub hosts: Vec<Host>,
    pub network: Network,
    pub safety_checker: SafetyChecker,
    /// The number of commands killed without a grace period.
    pub kill_count: u64,
    is_tracing: bool,
}

pub fn to_id(name: usize) -> Id {
    Id::from(name as u64)
}

fn build_run(host: &Host, host_index: usize, command: Command) -> Run {
    Run {
        host: host_index,
        term: command.term,
        exempt_until_ns: host.exempt_until_ns,
        ends_ns: command.compute_end_ns().max(command.promised_ns.0),
    }
}

impl World {
    pub fn new(seed: u64, is_tracing: bool) -> Self {
        let mut random = SeededRng::new(seed);
        let options = Options {
            algorithm: Kind::ALL[random.sample_below(Kind::ALL.len() as u64) as usize],
            elect: [Elect::Min, Elect::Max][random.sample_below(2) as usize],
            preempt: random.sample_below(3) == 0,
            with_command: MemberSet::default(),
            eligibility: EligibilityOptions {
                health_start_period_ns: (random.sample_below(3) == 0).then_some(START_PERIOD_NS),
                ..EligibilityOptions::default()
            },
        };
        let host = |name| {
            let percent = [90, 100, 110][random.sample_below(3) as usize];
            let clock = Clock { offset_ns: (1 << 40) + random.sample_below(1 << 40), percent };
            let dns_table = (0..NAME_COUNT).collect();
            Host {
                name,
                clock,
                membership: 0,
                disk: None,
                disk_is_full: false,
                has_command: true,
                is_excluded: false,
                has_failed_hook: false,
                health_fault: None,
                has_missed_leader: false,
                health_check_ns: 0,
                service: Service::StartsIn(0),
                respawns: false,
                history: Default::default(),
                node: None,
                leftover: None,
                resumes_ns: 0,
                exempt_until_ns: 0,
                dns_table,
                retired: name == NAME_COUNT,
            }
        };
        World {
            hosts: (0..HOST_COUNT).map(host).collect(),
            seed,
            random,
            now_ns: 0,
            options,
            memberships: Vec::new(),
            names_by_membership: Vec::new(),
            network: Network::default(),
            safety_checker: SafetyChecker::default(),
            kill_count: 0,
            is_tracing,
        }
    }

    pub fn log_event(&self, message: std::fmt::Arguments) {
        if self.is_tracing {
            eprintln!("{:9.3} ms  {message}", self.now_ns as f64 / 1e6);
        }
    }

    /// Returns the membership's index in `memberships`.
    pub fn add_membership(&mut self, names: Vec<usize>, lease_ns: u64) -> usize {
        let address = |name| Address::new(&format!("host{name}"), 7000).unwrap();
        let members =
            names.iter().map(|&name| MemberEntry { id: to_id(name), address: address(name) });
        let membership = Membership { members: members.collect(), lease_ns };
        self.memberships.iter().position(|known| *known == membership).unwrap_or_else(|| {
            self.memberships.push(membership);
            self.names_by_membership.push(names);
            self.memberships.len() - 1
        })
    }

    /// Starts the node of host `host_index`, unless `membership` omits it or the change is refused.
    pub fn start_host(&mut self, host_index: usize, membership: usize, reconfigure: bool) {
        self.start_host_with_reconfiguration(
            host_index,
            membership,
            &Reconfiguration { reconfigure, retired: Vec::new() },
        );
    }

    pub fn start_host_with_reconfiguration(
        &mut self,
        host_index: usize,
        membership: usize,
        reconfiguration: &Reconfiguration,
    ) {
        let (host, configured) =
            (&mut self.hosts[host_index], self.memberships[membership].clone());
        if host.node.is_some()
            || host.retired
            || host.disk_is_full
            || !self.names_by_membership[membership].contains(&host.name)
        {
            return;
        }
        let saved = match host.disk.clone() {
            Some(old) => old.resume(configured, reconfiguration),
            None => Ok(SavedState::new(to_id(host.name), configured)),
        };
        let Ok(saved) = saved else { return };
        let incarnation = self.random.sample_below(u64::MAX);
        let with_command = host.has_command.then(|| saved.index()).into_iter().collect();
        let (history, saved_ns) = host.history;
        let eligibility = EligibilityOptions {
            history,
            history_age_ns: self.now_ns - saved_ns,
            ..self.options.eligibility
        };
        let options = Options { with_command, eligibility, ..self.options };
        let member = Member::new(host.clock.to_local_ns(self.now_ns), &saved, options, incarnation);
        let command =
            host.leftover.take().filter(|command| self.now_ns < command.compute_reaped_ns());
        host.membership = membership;
        host.node = Some(Node {
            member,
            saved,
            leader: None,
            leader_lost_ns: self.now_ns,
            health_probe: eligibility.health_start_period_ns.map(|_| HealthProbe::default()),
            command,
            has_leftover: command.is_some(),
            frozen_until_ns: 0,
            crashes_on_save: false,
            terminated: false,
        });
        if command.is_some() {
            self.execute_action(host_index, Action::Kill);
        }
        self.update_eligibility(host_index);
        self.log_event(format_args!(
            "host {host_index} starts with {:?}",
            self.names_by_membership[membership]
        ));
    }

    /// The command runs until its deadline, as if the watchdog had not detected the crash.
    pub fn crash_host(&mut self, host_index: usize) {
        self.log_event(format_args!("host {host_index} goes down"));
        let Some(node) = self.hosts[host_index].node.take() else { return };
        let slow_command = node.command.filter(|command| command.exit_delay_ns > 0);
        self.hosts[host_index].leftover =
            slow_command.map(|command| Command { is_unexpected_exit: false, ..command });
        if self.random.sample_below(2) == 0 {
            for to in (0..HOST_COUNT).filter(|&to| to != host_index) {
                let packet = Packet {
                    from: host_index,
                    to,
                    membership: self.hosts[host_index].membership,
                    frame: None,
                };
                self.network.send_packet(self.now_ns, packet, &mut self.random);
            }
        }
    }

    pub fn update_eligibility(&mut self, host_index: usize) {
        let host = &self.hosts[host_index];
        let conditions = Conditions {
            is_excluded: host.is_excluded,
            is_cleanup_pending: host.node.as_ref().is_some_and(|node| node.has_leftover),
            has_failed_hook: host.has_failed_hook,
            has_missed_leader: host.has_missed_leader,
        };
        self.apply_input(host_index, |member, now_ns, actions| {
            member.set_conditions(now_ns, conditions, actions)
        });
    }

    /// Simulates a `/leader` request from a client that measures the promise on a slow clock.
    pub fn issue_promise(&mut self, host_index: usize) {
        let Some(node) = &self.hosts[host_index].node else { return };
        let (now_ns, clock_ns) =
            (self.now_ns, self.hosts[host_index].clock.to_local_ns(self.now_ns));
        let remaining_ns = node.member.compute_remaining_lease_ns(clock_ns);
        self.update_command(host_index, |command| {
            command.promised_ns = command.promised_ns.max((
                now_ns + LeaseTiming::compute_promise_ns(remaining_ns) * 100 / 90,
                clock_ns + remaining_ns,
            ))
        });
    }

    /// Requests a handover of the host's current term. Returns the successor, or `None` if refused.
    pub fn start_handover(&mut self, host_index: usize, to: Option<usize>) -> Option<usize> {
        let mut successor = None;
        self.apply_input(host_index, |member, now_ns, actions| {
            let term = member.find_leader().map_or(0, |(_, term)| term);
            successor = member.start_handover(now_ns, term, to, actions).ok();
        });
        successor
    }

    /// Pauses a host and its clock for `duration_ns`, as a hypervisor does.
    pub fn pause_host(&mut self, host_index: usize, duration_ns: u64) {
        let host = &mut self.hosts[host_index];
        host.resumes_ns = self.now_ns + duration_ns;
        host.exempt_until_ns =
            host.resumes_ns + self.memberships[host.membership].lease_ns * 9 / 10;
        // The clock offset changes below, so restart the health check to keep its times monotonic.
        let probe = &mut host.node.as_mut().unwrap().health_probe;
        *probe = probe.map(|_| HealthProbe::default());
        host.clock.offset_ns -= duration_ns * host.clock.percent / 100;
        host.node.as_mut().unwrap().frozen_until_ns = host.resumes_ns;
        self.update_command(host_index, |command| {
            (command.killed_ns, command.exits_ns) =
                (command.killed_ns + duration_ns, command.exits_ns.saturating_add(duration_ns));
        });
    }

    fn assert_safe(&self, result: Result<(), String>) {
        result.unwrap_or_else(|violation| {
            panic!("invariant violated: {violation}, with seed {}", self.seed)
        });
    }

    pub fn run_for(&mut self, duration_ns: u64) {
        let end_ns = self.now_ns + duration_ns;
        loop {
            let timers = (0..HOST_COUNT).filter_map(|host_index| {
                Some((self.hosts[host_index].poll_timeout_ns()?, Some(host_index)))
            });
            let next =
                timers.chain(self.network.poll_timeout_ns().map(|due_ns| (due_ns, None))).min();
            let Some((due_ns, timer)) = next.filter(|next| next.0 <= end_ns) else { break };
            self.now_ns = self.now_ns.max(due_ns);
            let result = self.safety_checker.check_mutual_exclusion(self.now_ns);
            self.assert_safe(result);
            match timer {
                Some(host_index) => self.run_host_timers(host_index),
                None => self.deliver_packet(),
            }
        }
        self.now_ns = end_ns;
    }

    fn run_host_timers(&mut self, host_index: usize) {
        self.finish_health_check(host_index);
        let now_ns = self.now_ns;
        let has_exited = |command: &Command| command.compute_reaped_ns() <= now_ns;
        let command = self.hosts[host_index].node.as_ref().and_then(|node| node.command);
        if command.filter(has_exited).is_some_and(|command| command.is_unexpected_exit) {
            if let Service::KillsNodeAfter(_) = self.hosts[host_index].service {
                return self.crash_host(host_index);
            }
            self.apply_input(host_index, |member, now_ns, actions| {
                member.fail_term(now_ns, TermFailure::Exited(1), actions)
            });
            if !self.hosts[host_index].respawns {
                // The node exits too, once its promises have expired.
                self.hosts[host_index].node.iter_mut().for_each(|node| node.terminated = true);
                self.apply_input(host_index, Member::leave);
            }
        }
        let Some(node) = &mut self.hosts[host_index].node else { return };
        match node.command.take_if(|command| has_exited(command)) {
            Some(_) if std::mem::take(&mut node.has_leftover) => {
                self.update_eligibility(host_index)
            }
            Some(exited) => self.apply_input(host_index, |member, now_ns, actions| {
                member.finish_term(now_ns, exited.promised_ns.1, actions)
            }),
            None => self.apply_input(host_index, Member::tick),
        }
    }

    fn deliver_packet(&mut self) {
        assert!(
            self.network.in_flight_count() < MAX_IN_FLIGHT,
            "seed {}: too many frames are in flight",
            self.seed
        );
        let packet = self.network.pop_packet();
        let (host, sender) = (&self.hosts[packet.to], self.hosts[packet.from].name);
        let Some(node) = &host.node else { return };
        if node.frozen_until_ns > self.now_ns {
            return self.network.schedule_delivery(node.frozen_until_ns, packet);
        }
        if host.membership == packet.membership && host.dns_table[sender] == packet.from {
            let from = self.names_by_membership[packet.membership]
                .iter()
                .position(|&name| name == sender)
                .unwrap();
            let leader_term = if let Some(Frame::Heartbeat(heartbeat)) = packet.frame {
                heartbeat.leader_term
            } else {
                0
            };
            self.apply_input(packet.to, |member, now_ns, actions| match packet.frame {
                Some(frame) => member.handle_frame(now_ns, from, frame, actions),
                None => member.handle_disconnect(now_ns, from, actions),
            });
            let command = self.hosts[packet.to].node.as_ref().and_then(|node| node.command);
            if command.is_some_and(|command| {
                command.term < leader_term && self.now_ns < command.compute_end_ns()
            }) {
                self.assert_safe(Err(format!(
                    "host {} still leads after a heartbeat with term {leader_term}",
                    packet.to
                )));
            }
        }
    }

    pub fn apply_input(
        &mut self,
        host_index: usize,
        input: impl FnOnce(&mut Member, u64, &mut Vec<Action>),
    ) {
        let (host, mut actions) = (&mut self.hosts[host_index], Vec::new());
        let Some(node) = &mut host.node else { return };
        input(&mut node.member, host.clock.to_local_ns(self.now_ns), &mut actions);
        let save = actions.iter().position(|action| matches!(action, Action::Save(_)));
        let crash_at = save
            .filter(|_| node.crashes_on_save)
            .map(|save| save + self.random.sample_below(3) as usize);
        if let Some(save) = save.filter(|_| host.disk_is_full) {
            actions.truncate(save);
            if node.command.is_none() {
                node.member.abort_candidacy(&mut actions);
            }
        }
        let must_exit =
            (save.is_some() && host.disk_is_full) || crash_at.is_some() || node.member.has_left();
        actions
            .into_iter()
            .take(crash_at.unwrap_or(usize::MAX))
            .for_each(|action| self.execute_action(host_index, action));
        if must_exit {
            self.crash_host(host_index);
        }
        self.restart_obsolete_health_check(host_index);
    }

    fn execute_action(&mut self, host_index: usize, action: Action) {
        if !matches!(action, Action::Send(..) | Action::Lead { .. }) {
            self.log_event(format_args!("host {host_index}: {action:?}"));
        }
        if matches!(action, Action::Lead { .. })
            && self.hosts[host_index].node.as_ref().unwrap().command.is_none()
        {
            self.assert_safe(self.check_may_start_term(host_index));
        }
        let (host, now_ns) = (&mut self.hosts[host_index], self.now_ns);
        let node = host.node.as_mut().unwrap();
        match action {
            Action::Send(index, frame) => {
                let to = host.dns_table[self.names_by_membership[host.membership][index]];
                let packet = Packet {
                    from: host_index,
                    to,
                    membership: host.membership,
                    frame: Some(frame),
                };
                self.network.send_packet(now_ns, packet, &mut self.random);
            }
            Action::Save(hard_state) => {
                node.saved.record_hard_state(hard_state);
                host.disk = Some(node.saved.clone());
            }
            Action::SaveHistory(history) => host.history = (history, now_ns),
            Action::Lead { term, until_ns } => {
                let killed_ns = host
                    .clock
                    .to_global_ns(until_ns + node.saved.membership.timing().kill_timer_ns());
                let saved_term = host.disk.as_ref().map_or(0, |saved| saved.hard_state.term);
                let result = match node.command {
                    Some(old) if old.term == term => Ok(()),
                    Some(_) => Err(format!(
                        "host {host_index} leads while its previous command still exists"
                    )),
                    None if saved_term < term => {
                        Err(format!("host {host_index} leads in an unsaved term"))
                    }
                    None => {
                        let exits_ns = match host.service {
                            Service::ExitsAfter(delay_ns) | Service::KillsNodeAfter(delay_ns) => {
                                now_ns + 1 + delay_ns
                            }
                            Service::StartsIn(_) | Service::UnhealthyAfter(_) => u64::MAX,
                        };
                        let command = Command {
                            term,
                            started_ns: now_ns,
                            killed_ns,
                            exits_ns,
                            is_unexpected_exit: exits_ns < u64::MAX,
                            exit_delay_ns: 0,
                            promised_ns: (0, 0),
                        };
                        node.command = Some(command);
                        self.safety_checker
                            .record_start(now_ns, build_run(host, host_index, command))
                    }
                };
                self.assert_safe(result);
                self.update_command(host_index, |command| command.killed_ns = killed_ns);
            }
            Action::Stop => {
                let grace_ns = self.random.sample_below(LEASE_NS) >> self.random.sample_below(8);
                self.update_command(host_index, |command| {
                    command.exits_ns = command.exits_ns.min(now_ns + grace_ns)
                });
            }
            Action::Kill => {
                self.kill_count += 1;
                self.update_command(host_index, |command| command.killed_ns = now_ns);
            }
            Action::LeaderChanged { leader, .. } => {
                node.leader = leader;
                node.leader_lost_ns = if leader.is_none() { now_ns } else { node.leader_lost_ns };
            }
            Action::Won(_) | Action::Superseded { .. } => {}
        }
    }

    /// Applies `change` to the host's command, if that is still running.
    pub fn update_command(&mut self, host_index: usize, change: impl FnOnce(&mut Command)) {
        let command = self.hosts[host_index].node.as_mut().and_then(|node| node.command.as_mut());
        if let Some(command) = command.filter(|command| self.now_ns < command.compute_end_ns()) {
            change(command);
            let command = *command;
            self.safety_checker.update_run(build_run(&self.hosts[host_index], host_index, command));
        }
    }

    pub fn iter_live_hosts(&self) -> impl Iterator<Item = usize> {
        (0..HOST_COUNT).filter(|&host_index| self.hosts[host_index].node.is_some())
    }

    pub fn find_best_live_host(&self) -> Option<usize> {
        let get_id = |&host_index: &usize| to_id(self.hosts[host_index].name);
        self.iter_live_hosts()
            .filter(|&host_index| self.hosts[host_index].has_command)
            .min_by(|a, b| self.options.elect.compare(&get_id(a), &get_id(b)))
    }

    /// Returns the live host that should win an election: by its last failed term, then by
    /// identity.
    pub fn find_best_ranked(&self) -> Option<usize> {
        let get_failed_term =
            |index: usize| self.hosts[index].history.0.last_failed_term.map(|term| term.number);
        let get_id = |index: usize| to_id(self.hosts[index].name);
        self.iter_live_hosts().filter(|&index| self.hosts[index].has_command).min_by(|&a, &b| {
            let by_id = self.options.elect.compare(&get_id(a), &get_id(b));
            get_failed_term(a).cmp(&get_failed_term(b)).then(by_id)
        })
    }

    /// Returns the leading host if all live nodes agree on it, otherwise `None`.
    pub fn find_agreed_leader(&self) -> Option<usize> {
        let mut views = self.iter_live_hosts().map(|host_index| {
            let host = &self.hosts[host_index];
            let (leader, term) = host.node.as_ref()?.leader?;
            Some((host.dns_table[self.names_by_membership[host.membership][leader]], term))
        });
        let (leader, term) = views.next()??;
        let is_agreed = views.all(|view| view == Some((leader, term)));
        (is_agreed && self.hosts[leader].node.is_some()).then_some(leader)
    }
}
