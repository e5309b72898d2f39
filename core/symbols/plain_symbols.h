/* The source names behind Fortran's and Ada's symbols, which look like those of C. Free them with g_free. */
#ifndef MP_SYMBOLS_PLAIN_SYMBOLS_H
#define MP_SYMBOLS_PLAIN_SYMBOLS_H

#include <stdbool.h>

/* mesh::refine for __mesh_MOD_refine. NULL unless it is the symbol of a module's procedure. */
char *mp_fortran_module_name(const char *symbol);

/* solve for solve_. NULL unless it could be the symbol of a procedure outside any module. */
char *mp_fortran_external_name(const char *symbol);

/* store.fill for store__fill__2. NULL unless it could be a symbol of GNAT's. */
char *mp_ada_name(const char *symbol);

/* Whether it can only be GNAT's: a main program, or part of Ada's own library. */
bool mp_is_surely_ada(const char *symbol);

#endif
