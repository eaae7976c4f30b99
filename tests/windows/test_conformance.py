"""The conformance scenarios that hold on Windows. Importing one has pytest run it here."""

# ruff: noqa: F401

import os

from conformance import test_bad_input
from conformance.test_bad_input import (
    test_a_bad_duration,
    test_a_bad_name,
    test_a_key_needs_a_database,
    test_a_mistyped_store,
    test_a_store_that_cannot_be_used,
    test_fail_open_does_not_forgive_busy,
    test_unlocked_work_can_tell,
)
from conformance.test_endings import (
    test_a_failure_is_kept_until_a_success,
    test_a_killed_run_is_crashed_and_blocks_nobody,
    test_a_run_is_running_and_then_complete,
    test_exit_inside_the_work,
    test_fail_records_without_raising,
    test_the_record_is_one_line_rewritten_in_place,
    test_the_work_knows_its_run_number,
    test_work_that_throws_has_failed,
)
from conformance.test_exclusion import (
    test_a_lock_is_not_reentrant,
    test_all_front_ends_start_together,
    test_every_pair_excludes,
    test_every_way_of_taking_excludes,
    test_simultaneous_starters_have_one_winner,
    test_starters_that_share_no_lock_all_run,
    test_the_option_outranks_the_environment,
)
from conformance.test_names import (
    test_awkward_names_are_separate_locks,
    test_awkward_names_stay_inside_the_store,
    test_every_spelling_of_a_store_is_the_same_store,
    test_taking_creates_the_directory_and_reading_does_not,
)
from conformance.test_no_harm import (
    test_a_data_file,
    test_a_hard_link,
    test_data_that_the_work_itself_writes,
    test_what_may_be_overwritten,
)
from conformance.test_other_tools import test_path_to_a_lock_file_is_recorded
from conformance.test_status import (
    test_a_job_that_never_ran,
    test_a_whole_store_reads_the_same_everywhere,
    test_an_unreadable_record_hides_no_other,
    test_limits_are_recorded_and_can_be_overridden,
    test_overdue_counts_from_the_first_run_until_a_success,
)
from conformance.test_wait import (
    test_a_waiter_gets_the_lock_when_the_holder_goes,
    test_a_waiter_gives_up_when_its_time_is_over,
)


def test_a_directory_at_the_path(front, directory):
    test_bad_input.test_something_else_at_the_path(front, directory, "directory", os.mkdir)
