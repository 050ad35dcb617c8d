//! Tests of what keeps a path where it belongs: in the workspace for a policy, and in the lab for
//! everything.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use sandtrial_core::policy::{Mode, Policy, RefusalCode};
use sandtrial_lab::error::Error;
use sandtrial_lab::files::resolve;
use sandtrial_lab::world::{Layout, World};

use crate::policy::Grant;

/// A home with a project, whose links lead in, out, and round in a circle.
struct Home {
    path: PathBuf,
    _folder: tempfile::TempDir,
}

impl Home {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().canonicalize().unwrap().join("me");
        for inside in ["project/src", "other/deep"] {
            fs::create_dir_all(path.join(inside)).unwrap();
        }
        for (link, to) in [("in", "src"), ("out", "../other/deep"), ("loop", "loop")] {
            symlink(to, path.join("project").join(link)).unwrap();
        }
        symlink(path.join("project/out"), path.join("project/twice")).unwrap();
        Self { path, _folder: folder }
    }

    /// The writable roots that a policy gets, relative to the home, or why it gets none.
    fn roots(&self, mode: Mode, roots: &[&str], lifted: &[&str]) -> Result<Vec<PathBuf>, Error> {
        let mut policy = Policy::new(mode);
        policy.writable_roots = roots.iter().map(Into::into).collect();
        policy.allow_outside_roots = lifted.iter().map(Into::into).collect();
        let grant = Grant::resolve(&policy, &self.path, &self.path.join("project"))?;
        Ok(grant.roots.iter().map(|root| root.strip_prefix(&self.path).unwrap().into()).collect())
    }
}

fn refusal(result: Result<Vec<PathBuf>, Error>) -> Option<RefusalCode> {
    match result.unwrap_err() {
        Error::Refused(refusal) => Some(refusal.code),
        _ => None,
    }
}

#[test]
fn paths_resolve_as_the_kernel_resolves_them() {
    let home = Home::new();
    for (given, resolved) in [
        ("project/./in/new", "project/src/new"),
        ("project/out/../new", "other/new"),
        ("project/twice", "other/deep"),
        ("project/missing/../in", "project/src"),
        ("project/loop/new", "project/loop/new"),
    ] {
        assert_eq!(resolve(&home.path.join(given)), home.path.join(resolved));
    }
    // Linux follows forty links, and no more.
    for link in 0..41 {
        symlink((link + 1).to_string(), home.path.join(link.to_string())).unwrap();
    }
    assert_eq!(resolve(&home.path.join("1")), home.path.join("41"));
    assert_eq!(resolve(&home.path.join("0")), home.path.join("40"));
}

#[test]
fn a_root_outside_the_workspace_is_refused_however_it_is_spelt() {
    let home = Home::new();
    let roots = |root, lifted| home.roots(Mode::WorkspaceWrite, &[root], lifted);
    for inside in ["{workspace}/in", "~/project/src/", "~/other/../project/src"] {
        assert_eq!(roots(inside, &[]).unwrap(), [Path::new("project/src")]);
    }
    let outside = ["~", "~/project-2", "{workspace}/..", "{workspace}/out/new", "/", "src"];
    for root in outside {
        let escapes = Some(RefusalCode::WritableRootEscapesWorkspace);
        assert_eq!(refusal(roots(root, &[])), escapes, "{root}");
        assert_eq!(refusal(roots(root, &["~/other"])), escapes, "{root}");
    }
    assert_eq!(roots("{workspace}/out", &["~/other/deep"]).unwrap(), [Path::new("other/deep")]);
}

#[test]
fn a_policy_that_cannot_be_meant_is_no_grant() {
    let home = Home::new();
    for (root, lifted) in [("", &[][..]), ("~/project/\0", &[]), ("~/project/src", &["~/other"])] {
        assert_eq!(refusal(home.roots(Mode::WorkspaceWrite, &[root], lifted)), None, "{root:?}");
    }
    let read_only = |roots| home.roots(Mode::ReadOnly, roots, &[]);
    assert!(read_only(&[]).unwrap().is_empty());
    assert_eq!(refusal(read_only(&["~/project"])), Some(RefusalCode::WritableRootsUnrepresentable));
}

#[test]
fn a_lab_of_the_whole_file_system_keeps_the_home_in_its_place() {
    let world = World { whole: true, ..World::plain(Path::new("/home/me")) };
    let layout = Layout { root: "/lab".into(), temp: "/tmp/lab".into(), world };
    assert_eq!(layout.home(), Path::new("/lab/outside/home/me"));
    assert_eq!(layout.place(Path::new("/home/../../etc")), Path::new("/lab/outside/etc"));
}

#[test]
fn a_mirrored_link_leads_nowhere_but_into_the_lab() {
    let (home, lab) = (Home::new(), tempfile::tempdir().unwrap());
    let mut world = World::plain(&home.path);
    world.keep_links(&home.path.join("project/twice/key"), &[]);
    let root = lab.path().canonicalize().unwrap();
    let layout = Layout { temp: root.clone(), root, world };
    layout.make_links().unwrap();
    let reached = layout.workspace().join("twice").canonicalize().unwrap();
    assert_eq!(reached, layout.home().join("other/deep"));
}

#[test]
fn moving_a_grant_leaves_none_of_its_paths_behind() {
    let at = |top: &str| {
        let paths = |name: &str| vec![Path::new(top).join(name)];
        Grant {
            roots: paths("root"),
            deny_read: paths("hidden"),
            git_open: paths("open"),
            git_shut: paths("shut"),
            ..Grant::bare(Mode::WorkspaceWrite, &Path::new(top).join("project"))
        }
    };
    let moved = at("/real").moved(|path| Path::new("/lab").join(path.file_name().unwrap()));
    assert_eq!(moved, at("/lab"));
}

#[test]
fn a_mirrored_world_has_the_project_and_its_repository_where_they_are() {
    let home = Home::new();
    fs::create_dir(home.path.join("other/.git")).unwrap();
    let world = World::of_copy(&home.path, &home.path.join("other/deep"));
    assert_eq!(world.project, home.path.join("other/deep"));
    assert_eq!(world.repository.top, home.path.join("other"));
}
