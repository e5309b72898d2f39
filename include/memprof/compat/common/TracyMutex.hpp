#ifndef MEMPROF_TRACY_MUTEX_HPP
#define MEMPROF_TRACY_MUTEX_HPP

#include <mutex>

namespace tracy
{
using TracyMutex = std::mutex;
}

#endif
