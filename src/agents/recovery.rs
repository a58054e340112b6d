//! What an agent needs before it can resume a restored session.

pub(crate) enum Recovery {
    /// The agent reads the restored files, after the command in `preparation` if there is one.
    Files { preparation: Option<Vec<String>> },
    /// The agent reads only its own database, and can import a session into it.
    Import(Import),
    /// The agent reads only its own database, so it can resume the session only while that has it.
    WhileInDatabase,
    /// The agent reads only its own database, whose conversations the archive does not hold.
    Impossible,
    /// The agent's resume command does not open this kind of session, for the reason given.
    Unsupported(&'static str),
}

pub(crate) struct Import {
    /// The name of the restored file to convert.
    pub export_name: String,
    /// The name of the converted file, which is written beside it. `Agent::source` must not accept it.
    pub import_name: String,
    /// Returns `None` if the agent could not import this export.
    pub convert: fn(&[u8]) -> Option<Vec<u8>>,
    /// The command that takes the converted file as its last argument.
    pub command: &'static [&'static str],
}
