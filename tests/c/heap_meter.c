/* Preloaded into a program, it answers each byte on the socket HEAP_METER with a line:
 * how many bytes malloc has given out and not got back. */
#define _POSIX_C_SOURCE 200809L
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *answer(void *unused) {
    int socket = atoi(getenv("HEAP_METER"));
    char question;
    while (read(socket, &question, 1) == 1) {
        struct mallinfo2 heap = mallinfo2();
        dprintf(socket, "%zu\n", heap.uordblks + heap.hblkhd);
    }
    return unused;
}

__attribute__((constructor)) static void start(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, answer, NULL);
}
