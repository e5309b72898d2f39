#ifndef MP_SYMBOLS_SOURCE_FILE_H
#define MP_SYMBOLS_SOURCE_FILE_H

#include <glib.h>
#include <stdint.h>

enum { MP_MAX_SOURCE_BYTES = 64 << 20 };

/*
 * Reads a file that debug information names. That can name anything, so only a regular file that is source
 * code by its real name is read, and errors say why not.
 */
GBytes *mp_source_file_read(const char *path, int64_t *modified_ns, GError **error);

#endif
