/* Names each of 0.1's enumerators, with no default: under -Wswitch -Werror a new one breaks this. */

#include <joblock.h>
#include <stdio.h>

static const char *result_word(joblock_result result) {
    switch (result) {
    case JOBLOCK_OK: return "ok";
    case JOBLOCK_BUSY: return "busy";
    case JOBLOCK_INVALID: return "invalid";
    case JOBLOCK_STORE_ERROR: return "store";
    case JOBLOCK_LOST: return "lost";
    case JOBLOCK_INTERNAL_ERROR: return "internal";
    }
    return "unknown";
}

static const char *state_word(joblock_state state) {
    switch (state) {
    case JOBLOCK_NEVER: return "never";
    case JOBLOCK_RUNNING: return "running";
    case JOBLOCK_COMPLETE: return "complete";
    case JOBLOCK_FAILED: return "failed";
    case JOBLOCK_CRASHED: return "crashed";
    }
    return "unknown";
}

static void print_state(void) {
    joblock_report *report;
    if (joblock_status("job", NULL, &report) != JOBLOCK_OK) return;
    printf("%s ", state_word(joblock_report_state(report, 0)));
    joblock_report_free(report);
}

int main(void) {
    joblock_lock *first, *second;
    printf("%s ", result_word(joblock_acquire("job", NULL, &first)));
    printf("%s ", result_word(joblock_acquire("job", NULL, &second)));
    print_state();
    printf("%s ", result_word(joblock_release(first)));
    print_state();
    printf("%s\n", result_word(joblock_acquire("", NULL, &second)));
    return 0;
}
