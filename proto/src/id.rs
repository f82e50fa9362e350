//! Node identities and their election order.

use std::{collections::HashMap, fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{escape, limits};

/// An integer or a name. Integers compare numerically, and names bytewise.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(Value);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Value {
    Negative(i64),
    Natural(u64),
    // A thin pointer keeps an identity at 16 bytes, which matters in a ring of a million nodes.
    Name(Arc<String>),
}

/// An error in parsing an identity.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum IdError {
    /// The input is empty.
    #[error("an identity cannot be empty")]
    Empty,
    /// The input has this many bytes, which exceeds [`limits::MAX_NAME_BYTES`].
    #[error("an identity is at most {max} bytes, and this one has {0}", max = limits::MAX_NAME_BYTES)]
    TooLong(usize),
    /// The input is an integer that does not fit in 64 bits.
    #[error("{0} is outside the 64-bit range, {min} to {max}", min = i64::MIN, max = u64::MAX)]
    OutOfRange(String),
    /// The input is a number with a decimal point.
    #[error("{0} is not a whole number; write it without a point")]
    Fraction(String),
    /// The input contains a separator or an unprintable character.
    #[error("the identity {0:?} cannot contain {1:?}")]
    Character(String, char),
}

impl Id {
    /// Returns `true` for a name, and `false` for an integer.
    pub fn is_name(&self) -> bool {
        matches!(self.0, Value::Name(_))
    }
}

impl From<u64> for Id {
    fn from(number: u64) -> Self {
        Id(Value::Natural(number))
    }
}

impl From<i64> for Id {
    fn from(number: i64) -> Self {
        Id(u64::try_from(number).map_or(Value::Negative(number), Value::Natural))
    }
}

impl FromStr for Id {
    type Err = IdError;

    fn from_str(text: &str) -> Result<Self, IdError> {
        let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
        let is_forbidden =
            |&c: &char| c.is_whitespace() || escape::is_unprintable(c) || ",;#\"".contains(c);
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        if text.is_empty() {
            Err(IdError::Empty)
        } else if text.len() > limits::MAX_NAME_BYTES {
            Err(IdError::TooLong(text.len()))
        } else if is_digits(unsigned) {
            let number = text.parse::<u64>().map(Id::from).or(text.parse::<i64>().map(Id::from));
            number.map_err(|_| IdError::OutOfRange(text.into()))
        } else if unsigned.split_once('.').is_some_and(|(a, b)| is_digits(a) && is_digits(b)) {
            // Parsed as a name, 10.0 would sort before 9.0.
            Err(IdError::Fraction(text.into()))
        } else if let Some(character) = text.chars().find(is_forbidden) {
            Err(IdError::Character(text.into(), character))
        } else {
            Ok(Id(Value::Name(Arc::new(text.into()))))
        }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Value::Negative(number) => number.fmt(f),
            Value::Natural(number) => number.fmt(f),
            Value::Name(name) => name.fmt(f),
        }
    }
}

/// The binary representation, in which a tag distinguishes the variants.
#[derive(Serialize, Deserialize)]
enum Tagged<'a> {
    Natural(u64),
    Negative(i64),
    Name(&'a str),
}

/// The JSON representation: an untagged number or string.
#[derive(Deserialize)]
#[serde(untagged, expecting = "an identity is a whole number or a string")]
enum Untagged {
    Natural(u64),
    Negative(i64),
    Name(String),
}

impl Serialize for Id {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match (&self.0, serializer.is_human_readable()) {
            (Value::Natural(number), true) => number.serialize(serializer),
            (Value::Negative(number), true) => number.serialize(serializer),
            (Value::Name(name), true) => name.as_str().serialize(serializer),
            (Value::Natural(number), false) => Tagged::Natural(*number).serialize(serializer),
            (Value::Negative(number), false) => Tagged::Negative(*number).serialize(serializer),
            (Value::Name(name), false) => Tagged::Name(name).serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Id {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            return match Untagged::deserialize(deserializer)? {
                Untagged::Natural(number) => Ok(number.into()),
                Untagged::Negative(number) => Ok(number.into()),
                Untagged::Name(name) => name.parse().map_err(de::Error::custom),
            };
        }
        match Tagged::deserialize(deserializer)? {
            Tagged::Natural(number) => Ok(number.into()),
            Tagged::Negative(number) => Ok(number.into()),
            Tagged::Name(name) => name.parse().map_err(de::Error::custom),
        }
    }
}

/// Selects whether the minimum or the maximum identity is elected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Elect {
    /// The smallest identity wins.
    #[default]
    Min,
    /// The largest identity wins.
    Max,
}

impl Elect {
    /// Returns `Less` if `a` wins against `b`.
    #[inline]
    pub fn compare(self, a: &Id, b: &Id) -> std::cmp::Ordering {
        match self {
            Elect::Min => a.cmp(b),
            Elect::Max => b.cmp(a),
        }
    }

    /// Returns the identity that must win, or `None` if `ids` is empty.
    pub fn winner<'a>(self, ids: impl IntoIterator<Item = &'a Id>) -> Option<&'a Id> {
        ids.into_iter().min_by(|a, b| self.compare(a, b))
    }
}

impl FromStr for Elect {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "min" => Ok(Elect::Min),
            "max" => Ok(Elect::Max),
            _ => Err("expected min or max"),
        }
    }
}

impl fmt::Display for Elect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Elect::Min { "min" } else { "max" })
    }
}

/// An error in validating the identities of a ring.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RingError {
    /// Two nodes have the same identity.
    #[error("the identity {id} appears twice")]
    Duplicate {
        /// The duplicated identity.
        id: Id,
        /// The index of the first occurrence.
        first_index: usize,
        /// The index of the second occurrence.
        index: usize,
    },
    /// Some identities are numbers, and others are names.
    #[error("the ring mixes numbers and names: {number} is a number and {name} is a name")]
    Mixed {
        /// One of the numbers.
        number: Id,
        /// One of the names.
        name: Id,
        /// The index of the first identity whose kind differs from that at index 0.
        index: usize,
    },
}

/// Checks that `ids` are unique, and either all numbers or all names.
pub fn check_ring(ids: &[Id]) -> Result<(), RingError> {
    let mut index_by_id = HashMap::with_capacity(ids.len());
    for (index, id) in ids.iter().enumerate() {
        if id.is_name() != ids[0].is_name() {
            let (number, name) = if id.is_name() { (&ids[0], id) } else { (id, &ids[0]) };
            return Err(RingError::Mixed { number: number.clone(), name: name.clone(), index });
        }
        if let Some(first_index) = index_by_id.insert(id, index) {
            return Err(RingError::Duplicate { id: id.clone(), first_index, index });
        }
    }
    Ok(())
}
