//! The differences between inotify (Linux) and FSEvents (macOS).

use std::fs;
use std::path::Path;

use nix::sys::resource::{Resource, getrlimit};
use nix::sys::statfs::{Statfs, statfs};

/// How the kernel's watches behave. Tests run both strategies on inotify.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Strategy {
    /// As with inotify: each folder needs a watch, which reports every write.
    EachFolder,
    /// As with FSEvents: a watch covers a whole tree, is known by its real path, and reports no write until the
    /// writer closes the file. A process may have only a few.
    WholeTree,
}

impl Strategy {
    pub const NATIVE: Self = if cfg!(target_os = "macos") { Self::WholeTree } else { Self::EachFolder };
}

/// The default watch budget: a share of the system's limit that leaves room for editors and other programs.
pub fn default_budget() -> usize {
    if Strategy::NATIVE == Strategy::WholeTree {
        // notify refuses more paths than a twelfth of the descriptor limit, and FSEvents more than 4,096.
        let descriptors = getrlimit(Resource::RLIMIT_NOFILE).map_or(256, |(soft, _)| soft);
        return (descriptors / 16).min(2048) as usize;
    }
    // Inside a user namespace the second limit can be lower than the first.
    let limits = ["/proc/sys/fs/inotify/max_user_watches", "/proc/sys/user/max_inotify_watches"];
    let limit = limits.iter().filter_map(|file| fs::read_to_string(file).ok()?.trim().parse::<usize>().ok()).min();
    limit.unwrap_or(8192) / 2
}

/// Whether the path is on a mount whose files can change without a local event.
pub fn is_network_mount(path: &Path) -> bool {
    statfs(path).is_ok_and(|mount| is_network(&mount))
}

#[cfg(target_os = "linux")]
fn is_network(mount: &Statfs) -> bool {
    const MAGIC_NUMBERS: [u32; 14] = [
        0x0000_6969, // NFS
        0x0000_517B, // SMB
        0xFF53_4D42, // CIFS
        0xFE53_4D42, // SMB2
        0x0102_1997, // 9P, as on WSL's Windows drives
        0x6573_5546, // FUSE: sshfs, rclone, virtiofs
        0x5346_414F, // OpenAFS
        0x6B41_4653, // kAFS
        0x7375_7245, // Coda
        0x00C3_6400, // Ceph
        0x0BD0_0BD0, // Lustre
        0x4750_4653, // GPFS
        0x1983_0326, // BeeGFS
        0x786F_4256, // VirtualBox shared folders
    ];
    MAGIC_NUMBERS.contains(&(mount.filesystem_type().0 as u32))
}

#[cfg(not(target_os = "linux"))]
fn is_network(mount: &Statfs) -> bool {
    matches!(mount.filesystem_type_name(), "nfs" | "smbfs" | "afpfs" | "webdav" | "macfuse" | "osxfuse")
}
