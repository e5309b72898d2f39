#include "query/text/units.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

struct unit {
    const char *name;
    double scale;
};

static const struct unit byte_units[] = {{"B", 1},        {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30},
                                         {"TiB", 0x1p40}, {"PiB", 0x1p50}, {NULL, 0}};
static const struct unit time_units[] = {{"ns", 1},     {"us", 1e3},   {"ms", 1e6}, {"s", 1e9},
                                         {"min", 6e10}, {"h", 3.6e12}, {NULL, 0}};

/* Three significant digits in the largest unit that fits; the smallest unit has no fractions. */
static struct mp_quantity in_units(int64_t value, const struct unit *units)
{
    const struct unit *unit = units;
    while (unit[1].name && fabs((double)value) >= unit[1].scale * 0.9995)
        unit++;
    double scaled = (double)value / unit->scale;
    int decimals = (fabs(scaled) < 99.95) + (fabs(scaled) < 9.995);
    struct mp_quantity result;
    g_snprintf(result.text, sizeof result.text, "%.*f %s", unit == units ? 0 : decimals, scaled, unit->name);
    return result;
}

struct mp_quantity mp_bytes(int64_t bytes)
{
    return in_units(bytes, byte_units);
}

struct mp_quantity mp_duration(int64_t ns)
{
    return in_units(ns, time_units);
}

struct mp_quantity mp_count(int64_t count)
{
    char digits[24];
    int length = g_snprintf(digits, sizeof digits, "%" PRId64, count);
    struct mp_quantity result;
    char *out = result.text;
    for (int i = 0; i < length; i++) {
        *out++ = digits[i];
        int left = length - 1 - i;
        if (left > 0 && left % 3 == 0 && digits[i] != '-')
            *out++ = ',';
    }
    *out = '\0';
    return result;
}

struct mp_quantity mp_percent(double share)
{
    struct mp_quantity result;
    g_snprintf(result.text, sizeof result.text, "%.1f%%", share * 100);
    return result;
}

const char *mp_plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

void mp_append_printable(GString *out, const char *text, gssize length)
{
    const char *end = text + (length < 0 ? strlen(text) : (size_t)length);
    while (text < end) {
        const char *plain = text;
        while (text < end && g_ascii_isprint(*text))
            text++;
        g_string_append_len(out, plain, text - plain);
        if (text == end)
            break;
        gunichar character = g_utf8_get_char_validated(text, end - text);
        if (g_unichar_validate(character) && g_unichar_isprint(character)) {
            g_string_append_unichar(out, character);
            text = g_utf8_next_char(text);
        } else if (*text == '\n' || *text == '\t') {
            g_string_append(out, *text++ == '\n' ? "\\n" : "\\t");
        } else {
            g_string_append_printf(out, "\\x%02x", (unsigned char)*text++);
        }
    }
}

char *mp_printable(const char *text)
{
    GString *out = g_string_new(NULL);
    mp_append_printable(out, text ? text : "", -1);
    return g_string_free(out, FALSE);
}
