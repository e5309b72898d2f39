/* memprof takes the stacks that it needs by itself. */
#ifndef MEMPROF_TRACY_CALLSTACK_HPP
#define MEMPROF_TRACY_CALLSTACK_HPP

#include <stdint.h>

#include "TracyCallstack.h"

namespace tracy
{
constexpr bool has_callstack()
{
    return false;
}

inline void *Callstack(int32_t)
{
    return nullptr;
}
} // namespace tracy

#endif
