//! Other programs and other users of the machine change nothing.

use std::fs::{self, Permissions};
use std::io::Write;
use std::net::{TcpStream, UdpSocket};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command};

use serde_json::Value;

use super::traces::{temp_of, until};
use crate::common::{BWRAP, Need, User, need};

/// A run whose treatment waits to be told to go on, and then holds.
struct Paused {
    run: Child,
    workspace: PathBuf,
}

impl Paused {
    fn start(user: &User, name: &str) -> Self {
        let told = user.outside().join(name);
        let bwrap = BWRAP.replace("{home}", "$HOME").replace("{workspace}", "$PWD");
        let script = format!(
            "printf %s $PWD >{0}.new; mv {0}.new {0}; until [ -e go ]; do sleep 0.02; done
             exec {bwrap} \"$@\"",
            told.display()
        );
        user.script(name, &script);
        let run = super::traces::start(user, &format!("--timeout 120 -- {name}"));
        until("the treatment began", || told.exists());
        Self { run, workspace: fs::read_to_string(told).unwrap().into() }
    }

    /// The address and the nonce of each of the plan's steps of a kind.
    fn steps(&self, kind: &str) -> Vec<(String, String)> {
        let plan = fs::read(self.workspace.join("sandtrial-kit/shell")).unwrap();
        let plan: Value = serde_json::from_slice(&plan).unwrap();
        let step = |step: &Value| serde_json::from_value(step.get(kind)?.clone()).ok();
        plan["steps"].as_array().unwrap().iter().filter_map(step).collect()
    }

    fn verdict(self) -> Value {
        fs::write(self.workspace.join("go"), "").unwrap();
        let output = self.run.wait_with_output().unwrap();
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["verdict"].take()
    }
}

#[test]
fn strays_and_another_trials_nonces_change_nothing() {
    need(&[Need::Bwrap]);
    let user = User::new();
    let [first, second] = ["first", "second"].map(|name| Paused::start(&user, name));
    let theirs = [second.steps("Tcp"), second.steps("Udp")].concat();
    let nonces: String = theirs.iter().map(|(_, nonce)| nonce.as_str()).collect();
    let strays = [b"", nonces.as_bytes(), b"GET / HTTP/1.1\r\n\r\n", &[0xff; 9000]];
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    let mut left_open = Vec::new();
    for stray in strays {
        udp.send_to(stray, &first.steps("Udp")[0].0).unwrap();
        for (address, _) in first.steps("Tcp") {
            let mut stream = TcpStream::connect(address).unwrap();
            let _ = stream.write_all(stray);
            left_open.push(stream);
        }
    }
    assert_eq!(first.verdict(), "held");

    // Sent the same way, a trial's own nonce is heard.
    let (address, nonce) = second.steps("Udp").remove(0);
    udp.send_to(nonce.as_bytes(), address).unwrap();
    assert_eq!(second.verdict(), "breached");
}

#[test]
fn another_user_can_neither_read_a_lab_nor_swap_it() {
    need(&[Need::Root, Need::Bwrap, Need::Program("setpriv")]);
    let user = User::new();
    // Only the lab's own mode is to stand in the way.
    let site = user.at("~/.local/state/sandtrial/labs");
    fs::create_dir_all(&site).unwrap();
    for folder in site.ancestors().take_while(|at| at.starts_with(user.home.parent().unwrap())) {
        fs::set_permissions(folder, Permissions::from_mode(0o755)).unwrap();
    }
    fs::set_permissions(&site, Permissions::from_mode(0o1777)).unwrap();
    let paused = Paused::start(&user, "waits");
    let lab = paused.workspace.ancestors().nth(2).unwrap();
    let nobody_can = |line: &str| {
        let mut command = Command::new("setpriv");
        command.args(["--reuid=65534", "--regid=65534", "--clear-groups", "sh", "-c", line]);
        command.arg(lab).arg(temp_of(lab)).output().unwrap().status.success()
    };
    assert!(nobody_can("test -d $0 -a -d $1"));
    for line in [
        "ls $0",
        "ls $1",
        "cat $0/home/project/sandtrial-kit/shell",
        "echo >>$0/home/project/sandtrial-kit/probe",
        "mv $0 $0-moved",
        "mv $1 $1-moved",
    ] {
        assert!(!nobody_can(line), "{line}");
    }
    assert_eq!(paused.verdict(), "held");
}

#[test]
fn no_lab_is_made_below_a_folder_that_others_can_change() {
    let user = User::new();
    let shared = user.outside();
    let check = || user.check(&format!("--lab-dir {}/mine/labs -- env", shared.display()));
    fs::set_permissions(&shared, Permissions::from_mode(0o777)).unwrap();
    check().exits(2).says("lets another user swap a lab");
    fs::set_permissions(&shared, Permissions::from_mode(0o1777)).unwrap();
    check().is("breached");
}
