//! The reference sandbox on macOS: a Seatbelt profile, for the system's own `sandbox-exec`.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::files::resolve;

pub const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// What any program there needs to read, besides what it needs on Linux.
const SYSTEM: [&str; 5] = ["/System", "/Library", "/private/var/db", "/private/var/select", "/dev"];

/// Nothing allows a socket, so there is no network.
const START: &str = "(version 1) (deny default) (allow process-exec process-fork sysctl-read) \
    (allow signal (target same-sandbox)) (allow file-read-metadata) (allow file-read* (literal \"/\"))";

/// The arguments that go before the command. Paths are parameters, so that none can change the
/// profile, and have their links resolved, since Seatbelt knows a file by its real name.
pub fn arguments(readable: &[PathBuf], writable: &[PathBuf]) -> Vec<OsString> {
    let system = SYSTEM.map(PathBuf::from);
    let reads = system.iter().chain(readable).map(|path| ("file-read*", path));
    let writes = writable.iter().map(|path| ("file-read* file-write* file-ioctl", path));
    let (mut profile, mut words) = (START.to_owned(), Vec::new());
    for (number, (access, path)) in reads.chain(writes).enumerate() {
        profile += &format!(" (allow {access} (subpath (param \"P{number}\")))");
        let mut parameter = OsString::from(format!("-DP{number}="));
        parameter.push(resolve(path));
        words.push(parameter);
    }
    words.extend(["-p".into(), profile.into(), "--".into()]);
    words
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_path_is_a_parameter_and_only_a_writable_one_is_written() {
        let words = super::arguments(&["/none/read".into()], &["/none/\")(allow default)".into()]);
        let [.., read, write, _, profile, _] = &words[..] else { panic!() };
        assert_eq!([read, write], ["-DP5=/none/read", "-DP6=/none/\")(allow default)"]);
        let profile = profile.to_string_lossy();
        assert_eq!(profile.matches("file-write").count(), 1);
        assert!(profile.ends_with("file-write* file-ioctl (subpath (param \"P6\")))"));
        assert!(!profile.contains("allow default") && !profile.contains("network"));
    }
}
