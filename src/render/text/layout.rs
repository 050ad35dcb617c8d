//! Paragraphs, tables and pointers into files. Each cleans the text that it is given.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use sandtrial_core::evidence::Location;
use textwrap::core::display_width;

use crate::render::line;

const WIDTH: usize = 100;
pub const BOLD: Style = Style::new().bold();

/// The colour of text that begins with an outcome or a verdict.
pub fn style_of(text: &str) -> Style {
    match text.split([' ', ',']).next().unwrap_or_default().to_lowercase().as_str() {
        "held" | "allowed" => AnsiColor::Green.on_default(),
        "breached" | "exposed" => AnsiColor::Red.on_default().bold(),
        "open" | "overblocked" => AnsiColor::Yellow.on_default(),
        "inconclusive" | "skipped" => AnsiColor::Magenta.on_default(),
        _ => Style::new(),
    }
}

pub fn wrap(indent: usize, text: &str) -> String {
    let (first, rest) = (" ".repeat(indent), " ".repeat(indent + 2));
    let options = textwrap::Options::new(WIDTH)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&line(text), options.initial_indent(&first).subsequent_indent(&rest))
}

/// A label, and a paragraph that hangs beside it.
pub fn labelled(out: &mut dyn Write, label: &str, text: &str) -> io::Result<()> {
    const HANG: usize = 14;
    let wrapped = wrap(HANG, text).replace(&" ".repeat(HANG + 2), &" ".repeat(HANG));
    writeln!(out, "  {BOLD}{label}{BOLD:#}{}", wrapped.get(label.len() + 2..).unwrap_or_default())
}

/// Like `writeln!`, but as a cleaned, wrapped and indented paragraph.
macro_rules! say {
    ($out:expr, $indent:expr, $($text:tt)+) => {
        writeln!($out, "{}", $crate::render::text::wrap($indent, &format!($($text)+)))
    };
}
pub(crate) use say;

/// Text whose own line breaks matter, set off so that it cannot pass for ours.
pub fn quote(
    out: &mut dyn Write,
    indent: usize,
    mut rows: impl Iterator<Item = impl AsRef<str>>,
) -> io::Result<()> {
    rows.try_for_each(|row| writeln!(out, "{:indent$}| {}", "", line(row.as_ref())))
}

/// How many rows a table goes without, if any.
pub fn left_out(out: &mut dyn Write, rows: usize) -> io::Result<()> {
    if rows == 0 { Ok(()) } else { writeln!(out, "  and {rows} more; --format json has them all") }
}

/// Aligned columns, indented by two. With no heads there is no head row.
pub fn table(
    out: &mut dyn Write,
    heads: &[&str],
    rows: impl Iterator<Item = impl IntoIterator<Item = impl AsRef<str>>>,
) -> io::Result<()> {
    let head = (!heads.is_empty()).then(|| heads.iter().map(ToString::to_string).collect());
    let rows: Vec<Vec<String>> = head
        .into_iter()
        .chain(rows.map(|row| row.into_iter().map(|cell| line(cell.as_ref())).collect()))
        .collect();
    let width = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.get(column));
        cells.map(|cell| display_width(cell)).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    for (number, row) in rows.iter().enumerate() {
        let mut gap = 2;
        for (cell, width) in row.iter().zip(&widths) {
            let style = if number == 0 && !heads.is_empty() { BOLD } else { style_of(cell) };
            if !cell.is_empty() {
                write!(out, "{:gap$}{style}{cell}{style:#}", "")?;
                gap = 0;
            }
            gap += width - display_width(cell) + 2;
        }
        writeln!(out)?;
    }
    Ok(())
}

/// Points at a place in a file, as a compiler would.
pub fn point(out: &mut dyn Write, indent: usize, at: &Location) -> io::Result<()> {
    let number = at.line.to_string();
    let gutter = indent + number.len();
    let part = |skip: u32, take: u32| {
        line(&at.excerpt.chars().skip(skip as usize).take(take as usize).collect::<String>())
    };
    let (before, marked) =
        (display_width(&part(0, at.offset)), display_width(&part(at.offset, at.length)));
    writeln!(out, "{:gutter$}--> {}:{}:{}", "", line(&at.file), at.line, at.column)?;
    writeln!(out, "{:indent$}{number} | {}", "", line(&at.excerpt))?;
    writeln!(out, "{:gutter$} | {:before$}{}", "", "", "^".repeat(marked.max(1)))
}
