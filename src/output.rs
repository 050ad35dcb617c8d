//! Where results go. Every destination is checked before the slow work starts.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::builder::PossibleValuesParser;
use clap::{Args, ValueEnum};
use sandtrial_core::report::Report;
use sandtrial_engine::files::{self, folder_of};

use crate::render::{self, FORMATS, Format};

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// Repeat it, with an --output for each, to write several [default: by the file's extension, or text]
    #[arg(long, value_name = "FORMAT", value_parser = PossibleValuesParser::new(FORMATS.iter().map(|format| format.name)))]
    format: Vec<String>,
    /// Write the result here; the text report then goes to stdout
    #[arg(long, value_name = "FILE")]
    output: Vec<PathBuf>,
    /// Give the text report every group, rule and note, in place of one screen for each host
    #[arg(long)]
    details: bool,
}

/// Each format to write, and its file. One of them has none, and goes to stdout.
pub struct Outputs(Vec<(&'static Format, Option<PathBuf>)>);

impl OutputArgs {
    pub fn check(self) -> Result<Outputs> {
        let named = |name: &String| FORMATS.iter().copied().find(|format| format.name == name);
        let mut formats: Vec<_> = self.format.iter().filter_map(named).collect();
        let in_order = formats.len() == self.output.len();
        let mut outputs = Vec::new();
        for file in self.output {
            writable(&file)?;
            if outputs.iter().any(|(_, other)| Some(&file) == Option::as_ref(other)) {
                bail!("--output {} is given twice", file.display());
            }
            let format = match formats.iter().position(|format| in_order || format.suits(&file)) {
                Some(position) => formats.remove(position),
                None => render::for_file(&file),
            };
            // A browser would obey the markup that other formats hold as plain text.
            if render::HTML.suits(&file) && format.name != render::HTML.name {
                let (file, name) = (file.display(), format.name);
                bail!(
                    "--output {file} would get {name}; give each --format its own --output, in order"
                );
            }
            outputs.push((format, Some(file)));
        }
        if formats.len() > 1 {
            bail!("only one format can go to stdout; give each --format an --output");
        }
        outputs.push((formats.pop().unwrap_or(render::TEXT), None));
        for (format, _) in outputs
            .iter_mut()
            .filter(|(format, _)| self.details && format.name == render::TEXT.name)
        {
            *format = render::DETAILS;
        }
        Ok(Outputs(outputs))
    }
}

impl Outputs {
    /// Whether each shows alike trials once.
    pub fn are_for_people(&self) -> bool {
        self.0.iter().all(|(format, _)| ["text", "markdown", "html"].contains(&format.name))
    }

    /// Writes every output, even if one fails, so that no result is lost.
    pub fn write(&self, report: &Report) -> Result<()> {
        let write = |(format, file): &(&Format, Option<PathBuf>)| {
            emit(file.as_deref(), format.styled, &|out| (format.write)(report, out))
        };
        self.0.iter().map(write).fold(Ok(()), Result::and)
    }
}

/// The formats of everything that is not a report.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Plain {
    Text,
    Json,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct PlainArgs {
    /// The output's format [default: json for a *.json file, or text]
    #[arg(long, value_name = "FORMAT", value_enum)]
    format: Option<Plain>,
    /// Write the result here, and not to stdout
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl PlainArgs {
    pub fn to_stdout(format: Option<Plain>) -> Self {
        Self { format, output: None }
    }

    pub fn check(self) -> Result<Self> {
        self.output.as_deref().map_or(Ok(()), writable).map(|()| self)
    }

    pub fn is_json(&self) -> bool {
        self.format
            .map_or(self.output.as_ref().is_some_and(|file| render::JSON.suits(file)), |format| {
                format == Plain::Json
            })
    }

    /// Whether an answer was asked for that has somewhere to go.
    pub fn is_wanted(&self, stdout_is_taken: bool) -> bool {
        self.output.is_some() || (self.is_json() && !stdout_is_taken)
    }

    /// Writes the object `json` with the version of its format first, or calls `text`.
    pub fn write(&self, json: &impl serde::Serialize, text: Body) -> Result<()> {
        match self.is_json() {
            false => emit(self.output.as_deref(), true, text),
            true => {
                let json = Versioned { schema: 1, fields: json };
                emit(self.output.as_deref(), false, &|out| render::json::pretty(&json, out))
            }
        }
    }
}

#[derive(serde::Serialize)]
struct Versioned<T> {
    schema: u32,
    #[serde(flatten)]
    fields: T,
}

type Body<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;

/// Fails unless the file could be written. It changes nothing.
fn writable(file: &Path) -> Result<()> {
    let tried = match file.metadata() {
        Ok(meta) if meta.is_file() || meta.is_dir() => {
            File::options().append(true).open(file).map(drop)
        }
        Ok(_) => Ok(()),
        Err(_) => tempfile::tempfile_in(folder_of(file)).map(drop),
    };
    tried.with_context(|| format!("cannot write --output {}", file.display()))
}

/// Writes to a file or to stdout. A closed pipe is no failure: the exit code must not change.
fn emit(file: Option<&Path>, styled: bool, body: Body) -> Result<()> {
    let shown = file.unwrap_or(Path::new("stdout")).display();
    tracing::info!("writing to {shown}");
    let to = |out: &mut dyn Write| {
        let mut out = BufWriter::with_capacity(1 << 16, out);
        body(&mut out).and_then(|()| out.flush())
    };
    let to_file =
        |out: &mut File| if styled { to(&mut anstream::StripStream::new(out)) } else { to(out) };
    let written = match file {
        Some(file) => match file.symlink_metadata() {
            // Replaced whole where its folder allows, so that a full disk costs no earlier result.
            Ok(old) if old.is_file() && tempfile::tempfile_in(folder_of(file)).is_ok() => {
                files::replace(file, old.mode(), to_file)
            }
            _ => File::create(file).and_then(|mut new| to_file(&mut new)),
        },
        None if styled => to(&mut anstream::stdout().lock()),
        None => to(&mut io::stdout().lock()),
    };
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.with_context(|| format!("cannot write {shown}")),
    }
}
