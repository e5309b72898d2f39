/* What an annotation is made from. */
#ifndef MP_ANNOTATE_ANNOTATION_H
#define MP_ANNOTATE_ANNOTATION_H

#include "query/annotate/costs.h"
#include "query/annotate/disassembly.h"
#include "query/text/json_text.h"

struct mp_annotation {
    sqlite3 *db;
    const struct mp_annotate_request *request;
    const mp_subject *subject;
    const mp_costs *costs;
    const mp_disassembly *code;
    json_t *result;
};

/* Takes over `text`. */
static inline void mp_annotation_notice(const struct mp_annotation *annotation, char *text)
{
    json_array_append_new(json_object_get(annotation->result, "notices"), mp_json_text(text));
    g_free(text);
}

/* Adds `files` and `source` to the result. */
bool mp_source_view_add(const struct mp_annotation *annotation, GError **error);

#endif
