#include "core/collector/cpu/perf_record.h"

#include <string.h>

struct cursor {
    const uint8_t *at, *end;
    bool overrun;
};

static const uint8_t *take(struct cursor *cursor, uint64_t size)
{
    cursor->overrun |= size > (size_t)(cursor->end - cursor->at);
    if (cursor->overrun)
        return NULL;
    cursor->at += size;
    return cursor->at - size;
}

static uint64_t take_number(struct cursor *cursor, size_t size)
{
    uint64_t number = 0;
    const uint8_t *bytes = take(cursor, size);
    if (bytes)
        memcpy(&number, bytes, size);
    return number;
}

static uint64_t take_64(struct cursor *cursor)
{
    return take_number(cursor, sizeof(uint64_t));
}

static uint32_t take_32(struct cursor *cursor)
{
    return (uint32_t)take_number(cursor, sizeof(uint32_t));
}

static void decode_sample(struct cursor *body, struct mp_perf_record *record)
{
    record->kind = MP_PERF_SAMPLE;
    record->event_id = take_64(body);
    record->ip = take_64(body);
    record->pid = take_32(body);
    record->tid = take_32(body);
    record->time_ns = take_64(body);
    record->count = take_64(body);
    if (body->at == body->end || take_64(body) != PERF_SAMPLE_REGS_ABI_64)
        return;
    for (int i = 0; i < MP_PERF_REGISTER_COUNT; i++)
        *(i == MP_PERF_FP ? &record->fp : i == MP_PERF_SP ? &record->sp : &record->link) = take_64(body);
    uint64_t reserved = take_64(body);
    record->stack = take(body, reserved);
    record->stack_bytes = reserved > 0 ? take_64(body) : 0;
    body->overrun |= record->stack_bytes > reserved;
}

static void decode_mapping(struct cursor *body, struct mp_perf_record *record)
{
    record->kind = MP_PERF_MAP;
    take_64(body); /* pid and tid */
    record->mapping.start = take_64(body);
    record->mapping.size = take_64(body);
    record->mapping.offset = take_64(body);
    take_64(body); /* device */
    record->mapping.inode = take_64(body);
    take_64(body); /* inode generation */
    take_64(body); /* protection and flags */
    record->mapping.path = (const char *)body->at;
    body->overrun |= !memchr(body->at, '\0', body->end - body->at);
}

/* Every record but a sample ends with who and when. */
static void decode_trailer(struct cursor *body, struct mp_perf_record *record)
{
    enum { TRAILER_BYTES = 24 };
    if (body->end - body->at < TRAILER_BYTES) {
        body->overrun = true;
        return;
    }
    struct cursor trailer = {body->end - TRAILER_BYTES, body->end, false};
    body->end = trailer.at;
    record->pid = take_32(&trailer);
    record->tid = take_32(&trailer);
    record->time_ns = take_64(&trailer);
    record->event_id = take_64(&trailer);
}

struct mp_perf_record mp_perf_record_decode(const struct perf_event_header *header)
{
    struct mp_perf_record record = {0};
    if (header->size < sizeof *header)
        return record;
    struct cursor body = {(const uint8_t *)(header + 1), (const uint8_t *)header + header->size, false};
    if (header->type != PERF_RECORD_SAMPLE)
        decode_trailer(&body, &record);
    switch (header->type) {
    case PERF_RECORD_SAMPLE:
        decode_sample(&body, &record);
        break;
    case PERF_RECORD_MMAP2:
        decode_mapping(&body, &record);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        record.kind = header->type == PERF_RECORD_FORK ? MP_PERF_FORK : MP_PERF_EXIT;
        record.pid = take_32(&body);
        record.parent_pid = take_32(&body);
        record.tid = take_32(&body);
        break;
    case PERF_RECORD_COMM:
        record.kind = header->misc & PERF_RECORD_MISC_COMM_EXEC ? MP_PERF_EXEC : MP_PERF_OTHER;
        break;
    case PERF_RECORD_LOST:
        record.kind = MP_PERF_LOST;
        take_64(&body); /* event id */
        record.count = take_64(&body);
        break;
    case PERF_RECORD_THROTTLE:
        record.kind = MP_PERF_THROTTLED;
        break;
    default:
        break;
    }
    return body.overrun ? (struct mp_perf_record){0} : record;
}
