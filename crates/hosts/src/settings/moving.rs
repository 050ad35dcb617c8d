//! Moving a misplaced member to the table where the host reads it, as a change to the text.

use std::ops::Range;

use super::document::{Document, Edit, Node, Syntax, Value, edited, quoted};

/// The change that makes a member of `parent` the key at this dotted path, or with an empty path,
/// puts what it holds at the top level. There is none where that would take more than cutting and
/// pasting: the key is there already, or the member shares its statement with another.
pub(super) fn moved(document: &Document, parent: &Node, member: &Node, to: &str) -> Option<Edit> {
    let edits = match (document.syntax, to) {
        (Syntax::Json, "") => unwrapped(document, member)?,
        (Syntax::Json, _) => in_json(document, parent, member, to)?,
        (Syntax::Toml, _) => in_toml(document, member, to)?,
    };
    // One edit, so that no other repair can be applied to half of it.
    let start = edits.iter().map(|(span, _)| span.start).min()?;
    let end = edits.iter().map(|(span, _)| span.end).max()?;
    let within = |(span, text): Edit| (span.start - start..span.end - start, text);
    Some((start..end, edited(&document.text[start..end], edits.into_iter().map(within).collect())))
}

fn name(node: &Node) -> &str {
    node.key.as_ref().map_or("", |(name, _)| name)
}

fn members<'a>(document: &'a Document, table: &'a Node) -> impl Iterator<Item = &'a Node> {
    table.children.iter().map(|child| &document.nodes[*child])
}

/// A member's key and value.
fn whole(member: &Node) -> Option<Range<usize>> {
    Some(member.key.as_ref()?.1.start..member.span.end)
}

/// The deepest table that exists on the way to a key, and the names that are missing below it.
fn reach<'a>(document: &'a Document, key: &'a str) -> Option<(&'a Node, Vec<&'a str>)> {
    let (mut table, mut names) = (document.nodes.first()?, key.split('.').peekable());
    while let Some(next) =
        members(document, table).filter(|m| Some(&name(m)) == names.peek()).last()
    {
        names.next().filter(|_| next.value == Value::Table)?;
        table = next;
    }
    Some((table, names.collect::<Vec<_>>())).filter(|(_, missing)| !missing.is_empty())
}

fn unwrapped(document: &Document, wrapper: &Node) -> Option<Vec<Edit>> {
    let top = document.nodes.first()?;
    let clashes = |inner: &Node| members(document, top).any(|outer| name(outer) == name(inner));
    if wrapper.value != Value::Table || members(document, wrapper).any(clashes) {
        return None;
    }
    let first = whole(members(document, wrapper).next()?)?;
    let held = first.start..members(document, wrapper).last()?.span.end;
    Some(vec![(whole(wrapper)?, document.text[held].to_owned())])
}

fn in_json(document: &Document, parent: &Node, member: &Node, to: &str) -> Option<Vec<Edit>> {
    let (text, own) = (&document.text, whole(member)?);
    let (table, missing) = reach(document, to).filter(|(at, _)| !own.contains(&at.span.start))?;
    let nest = |inner: String, name: &&str| format!("{}: {{ {inner} }}", quoted(name));
    let (last, above) = missing.split_last()?;
    let new = format!("{}: {}", quoted(last), &text[member.span.clone()]);
    let new = above.iter().rev().fold(new, nest);
    if std::ptr::eq(table, parent) {
        return Some(vec![(own, new)]);
    }
    // It goes with the comma on one side of it.
    let before = members(document, parent).filter(|other| other.span.end <= own.start).last();
    let after = members(document, parent).filter_map(whole).find(|other| other.start >= own.end);
    let cut = match (before, after) {
        (_, Some(after)) => own.start..after.start,
        (Some(before), None) => before.span.end..own.end,
        (None, None) => own,
    };
    Some(vec![(cut, String::new()), document.insertion(table, &new)?])
}

fn in_toml(document: &Document, member: &Node, to: &str) -> Option<Vec<Edit>> {
    let (text, own) = (&document.text, whole(member)?);
    let line_start = text[..own.start].rfind('\n').map_or(document.mark(), |at| at + 1);
    let past_line = |from: usize| text[from..].find('\n').map_or(text.len(), |at| from + at + 1);
    if member.value == Value::Table || !text[line_start..own.start].trim().is_empty() {
        return None;
    }
    let (table, missing) = reach(document, to)?;
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let statement = format!("{} = {}{newline}", missing.last()?, &text[member.span.clone()]);
    let (at, header) = match to.rsplit_once('.') {
        None => (document.mark(), String::new()),
        Some((path, _)) if missing.len() > 1 => (text.len(), format!("{newline}[{path}]{newline}")),
        Some(_) if text[table.span.clone()].starts_with('[') => {
            (past_line(table.span.end), String::new())
        }
        Some(_) => return None,
    };
    let cut = line_start..past_line(own.end);
    let ends_open = at == text.len() && cut.end < at && !text.ends_with('\n');
    let new = format!("{}{header}{statement}", if ends_open { newline } else { "" });
    Some(vec![(cut, String::new()), (at..at, new)])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Moves the last member called `x`.
    fn after_moving(text: &str, syntax: Syntax, to: &str) -> Option<String> {
        let document = Document::parse(text.to_owned(), syntax).unwrap();
        let index = document.nodes.iter().rposition(|node| name(node) == "x").unwrap();
        let parent = document.nodes.iter().find(|node| node.children.contains(&index)).unwrap();
        let new = edited(text, vec![moved(&document, parent, &document.nodes[index], to)?]);
        assert!(Document::parse(new.clone(), syntax).unwrap().faults.is_empty(), "{new}");
        Some(new)
    }

    #[test]
    fn a_json_member_moves_with_its_comma() {
        let cases = [
            (r#"{"p":{"x":1}}"#, "x", Some(r#"{"x": 1,"p":{}}"#)),
            (r#"{"p":{"a":0,"x":[1]}}"#, "y", Some(r#"{"y": [1],"p":{"a":0}}"#)),
            (r#"{"x":1,"s":{}}"#, "s.x", Some(r#"{"s":{"x": 1}}"#)),
            (r#"{"s":{"a":0},"x":1}"#, "s.f.x", Some(r#"{"s":{"f": { "x": 1 },"a":0}}"#)),
            (r#"{"a":0,"x":1}"#, "s.x", Some(r#"{"a":0,"s": { "x": 1 }}"#)),
            (r#"{"x":{"a":0,"b":1},"c":2}"#, "", Some(r#"{"a":0,"b":1,"c":2}"#)),
            (r#"{"x":{"a":0},"a":2}"#, "", None),
            (r#"{"x":1,"s":{"y":2}}"#, "s.y", None),
            (r#"{"x":1,"s":true}"#, "s.y", None),
            (r#"{"x":{"a":0}}"#, "x.y", None),
        ];
        for (text, to, expected) in cases {
            assert_eq!(after_moving(text, Syntax::Json, to).as_deref(), expected, "{text}");
        }
    }

    #[test]
    fn a_toml_statement_moves_under_its_header() {
        let cases = [
            ("x = 1\na = 0", "t.x", Some("a = 0\n\n[t]\nx = 1\n")),
            ("x = [\r\n1]\r\n[t]\r\na = 0\r\n", "t.y", Some("[t]\r\ny = [\r\n1]\r\na = 0\r\n")),
            ("x = 1\n[t]", "t.x", Some("[t]\nx = 1\n")),
            ("\u{feff}[t]\n  x = 1\n", "x", Some("\u{feff}x = 1\n[t]\n")),
            ("x = 1\nt = { a = 0 }\n", "t.x", None),
            ("u.x = 1\n", "t.x", None),
            ("x = 1\n[t]\ny = 2\n", "t.y", None),
            ("[x]\na = 0\n", "t.x", None),
        ];
        for (text, to, expected) in cases {
            assert_eq!(after_moving(text, Syntax::Toml, to).as_deref(), expected, "{text}");
        }
    }
}
