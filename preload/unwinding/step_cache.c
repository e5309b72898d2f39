#include "preload/unwinding/step_cache.h"

#include <sys/mman.h>

#include "preload/session/process.h"
#include "preload/session/real.h"
#include "preload/unwinding/module_table.h"
#include "preload/unwinding/unwinder.h"

enum {
    TABLE_BYTES = MP_STEP_TABLE_SIZE * sizeof(struct mp_step_entry),
    MAX_STEPS = MP_STEP_TABLE_SIZE / 4 * 3
};

struct mp_step_entry *mp_step_table;
static uint32_t step_count;

bool mp_step_cache_init(void)
{
    mp_step_table = mp_private_pages(TABLE_BYTES);
    return mp_step_table != NULL;
}

static void forget_all(void)
{
    /* It fails on locked memory. */
    if (madvise(mp_step_table, TABLE_BYTES, MADV_DONTNEED) != 0)
        for (size_t i = 0; i < MP_STEP_TABLE_SIZE; i++)
            mp_step_table[i].check = mp_step_table[i].step = 0;
    step_count = 0;
}

struct step_lookup {
    uintptr_t ip;
    struct dl_find_object object;
    union mp_unwind_step step;
};

static void add_step(void *argument)
{
    struct step_lookup *lookup = argument;
    if (step_count == MAX_STEPS)
        forget_all();
    bool found;
    struct mp_step_entry *entry = mp_step_cache_probe(lookup->ip, &lookup->step, &found);
    if (found)
        return;

    union mp_unwind_step step = mp_unwinder_find_step(lookup->ip);
    if (mp_is_shim_code((void *)lookup->ip)) {
        step.flags |= MP_STEP_WRAPPER;
    } else {
        step.module = mp_module_table_index(&lookup->object);
        if (mp_module_table_is_wrapper(step.module, lookup->ip - 1))
            step.flags |= MP_STEP_WRAPPER;
    }
    entry->step = step.bits;
    entry->check = step.bits ^ lookup->ip;
    step_count++;
    lookup->step = step;
}

union mp_unwind_step mp_step_cache_add(uintptr_t ip)
{
    struct step_lookup lookup;
    lookup.ip = ip;
    /* Generated code is not cached: nothing would tell us when a library takes its place. */
    if (_dl_find_object((void *)(ip - 1), &lookup.object) != 0)
        return (union mp_unwind_step){.flags = MP_STEP_GUESS};
    mp_unwinder_run(add_step, &lookup);
    return lookup.step;
}

static void drop_unloaded(void *unused)
{
    (void)unused;
    if (!mp_module_table_any_unloaded())
        return;
    forget_all();
    mp_module_table_drop_unloaded();
    /* The file may now be overwritten in place, so the collector has to finish reading it first. */
    mp_request_simple(mp_control, MP_REQUEST_FLUSH, 0, NULL);
}

void mp_step_cache_drop_unloaded(void)
{
    if (!mp_is_internal && mp_module_table_any_unloaded())
        mp_unwinder_run(drop_unloaded, NULL);
}
