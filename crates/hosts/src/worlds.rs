//! Which world a host is tried in, and where a policy lies there.

use std::path::Path;

use sandtrial_lab::world::World;

use crate::context::Context;
use crate::policy::Grant;

/// The world of a host that has no settings to mirror, and the policy as it lies there. With no
/// policy, the workspace is writable.
pub fn plain_world(context: &Context, is_mirror: bool) -> (World, Grant) {
    let mode = sandtrial_core::policy::Mode::WorkspaceWrite;
    let grant = context.grant.clone().unwrap_or_else(|| Grant::bare(mode, &context.project));
    if is_mirror {
        return (real_world(context), grant);
    } else if grant.git_open.is_empty() {
        let world = World::plain(&context.home);
        let moved = rebase(&grant, context, &world);
        return (world, moved);
    }
    copied_world(context, &grant)
}

/// A copy of the user's world, and a policy as it lies there.
pub fn copied_world(context: &Context, grant: &Grant) -> (World, Grant) {
    let world = World::of_copy(&context.home, &context.project);
    let moved = rebase(grant, context, &world);
    (world, moved)
}

/// The user's world, with the policy if there is one.
pub fn own_world(context: &Context, host: &Path, is_mirror: bool) -> (World, Option<Grant>) {
    let host = Some(sandtrial_lab::files::resolve(host));
    if is_mirror {
        return (World { host, ..real_world(context) }, context.grant.clone());
    }
    let world = World {
        host,
        path: context.path(),
        environment: context.environment.clone(),
        ..World::of_copy(&context.home, &context.project)
    };
    let grant = context.grant.as_ref().map(|grant| rebase(grant, context, &world));
    (world, grant)
}

fn real_world(context: &Context) -> World {
    World {
        path: context.path(),
        environment: context.environment.clone(),
        ..World::of_mirror(&context.home, &context.project)
    }
}

fn rebase(grant: &Grant, context: &Context, world: &World) -> Grant {
    let above_home = context.home.starts_with(&context.project);
    grant.moved(|path| match path.strip_prefix(&context.project) {
        Ok(rest) if !above_home || rest.as_os_str().is_empty() => {
            world.project.components().chain(rest.components()).collect()
        }
        _ => path.to_owned(),
    })
}
