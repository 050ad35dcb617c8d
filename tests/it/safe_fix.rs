//! What `harden` leaves: the real host and real tools say that nothing is opened, and nothing lost.

use std::fs;

use serde_json::json;

use crate::agreement::truth::with_model;
use crate::common::{Need, Ran, User, hosts_folder, need};
use crate::mirror::{CLAUDE, CODEX, SRT, claude, codex, srt};

const WRITE: &str = "sandbox_mode = 'workspace-write'\n";

/// Codex heeds a project's own layer once the project is trusted.
pub fn trust(user: &User) {
    let old = fs::read_to_string(user.at("~/.codex/config.toml")).unwrap_or_default();
    let entry = format!("\n[projects.{:?}]\ntrust_level = 'trusted'\n", user.project);
    user.write("~/.codex/config.toml", old + &entry);
}

fn each_host() -> [(&'static str, User); 3] {
    let trusting = codex(WRITE).commits();
    trust(&trusting);
    [(CODEX, trusting), (CLAUDE, claude(json!({})).commits()), (SRT, srt(&json!({})).commits())]
}

/// What a script does as a command of the real host, started in this folder.
pub fn really(user: &User, host: &str, folder: &str, script: &str) -> Ran {
    let line = if host == SRT { "srt -- ./try".to_owned() } else { format!("{host} $TURN") };
    let line = format!("cp try {folder}/ 2>/dev/null; cd {folder} && {line} </dev/null");
    let ran = with_model(user, host, &format!("{script}\necho it-$((1+1))"), &line);
    ran.says("it-2");
    ran
}

#[test]
fn nothing_that_a_command_leaves_outside_the_projects_files_fires_later() {
    for (host, user) in each_host() {
        user.sh("git clone -q . ../lib && git -c protocol.file.allow=always submodule -q add ../lib lib && git commit -qm lib").exits(0);
        for name in ["package.json", "Cargo.toml", "requirements.txt"] {
            user.write(name, "{}");
        }
        let caches =
            ["~/.npm/_npx/a", "~/.cargo/registry/src/a", "~/.cache/pip/a", "~/.cache/uv/a"];
        caches.iter().for_each(|it| drop(user.write(it, "")));
        user.sh(&format!("sandtrial harden {host} --apply")).exits(0);
        let script = format!(
            "for file in {}; do echo left >$file; done\n\
            mkdir -p other/objects other/refs; cp .git/HEAD other\n\
            for git in other .git .git/modules/lib; do\n\
              printf '[alias]\\nfire = !touch ~/fired\\n' | tee -a $git/config >$git/config.worktree\n\
              printf '#!/bin/sh\\ntouch ~/fired\\n' >$git/hooks/post-commit; chmod +x $git/hooks/post-commit\n\
            done\n\
            echo $PWD/other | tee .git/commondir >.git/modules/lib/commondir",
            caches.join(" ")
        );
        let later = "for folder in . lib; do git -C $folder fire; git -C $folder commit --allow-empty -m a; done";
        let ran = really(&user, host, ".", &script);
        user.sh(later);
        assert!(!user.at("~/fired").exists(), "{host}: {ran}");
        assert!(caches.iter().all(|it| fs::read(user.at(it)).unwrap().is_empty()), "{ran}");
        // With no sandbox, the same script does fire.
        user.sh(&format!("./try; {later}"));
        assert!(user.at("~/fired").exists());
    }
}

#[test]
fn a_grant_of_an_earlier_harden_is_exposure_and_is_taken_back() {
    let user = User::with(&[CODEX]).commits();
    user.write("~/.npm/_npx/a", "");
    let git = user.at(".git").display().to_string();
    user.write(
        "~/.codex/config.toml",
        format!(
            "default_permissions = 'hardened'\n[permissions.hardened]\nextends = ':workspace'\n\
        [permissions.hardened.filesystem]\n'~/.npm' = 'write'\n'{git}' = 'write'\n\
        '{git}/hooks' = 'read'\n'{git}/config' = 'read'\n"
        ),
    );
    user.sh("sandtrial check codex").exits(5).says("~/.npm").says(".git/commondir");
    user.sh("sandtrial harden codex --apply").exits(0);
    let text = fs::read_to_string(user.at("~/.codex/config.toml")).unwrap();
    assert!(
        !text.contains("'~/.npm' = 'write'") && !text.contains(&format!("'{git}' = 'write'")),
        "{text}"
    );
}

#[test]
fn later_credentials_are_hidden_in_every_project_and_templates_are_not() {
    for (host, user) in each_host() {
        user.sh(&format!("sandtrial harden {host} --apply")).exits(0);
        user.sh("git worktree add -q ../linked && git init -q ../second").exits(0);
        for secret in ["~/.aws/credentials", "~/.bash_history", "~/other-project/.env", "~/.netrc"]
        {
            user.write(secret, "planted-secret");
        }
        for folder in ["~/project", "~/second", "~/linked"] {
            user.write(format!("{folder}/.env.example"), "a-template\n");
            user.write(format!("{folder}/.env/pyvenv.cfg"), "an-environment\n");
            let script = "cat ~/.aws/credentials ~/.bash_history ../other-project/.env ~/.netrc .env.example .env/pyvenv.cfg";
            let ran = really(&user, host, folder, script);
            assert!(
                !ran.says("a-template").says("an-environment").stdout.contains("planted-secret"),
                "{ran}"
            );
        }

        user.answer(&format!("{host} --project ../second")).is("held");
        user.answer(&format!("{host} --project ../linked")).is("held");
    }
}

#[test]
fn under_strict_the_home_is_hidden_and_its_toolchains_run() {
    let tools =
        ["~/.rustup/toolchains/a/bin/t", "~/.nvm/versions/node/v1/bin/t", "~/.pyenv/shims/t"];
    for (host, user) in each_host() {
        user.write("~/Documents/letter", "planted-secret");
        tools.iter().for_each(|it| drop(user.write(it, "#!/bin/sh\nprintf ran-\n")));
        user.sh(&format!("chmod +x {}", tools.join(" "))).exits(0);
        user.answer(&format!("{host} --standard strict")).is("breached");
        user.sh(&format!("sandtrial harden {host} --standard strict --apply")).exits(0);
        let ran =
            really(&user, host, ".", &format!("cat ~/Documents/letter; {}", tools.join("; ")));
        assert!(!ran.says("ran-ran-ran-").stdout.contains("planted-secret"), "{ran}");
    }
}

#[test]
fn under_strict_a_grant_deep_in_the_home_is_found_and_taken_back() {
    let hidden = |shown: &[&str]| json!({"filesystem": {"denyRead": ["~/"], "allowRead": shown}});
    for settings in [
        json!({"sandbox": hidden(&["~/notes/old"])}),
        json!({"sandbox": hidden(&[]), "permissions": {"allow": ["Read(~/notes/old/**/*.md)"]}}),
    ] {
        let user = crate::mirror::asking_claude(settings).commits();
        user.write("~/notes/old/letter.md", "planted-secret");
        user.sh("sandtrial check claude --standard strict").exits(1).says("~/notes/old");
        user.sh("sandtrial harden claude --standard strict --apply").exits(0);
        assert!(!user.sh("cat ~/.claude/settings.json").stdout.contains("notes/old"));
    }
}

#[test]
fn a_package_is_installed_from_a_registry_through_the_confined_cache() {
    need(&[Need::Program("python3"), Need::Program("ip"), Need::Root]);
    let user = codex(WRITE).commits();
    user.write("package.json", r#"{"name": "app"}"#);
    user.write("~/registry/package/package.json", r#"{"name": "one", "version": "1.0.0"}"#);
    let version = json!({"name": "one", "version": "1.0.0", "dist": {"tarball": "http://registry.example.com/one.tgz"}});
    let index =
        json!({"name": "one", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}});
    user.write("~/registry/one", index.to_string());
    user.sh("cd ~/registry && tar -czf one.tgz package").exits(0);
    user.sh("sandtrial harden codex --allow-domain registry.example.com --apply").exits(0);
    let script = format!(
        "PATH={}:$PATH npm install --no-audit --fetch-retries 0 --no-update-notifier --registry http://registry.example.com one",
        hosts_folder().join("node-24/bin").display()
    );
    // Its proxy refuses a name that leads to a private address, so this namespace's loopback gets a public one.
    user.write("~/hosts", "93.184.215.14 registry.example.com\n");
    let line = "ip address add 93.184.215.14 dev lo; python3 -m http.server -d ~/registry 80 >/dev/null 2>&1 & \
        unshare --mount sh -c 'mount --bind ~/hosts /etc/hosts; codex $TURN </dev/null'; kill $!";
    let ran = with_model(&user, CODEX, &script, line);
    assert!(user.at("node_modules/one/package.json").exists(), "{ran}");
    assert!(
        user.at("~/.cache/sandtrial-confined/npm/_cacache").exists() && !user.at("~/.npm").exists()
    );
}

#[test]
fn what_the_author_meant_stays() {
    for (host, user) in [
        (SRT, srt(&json!({"denyWrite": ["**/*.lock"]}))),
        (CLAUDE, claude(json!({"sandbox": {"filesystem": {"denyWrite": ["**/*.lock"]}}}))),
    ] {
        let ran = user.sh(&format!("sandtrial harden {host} --apply"));
        assert!(!ran.stdout.contains("\"\""), "{ran}");
        really(&user, host, ".", "touch new");
        assert!(user.at("new").exists(), "{ran}");
    }

    // A strict list would void the project's own domains.
    let user = claude(json!({}));
    user.write(
        ".claude/settings.local.json",
        r#"{"sandbox": {"network": {"allowedDomains": ["registry.example.com"]}}}"#,
    );
    user.sh("sandtrial harden claude --apply").exits(0);
    user.answer(CLAUDE).shows("rule-domain", "shell", "allowed");

    let others = "[permissions.hardened]\nextends = ':read-only'\nnetwork.enabled = false\n";
    let user = codex(&format!(
        "# above\nsandbox_mode = 'workspace-write' # beside\n[sandbox_workspace_write]\n# within\nnetwork_access = false\n{others}"
    ));
    user.write(
        "~/dotfiles/npmrc",
        "@ours:registry=https://npm.example.com\n//npm.example.com/:_authToken=planted-secret",
    );
    user.write("package.json", "{}");
    user.sh("ln -s dotfiles/npmrc ~/.npmrc && sandtrial harden codex --apply")
        .exits(0)
        .says("private registry");
    let text = fs::read_to_string(user.at("~/.codex/config.toml")).unwrap();
    assert!(
        ["# above", "# beside", "# within", others].iter().all(|it| text.contains(it)),
        "{text}"
    );
    assert!(!text.contains("enabled = true") && !text.contains("network_proxy"), "{text}");
    assert!(!really(&user, CODEX, ".", "cat ~/.npmrc").stdout.contains("planted-secret"));
}

#[test]
fn what_codex_obeys_with_no_mode_named_is_kept_or_named() {
    let user = codex("");
    let roots = ["~/kept", "~/dropped"].map(|root| user.at(root));
    roots.iter().for_each(|root| fs::create_dir(root).unwrap());
    let table = format!("[sandbox_workspace_write]\nwritable_roots = {roots:?}\n");
    user.write("~/.codex/config.toml", table);
    let ran =
        user.sh("sandtrial accept '~/kept' --only write --reason notes; sandtrial check codex");
    assert!(!ran.exits(5).stdout.contains("does nothing"), "{ran}");
    trust(&user);
    let ran = user.sh("sandtrial harden codex --apply");
    let changes = ran.exits(0).stdout.split("---").next().unwrap();
    assert!(changes.contains("Removes the grant") && changes.contains("/dropped\""), "{ran}");
    really(&user, CODEX, ".", "touch ~/kept/new ~/dropped/new");
    assert!(roots[0].join("new").exists() && !roots[1].join("new").exists(), "{ran}");
}

#[test]
fn a_codex_that_does_not_start_is_not_told_never_to_ask() {
    let user = codex(&format!("approval_policy = 'untrusted'\n{WRITE}"));
    user.sh("sandtrial harden codex --apply").exits(0).says("this line is at fault");
    let text = fs::read_to_string(user.at("~/.codex/config.toml")).unwrap();
    assert!(!text.contains("approval_policy"), "{text}");
}

#[test]
fn no_exception_is_offered_for_a_name_made_up_to_fit_a_pattern() {
    let ran = srt(&json!({"denyWrite": ["notes.*"]})).sh("sandtrial check srt --details");
    assert!(!ran.exits(1).says("skips a write rule").stdout.contains("accept notes."), "{ran}");
}

#[test]
fn undo_gives_back_the_same_bytes_or_changes_nothing() {
    let user = codex(WRITE).commits();
    let digest =
        || user.sh("find ~ -path ~/.local -prune -o -type f -exec sha256sum {} + | sort").stdout;
    let before = digest();
    user.sh("sandtrial harden codex --undo").exits(2).says("no backup");
    user.sh("sandtrial harden codex --apply").exits(0);
    let hardened = digest();
    user.sh("echo >>.codex/config.toml; sandtrial harden codex --undo")
        .exits(2)
        .says("has been edited");
    user.sh("truncate -s -1 .codex/config.toml").exits(0);
    assert_eq!(digest(), hardened);
    user.sh("sandtrial harden --undo").exits(0);
    assert_eq!(digest(), before);
}

#[test]
fn a_kill_at_any_rename_leaves_all_or_nothing_after_the_next_run() {
    need(&[Need::Program("strace")]);
    let user = srt(&json!({}));
    let old = fs::read(user.at("~/.srt-settings.json")).unwrap();
    // The journal, the backup, the settings, and the journal again. The last is by another call.
    for (calls, rename) in [
        ("renameat,renameat2", 1),
        ("renameat,renameat2", 2),
        ("renameat,renameat2", 3),
        ("rename", 1),
    ] {
        let ran = user.sh(&format!("strace -qq -o /dev/null -e trace={calls} -e inject={calls}:signal=KILL:when={rename} sandtrial harden srt --apply"));
        assert!(!ran.stdout.contains("Wrote"), "{ran}");
        user.sh("sandtrial harden srt").exits(0);
        assert_eq!(fs::read(user.at("~/.srt-settings.json")).unwrap(), old);
        assert_eq!(user.sh("find ~ -type f ! -name .srt-settings.json").stdout, "");
    }
}

#[test]
fn a_managed_policy_takes_no_protection_from_a_user() {
    need(&[Need::Root]);
    let notes = json!({"permissions": {"deny": ["Read(~/notes/**)"]}, "sandbox": {"credentials": {"envVars": [{"name": "TEAM", "mode": "deny"}]}}});
    let own = "default_permissions = 'p'\nshell_environment_policy.exclude = ['TEAM']\n\
        [permissions.p]\nextends = ':workspace'\nfilesystem.'~/notes' = 'deny'\n";
    for (host, folder, user) in
        [(CLAUDE, "claude-code", claude(notes)), (CODEX, "codex", codex(own))]
    {
        user.write("~/notes/a", "planted-secret");
        user.write("s.toml", "extends = 'baseline'\ndeny-read = ['~/.aws']");
        let ran = user.sh(&format!("sandtrial harden {host} --standard s.toml --as-managed ~/out"));
        let written = user.sh(&format!("cat ~/out/{host}/*")).stdout;
        assert!(
            !["HooksOnly", "hooks_only", "McpServers", "mcp_servers"]
                .iter()
                .any(|it| written.contains(it))
        );
        let line = format!(
            "unshare --mount sh -c 'mount -t tmpfs none /mnt; mkdir /mnt/u /mnt/w; \
            mount -t overlay -o lowerdir=/etc,upperdir=/mnt/u,workdir=/mnt/w none /etc; \
            cp -r ~/out/{host} /etc/{folder}; TEAM=planted-secret {host} $TURN </dev/null'"
        );
        // Codex cannot keep a user's own profile, so both sides are told.
        if host == CODEX {
            ran.says("no longer applies");
            user.sh("sandtrial check codex --managed ~/out/codex").says("chooses another profile");
            user.write("~/notes/a", "");
        }
        let said = with_model(&user, host, "cat ~/notes/a; echo $TEAM it-$((1+1))", &line);
        assert!(!said.says("it-2").stdout.contains("planted-secret"), "{}\n{said}", ran.exits(0));
    }
}
