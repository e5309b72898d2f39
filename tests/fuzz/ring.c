/*
 * Gives a real collector one process whose ring holds the input, and applies whatever decodes to the ledger.
 * The input is LEB128 numbers, which reach meaningful words far sooner than raw bytes do. The first is mixed
 * into the ring's position, and each of the others is one word.
 */
#include <glib/gstdio.h>
#include <stdlib.h>

#include "core/collector/session/recording.h"

enum { RING_BYTES = 4096, SLOT_COUNT = 8, PID = 100 };

static struct mp_recording *recording;
static char *folder;

/* The ledger keeps its zone nodes and accounts until the collector exits. */
int __lsan_is_turned_off(void)
{
    return 1;
}

static void remove_capture(void)
{
    mp_recording_finish(recording, NULL, recording->timebase.last_ns + 1);
    mp_store_close(recording->store);
    g_remove(recording->options.output);
    g_rmdir(folder);
}

static void open_collector(void)
{
    folder = g_dir_make_tmp("memprof-fuzz.XXXXXX", NULL);
    g_autofree char *output = g_build_filename(folder, "capture.db", NULL);
    g_setenv("MEMPROF_OUTPUT", output, true);
    struct mp_options options = {0};
    mp_options_read(&options, "fuzz", "100", NULL);
    recording = mp_recording_open(g_aligned_alloc0(1, sizeof(struct mp_control), alignof(struct mp_control)),
                                  &options, "fuzz", 100, NULL);
    if (!recording)
        abort();
    atexit(remove_capture);
}

static uint64_t take_number(const uint8_t **at, const uint8_t *end)
{
    uint64_t number = 0;
    for (int shift = 0; *at < end && shift < 64; shift += 7) {
        uint8_t byte = *(*at)++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            break;
    }
    return number;
}

static struct mp_ring *fill_ring(const uint8_t *at, const uint8_t *end)
{
    /* A thread introduces itself, and gives slot 0 a stack of one frame. */
    static const uint64_t opening[] = {
        MP_RECORD_NOTE, MP_NOTE_THREAD, PID, 0, 0, 0, MP_RECORD_ORIGIN | UINT64_C(1) << 48, 0, 0x1000,
    };
    struct mp_ring *ring = g_aligned_alloc0(1, mp_ring_stride(RING_BYTES), alignof(struct mp_ring));
    memcpy(ring->words, opening, sizeof opening);
    uint64_t damage = take_number(&at, end);
    size_t count = G_N_ELEMENTS(opening);
    while (at < end && count < (RING_BYTES + MP_RING_MARGIN_BYTES) / 8)
        ring->words[count++] = take_number(&at, end);
    ring->written = count * 8 ^ damage;
    return ring;
}

static void end_process(void *process, uint64_t time_ns)
{
    mp_processes_end(mp_ledger_processes(recording->ledger), process,
                     (struct mp_exit_status){MP_ENDING_EXIT, 0}, false, time_ns);
    mp_resolver_wait(recording->resolver, -1);
    mp_recording_commit(recording, time_ns, true);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static uint32_t process_count;
    if (!folder)
        open_collector();
    struct mp_process *process = mp_process_new(&(struct mp_process_identity){.id = ++process_count,
                                                                              .pid = PID,
                                                                              .command = g_strdup("fuzz"),
                                                                              .executable = g_strdup("fuzz"),
                                                                              .allocator = g_strdup("libc")});
    mp_processes_begin(mp_ledger_processes(recording->ledger), process, recording->timebase.last_ns);
    struct mp_ring *ring = fill_ring(data, data + size);
    struct mp_ring_reader reader;
    mp_ring_reader_init(&reader, process, ring, RING_BYTES, SLOT_COUNT);
    /* A ring that has sent many origins is read in another way. */
    reader.origin_count = size % 2 * UINT32_MAX;

    mp_intake_add(recording->intake, &reader);
    mp_intake_after_events(recording->intake, end_process, process);
    mp_recording_pass(recording);
    mp_intake_remove(recording->intake, &reader);
    if (mp_store_failure(recording->store))
        g_error("the store refused what the ledger wrote: %s", mp_store_failure(recording->store));

    mp_ring_reader_destroy(&reader);
    g_aligned_free(ring);
    mp_process_free(process);
    return 0;
}
