#include "core/store/format.h"

#include <string.h>
#include <unistd.h>

/* Offsets from https://www.sqlite.org/fileformat.html */
enum { PAGE_SIZE = 16, READ_VERSION = 19, PAGE_COUNT = 28, USER_VERSION = 60, APPLICATION_ID = 68 };
enum { HEADER_BYTES = 100, WAL_READ_VERSION = 2 };

static uint32_t big_endian(const uint8_t *bytes, int count)
{
    uint32_t value = 0;
    for (int i = 0; i < count; i++)
        value = value << 8 | bytes[i];
    return value;
}

struct mp_file_header mp_file_header_read(int fd)
{
    static const char magic[] = "SQLite format 3";
    uint8_t bytes[HEADER_BYTES] = {0};
    ssize_t count = pread(fd, bytes, sizeof bytes, 0);
    if (count == 0)
        return (struct mp_file_header){.kind = MP_FILE_EMPTY};
    if (memcmp(bytes, magic, sizeof magic) != 0)
        return (struct mp_file_header){.kind = MP_FILE_FOREIGN};

    uint64_t stated_bytes = (uint64_t)big_endian(bytes + PAGE_SIZE, 2) * big_endian(bytes + PAGE_COUNT, 4);
    return (struct mp_file_header){
        .kind =
            big_endian(bytes + APPLICATION_ID, 4) == MP_APPLICATION_ID ? MP_FILE_CAPTURE : MP_FILE_DATABASE,
        .version = big_endian(bytes + USER_VERSION, 4),
        .uses_wal = bytes[READ_VERSION] == WAL_READ_VERSION,
        .stated_bytes = stated_bytes > HEADER_BYTES ? stated_bytes : HEADER_BYTES,
    };
}
