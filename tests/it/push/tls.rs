//! `sslmode`, with good and wrong certificates.

use std::process::Command;

use super::home_with;
use super::server::{Server, server};
use crate::support::{Home, Run, Views, write};

fn openssl(home: &Home, words: &str) {
    Run::of(Command::new("openssl").args(words.split(' ')).current_dir(home.path()), "").ok();
}

/// Makes `NAME.crt` and `NAME.key` for an IP address. Without an issuer it signs itself.
fn make_certificate(home: &Home, name: &str, address: &str, issuer: Option<&str>) {
    let authority = issuer.is_none();
    let extensions = format!("subjectAltName = IP:{address}\nbasicConstraints = CA:{authority}\n");
    write(&home.join("extensions"), extensions);
    openssl(home, &format!("req -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key -out request"));
    let signer = match issuer {
        Some(issuer) => format!("-CA {issuer}.crt -CAkey {issuer}.key -CAcreateserial"),
        None => format!("-signkey {name}.key"),
    };
    openssl(home, &format!("x509 -req -in request -sha256 -days 2 -extfile extensions {signer} -out {name}.crt"));
}

/// OpenSSL makes version 1 if there are no extensions, and from 3.2 on only if it is also asked to.
fn make_version_1_certificate(home: &Home, name: &str, issuer: &str) {
    let help = Run::of(Command::new("openssl").args(["req", "-help"]), "");
    let flag = if (help.stdout + &help.stderr).contains("-x509v1") { "-x509v1" } else { "-x509" };
    write(&home.join("empty"), "[req]\ndistinguished_name = req\n");
    let request = format!("req -config empty -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key");
    openssl(home, &format!("{request} {flag} -CA {issuer}.crt -CAkey {issuer}.key -out {name}.crt"));
}

fn serve(server: &mut Server, home: &Home, name: &str) {
    server.install(&home.join(format!("{name}.crt")), "server.crt");
    server.install(&home.join(format!("{name}.key")), "server.key");
    server.configure("ssl = on");
    server.authenticate("hostnossl all all 127.0.0.1/32 reject");
    server.listen();
}

fn url(server: &Server, options: &str) -> String {
    format!("postgres://owner@127.0.0.1:{}/postgres?{options}", server.port)
}

#[test]
fn sslmode_decides_what_is_checked() {
    let (mut server, (home, _)) = (server!(), home_with("a", "one"));
    for authority in ["ca", "stranger"] {
        make_certificate(&home, authority, "127.0.0.9", None);
    }
    make_certificate(&home, "good", "127.0.0.1", Some("ca"));
    make_certificate(&home, "misnamed", "127.0.0.2", Some("ca"));
    let push = |server: &Server, options| home.run(&["push", &url(server, options)]);

    server.listen();
    assert!(push(&server, "sslmode=require").fails(1).contains("does not support TLS"));
    serve(&mut server, &home, "misnamed");
    let error = push(&server, "sslmode=verify-full&sslrootcert=ca.crt").fails(1);
    assert!(error.contains("not valid for name") && error.contains("sslrootcert"), "{error}");
    for options in [
        "sslmode=verify-full",
        "sslmode=verify-ca",
        "sslrootcert=system",
        "sslmode=verify-ca&sslrootcert=stranger.crt",
        "sslmode=require&sslrootcert=stranger.crt",
    ] {
        assert!(push(&server, options).fails(1).contains("UnknownIssuer"), "{options}");
    }
    let mut by_variable = home.command(&["push", &url(&server, "")]);
    Run::of(by_variable.env("PGSSLMODE", "verify-full"), "").fails(1);
    assert!(push(&server, "sslrootcert=absent.crt").fails(1).contains("absent.crt"));
    assert!(push(&server, "sslmode=disable").fails(1).contains("pg_hba.conf"));
    assert_eq!(server.value("SELECT to_regclass('messages')"), "NULL");

    for options in ["", "sslmode=require", "sslmode=verify-ca&sslrootcert=ca.crt"] {
        push(&server, options).ok();
    }
    serve(&mut server, &home, "good");
    push(&server, "sslmode=verify-full&sslrootcert=~/ca.crt").ok();
    home.settings(&format!("[push]\nurl = '{}'", url(&server, "sslmode=verify-full&sslrootcert=../../ca.crt")));
    home.output(&["push"]);
    let mut by_system = home.command(&["push", &url(&server, "sslmode=verify-full")]);
    Run::of(by_system.env("SSL_CERT_FILE", home.join("ca.crt")), "").ok();
    assert_eq!(server.prompts(), ["one"]);
}

#[test]
fn a_self_signed_server_and_a_client_certificate_work() {
    let (mut server, (home, _)) = (server!(), home_with("a", "one"));
    for name in ["own", "stranger"] {
        make_certificate(&home, name, "127.0.0.1", None);
    }
    make_certificate(&home, "owner", "127.0.0.1", Some("own"));
    server.configure("ssl_ca_file = 'server.crt'");
    server.authenticate("hostssl all all 127.0.0.1/32 cert");
    serve(&mut server, &home, "own");
    let push = |options: &str| home.run(&["push", &url(&server, &format!("sslmode=verify-full&{options}"))]);

    assert!(push("sslrootcert=own.crt").fails(1).contains("client certificate"));
    let error = push("sslrootcert=stranger.crt&sslcert=owner.crt&sslkey=owner.key").fails(1);
    assert!(error.contains("invalid peer certificate"), "{error}");
    push("sslrootcert=own.crt&sslcert=owner.crt&sslkey=owner.key").ok();
    assert_eq!(server.prompts(), ["one"]);
}

#[test]
fn a_version_1_certificate_works_while_nothing_is_verified() {
    let (mut server, (home, _)) = (server!(), home_with("a", "one"));
    make_certificate(&home, "ca", "127.0.0.9", None);
    make_version_1_certificate(&home, "old", "ca");
    for protocol in ["TLSv1.2", "TLSv1.3"] {
        server.configure(&format!("ssl_max_protocol_version = '{protocol}'"));
        serve(&mut server, &home, "old");
        for options in ["", "sslmode=require"] {
            home.output(&["push", &url(&server, options)]);
        }
    }
    let error = home.run(&["push", &url(&server, "sslmode=verify-ca&sslrootcert=ca.crt")]).fails(1);
    assert!(error.contains("version 3"), "{error}");
}

#[test]
fn prefer_goes_on_without_tls_where_the_server_allows_only_that() {
    let (mut server, (home, _)) = (server!(), home_with("a", "one"));
    make_certificate(&home, "own", "127.0.0.1", None);
    serve(&mut server, &home, "own");
    server.authenticate("hostnossl all all 127.0.0.1/32 trust\nhostssl all all 127.0.0.1/32 reject");
    server.listen();
    assert!(home.run(&["push", &url(&server, "sslmode=require")]).fails(1).contains("pg_hba.conf"));
    home.output(&["push", &url(&server, "target_session_attrs=primary&keepalives_count=3")]);
    assert_eq!(server.prompts(), ["one"]);
}
