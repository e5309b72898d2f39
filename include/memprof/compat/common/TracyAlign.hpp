#ifndef MEMPROF_TRACY_ALIGN_HPP
#define MEMPROF_TRACY_ALIGN_HPP

#include <string.h>

#include "TracyForceInline.hpp"

namespace tracy
{
template <class Value> Value MemRead(const void *from)
{
    Value value;
    memcpy(&value, from, sizeof value);
    return value;
}

template <class Value> void MemWrite(void *to, Value value)
{
    memcpy(to, &value, sizeof value);
}
} // namespace tracy

#endif
