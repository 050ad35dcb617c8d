//! Whatever loads as saved results is judged the same when it is saved and loaded again, and shows
//! exposure only on a route where something got through.

#![no_main]

use sandtrial_engine::results::{Loaded, load};

fn loaded(bytes: &[u8]) -> Option<Loaded> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    load(&[file.path().to_owned()]).ok()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some(first) = loaded(bytes) {
        for trial in &first.report.trials {
            for route in trial.exposure.iter().flat_map(|exposure| &exposure.routes) {
                let mut there = trial.findings.iter().filter(|finding| finding.route == *route);
                assert!(there.any(|it| ["breached", "open", "allowed"].contains(&it.outcome.as_str())));
            }
        }
        let again = loaded(&serde_json::to_vec(&first.report).unwrap()).unwrap();
        assert_eq!((again.report, again.disagreements), (first.report, Vec::new()));
    }
});
