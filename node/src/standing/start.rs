//! Starts a member: checks its settings, opens its state file, and runs it on its own thread.

use std::thread;

use ringleader_core::standing::{
    Member, Options, SavedState,
    eligibility::EligibilityOptions,
    membership::{self, Membership},
};
use ringleader_proto::{Address, Id, check_ring};
use tokio::net::TcpListener;

use super::{
    Changes, Config, Error, Handle,
    driver::Driver,
    handle::{self, MemberChannels},
    history_file,
    links::{Admission, Links},
    state_file::StateFile,
};
use crate::{
    limits,
    net::{self, Acceptor, NetError, Security},
    random, sys,
};

/// Starts a member. It runs until [`Handle::leave`] is called, or its handle is dropped.
///
/// Returns an error for an invalid `config` or an unusable state file. [`Handle::elected`] returns
/// later errors, such as a port that is in use.
pub fn start(config: Config) -> Result<(Handle, Changes), Error> {
    check_config(&config)?;
    let Config { id, members, .. } = &config;
    let membership =
        Membership { members: members.clone(), lease_ns: config.lease.as_nanos() as u64 };
    let initial_state = SavedState::new(id.clone(), membership);
    let state_file =
        StateFile::open(&config.state_dir, &config.ring, initial_state, &config.reconfiguration)?;
    let (handle, changes, channels) = handle::create_channels(state_file.path(), &config);
    let errors = channels.elected.clone();
    let thread_main = move || {
        let result = crate::console::run_on_new_runtime(run_member(config, state_file, channels));
        if let Err(error) = result.map_err(Error::Runtime).flatten() {
            _ = errors.send(Err(error));
        }
    };
    thread::Builder::new().name("member".into()).spawn(thread_main).map_err(Error::Thread)?;
    Ok((handle, changes))
}

fn check_config(Config { id, members, algorithm, lease, .. }: &Config) -> Result<(), Error> {
    if algorithm.is_anonymous() {
        return Err(Error::AnonymousAlgorithm(*algorithm));
    }
    let ids: Vec<_> = members.iter().map(|member| member.id.clone()).collect();
    check_ring(&ids)?;
    if !ids.contains(id) {
        Err(Error::NotListed(id.clone()))
    } else if ids.len() > limits::MAX_MEMBERS {
        Err(Error::TooManyMembers)
    } else if !(limits::MIN_LEASE..=limits::MAX_DURATION).contains(lease) {
        Err(Error::LeaseOutOfRange)
    } else {
        Ok(())
    }
}

async fn run_member(
    config: Config,
    mut state_file: StateFile,
    mut channels: MemberChannels,
) -> Result<(), Error> {
    let Config { id, members, algorithm, elect, preempt, security, .. } = config;
    let own_index = membership::find_index(&members, &id).expect("`start` has checked it");
    state_file.check_disk()?;
    let address = config.listen.as_ref().unwrap_or(&members[own_index].address);
    let listener = tokio::select! {
        listener = listen_once_resolved(&id, address, &security) => listener?,
        _ = channels.controls.wait_for(|controls| controls.is_leaving) => return Ok(()),
    };
    let acceptor = Acceptor::new(listener, &security);
    let (address, path) = (acceptor.address(), state_file.path().display());
    tracing::info!("node {id}: listening on {address}, with its state in {path}");

    let others = state_file.read_with_command().without(own_index);
    let with_command = if config.has_command { others.with(own_index) } else { others };
    let (history, history_age) =
        history_file::read_history(state_file.path(), state_file.saved().hard_state.term)
            .unwrap_or_default();
    let eligibility = EligibilityOptions {
        health_start_period_ns: config.health_start_period.map(|period| period.as_nanos() as u64),
        history,
        history_age_ns: history_age.as_nanos() as u64,
    };
    let options = Options { algorithm, elect, preempt, with_command, eligibility };
    let incarnation = random::generate_u64();
    let admission = Admission::new(&config.ring, state_file.saved(), options, incarnation);
    let links = Links::new(acceptor, admission, security).await;
    let member = Member::new(sys::read_boot_time_ns(), state_file.saved(), options, incarnation);
    Ok(Driver::new(member, links, state_file, channels).run().await?)
}

/// Retries until `address` resolves: at boot, DNS or the member's own record may not be ready.
async fn listen_once_resolved(
    id: &Id,
    address: &Address,
    security: &Security,
) -> Result<TcpListener, NetError> {
    let mut has_warned = false;
    loop {
        match net::listen(address, security).await {
            Err(error @ NetError::Unresolved { .. }) => {
                if !std::mem::replace(&mut has_warned, true) {
                    tracing::warn!("node {id}: waiting for its own address: {error}");
                }
                tokio::time::sleep(limits::MAX_REDIAL_BACKOFF).await;
            }
            result => return result,
        }
    }
}
