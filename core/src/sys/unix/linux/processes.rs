//! What `/proc` tells of processes. Where it is missing or hides one, less is known.

use std::cell::Cell;
use std::fs::{read_dir, read_link, read_to_string};
use std::path::Path;

use rustix::process::Pid;

use crate::sys::{Ancestor, generation};

const MOST_ANCESTORS: usize = 100;
/// The name of the thread that talks to a database.
const OWN_THREAD: &str = "joblock\n";

struct Stat {
    program: String,
    state: char,
    parent: u32,
    threads: u32,
}

/// Reads `4242 (any name) S 1 ...`.
fn stat(process: impl std::fmt::Display) -> Option<Stat> {
    let line = std::fs::read(format!("/proc/{process}/stat")).ok()?;
    let line = String::from_utf8_lossy(&line);
    let (program, rest) = line.split_once(" (")?.1.rsplit_once(") ")?;
    let mut fields = rest.split(' ');
    Some(Stat {
        program: program.into(),
        state: fields.next()?.parse().ok()?,
        parent: fields.next()?.parse().ok()?,
        threads: fields.nth(15)?.parse().ok()?,
    })
}

/// A process whose first thread has ended lives on in its others.
pub fn is_zombie(pid: Pid) -> bool {
    stat(pid.as_raw_pid()).is_some_and(|stat| stat.state == 'Z' && stat.threads == 1)
}

/// The parent first.
pub fn ancestors() -> Vec<Ancestor> {
    let mut ancestors = Vec::new();
    let mut pid = stat("self").map_or(0, |own| own.parent);
    while let Some(stat) = stat(pid).filter(|_| ancestors.len() < MOST_ANCESTORS) {
        ancestors.push(Ancestor { pid, program: stat.program });
        pid = stat.parent;
    }
    ancestors
}

/// Whether the program has more than one thread of its own.
pub fn has_other_threads() -> Option<bool> {
    let threads = read_dir("/proc/self/task").ok()?.flatten();
    let names = threads.filter_map(|thread| read_to_string(thread.path().join("comm")).ok());
    Some(names.filter(|name| name != OWN_THREAD).count() > 1)
}

/// Whether this is the thread that the process began with.
pub fn is_main_thread() -> bool {
    // After a fork, the thread that forked is the child's main thread.
    thread_local!(static KNOWN: Cell<Option<(u64, bool)>> = const { Cell::new(None) });
    if let Some((_, answer)) = KNOWN.get().filter(|(asked_in, _)| *asked_in == generation()) {
        return answer;
    }
    // SAFETY: the call takes nothing and cannot fail.
    let thread = unsafe { libc::syscall(libc::SYS_gettid) };
    let answer = u32::try_from(thread) == Ok(std::process::id());
    KNOWN.set(Some((generation(), answer)));
    answer
}

/// The processes, of those that we may inspect, with a descriptor that holds this file's lock. The
/// file may have been deleted.
pub fn processes_holding(file: &Path) -> Vec<u32> {
    let directory = file.parent().and_then(|directory| directory.canonicalize().ok());
    let Some((directory, name)) = directory.zip(file.file_name()) else { return Vec::new() };
    let file = directory.join(name).into_os_string();
    let mut deleted = file.clone();
    deleted.push(" (deleted)");

    let holds = |pid: &u32| {
        read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten().any(|descriptor| {
            let facts = format!("/proc/{pid}/fdinfo/{}", descriptor.file_name().display());
            read_link(descriptor.path()).is_ok_and(|path| path == file || path == deleted)
                && read_to_string(facts).is_ok_and(|facts| facts.contains(" FLOCK "))
        })
    };
    let processes = read_dir("/proc").into_iter().flatten().flatten();
    processes
        .filter_map(|process| process.file_name().to_str()?.parse().ok())
        .filter(holds)
        .collect()
}
