/* Sums of blocks by account and by two more numbers. */
#ifndef MP_ANALYSIS_BLOCK_PARTS_H
#define MP_ANALYSIS_BLOCK_PARTS_H

#include "query/analysis/block_cursor.h"
#include "query/analysis/totals.h"

/* Blocks of one account that have the same verdict, or the same holder and type. */
struct mp_block_part {
    int64_t account_id;
    union {
        struct {
            int64_t kind, group_id;
        };
        struct {
            int64_t holder_id, type_id;
        };
    };
    struct mp_stack_total total; /* its value is its bytes */
};

static inline struct mp_amount mp_part_amount(const struct mp_block_part *part)
{
    return (struct mp_amount){part->total.bytes, part->total.count};
}

typedef struct mp_part_sums mp_part_sums;

mp_part_sums *mp_part_sums_new(void);

/* The part with the three numbers of `key`. A new one is a copy of `key`. */
struct mp_block_part *mp_part_sums_find(mp_part_sums *sums, const struct mp_block_part *key);

void mp_part_add(struct mp_block_part *part, struct mp_amount amount);

/* Adds the cursor's block. */
void mp_part_sums_add_block(mp_part_sums *sums, const mp_scope *scope, mp_block_cursor *blocks, int kind,
                            int64_t group_id, GError **error);

/* Appends the parts to a GArray of them, and frees `sums`. */
void mp_part_sums_end(mp_part_sums *sums, GArray *parts);

#endif
