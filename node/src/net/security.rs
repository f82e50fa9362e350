//! The policy for incoming and outgoing connections.

use ringleader_proto::Key;

/// Which peers may connect, and which addresses may be dialled.
#[derive(Clone, Debug)]
pub enum Security {
    /// The default: no key, and only loopback addresses.
    LoopbackOnly,
    /// No key, and any address. Selected by `--insecure`.
    Insecure,
    /// Any address is allowed. Peers must have this key, and all traffic is encrypted.
    Key(Key),
    /// For key rotation: dials with the first key, and accepts either.
    TwoKeys([Key; 2]),
}

impl Security {
    /// The key for outgoing connections, if any.
    pub fn key(&self) -> Option<&Key> {
        self.accepted_keys().first()
    }

    pub(super) fn accepted_keys(&self) -> &[Key] {
        match self {
            Security::LoopbackOnly | Security::Insecure => &[],
            Security::Key(key) => std::slice::from_ref(key),
            Security::TwoKeys(keys) => keys,
        }
    }

    /// Returns whether `ip` may be listened on or dialled.
    pub fn allows_ip(&self, ip: std::net::IpAddr) -> bool {
        !matches!(self, Security::LoopbackOnly) || ip.to_canonical().is_loopback()
    }
}
