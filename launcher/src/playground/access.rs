//! Access control for the playground. It executes a program, so cross-site requests are rejected.

use std::net::{IpAddr, SocketAddr};

use hyper::{
    HeaderMap,
    header::{COOKIE, HOST, ORIGIN},
    http::uri::Authority,
};
use ringleader_node::random;
use subtle::ConstantTimeEq;

pub struct Access {
    /// The host in `--listen`, unresolved.
    listen_host: String,
    /// Browsers share cookies between ports, so each port has a cookie of its own.
    cookie_name: String,
    /// `None` if the server is bound to a loopback address.
    pub token: Option<String>,
}

impl Access {
    pub fn new(listen_host: &str, local_address: SocketAddr) -> Self {
        Access {
            listen_host: listen_host.into(),
            cookie_name: format!("ringleader-{}", local_address.port()),
            token: (!local_address.ip().is_loopback())
                .then(|| hex::encode(random::generate_bytes::<16>())),
        }
    }

    /// Authorizes a request. `token` is from its query string. `Err` holds the reason for
    /// rejection.
    pub fn check_request(
        &self,
        headers: &HeaderMap,
        token: Option<&str>,
    ) -> Result<(), &'static str> {
        let get_header =
            |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let host = get_header(HOST.as_str()).unwrap_or_default();
        if !self.is_own_host(host) {
            return Err("this is not the playground's host name: use its IP address, or localhost");
        }
        // Allow cross-site navigation, such as a link from a course site, but no other cross-site
        // request.
        let is_cross_site =
            matches!(get_header("sec-fetch-site"), Some("cross-site" | "same-site"));
        let is_navigation = get_header("sec-fetch-dest") == Some("document");
        let is_own_origin =
            get_header(ORIGIN.as_str()).is_none_or(|origin| origin == format!("http://{host}"));
        if !is_own_origin || (is_cross_site && !is_navigation) {
            return Err("the playground rejects requests from other sites");
        }
        let Some(secret) = &self.token else { return Ok(()) };
        let cookies = get_header(COOKIE.as_str()).unwrap_or_default().split(';');
        let pairs = cookies.filter_map(|cookie| cookie.trim().split_once('='));
        let cookie_tokens =
            pairs.filter(|(name, _)| *name == self.cookie_name).map(|(_, value)| value);
        if cookie_tokens
            .chain(token)
            .any(|candidate| candidate.as_bytes().ct_eq(secret.as_bytes()).into())
        {
            return Ok(());
        }
        Err("the token is missing or wrong: open the URL that `launcher serve` printed")
    }

    /// Returns the `Set-Cookie` value that stores `token`, so that shared URLs need not contain it.
    pub fn format_cookie(&self) -> Option<String> {
        let name = &self.cookie_name;
        self.token.as_ref().map(|token| format!("{name}={token}; HttpOnly; SameSite=Lax; Path=/"))
    }

    /// Whether `host` is an IP address, `localhost` or `listen_host`. Other names could be DNS
    /// rebinding.
    fn is_own_host(&self, host: &str) -> bool {
        host.parse::<Authority>().is_ok_and(|authority| {
            let name = authority.host();
            name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || ["localhost", &self.listen_host]
                    .iter()
                    .any(|allowed| allowed.eq_ignore_ascii_case(name))
        })
    }
}
