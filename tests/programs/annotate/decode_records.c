/* Decodes one perf record from a file, and prints it as JSON. */
#include "common.h"

#include <inttypes.h>

#include "core/collector/cpu/perf_record.h"

int main(int argc, char **argv)
{
    static uint64_t bytes[1 << 13];
    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    CHECK(file && fread(bytes, 1, sizeof bytes, file) > 0);
    struct mp_perf_record record = mp_perf_record_decode((const struct perf_event_header *)bytes);
    printf("{\"is_sample\": %d, \"event_id\": %" PRIu64 ", \"ip\": %" PRIu64 ", \"pid\": %u, \"tid\": %u,"
           " \"time_ns\": %" PRIu64 ", \"count\": %" PRIu64 ", \"stack_bytes\": %zu}\n",
           record.kind == MP_PERF_SAMPLE, record.event_id, record.ip, record.pid, record.tid, record.time_ns,
           record.count, record.stack_bytes);
    return fclose(file);
}
