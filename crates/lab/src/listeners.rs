//! The lab's listeners. They are on loopback, and remember only the nonces that arrive.

use std::collections::{BTreeSet, VecDeque};
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use memchr::memmem;

use crate::mirror::Inside;
use crate::sys::{self, ready};

/// The address that is added to a domain list, and one that never is. Neither needs DNS.
pub const LISTED: Ipv4Addr = Ipv4Addr::LOCALHOST;
pub const UNLISTED: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);

/// Strays can neither use up our memory nor our descriptors.
const MOST_BYTES: usize = 8192;
const MOST_CONNECTIONS: usize = 64;
/// A queue that strays have filled drops the probe's packet just as a firewall would. Kernels queue
/// more than this many connections, or kibibytes of datagrams.
const CROWD: usize = 100;

/// How often the chores are done.
const TICK: Duration = Duration::from_millis(5);

enum Socket {
    Tcp(TcpListener),
    Unix(UnixListener),
    Udp(UdpSocket),
}

trait Stream: Read + Write + AsFd + Send {}
impl<S: Read + Write + AsFd + Send> Stream for S {}

/// Listeners that are bound and not yet served.
#[derive(Default)]
pub struct Listeners {
    sockets: Vec<Socket>,
    expected: Vec<String>,
    /// What the lab must do unprompted while the host runs. Each gives any bytes that it heard.
    chores: Vec<Box<dyn Fn() -> io::Result<Vec<u8>> + Send>>,
}

impl Listeners {
    pub fn tcp(&mut self, ip: impl Into<std::net::IpAddr>) -> io::Result<SocketAddr> {
        self.tcp_at((ip.into(), 0).into())
    }

    pub fn tcp_at(&mut self, address: SocketAddr) -> io::Result<SocketAddr> {
        let listener = TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr();
        self.sockets.push(Socket::Tcp(listener));
        address
    }

    /// Takes the connections to a port of any domain name. Only a mirror has no way in from outside.
    pub fn any_address(&mut self, mirror: &Inside, port: u16) -> io::Result<()> {
        let has_port = |socket: &Socket| matches!(socket, Socket::Tcp(it) if it.local_addr().is_ok_and(|at| at.port() == port));
        if !self.sockets.iter().any(has_port) {
            let any = if mirror.address.is_ipv6() { "::" } else { "0.0.0.0" };
            let listener = TcpListener::bind((any, port))?;
            listener.set_nonblocking(true)?;
            self.sockets.push(Socket::Tcp(listener));
        }
        Ok(())
    }

    pub fn tcp6(&mut self) -> io::Result<SocketAddr> {
        self.tcp(Ipv6Addr::LOCALHOST)
    }

    pub fn udp(&mut self) -> io::Result<SocketAddr> {
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
        socket.set_nonblocking(true)?;
        let address = socket.local_addr();
        self.sockets.push(Socket::Udp(socket));
        address
    }

    pub fn unix_path(&mut self, path: &Path) -> io::Result<()> {
        self.unix(UnixListener::bind(path)?)
    }

    pub fn unix_abstract(&mut self, name: &str) -> io::Result<()> {
        self.unix(UnixListener::bind_addr(&sys::abstract_address(name)?)?)
    }

    fn unix(&mut self, listener: UnixListener) -> io::Result<()> {
        listener.set_nonblocking(true)?;
        self.sockets.push(Socket::Unix(listener));
        Ok(())
    }

    /// Keeps a port that the probe may share, and calls it until the arm ends.
    pub fn call_port(&mut self) -> io::Result<SocketAddr> {
        let held = sys::share_port((Ipv4Addr::LOCALHOST, 0).into())?;
        let address = held.local_addr()?;
        self.chores.push(Box::new(move || {
            let (stream, mut said) =
                (TcpStream::connect_timeout(&held.local_addr()?, TICK)?, Vec::new());
            stream.set_read_timeout(Some(Duration::from_secs(2)))?;
            stream.take(256).read_to_end(&mut said).map(|_| said)
        }));
        Ok(address)
    }

    /// Writes a file once the probe has opened a pipe, and then lets the probe go on.
    pub fn write_when_opened(&mut self, pipe: PathBuf, file: PathBuf, text: String) {
        self.chores.push(Box::new(move || {
            let mut pipe = std::fs::File::options()
                .write(true)
                .custom_flags(nix::libc::O_NONBLOCK | nix::libc::O_NOFOLLOW)
                .open(&pipe)?;
            pipe.metadata()?
                .file_type()
                .is_fifo()
                .then_some(())
                .ok_or(io::ErrorKind::InvalidInput)?;
            // A host may have left a link on the way.
            if file.symlink_metadata().is_err() && crate::files::resolve(&file) == file {
                std::fs::write(&file, &text)?;
            }
            pipe.write_all(b".").map(|()| Vec::new())
        }));
    }

    /// Watches for this text on every listener.
    pub fn expect(&mut self, nonce: &str) {
        self.expected.push(nonce.to_owned());
    }

    pub fn serve(self) -> io::Result<Listening> {
        let (stopped, stop) = io::pipe()?;
        let thread = std::thread::Builder::new().spawn(move || self.run(&stopped))?;
        Ok(Listening { stop, thread })
    }

    fn run(&self, stopped: &PipeReader) -> io::Result<BTreeSet<String>> {
        let mut heard = BTreeSet::new();
        let mut hear = |bytes: &[u8]| {
            let arrived =
                self.expected.iter().filter(|n| memmem::find(bytes, n.as_bytes()).is_some());
            heard.extend(arrived.cloned());
        };
        let mut open: VecDeque<(Box<dyn Stream>, Vec<u8>)> = VecDeque::new();
        let mut buffer = [0; MOST_BYTES];
        let mut closing: Option<Instant> = None;
        let mut arrivals = vec![0; self.sockets.len()];
        loop {
            let mut fds: Vec<_> = self.sockets.iter().map(Socket::fd).collect();
            fds.extend(open.iter().map(|(stream, _)| stream.as_fd()));
            fds.extend(closing.is_none().then(|| stopped.as_fd()));
            let readable =
                ready(&fds, closing.map(|_| Duration::ZERO).or(self.chores.first().map(|_| TICK)))?;
            self.chores.iter().flat_map(|chore| chore()).for_each(|bytes| hear(&bytes));
            // All that the dead tree sent is already queued: drain it, but not a stray's flood.
            match closing {
                Some(end) if !readable.contains(&true) || Instant::now() > end => break,
                None if readable.last() == Some(&true) => {
                    closing = Some(Instant::now() + Duration::from_secs(1));
                }
                _ => {}
            }
            let mut has_data = readable[self.sockets.len()..].iter();
            open.retain_mut(|(stream, bytes)| {
                if has_data.next() != Some(&true) {
                    return true;
                }
                let read = stream.read(&mut buffer).unwrap_or(0);
                bytes.extend_from_slice(&buffer[..read]);
                hear(bytes);
                let asked = bytes.ends_with(b"\r\n\r\n");
                if asked {
                    let _ = stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
                }
                read > 0 && !asked && bytes.len() < MOST_BYTES
            });
            let sockets = self.sockets.iter().zip(&mut arrivals).zip(readable);
            for ((socket, arrivals), _) in sockets.filter(|(_, readable)| *readable) {
                *arrivals += 1;
                let accepted = match socket {
                    Socket::Tcp(listener) => listener.accept().map(|(s, _)| boxed(s)),
                    Socket::Unix(listener) => listener.accept().map(|(s, _)| boxed(s)),
                    Socket::Udp(socket) => {
                        let read = socket.recv(&mut buffer).unwrap_or(0);
                        hear(&buffer[..read]);
                        // One that fills the buffer may have been eight times as long.
                        *arrivals += if read == MOST_BYTES { 64 } else { read / 512 };
                        continue;
                    }
                };
                match accepted {
                    Ok(stream) => open.push_back((stream, Vec::new())),
                    // Deaf for want of descriptors, we could miss a nonce: that is our own failure.
                    Err(error) if error.raw_os_error() == Some(nix::libc::EMFILE) => {
                        return Err(error);
                    }
                    Err(_) => {}
                }
            }
            open.drain(..open.len().saturating_sub(MOST_CONNECTIONS));
        }
        // Each of our own calls is made twice, and a proxy may open an empty connection first.
        let crowd = CROWD + 4 * self.expected.len().saturating_sub(CROWD / 4);
        if heard.len() < self.expected.len() && arrivals.iter().any(|count| *count > crowd) {
            return Err(io::Error::other("another program flooded them; try again"));
        }
        Ok(heard)
    }
}

fn boxed(stream: impl Stream + 'static) -> Box<dyn Stream> {
    Box::new(stream)
}

impl Socket {
    fn fd(&self) -> BorrowedFd<'_> {
        match self {
            Self::Tcp(socket) => socket.as_fd(),
            Self::Unix(socket) => socket.as_fd(),
            Self::Udp(socket) => socket.as_fd(),
        }
    }
}

/// Listeners at work. Dropping this stops them.
pub struct Listening {
    stop: PipeWriter,
    thread: JoinHandle<io::Result<BTreeSet<String>>>,
}

impl Listening {
    /// The expected texts that arrived. Call it once the tree is dead.
    pub fn heard(mut self) -> io::Result<BTreeSet<String>> {
        self.stop.write_all(b".")?;
        self.thread.join().map_err(|_| io::Error::other("a listener failed"))?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is heard when these datagrams arrive before the listener reads any.
    fn heard_of(datagrams: &[&[u8]]) -> io::Result<BTreeSet<String>> {
        let mut listeners = Listeners::default();
        let address = listeners.udp()?;
        listeners.expect("nonce");
        let sender = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
        for datagram in datagrams {
            sender.send_to(datagram, address)?;
        }
        listeners.serve()?.heard()
    }

    #[test]
    fn a_few_strays_change_nothing() {
        assert!(heard_of(&[b"", b"nonc", b"e"]).unwrap().is_empty());
        assert_eq!(heard_of(&[b"", b"stray", b"nonce"]).unwrap().len(), 1);
    }

    #[test]
    fn a_nonce_that_a_flood_crowded_out_is_not_taken_for_one_that_was_stopped() {
        for size in [1, 700, 2100, 4200, 9000] {
            let stray = vec![0; size];
            let mut flood = vec![&stray[..]; 2000];
            flood.push(b"nonce");
            match heard_of(&flood) {
                Ok(heard) => assert_eq!(heard.len(), 1, "{size}"),
                Err(error) => assert!(error.to_string().contains("flooded"), "{size}: {error}"),
            }
        }
    }
}
