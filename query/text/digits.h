/* Whole numbers as text. Exports and queries write millions, and printf would take much of their time. */
#ifndef MP_TEXT_DIGITS_H
#define MP_TEXT_DIGITS_H

#include <glib.h>
#include <stdint.h>
#include <string.h>

enum { MP_MOST_DIGITS = 20 };

/* As g_string_append_len, which GLib before 2.76 does not inline. */
static inline GString *mp_append_bytes(GString *out, const char *bytes, size_t length)
{
    if (G_UNLIKELY(out->allocated_len - out->len <= length))
        return g_string_append_len(out, bytes, (gssize)length);
    memcpy(out->str + out->len, bytes, length);
    out->str[out->len += length] = '\0';
    return out;
}

/* Pads with zeros to `min_digits`, which is from 1 to MP_MOST_DIGITS. */
static inline void mp_append_digits(GString *out, uint64_t value, int min_digits)
{
    char digits[MP_MOST_DIGITS];
    char *first = digits + sizeof digits;
    for (; value > 0 || min_digits > 0; value /= 10, min_digits--)
        *--first = (char)('0' + value % 10);
    mp_append_bytes(out, first, digits + sizeof digits - first);
}

static inline void mp_append_integer(GString *out, int64_t value)
{
    if (value < 0)
        g_string_append_c(out, '-');
    mp_append_digits(out, value < 0 ? -(uint64_t)value : (uint64_t)value, 1);
}

#endif
