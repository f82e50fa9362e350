//! The pre-shared key of a ring's members.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A shared secret. It has no `Display` and a redacted `Debug`, so that it cannot be logged.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key(pub [u8; 32]);

impl Key {
    /// Parses `text`. Returns `None` unless it is exactly 64 hexadecimal digits.
    pub fn from_hex(text: &str) -> Option<Self> {
        hex::FromHex::from_hex(text).ok().map(Key)
    }

    /// Returns the hexadecimal encoding that a key file contains.
    pub fn to_hex(&self) -> String {
        hex::encode(self.0)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Key(..)")
    }
}
