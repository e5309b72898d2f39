/* Names of functions and types in DWARF, written as the demangler would write them. */
#ifndef MP_SYMBOLS_DIE_NAMES_H
#define MP_SYMBOLS_DIE_NAMES_H

#include <elfutils/libdw.h>

#include "core/symbols/names.h"

/* The languages whose names need more than demangling. */
enum mp_language { MP_LANGUAGE_OTHER, MP_LANGUAGE_CXX, MP_LANGUAGE_FORTRAN, MP_LANGUAGE_ADA, MP_LANGUAGE_GO };

enum mp_language mp_language_of(Dwarf_Die *unit);

struct mp_die_names;

struct mp_die_names *mp_die_names_new(void);
void mp_die_names_free(struct mp_die_names *names);

/*
 * The name of a subprogram or an inlined call, if it has one; it lives as long as `names`. gcc gives no
 * symbol for C++ functions with internal linkage, so those are put together from scopes and
 * parameter types.
 */
struct mp_function_name mp_die_names_function(struct mp_die_names *names, Dwarf_Die *die,
                                              enum mp_language language);

/* With its scopes, and through typedefs unless it has no other name. Free it with g_free. */
char *mp_die_names_type(struct mp_die_names *names, Dwarf_Die *type);

#endif
