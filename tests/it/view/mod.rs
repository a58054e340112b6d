//! `wakelog view` and `export --html`.

mod access;
mod hostile;
mod live;
mod pages;
mod screens;

use serde_json::json;

use crate::support::{Claude, Codex, Home, append};

/// A picture of one pixel.
const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

const SECRET: &str = concat!("ghp_", "Zq8Lw3Nv7Tb2Xk9Rm4Hc6Yd1Fs5Gj0PaUeWi");

/// A home with the session `cart`, which has one of everything, and two small ones.
pub fn shop() -> Home {
    let (home, mut cart) = (Home::new(), Claude::new("cart"));
    let picture = json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}});
    let asked =
        json!({"role": "user", "content": [{"type": "text", "text": "The cart total is a cent short"}, picture]});
    let edit = json!({
        "file_path": "/work/shop/src/cart.rs",
        "old_string": "fn total() -> u64 {\n    items.map(round).sum()\n}",
        "new_string": "fn total() -> u64 {\n    items.map(exact).sum()\n}",
    });
    let output =
        format!("{}\x1b[31mmismatch\x1b[0m: got 1998\n{}", "compiling\n".repeat(3000), "linking\n".repeat(3000));
    let mut lines = cart.line("user", asked)
        + &cart.shell("cargo test cart", &output, false)
        + &cart.call("Edit", edit, "Edited.", true)
        + &cart.shell("git commit -m 'Round once'", "[main 1a2b3c4] Round once\n 1 file changed", true)
        + &cart.reply("Tax is **rounded once** now:\n\n```rust\nfn total() {}\n```")
        + &cart.prompt("Publish the release");
    (0..5).for_each(|_| lines += &cart.shell("make publish", "error: the registry refused", false));
    lines += &(cart.shell("env", &format!("TOKEN={SECRET}"), true)
        + &cart.call("Task", json!({"prompt": "Find the registry's rules"}), "It needs a login.", true));
    cart.delegate(&home, "Find the registry's rules", 0);
    append(&cart.path(&home), lines + &cart.reply("The registry needs a login."));

    Claude { cwd: "/work/blog".to_owned(), ..Claude::new("feed") }.say(&home, "Add an Atom feed to the blog");
    let mut codex = Codex::new(1);
    append(&codex.path(&home), codex.header() + &codex.turn("Document the rate limiter"));
    home.sync();
    home
}

/// The address of each screen of [`shop`], below the base.
const SCREENS: [&str; 11] = [
    "",
    "?q=cart",
    "?q=mismatch&mode=exact",
    "sessions/cart",
    "sessions/cart/changes",
    "sessions/cart/steps/2",
    "usage",
    "waste",
    "files",
    "status",
    "sessions/missing",
];
