#include "query/cli/missing_symbols.h"

#include "query/analysis/module_list.h"
#include "query/text/terminal.h"

enum { LISTED_MODULES = 4 };

static GPtrArray *modules; /* as they are printed, in the order of the rows */
static char *capture_path;
static bool has_build_ids;

void mp_missing_symbols_note(const mp_scope *scope, const struct mp_stack_frame *frame, GError **error)
{
    /* Nobody looks for a fault in the C or C++ runtime. */
    if (frame->named || frame->is_start_up || frame->is_standard || !frame->module_id)
        return;
    if (!modules) {
        modules = g_ptr_array_new_with_free_func(g_free);
        capture_path = g_strdup(mp_capture_path(scope->capture));
    }
    g_autofree char *name = g_path_get_basename(frame->module_path);
    g_autofree char *build_id = mp_module_list_build_id(scope->db, frame->module_id, error);
    has_build_ids |= build_id != NULL;
    g_autofree char *module = build_id ? g_strdup_printf("%s (build id %s)", name, build_id)
                                       : g_strdup_printf("%s (no build id)", name);
    if (!g_ptr_array_find_with_equal_func(modules, module, g_str_equal, NULL))
        g_ptr_array_add(modules, g_steal_pointer(&module));
}

void mp_missing_symbols_print(void)
{
    if (!modules)
        return;
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < MIN(modules->len, LISTED_MODULES); i++)
        g_string_append_printf(list, "%s%s", i > 0 ? ", " : "", (const char *)modules->pdata[i]);
    if (modules->len > LISTED_MODULES)
        g_string_append_printf(list, " and %u more", modules->len - LISTED_MODULES);
    if (!has_build_ids)
        mp_notice("symbols are missing for %s; record an unstripped build, or one that names its debug file "
                  "by --build-id or .gnu_debuglink",
                  list->str);
    else
        mp_notice("symbols are missing for %s; with the debug files, run `memprof symbolize %s --debug-dir "
                  "DIR`, or "
                  "fetch them with --debuginfod",
                  list->str, capture_path);
    has_build_ids = false;
    g_clear_pointer(&modules, g_ptr_array_unref);
    g_clear_pointer(&capture_path, g_free);
}
