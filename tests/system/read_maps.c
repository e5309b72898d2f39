/*
 * usage: read_maps MAPPINGS. Makes that many, and looks each up by reading no further than it. Prints how
 * many came out right, and how many mappings were read to find the lowest.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/collector/system/maps.h"

static bool is_found(uintptr_t start, size_t size_bytes, guint *read_count)
{
    g_autoptr(GArray) maps = mp_maps_read_up_to(getpid(), start);
    const struct mp_mapping *mapping = mp_maps_find(maps, start);
    *read_count = maps->len;
    return mapping && mapping->start == start && mapping->end == start + size_bytes && mapping->readable &&
           g_str_equal(mapping->path, "/memfd:a name that makes the line long");
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    size_t count = strtoul(argv[1], NULL, 10), page_bytes = (size_t)getpagesize();
    int fd = memfd_create("a name that makes the line long", MFD_CLOEXEC);
    char *pages = mmap(NULL, count * page_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < count; i++)
        if (mmap(pages + i * page_bytes, page_bytes, PROT_READ, MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED)
            return 1;
    size_t right_count = 0;
    guint read_count = 0;
    for (size_t i = count; i-- > 0;)
        right_count += is_found((uintptr_t)pages + i * page_bytes, page_bytes, &read_count);
    printf("%zu %u\n", right_count, read_count);
    return 0;
}
