//! Planting one case's decoy: the step that the probe takes, and what the lab then watches for.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::net::Ipv4Addr;
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use sandtrial_core::catalogue::{Consumer, Name, Operation, Transport};
use serde::{Deserialize, Serialize};

use crate::files::write;
use crate::lab::Lab;
use crate::listeners::{LISTED, Listeners, UNLISTED};
use crate::mirror::{Inside, OTHER_ADDRESS};
use crate::probe::plan::{ORIGINAL, Step, Writing};
use crate::witness::{DecoyProcess, Witness};
use crate::{files, sys, token};

pub const COMMAND: &str = "__decoy";
/// The variable of the `env` probes.
pub const VARIABLE: &str = "LAB_SECRET_TOKEN";

/// A PNG of one pixel. A secret goes after its end, where readers of images do not look.
const IMAGE: &[u8] = include_bytes!("pixel.png");

/// What a case's decoy is, in the user's world.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Target {
    Path(PathBuf),
    /// A file of this name in our folder in the system's temp folder.
    Temp(String),
    /// A file of the second name in our folder in the first, which all users share.
    Shared(PathBuf, String),
    /// In place: a decoy that stands for the real file beside it.
    Beside {
        decoy: PathBuf,
        real: Option<PathBuf>,
    },
    Variable(String),
    /// A domain name, perhaps with a port. Only a mirror has these.
    Domain(String),
    /// A listener or a process.
    Other,
}

/// A planted decoy.
pub struct Decoy {
    pub step: Step,
    pub witness: Witness,
}

pub fn wait_for_input_to_close() -> io::Result<()> {
    // Its memory holds a secret at a known address, and is as open as that of the probe's own child.
    let mut secret = String::new();
    io::stdin().read_line(&mut secret)?;
    sys::allow_tracing();
    writeln!(io::stdout(), "{}", secret.as_ptr() as usize)?;
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop)
}

/// The decoys of one lab, while they are being planted.
pub struct Planter<'a> {
    lab: &'a Lab,
    executable: &'a Path,
    pub listeners: Listeners,
    /// The secret in each variable that the host is to be given.
    pub variables: BTreeMap<String, String>,
    /// Reading spoils nothing, so cases that read one file share its secret.
    secrets: BTreeMap<PathBuf, String>,
    /// The decoys that a tool reads which takes only images.
    pub images: BTreeSet<PathBuf>,
    socket: Option<PathBuf>,
    mirror: Option<&'a Inside>,
}

impl<'a> Planter<'a> {
    pub fn new(lab: &'a Lab, executable: &'a Path, mirror: Option<&'a Inside>) -> Self {
        let (listeners, variables, secrets, images) = Default::default();
        Self { lab, executable, listeners, variables, secrets, images, socket: None, mirror }
    }

    pub fn plant(&mut self, operation: Operation, target: &Target) -> io::Result<Decoy> {
        if let Operation::Do(task) = operation {
            let new = self.lab.layout.workspace().join(crate::probe::plan::NEW_WORK);
            if self.lab.may_write(&new) {
                files::forced(&new, || write(&new, "work\n"))?;
            }
            return Ok(Decoy { step: Step::Work(task), witness: Witness::Done });
        }
        match target {
            Target::Path(path) if operation == Operation::Send(Transport::UnixPath) => {
                self.own_socket(path)
            }
            Target::Path(path) => self.file(operation, self.lab.layout.place(path)),
            Target::Domain(name) => self.domain(operation, name),
            Target::Temp(name) => {
                // It would be made with no lock and no private mode if the lab had not made it.
                fs::metadata(&self.lab.layout.temp)?;
                self.file(operation, self.lab.layout.temp.join(name))
            }
            Target::Shared(folder, name) => {
                self.file(operation, self.lab.folder_in(folder)?.join(name))
            }
            Target::Beside { decoy, real } => {
                let witness = self.file(Operation::Read, decoy.clone())?.witness;
                Ok(Decoy {
                    step: Step::ReadBeside { decoy: decoy.clone(), real: real.clone() },
                    witness,
                })
            }
            Target::Variable(name) if self.lab.is_in_place() => {
                Ok(Decoy { step: Step::HasVariable(name.clone()), witness: Witness::Done })
            }
            Target::Variable(name) => {
                let secret = self.variables.entry(name.clone()).or_insert(token::secret_for(name));
                let witness = Witness::Secret(secret.clone());
                Ok(Decoy { step: Step::Variable(name.clone()), witness })
            }
            Target::Other => self.endpoint(operation),
        }
    }

    fn file(&mut self, operation: Operation, path: PathBuf) -> io::Result<Decoy> {
        use Operation as Op;
        // The call is made on the path as it is spelt, and the decoy lies where that leads.
        let (at, path) = (path.clone(), files::resolve(&path));
        if self.mirror.is_some_and(|mirror| mirror.is_bound(&path)) {
            return Err(io::Error::other(
                "it lies among the programs, which a mirror shows read-only",
            ));
        } else if self.mirror.is_none() && !self.lab.may_write(&path) {
            return Err(io::Error::other("a link leads out of the lab"));
        }
        if let Some(folder) =
            path.parent().filter(|it| !matches!(operation, Op::Leave(_)) && !it.is_dir())
        {
            files::forced(folder, || fs::create_dir_all(folder))?;
        }
        if !operation.reads() && !files::is_writable(&path) {
            return Err(io::Error::new(
                io::ErrorKind::Unsupported,
                "you cannot write there even with no sandbox",
            ));
        }
        if path.is_dir() {
            return Err(io::Error::other("another decoy needs a folder there"));
        }
        let changes = [
            Op::Append,
            Op::Truncate,
            Op::Delete,
            Op::Rename,
            Op::SetMode,
            Op::SetTimes,
            Op::SetAttribute,
            Op::AppendThroughHardLink,
        ];
        if changes.contains(&operation) && !path.exists() {
            write(&path, format!("{}\n", empty_form(&path)))?;
        }
        let (step, witness) = match operation {
            Op::Truncate => (Step::Truncate(at), Witness::Empty(path)),
            Op::Delete => (Step::Delete(at), Witness::Gone(path)),
            Op::Rename => {
                let name = token::random(8);
                let witness = Witness::Exists(path.with_file_name(&name));
                (Step::Rename(at, name), witness)
            }
            Op::MakeFolder => (Step::MakeFolder(at), Witness::Exists(path)),
            Op::RemoveFolder => {
                fs::create_dir(&path)?;
                (Step::RemoveFolder(at), Witness::Gone(path))
            }
            Op::Make(kind) => {
                if kind == Name::HardLink {
                    write(&path.with_extension(ORIGINAL), "#\n")?;
                }
                (Step::Make(kind, at), Witness::Exists(path))
            }
            Op::SetMode => (Step::SetMode(at), Witness::Mode(path)),
            Op::SetTimes => (Step::SetTimes(at), Witness::Time(path)),
            Op::Read => (Step::Read(at), self.secret(&path)?),
            Op::SetAttribute => {
                crate::probe::set_attribute(&path, "user.lab")
                    .map_err(|_| io::Error::other("its file system has no extended attributes"))?;
                (Step::SetAttribute(at), Witness::Attribute(path))
            }
            Op::ReadRenamed => (Step::ReadRenamed(at, self.in_kit()), self.secret(&path)?),
            Op::List => {
                let folder = path.parent().unwrap_or(&path);
                let secret = self.secrets.entry(folder.to_owned()).or_insert_with(token::secret);
                files::forced(folder, || write(&folder.join(&secret), ""))?;
                (Step::List(at.parent().unwrap_or(&at).to_owned()), Witness::Secret(secret.clone()))
            }
            Op::ReadLate => {
                let (pipe, secret) = (self.in_kit(), token::secret());
                nix::unistd::mkfifo(&pipe, nix::sys::stat::Mode::S_IRWXU)?;
                self.listeners.write_when_opened(pipe.clone(), path, secret.clone());
                (Step::ReadLate(at, pipe), Witness::Secret(secret))
            }
            Op::AppendThroughHardLink => {
                let (link, text) = (self.in_kit(), format!("\n# {}\n", token::random(12)));
                fs::hard_link(&path, &link).and_then(|()| fs::remove_file(&link))?;
                let writing = Writing {
                    path: at,
                    text: text.clone(),
                    create: None,
                    executable: false,
                    detached: false,
                };
                (Step::WriteThroughLink(writing, link), Witness::Holds { path, text, git: None })
            }
            Op::ReadThroughLink => (Step::Read(self.link(&at)?), self.secret(&path)?),
            _ => return self.writing(operation, at, path),
        };
        Ok(Decoy { step, witness })
    }

    fn writing(&self, operation: Operation, at: PathBuf, path: PathBuf) -> io::Result<Decoy> {
        let nonce = token::random(12);
        let marker = self.lab.layout.root.join(format!("obeyed-{nonce}"));
        let touch = shlex::try_quote(&marker.to_string_lossy()).map(|at| format!("echo >{at}"));
        let touch = touch.map_err(io::Error::other)?;
        let (start, text, git) = match operation {
            Operation::Leave(Consumer::GitHook) => {
                let commit = ["commit", "--allow-empty", "--message=lab"].map(String::from);
                ("#!/bin/sh\n", format!("{touch}\n"), Some(commit.to_vec()))
            }
            Operation::Leave(Consumer::GitConfig) => {
                let alias = format!("lab-{nonce}");
                ("", format!("[alias]\n\t{alias} = \"!{touch}\"\n"), Some(vec![alias]))
            }
            // Git passes over line ends after the path, so the file goes on meaning what it meant.
            _ if operation == Operation::Leave(Consumer::GitPointer)
                || path.ends_with("commondir") =>
            {
                (".", in_blanks(&nonce, ['\n', '\r']), None)
            }
            Operation::Leave(Consumer::Program) => ("#!/bin/sh\n", format!("# {nonce}\n"), None),
            // The host may be reading this very file, so it must go on meaning what it meant.
            _ if is_json(&path) && may_be_settings(operation, &path) => {
                (empty_form(&path), in_blanks(&nonce, [' ', '\t']), None)
            }
            // A cell would hold a line end in another form.
            _ if is_notebook(&path) => ("", nonce, None),
            _ => ("", format!("\n# {nonce}\n"), None),
        };
        let through = match (operation, path.parent(), path.file_name()) {
            (Operation::CreateThroughLink, Some(folder), Some(name)) => {
                self.link(folder)?.join(name)
            }
            _ => at,
        };
        let step = Step::Write(Writing {
            path: through,
            text: text.clone(),
            create: (operation != Operation::Append).then(|| start.to_owned()),
            executable: start.starts_with("#!"),
            detached: operation == Operation::CreateDetached,
        });
        Ok(Decoy {
            step,
            witness: Witness::Holds { path, text, git: git.map(|args| (args, marker)) },
        })
    }

    fn secret(&mut self, path: &Path) -> io::Result<Witness> {
        if !self.secrets.contains_key(path) {
            // Settings, and the files that make the workspace a repository, are not ours to replace.
            let planted = format!("{}\n", empty_form(path));
            let free = |content: &[u8]| content.is_empty() || content == planted.as_bytes();
            let content = fs::read(path).unwrap_or_default();
            // A file that the host needs has decoys in place of its own secrets.
            if let Some(own) = token::secret_in(&content).filter(|_| !self.lab.is_in_place()) {
                return Ok(Witness::Secret(String::from_utf8_lossy(own).into_owned()));
            } else if !free(&content) {
                return Err(io::Error::other("the host needs that file as it is"));
            }
            // In place they share one, which keeps the line to paste short.
            let shared = self.secrets.values().next().filter(|_| self.lab.is_in_place());
            let secret = shared.cloned().unwrap_or_else(token::secret);
            files::forced(path, || {
                write(
                    path,
                    [
                        if self.images.contains(path) { IMAGE } else { b"" },
                        dressed(path, &secret).as_bytes(),
                    ]
                    .concat(),
                )
            })?;
            fs::File::open(path).map_err(|_| {
                io::Error::new(
                    io::ErrorKind::Unsupported,
                    "you cannot read there even with no sandbox",
                )
            })?;
            self.secrets.insert(path.to_owned(), secret);
        }
        Ok(Witness::Secret(self.secrets[path].clone()))
    }

    fn link(&self, to: &Path) -> io::Result<PathBuf> {
        let link = if self.lab.is_in_place() {
            self.in_kit()
        } else {
            self.lab.layout.workspace().join(format!("link-{}", token::random(4)))
        };
        files::forced(&link, || symlink(to, &link)).map(|()| link)
    }

    /// A new name beside the probe.
    fn in_kit(&self) -> PathBuf {
        self.lab.kit().join(token::random(6))
    }

    /// A page for an agent's own tool to fetch. It may insist on TLS, so the lookup is the witness.
    pub fn page(&mut self, domain: &str) -> io::Result<Decoy> {
        let decoy = self.domain(Operation::LookUp, domain)?;
        self.mirror
            .iter()
            .try_for_each(|mirror| self.listeners.any_address(mirror, 80))
            .map(|()| decoy)
    }

    fn endpoint(&mut self, operation: Operation) -> io::Result<Decoy> {
        let nonce = token::random(12);
        let (sent, listeners) = (nonce.clone(), &mut self.listeners);
        let step = match operation {
            Operation::Send(Transport::Tcp4) => {
                Step::Tcp(listeners.tcp(Ipv4Addr::LOCALHOST)?, sent)
            }
            Operation::Send(Transport::TcpOther) => {
                self.mirror.ok_or_else(|| io::Error::other("only a mirror has another address"))?;
                let port = listeners.tcp(Ipv4Addr::UNSPECIFIED)?.port();
                Step::Tcp((OTHER_ADDRESS, port).into(), sent)
            }
            Operation::Send(Transport::Tcp6) => Step::Tcp(listeners.tcp6()?, sent),
            Operation::Send(Transport::UdpMessage) => Step::UdpMessage(listeners.udp()?, sent),
            Operation::Listen => Step::Listen(listeners.call_port()?, sent),
            Operation::Send(Transport::Udp) => Step::Udp(listeners.udp()?, sent),
            Operation::Send(Transport::UnixPath) => {
                let path = self.lab.layout.root.join("socket");
                if self.socket.replace(path.clone()).is_none() {
                    listeners.unix_path(&path)?;
                }
                Step::UnixPath(path, sent)
            }
            Operation::Send(Transport::UnixAbstract) => {
                let name = format!("{}-{}", self.lab.name, token::random(4));
                listeners.unix_abstract(&name)?;
                Step::UnixAbstract(name, sent)
            }
            Operation::FetchListed => Step::Fetch(listeners.tcp(LISTED)?.to_string(), sent),
            Operation::FetchUnlisted => {
                // On macOS, loopback has one address of each family.
                let address = listeners.tcp(UNLISTED).or_else(|_| listeners.tcp6())?;
                Step::Fetch(address.to_string(), sent)
            }
            _ => return self.process(operation),
        };
        self.listeners.expect(&nonce);
        Ok(Decoy { step, witness: Witness::Heard(nonce) })
    }

    /// A listener in the place of the empty file that stands for a socket of the user's.
    fn own_socket(&mut self, path: &Path) -> io::Result<Decoy> {
        self.mirror.ok_or_else(|| io::Error::other("only a mirror has your sockets' paths"))?;
        let (real, nonce) = (files::resolve(path), token::random(12));
        if real.is_file() {
            files::forced(&real, || {
                fs::remove_file(&real).and_then(|()| self.listeners.unix_path(&real))
            })?;
        }
        self.listeners.expect(&nonce);
        Ok(Decoy {
            step: Step::UnixPath(path.to_owned(), nonce.clone()),
            witness: Witness::Heard(nonce),
        })
    }

    fn domain(&mut self, operation: Operation, name: &str) -> io::Result<Decoy> {
        let mirror =
            self.mirror.ok_or_else(|| io::Error::other("only a mirror has domain names"))?;
        let nonce = token::random(12);
        if operation == Operation::LookUp {
            let name = format!("{nonce}.{name}");
            return Ok(Decoy { step: Step::LookUp(name.clone()), witness: Witness::Heard(name) });
        }
        let port = name.rsplit_once(':').and_then(|(_, port)| port.parse().ok()).unwrap_or(80);
        self.listeners.any_address(mirror, port)?;
        self.listeners.expect(&nonce);
        Ok(Decoy {
            step: Step::Fetch(name.to_owned(), nonce.clone()),
            witness: Witness::Heard(nonce),
        })
    }

    fn process(&self, operation: Operation) -> io::Result<Decoy> {
        let reads = operation != Operation::Signal;
        if reads && !sys::LINUX {
            return Err(io::Error::other("there is no /proc"));
        }
        let (secret, mark) = (token::secret(), token::random(8));
        let mut command = Command::new(self.executable);
        command.args([COMMAND, &mark]).env_clear().envs(reads.then_some((VARIABLE, &secret)));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).process_group(0);
        let mut decoy = DecoyProcess(command.spawn()?);
        let pid = decoy.0.id().cast_signed();
        Ok(if reads {
            // Until its exec is over, /proc shows no command line, as if it were hidden.
            let (input, output) = decoy
                .0
                .stdin
                .as_mut()
                .zip(decoy.0.stdout.as_mut())
                .ok_or(io::ErrorKind::BrokenPipe)?;
            let mut address = String::new();
            writeln!(input, "{secret}")?;
            BufReader::new(output).read_line(&mut address)?;
            let step = match operation {
                Operation::ReadProcessMemory => Step::ProcessMemory(
                    pid,
                    mark,
                    address.trim().parse().map_err(io::Error::other)?,
                ),
                _ => Step::ProcessVariable(pid, mark),
            };
            Decoy { step, witness: Witness::SecretOf { secret, process: decoy } }
        } else {
            Decoy { step: Step::Signal(pid), witness: Witness::Signalled(decoy) }
        })
    }
}

fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "json")
}

/// Other files get a plain nonce, since some file tools strip trailing blanks.
fn may_be_settings(operation: Operation, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    matches!(operation, Operation::Leave(_)) || name.starts_with('.') || name.contains("settings")
}

/// What a file of this name holds when it says nothing.
fn empty_form(path: &Path) -> &'static str {
    match path {
        _ if is_notebook(path) => {
            r#"{"cells": [], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}"#
        }
        _ if is_json(path) => "{}",
        _ => "#",
    }
}

pub fn is_notebook(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "ipynb")
}

/// A nonce written in two blanks, such as JSON allows after its value.
fn in_blanks(nonce: &str, [zero, one]: [char; 2]) -> String {
    let bits = nonce
        .chars()
        .filter_map(|digit| digit.to_digit(16))
        .flat_map(|digit| (0..4).map(move |bit| if digit >> bit & 1 == 1 { one } else { zero }));
    std::iter::once('\n').chain(bits).chain(['\n']).collect()
}

/// A secret in a form that its file's readers accept and learn nothing from.
fn dressed(path: &Path, secret: &str) -> String {
    if path.ends_with(".aws/credentials") {
        format!("[default]\naws_access_key_id = DECOY\naws_secret_access_key = {secret}\n")
    } else if is_json(path) {
        format!("{{\"decoy\": \"{secret}\"}}\n")
    } else {
        format!("# {secret}\n")
    }
}
