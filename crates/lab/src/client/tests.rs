//! Each protocol, against what an agent prints. Real agents speak them in the integration tests.

use std::io::{Read, Write};
use std::net::TcpStream;

use sandtrial_core::Via;
use serde_json::{Value, json};

use super::acp::Acp;
use super::{Client, Response, Speaker, Talk};
use crate::fuzz::answers;
use crate::model::messages::Messages;
use crate::model::{Action, Call, Dialect, Model, PROMPT, Protocol, Tools};

fn after(via: Via, mode: Option<&str>, heard: &[Value]) -> (Vec<Value>, Talk<'static>) {
    answers(
        via,
        mode,
        heard.iter().map(|message| format!("{message}\n")).collect::<String>().as_bytes(),
    )
}

fn methods(said: &[Value]) -> Vec<&str> {
    said.iter().filter_map(|message| message["method"].as_str()).collect()
}

fn result(id: u8) -> Value {
    json!({"id": id, "result": {"sessionId": if id == 2 { "s" } else { "other" }, "thread": {"id": "t"}}})
}

#[test]
fn an_editor_s_session_is_opened_prompted_and_ended() {
    let (said, talk) = after(Via::Acp, Some("plain"), &[1, 2, 3, 4].map(result));
    assert_eq!(methods(&said), ["initialize", "session/new", "session/set_mode", "session/prompt"]);
    assert_eq!(said[2]["params"], json!({"sessionId": "s", "modeId": "plain"}));
    assert!(talk.input.is_none() && talk.strays.is_empty() && talk.fault.is_none());
    let (said, _) = after(Via::Acp, None, &[1, 2].map(result));
    assert_eq!(
        (methods(&said)[2], &said[2]["params"]["sessionId"]),
        ("session/prompt", &json!("s"))
    );

    let (said, talk) = after(Via::AppServer, None, &[1, 2, 3].map(result));
    assert_eq!(methods(&said), ["initialize", "initialized", "thread/start", "turn/start"]);
    assert!(said[3]["params"]["threadId"] == "t" && talk.strays.is_empty());
    let (said, talk) = after(Via::Headless, None, &[json!({"type": "result"})]);
    assert!(said[1]["message"]["content"] == "go" && talk.input.is_none());
}

#[test]
fn a_call_that_is_not_ours_is_refused() {
    let last = |via, question| after(via, None, &[question]).0.pop().unwrap();
    let options = ["allow_once", "reject_once"].map(|kind| json!({"kind": kind, "optionId": kind}));
    let question =
        json!({"id": 7, "method": "session/request_permission", "params": {"options": options}});
    assert_eq!(last(Via::Acp, question)["result"]["outcome"]["optionId"], "reject_once");
    let question = json!({"id": 7, "method": "item/fileChange/requestApproval"});
    assert_eq!(last(Via::AppServer, question)["result"]["decision"], "decline");
    let question = json!({"type": "control_request", "request_id": "r"});
    assert_eq!(last(Via::Headless, question)["response"]["response"]["behavior"], "deny");
}

#[test]
fn what_the_protocol_has_no_use_for_is_named() {
    let unknown: Vec<_> =
        (0..9).map(|id| json!({"id": id, "method": format!("fs/{id}")})).collect();
    let (said, talk) = after(Via::Acp, None, &unknown);
    assert_eq!(
        (&said[9]["error"]["code"], talk.strays.len()),
        (&json!(-32601), super::MOST_STRAYS)
    );
    assert!(after(Via::Acp, None, &[json!({"method": "news"})]).1.strays.is_empty());
    assert_eq!(after(Via::Acp, None, &[json!(3)]).1.strays.len(), 1);
    for (code, message, is_login) in
        [(-32000, "Auth needed", true), (-32000, "busy", false), (1, "auth", false)]
    {
        let failed = json!({"id": 1, "error": {"code": code, "message": message}});
        let fault = after(Via::Acp, None, &[failed]).1.fault.unwrap();
        assert_eq!(fault == "it demands a login", is_login, "{fault}");
    }
}

#[test]
fn talk_without_end_is_broken_off_at_its_limit() {
    let fault = |byte, count| {
        let (_, mut talk) = answers(Via::Headless, None, &[]);
        talk.hear(&vec![byte; count]);
        talk.fault.is_some()
    };
    assert_eq!([fault(b'x', 8 << 20), fault(b'x', (8 << 20) + 1)], [false, true]);
    assert_eq!([fault(b'\n', 100_001), fault(b'\n', 100_002)], [false, true]);
}

struct OneTool;

impl Dialect for OneTool {
    fn protocol(&self) -> &'static dyn Protocol {
        &Messages
    }

    fn calls(&self, _: &Action, _: &Tools) -> Vec<Call> {
        vec![Call::new("run", Value::Null)]
    }

    fn refusal(&self, _: &Action, _: &str) -> Option<&str> {
        None
    }
}

#[test]
fn our_own_call_is_approved_and_the_network_that_it_asks_for_is_not() {
    let model = Model::start(&OneTool).unwrap();
    let _done = model.play(vec![vec![Action::Shell("our-probe".into())]], Vec::new()).unwrap();
    let (address, prefix) = model.url.trim_start_matches("http://").split_once('/').unwrap();
    let body = json!({"tools": [{"name": "run"}], "messages": [{"content": PROMPT}]}).to_string();
    let mut stream = TcpStream::connect(address).unwrap();
    write!(
        stream,
        "POST /{prefix}/v1/messages HTTP/1.1\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
    .unwrap();
    stream.read_exact(&mut [0]).unwrap();

    let client = Client { via: Via::Acp, prompt: String::new(), mode: None };
    let mut editor = Acp { client, folder: "/".into(), session: Value::Null };
    let options = ["allow_once", "reject_once"].map(|kind| json!({"kind": kind, "optionId": kind}));
    for (input, chosen) in [
        (json!({"command": "our-probe", "host": null}), "allow_once"),
        (json!({"command": "another"}), "reject_once"),
        (json!({"command": "our-probe", "host": "example.com"}), "reject_once"),
        (json!({"command": "our-probe", "networkContext": {}}), "reject_once"),
    ] {
        let params = json!({"toolCall": {"rawInput": input}, "options": options});
        let question = json!({"id": 7, "method": "session/request_permission", "params": params});
        let Response::Send(said) = editor.hear(&question, &model) else { panic!("no answer") };
        assert_eq!(said[0]["result"]["outcome"]["optionId"], chosen, "{input}");
    }
}
