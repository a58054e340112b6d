//! Compares the library's public API with that of each release. `.ci/api/check` runs it.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result, bail, ensure};

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let Some(rustdoc_json) = arguments.next() else { bail!("usage: api-check RUSTDOC_JSON [RELEASED_LIST]...") };
    let api = public_api::Builder::from_rustdoc_json(rustdoc_json).omit_blanket_impls(true).build()?.to_string();
    if arguments.len() == 0 {
        print!("{api}");
    }
    for list in arguments {
        let released = fs::read_to_string(&list).with_context(|| format!("cannot read {list}"))?;
        let faults = faults(&released.lines().collect(), &api.lines().collect());
        ensure!(faults.is_empty(), "the API breaks programs written against {list}:\n{}", faults.join("\n"));
        println!("All {} items of {list} are unchanged.", released.lines().count());
    }
    Ok(())
}

fn faults(released: &BTreeSet<&str>, current: &BTreeSet<&str>) -> Vec<String> {
    // Callers may match or build these types in full, so a new variant or field breaks them.
    let exhaustive: Vec<_> = released
        .iter()
        .filter_map(|item| item.strip_prefix("pub enum ").or_else(|| item.strip_prefix("pub struct ")))
        .filter_map(|rest| Some(format!("pub {}::", rest.split(['<', '(', ' ']).next()?)))
        .collect();
    let removed = released.difference(current).map(|item| format!("removed or changed: {item}"));
    let added = current.difference(released).filter(|item| exhaustive.iter().any(|prefix| item.starts_with(prefix)));
    removed.chain(added.map(|item| format!("added to an exhaustive type: {item}"))).collect()
}
