//! Catching the signals that are meant for the job, and giving it the dispositions we were given.

use std::io;
use std::mem::zeroed;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::time::Duration;

use libc::{SIG_DFL, SIG_IGN, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use libc::{c_int, c_void, sigaction, siginfo_t, sigset_t};
use rustix::process;

pub const RELAYED: [c_int; 6] = [SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2];
/// A supervisor may signal us and then everything else; this lets it finish.
const SETTLING_TIME: Duration = Duration::from_millis(10);

const NOBODY: i32 = -1;
const TERMINAL: i32 = -2;
/// For each of [`RELAYED`]: the sender's pid, or one of the two above.
static SENDERS: [AtomicI32; RELAYED.len()] = [const { AtomicI32::new(NOBODY) }; RELAYED.len()];
static WRITE_SIGNALS: OnceLock<[Disposition; 2]> = OnceLock::new();

type Disposition = (c_int, sigaction);

pub struct Caught {
    pub signal: c_int,
    pub sender: Sender,
    /// Whether we were started with it ignored.
    pub is_ignored: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sender {
    /// It sent the signal to its whole foreground group, for Ctrl-C or Ctrl-\.
    Terminal,
    /// The pid is 0 for the kernel, and for a process outside our pid namespace.
    Process(i32),
}

/// Until this is dropped, our signals are blocked except while we [`sleep`](Self::sleep).
#[derive(Clone)]
pub struct Signals {
    original_mask: sigset_t,
    original: Vec<Disposition>,
}

impl Signals {
    pub fn catch() -> Self {
        let original_mask = change_mask(libc::SIG_BLOCK, &set_of(ours()));
        let original = ours().map(|signal| set_handler(signal, note as *const () as _)).collect();
        Self { original_mask, original }
    }

    /// What the job must call between `fork` and `exec`.
    pub fn restorer(&self) -> impl Fn() + use<> {
        let (mask, mut original) = (self.original_mask, self.original.clone());
        original.extend(WRITE_SIGNALS.get().into_iter().flatten());
        move || {
            for disposition in &original {
                restore(disposition);
            }
            change_mask(libc::SIG_SETMASK, &mask);
        }
    }

    /// Sleeps until a signal comes (SIGCHLD too), `line` can be read, or `timeout` is over.
    pub fn sleep(&self, timeout: Duration, line: Option<BorrowedFd>) {
        const LONGEST: Duration = Duration::from_secs(86_400);
        const UNSELECTABLE: Duration = Duration::from_millis(50);
        let line = line.map(|line| line.as_raw_fd());
        let selected = line.filter(|&number| (number as usize) < libc::FD_SETSIZE as _);
        let timeout = timeout.min(if selected == line { LONGEST } else { UNSELECTABLE });
        let timeout =
            libc::timespec { tv_sec: timeout.as_secs() as _, tv_nsec: timeout.subsec_nanos() as _ };
        let mut mask = self.original_mask;
        // SAFETY: all zeros is an empty `fd_set`, and `selected` fits in it.
        unsafe {
            for signal in ours() {
                libc::sigdelset(&mut mask, signal);
            }
            let mut readable = zeroed();
            if let Some(number) = selected {
                libc::FD_SET(number, &mut readable);
            }
            let count = selected.map_or(0, |number| number + 1);
            libc::pselect(count, &mut readable, null_mut(), null_mut(), &timeout, &mask);
        }
    }

    /// The signals for the job that have come since the last call.
    pub fn take(&self) -> Vec<Caught> {
        self.handle_pending();
        if SENDERS.iter().all(|sender| sender.load(Relaxed) == NOBODY) {
            return Vec::new();
        }
        std::thread::sleep(SETTLING_TIME);
        self.handle_pending();
        let mut caught = Vec::new();
        for (signal, sender) in RELAYED.into_iter().zip(&SENDERS) {
            let sender = match sender.swap(NOBODY, Relaxed) {
                NOBODY => continue,
                TERMINAL => Sender::Terminal,
                pid => Sender::Process(pid),
            };
            caught.push(Caught { signal, sender, is_ignored: self.was_ignored(signal) });
        }
        caught
    }

    fn was_ignored(&self, signal: c_int) -> bool {
        self.original.iter().any(|(it, action)| *it == signal && action.sa_sigaction == SIG_IGN)
    }

    /// SIGCHLD stays pending, to end the next sleep.
    fn handle_pending(&self) {
        let blocked = change_mask(libc::SIG_UNBLOCK, &set_of(RELAYED));
        change_mask(libc::SIG_SETMASK, &blocked);
    }
}

impl Drop for Signals {
    /// A signal that came too late for the job is dropped. The next one acts on us.
    fn drop(&mut self) {
        self.handle_pending();
        // A hook could not be waited for if SIGCHLD were ignored.
        set_handler(SIGCHLD, SIG_DFL);
        for disposition in self.original.iter().filter(|(signal, _)| *signal != SIGCHLD) {
            restore(disposition);
        }
        change_mask(libc::SIG_SETMASK, &self.original_mask);
    }
}

fn ours() -> impl Iterator<Item = c_int> {
    RELAYED.into_iter().chain([SIGCHLD])
}

extern "C" fn note(signal: c_int, info: *const siginfo_t, _context: *const c_void) {
    // SAFETY: with SA_SIGINFO the kernel passes a valid `siginfo_t`.
    let (code, pid) = unsafe { ((*info).si_code, (*info).si_pid()) };
    // On Linux a sender outside our pid namespace has no pid either, but its code is not positive.
    let by_kernel = pid == 0 && (code > 0 || !cfg!(target_os = "linux"));
    let by_a_key = by_kernel && matches!(signal, SIGINT | SIGQUIT);
    if let Some(index) = RELAYED.iter().position(|&relayed| relayed == signal) {
        SENDERS[index].store(if by_a_key { TERMINAL } else { pid.max(0) }, Relaxed);
    }
}

fn set_handler(signal: c_int, handler: libc::sighandler_t) -> Disposition {
    // SAFETY: all zeros is a valid `sigaction`, and our handlers are async-signal-safe.
    unsafe {
        let (mut action, mut original): (sigaction, sigaction) = (zeroed(), zeroed());
        (action.sa_sigaction, action.sa_flags) = (handler, libc::SA_SIGINFO);
        libc::sigaction(signal, &action, &mut original);
        (signal, original)
    }
}

fn restore((signal, action): &Disposition) {
    // SAFETY: the same call gave us `action`.
    unsafe { libc::sigaction(*signal, action, null_mut()) };
}

fn set_of(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    // SAFETY: all zeros is a valid `sigset_t`.
    unsafe {
        let mut set = zeroed();
        libc::sigemptyset(&mut set);
        for signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

/// Answers the mask as it was.
fn change_mask(how: c_int, signals: &sigset_t) -> sigset_t {
    let mut before = set_of([]);
    // SAFETY: both sets are valid.
    unsafe { libc::pthread_sigmask(how, signals, &mut before) };
    before
}

/// Starts a thread that takes none of our signals, which would then not end the main thread's sleep.
pub fn spawn_thread(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let before = change_mask(libc::SIG_BLOCK, &set_of(ours()));
    let thread = std::thread::Builder::new().spawn(work);
    change_mask(libc::SIG_SETMASK, &before);
    thread.map(drop)
}

/// Makes a write to a closed pipe, or past `ulimit -f`, an error and not the end of the process.
pub fn survive_failed_writes() {
    WRITE_SIGNALS
        .get_or_init(|| [libc::SIGPIPE, libc::SIGXFSZ].map(|signal| set_handler(signal, SIG_IGN)));
}

/// The kernel drops a signal that would kill pid 1, so a container's first process has to leave by
/// itself.
pub fn stay_killable() {
    extern "C" fn leave(signal: c_int, _: *const siginfo_t, _: *const c_void) {
        // SAFETY: `_exit` is async-signal-safe.
        unsafe { libc::_exit(128 + signal) }
    }
    if process::getpid().is_init() {
        for signal in RELAYED {
            let original = set_handler(signal, leave as *const () as _);
            if original.1.sa_sigaction == SIG_IGN {
                restore(&original);
            }
        }
    }
}

/// A shell abandons its script or loop on Ctrl-C only if the command died of it, and then reports
/// 130 itself. The leader of a session has no shell above it to tell.
pub fn die_of_ctrl_c() {
    // Not rustix's `getsid`: the answer is 0 for a leader outside our pid namespace.
    // SAFETY: these calls have no preconditions.
    unsafe {
        if libc::getsid(0) != libc::getpid() {
            set_handler(SIGINT, SIG_DFL);
            change_mask(libc::SIG_UNBLOCK, &set_of([SIGINT]));
            libc::raise(SIGINT);
        }
    }
}
