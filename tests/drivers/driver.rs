//! The Rust driver: see README.md. It alone has the order `panic TEXT`.

use std::convert::Infallible;
use std::fmt::Display;
use std::fs::File;
use std::io::{Write, stdin};
use std::path::PathBuf;
use std::process::exit;
use std::time::Duration;

use joblock::{Attempt, ErrorKind, Handle, Lock, Options, Pause, Status, host};

const THROWN: i32 = 3;
const BUSY: i32 = 75;
const ERROR: i32 = 125;
const REFUSALS: [(&str, &str); 3] =
    [("is already running", "busy"), ("is paused", "paused"), ("has already", "too_soon")];

#[derive(Default)]
struct Driver {
    how: String,
    name: String,
    options: Options,
    pause: Pause,
    log: PathBuf,
    count: u64,
    run: Option<u64>,
}

fn main() {
    let driver = Driver::from_arguments();
    let Driver { name, options, .. } = &driver;
    match driver.how.as_str() {
        "with_lock" => finish(won(joblock::with_lock(name, options, || driver.work(None)))),
        "handle" => {
            let lock = won(Lock::acquire(name, options));
            let outcome = driver.work(Some(lock.handle()));
            if let Err(text) = &outcome {
                lock.fail(text);
            }
            require(lock.release());
            finish(outcome);
        }
        "single_instance" => {
            joblock::set_warning_handler(name_the_refusal);
            if !require(joblock::single_instance(name, options)) {
                exit(BUSY);
            }
            if driver.work(None).is_err() {
                exit(THROWN);
            }
        }
        "cycles" => driver.cycles(),
        "status" => println!("{}", require(joblock::status(name, options)).to_json()),
        "statuses" => {
            for status in require(joblock::statuses(options)) {
                match status {
                    Ok(status) => println!("{}", status.to_json()),
                    Err(error) => eprintln!("{error}"),
                }
            }
        }
        "history" => {
            for run in require(joblock::history(name, options)) {
                println!("{}", run.to_json());
            }
        }
        "pause" => {
            for holder in require(joblock::pause(name, &driver.pause, options)) {
                println!("{}", holder.to_json());
            }
        }
        "resume" => println!("{}", require(joblock::resume(name, options))),
        "pause_all" => {
            for holder in require(joblock::pause_all(&driver.pause, options)) {
                println!("{}", holder.to_json());
            }
        }
        "resume_all" => println!("{}", require(joblock::resume_all(options))),
        "declare" => require(joblock::declare(name, options)),
        "forget" => println!("{}", won(joblock::forget(name, options))),
        "output" => {
            let output = require(joblock::output(name, driver.run, options));
            std::io::stdout().write_all(&output.unwrap_or("none".into())).unwrap();
        }
        "version" => println!("{}", joblock::VERSION),
        how => panic!("there is no way called {how}"),
    }
}

impl Driver {
    fn from_arguments() -> Self {
        let mut arguments = std::env::args_os().skip(1).map(|argument| {
            argument.into_string().unwrap_or_else(|_| leave(ERROR, "a Rust string is UTF-8"))
        });
        let (how, name) = (arguments.next().unwrap(), arguments.next().unwrap());
        let mut driver = Self { how, name, ..Self::default() };
        for setting in arguments {
            let (key, value) = setting.split_once('=').unwrap();
            match key {
                "log" => driver.log = value.into(),
                "count" => driver.count = value.parse().unwrap(),
                "run" => driver.run = value.parse().ok(),
                "for" => driver.pause = driver.pause.duration(duration(key, value)),
                "reason" => driver.pause = driver.pause.reason(value),
                "gate" => {
                    println!("ready");
                    stdin().lines().next();
                }
                _ => driver.options = with_option(driver.options, key, value),
            }
        }
        driver
    }

    fn work(&self, handle: Option<Handle>) -> Result<(), String> {
        let Self { name, options, .. } = self;
        let run = || handle.clone().or_else(|| joblock::current(name)).expect("there is a run");
        println!("in {}", std::process::id());
        while let Some(Ok(line)) = stdin().lines().next() {
            let (order, text) = line.split_once(' ').unwrap_or((&line, ""));
            match order {
                "throw" => return Err(text.into()),
                "panic" => panic!("{text}"),
                "exit" => exit(text.parse().unwrap()),
                "fail" => {
                    run().fail(text);
                    println!("ok");
                }
                "held" => println!("{}", run().held()),
                "stopping" => println!("{}", run().stop_requested()),
                "number" => println!("{}", run().run_number().unwrap_or(0)),
                "slot" => println!("{}", run().slot()),
                "checkpoint" => {
                    run().checkpoint();
                    println!("ok");
                }
                "again" if self.how == "single_instance" => {
                    println!("{}", require(joblock::single_instance(name, options)));
                }
                "again" => {
                    let attempt = require(Lock::acquire(name, options));
                    println!("{}", attempt.won().is_some());
                }
                "adopt" => println!("{}", require(joblock::adopt(name))),
                #[cfg(unix)]
                "fork-leave" => {
                    if process::fork_and_wait() {
                        break;
                    }
                }
                #[cfg(unix)]
                _ => process::obey(order, text),
                #[cfg(not(unix))]
                _ => panic!("there is no order called {order}"),
            }
        }
        Ok(())
    }

    fn cycles(&self) {
        let mut log = File::options().append(true).open(&self.log).unwrap();
        let notes = ['+', '-'].map(|sign| format!("{sign}{}\n", std::process::id()));
        for _ in 0..self.count {
            let _won_or_busy = require(joblock::with_lock(&self.name, &self.options, || {
                for note in &notes {
                    log.write_all(note.as_bytes()).unwrap();
                }
                Ok::<(), Infallible>(())
            }));
        }
    }
}

fn with_option(options: Options, key: &str, value: &str) -> Options {
    let is_on = value != "0";
    match key {
        "store" => options.store(value),
        "path" => options.path(value),
        "key" => options.key(value),
        "wait" => options.wait(duration(key, value)),
        "fail_open" => options.fail_open(is_on),
        "stalled_after" => options.stalled_after(duration(key, value)),
        "overdue_after" => options.overdue_after(duration(key, value)),
        "schedule" => options.schedule(value),
        "grace" => options.grace(duration(key, value)),
        "zone" => options.zone(value),
        "once_per" => options.once_per(value),
        "at" => options.at(require(host::parse_time(value))),
        "retry_failed" => options.retry_failed(is_on),
        "slots" => options.slots(value.parse().unwrap_or_else(|_| leave(ERROR, "slots is a u32"))),
        "shared" => options.shared(is_on),
        "record" => options.record(is_on),
        _ => panic!("there is no option called {key}"),
    }
}

fn duration(key: &str, value: &str) -> Duration {
    require(match value.parse() {
        Ok(seconds) => host::seconds(key, seconds),
        Err(_) => host::parse_duration(value),
    })
}

fn finish(outcome: Result<(), String>) {
    match outcome {
        Ok(()) => println!("done"),
        Err(_) => exit(THROWN),
    }
}

fn won<T>(attempt: joblock::Result<Attempt<T>>) -> T {
    match require(attempt) {
        Attempt::Won(value) => value,
        Attempt::Busy(holder) => refuse(&holder),
    }
}

fn refuse(holder: &Status) -> ! {
    let refusal = holder.refusal().expect("a refusal has a reason").as_str();
    leave(BUSY, format_args!("{}\nrefusal: {refusal}", holder.busy_message()))
}

/// A warning is all that `single_instance` says of a refusal. This leaves it to be printed too.
fn name_the_refusal(warning: &str) -> bool {
    for (words, refusal) in REFUSALS {
        if warning.contains(words) {
            eprintln!("refusal: {refusal}");
        }
    }
    false
}

fn require<T>(result: joblock::Result<T>) -> T {
    result.unwrap_or_else(|error| match error.kind() {
        ErrorKind::Invalid => leave(ERROR, format_args!("{error}\nerror: invalid")),
        ErrorKind::Store => leave(ERROR, format_args!("{error}\nerror: store")),
        _ => leave(ERROR, error),
    })
}

fn leave(code: i32, message: impl Display) -> ! {
    eprintln!("{message}");
    exit(code)
}

/// The orders about children and descriptors.
#[cfg(unix)]
mod process {
    use std::fs::File;
    use std::ops::Range;
    use std::os::fd::{AsRawFd, IntoRawFd, RawFd};
    use std::process::{Command, exit, id};
    use std::time::Duration;

    const REUSED: Range<RawFd> = 3..23;

    pub fn obey(order: &str, text: &str) {
        match order {
            "fork-stay" => {
                if fork_is_child() {
                    println!("{}", id());
                    std::thread::sleep(Duration::from_secs(600));
                }
            }
            "trap" => {
                extern "C" fn leave(_signal: libc::c_int) {
                    // SAFETY: unlike Rust's `exit`, it leaves alone a `println!` that is under way.
                    unsafe { libc::exit(0) };
                }
                // SAFETY: the handler has the right type.
                unsafe { libc::signal(libc::SIGTERM, leave as *const () as libc::sighandler_t) };
                println!("ok");
                std::thread::sleep(Duration::from_secs(600));
            }
            "spawn" => {
                Command::new("sh").args(["-c", "sleep 600 & echo $!"]).status().unwrap();
            }
            "daemonise" => {
                if !fork_is_child() || !fork_is_child() {
                    exit(0);
                }
                println!("{}", id());
            }
            "reuse" => {
                for number in 3..1024 {
                    // SAFETY: it is not, and the test is that joblock survives a program like this.
                    unsafe { libc::close(number) };
                }
                let open = || File::options().read(true).write(true).open(text).unwrap();
                println!("{}", REUSED.into_iter().all(|number| open().into_raw_fd() == number));
            }
            "reused" => {
                // SAFETY: this only asks about a number.
                let is_open = |number| unsafe { libc::fcntl(number, libc::F_GETFD) } != -1;
                println!("{}", REUSED.into_iter().all(is_open));
            }
            _ => panic!("there is no order called {order}"),
        }
    }

    /// Answers true in the child, whose output is thrown away. The parent prints its wait status.
    pub fn fork_and_wait() -> bool {
        if fork_is_child() {
            let nowhere = File::create("/dev/null").unwrap();
            // SAFETY: both descriptors are open.
            unsafe { libc::dup2(nowhere.as_raw_fd(), libc::STDOUT_FILENO) };
            return true;
        }
        let mut status = -1;
        // SAFETY: `status` outlives the call.
        unsafe { libc::wait(&mut status) };
        println!("{status}");
        false
    }

    fn fork_is_child() -> bool {
        // SAFETY: the only other threads are joblock's, which promises to survive a fork.
        unsafe { libc::fork() == 0 }
    }
}
