/* The input is a .gopclntab section. */
#include "core/symbols/go_table.h"

#include <glib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (uint64_t address = 0; address < 0x100; address += 0x11) {
        struct mp_go_location location;
        if (mp_go_table_find(data, size, mp_go_table_text_start(data, size), address, &location))
            g_assert(strlen(location.function) < size && (!location.file || strlen(location.file) < size));
    }
    return 0;
}
