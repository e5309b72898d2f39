// build: -static-libstdc++ -static-libgcc
// expect: size=17301 allocs=100 live=10 function=new_array callers=throw_after,main
// Carries its own copy of the C++ runtime, and throws through frames that allocate.
#include <memory>
#include <stdexcept>

#include "common.h"

SITE char *new_array()
{
    return static_cast<char *>(keep(new char[17301]));
}

SITE void throw_after(bool leak)
{
    std::unique_ptr<char[]> block(new_array());
    if (leak)
        keep(block.release());
    throw std::runtime_error("thrown on purpose");
}

int main()
{
    int caught = 0;
    for (int i = 0; i < 100; i++) {
        try {
            throw_after(i % 10 == 0);
        } catch (const std::runtime_error &) {
            caught++;
        }
    }
    return caught != 100;
}
