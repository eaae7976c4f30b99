/* Calls exit() from a signal handler, most likely in the middle of a call to joblock. */

#define _DEFAULT_SOURCE
#include <joblock.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static void leave(int number) { exit(number == SIGALRM ? 0 : 1); }

int main(void) {
    joblock_lock *lock;
    if (joblock_acquire("job", NULL, &lock) != JOBLOCK_OK) return 2;
    signal(SIGALRM, leave);
    ualarm(2000, 0);
    while (joblock_held(lock)) continue;
    return 3;
}
