/* For each line, "joblock", "bare" or "bare unrecorded", prints the seconds for one take and release. */

#define _GNU_SOURCE
#include <fcntl.h>
#include <joblock.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { BATCH = 500, RECORD_LENGTH = 209 };
static const char *store;
static char path[4096], pause_of_job[4096], pause_of_all[4096], stop[4096];
static joblock_options *options;

static int work(void *unused) { return unused != NULL; }

static void with_joblock(void) {
    if (joblock_with_lock("job", options, work, NULL, NULL) != JOBLOCK_OK) abort();
}

static void look(int directory, const char *name, int flags) {
    struct statx found;
    unsigned wanted = STATX_TYPE | STATX_MODE | STATX_NLINK | STATX_UID | STATX_GID | STATX_INO;
    if (statx(directory, name, flags, wanted, &found) != 0) abort();
}

static void mark(int directory, int command, short type, off_t length) {
    struct flock range = {.l_type = type, .l_start = 4096, .l_len = length};
    if (fcntl(directory, command, &range) != 0) abort();
}

static void look_for(const char *side_file) {
    struct statx found;
    if (statx(AT_FDCWD, side_file, AT_SYMLINK_NOFOLLOW, STATX_ALL, &found) == 0) abort();
}

static void rewrite(int file) {
    static char record[4096];
    if (pread(file, record, sizeof record, 0) < 0 || pwrite(file, record, RECORD_LENGTH, 0) < 0) abort();
}

/* What strace shows of with_joblock, with nothing in between. */
static void bare(int is_recorded) {
    int directory = open(store, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    look(directory, "", AT_EMPTY_PATH);
    int file = openat(directory, "bare.lock", O_RDWR | O_NOCTTY | O_NONBLOCK | O_NOFOLLOW | O_NOATIME | O_CLOEXEC);
    look(file, "", AT_EMPTY_PATH);
    if (flock(file, LOCK_EX | LOCK_NB) != 0) abort();
    look(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW);
    mark(directory, F_OFD_SETLK, F_RDLCK, 1);
    mark(directory, F_OFD_GETLK, F_WRLCK, 3);
    look_for(pause_of_job);
    look_for(pause_of_all);
    if (is_recorded) {
        getpid();
        rewrite(file);
        mark(directory, F_OFD_SETLK, F_RDLCK, 2);
    }
    getpid();

    getpid();
    if (is_recorded) look_for(stop);
    look(directory, "", AT_EMPTY_PATH);
    look(file, "", AT_EMPTY_PATH);
    look(directory, "bare.lock", AT_SYMLINK_NOFOLLOW);
    if (is_recorded) rewrite(file);
    mark(directory, F_OFD_SETLK, F_UNLCK, 3);
    flock(file, LOCK_UN);
    close(directory);
    close(file);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    store = argv[1];
    options = joblock_options_new();
    joblock_options_set_store(options, store);
    snprintf(path, sizeof path, "%s/bare.lock", store);
    snprintf(pause_of_job, sizeof pause_of_job, "%s/bare.lock.pause", store);
    snprintf(pause_of_all, sizeof pause_of_all, "%s/joblock.pause", store);
    snprintf(stop, sizeof stop, "%s/bare.lock.stop", store);
    close(creat(path, 0644));

    for (char line[32]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        int is_joblock = strcmp(line, "joblock\n") == 0, is_recorded = !strstr(line, "unrecorded");
        double began = now();
        for (int count = 0; count < BATCH; count++) {
            if (is_joblock) with_joblock();
            else bare(is_recorded);
        }
        printf("%g\n", (now() - began) / BATCH);
    }
    return 0;
}
