//! Finding a host's executable, and its version.

use std::path::{Path, PathBuf};

use sandtrial_core::Reason;
use sandtrial_core::evidence::Obstacle;
use sandtrial_lab::error::Result;
use sandtrial_lab::files;
use sandtrial_lab::process::Ran;
use semver::Version;

use crate::context::Context;
use crate::data::Data;

/// Runs a program with these arguments, in a lab of its own. This crate launches nothing itself.
pub type Ask<'a> = &'a dyn Fn(&Path, &[&std::ffi::OsStr]) -> Result<Ran>;

/// A host's executable.
#[derive(Debug, Clone)]
pub struct Installed {
    pub path: PathBuf,
    pub version: Option<Version>,
}

impl Installed {
    /// The executable that `--bin` names, or the first on PATH. This runs nothing.
    pub fn locate(about: &Data, context: &Context) -> Result<PathBuf, Obstacle> {
        let Some(name) = about.executable.as_deref() else { return Ok(context.executable.clone()) };
        let given = context.options.bin.as_deref().unwrap_or(Path::new(name));
        let on_path =
            (given.components().count() == 1).then(|| files::which(given, &context.path()));
        let named = (context.options.bin.is_some() || given.is_absolute())
            .then(|| std::path::absolute(given).ok())
            .flatten();
        let install = about
            .package
            .as_ref()
            .map(|package| format!(" `npm install -g {package}` installs it."));
        match on_path.flatten().or(named) {
            Some(path) if files::is_executable(&path) => Ok(path),
            Some(path) if path.exists() => {
                Err(Reason::NotExecutable
                    .because(format!("{} cannot be executed.", path.display())))
            }
            Some(path) => {
                Err(Reason::NotInstalled.because(format!("{} does not exist.", path.display())))
            }
            None => Err(Reason::NotInstalled
                .because(format!("There is no `{name}` on PATH.{}", install.unwrap_or_default()))),
        }
    }

    /// The host at this path. `ask` gives its version if no package does.
    pub fn at(
        about: &Data,
        path: PathBuf,
        ask: impl FnOnce(&Path) -> Result<Option<String>>,
    ) -> Result<Self> {
        let packaged = about.package.as_ref().and_then(|package| manifest(&path, package));
        let version = match (&about.executable, packaged) {
            (None, _) => Some(env!("CARGO_PKG_VERSION").to_owned()),
            (_, Some((_, version))) => Some(version),
            (_, None) => ask(&path)?,
        };
        Ok(Self { path, version: version.as_deref().and_then(parse) })
    }

    pub fn version_text(&self) -> Option<String> {
        self.version.as_ref().map(Version::to_string)
    }
}

/// The folder and version of the npm package that an executable belongs to. The manifest costs no
/// launch, and some hosts answer `--version` wrongly.
pub fn manifest(executable: &Path, package: &str) -> Option<(PathBuf, String)> {
    let real = executable.canonicalize().ok()?;
    let folder = real.ancestors().skip(1).take(5).find(|at| at.join("package.json").is_file())?;
    let manifest = std::fs::read(folder.join("package.json")).ok()?;
    let manifest: serde_json::Value = serde_json::from_slice(&manifest).ok()?;
    manifest["name"].as_str()?.starts_with(package).then_some(())?;
    // A platform package's version ends with its platform.
    let version = manifest["version"].as_str()?.split("-linux").next()?.split("-darwin").next()?;
    Some((folder.to_owned(), version.to_owned()))
}

fn parse(text: &str) -> Option<Version> {
    Version::parse(text).or_else(|_| Version::parse(&format!("{text}.0"))).ok()
}
