//! What is drawn of a disk. The crate's `mirror` test builds such drawings and looks from inside.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Blueprint, Kind, Wanted, survey};

/// A home that a script has filled, and its drawing. The project is `~/p`.
fn drawn(script: &str) -> (tempfile::TempDir, PathBuf, Blueprint) {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path().canonicalize().unwrap();
    let script = format!("mkdir -p p/.git && : >p/.git/HEAD && {script}");
    assert!(
        Command::new("sh").args(["-c", &script]).current_dir(&home).status().unwrap().success()
    );
    let wanted = Wanted { home: Some(home.clone()), project: home.join("p"), ..Wanted::default() };
    (folder, home, survey(&wanted).blueprint)
}

#[test]
fn each_entry_keeps_its_kind_and_mode_but_no_set_id() {
    let (_folder, home, blueprint) =
        drawn("mkdir -m 1750 d && : >f && chmod 4640 f && mkfifo -m 600 q");
    let node = |name| blueprint.node(&home.join(name)).map(|node| (node.kind.clone(), node.mode));
    let expected = [(Kind::Folder, 0o1750), (Kind::File, 0o640), (Kind::Special, 0o600)];
    assert_eq!(["d", "f", "q"].map(node), expected.map(Some));
}

#[test]
fn the_kernel_s_folders_are_never_drawn() {
    let is_drawn = |path| Blueprint::default().add_path(Path::new(path)).is_some();
    assert_eq!(["/proc/1", "/sys/fs", "/dev/tty"].map(is_drawn), [false; 3]);
    assert!(is_drawn("/process") && !super::blueprint::is_kernels(Path::new("/dev/shm/a")));
}

#[test]
fn omitting_files_keeps_folders_and_settings() {
    let (_folder, home, mut blueprint) =
        drawn("mkdir d && touch f kept real && ln -s f to-f && ln -s d to-d && ln -s real own");
    blueprint.add_file(&home.join("own"), b"{}", 0o600).unwrap();
    blueprint.omit_files(|path| !path.ends_with("kept"));
    let is_there = |name| blueprint.node(&home.join(name)).is_some();
    assert_eq!(["f", "to-f"].map(is_there), [false; 2]);
    assert_eq!(["d", "to-d", "kept", "own", "real"].map(is_there), [true; 5]);
}

#[test]
fn the_places_that_git_s_config_names_are_drawn_and_its_comments_are_not() {
    let config = r#"[core]\nhooksPath = "~/a/#b" ; why\nworktree = ../../c/d\n"#;
    let (_folder, home, blueprint) =
        drawn(&format!("mkdir -p a/#b c/d && : >a/#b/hook && printf '{config}' >p/.git/config"));
    assert!(["a/#b/hook", "c/d"].iter().all(|name| blueprint.node(&home.join(name)).is_some()));
    let Kind::Git(carried) = &blueprint.node(&home.join("p/.git/config")).unwrap().kind else {
        panic!("not carried")
    };
    assert_eq!(
        carried.as_os_str(),
        "[core]\n\thookspath = \"~/a/#b\"\n[core]\n\tworktree = ../../c/d\n"
    );
}
