//! A session that is a folder of JSON files. They are exported as one document, from which `restore` gets them back.

use std::borrow::Cow;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Lenient, components, embedded};
use crate::agents::{Output, UnpackedFile, Unreadable};
use crate::model::{Container, Digest, Json, Part, Snapshot};
use crate::sys::stall;

const BLANKS: [char; 5] = [' ', '\t', '\r', '\n', '\u{feff}'];

/// One kind of session folder.
#[derive(Clone, Copy)]
pub(crate) struct SessionFolder {
    /// What the name of the export has after that of the folder.
    pub extension: &'static str,
    /// Whether a folder within the session's has files to keep.
    pub enters: fn(&[&str]) -> bool,
    pub keeps: fn(&[&str]) -> bool,
    /// What the reader must know of other sessions' folders.
    pub context: fn(&Path) -> Option<Json>,
    pub settings: Settings,
}

/// The file of a session's folder into which the agent copies its settings. Those may hold credentials.
#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub file: &'static str,
    /// The names of the fields that hold them.
    pub fields: &'static [&'static str],
    /// Removes what must not be stored.
    pub redact: fn(&mut Value),
}

impl Settings {
    /// A file that has nothing to remove keeps its bytes.
    fn redacted(&self, mut text: String) -> String {
        let Some(first) = self.fields.iter().filter_map(|field| text.find(&format!("\"{field}\""))).min() else {
            return text;
        };
        let Some(written) = embedded::<Value>(&with_finite_numbers(text.trim_matches(BLANKS))) else {
            // Nothing shows where the settings end in a damaged file.
            text.truncate(first);
            return text;
        };
        let mut kept = written.clone();
        (self.redact)(&mut kept);
        if kept == written { text } else { format!("{kept:#}\n") }
    }
}

/// Python writes `Infinity` and `NaN` into JSON. They become null.
fn with_finite_numbers(json: &str) -> Cow<'_, str> {
    static STRING_OR_NUMBER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?<string>"(?:[^"\\]|\\.)*")|-?Infinity|NaN"#).expect("the pattern is valid"));
    if !json.contains("Infinity") && !json.contains("NaN") {
        return json.into();
    }
    STRING_OR_NUMBER
        .replace_all(json, |found: &Captures| found.name("string").map_or("null", |it| it.as_str()).to_owned())
}

impl SessionFolder {
    /// The files to keep. Those at the top come first, and numbered names are in the order of their numbers.
    fn files(&self, top: &Path) -> io::Result<Vec<(PathBuf, Metadata)>> {
        let (mut files, mut folders) = (Vec::new(), vec![PathBuf::new()]);
        while let Some(folder) = folders.pop() {
            for entry in unless_gone(fs::read_dir(top.join(&folder)))?.into_iter().flatten() {
                stall::progress();
                let path = folder.join(entry?.file_name());
                let (is_entered, is_kept) = ((self.enters)(&components(&path)), (self.keeps)(&components(&path)));
                match (is_entered || is_kept).then(|| unless_gone(top.join(&path).metadata())).transpose()?.flatten() {
                    Some(found) if found.is_dir() && is_entered => folders.push(path),
                    Some(found) if found.is_file() && is_kept => files.push((path, found)),
                    _ => {}
                }
            }
        }
        files.sort_by_cached_key(|(path, _)| (path.parent().map(Path::to_owned), path.as_os_str().len(), path.clone()));
        Ok(files)
    }

    /// The files of an export, without any that do not belong in such a folder.
    pub fn unpack(&self, export: &[u8]) -> Option<Vec<UnpackedFile>> {
        let bundle: Bundle<serde::de::IgnoredAny> = serde_json::from_slice(export).ok()?;
        // The export may come from someone else's archive.
        let is_within = |path: &Path| path.components().all(|part| matches!(part, Component::Normal(_)));
        let belongs = |path: &Path| is_within(path) && (self.keeps)(&components(path));
        let files = bundle.files.into_iter().filter(|file| belongs(Path::new(&file.path)));
        let unpacked = |file: BundledFile| {
            let (content, is_redacted) = (file.text()?.into_bytes(), file.path == self.settings.file);
            Some(UnpackedFile { path: file.path.into(), content, is_redacted })
        };
        files.map(unpacked).collect()
    }
}

/// Agents delete files that they have replaced.
fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

impl Container for SessionFolder {
    fn is_folder(&self) -> bool {
        true
    }

    fn last_write(&self, folder: &Path, _: &Part) -> Option<Timestamp> {
        self.files(folder).ok()?.iter().filter_map(|(_, file)| file.modified().ok()?.try_into().ok()).max()
    }

    fn extend_stamp(&self, folder: &Path, stamp: Digest) -> Digest {
        // An error is ignored here, since the export reports it.
        let files = self.files(folder).unwrap_or_default();
        let numbers = files.iter().flat_map(|(_, file)| [file.size().cast_signed(), file.ctime(), file.ctime_nsec()]);
        numbers.fold(stamp, Digest::and_number)
    }

    fn open(&self, folder: &Path) -> io::Result<Box<dyn Snapshot>> {
        Ok(Box::new(OpenFolder { kind: *self, path: folder.to_owned() }))
    }
}

struct OpenFolder {
    kind: SessionFolder,
    path: PathBuf,
}

impl Snapshot for OpenFolder {
    fn parts(&self) -> io::Result<Option<Vec<Part>>> {
        let id = self.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let version = self.kind.extend_stamp(&self.path, Digest::default());
        let part = Part { file_name: format!("{id}{}", self.kind.extension), id, version };
        Ok(Some(Vec::from_iter((!self.kind.files(&self.path)?.is_empty()).then_some(part))))
    }

    fn export(&self, _: &Part) -> io::Result<Vec<u8>> {
        let (mut texts, settings) = (Vec::new(), self.kind.settings);
        for (path, _) in self.kind.files(&self.path)? {
            stall::progress();
            let text =
                unless_gone(fs::read(self.path.join(&path)))?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());

            let text = text.map(|text| if path == Path::new(settings.file) { settings.redacted(text) } else { text });
            texts.extend(text.map(|text| (path.to_string_lossy().into_owned(), text)));
        }
        let files = texts.iter().map(|(path, text)| BundledFile::of(path, text)).collect::<Result<_, _>>()?;
        let context =
            (self.kind.context)(&self.path).map(|json| RawValue::from_string(json.into_text())).transpose()?;
        Ok(serde_json::to_vec(&Bundle { context, files })?)
    }
}

/// The export of a folder.
#[derive(Serialize, Deserialize)]
pub(crate) struct Bundle<'a, C> {
    pub context: Option<C>,
    #[serde(borrow)]
    pub files: Vec<BundledFile<'a>>,
}

impl<'a, C> Bundle<'a, C> {
    pub fn file(&self, path: &str) -> Option<&BundledFile<'a>> {
        self.files.iter().find(|file| file.path == path)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct BundledFile<'a> {
    pub path: String,
    /// Each JSON object or array as it was written, and what lies between them as strings.
    #[serde(borrow)]
    pieces: Vec<Piece<'a>>,
}

#[derive(Serialize)]
#[serde(transparent)]
struct Piece<'a>(Cow<'a, RawValue>);

impl<'de: 'a, 'a> Deserialize<'de> for Piece<'a> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(|json| Self(Cow::Borrowed(json)))
    }
}

impl<'a> BundledFile<'a> {
    fn of(path: &str, mut rest: &'a str) -> serde_json::Result<Self> {
        let (mut pieces, is_log) = (Vec::new(), path.ends_with(".jsonl"));
        while !rest.is_empty() {
            // A torn line must not take the next ones with it.
            let unit = rest.split_inclusive('\n').next().filter(|_| is_log).unwrap_or(rest);
            let json =
                unit.starts_with(['{', '[']).then(|| serde_json::Deserializer::from_str(unit).into_iter().next());
            let (piece, length) = match (json.flatten(), unit.len() - unit.trim_start_matches(BLANKS).len()) {
                (Some(Ok::<&RawValue, _>(json)), _) => (Cow::Borrowed(json), json.get().len()),
                (_, blanks) => {
                    let length = if blanks > 0 { blanks } else { unit.len() };
                    (Cow::Owned(serde_json::value::to_raw_value(&unit[..length])?), length)
                }
            };
            pieces.push(Piece(piece));
            rest = &rest[length..];
        }
        Ok(Self { path: path.to_owned(), pieces })
    }

    fn text(&self) -> Option<String> {
        let texts = self.pieces.iter().map(|Piece(json)| match json.get() {
            string if string.starts_with('"') => serde_json::from_str(string).ok(),
            json => Some(json.to_owned()),
        });
        texts.collect()
    }

    /// The file's JSON values that are a `T`. Anything else is reported, but for a last line that is being written.
    pub fn values<'s, T: Deserialize<'s>>(&'s self, out: &mut Output) -> Result<Vec<T>, Unreadable> {
        let mut values = Vec::new();
        for (index, Piece(json)) in self.pieces.iter().enumerate() {
            if !json.get().starts_with('"') {
                values.extend(serde_json::from_str::<Lenient<T>>(json.get())?.0);
                continue;
            }
            let text: String = serde_json::from_str(json.get())?;
            let is_unfinished =
                self.path.ends_with(".jsonl") && index + 1 == self.pieces.len() && !text.ends_with('\n');
            if !is_unfinished && !text.trim_matches(BLANKS).is_empty() {
                out.skip(Unreadable::Damaged("a file or line that is not whole JSON"));
            }
        }
        Ok(values)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_export_cannot_name_a_file_outside_its_folder() {
        let settings = Settings { file: "", fields: &[], redact: |_| {} };
        let folder = SessionFolder {
            extension: "",
            enters: |_| true,
            keeps: |path| path.len() == 2,
            context: |_| None,
            settings,
        };
        let files = ["../a", "/a", "a", "a/b"].map(|path| serde_json::json!({"path": path, "pieces": [{}, "\n"]}));
        let export = serde_json::json!({ "files": files }).to_string();
        let files = folder.unpack(export.as_bytes()).unwrap().into_iter().map(|file| (file.path, file.content));
        assert_eq!(Vec::from_iter(files), [("a/b".into(), b"{}\n".into())]);
    }
}
