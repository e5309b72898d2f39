/* The limits of the table embedded_files, which its writer and its reader share. */
#ifndef MP_STORE_EMBEDDED_H
#define MP_STORE_EMBEDDED_H

#include <stddef.h>

#define MP_EMBEDDED_PIECE_BYTES ((size_t)4 << 20)
#define MP_MAX_EMBEDDED_BYTES ((size_t)4 << 30)

#endif
