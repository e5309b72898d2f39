/* What makes a file a capture. empty.sql gives a new one these values. */
#ifndef MP_STORE_FORMAT_H
#define MP_STORE_FORMAT_H

#include <stdbool.h>
#include <stdint.h>

#define MP_APPLICATION_ID 0x6d707266 /* "mprf" */
#define MP_FORMAT_VERSION 3
#define MP_OLDEST_FORMAT_VERSION 2
#define MP_PAGE_BYTES 4096

/* Of accounts, zone nodes, threads and processes. Readers keep arrays by id, which folding leaves sparse. */
#define MP_MAX_ROW_ID (1 << 28)

struct mp_file_header {
    enum { MP_FILE_EMPTY, MP_FILE_FOREIGN, MP_FILE_DATABASE, MP_FILE_CAPTURE } kind;
    uint32_t version;
    bool uses_wal;
    uint64_t stated_bytes; /* the file is at least this long, unless part of it is in the log */
};

/* Reads the header without SQLite, so without taking a lock or making a file. */
struct mp_file_header mp_file_header_read(int fd);

#endif
