#ifndef MEMPROF_TRACY_SYSTEM_HPP
#define MEMPROF_TRACY_SYSTEM_HPP

#include <stdio.h>
#include <stdlib.h>

#include "../memprof_tracy.h"

/* <unistd.h> would take names such as `pause` from the program. */
extern "C" int memprof_tracy_gettid_() noexcept __asm__("gettid");

namespace tracy
{
inline uint32_t GetThreadHandle()
{
    return static_cast<uint32_t>(memprof_tracy_gettid_());
}

namespace detail
{
struct ThreadName {
    char text[64];
};

inline ThreadName &OwnThreadName()
{
    static thread_local ThreadName name;
    return name;
}

inline uint32_t GetThreadHandleImpl()
{
    return GetThreadHandle();
}
} // namespace detail

inline void SetThreadName(const char *name)
{
    snprintf(detail::OwnThreadName().text, sizeof(detail::ThreadName), "%.63s", name ? name : "");
    MEMPROF_TRACY_DO_(memprof_tracy_name_thread_(name));
}

inline void SetThreadNameWithHint(const char *name, int32_t)
{
    SetThreadName(name);
}

/* Another thread's name is the kernel's, of 15 bytes at most, and lasts until this thread asks again. */
inline const char *GetThreadName(uint32_t thread)
{
    if (thread == GetThreadHandle() && *detail::OwnThreadName().text)
        return detail::OwnThreadName().text;
    static thread_local char text[64];
    snprintf(text, sizeof text, "/proc/self/task/%u/comm", thread);
    FILE *const file = fopen(text, "re");
    const size_t length = file ? fread(text, 1, sizeof text, file) : 0;
    if (file)
        fclose(file);
    if (length)
        text[length - 1] = '\0';
    else
        snprintf(text, sizeof text, "%u", thread);
    return text;
}

inline const char *GetEnvVar(const char *name)
{
    return getenv(name);
}
} // namespace tracy

#endif
