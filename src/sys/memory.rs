//! Returns unused memory to the operating system, so that an idle daemon stays small.

/// glibc returns freed memory only from the top of the heap, unless it is asked.
pub(crate) fn trim_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code, reason = "malloc_trim takes no pointer, and any thread may call it")]
    unsafe {
        nix::libc::malloc_trim(0);
    }
}

/// Unmaps the program's code. What runs again is mapped again from the page cache.
///
/// Linux maps 64 kB around each instruction that it faults in. Starting up thus leaves most of the program resident,
/// the viewer and the command line included.
pub(crate) fn unmap_code() {
    #[cfg(target_os = "linux")]
    if let Some(code) = mapping_of(unmap_code as *const () as usize) {
        #[expect(unsafe_code, reason = "the mapping is of a file and is never written, so its content stays the same")]
        unsafe {
            nix::libc::madvise(code.start as *mut _, code.len(), nix::libc::MADV_DONTNEED);
        }
    }
}

/// The mapping that holds this address, if it is executable, read-only and backed by a file.
#[cfg(target_os = "linux")]
fn mapping_of(address: usize) -> Option<std::ops::Range<usize>> {
    String::from_utf8_lossy(&std::fs::read("/proc/self/maps").ok()?).lines().find_map(|line| {
        let [range, "r-xp", _, _, inode, ..] = Vec::from_iter(line.split(' '))[..] else { return None };
        let (start, end) = range.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        (inode != "0" && range.contains(&address)).then_some(range)
    })
}
