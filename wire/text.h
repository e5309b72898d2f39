/* Building strings without the heap, stdio or the locale. */
#ifndef MP_WIRE_TEXT_H
#define MP_WIRE_TEXT_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Puts the NULL-terminated `parts` one after another, as far as they fit. */
static inline char *mp_join(char *buffer, size_t capacity, const char *const *parts)
{
    size_t used = 0;
    for (; *parts; parts++)
        for (const char *at = *parts; used < capacity - 1 && *at; at++)
            buffer[used++] = *at;
    buffer[used] = '\0';
    return buffer;
}

#define MP_JOIN(array, ...) mp_join(array, sizeof(array), (const char *const[]){__VA_ARGS__, NULL})

struct mp_digits {
    char text[21];
};

static inline const char *mp_decimal(struct mp_digits *digits, uint64_t value)
{
    char *at = digits->text + sizeof digits->text;
    *--at = '\0';
    do
        *--at = (char)('0' + value % 10);
    while (value /= 10);
    return at;
}

/* The value of an environment entry if it sets `name`, or NULL. */
static inline char *mp_entry_value(const char *entry, const char *name)
{
    size_t length = strlen(name);
    return strncmp(entry, name, length) == 0 && entry[length] == '=' ? (char *)entry + length + 1 : NULL;
}

#endif
