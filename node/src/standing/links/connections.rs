//! A connection between two members, and the datagrams that duplicate its frames.
//!
//! TCP retransmits a lost packet after 200 ms or more, which is half of a leader's usable lease. So
//! heartbeats and lease frames are also sent over UDP, which has no head-of-line blocking. The
//! lease is safe under duplication and reordering. If a firewall blocks UDP, TCP alone carries all
//! frames.

use std::net::SocketAddr;

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};
use ringleader_proto::{
    codec,
    standing::{Frame, LeaseFrame},
};

use crate::net::Connection;

/// A datagram of this size is not fragmented on common networks.
pub const MAX_DATAGRAM_BYTES: usize = 1200;
/// No more frames are added to a datagram whose payload has reached this size.
const PAYLOAD_THRESHOLD_BYTES: usize = 1000;
/// After this many renewals or grants on TCP with no datagram, UDP counts as blocked.
const MAX_MISSED_DATAGRAMS: u32 = 20;

/// A connection that this member has dialled. It only sends.
pub struct Outbound {
    pub connection: Connection,
    pub incarnation: u64,
    pub address: SocketAddr,
    key: LessSafeKey,
    sequence_number: u64,
    /// The frames for the next datagram.
    datagram_payload: Vec<u8>,
}

/// A connection that another member has dialled. It only receives.
pub struct Inbound {
    pub connection: Connection,
    pub incarnation: u64,
    key: LessSafeKey,
    seen: SequenceTracker,
    pub missed_datagram_count: u32,
}

/// The highest frame numbers seen so far.
#[derive(Default)]
struct SequenceTracker {
    on_tcp: u64,
    on_udp: u64,
    heartbeat: u64,
}

impl Outbound {
    pub fn new(connection: Connection, incarnation: u64, key: &[u8; 32]) -> std::io::Result<Self> {
        let address = connection.stream().peer_addr()?;
        Ok(Outbound {
            connection,
            incarnation,
            address,
            key: create_aead_key(key),
            sequence_number: 0,
            datagram_payload: Vec::new(),
        })
    }

    /// Queues `frame` on TCP, and on UDP if `use_udp`. Election messages need ordering, so use only
    /// TCP.
    pub fn queue_frame(&mut self, frame: &Frame, use_udp: bool) {
        self.sequence_number += 1;
        let numbered = (self.sequence_number, frame);
        self.connection.queue(&numbered);
        if use_udp
            && !matches!(frame, Frame::Election { .. })
            && self.datagram_payload.len() < PAYLOAD_THRESHOLD_BYTES
        {
            codec::frame(&numbered, &mut self.datagram_payload);
        }
    }

    /// Returns the datagram for the frames queued since the last call, or `None` if there are none.
    pub fn take_datagram(&mut self, own_index: usize) -> Option<Vec<u8>> {
        let frames =
            Some(std::mem::take(&mut self.datagram_payload)).filter(|bytes| !bytes.is_empty())?;
        Some(seal_datagram(&self.key, own_index as u8, self.sequence_number, frames))
    }
}

impl Inbound {
    pub fn new(connection: Connection, incarnation: u64, key: &[u8; 32]) -> Self {
        let (key, seen) = (create_aead_key(key), SequenceTracker::default());
        Inbound { connection, incarnation, key, seen, missed_datagram_count: 0 }
    }

    pub fn is_udp_blocked(&self) -> bool {
        self.missed_datagram_count >= MAX_MISSED_DATAGRAMS
    }

    /// Returns `frame`, or `None` if it is a heartbeat older than one already received.
    pub fn accept_tcp_frame(&mut self, (number, frame): (u64, Frame)) -> Option<Frame> {
        self.seen.on_tcp = number;
        if let Frame::Lease(LeaseFrame::Request { renewal: true, .. } | LeaseFrame::Grant { .. }) =
            frame
        {
            self.missed_datagram_count = self.missed_datagram_count.saturating_add(1);
        }
        self.seen.filter_stale_heartbeat(number, frame)
    }

    /// Returns the frames in `datagram` that TCP has not yet delivered.
    pub fn accept_datagram(&mut self, datagram: &mut [u8]) -> Vec<Frame> {
        self.missed_datagram_count = 0;
        self.seen.open_datagram(&self.key, datagram).unwrap_or_default()
    }
}

impl SequenceTracker {
    fn filter_stale_heartbeat(&mut self, number: u64, frame: Frame) -> Option<Frame> {
        if let Frame::Heartbeat(_) = frame {
            self.heartbeat = Some(number).filter(|&number| number > self.heartbeat)?;
        }
        Some(frame)
    }

    /// Decrypts `datagram`. Returns `None` if it is forged, altered or replayed.
    fn open_datagram(&mut self, key: &LessSafeKey, datagram: &mut [u8]) -> Option<Vec<Frame>> {
        let (number, sealed) = datagram.get_mut(1..)?.split_first_chunk_mut()?;
        let number = Some(u64::from_le_bytes(*number))
            .filter(|&number| number > self.on_udp.max(self.on_tcp))?;
        let mut remaining = &*key.open_in_place(build_nonce(number), Aad::empty(), sealed).ok()?;
        self.on_udp = number;
        let mut frames = Vec::new();
        while let Some(payload) = codec::first_payload(remaining, MAX_DATAGRAM_BYTES).ok()? {
            remaining = &remaining[codec::HEADER_BYTES + payload.len()..];
            let (number, frame) = codec::decode(payload).ok()?;
            if number > self.on_tcp {
                frames.extend(self.filter_stale_heartbeat(number, frame));
            }
        }
        Some(frames)
    }
}

/// Encrypts `frames`. `number` is the nonce, so it must be unique for `key`.
fn seal_datagram(key: &LessSafeKey, sender: u8, number: u64, mut frames: Vec<u8>) -> Vec<u8> {
    key.seal_in_place_append_tag(build_nonce(number), Aad::empty(), &mut frames)
        .expect("the frames are short");
    [&[sender], &number.to_le_bytes()[..], &frames].concat()
}

fn create_aead_key(key: &[u8; 32]) -> LessSafeKey {
    LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, key).expect("the key has 32 bytes"))
}

fn build_nonce(number: u64) -> Nonce {
    let mut bytes = [0; 12];
    bytes[4..].copy_from_slice(&number.to_le_bytes());
    Nonce::assume_unique_for_key(bytes)
}

#[cfg(test)]
mod tests {
    use ringleader_proto::standing::Heartbeat;

    use super::*;

    fn build_heartbeat(term: u64) -> Frame {
        Frame::Heartbeat(Heartbeat { term, ..Heartbeat::default() })
    }

    fn build_datagram(key: u8, number: u64) -> Vec<u8> {
        let mut frames = Vec::new();
        codec::frame(&(number, build_heartbeat(number)), &mut frames);
        seal_datagram(&create_aead_key(&[key; 32]), 0, number, frames)
    }

    #[test]
    fn forged_truncated_and_replayed_datagrams_are_rejected() {
        let (key, mut seen, valid) =
            (create_aead_key(&[7; 32]), SequenceTracker::default(), build_datagram(7, 5));
        assert_eq!(seen.open_datagram(&key, &mut build_datagram(8, 5)), None);
        for index in 1..valid.len() {
            let mut altered = valid.clone();
            altered[index] ^= 1;
            assert_eq!(seen.open_datagram(&key, &mut altered), None);
            assert_eq!(seen.open_datagram(&key, &mut valid[..index].to_vec()), None);
        }
        assert_eq!(seen.open_datagram(&key, &mut valid.clone()), Some(vec![build_heartbeat(5)]));
        assert_eq!(seen.open_datagram(&key, &mut valid.clone()), None);
        assert_eq!(seen.open_datagram(&key, &mut build_datagram(7, 4)), None);
    }

    #[test]
    fn stale_tcp_heartbeat_does_not_replace_newer_heartbeat() {
        let (key, mut seen) = (create_aead_key(&[7; 32]), SequenceTracker::default());
        seen.open_datagram(&key, &mut build_datagram(7, 5)).unwrap();
        assert_eq!(seen.filter_stale_heartbeat(4, build_heartbeat(4)), None);
        assert_eq!(seen.filter_stale_heartbeat(6, build_heartbeat(6)), Some(build_heartbeat(6)));
    }
}
