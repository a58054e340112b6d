//! A throwaway PostgreSQL server, on a Unix socket in a scratch folder.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::sys::signal::Signal;
use postgres::{Client, NoTls, SimpleQueryMessage};
use tempfile::TempDir;

use crate::support::{Home, Process, Run, Views, append, has_prerequisite, wait_until};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

pub struct Server {
    programs: PathBuf,
    pub port: u16,
    running: Option<Process>,
    folder: TempDir,
}

pub struct Pooler {
    folder: String,
    _process: Process,
}

impl Pooler {
    pub fn url_of(&self, role: &str) -> String {
        format!("postgres://{role}@/postgres?host={}&port=6432", self.folder)
    }
}

/// A running server. Without PostgreSQL the test is skipped, except in CI.
macro_rules! server {
    () => {
        match $crate::push::server::Server::new() {
            Some(server) => server,
            None => return,
        }
    };
}
pub(crate) use server;

impl Server {
    pub fn new() -> Option<Self> {
        let programs = find_programs();
        has_prerequisite("PostgreSQL's server programs (initdb)", programs.is_some());
        let programs = programs?;
        // Not in TMPDIR, which on macOS is too long for a socket's path.
        let folder = tempfile::Builder::new().prefix("wakelog-pg-").tempdir_in("/tmp").unwrap();
        chown_to_server(folder.path());
        let mut server = Self { programs, port: 5432, running: None, folder };
        let flags = ["-D", "data", "-U", "owner", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"];
        Run::of(server.program("initdb").args(flags), "").ok();
        server.configure("listen_addresses = ''\nfsync = off\nshared_buffers = 16MB");
        server.start();
        Some(server)
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Takes effect at the next start.
    pub fn configure(&self, lines: &str) {
        append(&self.join("data/postgresql.conf"), format!("{lines}\n"));
    }

    /// Puts a rule before those that trust everyone. Takes effect at the next start.
    pub fn authenticate(&self, rule: &str) {
        let rules = self.join("data/pg_hba.conf");
        fs::write(&rules, format!("{rule}\n{}", fs::read_to_string(&rules).unwrap())).unwrap();
    }

    /// Copies a file into the data folder, readable only by the server.
    pub fn install(&self, file: &Path, name: &str) {
        let copy = self.join("data").join(name);
        fs::copy(file, &copy).unwrap();
        fs::set_permissions(&copy, fs::Permissions::from_mode(0o600)).unwrap();
        chown_to_server(&copy);
    }

    pub fn start(&mut self) {
        assert!(self.try_start(), "the server did not start");
    }

    /// Restarts the server so that it also listens on a free loopback port.
    pub fn listen(&mut self) {
        self.stop();
        self.configure("listen_addresses = '127.0.0.1'");
        wait_until("the server has a port", || {
            let free = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
            self.port = free.port();
            self.try_start()
        });
    }

    fn try_start(&mut self) -> bool {
        let mut command = self.program("postgres");
        command.args(["-D", "data", "-p", &self.port.to_string(), "-k"]).arg(self.folder.path());
        let (process, mut failed) = (Process::spawn(&mut command), false);
        wait_until("the server answers", || {
            failed = process.log().contains("could not create any TCP/IP sockets");
            failed || Client::connect(&self.url(), NoTls).is_ok()
        });
        self.running = Some(process);
        !failed
    }

    pub fn stop(&mut self) {
        self.end(Signal::SIGINT);
    }

    /// Ends it without a checkpoint, as a crash would.
    pub fn crash(&mut self) {
        self.end(Signal::SIGQUIT);
    }

    fn end(&mut self, signal: Signal) {
        if let Some(process) = self.running.take() {
            process.signal(signal);
            process.finish();
        }
    }

    pub fn url(&self) -> String {
        self.url_of("owner", "postgres")
    }

    pub fn url_of(&self, user: &str, database: &str) -> String {
        let (folder, port) = (self.folder.path().display(), self.port);
        format!("postgres://{user}@/{database}?host={folder}&port={port}")
    }

    /// Runs `wakelog push`, and returns its JSON summary.
    #[track_caller]
    pub fn push(&self, home: &Home) -> serde_json::Value {
        home.json(&["push", &self.url()])
    }

    #[track_caller]
    pub fn push_as(&self, role: &str, home: &Home) -> serde_json::Value {
        home.json(&["push", &self.url_of(role, "postgres")])
    }

    /// Creates the schema and the roles of `push --setup`. `ann` and `bob` push, `accountant` reads totals, and
    /// `reader` reads everything.
    pub fn with_people(self) -> Self {
        let home = Home::new();
        self.push(&home);
        self.run(&home.output(&["push", "--setup"]));
        self.run(
            "CREATE ROLE ann LOGIN IN ROLE wakelog_push; CREATE ROLE bob LOGIN IN ROLE wakelog_push;
             CREATE ROLE accountant LOGIN IN ROLE wakelog_totals; CREATE ROLE reader LOGIN IN ROLE wakelog_read",
        );
        self
    }

    /// Starts PgBouncer in transaction mode, with one connection for each role.
    pub fn start_pooler(&self) -> Option<Pooler> {
        let folders = ["/usr/sbin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"];
        let program = folders.iter().map(|folder| Path::new(folder).join("pgbouncer")).find(|path| path.exists());
        has_prerequisite("PgBouncer", program.is_some());
        let (folder, port) = (self.folder.path().display(), self.port);
        let settings = format!(
            "[databases]\n* = host={folder} port={port}\n[pgbouncer]\nunix_socket_dir = {folder}\nlisten_port = 6432\n\
             pool_mode = transaction\ndefault_pool_size = 1\nauth_type = trust\nauth_file = users\n"
        );
        fs::write(self.join("pgbouncer.ini"), settings).unwrap();
        fs::write(self.join("users"), "\"ann\" \"\"\n\"reader\" \"\"\n").unwrap();
        let process = Process::spawn(self.program(program?.to_str()?).arg("pgbouncer.ini"));
        process.wait_for_log("process up");
        Some(Pooler { folder: folder.to_string(), _process: process })
    }

    /// Each row as its values joined by `|`.
    pub fn rows_as(&self, role: &str, sql: &str) -> Result<Vec<String>, postgres::Error> {
        let mut client = Client::connect(&self.url_of(role, "postgres"), NoTls)?;
        client.batch_execute("SET search_path = wakelog")?;
        let answer = client.simple_query(sql)?;
        let rows = answer.iter().filter_map(|message| match message {
            SimpleQueryMessage::Row(row) => Some(row),
            _ => None,
        });
        Ok(rows.map(|row| Vec::from_iter((0..row.len()).map(|at| row.get(at).unwrap_or("NULL"))).join("|")).collect())
    }

    pub fn connect(&self) -> Client {
        let mut client = Client::connect(&self.url(), NoTls).unwrap();
        client.batch_execute("SET search_path = wakelog").unwrap();
        client
    }

    #[track_caller]
    pub fn run(&self, sql: &str) {
        self.rows(sql);
    }

    /// Asserts that every column of the four views equals the archive's, and that the sums are current.
    #[track_caller]
    pub fn assert_mirrors(&self, home: &Home) {
        let mut client = self.connect();
        for view in ["sessions", "messages", "tool_calls", "usage"] {
            let names = home.rows(&format!("SELECT name FROM pragma_table_info('{view}')"));
            let theirs = names.iter().map(|name| match name.as_str() {
                "at" | "started_at" | "updated_at" => {
                    format!(r#"'{name}', to_char({name} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')"#)
                }
                "on_disk" | "partial" => format!("'{name}', {name}::int"),
                _ => format!("'{name}', {name}"),
            });
            let ours = names.iter().map(|name| match name.as_str() {
                "input" => "'input', json(input)".to_owned(),
                _ => format!("'{name}', {name}"),
            });
            let select = |function, columns: Vec<_>| {
                format!("SELECT CAST({function}({}) AS text) FROM {view}", columns.join(", "))
            };
            let theirs = client.query(&select("json_build_object", theirs.collect()), &[]).unwrap();
            let theirs = canonical(theirs.iter().map(|row| row.get(0)));
            let ours = canonical(home.rows(&select("json_object", ours.collect())));
            theirs.iter().zip(&ours).for_each(|(theirs, ours)| assert_eq!(theirs, ours, "{view}"));
            assert_eq!(theirs.len(), ours.len(), "{view}");
        }
        let sums = |from| {
            self.rows(&format!(
                "SELECT copy, period, model, responses, output_tokens FROM {from} ORDER BY 1, 2, 3, 4, 5"
            ))
        };
        assert_eq!(sums("usage_sums"), sums("summed_responses"));
    }

    fn program(&self, name: &str) -> Command {
        let mut command = Command::new(self.programs.join(name));
        command.current_dir(self.folder.path()).env_clear().env("LC_ALL", "C");
        if nix::unistd::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Views for Server {
    type Error = postgres::Error;

    fn try_rows(&self, sql: &str) -> Result<Vec<String>, postgres::Error> {
        self.rows_as("owner", sql)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.crash();
    }
}

fn canonical(objects: impl IntoIterator<Item = String>) -> Vec<String> {
    let parse = |text: String| {
        let mut object: serde_json::Value = serde_json::from_str(&text).unwrap();
        object.sort_all_objects();
        object.to_string()
    };
    let mut objects: Vec<_> = objects.into_iter().map(parse).collect();
    objects.sort();
    objects
}

fn chown_to_server(path: &Path) {
    if nix::unistd::geteuid().is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}

/// The folder of PostgreSQL's server programs: on `PATH`, or where Debian installs them.
fn find_programs() -> Option<PathBuf> {
    let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .chain(debian.map(|version| version.path().join("bin")))
        .find(|folder| folder.join("initdb").exists() && folder.join("postgres").exists())
}
