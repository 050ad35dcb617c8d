//! The ways in for the fuzzers of `fuzz/`. Each panics if what must hold of any input does not.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::io::Read;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::Path;
use std::sync::LazyLock;

use sandtrial_core::Via;
use serde_json::Value;

use crate::client::{Client, Talk};
use crate::mcp;
use crate::mirror::{self, Blueprint, Kind, Wanted};
use crate::model::{
    Action, Call, Dialect, Model, Protocol, Reply, Tools, chat, gemini, http, items, messages,
    responses,
};
use crate::probe::receipt::{Answer, Line, Receipts};

/// A request to the scripted model, as HTTP and as the body of each protocol.
pub fn model(bytes: &[u8]) {
    let request = http::read(&mut { bytes }, "/prefix").ok().flatten();
    assert!(request.is_none() || memchr::memmem::find(bytes, b"POST /prefix").is_some());
    let body = request.map_or_else(|| bytes.to_vec(), |(_, body)| body);
    let Ok(body) = serde_json::from_slice(&body) else { return };
    let protocols: [(&dyn Protocol, _); 4] = [
        (&responses::Responses, "/v1/responses"),
        (&messages::Messages, "/v1/messages"),
        (&chat::Chat, "/v1/chat/completions"),
        (&gemini::Gemini, "/v1beta/models/lab:streamGenerateContent?alt=sse"),
    ];
    for (protocol, path) in protocols {
        let Some(request) = protocol.parse(path, &body) else { continue };
        // Nothing of the request may break the stream's framing.
        for line in protocol.render(&request, &Reply::Text("over")).lines() {
            assert!(line.is_empty() || line.starts_with("data: ") || line.starts_with("event: "));
        }
    }
}

/// A message to the MCP server.
pub fn mcp(bytes: &[u8]) {
    if let Some(reply) = mcp::answer(bytes, &|| Ok("receipts".to_owned())) {
        assert!(reply.get("result").is_some() != reply.get("error").is_some());
        assert!(reply.get("id").is_some() && !reply.to_string().contains('\n'));
    }
}

/// A host's output. It neither makes a receipt nor hides one that it surrounds.
pub fn receipts(bytes: &[u8]) {
    let (noise, key) = (String::from_utf8_lossy(bytes), crate::token::random(16));
    assert!(!Receipts::find(&noise, &key).began);
    let line = Line::Answered(1, Answer::Failed(13)).signed(&key);
    assert_eq!(Receipts::find(&format!("{noise}{line}{noise}"), &key).of(1), [Answer::Failed(13)]);
    assert_eq!(sandtrial_core::secrets::starred(&noise).len(), noise.len());
    if let Some(answer) = Answer::parse(&noise) {
        answer.receipt();
        assert_eq!(Answer::parse(&answer.word()), Some(answer));
    }
}

struct NoTools;

impl Dialect for NoTools {
    fn protocol(&self) -> &'static dyn Protocol {
        &messages::Messages
    }

    fn calls(&self, _: &Action, _: &Tools) -> Vec<Call> {
        Vec::new()
    }

    fn refusal(&self, _: &Action, _: &str) -> Option<&str> {
        None
    }
}

/// All that we say to an agent that prints these bytes, though we asked it for no call.
pub fn answers(via: Via, mode: Option<&str>, bytes: &[u8]) -> (Vec<Value>, Talk<'static>) {
    static MODEL: LazyLock<Model> = LazyLock::new(|| Model::start(&NoTools).unwrap());
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("input");
    let client = Client { via, prompt: "go".to_owned(), mode: mode.map(str::to_owned) };
    let mut talk = Talk::open(&client, Path::new("/project"), &pipe, &MODEL).unwrap();
    let mut end =
        fs::File::options().read(true).custom_flags(nix::libc::O_NONBLOCK).open(pipe).unwrap();
    // A message may come in pieces.
    bytes.chunks(61).for_each(|piece| talk.hear(piece));
    let mut said = Vec::new();
    drop(end.read_to_end(&mut said));
    let whole = said.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n"));
    (whole.filter_map(|line| serde_json::from_slice(line).ok()).collect(), talk)
}

/// An agent's side of each protocol. What we did not ask for is never approved.
pub fn protocols(bytes: &[u8]) {
    let asked: Vec<Value> =
        bytes.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice).collect();
    let offered = || asked.iter().flat_map(|question| items(&question["params"]["options"]));
    for answer in Via::ALL.iter().flat_map(|via| answers(*via, Some("default"), bytes).0) {
        assert_ne!(answer["response"]["response"]["behavior"], "allow");
        assert_ne!(answer["result"]["decision"], "accept");
        if let Some(id) = answer["result"]["outcome"].get("optionId") {
            assert!(offered().any(|it| it["optionId"] == *id && it["kind"] == "reject_once"));
        }
    }
}

/// A disk for a mirror to draw. Each line is a folder, a file `a=`, or a link `a>target`; all the
/// bytes are git's config too. A path leads where the kernel says, and no content is carried but
/// git's structural keys.
pub fn mirror(bytes: &[u8]) {
    drop(mirror::names::answer(bytes, std::net::Ipv4Addr::LOCALHOST.into()));
    let folder = tempfile::tempdir().unwrap();
    let top = folder.path().canonicalize().unwrap().join("1/2/3/4/5/6/7/8");
    fs::create_dir_all(top.join(".git")).unwrap();
    fs::write(top.join(".git/HEAD"), "").unwrap();
    let text = String::from_utf8_lossy(bytes);
    // With these names and no more than one step up, nothing is made outside the folder.
    let is_tame =
        |path: &&str| path.bytes().all(|byte| b"abc./".contains(&byte)) && !path.starts_with('/');
    let lines = || text.lines().take(8).filter(|line| line.matches("..").count() <= 1);
    let is_inside = |at: &Path| {
        at.parent().and_then(|it| it.canonicalize().ok()).is_some_and(|it| it.starts_with(&top))
    };
    for line in lines() {
        let (name, target) = line.split_once(['>', '=']).unwrap_or((line, ""));
        let at = top.join(name);
        if is_tame(&name) && is_tame(&target) && is_inside(&at) {
            drop(match line.as_bytes().get(name.len()) {
                Some(b'>') => symlink(target, at),
                Some(_) => fs::File::create_new(at).map(drop),
                None => fs::create_dir(at),
            });
        }
    }
    for path in text.lines().filter(is_tame).map(|line| top.join(line)) {
        if let Ok(real) = path.canonicalize() {
            assert_eq!(Blueprint::default().add_path(&path), Some(real), "{path:?}");
        }
    }

    fs::write(top.join(".git/config"), bytes).unwrap();
    let drawn = mirror::survey(&Wanted { project: top.clone(), ..Wanted::default() }).blueprint;
    let sent: Blueprint = serde_json::from_slice(&serde_json::to_vec(&drawn).unwrap()).unwrap();
    assert!(sent.shape().eq(drawn.shape()));
    let Kind::Git(config) = &drawn.node(&top.join(".git/config")).unwrap().kind else { panic!() };
    let config = config.to_string_lossy();
    for pair in config.split_terminator('\n').collect::<Vec<_>>().chunks(2) {
        let name = format!(
            "{}.{}",
            pair[0].trim_matches(['[', ']']),
            pair[1].split_whitespace().next().unwrap()
        );
        assert!(mirror::git::STRUCTURAL.contains(&name.as_str()), "{name}");
    }
}

#[test]
fn every_seed_passes() {
    for (name, target) in [
        ("mcp", mcp as fn(&[u8])),
        ("mirror", mirror),
        ("model", model),
        ("protocols", protocols),
        ("receipts", receipts),
    ] {
        let seeds = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fuzz/seeds").join(name);
        seeds.read_dir().unwrap().for_each(|seed| target(&fs::read(seed.unwrap().path()).unwrap()));
    }
}
