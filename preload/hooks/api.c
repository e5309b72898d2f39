/* What memprof.h calls. */
#include <memprof.h>
#include <pthread.h>
#include <string.h>

#include "preload/hooks/api_gpu.h"
#include "preload/hooks/api_tracy.h"
#include "preload/hooks/hook.h"
#include "preload/hooks/resolve.h"
#include "preload/recording/exit_state.h"
#include "preload/recording/fibers.h"
#include "preload/recording/zone_site.h"
#include "wire/arch_context.h"

_Static_assert(MEMPROF_TEXT_LIMIT == MP_MAX_TEXT_BYTES, "the header states the limit");

static int (*real_pthread_setname_np)(pthread_t, const char *);

void mp_api_resolve(void)
{
    real_pthread_setname_np = mp_real_next("pthread_setname_np");
}

static __attribute__((noinline)) uint32_t site_id(const memprof_site *site, const char *name, size_t length)
{
    return mp_zone_site_id(&(struct memprof_tracy_location){
        name, site->function, site->file, length, MEMPROF_WHOLE, MEMPROF_WHOLE, site->line, site->color});
}

MP_INLINE memprof_zone begin_zone(uint32_t site)
{
    struct mp_thread_state *thread = mp_thread_enter(MP_TO_ACQUIRE);
    if (MP_UNLIKELY(!thread))
        return 0;
    /* Odd, so never 0. */
    uint32_t token = (thread->zone_token += 2) | 1;
    uint64_t value = (uint64_t)token << 32 | mp_zone_stack_mark(mp_stack_pointer()) << 16 | site;
    mp_thread_write(thread, mp_stamp(mp_settings.clock) | MP_RECORD_ZONE_BEGIN, value);
    mp_thread_leave(thread);
    return token;
}

static memprof_zone zone_begin(memprof_site *site)
{
    uint32_t id = mp_id_from_program(__atomic_load_n(&site->id, __ATOMIC_RELAXED));
    if (MP_UNLIKELY(!id)) {
        id = site->name ? site_id(site, site->name, MEMPROF_WHOLE)
                        : site_id(site, site->function, MP_MAX_NAME_BYTES);
        __atomic_store_n(&site->id, mp_id_base + id, __ATOMIC_RELAXED);
    }
    return begin_zone(id);
}

static bool site_has_name(uint32_t id, const char *name)
{
    uint16_t known_bytes;
    const char *known = id && name && mp_control ? mp_names_find(&mp_control->names, id, &known_bytes) : NULL;
    return known && known_bytes > sizeof(struct mp_zone_site_header) &&
           strncmp(known + sizeof(struct mp_zone_site_header), name,
                   known_bytes - sizeof(struct mp_zone_site_header)) == 0;
}

/* Most names that are not literals never change, so a site remembers its first. */
static memprof_zone zone_begin_named(memprof_site *site, const char *name, size_t length)
{
    uint32_t first_id = mp_id_from_program(__atomic_load_n(&site->id, __ATOMIC_RELAXED));
    if (length == MEMPROF_WHOLE && site_has_name(first_id, name))
        return begin_zone(first_id);
    uint32_t id = site_id(site, name, length);
    if (!first_id)
        __atomic_store_n(&site->id, mp_id_base + id, __ATOMIC_RELAXED);
    return begin_zone(id);
}

static void zone_end(memprof_zone zone)
{
    struct mp_thread_state *thread = zone ? mp_thread_enter(MP_TO_RELEASE) : NULL;
    if (MP_UNLIKELY(!thread))
        return;
    mp_thread_write(thread, mp_stamp(mp_settings.clock) | MP_RECORD_ZONE_END, zone);
    mp_thread_leave(thread);
}

static void describe_zone(enum mp_note_kind kind, memprof_zone zone, uint64_t value, const char *text,
                          size_t length)
{
    if (zone)
        mp_note(MP_TO_RELEASE, kind, MP_VALUES(zone, value), text, length);
}

static void zone_name(memprof_zone zone, const char *name, size_t length)
{
    length = mp_checked_length(&name, length, MP_MAX_NAME_BYTES);
    describe_zone(MP_NOTE_ZONE_NAME, zone, 0, name, length);
}

static void zone_text(memprof_zone zone, const char *text, size_t length)
{
    describe_zone(MP_NOTE_ZONE_TEXT, zone, 0, text, length);
}

static void zone_value(memprof_zone zone, uint64_t value)
{
    describe_zone(MP_NOTE_ZONE_VALUE, zone, value, NULL, 0);
}

static void zone_color(memprof_zone zone, uint32_t color)
{
    describe_zone(MP_NOTE_ZONE_COLOR, zone, color, NULL, 0);
}

static void tag(const void *block, const char *pool)
{
    if (block && !mp_sampling_ignores(block))
        mp_note(MP_TO_RELEASE, MP_NOTE_TAG, MP_VALUES((uintptr_t)block, mp_name_id(pool)), NULL, 0);
}

static void track_alloc(const char *pool, const void *block, size_t size)
{
    if (size >> (64 - MP_SLOT_BITS)) {
        mp_note_problem(MP_PROBLEM_LIMIT, "a tracked block of 128 TiB or more was left out");
        return;
    }
    uint32_t tags = mp_tags(mp_name_id(pool), MP_ENTRY_TRACK_ALLOC);
    struct mp_thread_state *thread = block ? mp_thread_enter(MP_TO_ACQUIRE) : NULL;
    if (!thread)
        return;
    mp_hook_write(mp_hook_acquire(thread, tags), MP_RECORD_TRACK_ALLOC, block, size);
    mp_thread_leave(thread);
}

/* Inlined, so that the stack begins at the program's call. */
MP_INLINE void note_release(enum mp_note_kind kind, uint64_t first, uint32_t second)
{
    struct mp_thread_state *thread = mp_thread_enter(MP_TO_RELEASE);
    if (!thread)
        return;
    mp_hook_write_release(thread, kind, first, second, mp_first_frame());
    mp_thread_leave(thread);
}

static void track_free(const char *pool, const void *block)
{
    if (block)
        note_release(MP_NOTE_TRACK_FREE, (uintptr_t)block, mp_name_id(pool));
}

static void track_discard(const char *pool)
{
    note_release(MP_NOTE_TRACK_DISCARD, mp_name_id(pool), 0);
}

static void frame(const char *set, enum memprof_frame_edge edge)
{
    mp_note(MP_TO_ACQUIRE, MP_NOTE_FRAME, MP_VALUES(set && *set ? mp_name_id(set) : 0, edge), NULL, 0);
}

static void message(const char *text, size_t length, uint32_t color)
{
    mp_note(MP_TO_ACQUIRE, MP_NOTE_MESSAGE, MP_VALUES(color), text, length);
}

static void plot(const char *name, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    mp_note(MP_TO_ACQUIRE, MP_NOTE_PLOT, MP_VALUES(mp_name_id(name), bits), NULL, 0);
}

static void thread_name(const char *name)
{
    size_t length = mp_checked_length(&name, MEMPROF_WHOLE, MP_MAX_NAME_BYTES);
    mp_note(MP_TO_NAME, MP_NOTE_THREAD_NAME, MP_VALUES(0), name, length);
}

MP_EXPORT int pthread_setname_np(pthread_t thread, const char *name)
{
    mp_startup();
    int error = real_pthread_setname_np(thread, name);
    clockid_t clock;
    /* A thread's CPU clock is the only public value that holds its tid. */
    if (!error && pthread_getcpuclockid(thread, &clock) == 0)
        mp_note(MP_TO_NAME, MP_NOTE_THREAD_NAME, MP_VALUES((uint32_t) ~(clock >> 3)), name, MEMPROF_WHOLE);
    return error;
}

static size_t read_rows(enum mp_request_kind kind, void *rows, size_t row_bytes, size_t capacity)
{
    mp_startup();
    size_t total = 0, copied = 0;
    struct mp_internal_section section = mp_internal_begin();
    for (bool more = true; more;) {
        struct mp_mailbox_request *request = mp_process_request(kind, NULL);
        if (!request)
            break;
        request->body.read.first = (uint32_t)copied;
        total = mp_mailbox_send(request) ? request->body.read.total : 0;
        size_t wanted = total < capacity ? total : capacity;
        size_t count = wanted > copied ? wanted - copied : 0;
        more = count > MP_REQUEST_TEXT_BYTES / row_bytes;
        if (more)
            count = MP_REQUEST_TEXT_BYTES / row_bytes;
        if (count)
            memcpy((char *)rows + copied * row_bytes, request->text, count * row_bytes);
        copied += count;
        mp_mailbox_end(request);
    }
    mp_internal_end(&section);
    return total;
}

static size_t read_zones(memprof_zone_times *zones, size_t capacity)
{
    return read_rows(MP_REQUEST_READ_ZONES, zones, sizeof *zones, zones ? capacity : 0);
}

static size_t read_pools(memprof_pool_totals *pools, size_t capacity)
{
    return read_rows(MP_REQUEST_READ_POOLS, pools, sizeof *pools, pools ? capacity : 0);
}

const struct memprof_api mp_api = {
    .zone_begin = zone_begin,
    .zone_begin_named = zone_begin_named,
    .zone_end = zone_end,
    .zone_name = zone_name,
    .zone_text = zone_text,
    .zone_value = zone_value,
    .zone_color = zone_color,
    .pool_enter = mp_pool_scopes_enter,
    .pool_leave = mp_pool_scopes_leave,
    .tag = tag,
    .track_alloc = track_alloc,
    .track_free = track_free,
    .track_discard = track_discard,
    .frame = frame,
    .message = message,
    .plot = plot,
    .thread_name = thread_name,
    .read_zones = read_zones,
    .read_pools = read_pools,
    .monotonic_ns = mp_monotonic_ns,
    .gpu_create = mp_api_gpu_create,
    .gpu_name = mp_api_gpu_name,
    .gpu_calibrate = mp_api_gpu_calibrate,
    .gpu_begin = mp_api_gpu_begin,
    .gpu_end = mp_api_gpu_end,
    .gpu_times = mp_api_gpu_times,
    .gpu_drop = mp_api_gpu_drop,
    .snapshot = mp_ask_for_snapshot,
    .tracy = &mp_api_tracy,
    .fiber_enter = mp_fibers_enter,
    .fiber_leave = mp_fibers_leave,
};

MP_EXPORT extern const struct memprof_api memprof_api_1 __attribute__((alias("mp_api")));
MP_EXPORT extern const struct memprof_api memprof_api_2 __attribute__((alias("mp_api")));
