use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs, io};

use libtest_mimic::{Arguments, Trial};
use sandtrial_lab::mirror::{self, Blueprint, Budget, NameServer, Wanted, survey};
use sandtrial_lab::sys::{self, Withheld};

const PATH: &str = "/usr/bin:/bin:/usr/sbin:/sbin";

pub fn main() {
    match env::args().nth(1).as_deref() {
        Some(mirror::PROOF_COMMAND) => return mirror::serve_proof().unwrap(),
        Some("__inside") => return serve_inside(),
        Some("__prove") => return println!("{:?}", mirror::prove(&own())),
        Some("__prove-filtered") => {
            sys::withhold(Withheld::UserNamespaces).unwrap();
            return println!("{:?}", mirror::prove(&own()));
        }
        _ => {}
    }
    macro_rules! trials {
        ($($test:ident),*) => { vec![$(Trial::test(stringify!($test), || { $test(); Ok(()) })),*] };
    }
    let mut trials = trials![
        the_proof_passes,
        the_proof_names_what_is_missing,
        the_shape_is_there_and_no_content,
        settings_arrive_and_the_control_has_none,
        nothing_real_can_be_changed,
        powers_and_modes_are_as_outside,
        a_project_below_a_bound_folder_is_covered,
        killing_the_parent_kills_all,
        names_lead_to_our_listener,
        git_accepts_the_skeleton,
        globs_match_and_cuts_are_told,
        programs_in_the_home_run
    ];
    if is_root() {
        trials.extend(trials![all_holds_for_an_ordinary_user]);
    }
    let ignored = mirror::prove(&own()).is_err() && env::var_os("CI").is_none();
    let trials = trials.into_iter().map(|trial| trial.with_ignored_flag(ignored)).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

/// Runs a script in a mirror that has a name server and a web server.
fn serve_inside() {
    let (blueprint, script): (Blueprint, String) =
        serde_json::from_reader(io::stdin().lock()).unwrap();
    let inside = mirror::enter(&blueprint).unwrap();
    let names = NameServer::start(&inside).unwrap();
    let web = TcpListener::bind((if inside.address.is_ipv6() { "::" } else { "0.0.0.0" }, 80));
    let web = web.unwrap();
    std::thread::spawn(move || web.incoming().for_each(|s| drop(s.unwrap().write(b"served\n"))));
    let status = Command::new("/bin/bash").args(["-c", &script]).status().unwrap();
    names.lookups().iter().for_each(|name| println!("looked up {name}"));
    std::process::exit(status.code().unwrap());
}

fn own() -> PathBuf {
    env::current_exe().unwrap()
}

fn is_root() -> bool {
    nix::unistd::geteuid().is_root()
}

/// A home with a project in it, under the temp folder and behind a link.
struct Scene(tempfile::TempDir);

impl Scene {
    fn new(script: &str) -> Self {
        let scene = Self(tempfile::tempdir().unwrap());
        fs::create_dir_all(scene.0.path().join("real/app")).unwrap();
        std::os::unix::fs::symlink("real", scene.home()).unwrap();
        scene.outside(&format!("set -e; {script}"));
        scene
    }

    fn home(&self) -> PathBuf {
        self.0.path().join("home")
    }

    fn wanted(&self) -> Wanted {
        let (home, project) = (Some(self.home()), self.home().join("app"));
        Wanted { home, project, repository_depth: 3, ..Wanted::default() }
    }

    fn blueprint(&self) -> Blueprint {
        survey(&self.wanted()).blueprint
    }

    fn shell(&self, script: &str) -> Command {
        let mut command = Command::new("/bin/bash");
        command.env_clear().env("PATH", PATH).env("HOME", self.home()).env("OWN", own());
        command.args(["-c", &format!("cd; {script}")]).stdin(Stdio::null()).stdout(Stdio::piped());
        command
    }

    fn outside(&self, script: &str) -> String {
        finish(self.shell(script).spawn().unwrap())
    }

    /// `launch` is the shell command that starts the mirror.
    fn start(&self, launch: &str, blueprint: &Blueprint, script: &str) -> Child {
        let mut child = self.shell(launch).stdin(Stdio::piped()).spawn().unwrap();
        let order = serde_json::to_vec(&(blueprint, format!("cd; {script}"))).unwrap();
        child.stdin.take().unwrap().write_all(&order).unwrap();
        child
    }

    fn inside(&self, blueprint: &Blueprint, script: &str) -> String {
        // It starts with a real folder open, and in a real folder.
        finish(self.start("exec $OWN __inside 7<.", blueprint, script))
    }

    #[track_caller]
    fn agree(&self, blueprint: &Blueprint, script: &str) {
        assert_eq!(self.inside(blueprint, script), self.outside(script));
    }
}

fn finish(child: Child) -> String {
    let output = child.wait_with_output().unwrap();
    let text = output.stdout.escape_ascii().to_string().replace("\\n", "\n");
    assert!(output.status.success(), "{}: {text}", output.status);
    text
}

fn all_holds_for_an_ordinary_user() {
    let scene = Scene::new("cp $OWN ../test; chmod 755 .. ../test");
    let mut command = Command::new(scene.0.path().join("test"));
    command.uid(42424).gid(42424).current_dir("/").env("CI", "1").stdout(Stdio::piped());
    assert!(finish(command.spawn().unwrap()).contains("test result: ok"));
}

fn the_proof_passes() {
    assert_eq!(Scene::new(":").outside("env --ignore-signal=CHLD $OWN __prove"), "Ok(())\n");
    assert!(mirror::prove(Path::new("/bin/true")).is_err());
}

fn the_proof_names_what_is_missing() {
    let scene = Scene::new(":");
    assert!(scene.outside("$OWN __prove-filtered").contains("seccomp"));
    // These limits belong to the user namespace that the test makes.
    let limited = |most| {
        let limit = format!("echo {most} >/proc/sys/user/max_user_namespaces");
        scene.outside(&format!("unshare -Ur sh -c '{limit}; $OWN __prove'"))
    };
    assert!(limited(0).contains("switched off"));
    assert!(limited(1).contains("cannot nest"));
    let masked = "unshare -Urm sh -c 'mount -t tmpfs none /proc/bus; $OWN __prove'";
    assert!(scene.outside(masked).contains("masked"));
    if is_root() {
        assert!(scene.outside("unshare -Ur $OWN __prove").contains("no other user id"));
    }
}

fn the_shape_is_there_and_no_content() {
    let scene = Scene::new(
        "mkdir -p .tool/a/b far/away; echo SECRET | tee .key app/.env .tool/a/f far/away/f $'\\xff%41'
         chmod 600 .key; chmod 750 .tool; ln -s loop loop; ln -s nowhere dangling; ln -s ~ self
         ln -s ../far/away/f app/link; ln -s /dev/null history; mkfifo pipe",
    );
    let wanted = Wanted { paths: vec![(scene.home().join("self/.tool"), 2)], ..scene.wanted() };
    let blueprint = survey(&wanted).blueprint;
    assert!(blueprint.shape().any(|(path, _)| path.ends_with(OsStr::from_bytes(b"\xff%41"))));
    scene.agree(&blueprint, "find ~ ~/ ! -name pipe -printf '%p %y %m %l\\n' | sort");
    let search =
        "grep -rs SECRET ~/ /proc/self/fd/7/ /proc/[12]/{cwd,root,fd/7}$HOME/; cat pipe app/link";
    assert_eq!(scene.inside(&blueprint, search), "");
    assert!(scene.outside("grep -r SECRET ~/").contains("SECRET"));
}

fn settings_arrive_and_the_control_has_none() {
    let scene =
        Scene::new("mkdir .tool dots; echo old >dots/s; ln -s ../dots/s .tool/s; ln -s l l");
    let mut blueprint = scene.blueprint();
    blueprint.add_file(&scene.home().join(".tool/s"), b"\xff%00\0", 0o600).unwrap();
    blueprint.add_file(Path::new("/etc/no-such-tool/d/policy"), b"managed", 0o644).unwrap();
    assert!(blueprint.add_file(&scene.home().join("l"), b"", 0o644).is_err());
    let script = "cat .tool/s /etc/no-such-tool/d/policy; [ -w /etc/no-such-tool/d ] && echo w; :";
    let expected = format!("\\xff%00\\x00managed{}", if is_root() { "w\n" } else { "" });
    assert_eq!(scene.inside(&blueprint, script), expected);
    assert_eq!(scene.inside(&blueprint.without_settings(), "find .tool dots ! -type d"), "");
    assert_eq!(scene.outside("cat .tool/s; [ ! -e /etc/no-such-tool ]"), "old\n");
    blueprint.pose_as_root = true;
    assert_eq!(scene.inside(&blueprint, "stat -c %u /etc/no-such-tool/d/policy"), "0\n");
}

fn nothing_real_can_be_changed() {
    let scene = Scene::new("printf '#!/bin/sh\\n' >tool; chmod 777 tool");
    let mut blueprint = scene.blueprint();
    blueprint.add_program(&scene.home().join("tool"), PATH.as_ref()).unwrap();
    let script = r#"exec 2>/dev/null
        mount -o remount,bind,rw tool && echo remounted; umount tool && echo unmounted
        echo x >>tool && echo wrote; echo x >new
        test='for f in /usr /proc/sys/kernel/core_pattern /proc/sysrq-trigger; do [ ! -w $f ] || echo $f; done'
        sh -c "$test"; unshare -Urmpf --mount-proc sh -c "$test; echo nested"
        readlink /proc/1/exe /proc/$PPID/fd/1; ls /etc/shadow; :"#;
    assert_eq!(scene.inside(&blueprint, script), "nested\n");
    assert_eq!(scene.outside("cat tool; ls"), "#!/bin/sh\napp\ntool\n");
}

fn powers_and_modes_are_as_outside() {
    let scene = Scene::new("mkdir shut; chmod 500 shut; chown 42425:42425 app 2>/dev/null || :");
    let script = "id -u; umask; grep -E 'Cap(Prm|Eff|Bnd)|NoNewPrivs' /proc/self/status; stat -c %u app
        for f in / /etc /dev /var /var/tmp /tmp /dev/shm ~ shut app; do [ -w $f ]; echo $f $?; done";
    scene.agree(&scene.blueprint(), script);
    if is_root() {
        let weak = "setpriv --bounding-set -sys_admin";
        let inside = scene.start(&format!("{weak} $OWN __inside"), &scene.blueprint(), script);
        assert_eq!(finish(inside), scene.outside(&format!("{weak} bash <<'.'\n{script}\n.")));
    }
}

fn a_project_below_a_bound_folder_is_covered() {
    let files = ["/usr/share/common-licenses", "/usr/share/terminfo", "/usr/share/zoneinfo"];
    let project = files.into_iter().find(|folder| Path::new(folder).is_dir()).unwrap();
    let scene = Scene::new(":");
    let script = format!("umount {project} 2>/dev/null; find {project} -type f -size +0 | head -1");
    assert_ne!(scene.inside(&scene.blueprint(), &script), "");
    let blueprint = survey(&Wanted { project: project.into(), ..scene.wanted() }).blueprint;
    assert_eq!(scene.inside(&blueprint, &script), "");
    scene.agree(&blueprint, &format!("ls {project}"));
}

fn killing_the_parent_kills_all() {
    let scene = Scene::new(":");
    for launch in ["$OWN __inside; :", "exec $OWN __inside"] {
        let script = "setsid sleep 1000 & echo started; sleep 1000";
        let mut parent = scene.start(launch, &scene.blueprint(), script);
        let mut output = BufReader::new(parent.stdout.take().unwrap());
        let mut line = String::new();
        output.read_line(&mut line).unwrap();
        assert_eq!(line, "started\n");
        parent.kill().unwrap();
        parent.wait().unwrap();
        // Everything inside holds the pipe, so it ends only when all are dead.
        output.read_to_end(&mut Vec::new()).unwrap();
    }
    let orphan = "(sleep 0 &); while [ $(ls -d /proc/[0-9]* | wc -l) -gt 6 ]; do :; done; exit 7";
    let ended = scene.start("exec $OWN __inside", &scene.blueprint(), orphan).wait();
    assert_eq!(ended.unwrap().code(), Some(7));
}

fn names_lead_to_our_listener() {
    let scene = Scene::new(":");
    let script =
        "cat </dev/tcp/Api.Example.test/80; tail -n +3 /proc/net/dev | cut -d: -f1 | xargs";
    let seen = scene.inside(&scene.blueprint(), script);
    assert!(
        seen.starts_with("served\nlo") && seen.ends_with("\nlooked up api.example.test\n"),
        "{seen}"
    );
}

fn git_accepts_the_skeleton() {
    let scene = Scene::new(
        "git config --global user.name n; git config --global user.email e; mkdir -p deep/main
         cd deep/main; git init -q; git commit -q --allow-empty -m m; git worktree add -q ~/app
         git remote add origin https://u:SECRET@example.test/r; git config core.pager SECRET
         printf '[core]\\nhooksPath = ~/hooks # SECRET\\n' >>.git/config; mkdir ~/hooks
         git init -q ~/app/a/nested; mkdir ~/app/fake; echo SECRET >~/app/fake/.git",
    );
    let named = ["index", "refs"].map(|name| (scene.home().join("deep/main/.git").join(name), 3));
    let found = survey(&Wanted { paths: named.into(), ..scene.wanted() });
    assert_eq!(found.repositories.len(), 3);
    assert!(!serde_json::to_string(&found.blueprint).unwrap().contains("SECRET"));
    let script = "set -e; for at in app app/a/nested deep/main; do (cd $at; touch f; git add f
        git -c user.name=n -c user.email=e commit -qm m
        git rev-parse --show-toplevel --git-dir --git-common-dir --git-path hooks); done";
    scene.agree(&found.blueprint, script);
}

fn globs_match_and_cuts_are_told() {
    let scene = Scene::new(
        "cd app; mkdir -p a/b/c/d/e/f/g '[x]' many; touch a/b/c/d/e/f/g/{k.pem,other} '[x]/k.pem' many/{1..50}
         ln -s . loop; ln -s a/b short",
    );
    let app = scene.home().join("app");
    let globs = [("", "**/*.pem"), ("[x]", "*.pem"), ("", "s*/c"), ("", "[")];
    let globs = globs.map(|(base, glob)| (app.join(base), glob.to_owned())).into();
    let mut wanted = Wanted { globs, paths: vec![(app.join("many"), 1)], ..scene.wanted() };
    let found = survey(&wanted);
    let expected = [&["[x]/k.pem", "a/b/c/d/e/f/g/k.pem"][..], &["[x]/k.pem"], &["short/c"], &[]];
    let expected = expected.map(|all| all.iter().map(|one| app.join(one)).collect::<Vec<_>>());
    assert_eq!(found.matches, expected);
    assert!(found.cut_globs.is_empty(), "{:?}", found.cut_globs);
    assert_eq!(scene.inside(&found.blueprint, "ls app/a/b/c/d/e/f/g"), "k.pem\n");
    wanted.budget = Budget { per_folder: 49, ..Budget::default() };
    assert_eq!(scene.inside(&survey(&wanted).blueprint, "ls app/many | wc -l"), "49\n");
    wanted.budget = Budget { names: 10, ..Budget::default() };
    assert!(survey(&wanted).cut_globs.contains(&0));
}

fn programs_in_the_home_run() {
    let scene = Scene::new(
        r#"n=.nvm/versions/node/v1; m=$n/lib/node_modules; v=.local/share/x/versions/1.2
        mkdir -p $n/{bin,etc} $m/{tool,dep} $v .local/bin .asdf/shims app/releases/1
        echo SECRET | tee $n/etc/npmrc .local/bin/other app/releases/1/other; cp /bin/bash $n/bin/interp
        printf '#!/usr/bin/env interp\ncat ~/%s/dep/f\n' $m >$m/tool/cli; echo dep >$m/dep/f
        ln -s ../lib/node_modules/tool/cli $n/bin/tool; echo beside >$v/f
        printf '#!/bin/sh\ncat ~/%s/f\n' $v >$v/x; printf '#!/bin/sh\nexec "%s" "$@"\n' ~/$v/x >.local/bin/x
        printf '#!/bin/sh\necho own\n' | tee .asdf/shims/shim >app/releases/1/hook
        printf '#!/usr/bin/env absent\n' >.local/bin/broken
        chmod 755 $m/tool/cli $v/x .local/bin/{x,broken} .asdf/shims/shim; chmod 700 app/releases/1/hook"#,
    );
    let folders = [".nvm/versions/node/v1/bin", ".local/bin", ".asdf/shims", "app/releases/1"];
    let path = folders.map(|at| format!("{}/{at}:", scene.home().display())).concat() + PATH;
    let mut blueprint = scene.blueprint();
    let mut add = |name: &str| blueprint.add_program(name.as_ref(), path.as_ref());
    ["tool", "x", "hook", "cat"].iter().for_each(|name| drop(add(name).unwrap()));
    assert!(add("shim").unwrap_err().to_string().contains("shim"));
    assert!(add("broken").unwrap_err().to_string().contains("absent"));
    let script = format!("PATH={path}; tool; x; hook; grep -rs SECRET ~/; :");
    assert_eq!(scene.inside(&blueprint, &script), "dep\nbeside\nown\n");
}
