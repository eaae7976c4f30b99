"""Periods, slots, shared and unrecorded locks, and the side files, as they hold on Windows."""

# ruff: noqa: F401

from conformance.test_handles import test_a_checkpoint_in_every_store, test_the_current_run
from conformance.test_history import (
    test_a_waiter_counts_once_and_only_if_it_gives_up,
    test_every_front_end_keeps_and_reads_it,
)
from conformance.test_pauses import (
    test_a_run_that_was_already_waiting_waits_for_the_resume,
    test_every_library_pauses_and_resumes,
    test_it_names_the_run_in_each_slot,
    test_it_refuses_every_kind_of_run_of_a_job_that_never_ran,
)
from conformance.test_periods import (
    test_a_bad_period_shows_a_good_one,
    test_a_crash_is_retried_by_one_host_and_a_live_run_by_none,
    test_a_day_is_the_callers_day,
    test_a_job_that_outlasts_its_period_does_not_use_up_the_next,
    test_a_period_is_retried_until_some_run_succeeds,
    test_deleting_the_lock_file_gives_no_period_back,
    test_every_way_of_taking_keeps_to_the_present_period,
    test_one_run_in_each_period,
    test_retry_failed,
    test_the_losers_of_a_tick_are_too_soon_and_not_busy,
)
from conformance.test_shared import (
    test_a_shared_run_leaves_the_record_as_it_is,
    test_an_ordinary_holder_keeps_them_out,
    test_shared_work_may_take_its_lock_again,
    test_simultaneous_starters_of_both_kinds,
)
from conformance.test_slots import (
    test_a_job_that_only_looks_like_a_slot_is_its_own,
    test_a_waiter_gets_whichever_slot_comes_free,
    test_every_way_of_taking_knows_its_slot,
    test_simultaneous_starters_fill_every_slot_and_no_more,
    test_the_slots_are_one_job,
)
from conformance.test_unrecorded import (
    test_a_directory_gets_one_empty_file_for_each_name,
    test_an_earlier_record_is_left_as_it_is,
    test_it_excludes_like_any_other,
    test_nothing_is_listed,
)
from harness.fronts import FRONTS, C


def test_shared_holders_keep_an_ordinary_run_out_although_no_status_sees_them(directory):
    readers = [front.hold("job", store=directory, shared=1) for front in FRONTS]
    assert C.status("job", store=directory)["status"] == "never"
    for reader in readers:
        assert not C.runs("job", store=directory)
        reader.kill()
    assert C.runs("job", store=directory, wait=60)
