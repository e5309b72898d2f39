/*
 * What the names make of a whole stack: the frames of its site, and its pool by the rules. The functions that
 * return a bool give false, and nothing else, while a name that they need is still missing.
 */
#ifndef MP_STACKS_SITE_STACKS_H
#define MP_STACKS_SITE_STACKS_H

#include "core/stacks/resolver.h"
#include "core/stacks/stack_tree.h"

/* Rows of `stacks`. */
struct mp_site_stack {
    uint32_t id;       /* shared by all that read the same, line for line */
    uint32_t exact_id; /* with these very addresses */
};

/* `depth` is the number of useful frames in a site. */
struct mp_site_stacks *mp_site_stacks_new(struct mp_store *store, const struct mp_stack_tree *tree,
                                          const struct mp_resolver *resolver, uint32_t depth);

/* Finds the stacks of `real` too, and numbers its own from MP_FIRST_PROVISIONAL_ID. */
struct mp_site_stacks *mp_site_stacks_new_provisional(const struct mp_site_stacks *real,
                                                      const struct mp_resolver *resolver);
void mp_site_stacks_free(struct mp_site_stacks *stacks);

/* The first useful frames. Writes their row if they are new. */
bool mp_site_stacks_find(struct mp_site_stacks *stacks, uint32_t stack, struct mp_site_stack *found);

/* The same for all the frames, wrappers too, as a CPU sample has them. */
bool mp_site_stacks_find_whole(struct mp_site_stacks *stacks, uint32_t stack, struct mp_site_stack *found);

/* The pool of the innermost frame that matches a rule, or NULL. */
bool mp_site_stacks_rule_pool(const struct mp_site_stacks *stacks, uint32_t stack, const char **pool);

#endif
