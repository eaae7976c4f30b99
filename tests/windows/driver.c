/* The C driver, with its arguments in UTF-8 as the library wants them.
 *
 * A Windows pid cannot be seen from outside Wine, so as a job it gives its wrapper's for its own.
 */

#include <windows.h>
#include <winternl.h>
#include <unistd.h>

static long holder;

#define atof(text) strtod(text, NULL) /* Microsoft's does not know "nan". */
#define getpid() holder
#define main driver_main
#include "../drivers/driver.c"

static long parent(void) {
    PROCESS_BASIC_INFORMATION process;
    NtQueryInformationProcess(GetCurrentProcess(), ProcessBasicInformation, &process, sizeof process, NULL);
    return (long)process.InheritedFromUniqueProcessId;
}

int wmain(int argc, wchar_t **wide) {
    static char texts[16][4096], *argv[16];
    for (int index = 0; index < argc; index++) {
        argv[index] = texts[index];
        WideCharToMultiByte(CP_UTF8, 0, wide[index], -1, argv[index], sizeof *texts, NULL, NULL);
    }
    holder = is(argv[1], "job") ? parent() : (long)GetCurrentProcessId();
    return driver_main(argc, argv);
}
