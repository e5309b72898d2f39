#include "core/collector/freeze/uncopied.h"

#include <string.h>

#include "core/collector/system/tasks.h"

enum {
    MAX_MISSING_BYTES = 32 << 20,
    MAX_SHARED_BYTES = 8 << 20,
    BATCH_WORDS = 32768,
    LOWEST_ADDRESS = 1 << 16
};

/* `entry` is all that smaps says of a mapping, and `flags` its last line. */
static void add_mapping(struct mp_uncopied *uncopied, char *entry, const char *flags, const GArray *ignored)
{
    uncopied->has_fault_handler |= strstr(flags, " um") || strstr(flags, " uw") || strstr(flags, " ui");
    bool is_missing = strstr(flags, " dc") || strstr(flags, " wf");
    if (!(is_missing || strstr(flags, " sh")) || !strstr(flags, " rd") || !strstr(flags, " wr") ||
        strstr(flags, " io") || strstr(flags, " pf") || strstr(flags, " mm"))
        return;
    char *dash;
    struct mp_span span = {.start = g_ascii_strtoull(entry, &dash, 16)};
    span.end = g_ascii_strtoull(dash + 1, NULL, 16);
    uint64_t own_bytes = mp_address_set_bytes_in(ignored, span);
    if (own_bytes == span.end - span.start || strstr(entry, "/memfd:memprof"))
        return;
    uint64_t used_bytes =
        (mp_tasks_number(entry, "\nRss:", 10) + mp_tasks_number(entry, "\nSwap:", 10)) * 1024;
    mp_address_set_add(is_missing ? uncopied->missing : uncopied->shared, span);
    *(is_missing ? &uncopied->missing_bytes : &uncopied->shared_bytes) += used_bytes;
}

void mp_uncopied_find(struct mp_uncopied *uncopied, pid_t tid, const GArray *ignored)
{
    *uncopied = (struct mp_uncopied){.missing = mp_address_set_new(), .shared = mp_address_set_new()};
    g_autofree char *text = mp_tasks_read(tid, tid, "smaps");
    for (char *rest = text, *flags; rest && (flags = strstr(rest, "\nVmFlags:"));) {
        char *entry = rest;
        *flags++ = '\0';
        rest = flags;
        strsep(&rest, "\n");
        add_mapping(uncopied, entry, flags, ignored);
    }
    mp_address_set_remove(uncopied->missing, ignored);
}

bool mp_uncopied_is_too_large(const struct mp_uncopied *uncopied)
{
    return uncopied->missing_bytes > MAX_MISSING_BYTES;
}

static void add_words(struct mp_remote *remote, const GArray *spans, GArray *words)
{
    g_autoptr(GArray) used = mp_address_set_new();
    g_autofree uint64_t *batch = g_new(uint64_t, BATCH_WORDS);
    MP_SPANS_EACH (spans, span)
        mp_remote_find_pages(remote, *span, MP_PAGES_USED, used);
    MP_SPANS_EACH (used, span) {
        for (uint64_t address = span->start; address < span->end; address += BATCH_WORDS * sizeof *batch) {
            size_t count = MIN((span->end - address) / sizeof *batch, (uint64_t)BATCH_WORDS), kept = 0;
            mp_remote_read(remote, address, batch, count * sizeof *batch);
            for (size_t i = 0; i < count; i++)
                if (batch[i] >= LOWEST_ADDRESS)
                    batch[kept++] = batch[i];
            g_array_append_vals(words, batch, (guint)kept);
        }
    }
}

GArray *mp_uncopied_read(const struct mp_uncopied *uncopied, pid_t pid)
{
    GArray *words = g_array_new(false, false, sizeof(uint64_t));
    if (!uncopied->missing->len && !uncopied->shared->len)
        return words;
    struct mp_remote remote;
    mp_remote_open(&remote, pid);
    add_words(&remote, uncopied->missing, words);
    if (uncopied->shared_bytes <= MAX_SHARED_BYTES)
        add_words(&remote, uncopied->shared, words);
    mp_remote_close(&remote);
    return words;
}

void mp_uncopied_clear(struct mp_uncopied *uncopied)
{
    g_clear_pointer(&uncopied->missing, g_array_unref);
    g_clear_pointer(&uncopied->shared, g_array_unref);
}
