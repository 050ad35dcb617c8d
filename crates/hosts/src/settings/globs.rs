//! What a pattern in a rule matches.

use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};

use super::path::{base_of, trimmed};

/// The matcher of a pattern that has wildcards and is a valid glob.
pub(crate) fn matcher(pattern: &Path) -> Option<GlobMatcher> {
    let base = Some(base_of(pattern)).filter(|base| base != pattern)?;
    let text = Path::new(&globset::escape(base.to_str()?)).join(pattern.strip_prefix(&base).ok()?);
    GlobBuilder::new(text.to_str()?)
        .literal_separator(true)
        .build()
        .ok()
        .map(|glob| glob.compile_matcher())
}

/// Whether a path or a glob covers a path. Making it costs far more than asking it.
pub fn covering(pattern: &Path) -> impl Fn(&Path) -> bool + use<> {
    let pattern = trimmed(pattern).to_owned();
    let glob = matcher(&pattern);
    move |path| {
        glob.as_ref()
            .map_or(path.starts_with(&pattern), |glob| path.ancestors().any(|at| glob.is_match(at)))
    }
}
