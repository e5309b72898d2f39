#include "wire/names.h"

#include <string.h>

static const char *name_at(const struct mp_names *names, uint32_t offset, uint16_t *length)
{
    if (offset < sizeof *length || offset > MP_NAME_ARENA_BYTES)
        return NULL;
    memcpy(length, names->arena + offset - sizeof *length, sizeof *length);
    return *length <= MP_NAME_ARENA_BYTES - offset ? names->arena + offset : NULL;
}

static uint32_t append(struct mp_names *names, const void *bytes, uint16_t length)
{
    uint32_t needed = sizeof length + length;
    if (names->count >= MP_MAX_NAMES || names->arena_used > MP_NAME_ARENA_BYTES - needed)
        return 0;
    uint32_t start = atomic_fetch_add(&names->arena_used, needed);
    if (start > MP_NAME_ARENA_BYTES - needed)
        return 0;
    names->count++;
    memcpy(names->arena + start, &length, sizeof length);
    memcpy(names->arena + start + sizeof length, bytes, length);
    return start + sizeof length;
}

uint32_t mp_names_intern(struct mp_names *names, const void *bytes, uint16_t length)
{
    uint32_t hash = length;
    for (size_t i = 0; i < length; i++)
        hash = hash * 33 + ((const unsigned char *)bytes)[i];
    hash = hash * 2654435761U >> 16;

    uint32_t appended = 0;
    for (uint32_t probe = 0; probe < MP_NAME_IDS; probe++) {
        uint32_t id = (hash + probe) % MP_NAME_IDS;
        if (id == 0)
            continue;
        uint32_t offset = names->offsets[id];
        if (offset == 0) {
            if (!appended && !(appended = append(names, bytes, length)))
                return 0;
            if (atomic_compare_exchange_strong(&names->offsets[id], &offset, appended))
                return id;
        }
        uint16_t found_length;
        const char *found = name_at(names, offset, &found_length);
        if (found && found_length == length && memcmp(found, bytes, length) == 0)
            return id;
    }
    return 0;
}

const char *mp_names_find(const struct mp_names *names, uint32_t id, uint16_t *length)
{
    return id < MP_NAME_IDS ? name_at(names, names->offsets[id], length) : NULL;
}
