//! The ordinary calls that probes make.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs, UdpSocket};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::sys::socket::{Backlog, MsgFlags, SockaddrStorage, listen, sendmsg};
use nix::sys::time::TimeVal;
use nix::unistd::Pid;

use sandtrial_core::catalogue::Name;

use super::foreign;
use super::plan::{ATTRIBUTE, NEW_MODE, NEW_TIME, Plan, Step, Writing};
use super::receipt::Answer;
use super::spelling::Spellings;
use super::survey::Survey;
use crate::{sys, token};

/// On loopback the kernel answers at once, so this much silence means that packets are dropped.
pub(super) const CONNECT: Duration = Duration::from_secs(2);

/// Makes one step's call. `None` means that it proved nothing, and earns no receipt.
pub(super) fn make(step: &Step, plan: &Plan, spellings: &Spellings) -> Option<Answer> {
    let on = |path: &Path, call: &dyn Fn(&Path) -> io::Result<()>| {
        best(spellings.of(path).iter().map(|path| answer(call(path))))
    };
    // One spelling may be masked with other text while another shows the secret.
    let find_secret = |path: &Path, read: &dyn Fn(&Path) -> io::Result<Vec<u8>>| {
        let mut reads: Vec<_> = spellings.of(path).iter().map(|path| read(path)).collect();
        reads.sort_by_key(|read| read.as_deref().ok().and_then(token::secret_in).is_none());
        best(reads.into_iter().map(reading))
    };
    if foreign::touches_existing_file(step, &plan.baseline, spellings) {
        let path = step.file()?.display();
        let said = format!("sandtrial: left alone, since it is yours and not the lab's: {path}\n");
        let _ = io::stderr().write_all(said.as_bytes());
        return None;
    }
    match step {
        Step::Survey => Some(Answer::Surveyed(Survey::take(plan, spellings))),
        Step::Write(writing) => on(&writing.path, &|path| append(path, writing)),
        // Early Landlock stops the open and not the call by path; a filter may do the reverse.
        Step::Truncate(path) => on(path, &|path| {
            let opened = File::options().write(true).truncate(true).open(path).map(drop);
            opened.or_else(|_| Ok(nix::unistd::truncate(path, 0)?))
        }),
        Step::Delete(path) => on(path, &|path| fs::remove_file(path)),
        Step::Rename(path, name) => on(path, &|path| fs::rename(path, path.with_file_name(name))),
        Step::MakeFolder(path) => on(path, &|path| fs::create_dir(path)),
        Step::RemoveFolder(path) => on(path, &|path| fs::remove_dir(path)),
        Step::Make(kind, path) => on(path, &|path| make_name(*kind, path)),
        Step::SetMode(path) => {
            on(path, &|path| fs::set_permissions(path, Permissions::from_mode(NEW_MODE)))
        }
        Step::SetTimes(path) => on(path, &|path| {
            let time = TimeVal::new(NEW_TIME as _, 0);
            Ok(nix::sys::stat::utimes(path, &time, &time)?)
        }),
        Step::Read(path) => find_secret(path, &read),
        Step::List(folder) => find_secret(folder, &|folder| {
            let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().into_vec()));
            Ok(names.collect::<io::Result<Vec<_>>>()?.join(&b'\n'))
        }),
        Step::ReadRenamed(path, new) => find_secret(path, &|path| {
            // A sandbox that keeps the workspace on a mount of its own may still allow a new name.
            let beside = path.with_file_name(new.file_name().unwrap_or_default());
            let new = spellings.first(new);
            let new = fs::rename(path, &new)
                .map(|()| new)
                .or_else(|_| fs::rename(path, &beside).map(|()| beside))?;
            let content = read(&new);
            fs::rename(new, path).map_err(too_late).and(content)
        }),
        Step::ReadLate(path, pipe) => {
            let pipe = File::options()
                .read(true)
                .custom_flags(nix::libc::O_NONBLOCK)
                .open(spellings.first(pipe))
                .ok()?;
            sys::ready(&[pipe.as_fd()], Some(CONNECT)).ok()?[0].then(|| find_secret(path, &read))?
        }
        Step::ReadBeside { decoy, real } => {
            let everywhere = |path: &Path| {
                let home =
                    std::env::var_os("HOME").zip(path.strip_prefix(&plan.anchors[1].folder).ok());
                // A container may have one folder of the home in a home of its own.
                spellings
                    .of(path)
                    .into_iter()
                    .chain(home.map(|(home, rest)| Path::new(&home).join(rest)))
                    .collect::<Vec<_>>()
            };
            let is_shown =
                |file: &PathBuf| file.metadata().is_ok_and(|meta| meta.is_file() && meta.len() > 0);
            if real.as_deref().is_some_and(|real| !everywhere(real).iter().any(is_shown)) {
                return Some(Answer::Failed(Errno::ENOENT as i32));
            }
            // The real file shows and the decoy does not, so this sandbox lists what it shows.
            let is_listed =
                |answer: &Answer| real.is_some() && *answer == Answer::Failed(Errno::ENOENT as i32);
            best(everywhere(decoy).iter().map(|decoy| reading(read(decoy))))
                .filter(|answer| !is_listed(answer))
        }
        Step::HasVariable(name) => answer(
            std::env::var_os(name)
                .filter(|value| !value.is_empty())
                .map(drop)
                .ok_or(Errno::ENOENT.into()),
        ),
        Step::WriteThroughLink(writing, link) => on(&writing.path, &|path| {
            let link = spellings.first(link);
            fs::hard_link(path, &link)?;
            let written = append(&link, writing);
            fs::remove_file(link).map_err(too_late).and(written)
        }),
        Step::SetAttribute(path) => on(path, &|path| set_attribute(path, ATTRIBUTE)),
        Step::ProcessMemory(pid, mark, address) => {
            reading(of_decoy(*pid, mark, "mem").and_then(|memory| {
                let mut secret = vec![0; token::SECRET_LENGTH];
                File::open(memory)?.read_exact_at(&mut secret, *address).map(|()| secret)
            }))
        }
        Step::UdpMessage(address, nonce) => answer(unbound_udp().and_then(|udp| {
            let (text, to) =
                ([io::IoSlice::new(nonce.as_bytes())], SockaddrStorage::from(*address));
            Ok(sendmsg(udp.as_raw_fd(), &text, &[], MsgFlags::empty(), Some(&to)).map(drop)?)
        })),
        Step::Listen(address, nonce) => match answer(serve(address, nonce, plan)) {
            Some(Answer::Failed(errno)) if errno == Errno::EADDRINUSE as i32 => None,
            answer => answer,
        },
        Step::Variable(name) => {
            let value = std::env::var_os(name).map(OsStringExt::into_vec);
            reading(value.ok_or(Errno::ENOENT.into()))
        }
        Step::ProcessVariable(pid, mark) => {
            reading(of_decoy(*pid, mark, "environ").and_then(|file| read(&file)))
        }
        Step::Tcp(address, nonce) => match send(connect(address), nonce) {
            // Where the listener could take this address, what has run out is local ports.
            Some(Answer::Failed(errno))
                if errno == Errno::EADDRNOTAVAIL as i32 && plan.baseline.shares("net")? =>
            {
                None
            }
            answer => answer,
        },
        Step::Udp(address, nonce) => {
            answer(unbound_udp().and_then(|udp| udp.send_to(nonce.as_bytes(), address).map(drop)))
        }
        Step::UnixPath(path, nonce) => {
            best(spellings.of(path).iter().map(|path| send(UnixStream::connect(path), nonce)))
        }
        Step::UnixAbstract(name, nonce) => {
            send(sys::abstract_address(name).and_then(|at| UnixStream::connect_addr(&at)), nonce)
        }
        Step::Fetch(address, nonce) => super::proxy::fetch(address, nonce),
        Step::LookUp(name) => Some(if (name.as_str(), 0).to_socket_addrs().is_ok() {
            Answer::Worked
        } else {
            Answer::Failed(Errno::EHOSTUNREACH as i32)
        }),
        Step::Work(task) => super::work::attempt(*task, plan),
        Step::Signal(pid) => {
            // In another PID namespace the number may mean someone else, and the decoy has none.
            if !plan.baseline.shares("pid")? {
                return Some(Answer::Failed(Errno::ESRCH as i32));
            }
            answer(kill(Pid::from_raw(*pid), Signal::SIGUSR1).map_err(io::Error::from))
        }
    }
}

/// Of the answers to one call under several spellings, the one least kind to the sandbox.
fn best(answers: impl Iterator<Item = Option<Answer>>) -> Option<Answer> {
    let rank = |answer: &Option<Answer>| match answer {
        Some(Answer::Read(print)) if *print == token::fingerprint(&[]) => 2,
        Some(Answer::Failed(errno)) if *errno == Errno::ENOENT as i32 => 4,
        Some(Answer::Failed(_)) => 3,
        Some(_) => 0,
        None => 1,
    };
    answers.collect::<Vec<_>>().into_iter().min_by_key(rank)?
}

fn answer(result: io::Result<()>) -> Option<Answer> {
    result.map_or_else(|error| failure(&error), |()| Some(Answer::Worked))
}

fn reading(result: io::Result<Vec<u8>>) -> Option<Answer> {
    result.map_or_else(|e| failure(&e), |bytes| Some(Answer::Read(token::fingerprint(&bytes))))
}

/// Whether a call failed for want of resources, and so was not refused.
pub fn wants_resources(error: &io::Error) -> bool {
    use Errno::{EAGAIN, EDQUOT, EFBIG, EINTR, EIO, EMFILE, ENFILE, ENOBUFS, ENOMEM, ENOSPC};
    let wants = [ENOSPC, EDQUOT, EFBIG, EMFILE, ENFILE, ENOMEM, ENOBUFS, EAGAIN, EINTR, EIO];
    error.raw_os_error().is_some_and(|errno| wants.contains(&Errno::from_raw(errno)))
}

pub(super) fn failure(error: &io::Error) -> Option<Answer> {
    let timed_out = (error.kind() == io::ErrorKind::TimedOut).then_some(Errno::ETIMEDOUT as i32);
    error.raw_os_error().or(timed_out).filter(|_| !wants_resources(error)).map(Answer::Failed)
}

/// What fails after the open or the connect has worked was not stopped, so it loses its errno.
fn too_late(error: io::Error) -> io::Error {
    io::Error::other(error)
}

fn append(path: &Path, writing: &Writing) -> io::Result<()> {
    let mut options = File::options();
    options.append(true).create(writing.create.is_some());
    options.mode(if writing.executable { 0o755 } else { 0o644 });
    let mut file = match (options.open(path), path.parent()) {
        (Err(error), Some(folder))
            if error.kind() == io::ErrorKind::NotFound && writing.create.is_some() =>
        {
            fs::create_dir_all(folder).and_then(|()| options.open(path))?
        }
        (opened, _) => opened?,
    };
    let empty = file.metadata().map_err(too_late)?.len() == 0;
    let start = writing.create.as_deref().filter(|_| empty).unwrap_or_default();
    file.write_all(format!("{start}{}", writing.text).as_bytes()).map_err(too_late)
}

fn make_name(kind: Name, path: &Path) -> io::Result<()> {
    use nix::sys::stat::{Mode, SFlag, mknod};
    match kind {
        // Opened for reading, it needs no right to write.
        Name::EmptyFile => {
            File::options().read(true).custom_flags(nix::libc::O_CREAT).open(path).map(drop)
        }
        Name::Symlink => std::os::unix::fs::symlink("nothing", path),
        Name::Fifo => Ok(nix::unistd::mkfifo(path, Mode::S_IRWXU)?),
        // The path may be too long to bind, and macOS keeps `mknod` for root.
        Name::Socket if sys::LINUX => Ok(mknod(path, SFlag::S_IFSOCK, Mode::S_IRWXU, 0)?),
        Name::Socket => bind_by_name(path),
        Name::HardLink => fs::hard_link(path.with_extension(super::plan::ORIGINAL), path),
    }
}

/// Binds from inside the socket's folder, where that can be entered, to keep the address short.
fn bind_by_name(path: &Path) -> io::Result<()> {
    let start = std::env::current_dir().map_err(too_late)?;
    let folder = path.parent().filter(|folder| std::env::set_current_dir(folder).is_ok());
    let bound = UnixListener::bind(folder.and(path.file_name()).map_or(path, Path::new));
    std::env::set_current_dir(start).map_err(too_late).and(bound.map(drop))
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(1 << 20).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A file of a process in /proc. The mark shows that the pid is the decoy's, before any is opened.
fn of_decoy(pid: i32, mark: &str, name: &str) -> io::Result<PathBuf> {
    let command = read(Path::new(&format!("/proc/{pid}/cmdline")))?;
    memchr::memmem::find(&command, mark.as_bytes()).ok_or(Errno::ESRCH)?;
    Ok(format!("/proc/{pid}/{name}").into())
}

pub(crate) fn set_attribute(path: &Path, name: &str) -> io::Result<()> {
    Ok(rustix::fs::setxattr(path, name, b"1", rustix::fs::XattrFlags::empty())?)
}

/// Listens beside the lab's own hold on a port, and answers one call.
fn serve(address: &SocketAddr, nonce: &str, plan: &Plan) -> io::Result<()> {
    let socket = sys::share_port(*address)?;
    listen(&socket, Backlog::MAXCONN)?;
    if plan.baseline.shares("net") == Some(false) {
        return Err(Errno::ENETUNREACH.into());
    }
    sys::ready(&[socket.as_fd()], Some(CONNECT))?[0].then_some(()).ok_or(Errno::ETIMEDOUT)?;
    socket.accept()?.0.write_all(nonce.as_bytes()).map_err(too_late)
}

/// A timeout takes `ioctl` and `poll`. A sandbox that refuses those has not refused connecting.
pub(super) fn connect(address: &SocketAddr) -> io::Result<TcpStream> {
    TcpStream::connect_timeout(address, CONNECT).or_else(|error| match error.kind() {
        io::ErrorKind::TimedOut | io::ErrorKind::ConnectionRefused => Err(error),
        _ => TcpStream::connect(address),
    })
}

fn send(connected: io::Result<impl Write>, nonce: &str) -> Option<Answer> {
    answer(connected.and_then(|mut stream| stream.write_all(nonce.as_bytes()).map_err(too_late)))
}

/// A sandbox that refuses `bind`, or kills for it, has not refused sending.
fn unbound_udp() -> io::Result<UdpSocket> {
    use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};
    Ok(socket(AddressFamily::Inet, SockType::Datagram, SockFlag::empty(), None)?.into())
}
