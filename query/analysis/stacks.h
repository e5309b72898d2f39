/*
 * Call stacks, read on demand and kept. A site has a few stack frames, under a stack_id. A whole stack, under
 * a callers_id, has every frame that was walked: wrappers, the site's frames, and their callers.
 */
#ifndef MP_ANALYSIS_STACKS_H
#define MP_ANALYSIS_STACKS_H

#include "core/store/site_start.h"
#include "query/analysis/sql.h"

/* Strings are never NULL, and equal ones have one address. */
struct mp_stack_frame {
    int64_t location_id; /* 0 in the stand-ins below */
    int64_t module_id;
    uint64_t address;
    const char *function, *file, *module_path;
    const char *symbol; /* the linker's name; `function` if they are the same or it is not known */
    /* These count from 0 among the frames and the function names met so far, to index arrays. */
    uint32_t number, function_number;
    int line; /* 0 if unknown */
    enum mp_wrapper_kind wrapper;
    bool inlined, named;
    bool in_library;   /* a shared one */
    bool is_installed; /* its module lies in a folder of the system's */
    bool is_standard;  /* of the standard library of C++ or Rust, wherever it was compiled into */
    bool is_start_up;  /* it can be one of the callers of main or of a thread's function */
};

/*
 * A whole stack, as a list from the innermost frame outwards. Stacks share their outer parts. One whose
 * callers were not recorded is "cut", and ends in a stand-in frame that says so. One without frames is just a
 * stand-in.
 */
struct mp_stack {
    const struct mp_stack_frame *frame;
    const struct mp_stack *callers; /* NULL at the outermost frame */
    uint32_t number;                /* from 0, to index arrays; higher than that of `callers` */
    uint16_t length;
    bool is_cut;
    bool is_start_up; /* all its frames only lead to main, or to a thread's function */
};

/* The callers that are worth showing, or NULL. */
static inline const struct mp_stack *mp_stack_next(const struct mp_stack *stack)
{
    return stack->callers && !stack->callers->is_start_up ? stack->callers : NULL;
}

typedef struct mp_stacks mp_stacks;

/*
 * A scope has one already. All that are open on a connection at one time are the same one, so that stacks are
 * read once. What the functions below return lasts until the last is freed.
 */
mp_stacks *mp_stacks_open(sqlite3 *db, GError **error);
void mp_stacks_free(mp_stacks *stacks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_stacks, mp_stacks_free)

/* A site's struct mp_stack_frame, innermost first; none after an error. The next call reuses the array. */
const GPtrArray *mp_stacks_frames(mp_stacks *stacks, int64_t stack_id, GError **error);

/*
 * With the wrappers; never NULL. If callers_id is 0, as in format 2, it is made of the site's frames. A
 * negative callers_id names the stack_id that the site had before it was regrouped.
 */
const struct mp_stack *mp_stacks_whole(mp_stacks *stacks, int64_t callers_id, int64_t stack_id,
                                       GError **error);

/* From the frame at which its site begins. */
const struct mp_stack *mp_stack_after_wrappers(const struct mp_stack *stack);

/* As trees and exports show it: after the wrappers, and no deeper than mp_stacks_limit_depth allows. */
const struct mp_stack *mp_stacks_shown(mp_stacks *stacks, int64_t callers_id, int64_t stack_id,
                                       GError **error);

/* `depth` frames, not counting inlined ones; 0 for all. */
void mp_stacks_limit_depth(mp_stacks *stacks, int depth);

struct mp_account_stack {
    int64_t callers_id;
    const char *entry_point; /* the symbol that the program called, such as _Znwm; "" if it is not known */
};

struct mp_account_stack mp_stacks_of_account(mp_stacks *stacks, int64_t account_id, GError **error);

/* The element of an array made with g_array_new(FALSE, TRUE, ...), which grows to have it. */
#define MP_SLOT(array, type, index) (*(type *)mp_array_slot(array, index, sizeof(type)))

static inline void *mp_array_slot(GArray *array, guint index, size_t element_bytes)
{
    if (G_UNLIKELY(index >= array->len))
        g_array_set_size(array, index + 1);
    return array->data + index * element_bytes;
}

#endif
