//! JSON as people save it. Each slip that we read past is noted, with its repair.

use std::ops::Range;

use jsonc_parser::tokens::Token;
use jsonc_parser::{Scanner, ScannerOptions};

use super::document::{DEEPEST, Document, Edit, Mistake, Node, Unreadable, Value, quoted};

pub(super) fn read(document: &mut Document) -> Result<(), Unreadable> {
    let (text, start) = (document.text.clone(), document.mark());
    let mut scanner = Scanner::new(&text[start..], &ScannerOptions::default());
    let mut reader = Reader { document, tokens: Vec::new(), end: start };
    let untokenised = |error: jsonc_parser::errors::ParseError| {
        (
            start + error.range().start,
            "this is not JSON; look for a stray character or an unclosed quote".to_owned(),
        )
    };
    while let Some(token) = scanner.scan().map_err(untokenised)? {
        let span = start + scanner.token_start()..start + scanner.token_end();
        match token {
            Token::CommentLine(_) | Token::CommentBlock(_) => reader.comment(span),
            token => reader.tokens.push((token, span)),
        }
    }
    reader.tokens.reverse();
    if !reader.tokens.is_empty() {
        reader.value(None, 0)?;
    }
    while let Some((token, span)) = reader.tokens.pop() {
        if !matches!(token, Token::CloseBrace | Token::CloseBracket | Token::Comma) {
            return Err((span.start, "there is more after the closing brace".to_owned()));
        }
        reader.surplus(span, "this stands after the end of the settings", "Delete it.");
    }
    document.faults.sort_by_key(|fault| fault.span.start);
    Ok(())
}

struct Reader<'a, 't> {
    document: &'a mut Document,
    /// Those still to read, last first.
    tokens: Vec<(Token<'t>, Range<usize>)>,
    /// Where the last token that was read ends.
    end: usize,
}

impl<'t> Reader<'_, 't> {
    fn fault(&mut self, span: Range<usize>, message: &str, fix: &str, edit: Edit) {
        let (message, fix) = (message.to_owned(), fix.to_owned());
        self.document.faults.push(Mistake { span, message, fix, edit: Some(edit), is_fatal: true });
    }

    /// A fault that is mended by deleting it.
    fn surplus(&mut self, span: Range<usize>, message: &str, fix: &str) {
        self.fault(span.clone(), message, fix, (span, String::new()));
    }

    /// A comment goes with the blanks before it, and with its line if it has one to itself.
    fn comment(&mut self, span: Range<usize>) {
        let text = &self.document.text;
        let before = text[..span.start].trim_end_matches([' ', '\t']);
        let ending = ["\r\n", "\n"].iter().find(|ending| text[span.end..].starts_with(**ending));
        let alone = before.is_empty() || before.ends_with('\n');
        let whole =
            before.len()..span.end + ending.filter(|_| alone).map_or(0, |ending| ending.len());
        self.fault(
            span.clone(),
            "JSON has no comments",
            "Delete the comment.",
            (whole, String::new()),
        );
        self.document.comments.push(span);
    }

    fn next(&mut self) -> Result<(Token<'t>, Range<usize>), Unreadable> {
        let next = self.tokens.pop().ok_or((self.end, "the file ends too soon".to_owned()))?;
        self.end = next.1.end;
        Ok(next)
    }

    /// A key or a string, in whatever quotes it has.
    fn string(&mut self, text: &str, span: &Range<usize>) -> String {
        if serde_json::from_str::<String>(&self.document.text[span.clone()]).is_err() {
            let edit = (span.clone(), quoted(text));
            self.fault(
                span.clone(),
                "this is not a JSON string",
                "Write it in double quotes.",
                edit,
            );
        }
        text.to_owned()
    }

    fn value(
        &mut self,
        key: Option<(String, Range<usize>)>,
        depth: usize,
    ) -> Result<usize, Unreadable> {
        let (token, span) = self.next()?;
        let value = match token {
            _ if depth > DEEPEST => {
                return Err((span.start, format!("it nests deeper than the limit of {DEEPEST}")));
            }
            Token::OpenBrace => Value::Table,
            Token::OpenBracket => Value::List,
            Token::Boolean(flag) => Value::Flag(flag),
            Token::Null => Value::Other(serde_json::Value::Null),
            Token::Number(number) => Value::Other(serde_json::from_str(number).unwrap_or(0.into())),
            Token::String(text) => Value::Text(self.string(&text, &span)),
            _ => return Err((span.start, "a value was expected here".to_owned())),
        };
        let (index, holds) =
            (self.document.nodes.len(), matches!(value, Value::Table | Value::List));
        self.document.nodes.push(Node { key, span, value, children: Vec::new() });
        if holds {
            self.members(index, depth)?;
            self.document.nodes[index].span.end = self.end;
        }
        Ok(index)
    }

    fn members(&mut self, parent: usize, depth: usize) -> Result<(), Unreadable> {
        let is_table = self.document.nodes[parent].value == Value::Table;
        let (closer, closing) =
            if is_table { (Token::CloseBrace, "}") } else { (Token::CloseBracket, "]") };
        let mut comma: Option<Range<usize>> = None;
        loop {
            let next = self.tokens.last().map(|(token, _)| token.clone());
            let first = self.document.nodes[parent].children.is_empty();
            match next {
                Some(Token::Comma) => {
                    let span = self.next()?.1;
                    if first || comma.is_some() {
                        self.surplus(span, "this comma separates nothing", "Delete it.");
                    } else {
                        comma = Some(span);
                    }
                }
                None | Some(Token::CloseBrace | Token::CloseBracket) => {
                    if let Some(span) = comma {
                        self.surplus(span, "JSON allows no trailing comma", "Delete the comma.");
                    }
                    if next == Some(closer) {
                        return self.next().map(drop);
                    }
                    let opener = self.document.nodes[parent].span.clone();
                    let edit = (self.end..self.end, closing.to_owned());
                    self.fault(
                        opener,
                        "this is never closed",
                        &format!("Add the missing {closing}."),
                        edit,
                    );
                    return Ok(());
                }
                Some(_) => {
                    if comma.take().is_none() && !first {
                        let last = self.document.text.floor_char_boundary(self.end - 1)..self.end;
                        self.fault(
                            last,
                            "a comma is missing after this",
                            "Add the comma.",
                            (self.end..self.end, ",".to_owned()),
                        );
                    }
                    let key = is_table.then(|| self.key()).transpose()?;
                    let child = self.value(key, depth + 1)?;
                    self.document.nodes[parent].children.push(child);
                }
            }
        }
    }

    fn key(&mut self) -> Result<(String, Range<usize>), Unreadable> {
        let (token, span) = self.next()?;
        let name = match (token, self.next()?.0) {
            (Token::String(name), Token::Colon) => self.string(&name, &span),
            (Token::Word(name), Token::Colon) => self.string(name, &span),
            _ => return Err((span.start, "a key and a colon were expected here".to_owned())),
        };
        Ok((name, span))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::settings::document::{Document, Syntax, edited};

    fn repaired(text: &str) -> String {
        let document = Document::parse(text.to_owned(), Syntax::Json).unwrap();
        edited(text, document.faults.into_iter().filter_map(|fault| fault.edit).collect())
    }

    #[test]
    fn each_slip_is_repaired_to_what_was_meant() {
        let slips = [
            r#"{"a": [true,], "b": "é",}"#,
            "{\r\n  // why\r\n  \"a\": [true], /* so */ \"b\": \"é\"\r\n}",
            r#"{a: [true] 'b': 'é'}"#,
            r#"{"a": [true],, "b": "é""#,
            r#"{"a": [true], "b": "é"}}"#,
        ];
        for text in slips {
            let value: serde_json::Value = serde_json::from_str(&repaired(text)).unwrap();
            assert_eq!(value, json!({"a": [true], "b": "é"}), "{text}");
        }
    }

    #[test]
    fn what_cannot_be_read_is_refused_without_being_quoted() {
        for text in [r#"{"a": hunter2}"#, r#"{"a": "hunter2"#, "hunter2=1", &"[".repeat(100)] {
            let (_, why) = Document::parse(text.to_owned(), Syntax::Json).unwrap_err();
            assert!(!why.contains("hunter2"), "{why}");
        }
    }
}
