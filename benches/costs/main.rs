//! Measures wakelog's time, memory and disk use on a generated corpus, optionally beside AgentsView. Linux
//! only.
//!
//!     cargo bench -- --help

mod blame;
#[allow(dead_code, clippy::unwrap_used, reason = "it is the tests' helper")]
#[path = "../../tests/it/support/browser.rs"]
mod browser;
mod corpus;
mod cursor;
mod find;
mod measure;
mod product;
mod reading;
mod rewrites;
mod shapes;
mod statusline;
mod team;
mod text;
mod transfers;
mod upgrade;
mod viewer;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

use crate::measure::Figures;
use crate::product::Product;

#[derive(Parser)]
struct Args {
    /// What to measure [default: batch idle live shapes, and without a peer statusline]
    parts: Vec<Part>,
    /// An AgentsView binary to measure on the same work
    #[arg(long, env = "AGENTSVIEW")]
    peer: Option<PathBuf>,
    /// The wakelog to measure
    #[arg(long, default_value = env!("CARGO_BIN_EXE_wakelog"))]
    binary: PathBuf,
    /// A wakelog of an earlier format, for `upgrade`
    #[arg(long)]
    earlier: Option<PathBuf>,
    /// A folder that keeps the server of `team` for the next run, since filling it takes minutes
    #[arg(long)]
    server: Option<PathBuf>,
    /// The size of the corpus
    #[arg(long, default_value_t = 300)]
    megabytes: u64,
    /// How many chats `cursor` has, at 500 kB each
    #[arg(long, default_value_t = 10_000)]
    chats: usize,
    /// Passed by `cargo bench`, and not by `cargo test --benches`
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// The first sync, and one with no change
    Batch,
    /// An idle daemon, and queries while it runs
    Idle,
    /// A daemon while one agent writes, then eight
    Live,
    /// 30,000 small files in 10,000 folders
    ManyFiles,
    /// A database of 10,000 sessions, a thousand forks, and a tool input of 8 MB
    Shapes,
    /// A new turn in a long document, and in a long session of a database
    Rewrites,
    /// Following a database of Cursor's editor with 10,000 chats in 5 GB, which is not measured for the peer
    Cursor,
    /// The status line in a long session on a busy day, which the peer does not have
    Statusline,
    /// Listing sessions, ranking them by words, and searching
    Find,
    /// A backup, an import and a repair, which the peer does not have
    Transfers,
    /// Tracing a file and a commit to their sessions, which the peer does not do
    Blame,
    /// The picker, an outline and a handover, which the peer does not have
    Reading,
    /// The viewer in Chromium
    Browser,
    /// How fast the viewer answers each page, which is not measured for the peer
    Pages,
    /// The first push to PostgreSQL
    Push,
    /// Questions to a PostgreSQL server that has a year of 200 people, which is not measured for the peer
    Team,
    /// Upgrading the archive that `--earlier` makes
    Upgrade,
}

fn main() -> anyhow::Result<()> {
    let mut args = Args::parse();
    if !args.bench {
        return Ok(());
    }
    if args.parts.is_empty() {
        args.parts = vec![Part::Batch, Part::Idle, Part::Live, Part::Shapes];
        args.parts.extend(args.peer.is_none().then_some(Part::Statusline));
    }
    let is_ours_only = args.parts.iter().any(|part| {
        matches!(
            part,
            Part::Cursor
                | Part::Statusline
                | Part::Find
                | Part::Transfers
                | Part::Reading
                | Part::Blame
                | Part::Pages
                | Part::Team
                | Part::Upgrade
        )
    });
    anyhow::ensure!(
        args.peer.is_none() || !is_ours_only,
        "run `cursor`, `statusline`, `find`, `transfers`, `reading`, `blame`, `pages`, `team` and `upgrade` without a peer"
    );
    let (home, many_files_home) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let totals = corpus::generate(home.path(), args.megabytes * 1_000_000)?;
    if args.parts.contains(&Part::ManyFiles) {
        corpus::generate_small_files(many_files_home.path(), 30_000, 10_000)?;
    }

    let products = [
        Some(Product::wakelog(&args.binary, home.path())),
        args.peer.as_deref().map(|peer| Product::peer(peer, home.path())),
    ];
    let mut columns = Vec::new();
    for product in products.iter().flatten() {
        let mut figures = Figures::new();
        for part in &args.parts {
            figures.extend(match part {
                Part::Batch => measure::batch(product, &totals),
                Part::Idle => measure::idle(product, &totals),
                Part::Live => measure::live(product),
                Part::Find => find::measure(product),
                Part::Shapes => shapes::measure(product),
                Part::ManyFiles => measure::many_files(&product.in_home(many_files_home.path())),
                Part::Cursor => cursor::measure(product, args.chats),
                Part::Statusline => statusline::measure(product),
                Part::Transfers => transfers::measure(product),
                Part::Blame => blame::measure(product),
                Part::Reading => reading::measure(product),
                Part::Browser => viewer::browser(product),
                Part::Pages => viewer::pages(product),
                Part::Push => team::push(product),
                Part::Team => team::questions(product, args.server.as_deref()),
                Part::Upgrade => upgrade::measure(product, args.earlier.as_deref()),
                Part::Rewrites => rewrites::measure(product),
            }?);
        }
        columns.push((product.name, figures));
    }
    report(&columns);
    Ok(())
}

fn report(columns: &[(&str, Figures)]) {
    let names: String = columns.iter().map(|(name, _)| format!("{name:>12}")).collect();
    println!("{:44}{names}{}", "", if columns.len() > 1 { "  peer / ours" } else { "" });
    for (row, (measure, ours)) in columns[0].1.iter().enumerate() {
        let values: String = columns.iter().map(|(_, figures)| format!("{:12.2}", figures[row].1)).collect();
        let ratio = columns.get(1).filter(|_| *ours > 0.0).map(|(_, peer)| format!("{:13.1}", peer[row].1 / ours));
        println!("{measure:44}{values}{}", ratio.unwrap_or_default());
    }
}
