//! The flags that every command takes.

use std::path::PathBuf;
use std::str::FromStr;

use crate::app::settings::AgentName;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Global options")]
pub(in crate::ui::cli) struct GlobalArgs {
    /// The archive to use; reading it does not sync it [default: $WAKELOG_DB, else ~/.local/share/wakelog/sessions.db]
    #[arg(long, global = true, value_name = "FILE")]
    pub db: Option<PathBuf>,
    /// The settings to use [default: $WAKELOG_CONFIG, else ~/.config/wakelog/config.toml]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Read this folder instead of the agent's usual ones; may be repeated
    #[arg(long, global = true, value_name = "AGENT=DIR")]
    pub root: Vec<RootArg>,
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

#[derive(Clone)]
pub(in crate::ui::cli) struct RootArg {
    pub agent: AgentName,
    pub folder: PathBuf,
}

impl FromStr for RootArg {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        match text.split_once('=') {
            Some((agent, folder)) if !folder.is_empty() => Ok(Self { agent: agent.parse()?, folder: folder.into() }),
            _ => anyhow::bail!("expected AGENT=DIR, such as claude=/backup/.claude"),
        }
    }
}
