//! Noise with a pre-shared key: two handshake messages, then encrypted records.

use ringleader_proto::{Key, codec, hello::Preamble, limits};
use snow::{Builder, HandshakeState, TransportState};

use super::NetError;

const PATTERN: &str = "Noise_NNpsk0_25519_ChaChaPoly_SHA256";
const TAG_BYTES: usize = 16;
/// The size of a Noise handshake message: a 32-byte ephemeral public key and an authentication tag.
const HANDSHAKE_MESSAGE_BYTES: usize = 32 + TAG_BYTES;

pub struct Handshake(Box<HandshakeState>);

impl Handshake {
    pub fn new(key: &Key, is_initiator: bool) -> Self {
        let mut prologue = Vec::new();
        codec::encode(&Preamble::new(true), &mut prologue);
        let build = || {
            let builder = Builder::new(PATTERN.parse()?).prologue(&prologue)?.psk(0, &key.0)?;
            if is_initiator { builder.build_initiator() } else { builder.build_responder() }
        };
        Handshake(Box::new(build().expect("the pattern is valid and its primitives are built in")))
    }

    pub fn write_message(&mut self) -> Result<Vec<u8>, NetError> {
        let mut message = vec![0; HANDSHAKE_MESSAGE_BYTES];
        self.0.write_message(&[], &mut message).map_err(|_| NetError::UnexpectedFrame)?;
        Ok(message)
    }

    pub fn read_message(&mut self, message: &[u8]) -> Result<(), NetError> {
        self.0.read_message(message, &mut []).map(drop).map_err(|_| NetError::WrongKey)
    }

    pub fn into_cipher(self) -> Result<Cipher, NetError> {
        self.0.into_transport_mode().map(Cipher).map_err(|_| NetError::UnexpectedFrame)
    }
}

pub struct Cipher(TransportState);

impl Cipher {
    /// Encrypts `plaintext` into as few records as possible, and appends them to `output`.
    pub fn encrypt_records(&mut self, plaintext: &[u8], output: &mut Vec<u8>) {
        for chunk in plaintext.chunks(limits::FRAME_BYTES - TAG_BYTES) {
            codec::write_frame_with(output, |output| {
                let start = output.len();
                output.resize(start + chunk.len() + TAG_BYTES, 0);
                self.0.write_message(chunk, &mut output[start..]).expect("a chunk fits a record");
            });
        }
    }

    /// Decrypts `record` and appends the plaintext to `output`.
    pub fn decrypt_record(&mut self, record: &[u8], output: &mut Vec<u8>) -> Result<(), NetError> {
        let start = output.len();
        output.resize(start + record.len(), 0);
        let result = self.0.read_message(record, &mut output[start..]);
        output.truncate(start + result.as_ref().unwrap_or(&0));
        result.map(drop).map_err(|_| NetError::Tampered)
    }
}
