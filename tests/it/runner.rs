//! Runs the tests. Unlike Rust's own runner, it can report one as ignored after it has begun.

use std::process::ExitCode;

use libtest_mimic::{Arguments, Completion, Failed, Trial};

use crate::common::{attempt, lacks};

/// What `#[test]` registers.
pub struct Test {
    pub path: &'static str,
    pub ignored: bool,
    pub body: fn(),
}

inventory::collect!(Test);

pub fn run() -> ExitCode {
    let in_ci = std::env::var_os("CI").is_some();
    let trial = |test: &'static Test| {
        let (_crate, name) = test.path.split_once("::").unwrap();
        Trial::ignorable_test(name, move || complete(test.body, in_ci))
            .with_ignored_flag(test.ignored)
    };
    let mut trials: Vec<_> = inventory::iter::<Test>.into_iter().map(trial).collect();
    trials.sort_by(|one, other| one.name().cmp(other.name()));
    // Like Rust's own runner, it takes several filters.
    let mut args: Vec<_> = std::env::args().collect();
    let filters = args[1..].iter().take_while(|word| !word.starts_with('-')).count();
    if filters > 1 {
        let filters: Vec<_> = args.drain(1..=filters).collect();
        trials.retain(|trial| filters.iter().any(|filter| trial.name().contains(filter)));
    }
    libtest_mimic::run(&Arguments::from_iter(args), trials).exit_code()
}

fn complete(body: fn(), in_ci: bool) -> Result<Completion, Failed> {
    match attempt(body) {
        Ok(()) => Ok(Completion::Completed),
        Err(what) if in_ci => Err(format!("needs {what}, and CI must run every test").into()),
        Err(what) => Ok(Completion::ignored_with(format!("needs {what}"))),
    }
}

#[test]
fn a_test_that_lacks_something_is_ignored_and_fails_in_ci() {
    let Ok(Completion::Ignored { reason }) = complete(|| lacks("a tool"), false) else {
        panic!("it was not ignored");
    };
    assert_eq!(reason.as_deref(), Some("needs a tool"));
    assert!(complete(|| lacks("a tool"), true).is_err());
    assert!(matches!(complete(|| (), true), Ok(Completion::Completed)));
}

#[test]
fn a_failure_is_not_taken_for_a_lack() {
    let fails = || std::panic::resume_unwind(Box::new("a failure".to_owned()));
    assert!(std::panic::catch_unwind(|| complete(fails, false)).is_err());
}
