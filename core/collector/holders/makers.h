/* What the stack of an account says of its blocks. */
#ifndef MP_HOLDERS_MAKERS_H
#define MP_HOLDERS_MAKERS_H

#include "core/collector/scan/accounts.h"
#include "core/symbols/types.h"

struct mp_maker {
    const char *function; /* where its site begins, as a plain name */

    /* The template argument of the library's allocating function. */
    const char *type_name;      /* NULL if there is no such function */
    const struct mp_type *type; /* NULL without DWARF */
    bool makes_arrays;
    bool pads;        /* more follows the elements, as in Rust's hash table */
    bool makes_links; /* the elements lead to the rest of a container, as a deque's table of pieces does */

    uint32_t call_id;  /* of the address that called the allocator, or a replaced operator new */
    bool is_plain_new; /* operator new, called for one object */
    bool is_resizing;  /* realloc, or operator new[] */
};

/* Texts go into `text`. */
struct mp_maker mp_maker_of(const struct mp_scan_accounts *accounts, const struct mp_scan_account *account,
                            struct mp_types *types, GStringChunk *text);

#endif
