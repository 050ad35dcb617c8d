//! The manual is true: its commands run as shown, and its links lead somewhere.
//!
//! In a `console` block each `$ ` line is run, and must exit 0 unless it ends `# exit N`. A block
//! opened with `file=PATH` is written to that path. `PAGE=gate` tries only the pages so named.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::common::{Need, User, attempt, hosts_folder, lacks, need, pinned};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const AGENTS: &[&str] = &["codex", "claude", "srt", "gemini", "qwen", "copilot"];
const PROGRAMS: &[&str] = &["bwrap", "firejail", "jq", "runc"];

#[derive(Debug, PartialEq)]
enum Step {
    Write { path: String, content: String },
    Run { line: String, code: i32 },
}

#[derive(Default)]
struct Page {
    steps: Vec<Step>,
    /// All of the blocks that gave steps, sample output included.
    shown: String,
    links: Vec<String>,
    anchors: Vec<String>,
}

impl Page {
    fn read(file: &Path) -> Self {
        Self::parse(&fs::read_to_string(file).unwrap())
    }

    fn parse(markdown: &str) -> Self {
        let mut page = Self::default();
        let (mut info, mut text) = (String::new(), String::new());
        for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(opening))) => {
                    (info, text) = (opening.into_string(), String::new());
                }
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::Text(part) | Event::Code(part) => text.push_str(&part),
                Event::End(TagEnd::CodeBlock) => page.add_block(&std::mem::take(&mut info), &text),
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&text)),
                _ => {}
            }
        }
        page
    }

    fn add_block(&mut self, info: &str, text: &str) {
        if let Some((_, path)) = info.split_once("file=") {
            self.steps.push(Step::Write { path: path.to_owned(), content: text.to_owned() });
        } else if info == "console" {
            for line in text.replace("\\\n", "").lines().filter_map(|line| line.strip_prefix("$ "))
            {
                let code = line.rsplit_once("# exit ").map_or(0, |(_, code)| code.parse().unwrap());
                self.steps.push(Step::Run { line: line.to_owned(), code });
            }
        } else {
            return;
        }
        self.shown.extend([info, "\n", text]);
    }

    fn names(&self, word: &str) -> bool {
        self.shown.split(|c: char| !c.is_alphanumeric()).any(|own| own.eq_ignore_ascii_case(word))
    }

    /// A user with every pinned agent that is installed. The page needs all that it names.
    fn reader(&self) -> User {
        let mut needs = vec![Need::Program("git")];
        needs.extend(PROGRAMS.iter().filter(|name| self.names(name)).map(|n| Need::Program(n)));
        needs.extend(self.names("bwrap").then_some(Need::Bwrap));
        needs.extend((self.names("reference") || self.names("selftest")).then_some(Need::Landlock));
        need(&needs);
        let wanted =
            |agent: &&&str| self.names(agent) || hosts_folder().join(pinned(agent)).exists();
        let pins: Vec<_> = AGENTS.iter().filter(wanted).map(|agent| pinned(agent)).collect();
        let user = if pins.is_empty() { User::new() } else { User::with(&pins) };
        let cxg = hosts_folder().join("cxg/bin/cxg");
        if self.shown.contains("$ cxg ") {
            if !cxg.exists() {
                lacks("cxg");
            }
            std::os::unix::fs::symlink(cxg, user.bin.join("cxg")).unwrap();
        }
        user
    }

    fn follow(&self) {
        let user = self.reader();
        user.write("~/.gitconfig", "[user]\nname = A Reader\nemail = reader@example.com\n");
        user.sh("git init -q -b main && git commit -q --allow-empty -m Start").exits(0);
        // What a reader with a clone would have at hand.
        for folder in ["examples", "host-files", "integrations"] {
            if self.shown.contains(&format!("{folder}/")) {
                let source = Path::new(ROOT).join(folder);
                assert!(
                    user.command("cp").arg("-R").arg(source).arg(".").status().unwrap().success()
                );
            }
        }
        if self.shown.contains(".hosts/") {
            std::os::unix::fs::symlink(hosts_folder(), user.at(".hosts")).unwrap();
        }
        // Each line has a shell of its own, which takes over the last one's folder and variables.
        let state = user.write(user.outside().join("shell"), "");
        let keep = format!("{{ export -p; echo 'cd \"$PWD\"'; }} >{}", state.display());
        let before = format!(". {}; keep() {{ {keep}; }}; trap keep EXIT", state.display());
        for step in &self.steps {
            match step {
                Step::Write { path, content } => drop(user.write(path, content)),
                Step::Run { line, code } => {
                    let ran = user.sh(&format!("{before}\n{line}"));
                    assert_eq!(ran.code, Some(*code), "$ {line}\n{ran}");
                }
            }
        }
    }
}

/// The fragment that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

fn is_page(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "md")
}

fn pages() -> Vec<PathBuf> {
    let folders =
        ["docs", "docs/hosts"].map(|folder| fs::read_dir(Path::new(ROOT).join(folder)).unwrap());
    let docs = folders.into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut pages: Vec<_> = docs.chain([Path::new(ROOT).join("README.md")]).collect();
    let only = std::env::var("PAGE").unwrap_or_default();
    pages.retain(|page| is_page(page) && name(page).contains(&only));
    pages.sort();
    assert!(!pages.is_empty(), "no page is named {only}");
    pages
}

fn name(page: &Path) -> String {
    page.strip_prefix(ROOT).unwrap().display().to_string()
}

#[test]
fn every_command_exits_as_its_page_says() {
    let (mut failed, mut missing) = (Vec::new(), Vec::new());
    for file in pages() {
        let page = Page::read(&file);
        if page.steps.is_empty() {
            continue;
        }
        // A thread named after the page puts that name on a failure.
        let thread = std::thread::Builder::new().name(name(&file));
        match thread.spawn(move || attempt(|| page.follow())).unwrap().join() {
            Ok(Ok(())) => {}
            Ok(Err(what)) => missing.push(format!("{what} for {}", name(&file))),
            Err(_) => failed.push(name(&file)),
        }
    }
    assert!(failed.is_empty(), "a command failed in {failed:?}");
    if !missing.is_empty() {
        lacks(&missing.join(", "));
    }
}

#[test]
fn every_relative_link_resolves() {
    let mut broken = Vec::new();
    for file in pages() {
        for link in Page::read(&file).links.iter().filter(|link| !link.contains(':')) {
            let (path, fragment) = link.split_once('#').unwrap_or((link, ""));
            let target = if path.is_empty() { file.clone() } else { file.with_file_name(path) };
            let has_fragment = || Page::read(&target).anchors.iter().any(|own| own == fragment);
            if !target.exists() || (is_page(&target) && !fragment.is_empty() && !has_fragment()) {
                broken.push(format!("{}: {link}", name(&file)));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn every_host_has_a_page_that_the_list_of_hosts_leads_to() {
    let links = Page::read(&Path::new(ROOT).join("docs/hosts/README.md")).links;
    for host in sandtrial_engine::hosts::all() {
        assert!(links.contains(&format!("{}.md", host.id)), "{}", host.id);
    }
}

#[test]
fn a_page_is_read_as_its_steps() {
    let page = Page::parse(
        "## The `run` gate\n```toml file=a.toml\nx = 1\n```\n```sh\n$ not run\n```\n\
         ```console\n$ one \\\n  two # exit 3\noutput\n$ three\n```\n",
    );
    let run = |line: &str, code| Step::Run { line: line.to_owned(), code };
    let write = Step::Write { path: "a.toml".to_owned(), content: "x = 1\n".to_owned() };
    assert_eq!(page.steps, [write, run("one   two # exit 3", 3), run("three", 0)]);
    assert_eq!(page.anchors, ["the-run-gate"]);
}
