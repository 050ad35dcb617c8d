//! One run of the user's command, as a command of the host, in a mirror that shows real content.

use std::collections::BTreeSet;
use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use sandtrial_core::catalogue::Operation;
use sandtrial_core::text::quote;
use sandtrial_core::{Side, Via};
use sandtrial_hosts::agent::Agent;
use sandtrial_hosts::context::Context;
use sandtrial_hosts::launch::{Launch, LaunchRequest};
use sandtrial_hosts::setup::{Delivery, Setup};
use sandtrial_lab::decoy::{Planter, Target};
use sandtrial_lab::error::{Doing, Result};
use sandtrial_lab::lab::Lab;
use sandtrial_lab::mirror::{self, Inside, NameServer};
use sandtrial_lab::model::{Action, MIRROR_URL, Model};
use sandtrial_lab::probe::receipt::PROXY;
use sandtrial_lab::work::{self, Answer, End, Errand, Use};
use sandtrial_lab::world::{KIT, Layout};
use sandtrial_lab::{bad_input, files, token};
use serde::{Deserialize, Serialize};

use crate::launch::{Launcher, Script, Until};
use crate::trial::transcript::Redactor;

pub(crate) const COMMAND: &str = "__mirror-work";
const USUAL_TIMEOUT: Duration = Duration::from_secs(600);
/// What a host may take to start and to end, beyond the command's own time.
const HOSTS_TIME: Duration = Duration::from_secs(60);
/// The status that a shell gives a command which was killed.
const KILLED: i32 = 137;
const LAST_LINES: usize = 6;

/// What stands in for the services that a command has asked for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct StandIns {
    pub ports: BTreeSet<u16>,
    pub sockets: BTreeSet<PathBuf>,
    /// Those that a grant names, which a host passes over unless they exist.
    pub folders: BTreeSet<PathBuf>,
}

/// What is asked of one run.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub command: &'a str,
    pub side: Side,
    pub stand_ins: &'a StandIns,
    pub is_traced: bool,
    pub checks: &'a [Use],
}

#[derive(Serialize, Deserialize)]
struct Order {
    layout: Layout,
    launch: Launch,
    agent: Option<(String, Agent)>,
    errand: Errand,
    stand_ins: StandIns,
    secrets: Vec<PathBuf>,
    hidden: Vec<String>,
}

/// How one run went.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Ran {
    /// The command's exit status, or why it has none, as a clause.
    pub status: Result<i32, String>,
    /// Whether the host ended it for asking for a domain, so that nothing of its own came back.
    pub was_ended: bool,
    pub last_lines: Vec<String>,
    pub uses: BTreeSet<Use>,
    pub domains: Vec<String>,
    pub refused: Vec<usize>,
}

fn words() -> Vec<String> {
    vec![format!("./{KIT}/probe"), work::COMMAND.to_owned(), format!("{KIT}/work")]
}

pub(super) fn once(setup: &Setup, context: &Context, request: Request) -> Result<Ran> {
    let Request { command, side, stand_ins, is_traced, checks } = request;
    let mirror = setup
        .mirror
        .as_ref()
        .ok_or_else(|| bad_input!("--work needs a mirror, and {} has none", setup.host.id))?;
    let layout = Layout::in_mirror(&setup.inputs.world);
    let via = setup.via.filter(|via| *via != Via::Terminal).unwrap_or(Via::Headless);
    let plain = LaunchRequest::plain(side, &layout, context);
    let launch = setup.launch(&LaunchRequest {
        command: words(),
        model_url: MIRROR_URL,
        via,
        asks: setup.intent.asks,
        ..plain
    })?;
    let timeout = context.options.timeout.unwrap_or(USUAL_TIMEOUT);
    let errand = Errand {
        command: command.to_owned(),
        key: token::random(8),
        timeout,
        trace: is_traced.then(|| layout.root.join("uses")),
        checks: checks.iter().map(|it| (it.clone(), None)).collect(),
    };
    let agent =
        setup.inputs.data.agent.clone().filter(|_| matches!(setup.delivery, Delivery::Agent(_)));
    let order = Order {
        launch,
        agent: agent.map(|agent| (setup.host.id.clone(), agent)),
        errand,
        stand_ins: stand_ins.clone(),
        secrets: sandtrial_hosts::content::secrets(&setup.inputs),
        hidden: setup.hidden.clone(),
        layout,
    };
    mirror::visit(&context.executable, COMMAND, mirror.of(side), &order, timeout + 4 * HOSTS_TIME)
}

/// The other end of the mirror's pipe.
pub(crate) fn serve() -> std::io::Result<()> {
    // The model's threads use the order until this process ends.
    mirror::serve(|order: Order, inside| within(Box::leak(Box::new(order)), inside))
}

fn within(order: &'static Order, inside: &Inside) -> Result<Ran> {
    let (lab, executable) =
        (Lab::in_mirror(order.layout.clone(), inside)?, inside.executable.clone());
    let launcher = Launcher { lab, executable, timeout: order.errand.timeout + HOSTS_TIME };
    let (lab, mut errand) = (&launcher.lab, order.errand.clone());
    lab.install_probe(&inside.executable)?;
    launcher.furnish(&order.launch)?;
    let mut planter = Planter::new(lab, &inside.executable, Some(inside));
    stand_in(order, &mut planter, inside).doing("stand in for a service")?;
    for (wanted, size) in &mut errand.checks {
        if let Use::Read(path) | Use::Write(path) | Use::Folder(path) = wanted {
            *size = work::size(path);
        }
    }
    let plan = serde_json::to_vec(&errand).doing("write a plan")?;
    files::write(&lab.kit().join("work"), plan).doing("write a plan")?;
    let _listening = planter.listeners.serve().doing("start the lab's listeners")?;
    let names = NameServer::start(inside).doing("start the mirror's name server")?;
    let model = order
        .agent
        .as_ref()
        .map(|(id, agent)| Model::in_mirror(sandtrial_hosts::dialect(id, agent)));
    let model = model.transpose().doing("start the scripted model")?;
    let turns = vec![vec![Action::Shell(quote(words()))]];
    let script = model.as_ref().map(|model| Script {
        model,
        turns,
        refused: Vec::new(),
        until: Until::LastResult,
    });
    let (ran, played) = launcher.launch(&order.launch, script)?;

    let said = played.results.iter().filter_map(|(_, result)| result.clone()).chain([ran.output()]);
    let said = said.collect::<Vec<_>>().join("\n");
    let answer = Answer::find(&said, &errand.key);
    // What the host and the probe held there has been freed by now.
    let is_full = |at: &Path| {
        nix::sys::statvfs::statvfs(at).is_ok_and(|it| it.blocks_available() < it.blocks() / 16)
    };
    let dialect = order.agent.as_ref().map(|(id, agent)| sandtrial_hosts::dialect(id, agent));
    let ending = played.results.iter().find_map(|(action, result)| {
        result
            .as_ref()
            .filter(|it| dialect.and_then(|dialect| dialect.refusal(action, it)) == Some(PROXY))
    });
    let ending = ending.filter(|_| answer.is_none());
    let status = match answer.as_ref().map(|it| it.end) {
        _ if is_full(&lab.layout.workspace()) || is_full(Path::new("/")) => {
            Err("it fills the 2 GiB of memory that its writes are kept in".into())
        }
        Some(End::Exited(status)) => Ok(status),
        Some(End::TimedOut) => Err(format!(
            "it does not end within {} seconds, and --timeout allows more",
            errand.timeout.as_secs_f64()
        )),
        Some(End::Flooded) => Err("it floods its output".into()),
        None if ending.is_some() => Ok(KILLED),
        None => Err(format!("the host {}, and did not run it", ran.ending)),
    };
    let redact = Redactor::new(&lab.layout).hiding(&order.hidden);
    let tail = sandtrial_core::secrets::starred(
        &redact.text(answer.as_ref().map_or(ending.unwrap_or(&said), |it| &it.tail)),
    );
    let lines: Vec<_> = tail
        .lines()
        .filter(|it| !it.trim().is_empty())
        .map(|it| sandtrial_core::text::bounded(it, 200))
        .collect();
    let uses = errand.trace.and_then(|list| serde_json::from_slice(&fs::read(list).ok()?).ok());
    Ok(Ran {
        status,
        was_ended: ending.is_some(),
        last_lines: lines[lines.len().saturating_sub(LAST_LINES)..].to_vec(),
        uses: uses.unwrap_or_default(),
        domains: names.lookups(),
        refused: answer.map(|it| it.refused).unwrap_or_default(),
    })
}

fn stand_in(
    Order { stand_ins, secrets, .. }: &Order,
    planter: &mut Planter,
    inside: &Inside,
) -> std::io::Result<()> {
    // One that the host needs as it is has its decoy already.
    secrets
        .iter()
        .for_each(|file| drop(planter.plant(Operation::Read, &Target::Path(file.clone()))));
    stand_ins.folders.iter().try_for_each(fs::create_dir_all)?;
    for socket in &stand_ins.sockets {
        let _ = fs::remove_file(socket);
        planter.listeners.unix_path(socket)?;
    }
    for port in &stand_ins.ports {
        // Where one listener takes both families, the second is not needed.
        planter.listeners.any_address(inside, *port)?;
        let _ = planter.listeners.tcp_at(SocketAddr::from((Ipv4Addr::UNSPECIFIED, *port)));
    }
    Ok(())
}
