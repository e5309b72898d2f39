/*
 * Puts names in the place of addresses in the paths of snapshots: "app+0x40c0" becomes "g_server.cache".
 * Which holder has which blocks was settled as the snapshot was taken, and stays.
 */
#ifndef MP_SYMBOLIZE_HOLDER_NAMES_H
#define MP_SYMBOLIZE_HOLDER_NAMES_H

#include "core/store/store.h"
#include "core/symbolize/new_names.h"

/* `modules` are the struct mp_module_outcome that are open already. Errors are left in `capture`. */
struct mp_holder_names *mp_holder_names_find(struct mp_statements *capture, const GPtrArray *modules,
                                             const struct mp_symbol_search *search);
void mp_holder_names_free(struct mp_holder_names *names);

/* What changes in each stored graph goes to `store`. */
void mp_holder_names_write_graphs(const struct mp_holder_names *names, struct mp_statements *capture,
                                  struct mp_store *store);

/* Renames holders and expanded roots, once sites have their new names. That store is attached as `named`. */
void mp_holder_names_update(struct mp_holder_names *names, struct mp_statements *capture);

#endif
