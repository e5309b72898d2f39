/* Names of types as people write them, and the same from DWARF as from a symbol. */
#ifndef MP_SYMBOLS_TYPE_NAMES_H
#define MP_SYMBOLS_TYPE_NAMES_H

#include <stdbool.h>

/*
 * Leaves out default template arguments, inline and anonymous namespaces, and the modules of Rust's library.
 * Free it with g_free.
 */
char *mp_type_name_simplify(const char *name);

/* The first template argument, or NULL. Free it with g_free. */
char *mp_type_name_argument(const char *name);

/*
 * The simplified name of T, if `name` is that of the block which make_shared<T>, Arc<T> or Rc<T> allocates.
 * Otherwise NULL. Free it with g_free.
 */
char *mp_type_name_counted(const char *name);

/* Whether it is the simplified name of a standard container's node, or of a shared_ptr's counts. */
bool mp_type_name_is_allocated_singly(const char *name);

#endif
