use super::{MASK, mask, mask_json};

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
