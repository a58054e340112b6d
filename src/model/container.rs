//! Sources that are read by exporting a document for each session.

use std::io;
use std::path::Path;

use jiff::Timestamp;

use super::Digest;

/// A source whose own bytes are not stored: an agent's live database, or a session that is spread
/// over many files. Each session is exported as a document, which is then stored and parsed.
///
/// The methods take the full path of the file that is watched.
pub(crate) trait Container: Sync {
    /// Whether writes may go to a `-wal` file, which must then be watched too.
    fn has_wal(&self) -> bool {
        false
    }

    /// Whether its path is that of a folder, all of whose files are one session.
    fn is_folder(&self) -> bool {
        false
    }

    /// When a session last changed, where the container's own time does not tell.
    fn last_write(&self, _file: &Path, _: &Part) -> Option<Timestamp> {
        None
    }

    /// Adds to the file's `stamp` the state of any other files that hold its data. This runs at
    /// every scan, so it must be cheap.
    fn extend_stamp(&self, _file: &Path, stamp: Digest) -> Digest {
        stamp
    }

    /// Whether it is too large to list at every write, and so has [`Snapshot::recent_parts`].
    fn lists_recent(&self) -> bool {
        false
    }

    /// Opens it without writing to it or creating files beside it.
    fn open(&self, file: &Path) -> io::Result<Box<dyn Snapshot>>;
}

/// An open container, which serves many exports. Each call reads one consistent state, and holds no
/// transaction afterwards.
pub(crate) trait Snapshot {
    /// Lists the sessions without reading all their data. `None` if it has tables, but none that the agent reads.
    fn parts(&self) -> io::Result<Option<Vec<Part>>>;

    /// Some of `parts`: the sessions that were written last. Its cost does not grow with the container.
    fn recent_parts(&self) -> io::Result<Option<Vec<Part>>> {
        self.parts()
    }

    /// Exports one session. The same data must always give the same bytes.
    fn export(&self, part: &Part) -> io::Result<Vec<u8>>;

    /// Exports the session's last records again, given the last bytes of its stored export. `None` if those have
    /// too few records, or if something has changed that affects how earlier ones are read.
    fn export_end(&self, _: &Part, _stored: &[u8]) -> io::Result<Option<ExportEnd>> {
        Ok(None)
    }
}

/// The end of a session's export, from the start of a record.
pub(crate) struct ExportEnd {
    /// Where that record starts in the stored bytes.
    pub start: usize,
    /// What makes a document of an end, when it is put before it.
    pub head: &'static [u8],
    pub bytes: Vec<u8>,
}

/// One session in a container.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    /// The id by which `export` finds the session.
    pub id: String,
    /// The file name of its export, which `restore` writes beside the container. `Agent::source`
    /// must classify that file as a document.
    pub file_name: String,
    /// Changes whenever the session's data does.
    pub version: Digest,
}
