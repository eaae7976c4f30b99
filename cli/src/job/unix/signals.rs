//! Catching the signals that are meant for the job, and giving it the dispositions we were given.

use std::mem::zeroed;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::Duration;

use libc::{c_int, c_void, sigaction, siginfo_t, sigset_t};
use rustix::process::{self, Signal};

const RELAYED: [Signal; 6] =
    [Signal::TERM, Signal::INT, Signal::HUP, Signal::QUIT, Signal::USR1, Signal::USR2];
/// A supervisor may signal us and then everything else; this lets it finish.
const SETTLING_TIME: Duration = Duration::from_millis(10);

const BY_A_PROCESS: u8 = 1;
const BY_A_KEY: u8 = 2;
static ARRIVED: [AtomicU8; RELAYED.len()] = [const { AtomicU8::new(0) }; RELAYED.len()];
static WRITE_SIGNALS: OnceLock<[Disposition; 2]> = OnceLock::new();

type Disposition = (c_int, sigaction);

pub struct Caught {
    pub signal: Signal,
    /// The terminal sent it to its whole foreground group, for Ctrl-C or Ctrl-\.
    pub from_terminal: bool,
}

/// Our signals are blocked, except while we [`wait`](Self::wait).
pub struct Signals {
    original_mask: sigset_t,
    original: Vec<Disposition>,
}

impl Signals {
    pub fn catch() -> Self {
        // SAFETY: all zeros is a valid `sigset_t`, and the calls only fill in the two given.
        let original_mask = unsafe {
            let (mut blocked, mut original_mask) = (zeroed(), zeroed());
            libc::sigemptyset(&mut blocked);
            for signal in ours() {
                libc::sigaddset(&mut blocked, signal);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut original_mask);
            original_mask
        };
        let caught = ours().map(|signal| set_handler(signal, note as *const () as usize));
        Self {
            original_mask,
            original: caught.chain(WRITE_SIGNALS.get().into_iter().flatten().copied()).collect(),
        }
    }

    /// What the job must call between `fork` and `exec`.
    pub fn restorer(&self) -> impl Fn() + use<> {
        let (mask, original) = (self.original_mask, self.original.clone());
        // SAFETY: these are the values that the same calls gave us.
        move || unsafe {
            for (signal, action) in &original {
                libc::sigaction(*signal, action, null_mut());
            }
            libc::pthread_sigmask(libc::SIG_SETMASK, &mask, null_mut());
        }
    }

    /// Sleeps until a signal (SIGCHLD too) comes or `timeout` is over. Answers those for the job.
    pub fn wait(&self, timeout: Option<Duration>) -> Vec<Caught> {
        self.unblock_for(timeout);
        if ARRIVED.iter().all(|arrived| arrived.load(Relaxed) == 0) {
            return Vec::new();
        }
        std::thread::sleep(SETTLING_TIME);
        self.unblock_for(Some(Duration::from_nanos(1)));
        let arrivals = RELAYED
            .into_iter()
            .zip(&ARRIVED)
            .map(|(signal, arrived)| (signal, arrived.swap(0, Relaxed)));
        arrivals
            .filter(|&(_, by)| by != 0)
            .map(|(signal, by)| Caught { signal, from_terminal: by == BY_A_KEY })
            .collect()
    }

    fn unblock_for(&self, timeout: Option<Duration>) {
        const LONGEST: Duration = Duration::from_secs(86_400);
        let timeout = timeout.unwrap_or(LONGEST).min(LONGEST);
        let timeout =
            libc::timespec { tv_sec: timeout.as_secs() as _, tv_nsec: timeout.subsec_nanos() as _ };
        let mut mask = self.original_mask;
        // SAFETY: with no descriptors, `pselect` only reads `timeout` and `mask`.
        unsafe {
            for signal in ours() {
                libc::sigdelset(&mut mask, signal);
            }
            libc::pselect(0, null_mut(), null_mut(), null_mut(), &timeout, &mask);
        }
    }
}

fn ours() -> impl Iterator<Item = c_int> {
    RELAYED.into_iter().map(Signal::as_raw).chain([libc::SIGCHLD])
}

extern "C" fn note(signal: c_int, info: *const siginfo_t, _context: *const c_void) {
    // SAFETY: with SA_SIGINFO the kernel passes a valid `siginfo_t`.
    let (code, sender) = unsafe { ((*info).si_code, (*info).si_pid()) };
    // On Linux a sender outside our pid namespace has no pid either, but its code is not positive.
    let by_kernel = sender == 0 && (code > 0 || !cfg!(target_os = "linux"));
    let by_a_key = by_kernel && matches!(signal, libc::SIGINT | libc::SIGQUIT);
    if let Some(index) = RELAYED.iter().position(|relayed| relayed.as_raw() == signal) {
        ARRIVED[index].store(if by_a_key { BY_A_KEY } else { BY_A_PROCESS }, Relaxed);
    }
}

fn set_handler(signal: c_int, handler: libc::sighandler_t) -> Disposition {
    // SAFETY: all zeros is a valid `sigaction`, and `note` is async-signal-safe.
    unsafe {
        let (mut action, mut original): (sigaction, sigaction) = (zeroed(), zeroed());
        (action.sa_sigaction, action.sa_flags) = (handler, libc::SA_SIGINFO);
        libc::sigaction(signal, &action, &mut original);
        (signal, original)
    }
}

/// Makes a write to a closed pipe, or past `ulimit -f`, an error and not the end of the process.
pub fn survive_failed_writes() {
    WRITE_SIGNALS.get_or_init(|| {
        [libc::SIGPIPE, libc::SIGXFSZ].map(|signal| set_handler(signal, libc::SIG_IGN))
    });
}

/// A shell abandons its script or loop on Ctrl-C only if the command died of it, and then reports
/// 128+N itself. The leader of a session has no shell above it to tell.
pub fn die_as_the_job_did(signal: c_int) {
    if process::getsid(None) != Ok(process::getpid()) {
        set_handler(signal, libc::SIG_DFL);
        // SAFETY: all zeros is a valid `sigset_t`.
        unsafe {
            let mut nothing = zeroed();
            libc::sigemptyset(&mut nothing);
            libc::pthread_sigmask(libc::SIG_SETMASK, &nothing, null_mut());
            libc::raise(signal);
        }
    }
}
