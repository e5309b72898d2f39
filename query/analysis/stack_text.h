/* Call stacks as lines for people. */
#ifndef MP_ANALYSIS_STACK_TEXT_H
#define MP_ANALYSIS_STACK_TEXT_H

#include "query/analysis/caller_paths.h"

enum mp_stack_style { MP_STACK_SHORT, MP_STACK_FULL, MP_STACK_ONE_LINE };

/* Appends a function's name, without the depths of its templates and parameters if it is long. */
void mp_append_function(GString *out, const char *function, enum mp_stack_style style);

/* The same for a frame, with its line or module. */
void mp_append_frame(GString *out, const struct mp_stack_frame *frame, enum mp_stack_style style);

/* A frame with its line or module, or a run of them: `glClear (12 frames in swrast_dri.so, libGL.so.1)`. */
void mp_append_step(GString *out, const struct mp_stack_step *step);

enum mp_callers_shown {
    MP_CALLERS_IF_NEEDED, /* only to reach the user's code from a site that lies in libraries */
    MP_CALLERS_ALWAYS,
};

struct mp_stack_layout {
    enum mp_stack_style style;
    enum mp_callers_shown callers;
    bool has_shares; /* the paths were weighed by what the row shows */
};

/* The lines of a site and of the paths to it, as GStrings; at least one. `site` is from mp_stacks_frames. */
GPtrArray *mp_stack_lines(const GPtrArray *site, const mp_caller_paths *paths, struct mp_stack_layout layout);

/* The paths on one line, for CSV and JSON: `60.0% a <- main; 40.0% b <- main`. NULL if there are none. */
char *mp_caller_paths_text(const mp_caller_paths *paths);

#endif
