//! Turns bytes as they lie on disk into text that a reader can parse. A bad line costs only itself.

use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::de::IgnoredAny;

use crate::agents::{Output, Reader, Section, Unreadable};
use crate::model::{Digest, ProblemKind, Problems, SessionRef, within_limits, without_lone_surrogates};

/// The longest line, and the longest document, that is parsed.
pub(crate) const LINE_LIMIT: usize = 128 << 20;

const BYTE_ORDER_MARK: char = '\u{feff}';
const DETAIL_CHARACTERS: usize = 160;

/// Feeds a reader, and gathers what it yields and what it cannot read.
pub(crate) struct Parse<'r> {
    reader: &'r mut dyn Reader,
    out: Output,
    problems: Problems,
}

impl<'r> Parse<'r> {
    pub fn new(reader: &'r mut dyn Reader) -> Self {
        Self { out: Output::new(reader.session()), reader, problems: Problems::default() }
    }

    /// Reads a line, without its newline, that lies at `offset`.
    pub fn line(&mut self, bytes: &[u8], offset: u64, number: u64) {
        self.out.set_offset(offset);
        let text = to_text(bytes);
        // After a crash, a file system can leave NULs in place of a record, or of part of one.
        let outcome = match memchr::memchr(0, bytes) {
            None => self.objects(trim(&text)),
            Some(_) if trim(&text).is_empty() => Err(Unreadable::Damaged("only NUL bytes")),
            Some(_) => text.split('\0').map(|text| self.objects(trim(text))).fold(Ok(()), Result::and),
        };
        for error in self.out.take_skipped().into_iter().chain(outcome.err()) {
            self.problem(number, trim(&text), &error);
        }
    }

    pub fn document(&mut self, bytes: &[u8]) -> Result<(), String> {
        self.read(trim(&to_text(bytes))).map_err(|error| detail(&error))?;
        for reason in self.out.take_skipped() {
            self.problem(1, "", &reason);
        }
        Ok(())
    }

    pub fn problem(&mut self, line: u64, text: &str, error: &Unreadable) {
        let kind = if matches!(error, Unreadable::Unknown(_)) { ProblemKind::Unknown } else { ProblemKind::Damaged };
        // Within one line, serde's line number is noise.
        self.problems.add(kind, line, || (detail(error).replace(" at line 1 column", " at column"), Digest::of(text)));
    }

    pub fn finish(self) -> (Vec<Section>, Problems) {
        (self.out.finish(), self.problems)
    }

    fn objects(&mut self, text: &str) -> Result<(), Unreadable> {
        if text.is_empty() {
            return Ok(());
        }
        self.object(text).or_else(|error| self.glued_objects(text).unwrap_or(Err(error)))
    }

    fn object(&mut self, text: &str) -> Result<(), Unreadable> {
        if !text.starts_with('{') {
            return Err(Unreadable::Damaged("not a JSON object in UTF-8 on one line"));
        }
        self.read(text)
    }

    fn read(&mut self, text: &str) -> Result<(), Unreadable> {
        match self.read_as_it_is(text) {
            Err(Unreadable::Json(error)) if error.is_syntax() => {
                self.read_as_it_is(&within_limits(text).ok_or(error)?.to_string())
            }
            outcome => outcome,
        }
    }

    fn read_as_it_is(&mut self, text: &str) -> Result<(), Unreadable> {
        catch_unwind(AssertUnwindSafe(|| self.reader.read(text, &mut self.out)))
            .unwrap_or(Err(Unreadable::Damaged("the reader panicked, which is a bug in wakelog")))
    }

    /// Reads a line in which more follows a complete object. That object would have been stored had
    /// the file been read just then, so it must be stored now. `None` if the line is not of that kind.
    fn glued_objects(&mut self, mut text: &str) -> Option<Result<(), Unreadable>> {
        first_object(text).filter(|&end| end < text.len())?;
        let mut outcome = Ok(());
        while !text.is_empty() {
            let (object, rest) = text.split_at(first_object(text).unwrap_or(text.len()));
            outcome = outcome.and(self.object(object));
            text = trim(rest);
        }
        Some(outcome)
    }
}

/// Whether a last line that has no newline yet is complete all the same.
pub(crate) fn is_complete(bytes: &[u8]) -> bool {
    let text = to_text(bytes);
    let text = trim(&text);
    text.ends_with('}') && serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>().all(|value| value.is_ok())
}

/// What one line or one document yields when it is all that a fresh reader is given.
pub(crate) fn parse_alone(reader: &mut dyn Reader, bytes: &[u8], is_document: bool) -> Vec<Section> {
    let mut parse = Parse::new(reader);
    // Some readers learn their session from a header, and what has no session is dropped.
    parse.out.enter(&SessionRef::new(""));
    if !is_document {
        parse.line(bytes, 0, 1);
    } else if let Err(detail) = parse.document(bytes) {
        tracing::debug!("a stored document cannot be parsed: {detail}");
    }
    parse.finish().0
}

fn first_object(text: &str) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next().filter(|value| value.is_ok() && text.starts_with('{')).map(|_| values.byte_offset())
}

fn trim(text: &str) -> &str {
    text.trim_matches([' ', '\t', '\r', '\n', '\0', BYTE_ORDER_MARK])
}

fn detail(error: &Unreadable) -> String {
    error.to_string().chars().take(DETAIL_CHARACTERS).collect()
}

fn to_text(bytes: &[u8]) -> Cow<'_, str> {
    // The lossy call alone is several times slower on valid text.
    without_lone_surrogates(str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed))
}
