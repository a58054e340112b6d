//! How much room a disk has.

use std::path::Path;

/// The bytes that this user may still write on the disk of `file`. `None` if the file system does not say.
pub(crate) fn free_space(file: &Path) -> Option<u64> {
    let disk = nix::sys::statvfs::statvfs(file).ok().filter(|disk| disk.blocks() > 0)?;
    // The types of these fields differ between systems.
    (u128::from(disk.blocks_available()) * u128::from(disk.fragment_size())).try_into().ok()
}
