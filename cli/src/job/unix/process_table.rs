//! The system's list of processes.

use rustix::process::Pid;

#[derive(Clone, Copy)]
pub struct Process {
    pub pid: Pid,
    /// 0 if it has none that we can see.
    parent: i32,
    /// Tells it from a later process with the same pid. Only Linux has it.
    pub started: u64,
    pub is_zombie: bool,
}

/// Takes the descendants of `elders` out of `table`. Parents come before their children, so that
/// signals sent in this order leave none to restart them.
pub fn descendants(elders: &[Pid], table: &mut Vec<Process>) -> Vec<Process> {
    let mut children_of = |elder: Pid| -> Vec<_> {
        table.extract_if(.., |process| process.parent == elder.as_raw_pid()).collect()
    };
    let mut family: Vec<_> = elders.iter().flat_map(|&elder| children_of(elder)).collect();
    let mut visited = 0;
    while let Some(elder) = family.get(visited) {
        family.extend(children_of(elder.pid));
        visited += 1;
    }
    family
}

/// `None` if /proc is missing, or counts its pids in another namespace.
#[cfg(target_os = "linux")]
pub fn read() -> Option<Vec<Process>> {
    let status = std::fs::read("/proc/self/status").ok()?;
    let status = String::from_utf8_lossy(&status);
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name));
    // `NSpid` lists our pid in each namespace from that of /proc inwards.
    if field("NSpid:").or(field("Pid:"))?.trim().parse() != Ok(std::process::id()) {
        return None;
    }
    let process = |entry: std::fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // "4242 (any name) S 1 ..."
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let (state, parent, threads) = (fields.first()?, fields.get(1)?, fields.get(17)?);
        Some(Process {
            pid,
            parent: parent.parse().ok()?,
            started: fields.get(19)?.parse().ok()?,
            is_zombie: *state == "Z" && *threads == "1",
        })
    };
    Some(std::fs::read_dir("/proc").ok()?.flatten().filter_map(process).collect())
}

/// False if /proc was mounted with `hidepid`.
pub fn shows_other_users() -> bool {
    !cfg!(target_os = "linux") || std::fs::File::open("/proc/1/stat").is_ok()
}

#[cfg(not(target_os = "linux"))]
pub fn read() -> Option<Vec<Process>> {
    let mut ps = std::process::Command::new("/bin/ps");
    ps.args(["-A", "-o", "pid=", "-o", "ppid=", "-o", "state="]);
    let ps = ps.stdout(std::process::Stdio::piped()).spawn().ok()?;
    let lister = Pid::from_child(&ps);
    let listing = ps.wait_with_output().ok()?.stdout;
    let process = |line: &str| {
        let mut fields = line.split_whitespace();
        let pid = Pid::from_raw(fields.next()?.parse().ok()?).filter(|&pid| pid != lister)?;
        let parent = fields.next()?.parse().ok()?;
        Some(Process { pid, parent, started: 0, is_zombie: fields.next()?.starts_with('Z') })
    };
    Some(String::from_utf8_lossy(&listing).lines().filter_map(process).collect())
}
