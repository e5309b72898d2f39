/*
 * One function's source and assembly, with what each line and instruction costs, as JSON. The terminal and
 * the viewer show the same data. Keys marked ? are left out when they do not apply.
 *
 *   function, module (path), module_id, architecture? ("x86-64" or "aarch64")
 *   notices: [text]          to be shown: a changed binary, newer source, estimates
 *   cpu_samples?             all samples in the time range; absent if the CPU was not sampled
 *   cost: COST
 *   namesakes?: [path]       the files that define a function of this name, if the module has several
 *   home?                    the one of those that is meant
 *   has_code                 whether there are instructions to show
 *   files: [{path, cost?}]   what `file` in the request may name
 *   source?: {path, origin? ("disk" or "embedded"), stale,
 *             lines: [{line, has_code, text?, spans?: [[kind, text]], cost?}]}
 *       Line numbers rise, with gaps. The spans make up the text, and their kinds are plain, keyword, type,
 *       number, string, comment and directive.
 *   instructions: [{address, offset, bytes, mnemonic, operands, decoded, reads: [register],
 *                   writes: [register], label?, file?, line?, inlined?, jump?: {to, lane},
 *                   target?: {address, function, linked}, relative_operands?,
 *                   latency?, throughput?, uops?, cost?}]
 *       offset: from the start of its symbol. label: that symbol, where the listing enters it or resumes
 *       after a gap. inlined: the innermost function, if it is another one. jump.to: an index into
 *       `instructions`; lanes count from 0, nearest the code, and jumps to one place share one. A linked
 *       target can be annotated by module_id and address, any other by its name. relative_operands:
 *       with the offset of a jump's target, and without the address of a named one.
 *   lanes                    how many jump lanes there are
 *   selection?: {index, sources: [{register, index}], users: [{register, index}]}
 *
 * COST is {own: AMOUNTS, total: AMOUNTS}, where total includes callees. AMOUNTS is
 *   {alloc_bytes, alloc_count, live_bytes, leaked_bytes?, samples?, cpu_share?, ipc?, branch_miss_rate?,
 *    cache_miss_rate?, weight?}
 * leaked_bytes is absent when no leak scan ran. Only `own` has ipc and the rates. Shares and rates are from 0
 * to 1.
 */
#ifndef MP_ANNOTATE_ANNOTATE_H
#define MP_ANNOTATE_ANNOTATE_H

#include <jansson.h>

#include "query/analysis/scope.h"

/* Zero is the default for all but `scope`. All but path_maps is safe to take from a browser. */
struct mp_annotate_request {
    const char *function; /* a name, with or without scope and parameters; a glob; or a zone's name */
    int64_t module_id;    /* narrows the search for `function` */
    uint64_t address;     /* with module_id, in place of `function`: the symbol that holds this address */

    const char *defined_in; /* of several functions with that name, the one with code in this file */
    int line;               /* and that has this line of it */

    const char *file;       /* one of `files`, or the end of its path; it also stands in for `defined_in` */
    const mp_scope *scope;  /* which blocks and samples count */
    const GArray *weights;  /* from mp_caller_totals, or NULL: their values are one more amount, `weight` */
    bool inlined_own_lines; /* charge inlined code to its own lines, not to its call site */

    bool assembly; /* without it, `instructions` is empty */
    bool att_syntax;
    const char *microarchitecture; /* for llvm-mca: "native", "skylake", "znver3"... */
    uint64_t selected_address;     /* of the instruction that `selection` describes */

    /* OLD=NEW folder pairs, ending with NULL. The user vouches for the source under each NEW. */
    const char *const *path_maps;
};

/* Free the result with json_decref. `error` may not be NULL; for an ambiguous name it lists candidates. */
json_t *mp_annotate(const struct mp_annotate_request *request, GError **error);

struct mp_listing_style {
    bool source; /* with instructions too, each run of them follows its line */
    bool side_by_side;
    bool bytes;
    bool relative_addresses;
    bool color;
};

/* An annotation as text for a terminal or a file. Free it with g_free. */
char *mp_annotation_text(const json_t *annotation, const struct mp_listing_style *style);

#endif
