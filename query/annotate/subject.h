/* Works out which function a request means, and where its code is. */
#ifndef MP_ANNOTATE_SUBJECT_H
#define MP_ANNOTATE_SUBJECT_H

#include "query/annotate/annotate.h"
#include "query/annotate/files.h"

typedef struct mp_subject {
    char *name;
    mp_binary *binary;
    bool unnamed;                /* stripped: it is the one in `bodies`, whatever its frames are called */
    GArray *bodies;              /* struct mp_function by address: its copies, and what it is inlined into */
    GHashTable *frame_addresses; /* of its frames in the capture, by location id */
    /* Static functions can share a name. Each is known by its home: the file that defines it. */
    GPtrArray *homes;    /* of all that have this name in the module; the strings are interned */
    const char *home;    /* of the one that is meant; NULL for all */
    char *other_modules; /* the paths of those that have a function of this name too, or NULL */
} mp_subject;

mp_subject *mp_subject_find(sqlite3 *db, const struct mp_annotate_request *request, GError **error);
void mp_subject_free(mp_subject *subject);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_subject, mp_subject_free)

#endif
