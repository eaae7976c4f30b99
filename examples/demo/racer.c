#define _DEFAULT_SOURCE
#include <joblock.h>
#include <stdio.h>
#include <unistd.h>

static int work(void *context) {
    (void)context;
    printf("C       runs the job as pid %ld\n", (long)getpid());
    fflush(stdout);
    return (int)sleep(2);
}

int main(void) {
    joblock_result result = joblock_with_lock("demo", NULL, work, NULL, NULL);
    if (result != JOBLOCK_OK) printf("C       skips: %s\n", joblock_last_error());
    return result < 0;
}
