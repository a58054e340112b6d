//! Tells local disks from other mounts without touching a path, which could wake an automounter or hang.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::process::Run;

const LOCAL_TYPES: [&str; 16] = [
    "apfs", "bcachefs", "btrfs", "ecryptfs", "exfat", "ext2", "ext3", "ext4", "f2fs", "hfs", "ntfs3", "overlay",
    "tmpfs", "vfat", "xfs", "zfs",
];

/// Each mount point and whether it is local, in the order of mounting.
pub(crate) struct Mounts(Vec<(PathBuf, bool)>);

impl Mounts {
    /// If the table cannot be read, nothing counts as local.
    pub fn read() -> Self {
        if cfg!(target_os = "macos") {
            let run = Run { input: &[], time_limit: Duration::from_secs(2), stop: &|| false, capture: Some(1 << 20) };
            let outcome = run.run(&mut Command::new("/sbin/mount")).ok().filter(|outcome| outcome.end.is_success());
            Self::from_mount(&String::from_utf8_lossy(&outcome.map(|outcome| outcome.stdout).unwrap_or_default()))
        } else {
            Self::from_proc(&String::from_utf8_lossy(&std::fs::read("/proc/self/mounts").unwrap_or_default()))
        }
    }

    /// `path` must be absolute and contain no symbolic link. The mount at `/` counts as local whatever its type,
    /// which is often unusual in a container, since every process uses it anyway.
    pub fn is_local(&self, path: &Path) -> bool {
        let containing = self.0.iter().filter(|(point, _)| path.starts_with(point));
        containing
            .max_by_key(|(point, _)| point.as_os_str().len())
            .is_some_and(|(point, is_local)| *is_local || point.parent().is_none())
    }

    /// Parses Linux's lines of `device point type options`.
    pub fn from_proc(table: &str) -> Self {
        let mounts = table.lines().filter_map(|line| {
            let mut fields = line.split(' ').skip(1);
            let escapes = [(r"\040", " "), (r"\011", "\t"), (r"\012", "\n"), (r"\134", "\\")];
            let point = escapes.iter().fold(fields.next()?.to_owned(), |point, (code, text)| point.replace(code, text));
            Some((point.into(), LOCAL_TYPES.contains(&fields.next()?)))
        });
        Self(mounts.collect())
    }

    /// Parses macOS's lines of `device on point (type, options)`.
    fn from_mount(table: &str) -> Self {
        let mounts = table.lines().filter_map(|line| {
            let (point, details) = line.split_once(" on ")?.1.rsplit_once(" (")?;
            // Folders such as `/Users` are firmlinks into the data volume, and a mount may be listed under either.
            let short = point.strip_prefix("/System/Volumes/Data").filter(|short| short.starts_with('/'));
            Some((short.unwrap_or(point).into(), LOCAL_TYPES.contains(&details.split([',', ')']).next()?)))
        });
        Self(mounts.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_deepest_and_latest_mount_decides() {
        let linux = Mounts::from_proc(
            "none / fuse.fuse-overlayfs rw 0 0\nauto.net /net autofs rw 0 0\nnas:/x /home/ann/my\\040nas nfs4 rw 0 0\n\
             systemd-1 /data autofs rw 0 0\n/dev/sdb1 /data xfs rw 0 0\n",
        );
        let macos = Mounts::from_mount(
            "/dev/disk3s1s1 on / (apfs, sealed, local)\nmap -hosts on /net (autofs, automounted)\n\
             //ann@nas/x on /System/Volumes/Data/home/ann/my nas (smbfs)\n",
        );
        for mounts in [linux, macos] {
            let paths = ["/home/ann/shop", "/network", "/data/shop", "/net/host", "/home/ann/my nas/shop"];
            assert_eq!(paths.map(|path| mounts.is_local(path.as_ref())), [true, true, true, false, false]);
        }
        assert!(!Mounts::from_proc("").is_local("/home".as_ref()));
    }
}
