#ifndef MP_SERVER_REPORT_H
#define MP_SERVER_REPORT_H

#include <stdio.h>

#include "query/tables/capture.h"

/*
 * Writes the viewer's overview and flame graph as one HTML file that needs no server. If there are
 * tracked blocks, its reader can leave them out; with `untracked` it never has them.
 */
void mp_report_write(struct mp_capture *capture, bool untracked, FILE *out, GError **error);

#endif
