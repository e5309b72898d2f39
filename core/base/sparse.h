/* Arrays that may be far larger than memory, since only the pages that are written take any. */
#ifndef MP_BASE_SPARSE_H
#define MP_BASE_SPARSE_H

#include <stddef.h>

/* `array` is NULL for a new one. It may move, and what is added reads as zeros. Like g_malloc, it cannot
 * fail. */
void *mp_sparse_resize(void *array, size_t old_bytes, size_t new_bytes);
void mp_sparse_free(void *array, size_t size_bytes);

/* Gives back the pages that lie wholly in a range of any private memory. They then read as zeros. */
void mp_discard_pages(void *memory, size_t size_bytes);

#endif
