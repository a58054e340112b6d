//! The push, and a team's questions, on a PostgreSQL server of the benchmark's own with default settings.

use std::fs;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use postgres::{Client, NoTls};

use crate::measure::{Figures, median, median_ms};
use crate::product::Product;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// `word1` is in most messages, `word300` in about one in a hundred, and `word90000` in about one in 30,000.
const QUESTIONS: [(&str, &str); 18] = [
    ("a month's usage by person, ms", "usage --by person --since 30d"),
    ("the same by person and project, ms", "usage --by person,project --since 30d"),
    ("the same by day, ms", "usage --since 30d"),
    ("the same by session, top 10, ms", "usage --by session --since 30d --limit 10"),
    ("a year's usage by person, ms", "usage --by person"),
    ("list of 30 with cost, ms", "sessions --no-subagents --limit 30"),
    ("the same of one person, ms", "sessions --no-subagents --limit 30 --person person-7"),
    ("a month's most costly sessions, ms", "sessions --sort cost --since 30d --limit 30"),
    ("a year's most costly sessions, ms", "sessions --sort cost --limit 30"),
    ("one session, ms", "show last"),
    ("one person's recap, ms", "recap --person person-7"),
    ("search, rare word, ms", "search word90000"),
    ("search, middling word, ms", "search word300"),
    ("search, commonest word, ms", "search word1"),
    ("search, two middling words, ms", "search word300 word301"),
    ("search, common word of one person, ms", "search word20 --person person-7"),
    ("search, commonest word long ago, ms", "search word1 --until 300d"),
    ("sessions by two words, ms", "sessions word30000 word4000"),
];

/// A running server, which is stopped when this is dropped.
struct Server {
    programs: PathBuf,
    folder: PathBuf,
}

/// The first push of the corpus, and what the text index adds to it.
pub fn push(product: &Product) -> Result<Figures> {
    let folder = tempfile::tempdir()?;
    let server = Server::start(folder.path())?;
    product.time(&["sync"])?;
    let product = &product.clone().with_server(server.url());
    let (took, peak) = product.time_and_peak(product.push)?;
    let mut client = Client::connect(&server.url(), NoTls)?;
    let tables = format!("pg_class WHERE relnamespace = '{}'::regnamespace AND relkind = 'r'", product.name);
    let size = megabytes(&mut client, &format!("sum(pg_total_relation_size(oid)) FROM {tables}"))?;
    let unchanged = median_ms(product, product.push)?;
    let (mut index, mut without_index) = (f64::NAN, f64::NAN);
    if product.name == "wakelog" {
        client.batch_execute("SET search_path = wakelog")?;
        let indexes = "pg_relation_size('step_rows_by_word') + pg_relation_size('step_rows_by_time')";
        index = megabytes(&mut client, &format!("sum(pg_column_size(words)) + {indexes} FROM step_rows"))?;
        client.batch_execute(
            "TRUNCATE archives, cursors, copies, session_rows, step_rows, response_rows, usage_sums;
             DROP INDEX step_rows_by_word, step_rows_by_time",
        )?;
        without_index = product.time(product.push)?.as_secs_f64();
    }
    Ok(vec![
        ("first push, s", took.as_secs_f64()),
        ("first push, peak MB", peak),
        ("first push without our text index, s", without_index),
        ("size in the server, MB", size),
        ("our text index's part, MB", index),
        ("push with no change, ms", unchanged),
    ])
}

fn megabytes(client: &mut Client, bytes: &str) -> Result<f64> {
    Ok(client.query_one(&format!("SELECT (SELECT {bytes})::float8 / 1e6"), &[])?.get(0))
}

/// `kept` is a folder in which the server's data lasts until the next run.
pub fn questions(product: &Product, kept: Option<&Path>) -> Result<Figures> {
    let (scratch, home) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let server = Server::start(kept.unwrap_or(scratch.path()))?;
    let product = product.in_home(home.path()).with_server(server.url());
    product.time(&["push"])?;
    let mut client = Client::connect(&server.url(), NoTls)?;
    if client.query("SELECT FROM wakelog.usage_sums LIMIT 1", &[])?.is_empty() {
        client.batch_execute(include_str!("team.sql"))?;
        client.batch_execute("VACUUM ANALYZE")?;
    }
    let size: i64 = client.query_one("SELECT pg_database_size(current_database())", &[])?.get(0);
    let mut figures = vec![("size of the database, GB", size as f64 / 1e9)];
    for (name, question) in QUESTIONS {
        let args = Vec::from_iter(question.split(' ').chain(["--team", "--json"]));
        ensure!(!product.time_with_input(&args, "")?.1.is_empty(), "`{question}` has no answer");
        figures.push((name, median_ms(&product, &args)?));
    }
    for (name, view) in
        [("SQL, a month of `usage_totals`, ms", "usage_totals"), ("SQL, a month of `usage`, ms", "usage")]
    {
        let sql = format!(
            "SELECT person, sum(cost_usd) FROM wakelog.{view} WHERE at > now() - interval '30 days' GROUP BY 1"
        );
        let mut time = || {
            let began = Instant::now();
            client.batch_execute(&sql).map(|()| began.elapsed().as_secs_f64() * 1000.0)
        };
        figures.push((name, median(&mut [time()?, time()?, time()?])));
    }
    Ok(figures)
}

impl Server {
    fn start(folder: &Path) -> Result<Self> {
        let debian =
            fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten().map(|it| it.path().join("bin"));
        let path = std::env::var_os("PATH").unwrap_or_default();
        let programs = std::env::split_paths(&path).chain(debian).find(|folder| folder.join("initdb").exists());
        fs::create_dir_all(folder)?;
        let server =
            Self { programs: programs.context("PostgreSQL's initdb was not found")?, folder: folder.canonicalize()? };
        if nix::unistd::geteuid().is_root() {
            chown(folder, Some(NOBODY), Some(NOBODY))?;
        }
        if !folder.join("data").exists() {
            server.run("initdb", &["-U", "owner", "-A", "trust", "-E", "UTF8", "--locale", "C.UTF-8"])?;
        }
        let options = format!("-k '{}' -c listen_addresses=", server.folder.display());
        server.run("pg_ctl", &["start", "-l", "log", "-o", &options]).map(|()| server)
    }

    fn url(&self) -> String {
        format!("postgres://owner@/postgres?host={}", self.folder.display())
    }

    fn run(&self, program: &str, args: &[&str]) -> Result<()> {
        let mut command = Command::new(self.programs.join(program));
        command.args(["-D", "data"]).args(args).current_dir(&self.folder).env_clear().stdout(Stdio::null());
        if nix::unistd::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        ensure!(command.status()?.success(), "{program} failed in {}", self.folder.display());
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.run("pg_ctl", &["stop"]);
    }
}
