/* Forks in the middle of calls to joblock: from a signal "handler", or beside other "threads". */

#define _DEFAULT_SOURCE
#undef NDEBUG
#include <assert.h>
#include <joblock.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t forks;
static joblock_lock *parents;

static int nothing(void *unused) {
    (void)unused;
    return 0;
}

static void run(const char *name) {
    assert(joblock_with_lock(name, NULL, nothing, NULL, NULL) == JOBLOCK_OK);
}

static void fork_and_wait(void (*child)(void)) {
    int status;
    pid_t pid = fork();
    if (pid == 0) child();
    if (waitpid(pid, &status, 0) != pid || status != 0) abort();
    forks++;
}

static void leave_at_once(void) { _exit(0); }

static void on_alarm(int number) {
    (void)number;
    fork_and_wait(leave_at_once);
}

static void fork_from_a_handler(void) {
    signal(SIGALRM, on_alarm);
    while (forks < 100) {
        int before = forks;
        ualarm(50 + 13 * before, 0);
        while (forks == before) run("job");
    }
}

static void *keep_running(void *name) {
    for (;;) run(name);
    return NULL;
}

static void *keep_asking(void *unused) {
    for (;;) {
        assert(joblock_held(parents) && joblock_checkpoint(parents) == JOBLOCK_OK);
        joblock_release(joblock_current("job"));
    }
    return unused;
}

static void use_joblock_and_leave(void) {
    assert(!joblock_held(parents) && joblock_current("job") == NULL);
    assert(joblock_checkpoint(parents) == JOBLOCK_OK && joblock_release(parents) == JOBLOCK_OK);
    run("child");
    exit(0);
}

static void fork_beside_threads(void) {
    pthread_t thread;
    assert(joblock_acquire("job", NULL, &parents) == JOBLOCK_OK);
    assert(pthread_create(&thread, NULL, keep_running, "thread") == 0);
    assert(pthread_create(&thread, NULL, keep_asking, NULL) == 0);
    while (forks < 25) fork_and_wait(use_joblock_and_leave);
    assert(joblock_held(parents));
    _exit(0);
}

int main(int argc, char **argv) {
    assert(argc == 2);
    if (strcmp(argv[1], "handler") == 0) fork_from_a_handler();
    if (strcmp(argv[1], "threads") == 0) fork_beside_threads();
    return 0;
}
