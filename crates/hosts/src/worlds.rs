//! Which world a host is tried in, and where a policy lies there.

use std::path::Path;

use sandtrial_lab::files::resolve;
use sandtrial_lab::world::World;

use crate::context::Context;
use crate::policy::Grant;

/// The world of a host that has no settings to mirror, and the policy as it lies there. With no
/// policy, the workspace is writable.
pub fn plain_world(context: &Context, is_mirror: bool) -> (World, Grant) {
    let mode = sandtrial_core::policy::Mode::WorkspaceWrite;
    let grant = context.grant.clone().unwrap_or_else(|| Grant::bare(mode, &context.project));
    let world = if is_mirror {
        users_world(context, true)
    } else if grant.git_open.is_empty() {
        World::plain(&context.home)
    } else {
        World::of_copy(&context.home, &context.project)
    };
    let grant = rebase(&grant, context, &world);
    (world, grant)
}

/// The user's world, with the policy if there is one.
pub fn own_world(context: &Context, host: &Path, is_mirror: bool) -> (World, Option<Grant>) {
    let world = World { host: Some(resolve(host)), ..users_world(context, is_mirror) };
    let grant = context.grant.as_ref().map(|grant| rebase(grant, context, &world));
    (world, grant)
}

fn users_world(context: &Context, is_mirror: bool) -> World {
    let of = if is_mirror { World::of_mirror } else { World::of_copy };
    let (path, environment) = (context.path(), context.environment.clone());
    World { path, environment, ..of(&context.home, &context.project) }
}

/// A policy as it lies in a world whose project may be elsewhere.
fn rebase(grant: &Grant, context: &Context, world: &World) -> Grant {
    let above_home = context.home.starts_with(&context.project);
    grant.moved(|path| match path.strip_prefix(&context.project) {
        Ok(rest) if !above_home || rest.as_os_str().is_empty() => {
            world.project.components().chain(rest.components()).collect()
        }
        _ => path.to_owned(),
    })
}
