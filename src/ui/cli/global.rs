//! The flags that every command takes.

use std::path::PathBuf;

use crate::app::NamedRoot;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Global options")]
pub(super) struct GlobalArgs {
    /// The archive to use; reading it does not sync it [default: $WAKELOG_DB, else ~/.local/share/wakelog/sessions.db]
    #[arg(long, global = true, value_name = "FILE")]
    pub db: Option<PathBuf>,
    /// The settings to use [default: $WAKELOG_CONFIG, else ~/.config/wakelog/config.toml]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Read this folder instead of the agent's usual ones; may be repeated
    #[arg(long, global = true, value_name = "AGENT=DIR")]
    pub root: Vec<NamedRoot>,
    /// Read the archive as it is, without syncing first
    #[arg(long, global = true)]
    pub no_sync: bool,
    /// Print JSON: one object, or one object a line for a list
    #[arg(long, global = true)]
    pub json: bool,
    /// Log why each path was watched, skipped, polled or synced
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
}
