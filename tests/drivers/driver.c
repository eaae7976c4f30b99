/* The C driver: see README.md. */

#define _DEFAULT_SOURCE
#include <fcntl.h>
#include <joblock.h>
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
static long count;

static bool is(const char *a, const char *b) { return strcmp(a, b) == 0; }
static void say_whether(bool answer) { puts(answer ? "true" : "false"); }
static void say_number(long number) { printf("%ld\n", number); }

static int nothing(void *unused) {
    (void)unused;
    return 0;
}

static int note(void *unused) {
    fprintf(notes, "+%ld\n", (long)getpid());
    fprintf(notes, "-%ld\n", (long)getpid());
    return nothing(unused);
}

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

static int work(void *lock) {
    char order[8192];
    printf("in %ld\n", (long)getpid());
    while (fgets(order, sizeof order, stdin)) {
        order[strcspn(order, "\r\n")] = '\0';
        char *text = order + strcspn(order, " ");
        if (*text) *text++ = '\0';
        if (is(order, "throw")) {
            if (lock) joblock_fail(lock, text);
            return 3;
        } else if (is(order, "exit")) {
            exit(atoi(text));
        } else if (is(order, "fail")) {
            puts(joblock_fail(lock, text) == JOBLOCK_OK ? "ok" : joblock_last_error());
        } else if (is(order, "held")) {
            say_whether(joblock_held(lock));
        } else if (is(order, "number")) {
            const char *inherited = getenv("JOBLOCK_RUN");
            say_number(inherited ? atol(inherited) : (long)joblock_run_number(lock));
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
    exit(result == JOBLOCK_BUSY ? 75 : 125);
}

static void configure(char *key) {
    char *value = strchr(key, '='), line[8];
    *value++ = '\0';
    if (is(key, "store")) joblock_options_set_store(options, value);
    if (is(key, "path")) joblock_options_set_path(options, value);
    if (is(key, "key")) joblock_options_set_key(options, value);
    if (is(key, "wait")) joblock_options_set_wait(options, atof(value));
    if (is(key, "fail_open")) joblock_options_set_fail_open(options, true);
    if (is(key, "stalled_after")) joblock_options_set_stalled_after(options, atof(value));
    if (is(key, "overdue_after")) joblock_options_set_overdue_after(options, atof(value));
    if (is(key, "log")) setvbuf(notes = fopen(value, "a"), NULL, _IOLBF, BUFSIZ);
    if (is(key, "count")) count = atol(value);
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
    } else {
        joblock_report *report;
        require(is(how, "status") ? joblock_status(name, options, &report)
                                  : joblock_statuses(options, &report));
        for (size_t index = 0; index < joblock_report_count(report); index++)
            puts(joblock_report_json(report, index));
        joblock_report_free(report);
    }
    if (status == 0 && (is(how, "with_lock") || is(how, "handle"))) puts("done");
    joblock_options_free(options);
    return status;
}
