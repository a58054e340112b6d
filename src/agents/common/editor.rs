//! Where editors keep their data, and how they name files.

use std::path::PathBuf;

use percent_encoding::percent_decode_str;

use crate::sys::Environment;

/// The settings folder of each application, on Linux and on macOS.
pub(crate) fn application_folders(environment: &Environment, names: &[&str]) -> Vec<PathBuf> {
    let settings =
        [environment.path_or("XDG_CONFIG_HOME", ".config"), environment.home().join("Library/Application Support")];
    settings.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))).collect()
}

/// The path in a URI such as `file:///a%20b` or `vscode-remote://host/a`. Other text is taken to be a path.
pub(crate) fn path_in_uri(text: &str) -> String {
    let Some((_, rest)) = text.split_once("://").filter(|(scheme, _)| !scheme.contains('/')) else {
        return without_slash_before_drive(text).to_owned();
    };
    let path = percent_decode_str(&rest[rest.find('/').unwrap_or(rest.len())..]).decode_utf8_lossy();
    without_slash_before_drive(&path).to_owned()
}

fn without_slash_before_drive(path: &str) -> &str {
    if matches!(path.as_bytes(), [b'/', b'a'..=b'z' | b'A'..=b'Z', b':', ..]) { &path[1..] } else { path }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_uri_is_decoded_and_a_path_is_not() {
        let uris = ["file:///a%20b", "vscode-remote://ssh-remote%2Bbox/srv", "file:///c%3A/x", "/100%25", "file://"];
        assert_eq!(uris.map(path_in_uri), ["/a b", "/srv", "c:/x", "/100%25", ""]);
    }
}
