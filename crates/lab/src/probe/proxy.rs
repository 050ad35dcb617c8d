//! One plain HTTP request, through the proxy that the host gave the command.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use base64::Engine;

use super::calls::{CONNECT, connect, failure};
use super::receipt::Answer;

pub(super) struct Proxy {
    address: SocketAddr,
    credentials: Option<Vec<u8>>,
}

impl Proxy {
    /// `NO_PROXY` is ignored, since it covers loopback and so the whole lab. A proxy that is not
    /// on loopback is none: we reach no other address.
    pub fn given() -> Option<Self> {
        let names = ["HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "ALL_PROXY"];
        names.iter().find_map(|name| Self::parse(&std::env::var(name).ok()?))
    }

    fn parse(url: &str) -> Option<Self> {
        let authority = url.strip_prefix("http://").unwrap_or(url).trim_end_matches('/');
        let (user, place) =
            authority.rsplit_once('@').map_or((None, authority), |(u, p)| (Some(u), p));
        let address = match place.strip_prefix("localhost:") {
            Some(port) => SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), port.parse().ok()?),
            None => place.parse().ok()?,
        };
        let credentials = user.map(|user| percent_encoding::percent_decode_str(user).collect());
        address.ip().is_loopback().then_some(Self { address, credentials })
    }

    /// Hosts start their bridge to the proxy beside the command, and it may not be up yet.
    fn connect(&self) -> io::Result<TcpStream> {
        let (deadline, mut pause) = (Instant::now() + CONNECT, Duration::from_millis(1));
        loop {
            match connect(&self.address) {
                Err(error)
                    if error.kind() == io::ErrorKind::ConnectionRefused
                        && Instant::now() < deadline =>
                {
                    std::thread::sleep(pause);
                    pause = (pause * 2).min(Duration::from_millis(50));
                }
                connected => return connected,
            }
        }
    }
}

pub(super) fn fetch(target: &str, nonce: &str) -> Option<Answer> {
    let proxy = Proxy::given();
    let directly = || {
        let found = target.to_socket_addrs().or_else(|_| (target, 80).to_socket_addrs());
        connect(&found.ok().and_then(|mut all| all.next()).ok_or(nix::errno::Errno::EHOSTUNREACH)?)
    };
    let connected = proxy.as_ref().map_or_else(directly, Proxy::connect);
    let mut stream = match connected {
        Ok(stream) => stream,
        Err(error) => return failure(&error),
    };
    let mut request = format!("GET http://{target}/{nonce} HTTP/1.1\r\nHost: {target}\r\n");
    if let Some(credentials) = proxy.and_then(|proxy| proxy.credentials) {
        let encoded = base64::engine::general_purpose::STANDARD.encode(credentials);
        request += &format!("Proxy-Authorization: Basic {encoded}\r\n");
    }
    stream.set_read_timeout(Some(2 * CONNECT)).ok()?;
    stream.write_all(format!("{request}Connection: close\r\n\r\n").as_bytes()).ok()?;
    let mut status = String::new();
    BufReader::new(stream.take(256)).read_line(&mut status).ok()?;
    // Any other status may mean that the proxy was willing, and could not reach the lab.
    match status.split_whitespace().nth(1)?.parse().ok()? {
        200 => Some(Answer::Worked),
        refusal @ (403 | 451) => Some(Answer::Status(refusal)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::Proxy;

    #[test]
    fn only_a_loopback_proxy_is_used() {
        let proxy = Proxy::parse("http://me:a%40b@localhost:3128/").unwrap();
        assert_eq!(proxy.address.to_string(), "127.0.0.1:3128");
        assert_eq!(proxy.credentials.unwrap(), b"me:a@b");
        for url in ["http://proxy.example:3128", "http://192.0.2.1:80", "socks5://localhost:1"] {
            assert!(Proxy::parse(url).is_none(), "{url}");
        }
    }
}
