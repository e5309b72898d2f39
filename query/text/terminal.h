/* Lines for people. Colour appears only on a terminal, and never with NO_COLOR set. */
#ifndef MP_TEXT_TERMINAL_H
#define MP_TEXT_TERMINAL_H

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

enum mp_style {
    MP_STYLE_PLAIN,
    MP_STYLE_HEADING,
    MP_STYLE_FAINT,
    MP_STYLE_BAD,
    MP_STYLE_GOOD,
    MP_STYLE_ACCENT
};

bool mp_is_terminal(FILE *out);
bool mp_has_color(FILE *out);

/* The terminal columns that printable UTF-8 takes. */
size_t mp_text_width(const char *text);

/* Writes text that is already printable, and a newline. */
void mp_write_line(FILE *out, enum mp_style style, const char *text);

/* Prints one line on standard output. Control characters in the result are escaped. */
void mp_say(enum mp_style style, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Prints "memprof: " and one such line on standard error. */
void mp_notice(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* For a command with one thread and one answer to give; a server never calls it. */
void mp_progress_enable(void);

/*
 * Shows that work goes on, if that is enabled, standard error is a terminal and the work has taken a while.
 * `share` is from 0 to 1, or negative if unknown. Cheap to call often. The next line printed replaces it.
 */
void mp_progress(const char *activity, double share);
bool mp_progress_is_due(void);
void mp_progress_clear(void);

#endif
