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

enum { BATCH = 500, RECORD_LENGTH = 209, LINE_LENGTH = 153, LONGEST_HISTORY = 1 << 19 };
static const char *store;
static char path[4096], text[4096];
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

static void look_for(int directory, const char *side_file) {
    struct statx found;
    if (statx(directory, side_file, AT_SYMLINK_NOFOLLOW, STATX_TYPE, &found) == 0) abort();
}

static int open_in(int directory, const char *name) {
    return openat(directory, name, O_RDWR | O_NOCTTY | O_NONBLOCK | O_NOFOLLOW | O_NOATIME | O_CLOEXEC);
}

static void read_at(int file, size_t length, off_t offset) {
    if (pread(file, text, length, offset) < 0) abort();
}

static void write_at(int file, size_t length, off_t offset) {
    if (pwrite(file, text, length, offset) < 0) abort();
}

static void add_to_history(int directory) {
    int history = open_in(directory, "bare.lock.history");
    look(history, "", AT_EMPTY_PATH);
    off_t end = lseek(history, 0, SEEK_END);
    read_at(history, 11, 0);
    read_at(history, 1, end > 0 ? end - 1 : 0);
    write_at(history, LINE_LENGTH, end);
    if (end > LONGEST_HISTORY && ftruncate(history, 0) != 0) abort();
    close(history);
}

/* What strace shows of with_joblock, with nothing in between. */
static void bare(int is_recorded) {
    int directory = open(store, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    look(directory, "", AT_EMPTY_PATH);
    look(directory, "bare.lock", AT_SYMLINK_NOFOLLOW);
    int file = open_in(directory, "bare.lock");
    look(file, "", AT_EMPTY_PATH);
    if (flock(file, LOCK_EX | LOCK_NB) != 0) abort();
    look(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW);
    mark(directory, F_OFD_SETLK, F_RDLCK, 1);
    mark(directory, F_OFD_GETLK, F_WRLCK, 3);
    read_at(file, sizeof text, 0);
    look_for(directory, "bare.lock.pause");
    look_for(directory, "joblock.pause");
    getpid();
    if (is_recorded) {
        look_for(directory, "bare.lock.schedule");
        write_at(file, RECORD_LENGTH, 0);
        mark(directory, F_OFD_SETLK, F_RDLCK, 2);
        getpid();
    }

    getpid();
    look(directory, "", AT_EMPTY_PATH);
    look(file, "", AT_EMPTY_PATH);
    look(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW);
    if (is_recorded) {
        look_for(directory, "bare.lock.tally");
        look_for(directory, "bare.lock.stop");
        add_to_history(directory);
        read_at(file, sizeof text, 0);
        write_at(file, RECORD_LENGTH, 0);
    }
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
    snprintf(path, sizeof path, "%s/bare.lock.history", store);
    close(creat(path, 0644));
    snprintf(path, sizeof path, "%s/bare.lock", store);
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
