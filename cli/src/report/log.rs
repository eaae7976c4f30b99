//! `joblock log`.

use std::io::{self, IsTerminal, Write};

use joblock::host::printable;

use super::{Survey, print};
use crate::args::Log;
use crate::{Exit, say};

const NOTHING_KEPT: i32 = 1;

pub fn log(wanted: &Log) -> Exit {
    let (name, options) = (&wanted.job.name, wanted.job.place.options());
    let Some(output) = joblock::output(name, wanted.run, &options)? else {
        let absence = Survey::take(std::slice::from_ref(name), &options)?.absences().pop();
        say(absence.unwrap_or_else(|| nothing_kept(wanted)));
        return Ok(NOTHING_KEPT);
    };
    if io::stdout().is_terminal() {
        print(|out| write_printable(out, &output))?;
    } else {
        print(|out| out.write_all(&output))?;
    }
    Ok(0)
}

fn nothing_kept(wanted: &Log) -> String {
    let run = wanted.run.map(|number| format!("run {number} of ")).unwrap_or_default();
    format!(
        "no output was kept for {run}\"{}\": with --keep-output, \
        joblock run keeps that of the latest run and of recent failures",
        wanted.job.name
    )
}

/// Lines and tabs stay, and whatever else a terminal would obey is spelled out.
fn write_printable(out: &mut dyn Write, output: &[u8]) -> io::Result<()> {
    for line in String::from_utf8_lossy(output).lines() {
        writeln!(out, "{}", line.split('\t').map(printable).collect::<Vec<_>>().join("\t"))?;
    }
    Ok(())
}
