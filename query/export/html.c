#include "query/export/export.h"
#include "query/server/report.h"
#include "query/text/error.h"

void mp_export_html(const struct mp_export *export, GError **error)
{
    mp_scope others = *export->scope;
    others.untracked = false;
    if (mp_scope_is_everything(&others))
        mp_report_write(export->scope->capture, export->scope->untracked, export->out, error);
    else
        mp_fail(error,
                "html shows the whole capture, so it takes no filter but --untracked; flamegraph does");
}
