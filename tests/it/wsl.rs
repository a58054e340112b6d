//! Under WSL, the agents on the Windows side are read too.
#![cfg(target_os = "linux")]

use crate::support::{Claude, Home, Run, Views, can_unshare, write};

#[test]
fn the_windows_profile_is_found_and_its_paths_give_projects() {
    if !can_unshare() {
        return;
    }
    let home = Home::new();
    for (user, id) in [("Ann Lee", "windows"), ("Default", "template"), ("Other", "theirs")] {
        let mut session = Claude { cwd: r"C:\Users\Ann Lee\code\shop".to_owned(), ..Claude::new(id) };
        write(&home.join(format!("drives/c/Users/{user}/.claude/projects/C--shop/{id}.jsonl")), session.turn(id));
    }
    let sync = |distribution: &str| {
        let wrapper = ["unshare", "-Urm", "sh", "-c", r#"mount --bind drives /mnt && exec "$@""#, "sh"];
        Run::of(
            home.command_under(&wrapper, &["sync"])
                .envs([("WSL_DISTRO_NAME", distribution), ("PATH", "/usr/bin:/bin:/mnt/c/Users/Ann Lee/bin")]),
            "",
        )
        .ok();
        home.rows("SELECT id, project FROM sessions")
    };
    if !std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap().to_lowercase().contains("microsoft") {
        assert!(sync("").is_empty());
    }
    assert_eq!(sync("Ubuntu"), ["windows|shop"]);
}
