/* LeakSanitizer suppression files: lines of leak:PATTERN. */
#ifndef MP_ANALYSIS_SUPPRESSIONS_H
#define MP_ANALYSIS_SUPPRESSIONS_H

#include "query/analysis/stacks.h"

typedef struct mp_suppressions mp_suppressions;

mp_suppressions *mp_suppressions_new(void);
void mp_suppressions_free(mp_suppressions *suppressions);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_suppressions, mp_suppressions_free)

/* Adds the patterns in a file's text. Errors begin with `path` and the line. */
bool mp_suppressions_add(mp_suppressions *suppressions, const char *path, const char *text, size_t length,
                         GError **error);

/* Whether a pattern matches the function, source file or module of any of these mp_stacks_frames. */
bool mp_suppressions_match(mp_suppressions *suppressions, const GPtrArray *frames);

/* How many patterns have matched nothing yet. */
int64_t mp_suppressions_unused(const mp_suppressions *suppressions);

#endif
