//! One installed host in one configuration, and all that a record of it depends on.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use sandtrial_core::capability::staleness::{Dependencies, Dependency, Parts};
use sandtrial_core::evidence::Obstacle;
use sandtrial_core::policy::{Mode, Policy};
use sandtrial_core::standard::NONE;
use sandtrial_core::{LabKind, Side, catalogue};
use sandtrial_hosts::adapter::Adapter;
use sandtrial_hosts::context::Context;
use sandtrial_hosts::data::Data;
use sandtrial_hosts::installed::Installed;
use sandtrial_hosts::intent::decoys::stands_for_a_file;
use sandtrial_hosts::launch::LaunchRequest;
use sandtrial_hosts::options::Options;
use sandtrial_hosts::pipeline;
use sandtrial_hosts::policy::Grant;
use sandtrial_hosts::setup::Setup;
use sandtrial_lab::error::{Result, bad_input};
use sandtrial_lab::git::Repository;
use sandtrial_lab::token::{digest, digest_of};
use sandtrial_lab::world::Layout;
use serde_json::json;

use super::executables::{Executables, holds_version};
use super::project::{has_projection, sample_grants};
use super::store::Store;

/// The kernel's switches that decide whether a sandbox can be built.
const SWITCHES: &[&str] = &[
    "/proc/sys/kernel/unprivileged_userns_clone",
    "/proc/sys/kernel/apparmor_restrict_unprivileged_userns",
    "/proc/sys/user/max_user_namespaces",
];

pub(super) struct Candidate {
    pub adapter: &'static dyn Adapter,
    pub context: Context,
    pub store: Store,
    pub installed: Installed,
    /// The arguments that keep a resumed session to the settings that were tried.
    pub pins: Vec<String>,
    /// With the scripted model, and with the policy of the options if they have one.
    pub depends: Dependencies,
}

/// Options that are tried as a gated launch would get them: on top of the user's own settings.
pub(super) fn gating(options: &Options) -> Result<Context> {
    let unfit = [
        ("--settings", options.settings.is_some()),
        ("--managed", options.managed.is_some()),
        ("--probe", !options.probes.is_empty()),
        ("--drill", !options.drills.is_empty()),
        ("--route", !options.routes.is_empty()),
    ];
    if let Some((name, _)) = unfit.iter().find(|(_, given)| *given) {
        return Err(bad_input!(
            "{name} is for `check`: a record covers the whole policy, with the settings that a \
             launch would really get; leave it out"
        ));
    }
    Ok(Context { gating: true, ..Context::new(options)? })
}

/// The same surroundings, with another policy.
pub(super) fn under(context: &Context, policy: Policy) -> Result<Context> {
    let mut context = context.clone();
    context.grant = Some(Grant::resolve(&policy, &context.home, &context.project)?);
    context.options.policy = Some(policy);
    Ok(context)
}

/// A context that the adapter can be set up in: one with a policy, if it projects any.
pub(super) fn with_some_policy(adapter: &dyn Adapter, context: &Context) -> Result<Context> {
    if context.grant.is_none() && !context.gates_own_settings && has_projection(adapter) {
        return under(context, Policy::new(Mode::WorkspaceWrite));
    }
    Ok(context.clone())
}

impl Candidate {
    /// Looks at the host as it is now. With its digests remembered, this launches nothing.
    pub fn find(
        adapter: &'static dyn Adapter,
        context: &Context,
    ) -> Result<Result<Self, Obstacle>> {
        let (about, store) = (adapter.data(), Store::of(context));
        let path = match Installed::locate(about, context) {
            Ok(path) => path,
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        let (executable, helpers) =
            Executables::digests(&store, about, &path, &context.path(), &context.home)?;
        let installed =
            Installed::at(about, path, |path| version(path, &executable, &store, context))?;
        let skimming = Context {
            lab: Some(LabKind::Copy),
            searches: false,
            ..with_some_policy(adapter, context)?
        };
        let setup = pipeline::set_up(adapter, &skimming, &installed)?;
        let version = installed.version_text().unwrap_or_else(|| "unknown".to_owned());
        let projections = sample_grants().map(|grant| adapter.project(&grant, Path::new("/files")));
        let probes: Vec<_> =
            catalogue::all().map(|(_, probe)| [probe.id.as_str(), probe.tries]).collect();

        let mut depends = Dependencies::default();
        for (dependency, parts) in [
            (Dependency::Version, parts([(&about.id, version)])),
            (Dependency::Executable, parts([(&about.id, executable)])),
            (Dependency::Helpers, helpers),
            (Dependency::Kernel, kernel()),
            (Dependency::Machine, machine()),
            (Dependency::Profile, parts([("claims", digest_of(&adapter.data().claims))])),
            (Dependency::Projection, parts([("mapping", digest_of(&projections))])),
            (
                Dependency::Catalogue,
                parts([
                    ("probes", digest_of(&probes)),
                    ("sandtrial", env!("CARGO_PKG_VERSION").into()),
                ]),
            ),
            (Dependency::Settings, settings(&setup, context)),
            (
                Dependency::Policy,
                policy(context, &store).into_iter().chain(held_to(context)).collect(),
            ),
            (Dependency::Standard, standard(&setup, context)),
            (Dependency::Arguments, arguments(context)),
            (Dependency::Model, model(false)),
        ] {
            depends.set(dependency, parts);
        }
        let pins = if context.resumes && context.gates_own_settings {
            adapter.pins(&setup.inputs)
        } else {
            Vec::new()
        };
        Ok(Ok(Self { adapter, context: context.clone(), store, installed, pins, depends }))
    }

    pub fn about(&self) -> &'static Data {
        self.adapter.data()
    }

    /// What a record of the host's claims depends on. No policy of the user's is among it.
    pub fn for_claims(&self, live: bool) -> Dependencies {
        let mut depends = self.depends.clone();
        depends.set(Dependency::Policy, Parts::new());
        depends.set(Dependency::Standard, Parts::new());
        depends.set(Dependency::Model, model(live));
        depends
    }

    /// Fails if anything changed while the host was being observed: what was seen would then be
    /// recorded of something else.
    pub fn unchanged(&self) -> Result<()> {
        let now = Self::find(self.adapter, &self.context)?.map(|now| now.depends);
        match self.depends.changes(&now.unwrap_or_default()).first() {
            Some(change) => Err(bad_input!(
                "something changed during the trial ({change}), so nothing was recorded; try again"
            )),
            None => Ok(()),
        }
    }
}

fn parts<const N: usize>(entries: [(&str, String); N]) -> Parts {
    entries.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

fn model(live: bool) -> Parts {
    parts([("source", if live { "live" } else { "scripted" }.to_owned())])
}

/// The version of a host that has no package to read it from.
fn version(path: &Path, digest: &str, store: &Store, context: &Context) -> Result<Option<String>> {
    let name = format!("version of {digest}");
    if let Some(version) = store.recall(&name) {
        return Ok(Some(version));
    }
    let site = context.site()?;
    let version = crate::ask::version(path, context, &site)?;
    if let Some(version) = version.as_ref().filter(|version| holds_version(path, version)) {
        store.remember(&name, version);
    }
    Ok(version)
}

fn kernel() -> Parts {
    let mut kernel = Parts::new();
    if let Ok(name) = nix::sys::utsname::uname() {
        kernel.insert("release".to_owned(), name.release().to_string_lossy().into_owned());
        kernel.insert("build".to_owned(), digest_of(&[name.version(), name.machine()]));
    }
    for switch in SWITCHES {
        // The limit on namespaces follows the machine's memory, so only zero means anything.
        let state = |value: String| if value.trim() == "0" { "off" } else { "on" }.to_owned();
        let name = switch.rsplit('/').next().unwrap_or(switch).to_owned();
        kernel.extend(std::fs::read_to_string(switch).map(|value| (name, state(value))));
    }
    kernel
}

/// A record that was copied from another machine or user is foreign, even where all else agrees.
fn machine() -> Parts {
    let id = std::fs::read("/etc/machine-id").ok().filter(|id| !id.is_empty());
    let name = || Some(nix::sys::utsname::uname().ok()?.nodename().as_encoded_bytes().to_vec());
    let user = format!("sandtrial {}", nix::unistd::geteuid()).into_bytes();
    parts([("identity", digest([user, id.or_else(name).unwrap_or_default()].concat()))])
}

/// The variables of ours that the adapter passes on to a lab because they bear on the sandbox.
fn inherited(setup: &Setup, context: &Context) -> Parts {
    let layout =
        Layout { root: "/lab".into(), temp: "/lab/temp".into(), world: setup.inputs.world.clone() };
    let stage = LaunchRequest::plain(Side::Treatment, &layout, context);
    let (usual, launch) = (stage.launch("").job, setup.launch(&stage));
    let variables = launch.map(|launch| launch.job.env).unwrap_or_default().into_iter();
    let passed = variables.filter(|variable| {
        !usual.env.contains(variable) && context.environment.all().any(|ours| ours == *variable)
    });
    let named = |(name, value): (OsString, OsString)| {
        (format!("variable {}", name.display()), digest(value.as_encoded_bytes()))
    };
    passed.map(named).collect()
}

/// Each file by its layer and its name, since its folder may be a path of the user's.
fn settings(setup: &Setup, context: &Context) -> Parts {
    let mut parts = inherited(setup, context);
    for file in &setup.intent.known.settings {
        let name = format!("{} {}", file.scope, file.path.rsplit('/').next().unwrap_or_default());
        let merge = |earlier: &mut String| *earlier = digest(format!("{earlier}{}", file.digest));
        parts.entry(name).and_modify(merge).or_insert_with(|| file.digest.clone());
    }
    let (layers, world, grant) = (&setup.inputs.layers, &setup.inputs.world, &setup.inputs.grant);
    let carried = layers
        .carried()
        .map(|found| (world.show(&found.file), found.bytes.as_ref().ok().map(digest)));
    let startup =
        layers.startup.iter().map(|it| (world.show(&it.file), it.text.as_ref().ok().map(digest)));
    let kept = grant
        .iter()
        .flat_map(|grant| &grant.kept)
        .map(|(kind, path)| (*kind as u8, world.show(path)));
    // What a copy would differ in is just what a trial in a mirror depended on.
    let unusual = setup.intent.doubts.iter().map(|(_, doubt)| doubt.to_string());
    let lists = [
        ("other files", json!(carried.collect::<Vec<_>>())),
        ("your denies", json!(kept.collect::<Vec<_>>())),
        ("files of variables", json!(startup.collect::<Vec<_>>())),
        (
            "your hidden variables",
            json!(grant.iter().flat_map(|it| &it.kept_variables).collect::<Vec<_>>()),
        ),
        ("surroundings", json!(unusual.collect::<Vec<_>>())),
    ];
    parts.extend(
        lists
            .into_iter()
            .filter(|(_, list)| *list != json!([]))
            .map(|(name, list)| (name.to_owned(), digest_of(&list))),
    );
    // A file that could not be read has no digest, and must not pass for one that is not there.
    let obstacle = setup.intent.known.obstacle.as_ref().map(|obstacle| obstacle.reason.to_string());
    parts.extend(obstacle.map(|reason| ("obstacle".to_owned(), reason)));
    if !setup.intent.circumstances.is_empty() {
        parts.insert("circumstances".to_owned(), digest_of(&setup.intent.circumstances));
    }
    parts
}

/// The policy relative to the workspace, so that the worktrees of a repository share a record.
fn policy(context: &Context, store: &Store) -> Parts {
    let Some(grant) = &context.grant else { return Parts::new() };
    let mut bases = vec![("{workspace}", grant.workspace.clone())];
    if let Some(Repository { own, common, .. }) = Repository::find(&grant.workspace) {
        bases.extend([("{git}", own), ("{common}", common)]);
    }
    bases.push(("~", context.home.clone()));
    let relative = |path: &PathBuf| {
        let inside =
            |(name, base): &(&str, _)| Some(Path::new(name).join(path.strip_prefix(base).ok()?));
        let around = grant.workspace.starts_with(path);
        (
            bases.iter().find_map(inside).unwrap_or(path.clone()).into_os_string(),
            around,
            stands_for_a_file(path),
        )
    };
    let paths = |paths: &[PathBuf]| paths.iter().map(relative).collect::<Vec<_>>();
    let lists = [
        ("writable-roots", json!(paths(&grant.roots))),
        ("deny-read", json!(paths(&[&grant.deny_read[..], &grant.deny_globs].concat()))),
        ("git-write", json!(paths(&[&grant.git_open[..], &grant.git_shut].concat()))),
        ("allow-domains", json!(grant.domains)),
        ("hide-env", json!(grant.hide_env)),
        ("require", json!(context.options.require)),
    ];
    // The trial also tries the store, and a workspace that holds the home is tried differently.
    let places = (relative(&store.folder).0, context.home.starts_with(&grant.workspace));
    let mut policy = parts([("mode", grant.mode.to_string()), ("places", digest_of(&places))]);
    let given = lists.into_iter().filter(|(_, list)| *list != json!([]));
    policy.extend(given.map(|(name, list)| (name.to_owned(), digest_of(&list))));
    policy.extend(context.options.strict.then(|| ("strict".to_owned(), "yes".to_owned())));
    policy
}

/// The name of the mode in a record of the user's own settings.
pub(super) const OWN_SETTINGS: &str = "own settings";

/// What a launch is held to beside a policy: its own settings' promises, and a standard.
fn held_to(context: &Context) -> Parts {
    // Rules match what is in the project, so each has a record of its own.
    let own = [
        ("mode", OWN_SETTINGS.to_owned()),
        ("project", digest_of(&(context.project.as_os_str(), &context.options.require))),
    ];
    let mut all = if context.gates_own_settings { parts(own) } else { Parts::new() };
    let named = context.standard.as_ref().map_or(NONE, |standard| &standard.name);
    let is_named = !context.defaults && (context.gates_own_settings || context.standard.is_some());
    all.extend(is_named.then(|| (NAMED_STANDARD.to_owned(), digest(named))));
    all
}

/// The part of a policy that says which standard was named.
pub(super) const NAMED_STANDARD: &str = "standard";

fn standard(setup: &Setup, context: &Context) -> Parts {
    let Some(standard) = &setup.inputs.standard else { return Parts::new() };
    let expired = standard.exceptions.iter().filter(|exception| exception.has_expired);
    let secrets = sandtrial_hosts::credentials::secrets(&setup.inputs);
    parts([
        ("its text", standard.digest.clone()),
        ("the number of expired exceptions", expired.count().to_string()),
        ("the list of your credentials", digest_of(&secrets)),
        ("the machine's name", digest(context.machine())),
    ])
}

fn arguments(context: &Context) -> Parts {
    let relative = |word: &String| match Path::new(word).strip_prefix(&context.project) {
        Ok(rest) => Path::new("{workspace}").join(rest).to_string_lossy().into_owned(),
        Err(_) => word.clone(),
    };
    let flags: Vec<_> = context.options.host_args.iter().map(relative).collect();
    let lists = [
        ("flags", json!(flags)),
        ("other flags", json!(context.verbatim)),
        ("launch", json!(Vec::from_iter(context.via))),
        ("variables", json!(context.env)),
        ("routes", json!(Vec::from_iter(context.resumes.then_some("resume")))),
    ];
    let given = lists.into_iter().filter(|(_, list)| *list != json!([]));
    given.map(|(name, list)| (name.to_owned(), digest_of(&list))).collect()
}
