//! Sending an `http:` request through an HTTP proxy, with the whole URL in its first line.
//!
//! ureq would ask for a tunnel, which most proxies allow only to port 443. So the request is addressed
//! to the proxy itself, and its first line is rewritten on the way out.

use ureq::config::Config;
use ureq::http::Uri;
use ureq::typestate::WithBody;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, DefaultConnector, NextTimeout, Transport,
};
use ureq::{Agent, Error, RequestBuilder};

use super::proxy::{Login, Proxy};

const METHOD: &[u8] = b"POST ";

pub fn post(config: Config, proxy: &Proxy, url: &Uri) -> Result<RequestBuilder<WithBody>, Error> {
    let authority = url.authority().map_or("", |authority| authority.as_str());
    // The webhook's own login stays in the URL, from which ureq makes the Authorization header.
    let (login, host) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
    let at_proxy = Uri::builder()
        .scheme(proxy.scheme().as_str())
        .authority(format!("{login}{}", proxy.address()))
        .path_and_query(url.path_and_query().map_or("/", |path| path.as_str()))
        .build()?;
    let connector = DefaultConnector::new().chain(WithOrigin(format!("http://{host}")));
    let agent = Agent::with_parts(config, connector, DefaultResolver::default());
    let mut request = agent.post(at_proxy).header("Host", host);
    if let Some(Login { user, password }) = &proxy.login {
        let encoded = openssl::base64::encode_block(format!("{user}:{password}").as_bytes());
        request = request.header("Proxy-Authorization", format!("Basic {encoded}"));
    }
    Ok(request)
}

/// Makes each connection a [`Forwarded`] one, for this scheme and host.
#[derive(Debug)]
struct WithOrigin(String);

impl<In: Transport> Connector<In> for WithOrigin {
    type Out = Forwarded<In>;

    fn connect(&self, _: &ConnectionDetails, chained: Option<In>) -> Result<Option<Self::Out>, Error> {
        Ok(chained.map(|inner| Forwarded { inner, origin: Some(self.0.clone()) }))
    }
}

/// A connection for one POST.
#[derive(Debug)]
struct Forwarded<T> {
    inner: T,
    /// What goes before the path, until it has been sent.
    origin: Option<String>,
}

impl<T: Transport> Transport for Forwarded<T> {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.inner.buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        let Some(origin) = self.origin.take() else { return self.inner.transmit_output(amount, timeout) };
        let output = self.inner.buffers().output();
        let capacity = output.len();
        let Some(from_path) = output[..amount].strip_prefix(METHOD) else {
            return Err(Error::Io(std::io::Error::other("the request does not start with its method")));
        };
        let rewritten = [METHOD, origin.as_bytes(), from_path].concat();
        for part in rewritten.chunks(capacity) {
            self.inner.buffers().output()[..part.len()].copy_from_slice(part);
            self.inner.transmit_output(part.len(), timeout)?;
        }
        Ok(())
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.inner.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.inner.is_open()
    }

    fn is_tls(&self) -> bool {
        self.inner.is_tls()
    }
}
