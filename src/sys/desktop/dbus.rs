//! Calls `org.freedesktop.Notifications.Notify` on the session bus.
//!
//! This one call is written out because a D-Bus crate would add an async runtime or a C library to the idle daemon.
//! `notify-send` is often missing, and would show the text to other users in the list of processes.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixStream};

use percent_encoding::percent_decode_str;

use super::TIME_LIMIT;
use crate::sys::Environment;

const BUS: &str = "org.freedesktop.DBus";
const NOTIFICATIONS: &str = "org.freedesktop.Notifications";

/// The types of message.
const CALL: u8 = 1;
const RETURN: u8 = 2;
const ERROR: u8 = 3;

/// The replies here are under 1 kB.
const MAX_REPLY_BYTES: usize = 1 << 16;

pub(super) fn notify(title: &str, body: &str, environment: &Environment) -> io::Result<()> {
    let stream = connect(environment)?;
    stream.set_read_timeout(Some(TIME_LIMIT))?;
    stream.set_write_timeout(Some(TIME_LIMIT))?;
    let mut bus = BufReader::new(stream);
    authenticate(&mut bus)?;
    call(&mut bus, 1, BUS, "Hello", "", &Encoder::default())?;

    // A body is markup. The empty arrays are for actions and hints, and -1 leaves the duration to the desktop.
    let body = body.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let mut arguments = Encoder::default();
    arguments.string("wakelog").number(0).string("").string(title).string(&body);
    arguments.number(0).number(0).align(8).number((-1_i32).cast_unsigned());
    call(&mut bus, 2, NOTIFICATIONS, "Notify", "susssasa{sv}i", &arguments)
}

fn connect(environment: &Environment) -> io::Result<UnixStream> {
    let mut failure =
        io::Error::other("no session bus is known; set DBUS_SESSION_BUS_ADDRESS to a Unix socket's address");
    let addresses: Vec<_> = match environment.text("DBUS_SESSION_BUS_ADDRESS") {
        Some(list) => list.split(';').filter_map(|it| it.strip_prefix("unix:")?.split(',').find_map(socket)).collect(),
        None => Vec::from_iter(environment.path("XDG_RUNTIME_DIR").map(|it| SocketAddr::from_pathname(it.join("bus")))),
    };
    for address in addresses {
        let address = address?;
        match UnixStream::connect_addr(&address) {
            Ok(stream) => return Ok(stream),
            Err(error) => failure = io::Error::other(format!("cannot reach the session bus at {address:?}: {error}")),
        }
    }
    Err(failure)
}

/// The socket that one `key=value` of an address names, if any.
fn socket(pair: &str) -> Option<io::Result<SocketAddr>> {
    let (key, value) = pair.split_once('=')?;
    let value = Vec::from_iter(percent_decode_str(value));
    match key {
        "path" => Some(SocketAddr::from_pathname(OsStr::from_bytes(&value))),
        #[cfg(target_os = "linux")]
        "abstract" => Some(<SocketAddr as std::os::linux::net::SocketAddrExt>::from_abstract_name(value)),
        _ => None,
    }
}

fn authenticate(bus: &mut BufReader<UnixStream>) -> io::Result<()> {
    let user: String = nix::unistd::geteuid().to_string().bytes().map(|digit| format!("{digit:02x}")).collect();
    bus.get_mut().write_all(format!("\0AUTH EXTERNAL {user}\r\n").as_bytes())?;
    let mut answer = String::new();
    bus.take(MAX_REPLY_BYTES as u64).read_line(&mut answer)?;
    if !answer.starts_with("OK ") {
        return Err(io::Error::other("the session bus refused this user"));
    }
    bus.get_mut().write_all(b"BEGIN\r\n")
}

/// Calls a method and waits for its reply. Both services have an interface and a path that follow from their name.
fn call(
    bus: &mut BufReader<UnixStream>,
    serial: u32,
    service: &str,
    method: &str,
    signature: &str,
    arguments: &Encoder,
) -> io::Result<()> {
    let (mut fields, path) = (Encoder::default(), format!("/{}", service.replace('.', "/")));
    for (code, kind, value) in [(1, "o", path.as_str()), (2, "s", service), (3, "s", method), (6, "s", service)] {
        fields.align(8).bytes(&[code]).signature(kind).string(value);
    }
    fields.align(8).bytes(&[8]).signature("g").signature(signature);
    let mut message = Encoder::default();
    message.bytes(&[b'l', CALL, 0, 1]).number(arguments.0.len() as u32).number(serial).number(fields.0.len() as u32);
    message.bytes(&fields.0).align(8).bytes(&arguments.0);
    bus.get_mut().write_all(&message.0)?;
    // Only one call is open at a time, so any reply is this one's. Signals are skipped.
    loop {
        match receive(bus)? {
            (RETURN, _) => return Ok(()),
            (ERROR, body) => {
                let text = String::from_utf8_lossy(body.get(4..).unwrap_or_default());
                return Err(io::Error::other(text.split('\0').next().unwrap_or_default()));
            }
            _ => {}
        }
    }
}

/// The type and the body of the next message.
fn receive(bus: &mut impl Read) -> io::Result<(u8, Vec<u8>)> {
    let mut header = [[0; 4]; 4];
    bus.read_exact(header.as_flattened_mut())?;
    let [[order, kind, ..], body_length, _, fields_length] = header;
    let number = |bytes| if order == b'l' { u32::from_le_bytes(bytes) } else { u32::from_be_bytes(bytes) } as usize;
    if number(fields_length).max(number(body_length)) > MAX_REPLY_BYTES {
        return Err(io::Error::other("the session bus sent a reply that is too long"));
    }
    let body_start = number(fields_length).next_multiple_of(8);
    let mut rest = vec![0; body_start + number(body_length)];
    bus.read_exact(&mut rest)?;
    Ok((kind, rest.split_off(body_start)))
}

/// Values in D-Bus's little-endian wire format, in which each is aligned to its size.
#[derive(Default)]
struct Encoder(Vec<u8>);

impl Encoder {
    fn align(&mut self, to: usize) -> &mut Self {
        self.0.resize(self.0.len().next_multiple_of(to), 0);
        self
    }

    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    fn number(&mut self, number: u32) -> &mut Self {
        self.align(4).bytes(&number.to_le_bytes())
    }

    fn string(&mut self, text: &str) -> &mut Self {
        self.number(text.len() as u32).bytes(text.as_bytes()).bytes(&[0])
    }

    fn signature(&mut self, types: &str) -> &mut Self {
        self.bytes(&[types.len() as u8]).bytes(types.as_bytes()).bytes(&[0])
    }
}
