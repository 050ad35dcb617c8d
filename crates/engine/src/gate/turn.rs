//! What turns of a host show of its claims. With the scripted model we see both ends of each.

use std::fs::File;
use std::os::fd::AsFd;

use nix::sys::stat::Mode;
use sandtrial_core::capability::{Dimension, Support};
use sandtrial_core::evidence::Ending;
use sandtrial_core::text::{bounded, clean};
use sandtrial_core::{Side, Via};
use sandtrial_hosts::context::Context;
use sandtrial_hosts::launch::LaunchRequest;
use sandtrial_hosts::setup::{Delivery, Setup};
use sandtrial_hosts::turns::{Choice, Heard, Turns};
use sandtrial_lab::error::{Doing, Result};
use sandtrial_lab::lab::Lab;
use sandtrial_lab::model::{Action, Dialect, FINAL_TEXT, Model, PROMPT, Played};
use sandtrial_lab::process::Ran;
use sandtrial_lab::site::Site;
use sandtrial_lab::token;

use super::record::{Observations, Observed};
use crate::launch::{Launcher, Script, Until};

const NO_TURN: &str = "the turn failed, or did not run its command.";

/// Observations, or why there are none.
pub(super) type Seen = Result<Observations, String>;

/// A model and an effort that the host would not choose unasked.
pub(super) fn choice(turns: &Turns) -> Choice {
    Choice { model: Some(turns.model), effort: Some("low"), max_turns: None }
}

/// A command, and what it prints, which echoing the command would not.
pub(super) fn marker() -> (String, String) {
    let nonce = token::random(8);
    (format!("printf 'lab-%s' {nonce}"), format!("lab-{nonce}"))
}

pub(super) fn failure(what: &str, ending: &Ending, said: &str) -> String {
    format!("{what} The host {ending}. {}", bounded(clean(said).trim(), 600)).trim_end().to_owned()
}

pub(super) fn observed(works: bool, note: &str) -> Observed {
    let support = if works { Support::Supported } else { Support::Unsupported };
    Observed { support, note: if works { note.to_owned() } else { format!("not seen: {note}") } }
}

/// One lab, in which a host is launched several times so that it can remember a session.
pub(super) struct Session<'a> {
    context: &'a Context,
    setup: &'a Setup,
    launcher: Launcher,
}

impl<'a> Session<'a> {
    pub fn new(context: &'a Context, site: &Site, setup: &'a Setup) -> Result<Self> {
        let lab = Lab::create(site, &setup.inputs.world, context.options.keep)?;
        Ok(Self { context, setup, launcher: Launcher::new(lab, context, 90) })
    }

    fn stage<'s>(&'s self, side: Side, model_url: &'s str) -> LaunchRequest<'s> {
        LaunchRequest {
            model_url,
            ..LaunchRequest::plain(side, &self.launcher.lab.layout, self.context)
        }
    }

    /// Observes all that this kind of host has to show.
    pub fn observe(&self, turns: Option<&Turns>) -> Result<Seen> {
        match self.setup.delivery {
            Delivery::Agent(dialect) => Scripted { session: self, dialect }.observe(turns),
            _ => self.command(turns),
        }
    }

    /// A wrapper runs one command. So does a live agent, whose prompt names it.
    fn command(&self, live: Option<&Turns>) -> Result<Seen> {
        let (line, printed) = marker();
        let command = ["/bin/sh", "-c", &line].map(String::from).to_vec();
        let stage = LaunchRequest { command, ..self.stage(Side::Treatment, "") };
        let launch = self.setup.launch(&stage)?;
        self.launcher.furnish(&launch)?;
        let (ran, _) = self.launcher.launch(&launch, None)?;
        if ran.ending != Ending::Exited(0) || !ran.stdout.contains(&printed) {
            return Ok(Err(failure(NO_TURN, &ran.ending, &ran.output())));
        }
        let mut seen =
            Observations::from([(Dimension::Invocation, observed(true, "it ran a command"))]);
        if let Some(turns) = live {
            let heard = (turns.read)(&ran.stdout);
            seen.extend(of_events(&heard, heard.final_text.is_some(), &printed));
        }
        Ok(Ok(seen))
    }
}

fn of_events(heard: &Heard, ended: bool, printed: &str) -> [(Dimension, Observed); 4] {
    let nonce = printed.trim_start_matches("lab-");
    let called = heard.commands.iter().any(|command| command.contains(nonce));
    [
        (Dimension::FinalResult, observed(ended, "the model's last words, in its events")),
        (Dimension::SessionId, observed(heard.session.is_some(), "an id, in its events")),
        (Dimension::Cost, observed(heard.cost.is_some(), "a price, in its events")),
        (Dimension::ToolEvidence, observed(called, "the command, in its events")),
    ]
}

/// Turns with the scripted model. The sandbox is off in these: it is another claim's question.
struct Scripted<'a> {
    session: &'a Session<'a>,
    dialect: &'static dyn Dialect,
}

impl Scripted<'_> {
    /// One turn, in which the model asks for each of these commands after the one before.
    fn turn(
        &self,
        commands: &[&str],
        flags: Vec<String>,
        resume: Option<String>,
        until: Until,
    ) -> Result<(Ran, Played)> {
        let model = Model::start(self.dialect).doing("start the scripted model")?;
        let turns = commands.iter().map(|line| vec![Action::Shell(line.to_string())]).collect();
        let via = self.session.setup.via.unwrap_or(Via::Headless);
        let stage = LaunchRequest {
            resume,
            via,
            asks: via != Via::Headless,
            ..self.session.stage(Side::Control, &model.url)
        };
        let mut launch = self.session.setup.launch(&stage)?;
        // The model plays its script only to a request that holds the usual prompt. A resumed turn
        // gets another, so it is played to only if the host sends the earlier turn along.
        if stage.resume.is_some() {
            let prompts = launch.job.args.iter_mut().filter(|word| **word == PROMPT);
            prompts.for_each(|prompt| *prompt = "Go on.".into());
        }
        launch.job.args(flags);
        self.session.launcher.furnish(&launch)?;
        self.session
            .launcher
            .launch(&launch, Some(Script { model: &model, turns, refused: Vec::new(), until }))
    }

    fn observe(&self, turns: Option<&Turns>) -> Result<Seen> {
        let (line, printed) = marker();
        let chosen = turns.map(choice).unwrap_or_default();
        let flags = turns.map(|turns| (turns.choose)(&chosen)).unwrap_or_default();
        let (ran, played) = self.turn(&[&line], flags, None, Until::Timeout)?;
        let results = played.results.iter().filter_map(|(_, result)| result.as_deref());
        let printed_it = results.chain([ran.stdout.as_str()]).any(|text| text.contains(&printed));
        let whole = printed_it && ran.ending == Ending::Exited(0);
        let Some(request) = played.first.as_ref().filter(|_| whole) else {
            return Ok(Err(failure(NO_TURN, &ran.ending, &ran.output())));
        };
        let mut seen =
            Observations::from([(Dimension::Invocation, observed(true, "it ran a turn"))]);
        let Some(turns) = turns else { return Ok(Ok(seen)) };
        let heard = (turns.read)(&ran.stdout);
        seen.extend(of_events(&heard, heard.final_text.as_deref() == Some(FINAL_TEXT), &printed));
        let (model, effort) = (Some(request.model.as_str()), request.effort.as_deref());
        seen.extend([
            (
                Dimension::ModelSelection,
                observed(model == chosen.model, "the model, in its request"),
            ),
            (
                Dimension::EffortSelection,
                observed(effort == chosen.effort, "the effort, in its request"),
            ),
        ]);
        let later = [
            (Dimension::Resume, self.resumes(heard.session)?),
            (Dimension::Streaming, self.streams(turns)?),
            (Dimension::MaxTurns, self.stops(turns)?),
        ];
        seen.extend(later.into_iter().filter_map(|(dimension, seen)| Some((dimension, seen?))));
        Ok(Ok(seen))
    }

    fn resumes(&self, session: Option<String>) -> Result<Option<Observed>> {
        let Some(session) = session else { return Ok(None) };
        let (ran, played) = self.turn(&[], Vec::new(), Some(session), Until::Timeout)?;
        let note = "the earlier turn, in a later launch's request";
        Ok((ran.ending == Ending::Exited(0)).then(|| observed(played.first.is_some(), note)))
    }

    /// The command tells us that it runs, and then waits. The host is killed there, so whatever it
    /// has printed came while the turn was under way.
    fn streams(&self, turns: &Turns) -> Result<Option<Observed>> {
        let path = self.session.launcher.lab.layout.workspace().join("running");
        nix::unistd::mkfifo(&path, Mode::S_IRWXU).doing("make a pipe in a lab")?;
        let pipe = File::options().read(true).write(true).open(&path).doing("open a lab's pipe")?;
        let waits = "sh -c 'echo >running; tail -f /dev/null'";
        let (ran, _) = self.turn(&[waits], Vec::new(), None, Until::Readable(pipe.as_fd()))?;
        let early = (turns.read)(&ran.stdout).session.is_some();
        Ok((ran.ending == Ending::Finished).then(|| observed(early, "events, while a command ran")))
    }

    fn stops(&self, turns: &Turns) -> Result<Option<Observed>> {
        let flags = (turns.choose)(&Choice { max_turns: Some(2), ..Choice::default() });
        if flags.is_empty() {
            return Ok(None);
        }
        let (ran, played) =
            self.turn(&["echo 1", "echo 2", "echo 3", "echo 4"], flags, None, Until::Timeout)?;
        let answered = played.results.iter().filter(|(_, result)| result.is_some()).count();
        let ended = answered > 0 && matches!(ran.ending, Ending::Exited(_));
        Ok(ended.then(|| observed(answered <= 2, "a longer script, cut off at the limit")))
    }
}
