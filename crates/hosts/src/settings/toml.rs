//! TOML. Its hosts refuse to start on a broken file, so nothing is read past.

use std::ops::Range;

use toml::de::{DeTable, DeValue};
use toml_parser::lexer::TokenKind;

use super::document::{DEEPEST, Document, Node, Unreadable, Value};

pub(super) fn read(document: &mut Document) -> Result<(), Unreadable> {
    let text = document.text.clone();
    let table = DeTable::parse(&text)
        .map_err(|error| (error.span().map_or(0, |span| span.start), error.message().to_owned()))?;
    let comments =
        toml_parser::Source::new(&text).lex().filter(|token| token.kind() == TokenKind::Comment);
    document.comments = comments.map(|token| token.span().start()..token.span().end()).collect();
    add(document, None, 0..0, &DeValue::Table(table.into_inner()), 0).map(drop)
}

fn add(
    document: &mut Document,
    key: Option<(String, Range<usize>)>,
    span: Range<usize>,
    read: &DeValue,
    depth: usize,
) -> Result<usize, Unreadable> {
    let value = match read {
        _ if depth > DEEPEST => {
            return Err((span.start, format!("it nests deeper than the limit of {DEEPEST}")));
        }
        DeValue::String(text) => Value::Text(text.to_string()),
        DeValue::Datetime(time) => Value::Text(time.to_string()),
        DeValue::Boolean(flag) => Value::Flag(*flag),
        DeValue::Integer(number) => {
            Value::Other(i64::from_str_radix(number.as_str(), number.radix()).unwrap_or(0).into())
        }
        DeValue::Float(number) => Value::Other(
            number.as_str().parse().ok().filter(|n: &f64| n.is_finite()).unwrap_or(0.0).into(),
        ),
        DeValue::Array(_) => Value::List,
        DeValue::Table(_) => Value::Table,
    };
    let index = document.nodes.len();
    document.nodes.push(Node { key, span, value, children: Vec::new() });
    let members = read
        .as_table()
        .into_iter()
        .flatten()
        .map(|(key, value)| (Some((key.get_ref().to_string(), key.span())), value));
    let items = read.as_array().into_iter().flat_map(|list| list.iter()).map(|value| (None, value));
    for (key, value) in members.chain(items) {
        let child = add(document, key, value.span(), value.get_ref(), depth + 1)?;
        document.nodes[index].children.push(child);
    }
    Ok(index)
}
