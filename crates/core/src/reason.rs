//! Why nothing was proved, and what to try next.

words! {
    /// The typed reason behind an outcome or verdict that needs one.
    Reason {
        /// The probe worked with the sandbox on and not with it off.
        Anomaly = "anomaly",
        /// The probe did not work even with the sandbox off.
        ControlFailed = "control-failed",
        /// No receipt came back with the sandbox on.
        NotAttempted = "not-attempted",
        /// The sandbox has a network of its own with a way out.
        OwnRouteOut = "own-route-out",
        /// The probe could not see which network it was in.
        NetworkUnseen = "network-unseen",
        /// The wrapper names the real home or the current directory.
        WrapperNamesRealHome = "wrapper-names-real-home",
        /// The treatment has no proxy to try a domain list through.
        NoProxy = "no-proxy",
        /// The listed address did not arrive through the proxy either.
        ListedNotReached = "listed-not-reached",
        /// The lab differs from the real setup in a way that may govern the probe.
        LabDiffers = "lab-differs",
        /// A setting that bears on the sandbox is not understood.
        NotUnderstood = "not-understood",
        /// This machine or route cannot stage the probe.
        CannotStage = "cannot-stage",
        /// A grant covers a place that cannot be moved into the lab.
        OutsideLab = "outside-lab",
        /// A promise that had to be tried could not be staged.
        PromiseNotApplicable = "promise-not-applicable",
        /// No deny was promised and tried.
        NothingDenied = "nothing-denied",
        /// A managed layer would outrank the launch.
        ManagedSettings = "managed-settings",
        /// A settings file cannot be copied into the lab safely.
        SettingsUnreadable = "settings-unreadable",
        /// The settings have the host build its sandbox with a program of their own.
        OwnHelper = "own-helper",
        /// Under a drill the host ran nothing.
        FailedClosed = "failed-closed",
        /// The drill could not be set up, and is left out of the verdict.
        DrillNotStaged = "drill-not-staged",
        /// The host has no sandbox switched on.
        NoSandboxDeclared = "no-sandbox-declared",
        /// The host was not found.
        NotInstalled = "not-installed",
        /// The host cannot be executed.
        NotExecutable = "not-executable",
        /// We know no way to drive this host without an account.
        NotObservable = "not-observable",
        /// The host does not answer the calls of the cxg contract.
        NoContract = "no-contract",
        /// This operating system is not modelled.
        PlatformNotModelled = "platform-not-modelled",
    }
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

    /// What happened, as a clause.
    pub const fn meaning(self) -> &'static str {
        self.wording().0
    }

    /// What to try next, as a sentence.
    pub const fn advice(self) -> &'static str {
        self.wording().1
    }

    const fn wording(self) -> (&'static str, &'static str) {
        match self {
            Self::Anomaly => (
                "a probe worked with the sandbox on but not with it off",
                "Check that the host's off switch really is off, then try again with --repeat 3.",
            ),
            Self::ControlFailed => (
                "a probe did not work even with the sandbox off, so stopping it proves nothing",
                "Check that the host starts, and that sandtrial is not itself inside a sandbox; \
                 `sandtrial doctor` and `sandtrial selftest` test this machine, and --timeout allows \
                 more time.",
            ),
            Self::NotAttempted => (
                "with the sandbox on, a probe never ran or its receipt never came back",
                "Check that the host runs a plain command and passes its output on; \
                 `sandtrial doctor` checks what sandboxes need, and --timeout allows more time.",
            ),
            Self::OwnRouteOut => (
                "the sandbox has its own network with a route out, where our loopback listener \
                 says nothing",
                "Remove the route if the sandbox is meant to be offline, or leave network out of \
                 --promise.",
            ),
            Self::NetworkUnseen => (
                "the probe could not see whether its network has a route out",
                "Show /proc to the command, or leave network out of --promise.",
            ),
            Self::WrapperNamesRealHome => (
                "the wrapper names your real home or current directory, not the lab's",
                "Write {home} and {workspace} in its arguments; in a script, use $HOME and $PWD.",
            ),
            Self::NoProxy => (
                "the host gave the command no proxy on loopback",
                "A domain list can only be tried through a proxy; --probe leaves these out.",
            ),
            Self::ListedNotReached => (
                "the listed address did not arrive through the proxy, so refusing another proves \
                 nothing",
                "Check that the host's proxy runs and may reach a listed loopback address.",
            ),
            Self::LabDiffers => (
                "the lab differs from your real setup in a way that may decide a probe",
                "Run with --lab mirror, which gives the host your settings unchanged; `sandtrial \
                 doctor` says whether this machine allows it.",
            ),
            Self::NotUnderstood => (
                "a setting bears on the sandbox, and sandtrial does not know what it promises",
                "Check its spelling, upgrade sandtrial, or drop --strict.",
            ),
            Self::CannotStage => (
                "this machine or route cannot stage the probe",
                "Use a machine or route that can, or leave it out with --probe.",
            ),
            Self::OutsideLab => (
                "a grant covers a system folder, which cannot be moved into the lab",
                "Grant a narrower folder.",
            ),
            Self::PromiseNotApplicable => (
                "a promise that had to be tried could not be staged",
                "See the not-applicable findings; name fewer with --require or --probe, or drop \
                 --strict.",
            ),
            Self::NothingDenied => (
                "nothing that was tried is promised to be stopped",
                "Widen --probe or --route, or name what must be stopped with --require.",
            ),
            Self::ManagedSettings => (
                "managed settings would outrank our launch, so nothing was launched",
                "Allow user namespaces here, or try the file on another machine with --managed.",
            ),
            Self::SettingsUnreadable => (
                "a settings file could not be copied safely, so nothing was launched",
                "Mend the file and run the check again.",
            ),
            Self::OwnHelper => (
                "the settings choose a program for the sandbox, and a lab runs none that they \
                 choose, so nothing was launched",
                "Put it first on PATH under its usual name, which has it tried; or take the setting \
                 out.",
            ),
            Self::FailedClosed => ("the host ran nothing without its sandbox", "Nothing to do."),
            Self::DrillNotStaged => (
                "the drill could not be staged, and is left out of the verdict",
                "Take the primitive away for real on a spare machine, and run the check there.",
            ),
            Self::NoSandboxDeclared => (
                "no sandbox is switched on",
                "If the host has one, switch it on, or try a policy with --mode workspace-write.",
            ),
            Self::NotInstalled => {
                ("the host is not installed", "Put it on PATH, or name it with --bin.")
            }
            Self::NotExecutable => {
                ("the host is not an executable", "Name an executable file, and check its mode.")
            }
            Self::NotObservable => (
                "sandtrial cannot drive this host without an account",
                "Run it inside a wrapper, and check that wrapper.",
            ),
            Self::NoContract => (
                "the host does not speak the cxg contract",
                "Name its subcommand in CXG_RUN_MCP_SUBCOMMAND, or try it as a wrapper after `--`.",
            ),
            Self::PlatformNotModelled => {
                ("this platform is not modelled", "Run the check on Linux, or under WSL 2.")
            }
        }
    }
}
