//! Frames over a byte stream, in plaintext or encrypted. Every async method is cancel-safe.

use std::{
    future::poll_fn,
    io,
    pin::{Pin, pin},
    task::{Context, Poll, ready},
};

use ringleader_proto::codec;
use rustix::{
    buffer::spare_capacity,
    io::Errno,
    net::{RecvFlags, SendFlags, recv, send},
};
use serde::{Serialize, de::DeserializeOwned};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
};

use super::{NetError, cipher::Cipher};
use crate::limits;

/// The minimum buffer space for a read. Small, because thousands of nodes may share a machine.
const READ_BYTES: usize = 512;

/// A byte stream that a [`Connection`] can run over.
pub trait Stream: AsyncRead + AsyncWrite + Unpin {}

impl<S: AsyncRead + AsyncWrite + Unpin> Stream for S {}

/// Sends and receives frames over a stream, and encrypts them after a handshake with a key.
pub struct Connection<S = TcpStream> {
    stream: S,
    cipher: Option<Box<Cipher>>,
    frame_limit: usize,
    /// Incomplete encrypted records.
    ciphertext: Vec<u8>,
    /// Plaintext frames, of which the first `consumed_bytes` have been returned.
    inbound: Vec<u8>,
    consumed_bytes: usize,
    /// Bytes waiting to be written to the stream.
    outbound: Vec<u8>,
}

impl<S: Stream> Connection<S> {
    /// Creates an unencrypted connection over `stream`.
    pub fn new(stream: S) -> Self {
        Connection {
            stream,
            cipher: None,
            frame_limit: limits::FRAME_BYTES,
            ciphertext: Vec::new(),
            inbound: Vec::new(),
            consumed_bytes: 0,
            outbound: Vec::new(),
        }
    }

    /// The underlying stream, for setting socket options.
    pub fn stream(&self) -> &S {
        &self.stream
    }

    pub(super) fn set_frame_limit(&mut self, bytes: usize) {
        self.frame_limit = bytes;
    }

    pub(super) fn enable_encryption(&mut self, cipher: Cipher) -> Result<(), NetError> {
        // Buffered plaintext must not be treated as authenticated data.
        if self.consumed_bytes < self.inbound.len() {
            return Err(NetError::UnexpectedFrame);
        }
        self.cipher = Some(Box::new(cipher));
        Ok(())
    }

    /// Queues whole frames for the next flush, and returns their size on the wire.
    #[inline]
    pub(crate) fn queue_frames(&mut self, frames: &[u8]) -> usize {
        let previous_length = self.outbound.len();
        match &mut self.cipher {
            Some(cipher) => cipher.encrypt_records(frames, &mut self.outbound),
            None => self.outbound.extend_from_slice(frames),
        }
        self.outbound.len() - previous_length
    }

    /// Queues `value` as one frame. The next flush or receive writes it.
    pub fn queue(&mut self, value: &impl Serialize) {
        let mut frame = Vec::with_capacity(64);
        codec::frame(value, &mut frame);
        self.queue_frames(&frame);
    }

    #[inline]
    fn poll_flush(&mut self, cx: &mut Context) -> Poll<Result<(), NetError>> {
        while !self.outbound.is_empty() {
            match Pin::new(&mut self.stream).poll_write(cx, &self.outbound) {
                Poll::Ready(Ok(written)) => _ = self.outbound.drain(..written),
                Poll::Ready(Err(error)) => {
                    self.outbound.clear();
                    return Poll::Ready(Err(error.into()));
                }
                Poll::Pending if self.outbound.len() > limits::BACKLOG_BYTES => {
                    return Poll::Ready(Err(NetError::Backlog));
                }
                Poll::Pending => return Poll::Pending,
            }
        }
        Poll::Ready(Ok(()))
    }

    /// Calls `read` to append to the receive buffer. End of stream is an error.
    #[inline]
    fn fill_buffer(
        &mut self,
        read: impl FnOnce(&mut S, &mut Vec<u8>) -> Poll<io::Result<usize>>,
    ) -> Poll<Result<(), NetError>> {
        self.inbound.drain(..std::mem::take(&mut self.consumed_bytes));
        if self.inbound.len() > limits::BACKLOG_BYTES {
            return Poll::Ready(Err(NetError::Backlog));
        }
        let buffer = if self.cipher.is_some() { &mut self.ciphertext } else { &mut self.inbound };
        buffer.reserve(READ_BYTES);
        if ready!(read(&mut self.stream, buffer))? == 0 {
            let is_at_frame_boundary = self.inbound.is_empty() && self.ciphertext.is_empty();
            return Poll::Ready(Err(if is_at_frame_boundary {
                NetError::Closed
            } else {
                NetError::Truncated
            }));
        }
        if buffer.len() == buffer.capacity() && buffer.len() < limits::FRAME_BYTES {
            // The read filled the buffer, so grow it to fit the next batch in one read.
            buffer.reserve(3 * buffer.len());
        }
        Poll::Ready(self.decrypt_records())
    }

    fn decrypt_records(&mut self) -> Result<(), NetError> {
        let Some(cipher) = &mut self.cipher else { return Ok(()) };
        let mut decrypted_bytes = 0;
        while let Some(record) =
            codec::first_payload(&self.ciphertext[decrypted_bytes..], self.frame_limit)?
        {
            cipher.decrypt_record(record, &mut self.inbound)?;
            decrypted_bytes += codec::HEADER_BYTES + record.len();
        }
        self.ciphertext.drain(..decrypted_bytes);
        Ok(())
    }

    /// Returns the payload of the next frame, or `None` if it is incomplete.
    #[inline]
    pub(crate) fn take_frame(&mut self) -> Result<Option<&[u8]>, NetError> {
        let payload = codec::first_payload(&self.inbound[self.consumed_bytes..], self.frame_limit)?;
        self.consumed_bytes += payload.map_or(0, |payload| codec::HEADER_BYTES + payload.len());
        Ok(payload)
    }

    /// Writes all queued data.
    pub async fn flush(&mut self) -> Result<(), NetError> {
        poll_fn(|cx| self.poll_flush(cx)).await
    }

    /// Writes queued data without blocking. The next flush or receive writes the remainder, or
    /// reports the error.
    pub fn flush_now(&mut self) {
        // Otherwise tokio's cooperative scheduling may defer the write.
        let flush = pin!(tokio::task::unconstrained(self.flush()));
        _ = flush.poll(&mut Context::from_waker(std::task::Waker::noop()));
    }

    /// Queues `value` and flushes.
    pub async fn send(&mut self, value: &impl Serialize) -> Result<(), NetError> {
        self.queue(value);
        self.flush().await
    }

    /// Waits for the next frame, and writes queued data meanwhile.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Result<T, NetError> {
        loop {
            if let Some(payload) = self.take_frame()? {
                return Ok(codec::decode(payload)?);
            }
            poll_fn(|cx| self.poll_exchange(cx)).await?;
        }
    }

    /// Writes queued data and reads available data. Returns `Ready` after a read.
    #[inline]
    pub fn poll_exchange(&mut self, cx: &mut Context) -> Poll<Result<(), NetError>> {
        match self.poll_flush(cx) {
            Poll::Ready(Err(NetError::Backlog)) => Poll::Ready(Err(NetError::Backlog)),
            // Let the read report a write error: the peer's last frames may contain the cause.
            _ => self.fill_buffer(|stream, buffer| pin!(stream.read_buf(buffer)).poll(cx)),
        }
    }

    /// Flushes, shuts down and drains the stream. Closing with unread data would reset the socket.
    pub async fn close(&mut self) {
        let closing = async {
            self.flush().await?;
            self.stream.shutdown().await?;
            Ok::<_, NetError>(tokio::io::copy(&mut self.stream, &mut tokio::io::sink()).await?)
        };
        _ = tokio::time::timeout(limits::LINGER_TIME, closing).await;
    }
}

/// I/O that bypasses tokio, for a node that polls or uses blocking sockets.
impl Connection {
    /// Writes without blocking, and returns whether the queue is empty. A later write reports any
    /// error.
    #[inline]
    pub(crate) fn write_directly(&mut self) -> bool {
        if !self.outbound.is_empty()
            && let Ok(written) = send(&self.stream, &self.outbound, SendFlags::DONTWAIT)
        {
            self.outbound.drain(..written);
        }
        self.outbound.is_empty()
    }

    /// Reads once. Returns `Pending` if no data is available, or if a blocking read times out.
    #[inline]
    pub(crate) fn read_directly(&mut self) -> Poll<Result<(), NetError>> {
        self.fill_buffer(|stream, buffer| {
            match recv(stream, spare_capacity(buffer), RecvFlags::empty()) {
                Err(Errno::AGAIN | Errno::INTR) => Poll::Pending,
                read => Poll::Ready(Ok(read?.0)),
            }
        })
    }
}
