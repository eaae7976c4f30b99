/* leaver HOW: takes a lock, and leaves in a way that the driver cannot. */

#include <joblock.h>
#include <stdlib.h>
#include <windows.h>

static volatile LONG answers;

static DWORD WINAPI keep_asking(void *lock) {
    while (joblock_held(lock)) answers++;
    abort();
}

static int leave_a_thread_inside_joblock(void) {
    joblock_lock *lock;
    if (joblock_acquire("job", NULL, &lock) != JOBLOCK_OK) return 75;
    HANDLE thread = CreateThread(NULL, 0, keep_asking, lock, 0, NULL);
    while (answers < 10) SwitchToThread();
    /* Wine can hang on a mutex of its own when it kills a running thread. So it is stopped first,
     * and asking for its registers waits for that. */
    SuspendThread(thread);
    GetThreadContext(thread, &(CONTEXT){.ContextFlags = CONTEXT_CONTROL});
    ExitProcess(0);
}

int wmain(int argc, wchar_t **argv) {
    if (argc != 2) return 2;
    if (wcscmp(argv[1], L"thread") == 0) return leave_a_thread_inside_joblock();
    if (joblock_single_instance("job", NULL) != JOBLOCK_OK) return 75;
    if (wcscmp(argv[1], L"abort") == 0) abort();
    ExitProcess(0xC0000409);
}
