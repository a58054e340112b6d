//! Finds the Windows side of a machine that runs wakelog under WSL.

use std::path::{Path, PathBuf};

use super::{Environment, stall};

const PROFILES: &str = "/mnt/c/Users";
const NOT_PEOPLE: [&str; 4] = ["All Users", "Default", "Default User", "Public"];

/// The environments from which agents on Windows work out their folders. There are none outside WSL.
///
/// Some agents keep their Unix folders there, and others use `AppData` in place of the XDG folders.
pub(crate) fn windows_environments(linux: &Environment) -> Vec<Environment> {
    let homes = is_wsl(linux).then(|| stall::call(Path::new(PROFILES), windows_homes)).flatten();
    // WSL adds the Windows `PATH`, which names this person's profile. An administrator can list the others too.
    let is_on_path =
        |home: &PathBuf| std::env::split_paths(linux.text("PATH").unwrap_or_default()).any(|it| it.starts_with(home));
    let mut homes = homes.unwrap_or_default();
    if homes.iter().any(is_on_path) {
        homes.retain(is_on_path);
    }
    let both = |home: PathBuf| {
        let app_data = [("XDG_CONFIG_HOME", "AppData/Roaming"), ("XDG_DATA_HOME", "AppData/Local")];
        let variables = app_data.map(|(name, folder)| (name.into(), home.join(folder).into()));
        [Environment::new(home.clone(), []), Environment::new(home, variables)]
    };
    homes.into_iter().flat_map(both).collect()
}

/// A service does not have the variable, and a kernel of one's own may not have the name.
fn is_wsl(linux: &Environment) -> bool {
    let kernel = || std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default().to_lowercase();
    linux.text("WSL_DISTRO_NAME").is_some() || kernel().contains("microsoft")
}

/// Windows lets an ordinary user list only their own profile.
fn windows_homes() -> Vec<PathBuf> {
    let entries = Path::new(PROFILES).read_dir().into_iter().flatten().map_while(Result::ok);
    let people = entries.filter(|entry| NOT_PEOPLE.iter().all(|name| entry.file_name() != *name));
    let mut homes = Vec::from_iter(people.map(|entry| entry.path()).filter(|home| home.read_dir().is_ok()));
    homes.sort();
    homes
}
