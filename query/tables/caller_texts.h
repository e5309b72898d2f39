/*
 * Whole stacks as text, as the view `callers` has them. That view walks the tree of stacks anew for each one,
 * which takes a hundred times as long. This reads each node and each address once.
 */
#ifndef MP_TABLES_CALLER_TEXTS_H
#define MP_TABLES_CALLER_TEXTS_H

#include "core/store/statements.h"

struct mp_caller_texts;

/* For one version of the file. Errors are left in `statements`. */
struct mp_caller_texts *mp_caller_texts_new(struct mp_statements *statements);
void mp_caller_texts_free(struct mp_caller_texts *texts);

/* Valid until the next call. Empty if the capture lacks that stack. */
const GString *mp_caller_text(struct mp_caller_texts *texts, uint32_t callers_id);

#endif
