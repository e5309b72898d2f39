#ifndef MEMPROF_TRACY_API_H
#define MEMPROF_TRACY_API_H

#define TRACY_API __attribute__((visibility("default")))

#endif
