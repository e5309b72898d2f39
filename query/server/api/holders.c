/* Snapshots: what holds their blocks, of which types those are, and the pointers that lead to them. */
#include <inttypes.h>

#include "query/analysis/folding.h"
#include "query/analysis/holder_tree.h"
#include "query/analysis/identities.h"
#include "query/analysis/root_paths.h"
#include "query/analysis/snapshot_blocks.h"
#include "query/analysis/take_snapshot.h"
#include "query/analysis/type_list.h"
#include "query/server/routes.h"
#include "query/server/sites.h"
#include "query/server/table.h"

enum { LISTED_TYPES = 200, LISTED_SITES = 15, LISTED_PATHS = 10, MOST_PATHS = 1000 };

static json_t *snapshot_json(const struct mp_snapshot_info *snapshot)
{
    json_t *row =
        json_pack("{s:o, s:o, s:o, s:o?, s:o?}", "name", mp_json_text(snapshot->name), "cause",
                  mp_json_text(snapshot->cause), "program", mp_json_text(snapshot->program), "skipped",
                  mp_json_text(snapshot->skipped), "unknown_reason", mp_json_text(snapshot->unknown_reason));
    return MP_JSON_INTEGERS(row, {"id", snapshot->id}, {"process_id", snapshot->process_id},
                            {"pid", snapshot->pid}, {"time_ns", snapshot->time_ns},
                            {"pause_ns", snapshot->pause_ns}, {"bytes", snapshot->heap.bytes},
                            {"blocks", snapshot->heap.count}, {"lost_bytes", snapshot->lost.bytes});
}

json_t *mp_api_snapshots(struct mp_http_request *request)
{
    g_autoptr(GArray) snapshots = mp_snapshots_read(request->db, NULL, &request->error);
    json_t *rows = json_array();
    for (guint i = 0; i < snapshots->len; i++)
        json_array_append_new(rows, snapshot_json(&g_array_index(snapshots, struct mp_snapshot_info, i)));
    return rows;
}

json_t *mp_action_snapshot(struct mp_http_request *request)
{
    g_autoptr(mp_scope) scope = mp_scope_new(request->capture, NULL, &request->error);
    int64_t start_ns;
    g_autofree char *name = scope ? mp_take_snapshot(scope, NULL, false, &start_ns, &request->error) : NULL;
    return mp_json_text(name);
}

/* What a request is about. */
struct subject {
    mp_scope *scope;
    char *stack_id;
    mp_snapshot_choice *choice; /* of one pair */
    const struct mp_snapshot_pair *pair;
};

static void clear_subject(struct subject *subject)
{
    g_clear_pointer(&subject->choice, mp_snapshot_choice_free);
    mp_scope_free(subject->scope);
    g_free(subject->stack_id);
}

#define AUTO_SUBJECT __attribute__((cleanup(clear_subject))) struct subject

/* Besides the usual filters there are `site` (a stack_id), `holder` (a key), and `type` as EVIDENCE:NAME. */
static bool read_scope(struct mp_http_request *request, struct subject *subject)
{
    subject->scope = mp_request_scope(request);
    if (!subject->scope)
        return false;
    if (mp_request_text(request, "site"))
        subject->scope->listed_stack_ids = subject->stack_id =
            g_strdup_printf("%" PRId64, mp_request_identity(request, "site"));
    if (mp_request_text(request, "holder"))
        mp_scope_keep_holder(subject->scope, mp_request_identity(request, "holder"));
    const char *type = mp_request_text(request, "type");
    g_auto(GStrv) words = type ? g_strsplit(type, ":", 2) : NULL;
    if (words)
        mp_scope_keep_type(subject->scope, *words[0] ? words[1] : NULL, *words[0] ? words[0] : NULL);
    return !request->error;
}

/* Also from the ids `snapshot` and `since`. */
static bool read_subject(struct mp_http_request *request, struct subject *subject)
{
    if (!read_scope(request, subject))
        return false;
    subject->choice = mp_snapshots_with_ids(subject->scope, mp_request_identity(request, "snapshot"),
                                            mp_request_identity(request, "since"), &request->error);
    if (!subject->choice)
        return false;
    subject->pair = mp_snapshot_pair_at(subject->choice, 0);
    subject->scope->since = subject->pair->before ? g_strdup(subject->pair->before->name) : NULL;
    return true;
}

/*
 * The id of the snapshot to open with, or 0 if there is none: the last that has the `block`, or else the
 * latest of the largest process that has any of the chosen blocks.
 */
json_t *mp_api_fitting_snapshot(struct mp_http_request *request)
{
    AUTO_SUBJECT subject = {0};
    if (!read_scope(request, &subject))
        return NULL;
    int64_t block = mp_request_identity(request, "block");
    int64_t id = block ? mp_snapshot_of_block(request->db, block, &request->error) : 0;
    subject.choice = mp_snapshots_latest(subject.scope, &request->error);
    guint count = subject.choice->pairs->len;
    for (guint i = 0; !id && count > 1 && i < count && !request->error; i++) {
        const struct mp_snapshot_info *snapshot = mp_snapshot_pair_at(subject.choice, i)->now;
        g_autoptr(GError) without_holders = NULL;
        g_autoptr(GArray) parts = mp_snapshot_holdings(subject.scope, snapshot, &without_holders);
        id = parts->len > 0 ? snapshot->id : 0;
    }
    return json_integer(id || count == 0 ? id : mp_snapshot_pair_at(subject.choice, 0)->now->id);
}

/* The stack frame that tells where such blocks come from, or NULL. */
static json_t *origin_json(struct mp_http_request *request, const mp_scope *scope, int64_t stack_id)
{
    const struct mp_stack_frame *frame =
        stack_id ? mp_telling_frame(mp_stacks_frames(scope->stacks, stack_id, &request->error)) : NULL;
    return frame ? mp_stack_frame_json(request, frame) : NULL;
}

static json_t *holder_json(struct mp_http_request *request, const mp_scope *scope,
                           const struct mp_holder_entry *holder, int depth)
{
    /* A key has more digits than JavaScript's numbers. */
    json_t *row = json_pack("{s:o, s:o, s:o, s:o, s:o?, s:o?}", "key", json_sprintf("%" PRId64, holder->key),
                            "kind", mp_json_text(holder->kind), "name", mp_json_text(holder->name), "path",
                            mp_json_text(holder->path), "type", mp_json_text(holder->type), "origin",
                            origin_json(request, scope, holder->stack_id));
    struct mp_amount growth = mp_holder_growth(holder);
    return MP_JSON_INTEGERS(row, {"depth", depth}, {"own_bytes", holder->own.bytes},
                            {"bytes", holder->retained.bytes}, {"blocks", holder->retained.count},
                            {"grown_bytes", growth.bytes}, {"grown_blocks", growth.count});
}

/* The whole heap and then every holder, depth first. The collector has folded the tree to a bounded size. */
json_t *mp_api_holders(struct mp_http_request *request)
{
    AUTO_SUBJECT subject = {0};
    if (!read_subject(request, &subject))
        return NULL;
    g_autoptr(mp_holder_tree) tree = mp_holder_tree_build(subject.scope, subject.pair, &request->error);
    json_t *rows = json_array();
    int depth = 0;
    for (const struct mp_holder_entry *holder = &tree->top; holder && !request->error;) {
        json_array_append_new(rows, holder_json(request, subject.scope, holder, depth));
        if (holder->first_child) {
            holder = holder->first_child;
            depth++;
            continue;
        }
        for (; holder->parent && !holder->next_sibling; depth--)
            holder = holder->parent;
        holder = holder->next_sibling;
    }
    return rows;
}

static json_t *with_change(json_t *row, struct mp_amount now, struct mp_amount before)
{
    struct mp_amount growth = mp_amount_less(now, before);
    return MP_JSON_INTEGERS(row, {"bytes", now.bytes}, {"blocks", now.count}, {"grown_bytes", growth.bytes},
                            {"grown_blocks", growth.count});
}

json_t *mp_api_types(struct mp_http_request *request)
{
    AUTO_SUBJECT subject = {0};
    if (!read_subject(request, &subject))
        return NULL;
    g_autoptr(GArray) types = mp_type_list(subject.scope, subject.choice, &request->error);
    json_t *rows = json_array();
    for (guint i = 0; i < types->len; i++) {
        const struct mp_type_entry *type = &g_array_index(types, struct mp_type_entry, i);
        json_t *row = json_pack("{s:o?, s:o?, s:o?}", "type", mp_json_text(type->type), "evidence",
                                mp_json_text(type->evidence), "retained_bytes",
                                type->retained_bytes < 0 ? NULL : json_integer(type->retained_bytes));
        json_array_append_new(rows, with_change(row, type->amount, type->before));
    }
    return mp_table_json(request, (struct mp_json_table){.name = "types", .usual_rows = LISTED_TYPES}, rows);
}

struct site_change {
    int64_t pool_id, stack_id;
    struct mp_amount now, before;
};

static void add_changes(GHashTable *by_site, GPtrArray *changes, const GArray *totals, bool is_earlier)
{
    for (guint i = 0; i < totals->len; i++) {
        const struct mp_stack_total *total = &g_array_index(totals, struct mp_stack_total, i);
        struct site_change *change = g_hash_table_lookup(by_site, total);
        if (!change) {
            change = g_memdup2(&(struct site_change){.pool_id = total->pool_id, .stack_id = total->stack_id},
                               sizeof *change);
            g_hash_table_add(by_site, change);
            g_ptr_array_add(changes, change);
        }
        mp_amount_add(is_earlier ? &change->before : &change->now,
                      (struct mp_amount){total->bytes, total->count});
    }
}

static int most_grown_site_first(const void *left, const void *right)
{
    const struct site_change *a = *(void *const *)left, *b = *(void *const *)right;
    return MP_COMPARE(mp_amount_less(b->now, b->before).bytes, mp_amount_less(a->now, a->before).bytes);
}

/* Sites that shrank have rows too, so that the changes add up to the holder's. */
json_t *mp_api_holder_sites(struct mp_http_request *request)
{
    AUTO_SUBJECT subject = {0};
    if (!read_subject(request, &subject))
        return NULL;
    g_autoptr(GArray) now = mp_snapshot_caller_totals(subject.scope, subject.choice, false, &request->error);
    g_autoptr(GArray) before =
        mp_snapshot_caller_totals(subject.scope, subject.choice, true, &request->error);
    g_autoptr(GPtrArray) changes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_site = g_hash_table_new(mp_site_hash, mp_site_equal);
    add_changes(by_site, changes, now, false);
    add_changes(by_site, changes, before, true);
    g_ptr_array_sort(changes, most_grown_site_first);
    json_t *rows = json_array();
    for (guint i = 0; i < changes->len; i++) {
        const struct site_change *change = changes->pdata[i];
        json_t *row =
            MP_JSON_INTEGERS(json_object(), {"pool_id", change->pool_id}, {"stack_id", change->stack_id});
        json_array_append_new(rows, with_change(row, change->now, change->before));
    }
    g_autoptr(mp_site_callers) callers = mp_site_callers_new(now);
    return mp_table_json(request, (struct mp_json_table){"sites", LISTED_SITES, mp_site_finish_row, callers},
                         rows);
}

/* NULL if there is no such chain. */
static json_t *chain_json(struct mp_http_request *request, const mp_scope *scope,
                          const struct mp_pointer_chain *chain)
{
    if (!chain->links)
        return NULL;
    json_t *links = json_array();
    for (guint i = 0; i < chain->links->len; i++) {
        const struct mp_path_link *link = &g_array_index(chain->links, struct mp_path_link, i);
        json_array_append_new(links,
                              json_pack("{s:o, s:o, s:o?, s:o?, s:o?}", "pointer",
                                        mp_json_text(link->pointer), "repeats", mp_json_text(link->repeats),
                                        "offset", link->offset < 0 ? NULL : json_integer(link->offset),
                                        "type", mp_json_text(link->type), "origin",
                                        origin_json(request, scope, link->stack_id)));
    }
    return json_pack("{s:o, s:o}", "text", mp_json_text(chain->text), "links", links);
}

/* To the chosen blocks, or to the one that has the `address`, or to the one `block`. */
json_t *mp_api_root_paths(struct mp_http_request *request)
{
    AUTO_SUBJECT subject = {0};
    if (!read_subject(request, &subject))
        return NULL;
    struct mp_wanted_block wanted = {.address =
                                         (uint64_t)mp_request_integer(request, "address", 0, INT64_MAX)};
    wanted.allocation_id = wanted.address ? 0 : mp_request_identity(request, "block");
    int64_t limit = mp_request_integer(request, "rows.paths", LISTED_PATHS, MOST_PATHS);
    g_autoptr(mp_root_paths) paths =
        mp_root_paths_find(subject.scope, subject.pair->now, wanted, limit, &request->error);
    if (paths && paths->path_count == 0 && mp_wants_one_block(wanted))
        mp_fail_for_missing_block(subject.scope, subject.choice, wanted, &request->error);
    if (!paths || request->error)
        return NULL;
    json_t *rows = json_array();
    for (guint i = 0; i < paths->paths->len; i++) {
        const struct mp_root_path *path = &g_array_index(paths->paths, struct mp_root_path, i);
        json_t *row = json_pack("{s:s, s:o, s:o?, s:o}", "kind", mp_leak_kind_name(path->kind), "chain",
                                chain_json(request, subject.scope, &path->chain), "cycle",
                                chain_json(request, subject.scope, &path->cycle), "example",
                                json_sprintf("0x%" PRIx64, path->example_address));
        json_array_append_new(rows, MP_JSON_INTEGERS(row, {"bytes", path->amount.bytes},
                                                     {"blocks", path->amount.count},
                                                     {"shared_bytes", path->shared.bytes}));
    }
    return MP_JSON_INTEGERS(json_pack("{s:o}", "rows", rows), {"count", paths->path_count},
                            {"bytes", paths->amount.bytes}, {"blocks", paths->amount.count});
}
