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
    assert(joblock_held(lock) && joblock_release(lock) == JOBLOCK_OK);
    return NULL;
}

static void threads(void) {
    pthread_t thread;
    joblock_lock *lock;
    assert(joblock_acquire("shared", options, &lock) == JOBLOCK_OK);
    assert(pthread_create(&thread, NULL, be_refused_then_release, lock) == 0);
    assert(pthread_join(thread, NULL) == 0 && !says("already running"));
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

int main(int argc, char **argv) {
    options = joblock_options_new();
    assert(argc == 2 && joblock_options_set_store(options, argv[1]) == JOBLOCK_OK);
    null_pointers();
    an_unchecked_setter_still_stops_the_work();
    threads();
    reports();
    joblock_options_free(options);
    return 0;
}
