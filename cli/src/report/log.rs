//! `joblock log`.

use std::io::{self, IsTerminal, Write};

use joblock::Options;
use joblock::host::{self, Output, printable};

use super::{Survey, print};
use crate::args::Log;
use crate::exit::Exit;
use crate::output::messages::say;

const NOTHING_KEPT: i32 = 1;

pub fn log(wanted: &Log) -> Exit {
    let (name, options) = (&wanted.job.name, wanted.job.place.options());
    let Some(output) = host::output_of_run(name, wanted.run, &options)? else {
        let absence = Survey::take(std::slice::from_ref(name), &options)?.absences().pop();
        say(absence.unwrap_or_else(|| nothing_kept(wanted)));
        return Ok(NOTHING_KEPT);
    };
    if wanted.run.is_none() {
        say_if_outdated(name, &output, &options)?;
    }
    let output = output.bytes;
    if io::stdout().is_terminal() {
        print(|out| write_printable(out, &output))?;
    } else {
        print(|out| out.write_all(&output))?;
    }
    Ok(0)
}

fn say_if_outdated(name: &str, output: &Output, options: &Options) -> joblock::Result<()> {
    let (number, started) = output.of;
    let slots = Survey::take(&[name.into()], options)?.rows;
    if slots.iter().any(|slot| slot.started > started) {
        let number = number.unwrap_or_default();
        let started = started.map(host::format_time).unwrap_or_default();
        say(format_args!(
            "this is the output of run {number}, from {started}; none is kept of a later run"
        ));
    }
    Ok(())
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
