//! `import` and `repair`. The first byte picks what the rest is: a chat export, or changes to a sound archive.

use std::fs;
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rusqlite::Connection;
use rusqlite::types::Value;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::{fixtures, seed};
use crate::agents::EXPORTED;
use crate::archive::{ChatExport, import_archive, repair};
use crate::store::{OtherArchive, Store};
use crate::sync::{Profiles, Sources};
use crate::watch::Exclusions;
use crate::{Archive, Roots};

/// The tables that another archive is read from, in either format.
const TABLES: &str = "'archive', 'machines', 'originals', 'pieces', 'chunks', 'file_states', 'session_rows', 'tombstones', 'scrub_rules', 'consumers', \
    'sightings', 'threads'";

/// How to make a file from the input, and how to read it.
type Check = (fn(&Path, &[u8]), fn(&Path));

const CHECKS: [Check; 6] = [
    (write_as_it_is, import_chats),
    (write_with_other_values, import),
    (write_with_other_values, repair_in_place),
    (write_with_other_bytes, import),
    (write_with_other_bytes, repair_in_place),
    (write_with_other_bytes, salvage),
];

/// An archive of this format, and one of format 1.
static ARCHIVES: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let [file, copy] = ["archive.db", "copy.db"].map(|name| folder.path().join(name));
    let roots = Roots::default().with("pi", fixtures::folder("pi").join(".pi/agent/sessions")).unwrap();
    let roots = roots.with("vibe", fixtures::folder("vibe").join(".vibe/logs/session")).unwrap();
    Archive::open(&file).unwrap().sync(&roots).unwrap();
    let database = Connection::open(&file).unwrap();
    let more = "INSERT INTO tombstones VALUES ('pi', 'gone', 'gone', 'forgotten', 'gone')";
    database.execute(more, []).and_then(|_| database.execute("VACUUM INTO ?", [copy.to_str()])).unwrap();
    [copy, fixtures::folder("../formats/1-repeated-ids.db")].map(|file| fs::read(file).unwrap())
});

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let exports = EXPORTED.iter().flat_map(|&agent| fixtures::of(agent)).flat_map(|export| {
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        zip.start_file("conversations.json", SimpleFileOptions::default()).unwrap();
        zip.write_all(export.text.as_bytes()).unwrap();
        [seed(0, zip.finish().unwrap().into_inner()), seed(0, export.text)]
    });
    let changes = (1..CHECKS.len()).flat_map(|check| [0, 1].map(|archive| seed(check, [archive, 20, 1, 3, 7])));
    exports.chain(changes).collect()
}

pub(super) fn run(input: &[u8]) {
    let Some((&choice, rest)) = input.split_first() else { return };
    let (folder, (write, read)) = (tempfile::tempdir().unwrap(), CHECKS[usize::from(choice) % CHECKS.len()]);
    let file = folder.path().join("input");
    write(&file, rest);
    read(&file);
}

fn write_as_it_is(file: &Path, input: &[u8]) {
    fs::write(file, input).unwrap();
}

/// The archive that the first byte picks, and the changes that follow it.
fn archive_and_changes(input: &[u8]) -> (Vec<u8>, &[[u8; 4]]) {
    let (&choice, changes) = input.split_first().unwrap_or((&0, &[]));
    (ARCHIVES[usize::from(choice) % ARCHIVES.len()].clone(), changes.as_chunks().0)
}

/// A change is a place and a byte. Most of an archive is zeros, so only the other bytes and their neighbours count.
fn write_with_other_bytes(file: &Path, input: &[u8]) {
    let (mut archive, changes) = archive_and_changes(input);
    let words = archive.as_chunks::<8>().0.iter().enumerate();
    let used: Vec<usize> =
        words.filter(|(_, word)| u64::from_le_bytes(**word) != 0).map(|(index, _)| 8 * index).collect();
    for &[low, high, within, byte] in changes {
        archive[used[usize::from(u16::from_le_bytes([low, high])) % used.len()] + usize::from(within % 8)] = byte;
    }
    fs::write(file, archive).unwrap();
}

/// A change is a column, a row and a value. The pages stay sound, as in an archive that someone has made up.
fn write_with_other_values(file: &Path, input: &[u8]) {
    let (archive, changes) = archive_and_changes(input);
    fs::write(file, archive).unwrap();
    let database = Connection::open(file).unwrap();
    database
        .execute_batch("PRAGMA foreign_keys = OFF; PRAGMA ignore_check_constraints = ON; PRAGMA synchronous = OFF")
        .unwrap();
    let sql =
        format!("SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.name IN ({TABLES})");
    let mut columns = database.prepare(&sql).unwrap();
    let columns: Vec<(String, String)> = columns.query_map([], |row| row.try_into()).unwrap().flatten().collect();
    for &[column, row, kind, byte] in changes.iter().take(16) {
        let (table, column) = &columns[usize::from(column) % columns.len()];
        let texts =
            ["", "../../a.jsonl", "/", "\0", "{}", r#"{"title":{"rank":3,"start":1e99},"place":{"rank":9}}"#, "claude"];
        let text = texts[usize::from(byte) % texts.len()];
        let value = match kind % 7 {
            0 => Value::Null,
            1 => text.to_owned().into(),
            2 => text.as_bytes().to_vec().into(),
            3 => byte.cast_signed().into(),
            4 => (1_i64 << (byte % 64)).into(),
            5 => (i64::MAX - i64::from(byte)).into(),
            _ => vec![byte; 32].into(),
        };
        let chosen = format!("(SELECT \"{column}\" FROM {table} LIMIT 1 OFFSET ?2)");
        // A value of the wrong type is refused.
        let _ = database.execute(
            &format!("UPDATE OR IGNORE {table} SET \"{column}\" = ?1 WHERE \"{column}\" IS {chosen}"),
            (value, row % 4),
        );
    }
}

fn no_sources() -> Sources {
    Sources {
        roots: Vec::new(),
        profiles: Profiles::default(),
        exclusions: Exclusions::none(),
        excluded_projects: Default::default(),
        project_names: None,
    }
}

fn own_archive(input: &Path) -> PathBuf {
    input.with_file_name("own.db")
}

fn import_chats(file: &Path) {
    let (Ok(Some(export)), own) = (ChatExport::at(file), own_archive(file)) else { return };
    let outcome = export.import(file, None, &own, || Ok(Store::create(&own)?), &no_sources(), &mut |_| {});
    check_import(outcome.map(drop), &own);
}

fn import(file: &Path) {
    let own = own_archive(file);
    let outcome = import_archive((file, file), None, || Ok(Store::create(&own)?), &no_sources(), &mut |_| {});
    check_import(outcome.map(drop), &own);
}

/// An import is refused before it opens the archive, or else leaves one that can be read.
fn check_import(outcome: anyhow::Result<()>, own: &Path) {
    match outcome {
        Ok(()) => check_readable(own),
        Err(error) => assert!(!own.exists(), "the import failed halfway: {error:#}"),
    }
}

fn repair_in_place(file: &Path) {
    if repair(file, None, &no_sources(), false, &mut |_| {}).is_ok() {
        check_readable(file);
    }
}

fn check_readable(file: &Path) {
    let archive = Archive::open(file).unwrap();
    archive.sessions(&Default::default()).unwrap();
    OtherArchive::open(file).unwrap().catalog().unwrap();
}

fn salvage(file: &Path) {
    let salvaged = OtherArchive::salvage(file).unwrap();
    for original in salvaged.catalog().unwrap().originals {
        original.pieces.iter().for_each(|piece| drop(salvaged.chunk(piece)));
    }
}
