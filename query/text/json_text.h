#ifndef MP_TEXT_JSON_TEXT_H
#define MP_TEXT_JSON_TEXT_H

#include <glib.h>
#include <jansson.h>

/* Text from a capture or a file may be any bytes. NULL for NULL. */
static inline json_t *mp_json_text(const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return json_string(valid);
}

#endif
