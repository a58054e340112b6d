//! Measures masking on many kinds of secret. The secrets are generated at run time, so that the repository holds
//! nothing that a secret scanner would flag.

use fastrand::Rng;

use super::{mask, mask_json};

/// Each kind's name and a text that holds it. `«a32»` stands for 32 random characters of an [`alphabet`].
/// `«=EC»` is the literal `EC`, set apart so that scanners do not recognise the line.
const KINDS: [(&str, &str); 60] = [
    // Tokens in an issuer's format, with nothing around them.
    ("Anthropic key", "sk-ant-api03-«u93»AA"),
    ("GitHub token", "ghp_«a36»"),
    ("AWS key id", "AKIA«U16»"),
    ("Slack token", "xoxb-«d12»-«d13»-«a24»"),
    ("JSON web token", "eyJ«a17».eyJ«u60».«u43»"),
    ("Docker Hub token", "dckr_pat_«u27»"),
    ("Atlassian token", "ATATT3xFfGF0«u120»=«U8»"),
    ("Grafana token", "glsa_«a32»_«h8»"),
    ("Mailgun key", "key-«h32»"),
    ("Postman key", "PMAK-«h24»-«h34»"),
    ("Discord bot token", "MT«a24».G«a5».«u38»"),
    ("Azure client secret", "«a3»8Q~«u34»"),
    ("Google refresh token", "1//0«u100»"),
    // Secrets that only their shape gives away.
    ("AWS secret key in a CSV file", "User name,Access key ID,Secret access key\ndev,AKIA«U16»,«b40»"),
    ("random base64", "$ openssl rand -base64 32\n«b43»="),
    ("random hexadecimal", "$ openssl rand -hex 32\n«h64»"),
    ("pasted key", "try again with «a32» please"),
    ("bcrypt hash", "admin:$2y$10$«a53»"),
    ("shadow file", "root:$6$«a16»$«a86»:19700:0:99999:7:::"),
    ("PEM key", "-----BEGIN «=EC» PRIVATE KEY-----\n«b64»\n«b64»\n«b34»==\n-----END «=EC» PRIVATE KEY-----"),
    ("PuTTY key", "Private-Lines: 2\n«b64»\n«b64»\nPrivate-MAC: 00"),
    ("recovery phrase", "MNEMONIC=\"«w6» «w7» «w6» «w6» «w8» «w6» «w7» «w6» «w6» «w7» «w6» «w6»\""),
    // Files of settings.
    (".env file", "DEBUG=1\nSTRIPE_SIGNING_SECRET=«l32»\nPORT=80"),
    (".netrc", "machine api.example.com\n  login dev\n  password «p12»"),
    (".pgpass", "db.example.com:5432:shop:app:«a14»"),
    (".npmrc", "//registry.example.com/:_authToken=«h8»-«h4»-«h4»-«h4»-«h12»"),
    ("Docker login", r#"{"auths": {"registry.example.com": {"auth": "«b22»=="}}}"#),
    ("ODBC string", "Driver={SQL Server};Server=db;Uid=app;Pwd=«a12»;"),
    ("Azure storage string", "AccountName=shop;AccountKey=«b86»==;EndpointSuffix=core.windows.net"),
    ("Go MySQL address", "app:«a12»@tcp(db:3306)/shop"),
    ("Oracle address", "jdbc:oracle:thin:app/«a12»@db:1521/shop"),
    ("Kubernetes variable", "env:\n  - name: DB_PASSWORD\n    value: \"«p12»\""),
    ("YAML block", "api_token: >-\n  «h40»\nretries: 3"),
    ("XML setting", r#"<add key="SmtpPassword" value="«p12»" />"#),
    ("Dockerfile variable", "ENV API_TOKEN «h32»"),
    ("Wi-Fi key", "network={\n  ssid=\"home\"\n  psk=\"«w14»\"\n}"),
    ("Redis setting", "port 6379\nrequirepass «w14»\n"),
    // HTTP.
    ("cookie", "Cookie: theme=dark; sessionid=«l32»"),
    ("new cookie", "< set-cookie: connect.sid=s%3A«l24».«l27»; Path=/; HttpOnly"),
    ("basic authentication", "> Authorization: Basic «b27»="),
    ("key header", "curl -H 'Ocp-Apim-Subscription-Key: «h32»' https://example.com"),
    ("OAuth code", "http://localhost:8080/callback?code=«h20»&state=1"),
    ("one-time password seed", "otpauth://totp/shop:dev?secret=«U16»&issuer=shop"),
    ("database address", "mongodb+srv://app:«a16»@cluster.example.com/shop"),
    // Commands.
    ("docker login", "docker login -u dev -p «a14» registry.example.com"),
    ("redis-cli", "redis-cli -h cache -a «a14» ping"),
    ("mysql", "mysql --host=db -P 3306 -u root -p«a12» shop"),
    ("SQL user", "CREATE USER app WITH PASSWORD '«p12»';"),
    ("SQL identification", "ALTER USER 'app'@'%' IDENTIFIED BY '«p12»';"),
    ("openssl", "openssl pkcs12 -export -in a.pem -passout pass:«w10»"),
    ("piped password", "echo '«p12»' | sudo -S apt-get update"),
    ("aws configure", "aws configure set aws_secret_access_key «b40»"),
    ("gh secret", "gh secret set DEPLOY_TOKEN --body \"«h32»\""),
    // Code.
    ("PHP constant", "define( 'DB_PASSWORD', '«p14»' );"),
    ("default of a variable", "key = os.getenv(\"WEATHER_API_KEY\", \"«h32»\")"),
    ("typed constant", "const API_KEY: &str = \"«h32»\";"),
    ("login pair", "requests.get(url, auth=(\"dev\", \"«p12»\"))"),
    // Prose.
    ("password in a sentence", "The admin password is «p12», change it later."),
    ("key in a sentence", "here is my API key for staging: «h32»"),
    ("login in a sentence", "you can get in with dev / «w10»"),
];

/// The kinds that masking misses. The docs on masking name them.
const MISSED: [&str; 2] = ["random hexadecimal", "login in a sentence"];

/// In how many draws of any other kind a secret may survive. A random string can look like a word by chance.
const CHANCE_LEAKS: usize = 2;

/// Kinds that were listed after the rules were written, to show how far the rules generalise.
const LATER_KINDS: [(&str, &str); 30] = [
    ("token of an unknown issuer", "export it: vcp_«a40»"),
    ("Twilio auth pair", "curl https://api.example.com -u AC«=0123»:«h32»"),
    ("htpasswd command", "htpasswd -b .htpasswd dev «p12»"),
    ("git credential", "protocol=https\nhost=example.com\nusername=dev\npassword=«a20»\n"),
    ("rclone", "[remote]\ntype = sftp\npass = «u30»"),
    ("Maven", "<server><username>ci</username><password>«p12»</password></server>"),
    ("Terraform", "variable \"db_password\" {\n  type = string\n  default = \"«p12»\"\n}"),
    ("Rails master key", "$ cat config/master.key\n«h32»"),
    ("Sentry DSN", "https://«h32»@o1.ingest.example.io/4"),
    ("Django", "SECRET_KEY = 'django-insecure-«p50»'"),
    ("Laravel", "APP_KEY=base64:«b43»="),
    ("WireGuard", "PrivateKey = «b43»="),
    ("kubeconfig", "users:\n- name: dev\n  user:\n    token: «l6».«l16»"),
    ("Kubernetes secret", "kind: Secret\ndata:\n  db: «b16»"),
    ("kubectl literal", "kubectl create secret generic db --from-literal=password=«p12»"),
    ("Playwright", "await page.fill('#password', '«p12»');"),
    ("smbclient", "smbclient //nas/share -U dev%«a12»"),
    ("net use", "net use Z: //nas/share /user:dev «p12»"),
    ("nmcli", "nmcli dev wifi connect home password «w12»"),
    ("JWK", "{\"kty\":\"oct\",\"k\":\"«u43»\"}"),
    ("Ethereum key", "const wallet = new Wallet(\"0x«h64»\");"),
    ("Datadog header", "DD-API-KEY: «h32»"),
    ("Teams webhook", "https://x.webhook.office.com/webhookb2/a@b/IncomingWebhook/«h32»/c"),
    ("SAS link", "https://a.blob.example.net/c?sv=2022&sig=«a43»%3D"),
    ("table", "| user | password |\n|---|---|\n| dev | «p12» |"),
    ("SNMP", "snmpwalk -v2c -c «w10» router"),
    ("Java JDBC", "DriverManager.getConnection(url, \"app\", \"«p12»\");"),
    ("Go struct", "cfg := Config{ClientSecret: \"«u32»\"}"),
    ("properties", "spring.datasource.password=«a12»"),
    ("OpenAI client", "client = OpenAI(\"«a48»\")"),
];

const LATER_KINDS_MISSED: [&str; 12] = [
    "htpasswd command",
    "Terraform",
    "Rails master key",
    "Kubernetes secret",
    "smbclient",
    "net use",
    "nmcli",
    "Ethereum key",
    "Teams webhook",
    "table",
    "SNMP",
    "Java JDBC",
];

const DRAWS: usize = 100;

/// A secret has leaked if this many of its characters survive in a row.
const LEAK: usize = 6;

fn alphabet(name: char) -> String {
    let [lower, upper, digits] = ['a'..='z', 'A'..='Z', '0'..='9'].map(String::from_iter);
    match name {
        'a' => lower + &upper + &digits,
        'b' => alphabet('a') + "+/",
        'u' => alphabet('a') + "-_",
        'p' => alphabet('a') + "!#%*+@^",
        'l' => lower + &digits,
        'U' => upper + "234567",
        'h' => digits + "abcdef",
        'd' => digits,
        'w' => lower,
        _ => panic!("no alphabet is named {name}"),
    }
}

/// A text made from the template, and the random parts in it.
fn generate(template: &str, random: &mut Rng) -> (String, Vec<String>) {
    let (mut text, mut secrets) = (String::new(), Vec::new());
    for (index, part) in template.split(['«', '»']).enumerate() {
        if index % 2 == 0 || part.starts_with('=') {
            text += &part[index % 2..];
        } else {
            let alphabet = alphabet(char::from(part.as_bytes()[0])).into_bytes();
            let draw = |_| char::from(alphabet[random.usize(..alphabet.len())]);
            secrets.push((0..part[1..].parse().unwrap()).map(draw).collect::<String>());
            text += secrets.last().unwrap();
        }
    }
    (text, secrets)
}

/// In how many draws a secret survives, as text or inside JSON.
fn leaks(template: &str) -> usize {
    let mut random = Rng::with_seed(16);
    let leaks = |_: &usize| {
        let (text, secrets) = generate(template, &mut random);
        let masked = mask(&text);
        let [in_json]: [String; 1] = serde_json::from_str(&mask_json(&serde_json::json!([text]).to_string())).unwrap();
        assert_eq!(in_json, masked);
        assert_eq!(mask(&masked), masked);
        secrets.iter().any(|secret| (LEAK..=secret.len()).any(|end| masked.contains(&secret[end - LEAK..end])))
    };
    (0..DRAWS).filter(leaks).count()
}

fn missed<'a>(kinds: &[(&'a str, &str)]) -> Vec<&'a str> {
    kinds.iter().filter(|(_, template)| leaks(template) > CHANCE_LEAKS).map(|(name, _)| *name).collect()
}

#[test]
fn only_the_documented_kinds_of_secret_are_missed() {
    assert_eq!(missed(&KINDS), MISSED);
    assert_eq!(missed(&LATER_KINDS), LATER_KINDS_MISSED);
}
