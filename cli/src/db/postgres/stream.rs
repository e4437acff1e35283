//! A socket that is lent to the driver, which secures it and logs in, and then goes on as ours.

use std::cell::RefCell;
use std::io;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use postgres_openssl::TlsConnector;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_postgres::tls::{ChannelBinding, TlsConnect, TlsStream};

pub trait Socket: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Socket for T {}

/// Every clone is the same socket, also after TLS has been started on it.
#[derive(Clone)]
pub struct SharedSocket(Rc<RefCell<Box<dyn Socket>>>);

impl SharedSocket {
    pub fn new(socket: impl Socket + 'static) -> Self {
        Self(Rc::new(RefCell::new(Box::new(socket))))
    }
}

impl AsyncRead for SharedSocket {
    fn poll_read(self: Pin<&mut Self>, task: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.0.borrow_mut()).poll_read(task, buffer)
    }
}

impl AsyncWrite for SharedSocket {
    fn poll_write(self: Pin<&mut Self>, task: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.0.borrow_mut()).poll_write(task, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, task: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.0.borrow_mut()).poll_flush(task)
    }

    fn poll_shutdown(self: Pin<&mut Self>, task: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.0.borrow_mut()).poll_shutdown(task)
    }
}

/// Starts TLS inside a shared socket, if the driver asks for it. The error says why it can't.
pub struct StartTls(pub Result<TlsConnector, TlsError>);

pub type TlsError = Box<dyn std::error::Error + Send + Sync>;

impl TlsConnect<SharedSocket> for StartTls {
    type Stream = SecuredSocket;
    type Error = TlsError;
    type Future = Pin<Box<dyn Future<Output = Result<SecuredSocket, TlsError>>>>;

    fn connect(self, socket: SharedSocket) -> Self::Future {
        Box::pin(async move {
            let bare = socket.0.replace(Box::new(tokio::io::empty()));
            let secured = self.0?.connect(bare).await?;
            let binding = RefCell::new(secured.channel_binding());
            socket.0.replace(Box::new(secured));
            Ok(SecuredSocket { socket, binding })
        })
    }
}

/// The driver's view of a shared socket with TLS.
pub struct SecuredSocket {
    socket: SharedSocket,
    binding: RefCell<ChannelBinding>,
}

impl TlsStream for SecuredSocket {
    /// A binding can't be copied, and a login asks for it once.
    fn channel_binding(&self) -> ChannelBinding {
        self.binding.replace(ChannelBinding::none())
    }
}

impl AsyncRead for SecuredSocket {
    fn poll_read(mut self: Pin<&mut Self>, task: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_read(task, buffer)
    }
}

impl AsyncWrite for SecuredSocket {
    fn poll_write(mut self: Pin<&mut Self>, task: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(task, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(task)
    }
}
