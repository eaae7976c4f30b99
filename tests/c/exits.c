/* Calls exit(0) while there are two threads. The argument says which of them has the job. */

#define _DEFAULT_SOURCE
#undef NDEBUG
#include <assert.h>
#include <joblock.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static sem_t working;

static int work_for_ever(void *unused) {
    (void)unused;
    sem_post(&working);
    for (;;) pause();
    return 0;
}

static int leave(void *unused) {
    (void)unused;
    exit(0);
}

static void *work_unlocked(void *handle) { return work_for_ever(handle) ? NULL : handle; }

static void *work_with_lock(void *unused) {
    joblock_with_lock("job", NULL, work_for_ever, unused, NULL);
    abort();
}

static void *work_with_own_handle(void *unused) {
    joblock_lock *lock;
    assert(joblock_acquire("job", NULL, &lock) == JOBLOCK_OK);
    return work_unlocked(unused);
}

static void start(void *(*body)(void *), void *argument) {
    pthread_t thread;
    assert(pthread_create(&thread, NULL, body, argument) == 0 && sem_wait(&working) == 0);
}

int main(int argc, char **argv) {
    joblock_lock *lock;
    assert(argc == 2 && sem_init(&working, 0, 0) == 0);
    if (strcmp(argv[1], "other-threads-call") == 0) {
        start(work_with_lock, NULL);
    } else if (strcmp(argv[1], "other-threads-handle") == 0) {
        start(work_with_own_handle, NULL);
    } else if (strcmp(argv[1], "handle-passed-on") == 0) {
        assert(joblock_acquire("job", NULL, &lock) == JOBLOCK_OK);
        start(work_unlocked, lock);
    } else if (strcmp(argv[1], "own-call") == 0) {
        start(work_unlocked, NULL);
        joblock_with_lock("job", NULL, leave, NULL, NULL);
        abort();
    } else {
        assert(joblock_single_instance("job", NULL) == JOBLOCK_OK);
        start(work_unlocked, NULL);
    }
    exit(0);
}
