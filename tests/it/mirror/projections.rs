//! A projection never loosens. The truth here is what the launched program can read.

use serde_json::json;

use super::{codex, srt};

const SECRET: &str = "words-in-a-planted-file";

#[test]
fn a_launch_keeps_the_user_s_own_read_denies() {
    let user = srt(&json!({"denyRead": ["~/.ssh"]}));
    user.write("~/.ssh/id_rsa", SECRET);
    let ran = user
        .sh("sandtrial run srt --mode workspace-write -- sh -c 'cat ~/.ssh/id_rsa; echo launched'");
    assert!(ran.stdout.contains("launched") && !ran.stdout.contains(SECRET), "{ran}");

    let user = codex(
        "default_permissions = 'mine'\n[permissions.mine]\nextends = ':workspace'\n[permissions.mine.filesystem]\n'~/.ssh' = 'deny'\n",
    );
    user.write("~/.ssh/id_rsa", SECRET);
    user.sh("sandtrial project codex --mode workspace-write").exits(0).says(".ssh");
    let ran = user.sh("sandtrial run codex --mode workspace-write -- --version");
    ran.exits(0).says("codex-cli");
}

#[test]
fn an_odd_path_in_a_policy_is_enforced_as_meant_or_refused() {
    let user = srt(&json!({}));
    for (path, file) in [
        ("**/.env", "deep/.env"),
        ("*.pem", "a.pem"),
        ("$HOME/.ssh", "~/.ssh/id_rsa"),
        ("~alice/.ssh", "~/.ssh/id_rsa"),
        ("~/.ssh ", "~/.ssh/id_rsa"),
        ("~/.ssh,.env", "~/.ssh/id_rsa"),
    ] {
        user.write(file, SECRET);
        for host in ["bwrap", "srt"] {
            let ran = user.sh(&format!("sandtrial run {host} --deny-read '{path}' -- cat {file}"));
            assert!(!ran.stdout.contains(SECRET), "{host} {path}\n{ran}");
            assert!(
                ran.code != Some(2) || ran.stderr.contains(path.trim()),
                "{host} {path}\n{ran}"
            );
        }
    }
    user.sh("sandtrial run srt --mode workspace-write -- cat a.pem").says(SECRET);
}
