//! The ways in for the fuzzers of `fuzz/`. Each panics if what must hold of any input does not.

pub use sandtrial_hosts::fuzz::settings;
use sandtrial_lab::mcp;
use sandtrial_lab::model::{Protocol, Reply, chat, gemini, http, messages, responses};
use sandtrial_lab::probe::receipt::{Answer, Line, Receipts};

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
    let (noise, key) = (String::from_utf8_lossy(bytes), sandtrial_lab::token::random(16));
    assert!(!Receipts::find(&noise, &key).began);
    let line = Line::Answered(1, Answer::Failed(13)).signed(&key);
    assert_eq!(Receipts::find(&format!("{noise}{line}{noise}"), &key).of(1), [Answer::Failed(13)]);
    if let Some(answer) = Answer::parse(&noise) {
        answer.receipt();
        assert_eq!(Answer::parse(&answer.word()), Some(answer));
    }
}
