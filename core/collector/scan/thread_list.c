#include "core/collector/scan/thread_list.h"

#include <string.h>

#include "core/collector/scan/spans.h"
#include "wire/arch_threads.h"

enum { MAX_THREADS = 1 << 20, MAX_DESCRIPTOR_BYTES = 8192 };

/*
 * Debuggers are not told where the stack's start and size are. They are the last such pair to enclose it. The
 * first thread has none, but after pthread_exit it has two addresses, whose sum lies outside any mapping.
 */
static struct mp_span find_stack(const GArray *maps, const uint64_t *words, size_t first, size_t count,
                                 uint64_t descriptor)
{
    for (size_t i = count - 1; i > first; i--) {
        struct mp_span stack = {words[i - 1], words[i - 1] + words[i]};
        if (stack.start && mp_span_has(stack, descriptor) && stack.end - descriptor < words[i] &&
            words[i] < stack.start && mp_maps_find(maps, stack.end - 1))
            return stack;
    }
    return (struct mp_span){0};
}

static void read_list(const struct mp_scan_job *job, uint64_t head, bool is_cached, GArray *descriptors)
{
    const struct mp_thread_layout *layout = &job->state->threads;
    uint64_t words[MAX_DESCRIPTOR_BYTES / 8], link;
    mp_remote_read(&job->layout->remote, head, &link, sizeof link);
    /* A thread may have been stopped as it changed the list. */
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (; link && link != head && descriptors->len < MAX_THREADS &&
           g_hash_table_add(seen, GSIZE_TO_POINTER(link));
         link = words[layout->link_offset / 8]) {
        uint64_t address = link - layout->link_offset;
        mp_remote_read(&job->layout->remote, address, words, layout->size_bytes);
        struct mp_thread_descriptor thread = {
            .address = address,
            .thread_pointer = mp_thread_pointer_of(address, layout->size_bytes),
            .stack = find_stack(job->layout->maps, words, layout->last_known_offset / 8,
                                layout->size_bytes / 8, address),
            .result = words[layout->result_offset / 8],
            .is_cached = is_cached,
        };
        if (layout->result_offset + sizeof thread.result + sizeof thread.start <= layout->size_bytes)
            memcpy(thread.start, &words[layout->result_offset / 8 + 1], sizeof thread.start);
        memcpy(&thread.tid, (const char *)words + layout->tid_offset, sizeof thread.tid);
        if (is_cached || thread.tid <= 0)
            mp_remote_read(&job->layout->remote, thread.thread_pointer + MP_TLS_VECTOR_OFFSET,
                           &thread.tls_vector, sizeof thread.tls_vector);
        g_array_append_val(descriptors, thread);
    }
}

GArray *mp_thread_list_read(const struct mp_scan_job *job)
{
    const struct mp_thread_layout *layout = &job->state->threads;
    GArray *descriptors = g_array_new(false, false, sizeof(struct mp_thread_descriptor));
    uint64_t last_offset = MAX(layout->link_offset, layout->tid_offset);
    last_offset = MAX(last_offset, layout->result_offset);
    if (layout->size_bytes <= MAX_DESCRIPTOR_BYTES && last_offset + 8 <= layout->size_bytes) {
        read_list(job, layout->with_own_stacks, false, descriptors);
        read_list(job, layout->with_given_stacks, false, descriptors);
        read_list(job, layout->cached, true, descriptors);
    }
    return descriptors;
}
