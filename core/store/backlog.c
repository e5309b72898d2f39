#include "core/store/backlog.h"

/* A write is its struct, then the length and the contents of each array that it has. */

void mp_backlog_push(struct mp_disk_queue *backlog, const struct mp_write *write)
{
    mp_disk_queue_write(backlog, write, sizeof *write);
    for (size_t i = 0; i < G_N_ELEMENTS(write->bytes) && write->bytes[i]; i++) {
        mp_disk_queue_write(backlog, &write->bytes[i]->len, sizeof write->bytes[i]->len);
        mp_disk_queue_write(backlog, write->bytes[i]->data, write->bytes[i]->len);
    }
}

struct mp_write mp_backlog_pop(struct mp_disk_queue *backlog)
{
    struct mp_write write;
    mp_disk_queue_read(backlog, &write, sizeof write);
    for (size_t i = 0; i < G_N_ELEMENTS(write.bytes) && write.bytes[i]; i++) {
        guint size;
        mp_disk_queue_read(backlog, &size, sizeof size);
        write.bytes[i] = g_byte_array_set_size(g_byte_array_new(), size);
        mp_disk_queue_read(backlog, write.bytes[i]->data, size);
    }
    return write;
}

void mp_write_clear(struct mp_write *write)
{
    for (size_t i = 0; i < G_N_ELEMENTS(write->bytes); i++)
        g_clear_pointer(&write->bytes[i], g_byte_array_unref);
}
