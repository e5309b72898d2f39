/* What the start of a symbol tells without demangling it, which is too slow for a whole symbol table. */
#ifndef MP_SYMBOLS_MANGLING_H
#define MP_SYMBOLS_MANGLING_H

#include <stddef.h>

struct mp_symbol_start {
    enum {
        MP_START_UNMANGLED,
        MP_START_CXX_LIBRARY, /* in std or __gnu_cxx */
        MP_START_CXX_GLOBAL,  /* `name` is the function, which is in no namespace or class */
        MP_START_SCOPE,       /* `name` is the outermost C++ scope, or a crate in Rust's older scheme */
        MP_START_CXX_OTHER,   /* operators, thunks and the like */
        MP_START_RUST_CRATE,  /* `name` is the crate of the function, or of the type that it is a method of */
        MP_START_RUST_UNKNOWN, /* a method of a reference, tuple, or generic or built-in type */
    } kind;
    const char *name; /* inside the symbol */
    size_t length;
};

struct mp_symbol_start mp_symbol_start(const char *symbol);

/*
 * A part of a function's name, or of a glob for one, that its symbol holds letter for letter. It may be
 * empty. Free it with g_free.
 */
char *mp_symbol_hint(const char *name);

#endif
