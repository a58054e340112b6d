//! What it costs to open the picker, and to sum up the longest session.

use std::fs::File;
use std::io::{Read, Write};
use std::time::Instant;

use anyhow::{Result, ensure};
use nix::pty::{Winsize, openpty};

use crate::measure::{Figures, median};
use crate::product::Product;

const RUNS: usize = 7;

pub fn measure(product: &Product) -> Result<Figures> {
    product.time(&["sync"])?;
    let sql = "SELECT session_id FROM tool_calls GROUP BY 1 ORDER BY count(*) DESC LIMIT 1";
    let longest: String = product.connect()?.query_row(sql, [], |row| row.get(0))?;
    let command =
        |args: &[&str]| typical(|| Ok(product.time(&[args, &["--no-sync"]].concat())?.as_secs_f64() * 1000.0));
    let figures = vec![
        ("picker, first paint, ms", typical(|| first_paint(product))?),
        ("outline of the longest session, ms", command(&["show", &longest, "--outline"])?),
        ("handover of the longest session, ms", command(&["export", &longest, "--budget", "8000"])?),
    ];
    product.delete_archive()?;
    Ok(figures)
}

fn typical(mut run: impl FnMut() -> Result<f64>) -> Result<f64> {
    Ok(median(&mut (0..RUNS).map(|_| run()).collect::<Result<Vec<_>>>()?))
}

/// From the start of the process until the last line of the picker is drawn. No daemon runs.
fn first_paint(product: &Product) -> Result<f64> {
    let terminal = openpty(&Winsize { ws_row: 40, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 }, None)?;
    let (mut master, slave, began) = (File::from(terminal.master), terminal.slave, Instant::now());
    let mut picker =
        product.command(&["resume"]).stdin(slave.try_clone()?).stdout(slave.try_clone()?).stderr(slave).spawn()?;
    let (mut drawn, mut bytes) = (Vec::new(), [0; 4096]);
    while !String::from_utf8_lossy(&drawn).contains("leave") {
        let count = master.read(&mut bytes)?;
        ensure!(count > 0, "the picker ended before it was drawn");
        drawn.extend_from_slice(&bytes[..count]);
    }
    let elapsed = began.elapsed();
    master.write_all(b"\x03")?;
    // On Linux, reading from a closed terminal ends with an error.
    let _ = master.read_to_end(&mut drawn);
    picker.wait()?;
    Ok(elapsed.as_secs_f64() * 1000.0)
}
