//! Both ends of the handshake: preambles, Noise if there is a key, then the hello.

use ringleader_proto::{
    Key,
    hello::{Hello, HelloResponse, MAGIC, Preamble, VERSION},
    limits,
};

use super::{Connection, NetError, cipher::Handshake};

/// Runs the dialling side of the handshake. A refusal is returned as an error.
pub async fn run_initiator(
    connection: &mut Connection,
    key: Option<&Key>,
    hello: &Hello,
) -> Result<HelloResponse, NetError> {
    connection.set_frame_limit(limits::HANDSHAKE_FRAME_BYTES);
    connection.queue(&Preamble::new(key.is_some()));
    if let Some(key) = key {
        let mut noise = Handshake::new(key, true);
        connection.queue(&noise.write_message()?);
        check_preamble(connection, true).await?;
        noise.read_message(&connection.receive::<Vec<u8>>().await?)?;
        connection.enable_encryption(noise.into_cipher()?)?;
        connection.queue(hello);
    } else {
        connection.queue(hello);
        check_preamble(connection, false).await?;
    }
    // The peer is authenticated, and its first batch may directly follow its response.
    connection.set_frame_limit(limits::FRAME_BYTES);
    match connection.receive().await? {
        HelloResponse::Refused(reason) => Err(NetError::Refused(reason)),
        HelloResponse::ConfigMismatch(difference) => Err(NetError::ConfigMismatch(difference)),
        HelloResponse::Busy => Err(NetError::Busy),
        response => Ok(response),
    }
}

/// Runs the listening side of the handshake, and returns the hello without responding to it.
///
/// The first Noise message can be replayed, so only a hello that decrypts authenticates the peer.
pub async fn run_responder(connection: &mut Connection, keys: &[Key]) -> Result<Hello, NetError> {
    connection.set_frame_limit(limits::HANDSHAKE_FRAME_BYTES);
    let preamble_result = check_preamble(connection, !keys.is_empty()).await;
    // Send the preamble even on a mismatch, so that the peer can report the cause.
    connection.queue(&Preamble::new(!keys.is_empty()));
    preamble_result?;
    if !keys.is_empty() {
        let message = connection.receive::<Vec<u8>>().await?;
        let try_key = |key| {
            let mut noise = Handshake::new(key, false);
            noise.read_message(&message).map(|()| noise).ok()
        };
        let Some(mut noise) = keys.iter().find_map(try_key) else {
            // Send an empty reply, so that the peer also reports a wrong key.
            connection.queue(&Vec::<u8>::new());
            return Err(NetError::WrongKey);
        };
        connection.queue(&noise.write_message()?);
        connection.enable_encryption(noise.into_cipher()?)?;
    }
    let hello = connection.receive().await?;
    connection.set_frame_limit(limits::FRAME_BYTES);
    Ok(hello)
}

async fn check_preamble(connection: &mut Connection, has_key: bool) -> Result<(), NetError> {
    match connection.receive::<Preamble>().await {
        Err(NetError::Codec(_)) => Err(NetError::UnknownProtocol),
        Err(error) => Err(error),
        Ok(preamble) if preamble.magic != MAGIC => Err(NetError::UnknownProtocol),
        Ok(preamble) if preamble.version != VERSION => Err(NetError::Version(preamble.version)),
        Ok(preamble) if preamble.keyed && !has_key => Err(NetError::KeyRequired),
        Ok(preamble) if !preamble.keyed && has_key => Err(NetError::KeyMissing),
        Ok(_) => Ok(()),
    }
}
