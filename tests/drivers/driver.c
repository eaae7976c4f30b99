/* The C driver: see README.md. */

#define _DEFAULT_SOURCE
#include <fcntl.h>
#include <joblock.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifndef _WIN32
#include <sys/wait.h>
#endif

static const char *how, *name;
static joblock_options *options;
static FILE *notes;
static long count, run;
static double pause_length = 3600;
static const char *reason;

static bool is(const char *a, const char *b) { return strcmp(a, b) == 0; }
static void say_whether(bool answer) { puts(answer ? "true" : "false"); }
static void say_number(long number) { printf("%ld\n", number); }

static long from_wrapper(const char *variable) {
    const char *number = getenv(variable);
    return number ? atol(number) : 0;
}

static int nothing(void *unused) {
    (void)unused;
    return 0;
}

static int note(void *unused) {
    fprintf(notes, "+%ld\n", (long)getpid());
    fprintf(notes, "-%ld\n", (long)getpid());
    return nothing(unused);
}

#ifndef _WIN32
static void leave(int number) { exit(number != SIGTERM); }
#endif

/* Answers whether the work should return. */
static bool obey_process_order(const char *order, const char *text) {
#ifndef _WIN32
    int status;
    bool all = true;
    if (is(order, "fork-leave")) {
        if (!fork()) return freopen("/dev/null", "w", stdout) != NULL;
        wait(&status);
        say_number(status);
    } else if (is(order, "fork-stay") && !fork()) {
        say_number(getpid());
        sleep(600);
    } else if (is(order, "trap")) {
        signal(SIGTERM, leave);
        puts("ok");
        sleep(600);
    } else if (is(order, "spawn")) {
        if (system("sleep 600 & echo $!") != 0) abort();
    } else if (is(order, "daemonise")) {
        if (fork() || fork()) exit(0);
        say_number(getpid());
    } else if (is(order, "reuse")) {
        for (int number = 3; number < 1024; number++) close(number);
        for (int number = 3; number < 23; number++) all &= open(text, O_RDWR) == number;
        say_whether(all);
    } else if (is(order, "reused")) {
        for (int number = 3; number < 23; number++) all &= fcntl(number, F_GETFD) != -1;
        say_whether(all);
    }
#else
    (void)order, (void)text;
#endif
    return false;
}

/* Answers whether it was such an order. */
static bool obey_handle_order(const char *order, const char *text, const joblock_lock *lock) {
    if (is(order, "fail")) {
        puts(joblock_fail(lock, text) == JOBLOCK_OK ? "ok" : joblock_last_error());
    } else if (is(order, "checkpoint")) {
        puts(joblock_checkpoint(lock) == JOBLOCK_OK ? "ok" : joblock_last_error());
    } else if (is(order, "held")) {
        say_whether(joblock_held(lock));
    } else if (is(order, "stopping")) {
        say_whether(joblock_stop_requested(lock));
    } else if (is(order, "number")) {
        say_number(is(how, "job") ? from_wrapper("JOBLOCK_RUN") : (long)joblock_run_number(lock));
    } else if (is(order, "slot")) {
        say_number(is(how, "job") ? from_wrapper("JOBLOCK_SLOT") : (long)joblock_slot(lock));
    } else {
        return false;
    }
    return true;
}

static int work(void *lock) {
    char order[8192];
    printf("in %ld\n", (long)getpid());
    while (fgets(order, sizeof order, stdin)) {
        order[strcspn(order, "\r\n")] = '\0';
        char *text = order + strcspn(order, " ");
        if (*text) *text++ = '\0';
        joblock_lock *current = lock ? NULL : joblock_current(name);
        bool is_done = obey_handle_order(order, text, lock ? lock : current);
        joblock_release(current);
        if (is_done) {
            continue;
        } else if (is(order, "throw")) {
            if (lock) joblock_fail(lock, text);
            return 3;
        } else if (is(order, "exit")) {
            exit(atoi(text));
        } else if (is(order, "again") && is(how, "single_instance")) {
            say_whether(joblock_single_instance(name, options) == JOBLOCK_OK);
        } else if (is(order, "again")) {
            say_whether(joblock_with_lock(name, options, nothing, NULL, NULL) == JOBLOCK_OK);
        } else if (is(order, "adopt")) {
            say_whether(joblock_adopt(name) == JOBLOCK_OK);
        } else if (obey_process_order(order, text)) {
            break;
        }
    }
    return 0;
}

static void require(joblock_result result) {
    if (result == JOBLOCK_OK) return;
    fprintf(stderr, "%s\n", joblock_last_error());
    if (result == JOBLOCK_INVALID) fputs("error: invalid\n", stderr);
    if (result == JOBLOCK_STORE_ERROR) fputs("error: store\n", stderr);
    if (result != JOBLOCK_BUSY) exit(125);
    uint32_t refusal = joblock_last_refusal();
    if (refusal == JOBLOCK_REFUSAL_BUSY) fputs("refusal: busy\n", stderr);
    if (refusal == JOBLOCK_REFUSAL_TOO_SOON) fputs("refusal: too_soon\n", stderr);
    if (refusal == JOBLOCK_REFUSAL_PAUSED) fputs("refusal: paused\n", stderr);
    exit(75);
}

static void set_once_per(const char *value) {
    char *rest;
    double seconds = strtod(value, &rest);
    if (*value && !*rest) {
        joblock_options_set_once_per(options, seconds);
    } else {
        joblock_options_set_once_per_text(options, value);
    }
}

static void say_report(joblock_report *report) {
    for (size_t index = 0; index < joblock_report_count(report); index++)
        puts(joblock_report_json(report, index));
    joblock_report_free(report);
}

static void configure(char *key) {
    char *value = strchr(key, '='), line[8];
    *value++ = '\0';
    if (is(key, "store")) joblock_options_set_store(options, value);
    if (is(key, "path")) joblock_options_set_path(options, value);
    if (is(key, "key")) joblock_options_set_key(options, value);
    if (is(key, "wait")) joblock_options_set_wait(options, atof(value));
    if (is(key, "fail_open")) joblock_options_set_fail_open(options, atoi(value));
    if (is(key, "stalled_after")) joblock_options_set_stalled_after(options, atof(value));
    if (is(key, "overdue_after")) joblock_options_set_overdue_after(options, atof(value));
    if (is(key, "once_per")) set_once_per(value);
    if (is(key, "at")) joblock_options_set_at(options, atof(value));
    if (is(key, "retry_failed")) joblock_options_set_retry_failed(options, atoi(value));
    if (is(key, "slots")) joblock_options_set_slots(options, atoi(value));
    if (is(key, "shared")) joblock_options_set_shared(options, atoi(value));
    if (is(key, "record")) joblock_options_set_record(options, atoi(value));
    if (is(key, "schedule")) joblock_options_set_schedule(options, value);
    if (is(key, "grace")) joblock_options_set_grace(options, atof(value));
    if (is(key, "zone")) joblock_options_set_zone(options, value);
    if (is(key, "for")) pause_length = atof(value);
    if (is(key, "reason")) reason = value;
    if (is(key, "log")) setvbuf(notes = fopen(value, "a"), NULL, _IOLBF, BUFSIZ);
    if (is(key, "count")) count = atol(value);
    if (is(key, "run")) run = atol(value);
    if (is(key, "gate") && (puts("ready") < 0 || !fgets(line, sizeof line, stdin))) abort();
}

int main(int argc, char **argv) {
    int status = 0;
    setvbuf(stdin, NULL, _IONBF, 0);
    setvbuf(stdout, NULL, _IONBF, 0);
    how = argv[1], name = argv[2], options = joblock_options_new();
    for (int index = 3; index < argc; index++) configure(argv[index]);

    if (is(how, "job")) {
        status = notes ? note(NULL) : work(NULL);
    } else if (is(how, "with_lock")) {
        require(joblock_with_lock(name, options, work, NULL, &status));
    } else if (is(how, "handle")) {
        joblock_lock *lock;
        require(joblock_acquire(name, options, &lock));
        status = work(lock);
        require(joblock_release(lock));
    } else if (is(how, "single_instance")) {
        require(joblock_single_instance(name, options));
        status = work(NULL);
    } else if (is(how, "cycles")) {
        while (count--) {
            joblock_result result = joblock_with_lock(name, options, note, NULL, NULL);
            if (result != JOBLOCK_BUSY) require(result);
        }
    } else if (is(how, "history")) {
        joblock_runs *runs;
        require(joblock_history(name, options, &runs));
        for (size_t index = 0; index < joblock_runs_count(runs); index++)
            puts(joblock_runs_json(runs, index));
        joblock_runs_free(runs);
    } else if (is(how, "pause")) {
        joblock_report *running;
        require(joblock_pause(name, options, pause_length, reason, &running));
        say_report(running);
    } else if (is(how, "declare")) {
        require(joblock_declare(name, options));
    } else if (is(how, "resume")) {
        bool was_paused;
        require(joblock_resume(name, options, &was_paused));
        say_whether(was_paused);
    } else if (is(how, "pause_all")) {
        joblock_report *running;
        require(joblock_pause_all(options, pause_length, reason, &running));
        say_report(running);
    } else if (is(how, "resume_all") || is(how, "forget")) {
        bool answer;
        require(is(how, "forget") ? joblock_forget(name, options, &answer)
                                  : joblock_resume_all(options, &answer));
        say_whether(answer);
    } else if (is(how, "output")) {
        joblock_text *text;
        require(joblock_output(name, options, run, &text));
        if (joblock_text_bytes(text)) {
            fwrite(joblock_text_bytes(text), 1, joblock_text_length(text), stdout);
        } else {
            fputs("none", stdout);
        }
        joblock_text_free(text);
    } else if (is(how, "version")) {
        puts(joblock_version());
    } else {
        joblock_report *report;
        require(is(how, "status") ? joblock_status(name, options, &report)
                                  : joblock_statuses(options, &report));
        say_report(report);
    }
    if (status == 0 && (is(how, "with_lock") || is(how, "handle"))) puts("done");
    joblock_options_free(options);
    return status;
}
