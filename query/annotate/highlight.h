#ifndef MP_ANNOTATE_HIGHLIGHT_H
#define MP_ANNOTATE_HIGHLIGHT_H

#include <jansson.h>
#include <stdbool.h>

/*
 * Splits a line of C, C++ or Rust, in valid UTF-8, into the `spans` of annotate.h and appends them to `spans`
 * unless that is NULL. `in_comment` carries over from one line to the next.
 */
void mp_highlight_line(const char *line, bool *in_comment, json_t *spans);

#endif
