/* What is kept of a live block, beside its address. */
#ifndef MP_BASE_BLOCK_H
#define MP_BASE_BLOCK_H

#include "wire/arch.h"

/* Ids and sizes have 48 bits each. */
struct mp_block {
    uint64_t id_and_size; /* read through mp_block_id and mp_block_size */
    uint32_t size_low, account_id;
};

MP_INLINE struct mp_block mp_block(uint64_t id, uint64_t size, uint32_t account_id)
{
    return (struct mp_block){
        .id_and_size = id << 16 | size >> 32, .size_low = (uint32_t)size, .account_id = account_id};
}

MP_INLINE uint64_t mp_block_id(const struct mp_block *block)
{
    return block->id_and_size >> 16;
}

MP_INLINE uint64_t mp_block_size(const struct mp_block *block)
{
    return (block->id_and_size & 0xffff) << 32 | block->size_low;
}

#endif
