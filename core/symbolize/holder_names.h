/*
 * Puts names in the place of addresses in the paths of snapshots: "app+0x40c0" becomes "g_server.cache".
 * Which holder has which blocks was settled as the snapshot was taken, and stays.
 */
#ifndef MP_SYMBOLIZE_HOLDER_NAMES_H
#define MP_SYMBOLIZE_HOLDER_NAMES_H

#include "core/store/store.h"
#include "core/symbolize/new_names.h"

/* `modules` are struct mp_module_outcome. Each stored graph's new names go to `store`. */
void mp_holder_names_write_graphs(struct mp_statements *capture, const GPtrArray *modules,
                                  struct mp_store *store);

/* Renames holders and expanded roots, and takes those graphs from the attached `named`.
 * The capture's sites must have their new names. */
void mp_holder_names_update(struct mp_statements *capture, const GPtrArray *modules);

#endif
