#include "preload/unwinding/step_cache.h"

#include <sys/mman.h>

#include "preload/session/process.h"
#include "preload/session/real.h"
#include "preload/unwinding/module_table.h"
#include "preload/unwinding/readable.h"
#include "preload/unwinding/unwinder.h"
#include "preload/unwinding/usual_steps.h"

/* A small table is faster, so only a program that fills it gets a larger one. */
enum { FIRST_TABLE_BYTES = 64 << 10, LARGE_TABLE_BYTES = 1 << 20, MAX_TABLE_BYTES = 32 << 20 };

enum { LOWEST_CODE_ADDRESS = 64 << 10 };

struct mp_step_table mp_step_table;
static _Atomic size_t step_count;
static _Atomic uint32_t wipe_count;

/* The old table stays mapped, since other threads may be reading it. */
static bool begin_table(size_t size_bytes)
{
    struct mp_step_entry *entries = mp_private_pages(size_bytes);
    if (!entries)
        return false;
    mp_step_table.entries = entries;
    /* Seen by the acquire in mp_step_cache_probe: the table first, then its size. */
    mp_step_table.offset_mask = size_bytes - sizeof *entries;
    return true;
}

bool mp_step_cache_init(void)
{
    return begin_table(FIRST_TABLE_BYTES);
}

static size_t entry_count(void)
{
    return mp_step_table.offset_mask / sizeof(struct mp_step_entry) + 1;
}

static void forget_all(void)
{
    wipe_count++;
    /* It fails on locked memory. */
    if (madvise(mp_step_table.entries, entry_count() * sizeof(struct mp_step_entry), MADV_DONTNEED) != 0)
        for (size_t i = 0; i < entry_count(); i++)
            mp_step_table.entries[i].check = mp_step_table.entries[i].step = 0;
    step_count = 0;
}

static bool has_room(void)
{
    return step_count < entry_count() / 2;
}

/* It needs no lock. NULL if the table has that address, or another thread wins the race for the entry. */
static struct mp_step_entry *insert(uintptr_t ip, uint64_t step_bits)
{
    union mp_unwind_step known;
    bool found;
    struct mp_step_entry *entry = mp_step_cache_probe(ip, &known, &found);
    if (found || !atomic_compare_exchange_strong(&entry->check, &(uint64_t){0}, step_bits ^ ip))
        return NULL;
    entry->step = step_bits;
    entry->ip = ip;
    return entry;
}

static void set_sequel(struct mp_step_entry *entry, size_t which, const struct mp_step_entry *sequel)
{
    atomic_store_explicit(&entry->sequels[which], (int32_t)((uintptr_t)sequel - (uintptr_t)entry),
                          memory_order_relaxed);
}

/* Into the new table. One that is changing is left behind, and found again. */
static void copy_entry(const struct mp_step_entry *old, const struct mp_step_entry *old_table,
                       size_t old_bytes)
{
    uint64_t ip = old->ip, step_bits = old->step;
    struct mp_step_entry *entry = ip && (old->check ^ step_bits) == ip ? insert(ip, step_bits) : NULL;
    for (size_t i = 0; entry && i < MP_STEP_SEQUELS; i++) {
        size_t offset =
            ((size_t)((const char *)old - (const char *)old_table) + (size_t)old->sequels[i]) % old_bytes;
        union mp_unwind_step step;
        bool found;
        set_sequel(entry, i, mp_step_cache_probe(old_table[offset / sizeof *old].ip, &step, &found));
    }
}

static void make_room(void)
{
    if (has_room())
        return;
    struct mp_step_entry *old = mp_step_table.entries;
    size_t old_bytes = entry_count() * sizeof *old;
    if (old_bytes == MAX_TABLE_BYTES || !begin_table(old_bytes * (old_bytes < LARGE_TABLE_BYTES ? 4 : 2))) {
        forget_all();
        return;
    }
    for (size_t i = 0; i < old_bytes / sizeof *old; i++)
        copy_entry(&old[i], old, old_bytes);
    /* On its slow path, a thread tells the collector that this memory is not the program's. */
    mp_control->epoch++;
    if (!mp_process_is_sandboxed)
        madvise(old, old_bytes, MADV_DONTNEED);
}

static union mp_unwind_step by_frame_pointer(enum mp_step_kind kind)
{
    return (union mp_unwind_step){.kind = kind, .flags = MP_STEP_FROM_FP | MP_STEP_SAVES_FP};
}

static bool may_read_around(uintptr_t ip)
{
    uintptr_t first = ip - MP_CODE_TEST_BYTES, last = ip + MP_CODE_TEST_BYTES;
    return mp_is_readable(last) && (first / MP_PAGE_BYTES == last / MP_PAGE_BYTES || mp_is_readable(first));
}

static union mp_unwind_step find_step(uintptr_t ip, uint32_t module)
{
    const uint8_t *code = (const uint8_t *)ip;
    bool may_test_code = !(ip & MP_IP_INTERRUPTED) && may_read_around(ip);
    if (may_test_code && mp_code_returns_from_signal(code))
        return (union mp_unwind_step){.kind = MP_STEP_SIGNAL, .flags = MP_STEP_SAVES_FP};
    bool may_follow_call = !may_test_code || mp_code_follows_call(code);
    /* A program can make part of its data executable. */
    if (!may_follow_call && !mp_module_table_is_code(module, mp_code_address(ip)))
        return (union mp_unwind_step){.kind = MP_STEP_NOT_CODE};
    union mp_unwind_step step;
    bool is_in_tables = mp_unwinder_find_step(ip, &step);
    /* No call has left this return address: whoever set up a fiber put it there. */
    if (!may_follow_call && (!is_in_tables || mp_unwinder_is_function_start(ip)))
        return (union mp_unwind_step){.kind = MP_STEP_OUTERMOST};
    if (is_in_tables)
        return step;
    return by_frame_pointer(mp_module_table_is_go(module) ? MP_STEP_GO : MP_STEP_FRAME_POINTER);
}

struct step_lookup {
    uintptr_t ip;
    uint32_t wipe_count; /* from before `object` was found */
    struct dl_find_object object;
    uint32_t module;
    union mp_unwind_step step;
};

static bool find_usual_step(struct step_lookup *lookup)
{
    const uint8_t *code = (const uint8_t *)lookup->ip;
    const void *first = code - MP_CODE_TEST_BYTES, *last = code + MP_CODE_TEST_BYTES;
    struct mp_unwind_entry entry;
    return lookup->module >= MP_FIRST_FILE_MODULE && first >= lookup->object.dlfo_map_start &&
           last < lookup->object.dlfo_map_end && mp_module_table_is_readable((uintptr_t)first) &&
           mp_module_table_is_readable((uintptr_t)last) && mp_code_follows_call(code) &&
           !mp_code_returns_from_signal(code) &&
           mp_unwind_entry_find(&entry, mp_code_address(lookup->ip), mp_module_table_is_readable) &&
           mp_usual_step_read(&entry, mp_code_address(lookup->ip), &lookup->step);
}

/* A sequel that comes too soon is not there in time. Races and old tables only waste a prefetch. */
static void count_as_sequel(struct mp_step_entry *entry, size_t number)
{
    enum { SPACING = 2, RECENT = SPACING * MP_STEP_SEQUELS };
    static struct mp_step_entry *_Atomic recent[RECENT];
    for (size_t i = 0; i < MP_STEP_SEQUELS; i++) {
        struct mp_step_entry *earlier = recent[(number - (i + 1) * SPACING) % RECENT];
        if (earlier)
            set_sequel(earlier, i, entry);
    }
    atomic_store_explicit(&recent[number % RECENT], entry, memory_order_relaxed);
}

/* It needs no lock. A thread that loses a race for the entry finds the step again next time. */
static void keep_step(struct step_lookup *lookup)
{
    lookup->step.module = lookup->module;
    if (lookup->module == MP_MODULE_NONE ||
        mp_module_table_is_wrapper(lookup->module, mp_code_address(lookup->ip)))
        lookup->step.flags |= MP_STEP_WRAPPER;
    /* Many threads may have seen room at once, and a probe ends only if some entry stays empty. */
    size_t number = step_count++;
    struct mp_step_entry *entry =
        number < entry_count() / 4 * 3 ? insert(lookup->ip, lookup->step.bits) : NULL;
    if (!entry)
        return;
    count_as_sequel(entry, number);
    /* The module may have been unloaded meanwhile. */
    if (wipe_count != lookup->wipe_count)
        entry->check = UINT64_MAX;
}

static void add_step(void *argument)
{
    struct step_lookup *lookup = argument;
    make_room();
    if (mp_step_cache_find(lookup->ip, &lookup->step))
        return;
    bool is_shim = mp_is_shim_code((void *)mp_code_address(lookup->ip));
    lookup->module = is_shim ? MP_MODULE_NONE : mp_module_table_index(&lookup->object);
    if (!find_usual_step(lookup))
        lookup->step = find_step(lookup->ip, lookup->module);
    keep_step(lookup);
}

union mp_unwind_step mp_step_cache_add(uintptr_t ip)
{
    uintptr_t address = mp_code_address(ip);
    if (address < LOWEST_CODE_ADDRESS || address >> MP_MODULE_SHIFT)
        return (union mp_unwind_step){.kind = MP_STEP_NOT_CODE};
    struct step_lookup lookup;
    lookup.ip = ip;
    lookup.wipe_count = wipe_count;
    /* Generated code is not cached: nothing would tell us when a library takes its place. */
    if (_dl_find_object((void *)address, &lookup.object) != 0)
        return by_frame_pointer(MP_STEP_FRAME_POINTER);
    lookup.module = mp_module_table_find(&lookup.object);
    if (has_room() && find_usual_step(&lookup))
        keep_step(&lookup);
    else
        mp_unwinder_run(add_step, &lookup);
    return lookup.step;
}

/* It needs no lock: at worst a race spoils the entry, and the step is found again. */
void mp_step_cache_judge(uintptr_t ip, enum mp_step_kind kind)
{
    union mp_unwind_step step;
    bool found;
    struct mp_step_entry *entry = mp_step_cache_probe(ip, &step, &found);
    if (!found || (step.kind != MP_STEP_UNTRIED && step.kind != MP_STEP_SIMPLE))
        return;
    step = mp_step_as(step, kind);
    entry->step = step.bits;
    entry->check = step.bits ^ ip;
}

bool mp_step_cache_is_return_address(uintptr_t ip)
{
    union mp_unwind_step step = mp_step_cache_get(ip);
    if (step.kind == MP_STEP_FRAME_POINTER && step.module == MP_MODULE_GENERATED_CODE)
        return mp_is_readable(ip - MP_CODE_TEST_BYTES) && mp_code_follows_call((const uint8_t *)ip);
    return ip && step.kind != MP_STEP_NOT_CODE;
}

static void drop_unloaded(void *unused)
{
    (void)unused;
    if (!mp_module_table_any_unloaded())
        return;
    forget_all();
    mp_module_table_drop_unloaded();
    /* The file may now be overwritten in place, so the collector has to finish reading it first. */
    mp_mailbox_simple(MP_REQUEST_FLUSH, 0, NULL);
}

void mp_step_cache_drop_unloaded(void)
{
    if (!mp_is_internal && mp_module_table_any_unloaded())
        mp_unwinder_run(drop_unloaded, NULL);
}
