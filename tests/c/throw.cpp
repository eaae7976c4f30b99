// A C++ exception passes through joblock_with_lock. Exits with the number that was thrown.

#include <joblock.h>

int main() {
    try {
        joblock_with_lock("job", nullptr, [](void *) -> int { throw 42; }, nullptr, nullptr);
    } catch (int thrown) {
        return joblock_single_instance("after", nullptr) == JOBLOCK_OK ? thrown : 1;
    }
}
