#include "preload/session/linked_code.h"

#include <stddef.h>

enum { MAX_MAPPERS = 256 };

__thread uint8_t mp_linked_state;

/* Only the holder of the loader's lock writes. */
static struct {
    _Atomic uint64_t start, end;
} mappers[MAX_MAPPERS];
static _Atomic size_t mapper_count;

void mp_linked_code_add_mapper(struct mp_span function)
{
    size_t index = 0;
    while (index < mapper_count && mappers[index].end && mappers[index].start != function.start)
        index++;
    if (index == MAX_MAPPERS)
        return;
    mappers[index].start = function.start;
    mappers[index].end = function.end;
    mapper_count += index == mapper_count;
}

void mp_linked_code_drop_mappers(bool (*is_gone)(uint64_t address))
{
    for (size_t i = 0; i < mapper_count; i++)
        if (mappers[i].end && is_gone(mappers[i].start))
            mappers[i].end = 0;
}

bool mp_linked_code_is_mapper(const void *address)
{
    for (size_t i = 0; i < mapper_count; i++)
        if ((uintptr_t)address > mappers[i].start && (uintptr_t)address <= mappers[i].end)
            return true;
    return false;
}
