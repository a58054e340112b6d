//! Which folders lie on the way to an agent's transcripts.

use std::path::Path;

use super::components;

/// Whether `folder` is a stretch of `way`, in which `*` stands for any name. The stretch may begin
/// anywhere, since a root may be any folder along the way.
pub(crate) fn lies_along(folder: &Path, way: &[&str]) -> bool {
    let names = components(folder);
    names.is_empty()
        || way
            .windows(names.len())
            .any(|stretch| stretch.iter().zip(&names).all(|(step, name)| *step == "*" || step == name))
}
