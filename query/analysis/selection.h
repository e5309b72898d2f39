/*
 * For mp_scope_new: each of these narrows a scope to the union of a list of names. They are called in this
 * order.
 */
#ifndef MP_ANALYSIS_SELECTION_H
#define MP_ANALYSIS_SELECTION_H

#include "query/analysis/scope.h"

void mp_select_pools(mp_scope *scope, const char *const *names, GError **error);
void mp_select_processes(mp_scope *scope, const char *const *names, GError **error);
void mp_select_threads(mp_scope *scope, const char *const *names, GError **error);
void mp_select_zones(mp_scope *scope, const char *const *names, GError **error);
void mp_select_holders(mp_scope *scope, const char *const *names, GError **error);
void mp_select_types(mp_scope *scope, const char *const *names, GError **error);
void mp_select_functions(mp_scope *scope, const char *const *names, bool prefers_whole_names, GError **error);

#endif
