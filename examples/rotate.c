/* Renames FILE to FILE.1, and FILE.1 to FILE.2. Two runs at once would lose a generation.
 *
 *     cc rotate.c $(pkg-config --cflags --libs joblock) -o rotate
 */

#include <errno.h>
#include <joblock.h>
#include <stdio.h>

static int rotate(void *context) {
    const char *file = context;
    char first[FILENAME_MAX], second[FILENAME_MAX];
    snprintf(first, sizeof first, "%s.1", file);
    snprintf(second, sizeof second, "%s.2", file);
    if ((rename(first, second) != 0 && errno != ENOENT) || rename(file, first) != 0) {
        perror(file);
        return 1; /* Anything but 0 is recorded as a failure. */
    }
    return 0;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: rotate FILE\n", stderr);
        return 2;
    }
    int status = 0;
    joblock_result result = joblock_with_lock("rotate", NULL, rotate, argv[1], &status);
    if (result != JOBLOCK_OK) fprintf(stderr, "rotate: %s\n", joblock_last_error());
    return result < 0 ? 2 : status;
}
