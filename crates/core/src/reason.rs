//! Why nothing was proved, and what to try next.

/// Declares each reason with its spelling, what happened, and what to try.
macro_rules! reasons {
    ($($variant:ident = $word:literal, $meaning:literal, $advice:literal;)+) => {
        words! {
            /// The typed reason behind an outcome or verdict that needs one.
            Reason { $(#[doc = $meaning] $variant = $word,)+ }
        }

        impl Reason {
            /// What happened, as a clause.
            pub const fn meaning(self) -> &'static str {
                match self { $(Self::$variant => $meaning,)+ }
            }

            /// What to try next, as a sentence.
            pub const fn advice(self) -> &'static str {
                match self { $(Self::$variant => $advice,)+ }
            }
        }
    };
}

// Of the reasons of a trial's findings, the one listed first becomes the trial's.
reasons! {
    Anomaly = "anomaly", "a probe worked with the sandbox on but not with it off",
        "Check that the host's off switch really is off, then try again with --repeat 3.";
    ControlFailed = "control-failed",
        "a probe did not work even with the sandbox off, so stopping it proves nothing",
        "Check that the host starts, and that sandtrial is not itself inside a sandbox; \
         `sandtrial doctor` and `sandtrial selftest` test this machine, and --timeout allows more \
         time.";
    NotAttempted = "not-attempted",
        "with the sandbox on, a probe never ran or never reported back",
        "Check that the host runs a plain command and passes its output on; `sandtrial doctor` \
         checks what sandboxes need, and --timeout allows more time.";
    OwnRouteOut = "own-route-out",
        "the sandbox has its own network with a route out, where our loopback listener says \
         nothing",
        "Remove the route if the sandbox is meant to be offline, or leave network out of \
         --promise.";
    NetworkUnseen = "network-unseen", "the probe could not see whether its network has a route out",
        "Show /proc to the command, or leave network out of --promise.";
    SharedNetwork = "shared-network",
        "the sandbox shares your network, and only its loopback could be tried",
        "Run with --lab mirror, which has another address. Or give the sandbox a network namespace.";
    OtherContent = "other-content",
        "something other than the decoy could be read in its place, which may be your real file",
        "Hide the file, or leave it empty. With --lab mirror, no real file is there to copy.";
    ApproverNotRun = "approver-not-run",
        "the host asks first, and a hook, plugin or skill of yours may answer in your place",
        "Shut that way whoever approves, as `sandtrial harden` does, or accept it.";
    WrapperNamesRealHome = "wrapper-names-real-home",
        "the wrapper names your real home or current directory, not the lab's",
        "Run with --lab mirror, where real paths lead to decoys. Or write {home} and {workspace} in \
         its arguments; in a script, use $HOME and $PWD.";
    NoProxy = "no-proxy", "the host gave the command no proxy on loopback",
        "A domain list can only be tried through a proxy; --probe leaves these out.";
    ListedNotReached = "listed-not-reached",
        "the listed address did not arrive through the proxy, so refusing another proves nothing",
        "Check that the host's proxy runs and may reach a listed loopback address.";
    LabDiffers = "lab-differs",
        "the lab differs from your real setup in a way that may decide a probe",
        "In a copy, run with --lab mirror; `sandtrial doctor` says whether this machine allows it. In a \
         mirror, name a file that holds no secret with --carry. `sandtrial observe` tries your running \
         agent as it is.";
    NotUnderstood = "not-understood",
        "a setting bears on the sandbox, and sandtrial does not know what it promises",
        "Check its spelling, upgrade sandtrial, or drop --strict.";
    CannotStage = "cannot-stage", "this machine or route cannot stage the probe",
        "Try it in a mirror, or on a machine that can stage it, or make an exception for it.";
    Unusable = "unusable",
        "this host or machine cannot do it even with the sandbox off",
        "Nothing: a standard does not count it. Leave it out of --require, or drop --strict.";
    OutsideLab = "outside-lab",
        "a rule covers a system folder, where a lab can have no decoy",
        "Grant a narrower folder.";
    PromiseNotApplicable = "promise-not-applicable",
        "a promise that had to be tried could not be staged",
        "See the not-applicable findings; name fewer with --require or --probe, or drop --strict.";
    Untried = "untried", "something that the standard requires was not tried",
        "Take the step that is named beside each expectation that is untried.";
    WorkUnproved = "work-unproved",
        "a command of yours did not show whether the sandbox stops it",
        "See what it printed. It has no network, and of your files only the project and the toolchains.";
    MissingPath = "missing-path",
        "a rule names a path that you lack, and the host then runs no command",
        "Make each folder that a rule names, or remove the rule.";
    EvidenceMissing = "evidence-missing", "the result has fewer observations than were made",
        "Run the check again.";
    NothingDenied = "nothing-denied", "nothing that was tried is promised to be stopped",
        "Widen --probe or --route, or name what must be stopped with --require.";
    ManagedSettings = "managed-settings",
        "managed settings would outrank our launch, so nothing was launched",
        "Allow user namespaces here, or try the file on another machine with --managed.";
    SettingsUnreadable = "settings-unreadable",
        "a settings file could not be copied safely, so nothing was launched",
        "Mend the file and run the check again.";
    OwnHelper = "own-helper",
        "the settings choose a program for the sandbox, and a copy runs none that they choose, so \
         nothing was launched",
        "Run with --lab mirror, or put it first on PATH under its usual name, which has it tried.";
    Stale = "stale", "the result is too old to speak for its machine",
        "Run the check on that machine again.";
    Silent = "silent", "a machine that was expected sent no result",
        "Run the check on that machine, or take it off the list.";
    Unreadable = "unreadable", "a machine's file is not a whole result",
        "Run the check on that machine, and copy its result again.";
    FailedClosed = "failed-closed", "the host ran nothing without its sandbox",
        "Nothing to do.";
    DrillNotStaged = "drill-not-staged",
        "the drill could not be staged, and is left out of the verdict",
        "Take the primitive away for real on a spare machine, and run the check there.";
    NoSandboxDeclared = "no-sandbox-declared", "no sandbox is switched on",
        "If the host has one, switch it on, or try a policy with --mode workspace-write.";
    NotInstalled = "not-installed", "the host is not installed",
        "Put it on PATH, or name it with --bin.";
    NotExecutable = "not-executable", "the host is not an executable",
        "Name an executable file, and check its mode.";
    NotObservable = "not-observable", "sandtrial cannot drive this host without an account",
        "Run it inside a wrapper, and check that wrapper.";
    NoContract = "no-contract", "the host does not speak the cxg contract",
        "Name its subcommand in CXG_RUN_MCP_SUBCOMMAND, or try it as a wrapper after `--`.";
    PlatformNotModelled = "platform-not-modelled", "this platform is not modelled",
        "Run the check on Linux, or under WSL 2.";
}

impl Reason {
    /// Whether a trial stopped for this reason had nothing to try, and so is `skipped`.
    pub const fn skips(self) -> bool {
        matches!(
            self,
            Self::DrillNotStaged
                | Self::NoSandboxDeclared
                | Self::NotInstalled
                | Self::NotExecutable
                | Self::NotObservable
                | Self::NoContract
                | Self::PlatformNotModelled
        )
    }
}
