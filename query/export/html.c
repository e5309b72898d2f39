#include "query/export/export.h"
#include "query/server/report.h"
#include "query/text/error.h"

void mp_export_html(const struct mp_export *export, GError **error)
{
    if (mp_scope_is_everything(export->scope))
        mp_report_write(export->scope->capture, export->out, error);
    else
        mp_fail(error, "html shows the whole capture, so it takes no filter; flamegraph does");
}
