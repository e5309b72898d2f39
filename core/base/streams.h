#ifndef MP_BASE_STREAMS_H
#define MP_BASE_STREAMS_H

#include <fcntl.h>
#include <unistd.h>

/*
 * Takes the standard descriptors that are closed, so that no library's message lands in a file of ours.
 * SQLite would use /dev/null for that, and fail where there is none.
 */
static inline void mp_fill_closed_streams(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/", O_RDONLY);
}

#endif
