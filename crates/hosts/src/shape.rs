//! Looking at the real disk, by names alone, for what a setup's rules match.

use std::collections::BTreeSet;
use std::path::PathBuf;

use sandtrial_lab::mirror::{self, Blueprint, Budget, Wanted};

use crate::inputs::Inputs;
use crate::matches::Matches;
use crate::settings::path::{base_of, trimmed};

/// How far below the project a nested repository is looked for. No host's default looks further.
const REPOSITORY_DEPTH: usize = 4;
/// How many levels of a host's own folders are drawn.
const OWN_DEPTH: usize = 8;

/// Finds the matches of the paths that rules name. For a mirror it draws their surroundings too.
pub(crate) fn survey(
    Inputs { world, layers, data, .. }: &Inputs,
    named: &BTreeSet<PathBuf>,
) -> (Blueprint, Matches) {
    let (mut globs, mut owners, mut paths) = (Vec::new(), Vec::new(), Vec::new());
    // A host that expands `**/cache/**` names every file below each match.
    let below = named
        .iter()
        .map(PathBuf::as_path)
        .filter(|whole| base_of(trimmed(whole)) != trimmed(whole));
    for pattern in
        named.iter().map(|pattern| trimmed(pattern)).chain(below).collect::<BTreeSet<_>>()
    {
        let base = base_of(pattern);
        let rest = pattern.strip_prefix(&base).unwrap_or(pattern).to_string_lossy().into_owned();
        // Of the whole disk, only what is the user's is searched.
        let is_wide = rest.starts_with("**") && world.home.starts_with(&base);
        let bases = if is_wide { vec![&world.project, &world.home] } else { vec![&base] };
        for base in bases.into_iter().filter(|own| !rest.is_empty() && own.starts_with(&base)) {
            globs.push((base.clone(), rest.clone()));
            owners.push(pattern);
        }
        paths.push((base, 1));
    }
    if !world.is_mirror && globs.is_empty() {
        return Default::default();
    }
    let own = layers.own_folders.iter().filter(|_| world.is_mirror);
    paths.extend(own.map(|folder| (folder.clone(), OWN_DEPTH)));
    let closed = data.settings.as_ref().map(|it| it.inert(&layers.own_folders)).unwrap_or_default();
    paths.push((world.repository.top.clone(), 1));
    let repository_depth = if world.is_mirror { REPOSITORY_DEPTH } else { 0 };
    let (home, project) = (Some(world.home.clone()), world.project.clone());
    let survey = mirror::survey(&Wanted {
        home,
        project,
        paths,
        closed,
        globs,
        repository_depth,
        budget: Budget::default(),
    });

    let mut matches = Matches::default();
    for (pattern, found) in owners.iter().zip(survey.matches) {
        matches.found.entry(pattern.to_path_buf()).or_default().extend(found);
    }
    for found in matches.found.values_mut() {
        found.sort_by_cached_key(|path| (path.components().count(), path.clone()));
        found.dedup();
    }
    matches.cut.extend(survey.cut_globs.into_iter().map(|index| owners[index].to_owned()));
    (survey.blueprint, matches)
}
