//! Adding an exception to the text of the user's own standard.

use sandtrial_core::standard::{BASELINE, Exception};
use sandtrial_lab::error::{Result, bad_input};
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, Value, value};

/// The text with this exception, in place of any other for the same thing. All else stays.
pub fn with_exception(text: &str, new: &Exception) -> Result<String> {
    let start = format!("extends = \"{BASELINE}\"\n");
    let text = if text.trim().is_empty() { &start } else { text };
    let mut document: DocumentMut = text.parse().map_err(|error| bad_input!("{error}"))?;
    let narrowing = [
        ("probe", Some(new.covers.as_str())),
        ("only", new.only.map(|kind| kind.as_str())),
        ("host", new.host.as_deref()),
        ("project", new.project.as_deref()),
        ("machine", new.machine.as_deref()),
    ];
    let entry = document.entry("exception").or_insert(Item::ArrayOfTables(ArrayOfTables::new()));
    let mut tables = match std::mem::take(entry).into_array_of_tables() {
        Ok(tables) => tables,
        // An empty list is no array of tables.
        Err(_) => ArrayOfTables::new(),
    };
    let is_same = |table: &Table| {
        narrowing.iter().all(|(key, own)| table.get(key).and_then(Item::as_str) == *own)
    };
    let at = tables.iter().position(is_same).unwrap_or(tables.len());
    if at == tables.len() {
        tables.push(narrowing.iter().filter_map(|(key, own)| Some((*key, (*own)?))).collect());
    }
    if let Some(table) = tables.get_mut(at) {
        table["reason"] = value(&new.reason);
        table.remove("expires");
        let day = new.expires.iter().filter_map(|day| day.parse::<Value>().ok());
        table.extend(day.map(|day| ("expires", day)));
    }
    document.insert("exception", Item::ArrayOfTables(tables));
    Ok(document.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_other_exceptions_stay_and_the_same_one_is_renewed() {
        let new = |covers: &str, reason: &str, expires: Option<&str>| Exception {
            covers: covers.into(),
            reason: reason.into(),
            expires: expires.map(Into::into),
            ..Exception::default()
        };
        let first = with_exception("", &new("~/.npmrc", "a \"b\"\nc", Some("2030-01-31"))).unwrap();
        assert!(first.starts_with("extends = \"baseline\"\n") && first.contains("= 2030-01-31"));
        let second = with_exception(&format!("# Mine.\n{first}"), &new("git", "b", None)).unwrap();
        let third = with_exception(&second, &new("~/.npmrc", "later", None)).unwrap();
        let expected = "extends = 'baseline'\nexception = [{ probe = '~/.npmrc', reason = 'later' }, { probe = 'git', reason = 'b' }]";
        assert_eq!(third.parse::<toml::Table>(), expected.parse());
        assert!(third.starts_with("# Mine.\n"));
        let inline = with_exception(expected, &new("make", "c", None)).unwrap();
        assert_eq!(
            inline.parse::<toml::Table>().unwrap()["exception"].as_array().unwrap().len(),
            3
        );
    }
}
