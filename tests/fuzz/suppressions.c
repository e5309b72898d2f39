/* Any bytes as a suppression file, and as a typed size or time. */
#include "query/analysis/suppressions.h"
#include "query/analysis/suppression_file.h"
#include "query/text/units.h"

#define FRAME(index, name, linker_name, path) \
    .location_id = (index) + 1, .number = (index), .function = (name), .symbol = (linker_name), \
    .module_path = (path), .named = true

static const struct mp_stack_frame frames[] = {
    {FRAME(0, "main", "main", "/bin/app"), .file = "main.cpp", .line = 7},
    {FRAME(1, "Cache::grow(int)", "_ZN5Cache4growEi", "/bin/app"), .file = "cache.cpp", .inlined = true},
    {FRAME(2, "strdup", "__strdup", "/lib/libc.so.6"), .file = ""},
};

static const struct mp_stack stacks[] = {{.frame = &frames[0]},
                                         {.frame = &frames[1], .callers = &stacks[0], .number = 1},
                                         {.frame = &frames[2], .callers = &stacks[1], .number = 2}};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    g_autofree char *printable = mp_printable(text);
    g_assert(g_utf8_validate(printable, -1, NULL));
    int64_t value;
    g_assert(!mp_parse_bytes(printable, &value, NULL) || value >= 0);
    g_assert(!mp_parse_duration(printable, &value, NULL) || value >= 0);

    g_autoptr(GError) error = NULL;
    GArray *parsed = mp_suppression_array_new();
    bool is_valid = mp_suppression_file_parse("input", (const char *)data, size, parsed, &error);
    g_assert(is_valid == !error);
    mp_suppression_file_parse("input", (const char *)data, size, parsed, NULL);
    g_autoptr(mp_suppressions) suppressions = mp_suppressions_new(parsed);
    mp_suppressions_match(suppressions, "realloc", &stacks[2], MP_LEAK_LOST);
    mp_suppressions_match(suppressions, "_Znwm", &stacks[1], MP_LEAK_UNKNOWN);
    g_assert(mp_suppressions_unused(suppressions) <= parsed->len);
    return 0;
}
