/* leaver HOW STORE: takes a single_instance lock, and leaves in a way that the driver cannot. */

#include <joblock.h>
#include <stdlib.h>
#include <windows.h>

static joblock_options *options;

static DWORD WINAPI keep_asking(void *unused) {
    (void)unused;
    while (joblock_single_instance("job", options) == JOBLOCK_OK) continue;
    abort();
}

int wmain(int argc, wchar_t **argv) {
    char store[MAX_PATH];
    if (argc != 3) return 2;
    WideCharToMultiByte(CP_UTF8, 0, argv[2], -1, store, sizeof store, NULL, NULL);
    joblock_options_set_store(options = joblock_options_new(), store);
    if (joblock_single_instance("job", options) != JOBLOCK_OK) return 75;

    if (wcscmp(argv[1], L"abort") == 0) abort();
    if (wcscmp(argv[1], L"ExitProcess") == 0) ExitProcess(0xC0000409);
    if (wcscmp(argv[1], L"threads") == 0) {
        for (int count = 0; count < 8; count++) CreateThread(NULL, 0, keep_asking, NULL, 0, NULL);
        for (int count = 0; count < 50; count++) joblock_single_instance("job", options);
    }
    return 0;
}
