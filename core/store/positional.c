#include <stdarg.h>
#include <string.h>

#include "core/store/store.h"

void mp_store_row(struct mp_store *store, const char *sql, const char *types, ...)
{
    static GHashTable *known;
    if (!known)
        known = g_hash_table_new(NULL, NULL);
    struct mp_record_type *type = g_hash_table_lookup(known, sql);
    size_t count = strlen(types), words = 0;
    if (!type) {
        struct mp_field *fields = g_new0(struct mp_field, count + 1);
        for (size_t i = 0; i < count; i++)
            fields[i].type = strchr("iznftb", types[i]) - "iznftb";
        type = g_new(struct mp_record_type, 1);
        *type = (struct mp_record_type){NULL, sql, fields, count, 8 * (count + !!strchr(types, 'b'))};
        g_hash_table_insert(known, (char *)sql, type);
    }
    union {
        int64_t integer;
        double real;
    } values[40];
    va_list arguments;
    va_start(arguments, types);
    for (size_t i = 0; i < count; i++) {
        if (types[i] == 'f')
            values[words++].real = va_arg(arguments, double);
        else
            values[words++].integer = va_arg(arguments, int64_t);
        if (types[i] == 'b')
            values[words++].integer = va_arg(arguments, int64_t);
    }
    va_end(arguments);
    mp_store_record(store, type, values);
}
