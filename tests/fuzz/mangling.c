/* The input is a symbol. */
#include "core/symbols/mangling.h"

#include <glib.h>
#include <stdint.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *symbol = g_strndup((const char *)data, size);
    struct mp_symbol_start start = mp_symbol_start(symbol);
    g_assert(!start.name || start.length <= strlen(start.name));
    return 0;
}
