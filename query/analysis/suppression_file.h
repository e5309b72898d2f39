/* Reads suppression files: LeakSanitizer's lines of leak:PATTERN, and valgrind's entries in braces. */
#ifndef MP_ANALYSIS_SUPPRESSION_FILE_H
#define MP_ANALYSIS_SUPPRESSION_FILE_H

#include <glib.h>
#include <stdbool.h>

enum mp_frame_pattern_type {
    MP_PATTERN_FUNCTION,
    MP_PATTERN_OBJECT,
    MP_PATTERN_SOURCE,
    MP_PATTERN_ANY_FRAMES
};

/* A line of a valgrind entry. */
struct mp_frame_pattern {
    enum mp_frame_pattern_type type;
    char *glob;
    int line; /* of a source file; 0 for any */
};

/* One of `glob` and `frames` is set. */
struct mp_suppression {
    char *glob;     /* LeakSanitizer's, for a whole name */
    GArray *frames; /* valgrind's struct mp_frame_pattern, innermost first */
    unsigned kinds; /* valgrind's: bits (1 << kind) for lost and indirect */
};

/* An array of struct mp_suppression that frees them. */
GArray *mp_suppression_array_new(void);

/*
 * Appends what a file's text has. Entries for other errors than leaks, or for no kind that counts as lost,
 * are left out. Errors begin with `path` and the line. With no `error`, it goes on after a line that it
 * cannot read.
 */
bool mp_suppression_file_parse(const char *path, const char *text, size_t length, GArray *suppressions,
                               GError **error);

#endif
