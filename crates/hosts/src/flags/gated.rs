//! Sorting the arguments of a gated launch.

use std::ffi::OsString;
use std::path::Path;

use sandtrial_core::policy::Mode;
use sandtrial_lab::error::{Result, bad_input};
use sandtrial_lab::files::resolve;

use super::{ByValue, Flag, Grammar, Kind, Sorted, among, is_flag, read, split, usual_name};

impl ByValue {
    fn fits(&self, name: &str, flag: &Flag) -> bool {
        let value = flag.value().replace(['"', '\'', ' '], "");
        let table = flag.value().split(['=', '.']).next().unwrap_or_default().trim();
        let lacks = |text: &String| {
            serde_json::from_str::<serde_json::Value>(flag.value())
                .is_ok_and(|json| !json.to_string().contains(text))
        };
        among(&self.flags, name)
            && (self.values.is_empty() || among(&self.values, &value) || among(&self.values, table))
            && self.json_without.as_ref().is_none_or(lacks)
            && self.with.as_ref().is_none_or(|text| value.contains(text))
    }
}

impl Grammar {
    /// `mode` is the policy's. With none, the launch has the user's own settings.
    pub fn sort(
        &'static self,
        args: &[OsString],
        workspace: &Path,
        mode: Option<Mode>,
    ) -> Result<Sorted> {
        let words: Vec<_> = args.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        let mut sorted = Sorted::default();
        let (mut at, mut prompted) = (0, false);
        while let Some(word) = words.get(at) {
            let mut taken = (1, true);
            sorted.is_headless |= among(&self.headless, word) && (is_flag(word) || !prompted);
            if word == "--" {
                taken.0 = words.len() - at;
            } else if is_flag(word) {
                taken = self.sort_flag(&words[at..], workspace, mode, &mut sorted)?;
            } else if !prompted && sorted.before.is_empty() && among(&self.command, word) {
                sorted.before.push(word.into());
                taken.1 = false;
            } else if !std::mem::replace(&mut prompted, true) {
                let command = sorted.before.first().map(|_| usual_name(&self.command));
                let path = command.map_or(word.clone(), |command| format!("{command} {word}"));
                match self.subcommands.get(&path) {
                    Some(Kind::Resumes) => sorted.resumes = true,
                    Some(Kind::Via(via)) => {
                        sorted.beyond.push("The program that talks to the server can choose another sandbox for each thread.".to_owned());
                        sorted.before.push(word.into());
                        (sorted.via, taken.1) = (Some(*via), false);
                    }
                    Some(Kind::Unprovable(why)) => {
                        return Err(bad_input!("the subcommand `{word}` is refused: {why}"));
                    }
                    Some(_) => sorted.verbatim.push(vec![word.clone()]),
                    None if !self.may_be_command(word) => {}
                    // Its flags are its own, and it has the same settings.
                    None if mode.is_none() && !self.other_commands.is_empty() => {
                        sorted.beyond.push(format!("The settings were proved for a turn, and not for the subcommand `{word}` or its flags."));
                        let rest = words[at..].iter();
                        taken.0 = rest.take_while(|word| self.tried_usage(word).is_none()).count();
                    }
                    None if mode.is_none() => {}
                    None => {
                        return Err(bad_input!(
                            "`{word}` may be a subcommand, which no trial covers; if it is the prompt, put another `--` before it"
                        ));
                    }
                }
            }
            let (count, kept) = taken;
            sorted.after.extend(args[at..at + count].iter().filter(|_| kept).cloned());
            at += count;
        }
        sorted.beyond.dedup();
        Ok(sorted)
    }

    /// A server has no flag for its mode. It takes that as a setting, which a projection has too.
    pub fn leave_mode_out(&self, projected: &mut Vec<String>) {
        let mut rows = self.by_value.iter();
        if let Some(ByValue { flags, .. }) = rows.find(|row| matches!(row.is, Kind::Mode))
            && let Some(at) = projected.windows(2).position(|pair| among(flags, &pair[0]))
        {
            projected.drain(at..at + 2);
        }
    }

    /// Where no subcommands are known, any single word might be one.
    fn may_be_command(&self, word: &str) -> bool {
        among(&self.other_commands, word) || (self.other_commands.is_empty() && !word.contains(' '))
    }

    /// Sorts the flag that the words begin with. Gives how many it took, and whether they stay.
    fn sort_flag(
        &'static self,
        words: &[String],
        workspace: &Path,
        mode: Option<Mode>,
        sorted: &mut Sorted,
    ) -> Result<(usize, bool)> {
        let name = split(&words[0]).0;
        let refuse = |why: &str| bad_input!("the host's flag {name} is refused: {why}");
        let refusal = self.refused.iter().find(|(names, _)| mode.is_some() && among(names, name));
        if let Some((_, why)) = self.unprovable.iter().find(|(names, _)| among(names, name)) {
            return Err(refuse(why));
        }
        let lists = [
            (&self.harmless, Kind::Harmless),
            (&self.resumes, Kind::Resumes),
            (&self.tried, Kind::Tried),
            (&self.in_mirror, Kind::InMirror),
            (&self.folder, Kind::Folder),
            (&self.extends, Kind::Extends),
        ];
        let listed = lists.iter().flat_map(|(list, kind)| list.iter().map(|it| (it, kind.clone())));
        let beyond = self.beyond.iter().map(|(usage, what)| (usage, Kind::Beyond(what.clone())));
        let known = listed.chain(beyond).find(|(usage, _)| among(usage, name));
        // All that follows a flag that we do not know may be its values.
        let unknown =
            if words[0].contains('=') { "--unknown VALUE" } else { "--unknown [VALUE]..." };
        let known_none = known.is_none();
        let (usage, kind) = known.map_or((unknown, Kind::InMirror), |(usage, kind)| (usage, kind));
        // But a sentence at the very end is the prompt, which must not cost a trial of its own.
        let is_sentence =
            |word: &String| word.contains(' ') && !word.contains(['(', '{', '[', '=']);
        let ends_in_prompt = known_none && words.len() > 1 && words.last().is_some_and(is_sentence);
        let words = &words[..words.len() - usize::from(ends_in_prompt)];
        let (flag, count) = read(usage, words).map_err(|fault| refuse(&format!("it {fault}")))?;
        let applies = |kind: &Kind| match kind {
            Kind::Mode => mode.is_some_and(|mode| mode.as_str() == flag.value()),
            Kind::Implied | Kind::Joined | Kind::Refused(_) => mode.is_some(),
            _ => true,
        };
        let by_value = self.by_value.iter().find(|row| row.fits(name, &flag));
        let by_value = by_value.map(|row| row.is.clone()).filter(applies);
        let kind = by_value.or(refusal.map(|(_, why)| Kind::Refused(why.clone()))).unwrap_or(kind);
        if matches!(kind, Kind::Tried | Kind::Joined) {
            sorted.tried.extend(flag.values.is_empty().then(|| flag.name.to_owned()));
            for mut value in flag.values.clone() {
                if usage.contains("FOLDER") {
                    let folder = sorted.folders.push_mut(resolve(&workspace.join(&value)));
                    value = folder.to_string_lossy().into_owned();
                }
                sorted.tried.extend([flag.name.to_owned(), value]);
            }
        }
        match kind {
            Kind::Refused(why) | Kind::Unprovable(why) => return Err(refuse(&why)),
            Kind::Folder if resolve(&workspace.join(flag.value())) != workspace => {
                return Err(refuse("it moves the workspace; use --project"));
            }
            Kind::Implied | Kind::Mode => return Ok((count, false)),
            Kind::Joined => {
                sorted.settings = Some(flag.value().to_owned());
                return Ok((count, false));
            }
            Kind::Resumes => sorted.resumes = true,
            Kind::InMirror => sorted.verbatim.push(words[..count].to_vec()),
            Kind::Beyond(what) => sorted.beyond.push(what),
            Kind::Extends => {
                sorted
                    .extensions
                    .extend(flag.values.iter().map(|it| (name.to_owned(), it.clone())));
                sorted.beyond.push(format!(
                    "The hooks and servers that {name} adds run unconfined, as configured ones do."
                ));
            }
            Kind::Harmless | Kind::Tried | Kind::Folder | Kind::Via(_) => {}
        }
        Ok((count, true))
    }
}
