/* The input is the name of a type. */
#include "core/symbols/type_names.h"

#include <glib.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *name = g_strndup((const char *)data, size);
    g_autofree char *simple = mp_type_name_simplify(name);
    g_free(mp_type_name_argument(name));
    g_free(mp_type_name_counted(simple));
    return 0;
}
