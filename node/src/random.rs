//! Cryptographically secure random numbers from the operating system.

/// Returns `N` random bytes, suitable for a key.
pub fn generate_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has a random source");
    bytes
}

/// Returns a uniformly random `u64`.
pub fn generate_u64() -> u64 {
    u64::from_le_bytes(generate_bytes())
}
