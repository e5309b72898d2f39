#include "query/export/pprof_writer.h"

#include <zlib.h>

#include "query/analysis/module_list.h"
#include "query/text/error.h"
#include "query/text/units.h"

enum { GZIP_WINDOW_BITS = MAX_WBITS + 16, GZIP_MEMORY_LEVEL = 8 };

struct mp_pprof {
    FILE *out;
    GError **error;
    z_stream gzip;
    GHashTable *strings, *functions; /* to their numbers in the profile */
    GArray *locations;               /* their numbers, by that of the innermost frame */
    uint64_t location_count;
    uint64_t mapping_base, last_mapping_id; /* a module's mapping is its id plus the base */
    GByteArray *packed;
};

static void deflate_bytes(struct mp_pprof *pprof, guint8 *bytes, size_t length, int flush)
{
    unsigned char piece[1 << 14];
    pprof->gzip.next_in = bytes;
    pprof->gzip.avail_in = length;
    do {
        pprof->gzip.next_out = piece;
        pprof->gzip.avail_out = sizeof piece;
        deflate(&pprof->gzip, flush);
        fwrite(piece, 1, sizeof piece - pprof->gzip.avail_out, pprof->out);
    } while (pprof->gzip.avail_out == 0);
}

void mp_pprof_write(struct mp_pprof *pprof, const Pprof__Profile *part)
{
    g_byte_array_set_size(pprof->packed, pprof__profile__get_packed_size(part));
    pprof__profile__pack(part, pprof->packed->data);
    deflate_bytes(pprof, pprof->packed->data, pprof->packed->len, Z_NO_FLUSH);
}

/* Writes a Profile that holds just one element of a repeated field. */
#define WRITE_ONE(pprof, field, element) \
    do { \
        __auto_type only = (element); \
        Pprof__Profile part = PPROF__PROFILE__INIT; \
        part.n_##field = 1; \
        part.field = &only; \
        mp_pprof_write(pprof, &part); \
    } while (0)

/* Numbers keys from 1. True if `key` is new. */
static bool number_key(GHashTable *numbers, const char *key, uint64_t *number)
{
    *number = GPOINTER_TO_SIZE(g_hash_table_lookup(numbers, key));
    if (*number > 0)
        return false;
    *number = g_hash_table_size(numbers) + 1;
    g_hash_table_insert(numbers, g_strdup(key), GSIZE_TO_POINTER(*number));
    return true;
}

int64_t mp_pprof_string(struct mp_pprof *pprof, const char *text)
{
    uint64_t number;
    if (number_key(pprof->strings, text, &number)) {
        g_autofree char *printable = mp_printable(text);
        WRITE_ONE(pprof, string_table, printable);
    }
    return number - 1;
}

Pprof__ValueType mp_pprof_value_type(struct mp_pprof *pprof, const char *name, const char *unit)
{
    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
    type.type = mp_pprof_string(pprof, name);
    type.unit = mp_pprof_string(pprof, unit);
    return type;
}

void mp_pprof_begin_capture(struct mp_pprof *pprof, sqlite3 *db)
{
    pprof->mapping_base = pprof->last_mapping_id;
    g_array_set_size(pprof->locations, 0);
    /* pprof takes the first for the program. */
    g_autoptr(GArray) modules = mp_module_list_read(db, pprof->error);
    for (guint i = 0; i < modules->len; i++) {
        const struct mp_listed_module *module = &g_array_index(modules, struct mp_listed_module, i);
        Pprof__Mapping mapping = PPROF__MAPPING__INIT;
        mapping.id = pprof->mapping_base + module->id;
        pprof->last_mapping_id = MAX(pprof->last_mapping_id, mapping.id);
        mapping.filename = mp_pprof_string(pprof, module->path);
        mapping.build_id = mp_pprof_string(pprof, module->build_id);
        /* To pprof, a mapping of the whole address space means that addresses are the file's own. */
        mapping.memory_limit = UINT64_MAX;
        mapping.has_functions = mapping.has_filenames = true;
        mapping.has_line_numbers = mapping.has_inline_frames = true;
        WRITE_ONE(pprof, mapping, &mapping);
    }
}

struct mp_pprof *mp_pprof_open(FILE *out, GError **error)
{
    struct mp_pprof *pprof = g_new0(struct mp_pprof, 1);
    pprof->out = out;
    pprof->error = error;
    if (deflateInit2(&pprof->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        mp_fail(error, "cannot start compressing");
    pprof->strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    pprof->functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    pprof->locations = g_array_new(FALSE, TRUE, sizeof(uint64_t));
    pprof->packed = g_byte_array_new();
    mp_pprof_string(pprof, "");
    return pprof;
}

void mp_pprof_close(struct mp_pprof *pprof)
{
    /* A stream without its end cannot be taken for a whole profile. */
    if (!*pprof->error)
        deflate_bytes(pprof, NULL, 0, Z_FINISH);
    deflateEnd(&pprof->gzip);
    g_hash_table_unref(pprof->strings);
    g_hash_table_unref(pprof->functions);
    g_array_unref(pprof->locations);
    g_byte_array_unref(pprof->packed);
    g_free(pprof);
}

static uint64_t function_id(struct mp_pprof *pprof, const struct mp_stack_frame *frame)
{
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.name = function.system_name = mp_pprof_string(pprof, frame->function);
    function.filename = mp_pprof_string(pprof, frame->file);
    g_autofree char *key =
        g_strdup_printf("%" G_GINT64_FORMAT " %" G_GINT64_FORMAT, function.name, function.filename);
    if (number_key(pprof->functions, key, &function.id))
        WRITE_ONE(pprof, function, &function);
    return function.id;
}

/* The `count` frames of one address: inlined calls, then the function that holds them. */
static uint64_t location_id(struct mp_pprof *pprof, const struct mp_stack *stack, size_t count)
{
    uint64_t *id = &MP_SLOT(pprof->locations, uint64_t, stack->frame->number);
    if (*id > 0)
        return *id;
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = *id = ++pprof->location_count;
    location.mapping_id = stack->frame->module_id ? pprof->mapping_base + stack->frame->module_id : 0;
    location.address = stack->frame->address;
    g_autofree Pprof__Line *lines = g_new(Pprof__Line, count);
    g_autofree Pprof__Line **pointers = g_new(Pprof__Line *, count);
    for (size_t i = 0; i < count; i++, stack = stack->callers) {
        pointers[i] = &lines[i];
        pprof__line__init(&lines[i]);
        lines[i].function_id = function_id(pprof, stack->frame);
        lines[i].line = stack->frame->line;
    }
    location.n_line = count;
    location.line = pointers;
    WRITE_ONE(pprof, location, &location);
    return location.id;
}

static Pprof__Label make_label(struct mp_pprof *pprof, const char *key, const char *text)
{
    Pprof__Label label = PPROF__LABEL__INIT;
    label.key = mp_pprof_string(pprof, key);
    label.str = mp_pprof_string(pprof, text);
    return label;
}

void mp_pprof_write_sample(struct mp_pprof *pprof, const struct mp_stack *stack, const char *pool,
                           bool tracked, int64_t *values, size_t value_count)
{
    g_autofree uint64_t *location_ids = g_new(uint64_t, stack->length);
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.location_id = location_ids;
    while (stack) {
        const struct mp_stack *first = stack;
        size_t count = 1;
        for (; stack->frame->inlined && stack->callers; count++)
            stack = stack->callers;
        location_ids[sample.n_location_id++] = location_id(pprof, first, count);
        stack = mp_stack_next(stack);
    }
    sample.n_value = value_count;
    sample.value = values;

    Pprof__Label labels[2], *pointers[] = {&labels[0], &labels[1]};
    sample.label = pointers;
    if (pool)
        labels[sample.n_label++] = make_label(pprof, "pool", pool);
    if (tracked)
        labels[sample.n_label++] = make_label(pprof, "tracked", "yes");
    WRITE_ONE(pprof, sample, &sample);
}
