//! Runs the target of `src/fuzz` that `TARGET` names, after writing its seeds into `fuzz/corpus/<target>`.

#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use wakelog::fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).expect("TARGET must be readers, shell, patches or import")
});

fn write_seeds() -> std::io::Result<()> {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(TARGET.name);
    std::fs::create_dir_all(&corpus)?;
    for (number, seed) in (TARGET.seeds)().iter().enumerate() {
        std::fs::write(corpus.join(format!("seed-{number}")), seed)?;
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(init: write_seeds().expect("the corpus can be written"), |input: &[u8]| (TARGET.run)(input));
