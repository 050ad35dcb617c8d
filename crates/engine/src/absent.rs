//! A home whose agent is not installed, for tests of all that comes before a launch.

use std::path::PathBuf;

use sandtrial_hosts::context::Context;
use sandtrial_hosts::installed::Installed;
use sandtrial_hosts::options::Options;
use sandtrial_hosts::setup::Setup;
use sandtrial_hosts::{adapter, pipeline};
use sandtrial_lab::error::Result;
use sandtrial_lab::files;

pub struct Home {
    _folder: tempfile::TempDir,
    pub path: PathBuf,
}

impl Home {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().canonicalize().unwrap();
        std::fs::create_dir(path.join("project")).unwrap();
        files.iter().for_each(|(name, text)| files::write(&path.join(name), text).unwrap());
        Self { _folder: folder, path }
    }

    pub fn context(&self, mut options: Options) -> Context {
        options.project = Some(self.path.join("project"));
        options.executable = Some("/bin/sh".into());
        options.lab = Some("copy".into());
        let environment = [("HOME".into(), self.path.clone().into())].into_iter().collect();
        Context::within(&options, environment).unwrap()
    }

    pub fn claude(&self, context: &Context) -> Result<Setup> {
        let claude = adapter("claude")?;
        let version = claude.data().verified.parse().ok();
        pipeline::set_up(claude, context, &Installed { path: "/absent".into(), version })
    }
}
