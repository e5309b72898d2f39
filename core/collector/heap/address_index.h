/* Where blocks that do not overlap begin, in a form that answers for a range of addresses. */
#ifndef MP_HEAP_ADDRESS_INDEX_H
#define MP_HEAP_ADDRESS_INDEX_H

#include <stdbool.h>
#include <stdint.h>

struct mp_address_index *mp_address_index_new(void);
void mp_address_index_free(struct mp_address_index *index);

void mp_address_index_add(struct mp_address_index *index, uint64_t address, uint64_t size_bytes);
void mp_address_index_remove(struct mp_address_index *index, uint64_t address, uint64_t size_bytes);

/* Returns whether to remove the address. It must not use the index. */
typedef bool mp_address_taker(void *data, uint64_t address);

/* Offers each block that begins in the range; and, `with_earlier`, those before it that may reach into it. */
void mp_address_index_take(struct mp_address_index *index, uint64_t start, uint64_t end, bool with_earlier,
                           mp_address_taker *take, void *data);

#endif
