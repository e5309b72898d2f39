/* What `run` and `attach` say as they end. */
#ifndef MP_CLI_SUMMARY_LINE_H
#define MP_CLI_SUMMARY_LINE_H

#include <stdbool.h>

/* With `quiet`, only the capture's notices. Returns whether some processes are still being recorded. */
bool mp_summary_line_print(const char *path, bool quiet);

#endif
