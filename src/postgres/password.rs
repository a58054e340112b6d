//! Reads `~/.pgpass`, which keeps a password out of the settings and the command line.

use std::os::unix::fs::PermissionsExt;

use nix::unistd::{User, getuid};

use super::Address;

/// The password of the first line that matches, as `host:port:database:user:password`.
pub(super) fn from_file(address: &Address) -> Option<String> {
    let path = &address.password_file;
    if path.metadata().ok().filter(|file| file.is_file())?.permissions().mode() & 0o077 != 0 {
        tracing::warn!("{}: ignored, since others may read it; `chmod 600` it", path.display());
        return None;
    }
    let own_name = || Some(User::from_uid(getuid()).ok()??.name);
    let user = address.config.get_user().map(String::from).or_else(own_name)?;
    let (host, port) = (address.host(), address.port().to_string());
    let wanted = [&host, &port, address.config.get_dbname().unwrap_or(&user), &user];

    let text = std::fs::read(path).inspect_err(|error| tracing::warn!("{}: cannot read: {error}", path.display()));
    String::from_utf8_lossy(&text.ok()?).trim_start_matches('\u{feff}').lines().find_map(|line| {
        let mut fields = fields(line);
        if fields[0] == "localhost" && host.starts_with('/') {
            fields[0].clone_from(&host);
        }
        let matches = fields.iter().zip(wanted).all(|(field, want)| field == "*" || field == want);
        fields.into_iter().nth(wanted.len()).filter(|_| matches)
    })
}

fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => field.extend(characters.next()),
            ':' => fields.push(std::mem::take(&mut field)),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}
