#include "core/units/parse.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct unit {
    const char *name;
    double scale;
};

static bool refuse(const char *text, const char *wanted, GError **error)
{
    g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "'%s' is not %s", text, wanted);
    return false;
}

/* Any beginning of a unit's name stands for the first unit that has it. */
static bool parse_in_units(const char *text, const struct unit *units, int64_t *value)
{
    g_autofree char *copy = g_strstrip(g_strdup(text));
    size_t digits = strspn(copy, "0123456789.");
    const char *suffix = copy + digits + strspn(copy + digits, " ");
    const struct unit *unit = units;
    while (unit->name && g_ascii_strncasecmp(unit->name, suffix, strlen(suffix)) != 0)
        unit++;
    copy[digits] = '\0';
    char *end;
    long double scaled = roundl(strtold(copy, &end) * unit->scale);
    if (!unit->name || end == copy || *end || scaled >= 0x1p63L)
        return false;
    *value = (int64_t)scaled;
    return true;
}

bool mp_parse_bytes(const char *text, int64_t *bytes, GError **error)
{
    static const struct unit units[] = {{"bytes", 1},   {"kib", 0x1p10}, {"kb", 0x1p10}, {"mib", 0x1p20},
                                        {"mb", 0x1p20}, {"gib", 0x1p30}, {"gb", 0x1p30}, {"tib", 0x1p40},
                                        {"tb", 0x1p40}, {NULL, 0}};
    return parse_in_units(text, units, bytes) ||
           refuse(text, "a size: write it like 4096, 64K or 1.5M", error);
}

bool mp_parse_duration(const char *text, int64_t *ns, GError **error)
{
    static const struct unit units[] = {
        {"seconds", 1e9}, {"minutes", 6e10}, {"hours", 3.6e12}, {"ms", 1e6},         {"us", 1e3},
        {"µs", 1e3},      {"ns", 1},         {"days", 8.64e13}, {"weeks", 6.048e14}, {NULL, 0}};
    return parse_in_units(text, units, ns) || refuse(text, "a time: write it like 2.5s, 300ms or 10m", error);
}
