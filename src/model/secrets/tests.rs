use std::time::Duration;

use super::{MASK, Secrets, mask, mask_json};

/// A made-up token body. Tests add the prefixes at run time, so that secret scanners do not flag this file.
const BODY: &str = "q7Lm2Xv9Rt4Kp8Zs1Nw6Hd3Fj5Bc0YgAeUi7Oo2P";

fn key(first: &str, between: &str, last: &str) -> String {
    format!("{first}{between}{BODY}{between}{BODY}{between}Zm9v=={between}{last}")
}

#[test]
fn secrets_are_masked_and_their_surroundings_kept() {
    let shapes = [
        ("export KEY=", "sk-ant-api03-#", " # mine"),
        ("(", "sk-proj-#", ")"),
        ("密钥", "ghp_#", "。"),
        (r#"{"out":"one\n"#, "github_pat_#", r#"\ntwo"}"#),
        ("\x1b[32m", "xoxb-12345-#", "\x1b[0m"),
        ("\x1b[01;31m\x1b[Kpassword\x1b[m\x1b[K=", "k7Xk9fT2qLm7Zp", "\n"),
        ("\x1b[34m\"api_key\"\x1b[0m: \x1b[32m\"", "k7Xk9fT2qLm7Zp", "\"\x1b[0m"),
        ("id ", concat!("AKIA", "Q7LM2XV9RT4KP8ZS"), "."),
        ("", "eyJhbGciOiJI.eyJzdWIi.#", ""),
        ("postgres://app:", "p@ss:w0rd", "@db.example/shop"),
        ("https://", "ghp_#", ":x@example.com"),
        ("redis://:", "plain", "@cache"),
        ("a title with mysql://root:", "hunte", "…"),
        ("-H 'Authorization: Bearer ", "#", "'"),
        ("curl -s -u me:", "letmein", " https://example.com"),
        ("aws_secret_access_key = ", "/#", "\n"),
        ("DB_PASSWORD=", "letmein", "\n"),
        ("DB_PASSWORD=", "k7&Xk9fT2qLm7Zp", "\n"),
        ("export DB_PASSWORD=", "Ab3dEf;Xk9(fT2qLm7Zp", ""),
        ("**Password**: ", "Xk9fT2qLm7Zp", "\n"),
        ("- **API key**: `", "Xk9fT2qLm7Zp", "`"),
        ("`DB_PASSWORD`: `", "Xk9fT2qLm7Zp", "`"),
        ("API_KEY ?= ", "Xk9fT2qLm7Zp", "\n"),
        ("password: ", "hunter2", "\n"),
        ("password = \"", "open sesame;é", "\""),
        (r#"{\"api_key\": \""#, "#", r#"\"}"#),
        ("env['API_TOKEN'] = '", "#", "'"),
        ("", "sk-test-#", ""),
        ("next=%2F%3Ftoken%3D", "ghp_#", "&a"),
        ("postgres://app:", "a/b+c?d", "@db.example/shop"),
        ("smtp://me@example.com:", "letmein", "@mail.example"),
        ("https://", "#", "@example.com/a.git"),
        ("Authorization: ", "#", "\n"),
        ("MAPS_KEY=", "#", "\n"),
        ("API key: `", "#", "`"),
        ("JWT_SECRET=", "open-sesame", "\n"),
        ("JWT_SECRET=\"", "open-sesame", "\"\n"),
        ("  password: ", "letmein", "\n"),
        ("**Password:** ", "hunter2", " for now"),
        ("Server=db;Password=", "Letmein", ";"),
        ("login --password=", "letmein", " --quiet"),
        ("<password>", "letmein", "</password>"),
        ("mysql -h db -uroot -p", "letmein", " shop"),
        ("sshpass -p ", "letmein", " ssh db"),
        ("login --token ", "#", " --quiet"),
        ("token = load(\"", "hf_#", "\")"),
    ];
    for (before, secret, after) in shapes {
        let text = [before, &secret.replace('#', BODY), after].concat();
        let masked = [before, MASK, after].concat();
        assert_eq!(mask(&text), masked);
        assert_eq!(mask(&masked), masked);
    }
}

#[test]
fn code_and_prose_are_left_alone() {
    for text in [
        "let token = lexer.next_token2();",
        "password: String, secret: Option<Vec<u8>>, api_key=self.oauth2_key",
        "if password == other { max_tokens: 4096, token: 12345678 }",
        "API_KEY=$OPENAI_API_KEY PASSWORD=${PASSWORD} PWD=/home/me2/shop",
        "https://user:${PASS}@host http://localhost:8080/a@b git@example.com:a/b.git",
        "a task-management-dashboard-component and a Bearer authentication scheme",
        "docker run --user app:staff image",
        "password: SecretStr\npassword: form.password\nlogin(password=typed)",
        "CACHE_KEY=cart_v2_items PAD_TOKEN = \"end-of-text\" MAX_TOKEN=10000000",
        "ssh://git@example.com:shop/cart@v2 and sk-learn-tutorial-for-beginners",
        "ask(prompt='Password: ', echo=False) or input(\"password: \").strip()",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "starts_with(\"-----BEGIN PRIVATE KEY-----\") && ends_with(\"-----END PRIVATE KEY-----\")",
        "plain words\n[… 900 bytes …]\nand more of them",
    ] {
        assert_eq!(mask(text), text);
    }
}

#[test]
fn a_private_key_is_masked_however_it_is_framed_or_cut() {
    let [first, last] = ["BEGIN", "END"].map(|edge| format!("-----{edge} RSA PRIVATE KEY-----"));
    for between in ["\n", "\r\n", "\\n", "\n    12→", "\nkeys/id_rsa:7:"] {
        for text in [key(&first, between, &last), key("", between, &last), key(&first, between, "")] {
            let masked = mask(&text);
            assert!(!masked.contains(&BODY[20..]), "{masked}");
        }
        assert_eq!(mask(&key(&first, between, &last)), [&first, MASK, &last].concat());
    }
}

#[test]
fn a_secret_is_masked_wherever_a_clipped_result_cut_it() {
    for text in [format!("use ghp_{BODY} now"), format!("use https://me:{BODY}@host/path now")] {
        for cut in 0..text.len() {
            let clipped = format!("{}\n[… 9 bytes …]\n{}", &text[..cut], &text[cut..]);
            let masked = mask(&clipped);
            let leak = (0..BODY.len() - 8).find(|&at| masked.contains(&BODY[at..at + 8]));
            assert_eq!(leak, None, "{masked}");
        }
    }
}

#[test]
fn json_stays_valid_and_is_matched_as_decoded() {
    let json = format!(
        r#"{{"a": "x\n\u0067hp_{BODY}\"", "password" : "a\"b\\c", "n": [1.50, "password", "kept"], "b": "\ud83d sk-{BODY}"}}"#
    );
    assert_eq!(
        mask_json(&json),
        r#"{"a": "x\n[REDACTED]\"", "password" : "[REDACTED]", "n": [1.50, "password", "kept"], "b": "\ud83d [REDACTED]"}"#
    );
}

#[test]
fn random_text_is_masked_the_same_inside_json_and_the_json_stays_valid() {
    let fragments = [
        "token",
        "password",
        "=",
        ": ",
        "\"",
        "'",
        "\\",
        "\n",
        "é",
        "…",
        "://",
        ":",
        "@",
        "sk-",
        BODY,
        "\n[… 5 bytes …]\n",
        "-----BEGIN PRIVATE KEY-----",
        "-----END PRIVATE KEY-----",
        " ",
        "--",
    ];
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..2000 {
        let text: String = (0..12).filter_map(|_| random.choice(fragments)).collect();
        let masked = mask_json(&serde_json::json!([text]).to_string()).into_owned();
        let decoded: [String; 1] = serde_json::from_str(&masked).expect("valid JSON");
        assert_eq!(decoded[0], mask(&text));
    }
}

#[test]
fn ids_hashes_and_long_names_are_left_alone() {
    for text in [
        "toolu_01# and call_#",
        "golang.org/x/sys v0.1.0 h1:#=",
        r#""integrity": "sha512-#==""#,
        "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5# dev@laptop",
        "https://docs.example.com/document/d/#/edit",
        "requestId: # in /tmp/build-#/out",
        "data:image/png;base64,######",
        "TestParseHTTP2SettingsFrame_RejectsBadUTF8 in src/XMLHttpRequest/V2ApiClientFactory",
        "f47ac10b-58cc-4372-a567-0e02b2c3d479 and 01ARZ3NDEKTSV4RRFFQ69G5FAV",
        "The password is required, and the token is base64-encoded. The password was bcrypt-hashed.",
        "docker run --name mysql -p3306:3306 mysql && mysql -u root -p shop",
        "Set-Cookie: theme=solarized-dark-high-contrast; Domain=shop.example.com",
        r#"form.get("password", "required") or fields = ["password", "address2"]"#,
    ] {
        let text = text.replace('#', BODY);
        assert_eq!(mask(&text), text);
    }
    assert_eq!(Secrets::Masked.name(BODY), BODY);
    assert_eq!(Secrets::Masked.name(&format!("ghp_{BODY}")), MASK);
}

#[test]
fn a_json_field_gives_its_value_a_meaning() {
    let json = r##"{"env": [{"name": "DB_PASSWORD", "value": "@letmein"}, {"name": "MODE", "value": "letmein"}],
        "Cookie": "a=b; sid=@0f3a9c1d77e2b4a6c8d0", "file_id": "#", "note": "@#", "auth": "basic"}"##;
    let hidden = regex::Regex::new("@[^\"]+").unwrap().replace_all(json, MASK).replace('#', BODY);
    assert_eq!(mask_json(&json.replace('@', "").replace('#', BODY)), hidden);
}

/// Each text repeats the start of a rule without completing it, or beside something that does match.
#[test]
fn time_grows_in_proportion_to_the_text() {
    let time = |text: String| {
        let clock = || nix::time::ClockId::CLOCK_THREAD_CPUTIME_ID.now().map(Duration::from).unwrap();
        let start = clock();
        mask(&text);
        clock() - start
    };
    for unit in [
        "token=",
        "token=\"a token='a ",
        "://a:b",
        "curl mysql -pa ",
        "echo a | b echo a | sudo -S ",
        "Cookie: a=",
        "password is a ",
        "-----END PRIVATE KEY",
        "Private-Lines: 1\na",
        "$6$",
        "id=q7Lm2Xv9Rt4Kp8Zs1Nw6Hd3Fj5,",
    ] {
        let [_, short, long] = [500, 500, 8000].map(|count| time(unit.repeat(count)));
        assert!(long < short * 64 + Duration::from_millis(20), "{unit}: {short:?}, and {long:?} for 16 times as much");
    }
}
