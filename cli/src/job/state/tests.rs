//! Each story is a table: the second, the news, and what must be done.

use super::Action::{Checkpoint, Finish, Send};
use super::Ending::*;
use super::Order::*;
use super::Reach::*;
use super::*;

const USR1: i32 = 10;

const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

const PLAIN: Limits = Limits {
    time_limit: None,
    healthy_after: None,
    kill_after: seconds(10),
    unlocked_kill_after: seconds(3),
};
const TIMED: Limits = Limits { time_limit: Some(seconds(60)), ..PLAIN };

#[track_caller]
fn tell<const N: usize>(limits: Limits, story: [(u64, News, &[Action]); N]) {
    let mut state = State::new(limits);
    for (second, news, expected) in story {
        assert_eq!(state.step(seconds(second), news), expected, "at second {second}");
    }
}

fn nothing() -> News {
    News::default()
}

fn ended(ending: Ending) -> News {
    News { job_ended: Some(ending), ..nothing() }
}

fn gone() -> News {
    News { tree_is_gone: true, ..nothing() }
}

fn lost() -> News {
    News { lock_is_lost: true, ..nothing() }
}

fn unwatched() -> News {
    News { unwatched: true, ..nothing() }
}

fn lent(news: News) -> News {
    News { lock_is_lent: true, ..news }
}

fn signal(signal: i32, reach: Reach) -> News {
    let arrival = Arrival { signal, reach, from_terminal: false, is_ignored: false };
    News { signals: vec![arrival], ..nothing() }
}

fn stop(kill_after: Option<u64>) -> News {
    News { stop: Some(Stop { by: "ann".into(), kill_after: kill_after.map(seconds) }), ..nothing() }
}

#[test]
fn a_job_that_exits_by_itself_leaves_its_descendants_alone() {
    tell(TIMED, [(59, nothing(), &[]), (61, ended(Exited(3)), &[Finish(Exited(3))])]);
    tell(PLAIN, [(1, News { unwatched: true, ..ended(Exited(0)) }, &[Finish(Exited(0))])]);
    for (number, code) in [(USR1, 1), (HUP, 0)] {
        tell(
            PLAIN,
            [
                (1, signal(number, Wrapper), &[Send(SignalJob(number, Wrapper))]),
                (12, ended(Exited(code)), &[Finish(Exited(code))]),
            ],
        );
    }
}

#[test]
fn any_death_by_signal_ends_the_tree() {
    tell(
        PLAIN,
        [
            (1, ended(Signalled(KILL)), &[Send(Terminate(Wrapper))]),
            (10, nothing(), &[]),
            (11, nothing(), &[Send(Kill)]),
            (12, nothing(), &[Send(Kill)]),
            (13, gone(), &[Finish(Signalled(KILL))]),
        ],
    );
}

#[test]
fn so_does_an_exit_that_a_signal_brought_about() {
    tell(PLAIN, [(1, ended(Exited(143)), &[Send(Terminate(Wrapper))])]);
    for (number, code) in [(TERM, 0), (TERM, 143), (INT, 130), (HUP, 0), (HUP, 1), (QUIT, 1)] {
        tell(
            PLAIN,
            [
                (1, signal(number, Wrapper), &[Send(SignalJob(number, Wrapper))]),
                (2, ended(Exited(code)), &[Send(Terminate(Wrapper))]),
                (3, gone(), &[Finish(ExitedOnSignal { code, signal: number })]),
            ],
        );
    }
}

#[test]
fn whether_an_exit_with_zero_is_put_down_to_a_signal() {
    for (number, is_ignored, soon, late) in [
        (TERM, false, true, true),
        (INT, false, true, true),
        (QUIT, false, true, true),
        (INT, true, true, false),
        (HUP, false, true, false),
        (HUP, true, false, false),
        (USR1, false, false, false),
    ] {
        for (second, expected) in [(11, soon), (12, late)] {
            let mut news = signal(number, Wrapper);
            news.signals[0].is_ignored = is_ignored;
            let mut state = State::new(PLAIN);
            state.step(seconds(1), news);
            state.step(seconds(second), ended(Exited(0)));
            assert_eq!(state.ending() != Exited(0), expected, "{number} {is_ignored} {second}");
        }
    }
}

#[test]
fn nobody_gets_a_second_term_unless_the_first_was_long_ago() {
    let both = News { job_ended: Some(Signalled(TERM)), ..signal(TERM, Group) };
    tell(PLAIN, [(1, both, &[Send(Terminate(Group))])]);
    for (second, reach) in [(11, Everyone), (12, Wrapper)] {
        tell(
            PLAIN,
            [
                (1, signal(TERM, Everyone), &[Send(SignalJob(TERM, Everyone))]),
                (second, ended(Exited(0)), &[Send(Terminate(reach))]),
            ],
        );
    }
}

#[test]
fn a_signal_goes_to_the_tree_once_the_job_has_gone() {
    tell(
        PLAIN,
        [
            (1, ended(Signalled(KILL)), &[Send(Terminate(Wrapper))]),
            (2, signal(TERM, Wrapper), &[Send(SignalTree(TERM, Wrapper))]),
        ],
    );
}

#[test]
fn only_the_terminal_interrupts() {
    for (from_terminal, ending) in [(true, Interrupted), (false, Signalled(INT))] {
        let signals = vec![Arrival { signal: INT, reach: Group, from_terminal, is_ignored: false }];
        tell(
            PLAIN,
            [
                (1, News { signals, ..ended(Signalled(INT)) }, &[Send(Terminate(Wrapper))]),
                (2, gone(), &[Finish(ending)]),
            ],
        );
    }
}

#[test]
fn a_job_that_is_ended_is_not_complete_however_it_exits() {
    let stopped = Stopped { by: "ann".into() };
    for (news, ending) in
        [(nothing(), TimedOut), (stop(None), stopped), (lost(), LockLost), (unwatched(), Unwatched)]
    {
        tell(
            TIMED,
            [
                (60, news, &[Send(Terminate(Wrapper))]),
                (61, ended(Exited(0)), &[]),
                (62, gone(), &[Finish(ending)]),
            ],
        );
    }
}

#[test]
fn kill_comes_when_the_cause_says() {
    for (news, kill_at) in [(nothing(), 70), (stop(None), 70), (stop(Some(30)), 90), (lost(), 63)] {
        tell(
            TIMED,
            [
                (60, news, &[Send(Terminate(Wrapper))]),
                (kill_at - 1, nothing(), &[]),
                (kill_at, nothing(), &[Send(Kill)]),
            ],
        );
    }
    tell(PLAIN, [(1, stop(Some(0)), &[Send(Terminate(Wrapper)), Send(Kill)])]);
}

#[test]
fn later_news_can_only_bring_kill_forward() {
    let forever = Limits { kill_after: Duration::MAX, ..TIMED };
    for news in [lost, || stop(Some(3))] {
        tell(
            forever,
            [
                (60, nothing(), &[Send(Terminate(Wrapper))]),
                (100, news(), &[]),
                (102, news(), &[]),
                (103, news(), &[Send(Kill)]),
                (104, gone(), &[Finish(TimedOut)]),
            ],
        );
    }
}

#[test]
fn the_ending_begins_again_when_the_keeper_dies_in_it() {
    tell(
        TIMED,
        [
            (60, nothing(), &[Send(Terminate(Wrapper))]),
            (61, unwatched(), &[Send(Terminate(Wrapper))]),
            (64, nothing(), &[Send(Kill)]),
        ],
    );
}

#[test]
fn a_borrower_keeps_the_run_going_under_the_same_limits() {
    let start = || (1, lent(ended(Exited(0))), &[][..]);
    tell(TIMED, [start(), (2, lent(nothing()), &[]), (3, nothing(), &[Finish(Exited(0))])]);
    tell(TIMED, [start(), (2, lent(signal(TERM, Wrapper)), &[Send(Terminate(Wrapper))])]);
    tell(TIMED, [start(), (2, lent(signal(INT, Wrapper)), &[Send(SignalTree(INT, Wrapper))])]);
    tell(
        TIMED,
        [
            start(),
            (60, lent(nothing()), &[Send(Terminate(Wrapper))]),
            (61, lent(gone()), &[]),
            (62, nothing(), &[Finish(TimedOut)]),
        ],
    );
}

#[test]
fn a_borrower_is_ended_when_the_lock_is_lost() {
    tell(
        PLAIN,
        [
            (1, lent(ended(Exited(0))), &[]),
            (2, lent(lost()), &[Send(Terminate(Wrapper))]),
            (3, lent(News { tree_is_gone: true, ..lost() }), &[Finish(LockLost)]),
        ],
    );
}

#[test]
fn a_job_is_healthy_once_and_only_while_it_is_up() {
    let limits = Limits { healthy_after: Some(seconds(5)), ..PLAIN };
    tell(limits, [(4, nothing(), &[]), (5, nothing(), &[Checkpoint]), (6, nothing(), &[])]);
    tell(limits, [(5, ended(Exited(1)), &[Finish(Exited(1))])]);
    tell(limits, [(4, ended(Signalled(KILL)), &[Send(Terminate(Wrapper))]), (5, nothing(), &[])]);
}

#[test]
fn the_next_step_is_at_the_next_deadline() {
    assert!(State::new(PLAIN).time_to_next_step(seconds(1)) > seconds(1 << 40));
    let mut state = State::new(Limits { healthy_after: Some(seconds(5)), ..TIMED });
    for (second, wait) in [(1, seconds(4)), (5, seconds(55)), (60, seconds(10)), (70, TICK)] {
        state.step(seconds(second), nothing());
        assert_eq!(state.time_to_next_step(seconds(second)), wait, "at second {second}");
    }
}
