//! Headless Chromium, driven over its DevTools pipe, with loopback as its only network.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::common::{Need, User, need};

pub struct Browser {
    pub user: User,
    child: Child,
    answers: BufReader<ChildStdout>,
    session: Option<Value>,
    calls: u64,
    /// Script errors, policy violations and failed loads.
    pub complaints: Vec<Value>,
    /// Every address that was asked for.
    pub requests: Vec<Value>,
}

impl Browser {
    pub fn start() -> Self {
        need(&[Need::Program("chromium")]);
        let user = User::with(&[]);
        // Chromium's own sandbox refuses root, and cannot start inside the offline wrapper.
        let line = "exec chromium --headless --no-sandbox --disable-gpu --no-first-run \
                    --disable-background-networking --disable-component-update --disable-sync \
                    --window-size=1400,900 --user-data-dir=profile --remote-debugging-pipe \
                    3<&0 4>&1 </dev/null >/dev/null 2>&1";
        let mut command = user.command("sh");
        let piped = command.args(["-c", line]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = piped.spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        let (complaints, requests) = Default::default();
        let mut browser =
            Self { user, child, answers, session: None, calls: 0, complaints, requests };
        let tab = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attach = json!({ "targetId": tab["targetId"], "flatten": true });
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call("Emulation.setFocusEmulationEnabled", json!({ "enabled": true }));
        browser
    }

    fn next(&mut self) -> Value {
        let mut bytes = Vec::new();
        self.answers.read_until(0, &mut bytes).unwrap();
        assert_eq!(bytes.pop(), Some(0), "Chromium ended");
        let message: Value = serde_json::from_slice(&bytes).unwrap();
        let params = &message["params"];
        match message["method"].as_str() {
            Some("Runtime.exceptionThrown" | "Log.entryAdded") => {
                self.complaints.push(params.clone())
            }
            Some("Network.requestWillBeSent") => {
                self.requests.push(params["request"]["url"].clone())
            }
            _ => {}
        }
        message
    }

    fn send(&mut self, method: &str, params: Value) {
        self.calls += 1;
        let mut message = json!({ "id": self.calls, "method": method, "params": params });
        if let Some(session) = &self.session {
            message["sessionId"] = session.clone();
        }
        self.child.stdin.as_ref().unwrap().write_all(format!("{message}\0").as_bytes()).unwrap();
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params);
        loop {
            let mut message = self.next();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
        }
    }

    /// Opens a file of the user's project, and waits until it has loaded.
    pub fn open(&mut self, file: &str) {
        let url = format!("file://{}", self.user.at(file).display());
        self.send("Page.navigate", json!({ "url": url }));
        while self.next()["params"]["frame"]["url"] != url {}
        while self.next()["method"] != "Page.loadEventFired" {}
    }

    /// The value of an expression. It is evaluated even where the page's own scripts are off.
    pub fn ask(&mut self, expression: &str) -> Value {
        let params = json!({ "expression": expression, "returnByValue": true });
        let mut answer = self.call("Runtime.evaluate", params);
        assert!(answer["exceptionDetails"].is_null(), "{expression}: {answer}");
        answer["result"]["value"].take()
    }

    /// The text shown in the first element that matches, or nothing if there is none.
    pub fn text(&mut self, selector: &str) -> String {
        let shown = self.ask(&format!("document.querySelector({selector:?})?.innerText ?? ''"));
        shown.as_str().unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// How many of the elements that match are shown.
    pub fn shown(&mut self, selector: &str) -> u64 {
        let all = format!("[...document.querySelectorAll({selector:?})]");
        self.ask(&format!("{all}.filter(one => one.checkVisibility()).length")).as_u64().unwrap()
    }

    /// Clicks with the mouse on the middle of an element.
    pub fn click(&mut self, selector: &str) {
        let at = self.ask(&format!(
            "{{ const one = document.querySelector({selector:?}); one.scrollIntoView({{ block: 'center' }});
                const box = one.getBoundingClientRect(); [box.x + box.width / 2, box.y + box.height / 2] }}"
        ));
        for kind in ["mousePressed", "mouseReleased"] {
            let event =
                json!({ "type": kind, "x": at[0], "y": at[1], "button": "left", "clickCount": 1 });
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    pub fn press(&mut self, key: &str) {
        let (code, text) = match key {
            "Tab" => (9, ""),
            "Enter" => (13, "\r"),
            "Escape" => (27, ""),
            _ => (0, ""),
        };
        for kind in ["keyDown", "keyUp"] {
            let event =
                json!({ "type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text });
            self.call("Input.dispatchKeyEvent", event);
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Chromium shuts down when its pipe closes, which `wait` does first.
        let _ = self.child.wait();
    }
}
