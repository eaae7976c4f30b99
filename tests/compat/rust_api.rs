//! All of 0.1's public Rust API, with exact types and exhaustive matches. It was compiled against
//! 0.1, so a change that this file has to follow would break somebody's program.

use std::fmt::{Debug, Display};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::time::Duration;

use joblock::{Alert, Attempt, Error, ErrorKind, Lock, Options, Record, State, Status, Timestamp};

const _: fn(&str, &Options) -> joblock::Result<Attempt<Lock>> = Lock::acquire;
const _: fn(&Lock) -> bool = Lock::held;
const _: fn(&Lock) -> Option<u64> = Lock::run_number;
const _: fn(Lock) -> Result<(), Error> = Lock::release;
const _: fn(&str, &Options) -> Result<bool, Error> = joblock::single_instance;
const _: fn(&str) -> Result<bool, Error> = joblock::adopt;
const _: fn(&str, &Options) -> Result<Status, Error> = joblock::status;
const _: fn(&[&str], &Options) -> Statuses = joblock::status_of_each;
const _: fn(&Options) -> Statuses = joblock::statuses;
const _: fn(&str, &Options) -> Result<Attempt<bool>, Error> = joblock::forget;
const _: fn(fn(&str) -> bool) = joblock::set_warning_handler;
const _: fn(&Status, Timestamp) -> Duration = Status::age;
const _: fn(&Status) -> Option<Duration> = Status::duration;
const _: fn(&Status) -> u64 = Status::failures_in_a_row;
const _: [fn(&Status) -> String; 2] = [Status::busy_message, Status::to_json];
const _: [Alert; 4] = Alert::ALL;
const _: [ErrorKind; 4] =
    [ErrorKind::Invalid, ErrorKind::Store, ErrorKind::Lost, ErrorKind::Cancelled];

type Statuses = Result<Vec<Result<Status, Error>>, Error>;

#[test]
fn the_types_keep_their_traits() {
    fn shared<T: Debug + Send + Sync + Unpin + 'static>() {}
    fn data<T: Clone + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>() {}
    fn word<T: Copy + Eq>() {}
    fn comparable<T: PartialEq>() {}
    fn buildable<T: Clone + Default>() {}
    fn readable<T: serde::de::DeserializeOwned>() {}
    fn error<T: std::error::Error + Display>() {}

    let _ = [shared::<Lock>, shared::<Options>, shared::<Attempt<Lock>>];
    let _ = [data::<Error>, data::<Status>, data::<Record>];
    let _ = [data::<State>, data::<Alert>, data::<ErrorKind>];
    let _ = [word::<State>, word::<Alert>, word::<ErrorKind>];
    let _ = [comparable::<Status>, comparable::<Record>];
    let _ = [buildable::<Options>, buildable::<Record>, buildable::<State>];
    let _ = [readable::<Record>, readable::<State>];
    error::<Error>();
}

#[test]
fn the_enums_keep_their_variants() {
    for state in [State::Running, State::Complete, State::Failed, State::Crashed, State::Never] {
        let word: &'static str = match state {
            State::Running => "running",
            State::Complete => "complete",
            State::Failed => "failed",
            State::Crashed => "crashed",
            State::Never => "never",
        };
        assert_eq!(state.as_str(), word);
    }
    let words = Alert::ALL.map(|alert| match alert {
        Alert::Failed => "failed",
        Alert::Crashed => "crashed",
        Alert::Stalled => "stalled",
        Alert::Overdue => "overdue",
    });
    assert_eq!(words, ["failed", "crashed", "stalled", "overdue"]);
    assert_eq!(Alert::ALL.map(Alert::as_str), words);
    assert_eq!(State::default(), State::Never);
}

#[test]
fn a_job_runs_fails_and_is_forgotten() -> Result<(), Box<dyn std::error::Error>> {
    let directory = tempfile::tempdir()?;
    let hour = Duration::from_secs(3600);
    let options = Options::new().store(directory.path()).wait(Duration::ZERO).fail_open(false);
    let options = options.stalled_after(hour).overdue_after(hour);

    let lock = Lock::acquire("job", &options)?.won().ok_or("busy")?;
    assert_eq!((lock.held(), lock.run_number()), (true, Some(1)));
    match joblock::with_lock("job", &options, || "1".parse::<u8>())? {
        Attempt::Won(_) => panic!("the lock is held"),
        Attempt::Busy(holder) => {
            let holder: Box<Status> = holder;
            assert!(holder.busy_message().contains("already running"));
        }
    }
    lock.fail(format_args!("{} rows were rejected", 3));
    lock.release()?;

    let status = joblock::status("job", &options)?;
    let (path, alerts): (&String, &Vec<Alert>) = (&status.path, &status.alerts);
    assert!(path.ends_with("job.lock"));
    assert_eq!(alerts, &[Alert::Failed]);
    assert_failed_once(&status, hour);

    let attempt = joblock::with_lock("job", &options, || "42".parse::<u8>())?;
    assert_eq!(attempt.map(Result::ok).won(), Some(Some(42)));
    assert_eq!(joblock::statuses(&options)?.remove(0)?.status, State::Complete);
    assert_eq!(joblock::forget("job", &options)?.won(), Some(true));
    assert_eq!(joblock::status_of_each(&["job"], &options)?.remove(0)?.status, State::Never);
    Ok(())
}

fn assert_failed_once(record: &Record, limit: Duration) {
    let _: [&Option<u32>; 2] = [&record.joblock, &record.pid];
    let _: [&Option<String>; 2] = [&record.host, &record.error];
    let _: (&String, Option<i64>, Option<bool>) = (&record.name, record.exit_code, record.marked);
    let times: [Option<Timestamp>; 4] =
        [record.started, record.finished, record.first_started, record.last_success];

    assert_eq!(times.map(|time| time.is_some()), [true, true, true, false]);
    assert_eq!((record.status, record.run, record.failures), (State::Failed, Some(1_u64), 1_u64));
    assert_eq!(record.error.as_deref(), Some("3 rows were rejected"));
    assert_eq!([record.stalled_after, record.overdue_after], [Some(limit); 2]);
}

#[test]
fn a_record_is_read_with_serde() -> serde_json::Result<()> {
    let record: Record = serde_json::from_str(include_str!("../fixtures/v1/backup.lock"))?;
    assert_eq!((record.status, record.exit_code), (State::Failed, Some(3)));
    assert_eq!(record.stalled_after, Some(Duration::from_secs(7200)));
    Ok(())
}

#[test]
fn errors_keep_their_kinds() -> Result<(), Box<dyn std::error::Error>> {
    let directory = tempfile::tempdir()?;
    let kind = |options: Options| Lock::acquire("job", &options).err().map(|error| error.kind());
    let at_a_path = Options::default().path(directory.path().join("old.lock"));

    let _held = Lock::acquire("job", &at_a_path)?;
    let impatient = at_a_path.wait(Duration::MAX).cancel_when(|| true);
    assert_eq!(kind(impatient), Some(ErrorKind::Cancelled));
    assert_eq!(kind(Options::new().store(directory.path()).key(7)), Some(ErrorKind::Invalid));
    let under_a_file = directory.path().join("old.lock").join("store");
    assert_eq!(kind(Options::new().store(under_a_file)), Some(ErrorKind::Store));
    Ok(())
}
