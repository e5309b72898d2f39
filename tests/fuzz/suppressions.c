/* Any bytes as a LeakSanitizer suppression file, and as a typed size or time. */
#include "query/analysis/suppressions.h"
#include "query/text/units.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    g_autofree char *printable = mp_printable(text);
    g_assert(g_utf8_validate(printable, -1, NULL));
    int64_t value;
    g_assert(!mp_parse_bytes(printable, &value, NULL) || value >= 0);
    g_assert(!mp_parse_duration(printable, &value, NULL) || value >= 0);

    g_autoptr(GError) error = NULL;
    g_autoptr(mp_suppressions) suppressions = mp_suppressions_new();
    g_autoptr(GPtrArray) frames = g_ptr_array_new();
    struct mp_stack_frame frame = {.function = "Cache::grow(int)", .file = "cache.cpp", .module_path = ""};
    g_ptr_array_add(frames, &frame);
    if (mp_suppressions_add(suppressions, "input", (const char *)data, size, &error))
        mp_suppressions_match(suppressions, frames);
    return 0;
}
