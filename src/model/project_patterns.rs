//! The settings' patterns for projects. They ignore letter case, and treat `\` in a path as `/`.

use globset::{GlobBuilder, GlobSet};

use super::project::{Place, fold_case, folders_of};

/// Projects picked by globs, which match any name of a project, or any folder that contains it.
#[derive(Clone, Debug, Default)]
pub(crate) struct ProjectSet {
    patterns: Vec<String>,
    globs: GlobSet,
}

impl ProjectSet {
    pub fn new(patterns: Vec<String>) -> Result<Self, globset::Error> {
        let globs = patterns.iter().map(|pattern| {
            let pattern = if is_windows_path(pattern) { spelling(pattern) } else { fold_case(pattern) };
            GlobBuilder::new(pattern.trim_end_matches('/')).literal_separator(true).build()
        });
        Ok(Self { globs: GlobSet::new(globs.collect::<Result<Vec<_>, _>>()?)?, patterns })
    }

    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    pub fn matches(&self, place: &Place) -> bool {
        self.best_match(place).is_some()
    }

    /// The index of the pattern that matches the deepest folder, else a name. The longer pattern wins a tie.
    fn best_match(&self, place: &Place) -> Option<usize> {
        if self.is_empty() {
            return None;
        }
        let paths = place.paths().map(spelling).flat_map(|path| [through_wsl(&path), Some(path)]);
        let paths: Vec<_> = paths.flatten().collect();
        let names: Vec<_> = place.names().map(fold_case).collect();
        let folders = paths.iter().flat_map(|path| folders_of(path)).map(|it| (1 + it.matches('/').count(), it));
        let candidates = folders.chain(names.iter().map(|name| (0, name.as_str())));
        let matches =
            candidates.flat_map(|(depth, text)| self.globs.matches(text).into_iter().map(move |at| (depth, at)));
        matches.max_by_key(|&(depth, at)| (depth, self.patterns[at].len())).map(|(_, at)| at)
    }
}

/// The `[projects]` setting: patterns, each with the name for what it matches.
#[derive(Clone, Debug, Default)]
pub(crate) struct ProjectNames {
    set: ProjectSet,
    names: Vec<String>,
}

impl ProjectNames {
    pub fn new(rules: Vec<(String, String)>) -> Result<Self, globset::Error> {
        let (patterns, names) = rules.into_iter().unzip();
        Ok(Self { set: ProjectSet::new(patterns)?, names })
    }

    pub fn rules(&self) -> Vec<(&String, &String)> {
        self.set.patterns.iter().zip(&self.names).collect()
    }

    pub fn name_for(&self, place: &Place) -> Option<&str> {
        self.set.best_match(place).map(|at| self.names[at].as_str())
    }
}

/// Whether a pattern's backslashes are separators. Otherwise they escape wildcards.
fn is_windows_path(pattern: &str) -> bool {
    has_drive(pattern) || pattern.split('\\').skip(1).any(|rest| !rest.starts_with(['*', '?', '[', ']', '{', '}']))
}

fn has_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [letter, b':'] | [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic())
}

/// One spelling for `C:\Code`, `\\?\C:\Code` and an editor's `/c:/code`.
fn spelling(path: &str) -> String {
    let path = fold_case(path).replace('\\', "/");
    let bare = path.strip_prefix("//?/").or(path.strip_prefix('/')).filter(|bare| has_drive(bare));
    bare.unwrap_or(&path).to_owned()
}

/// Converts between `c:/code` and `/mnt/c/code`, which is the same folder in WSL.
fn through_wsl(path: &str) -> Option<String> {
    if has_drive(path) {
        return Some(format!("/mnt/{}{}", &path[..1], &path[2..]));
    }
    let (letter, rest) = path.strip_prefix("/mnt/")?.split_at_checked(1)?;
    Some(format!("{letter}:{rest}")).filter(|path| has_drive(path))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::project_of;

    fn place(cwd: &str) -> Place {
        Place { folder_name: project_of(cwd).map(str::to_owned), cwd: Some(cwd.to_owned()), ..Place::default() }
    }

    #[test]
    fn a_pattern_matches_in_any_case_and_either_style_of_path() {
        for (pattern, cwd, matches) in [
            ("secret-*", "/work/Secret-Plan", true),
            ("/Clients/", "/clients/acme", true),
            ("CAFÉ", "/work/cafe\u{301}", true),
            (r"C:\Clients", r"c:\clients\acme\api", true),
            (r"C:\*\acme\", "C:/clients/acme", true),
            ("c:/clients", r"\\?\C:\Clients\acme", true),
            ("c:/clients", "/C:/Clients/acme", true),
            (r"C:\clients", "/mnt/c/Clients/acme", true),
            ("/mnt/c/clients", r"C:\Clients\acme", true),
            (r"\\server\share", r"\\Server\Share\acme", true),
            (r"**\acme", r"D:\clients\acme\api", true),
            (r"\[old\]", "/work/[old]", true),
            (r"C:\clients", r"C:\clients-old", false),
            (r"C:\clients", r"D:\clients", false),
            ("c:/*", "/mnt/cache/acme", false),
            ("clients", "/clients/acme", false),
        ] {
            let set = ProjectSet::new(vec![pattern.to_owned()]).unwrap();
            assert_eq!(set.matches(&place(cwd)), matches, "{pattern} on {cwd}");
        }
    }

    #[test]
    fn the_deepest_folder_gives_the_name() {
        let rules = [("/code", "misc"), ("/code/shop", "store"), ("/code/s*", "other"), ("api", "backend")];
        let names = ProjectNames::new(rules.map(|(from, to)| (from.to_owned(), to.to_owned())).into()).unwrap();
        let worktree = Place { repository: Some("/code/shop".to_owned()), ..place("/code/fix") };
        let places = [place("/code/shop/api"), place("/code/kiln"), place("/srv/api"), worktree, place("/srv")];
        assert_eq!(
            places.map(|place| names.name_for(&place)),
            [Some("store"), Some("misc"), Some("backend"), Some("store"), None]
        );
    }
}
