/* The input is a symbol. */
#include "core/symbols/mangling.h"

#include <glib.h>
#include <stdint.h>
#include <string.h>

#include "core/symbols/plain_symbols.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *symbol = g_strndup((const char *)data, size);
    struct mp_symbol_start start = mp_symbol_start(symbol);
    g_assert(!start.name || start.length <= strlen(start.name));
    g_free(mp_ada_name(symbol));
    g_free(mp_fortran_module_name(symbol));
    g_free(mp_fortran_external_name(symbol));
    return 0;
}
