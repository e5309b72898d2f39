/* Gives symbols to the functions that programs declare for themselves. */
#ifndef MEMPROF_TRACY_SYSTEM_CPP
#define MEMPROF_TRACY_SYSTEM_CPP

#include "TracySystem.hpp"

namespace tracy
{
__attribute__((used)) static const auto kept_set_thread_name = &SetThreadName;
__attribute__((used)) static const auto kept_set_thread_name_with_hint = &SetThreadNameWithHint;
} // namespace tracy

#endif
