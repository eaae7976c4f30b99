/* The C API's own rules: pointers, ownership, threads and reports. Takes an empty store. */

#define _DEFAULT_SOURCE
#undef NDEBUG
#include <assert.h>
#include <joblock.h>
#include <math.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

static joblock_options *options;

static bool says(const char *text) { return strstr(joblock_last_error(), text) != NULL; }

static int count_and_return_seven(void *calls) {
    ++*(int *)calls;
    return 7;
}

static void null_pointers(void) {
    int calls = 0;
    joblock_lock *lock = (joblock_lock *)&calls;
    assert(strcmp(joblock_last_error(), "") == 0);
    assert(joblock_with_lock(NULL, options, count_and_return_seven, &calls, NULL) == JOBLOCK_INVALID);
    assert(says("name is NULL") && calls == 0);
    assert(joblock_with_lock("job", options, NULL, NULL, NULL) == JOBLOCK_INVALID && says("work"));
    assert(joblock_acquire(NULL, options, &lock) == JOBLOCK_INVALID && lock == NULL);
    assert(joblock_acquire("job", options, NULL) == JOBLOCK_INVALID);
    assert(joblock_status("job", options, NULL) == JOBLOCK_INVALID);
    assert(joblock_statuses(options, NULL) == JOBLOCK_INVALID);
    assert(joblock_single_instance(NULL, options) == JOBLOCK_INVALID);
    assert(joblock_adopt(NULL) == JOBLOCK_INVALID);
    assert(joblock_fail(NULL, "text") == JOBLOCK_INVALID);
    assert(joblock_options_set_wait(NULL, 1) == JOBLOCK_INVALID);
    assert(joblock_checkpoint(NULL) == JOBLOCK_INVALID && joblock_slot(NULL) == 0);
    assert(joblock_current(NULL) == NULL && joblock_current("") == NULL);
    assert(joblock_history("job", options, NULL) == JOBLOCK_INVALID);
    assert(joblock_pause(NULL, options, 60, NULL, NULL) == JOBLOCK_INVALID);
    assert(joblock_resume(NULL, options, NULL) == JOBLOCK_INVALID);
    assert(joblock_runs_count(NULL) == 0 && joblock_runs_json(NULL, 0) == NULL);
    assert(joblock_last_refusal() == JOBLOCK_REFUSAL_NONE);
    joblock_runs_free(NULL);
    assert(!joblock_held(NULL) && joblock_run_number(NULL) == 0);
    assert(joblock_report_count(NULL) == 0 && joblock_report_json(NULL, 0) == NULL);
    assert(joblock_release(NULL) == JOBLOCK_OK);
    joblock_options_free(NULL);
    joblock_report_free(NULL);
}

static void an_unchecked_setter_still_stops_the_work(void) {
    int calls = 0;
    joblock_options *bad = joblock_options_new();
    assert(joblock_options_set_store(bad, NULL) == JOBLOCK_INVALID);
    joblock_options_set_wait(bad, INFINITY);
    assert(joblock_with_lock("job", bad, count_and_return_seven, &calls, NULL) == JOBLOCK_INVALID);
    assert(says("store is NULL") && calls == 0);
    joblock_options_free(bad);
}

static void *be_refused_then_release(void *lock) {
    joblock_lock *second;
    assert(strcmp(joblock_last_error(), "") == 0);
    assert(joblock_acquire("shared", options, &second) == JOBLOCK_BUSY && says("already running"));
    assert(joblock_last_refusal() == JOBLOCK_REFUSAL_BUSY);
    assert(joblock_held(lock) && joblock_release(lock) == JOBLOCK_OK);
    return NULL;
}

static void threads(void) {
    pthread_t thread;
    joblock_lock *lock;
    assert(joblock_acquire("shared", options, &lock) == JOBLOCK_OK);
    assert(pthread_create(&thread, NULL, be_refused_then_release, lock) == 0);
    assert(pthread_join(thread, NULL) == 0 && !says("already running"));
    assert(joblock_last_refusal() == JOBLOCK_REFUSAL_NONE);
}

static void reports(void) {
    int calls = 0, status = 0;
    joblock_report *report;
    assert(joblock_with_lock("job", options, count_and_return_seven, &calls, &status) == JOBLOCK_OK);
    assert(calls == 1 && status == 7);
    joblock_options_set_overdue_after(options, 0);
    assert(joblock_statuses(options, &report) == JOBLOCK_OK && joblock_report_count(report) == 2);
    assert(strcmp(joblock_report_name(report, 0), "job") == 0);
    assert(joblock_report_state(report, 0) == JOBLOCK_FAILED);
    assert(joblock_report_state(report, 1) == JOBLOCK_COMPLETE);
    assert(joblock_report_pid(report, 0) == (uint32_t)getpid());
    assert(joblock_report_alerts(report, 0) == (JOBLOCK_ALERT_FAILED | JOBLOCK_ALERT_OVERDUE));
    assert(strstr(joblock_report_json(report, 0), "\"exit_code\":7"));
    assert(joblock_report_name(report, 2) == NULL);
    joblock_report_free(report);
}

static int keep_the_current_run(void *kept) {
    assert(joblock_release(joblock_current("job")) == JOBLOCK_OK);
    joblock_lock *run = *(joblock_lock **)kept = joblock_current("job");
    assert(joblock_held(run) && joblock_current("another") == NULL);
    return 0;
}

static void a_current_handle_outlives_its_run(void) {
    joblock_lock *run;
    assert(joblock_current("job") == NULL);
    assert(joblock_with_lock("job", options, keep_the_current_run, &run, NULL) == JOBLOCK_OK);
    assert(!joblock_held(run) && joblock_run_number(run) == 2 && joblock_slot(run) == 1);
    assert(joblock_fail(run, "too late") == JOBLOCK_OK && joblock_checkpoint(run) == JOBLOCK_OK);
    assert(joblock_release(run) == JOBLOCK_OK && joblock_current("job") == NULL);
}

static void history(void) {
    joblock_runs *runs;
    assert(joblock_history("job", options, &runs) == JOBLOCK_OK && joblock_runs_count(runs) == 2);
    assert(joblock_runs_number(runs, 0) == 2 && joblock_runs_state(runs, 0) == JOBLOCK_COMPLETE);
    assert(joblock_runs_number(runs, 1) == 1 && joblock_runs_state(runs, 1) == JOBLOCK_FAILED);
    assert(strstr(joblock_runs_json(runs, 1), "\"exit_code\":7"));
    assert(joblock_runs_json(runs, 2) == NULL && joblock_runs_state(runs, 2) == JOBLOCK_NEVER);
    joblock_runs_free(runs);
}

static void pauses(void) {
    bool was_paused = true;
    joblock_lock *holder, *refused;
    joblock_report *running;
    assert(joblock_pause("job", options, NAN, NULL, &running) == JOBLOCK_INVALID && !running);
    assert(joblock_acquire("job", options, &holder) == JOBLOCK_OK);
    assert(joblock_pause_all(options, INFINITY, "deploy", &running) == JOBLOCK_OK);
    assert(joblock_report_count(running) == 1 && joblock_release(holder) == JOBLOCK_OK);
    joblock_report_free(running);

    assert(joblock_resume("new", options, &was_paused) == JOBLOCK_OK && !was_paused);
    assert(joblock_acquire("new", options, &refused) == JOBLOCK_BUSY && says("deploy"));
    assert(joblock_last_refusal() == JOBLOCK_REFUSAL_PAUSED);
    assert(joblock_adopt("new") == JOBLOCK_BUSY && joblock_last_refusal() == JOBLOCK_REFUSAL_NONE);
    assert(joblock_resume_all(options, &was_paused) == JOBLOCK_OK && was_paused);
    assert(joblock_acquire("new", options, &holder) == JOBLOCK_OK);
    assert(joblock_release(holder) == JOBLOCK_OK);
}

int main(int argc, char **argv) {
    options = joblock_options_new();
    assert(argc == 2 && joblock_options_set_store(options, argv[1]) == JOBLOCK_OK);
    null_pointers();
    an_unchecked_setter_still_stops_the_work();
    threads();
    reports();
    a_current_handle_outlives_its_run();
    history();
    pauses();
    joblock_options_free(options);
    return 0;
}
