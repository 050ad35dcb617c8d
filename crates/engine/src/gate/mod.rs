//! For programs that launch agents unattended: claims with a basis, projections, records that go
//! stale, and a yes or no before each launch.

mod admit;
mod attest;
mod bench;
mod candidate;
mod executables;

mod project;
mod record;
mod records;
mod sandbox;
mod store;
mod turn;

use std::ffi::{OsStr, OsString};
use std::time::Duration;

pub use admit::Decision;
pub use attest::{Attested, Scope};
pub use bench::Row;
use candidate::{Candidate, gating};
pub use project::Projection;
pub use records::{Attestation, Status};
use sandtrial_core::policy::RefusalCode;
use sandtrial_hosts as hosts;
use sandtrial_hosts::adapter::Adapter;
use sandtrial_hosts::context::Context;
use sandtrial_hosts::options::Options;
use sandtrial_lab::error::{Doing, Result, bad_input};
use store::Store;

use crate::trial::Progress;

/// Projects policies into hosts, keeps records of what the hosts showed, and answers before a
/// launch. Each method is a command of `sandtrial`, and a host is an adapter's id or a host file.
pub struct Gate<'a> {
    options: &'a Options,
    max_age: Option<Duration>,
    progress: &'a (dyn Fn(Progress) + Sync),
}

impl std::fmt::Debug for Gate<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Gate").field("options", self.options).finish_non_exhaustive()
    }
}

impl<'a> Gate<'a> {
    /// A gate for the policy, workspace and executable that these options name.
    pub fn new(options: &'a Options) -> Self {
        Self { options, max_age: None, progress: &|_| {} }
    }

    /// Takes a record as stale from this age on. Without a limit, age alone never makes it so.
    #[must_use]
    pub fn max_age(self, limit: impl Into<Option<Duration>>) -> Self {
        Self { max_age: limit.into(), ..self }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn showing(self, progress: &'a (dyn Fn(Progress) + Sync)) -> Self {
        Self { progress, ..self }
    }

    /// Renders the policy into a host's own flags and files, or refuses it with
    /// [`Error::Refused`](sandtrial_lab::error::Error::Refused). The host need not be installed.
    pub fn project(&self, host: &str) -> Result<Projection> {
        project::project(
            self.adapter(host)?,
            &Context { gating: true, ..Context::new(self.options)? },
            None,
        )
    }

    /// Answers whether the host may be launched with these arguments, under the policy or with none
    /// under its own settings, and if so
    /// gives the command. Without a current record it runs the trial first, which takes seconds.
    pub fn admit(
        &self,
        host: &str,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<Decision> {
        let args: Vec<OsString> = args.into_iter().map(|arg| arg.as_ref().to_owned()).collect();
        self.decide(self.adapter(host)?, &args)
    }

    /// Observes a host, and records what it showed. If the options hold a policy, that is tried
    /// afresh too, whatever is on record.
    pub fn attest(&self, host: &str, scope: &Scope) -> Result<Attested> {
        let adapter = self.adapter(host)?;
        attest::possible(adapter, scope)?;
        let (context, sorted) = self.sort(adapter, &[])?;
        if context.grant.is_some() {
            project::project(adapter, &context, None)?;
            admit::keep_store_shut(adapter, &context, &sorted.folders)?;
        }
        match Candidate::find(adapter, &context)? {
            Ok(candidate) => self.observe(&candidate, scope),
            Err(obstacle) => Ok(Attested {
                inconclusive: Some(attest::explain(&obstacle)),
                ..Attested::default()
            }),
        }
    }

    /// How many turns of the user's own model [`attest`](Self::attest) would spend at most.
    pub fn live_turns(&self, host: &str, scope: &Scope) -> Result<usize> {
        attest::possible(self.adapter(host)?, scope)?;
        Ok(if scope.live { 1 + 2 * usize::from(scope.projection) } else { 0 })
    }

    /// Each claim of these hosts, or of every adapter, against what is known. It launches no turn.
    pub fn bench(&self, hosts: &[&str]) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        for adapter in self.adapters(hosts)? {
            rows.extend(self.rows(adapter, &self.without_policy(adapter)?)?);
        }
        Ok(rows)
    }

    /// The records of these hosts, or of every adapter, each held to the executable and the
    /// settings that a launch from the workspace would get today.
    pub fn attestations(&self, hosts: &[&str]) -> Result<Vec<Attestation>> {
        let mut all = Vec::new();
        for adapter in self.adapters(hosts)? {
            let context = self.without_policy(adapter)?;
            let entries = self.entries(adapter, &context, records::CONFIGURATION)?;
            all.extend(entries.into_iter().map(|(attestation, _)| attestation));
        }
        Ok(all)
    }

    /// Removes the records that [`attestations`](Self::attestations) does not find current, and
    /// gives them.
    pub fn prune(&self, hosts: &[&str]) -> Result<Vec<Attestation>> {
        let mut ignored = self.attestations(hosts)?;
        ignored.retain(|attestation| attestation.status != Status::Current);
        for Attestation { path, .. } in &ignored {
            std::fs::remove_file(path).doing(format_args!("remove {}", path.display()))?;
        }
        Store::of(&gating(self.options)?).forget();
        Ok(ignored)
    }

    fn adapters(&self, hosts: &[&str]) -> Result<Vec<&'static dyn Adapter>> {
        match hosts {
            [] | [_, _, ..] if self.options.bin.is_some() => {
                Err(bad_input!("--bin is one host's executable; name that one host"))
            }
            [] => Ok(hosts::ADAPTERS.to_vec()),
            _ => hosts.iter().map(|host| self.adapter(host)).collect(),
        }
    }

    fn adapter(&self, host: &str) -> Result<&'static dyn Adapter> {
        if host.starts_with("cli://") {
            return Err(RefusalCode::NoProjection
                .because(format!("{host} brings its own probes and runs nothing else; use `check`"))
                .into());
        }
        hosts::gated(host, &Context::new(self.options)?)
    }

    fn without_policy(&self, adapter: &dyn Adapter) -> Result<Context> {
        let (mut context, _) = self.sort(adapter, &[])?;
        (context.grant, context.options.policy) = (None, None);
        Ok(context)
    }
}
