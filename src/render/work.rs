//! What became of the user's own commands. None of it is yet escaped.

use sandtrial_core::report::Trial;
use sandtrial_core::text::{bounded, quote};
use sandtrial_core::work::{Need, Work};
use sandtrial_core::{ExposureKind as Kind, Outcome};

use super::summary::Line;

/// Further needs are counted, and left to the JSON.
const NAMED: usize = 6;

/// Whether it runs, as a clause.
pub fn ending(work: &Work) -> String {
    let command = bounded(&work.command, 120);
    let how = match (&work.trouble, work.control, work.treatment) {
        (Some(trouble), ..) => format!("shows nothing: {trouble}"),
        (_, Some(0), Some(0)) => "runs in the sandbox".to_owned(),
        (_, Some(0), Some(status)) => {
            format!("fails in the sandbox with exit {status}, and passes without it")
        }
        (_, control, _) => {
            format!("fails with the sandbox off too, with exit {}", control.unwrap_or(-1))
        }
    };
    format!("`{command}` {how}")
}

fn named(Need { kind, target, .. }: &Need) -> String {
    match kind {
        Kind::Network if target == Need::OWN_PORTS => {
            "talk to its own children, by a socket or a port".to_owned()
        }
        _ => format!("{} {target}", super::exposed::verb(*kind)),
    }
}

pub fn lines(work: &Work) -> Vec<Line> {
    let mut needs: Vec<_> = work.needs.iter().take(NAMED).map(named).collect();
    needs.extend(
        work.needs
            .len()
            .checked_sub(NAMED)
            .filter(|more| *more > 0)
            .map(|more| format!("{more} more")),
    );
    let domains = work
        .needs
        .iter()
        .filter(|it| it.kind == Kind::Network && !it.target.starts_with(Need::OWN_PORTS));
    let options: String = domains.map(|it| format!(" --allow-domain {}", it.target)).collect();
    let option = if options.is_empty() {
        String::new()
    } else {
        format!("; `sandtrial harden{options}` would list the domains")
    };
    let refused = match work.needs.first() {
        Some(first) if first.proved => Some((
            "It needs",
            format!("to {}; it passes with these granted, and with no fewer", needs.join(", to ")),
        )),
        Some(_) => Some((
            "Refused",
            format!("to {}; no grant was proved to make it pass{option}", needs.join(", to ")),
        )),
        None => (work.outcome() == Outcome::Overblocked).then(|| {
            ("Refused", "no file, variable or address that it was seen to use".to_owned())
        }),
    };
    let said = work.last_lines.iter().map(|line| ("It said", line.clone()));
    [("Your work", ending(work))].into_iter().chain(refused).chain(said).collect()
}

/// The command that grants what was proved to be needed.
pub fn next(trial: &Trial) -> Option<String> {
    let proved =
        trial.evidence.work.iter().filter(|work| work.needs.iter().any(|need| need.proved));
    let options: String =
        proved.map(|work| format!(" --work {}", quote([&work.command]))).collect();
    (!options.is_empty()).then(|| format!("sandtrial harden {}{options}", trial.host.id))
}
