/* The manual page and shell completion, made from the table of commands so that they cannot drift from it. */
#ifndef MP_CLI_DESCRIBE_H
#define MP_CLI_DESCRIBE_H

#include <glib.h>

void mp_describe_for_man(GString *out);
void mp_describe_for_bash(GString *out);
void mp_describe_for_zsh(GString *out);

#endif
