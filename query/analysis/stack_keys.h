/* Keys by which a call stack of one capture is found in another, from another run or build. */
#ifndef MP_ANALYSIS_STACK_KEYS_H
#define MP_ANALYSIS_STACK_KEYS_H

#include "query/analysis/sql.h"

enum mp_side { MP_OLD, MP_NEW, MP_SIDES };

typedef struct mp_stack_keys mp_stack_keys;

/* Keys hold at most `depth` functions, or with 0 as many as both captures have in every stack. */
mp_stack_keys *mp_stack_keys_new(sqlite3 *const dbs[MP_SIDES], int64_t depth, GError **error);
void mp_stack_keys_free(mp_stack_keys *keys);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_stack_keys, mp_stack_keys_free)

/* For g_bytes_hash and g_bytes_equal, among the keys from one `keys`. */
GBytes *mp_stack_key(mp_stack_keys *keys, enum mp_side side, const char *pool, int64_t stack_id,
                     GError **error);

/*
 * The functions of a whole stack, innermost first; equal names have one address. It leaves out what differs
 * between builds of the same code: standard library frames, and depth of recursion.
 */
GPtrArray *mp_callers_names(mp_stack_keys *keys, enum mp_side side, int64_t callers_id, GError **error);

/*
 * A hash of those names. Among a million stacks of one site, two have the same with a chance of 3 in 100
 * million.
 */
uint64_t mp_callers_key(mp_stack_keys *keys, enum mp_side side, int64_t callers_id, GError **error);

/* Whether the captures have the same executables and libraries, by build id. */
bool mp_stack_keys_have_same_code(const mp_stack_keys *keys);

/* For mp_stack_fleet_key, which needs no second capture. */
mp_stack_keys *mp_stack_keys_of_one(sqlite3 *db, GError **error);

/*
 * 16 hexadecimal digits, to free, that a site has on every host and in every build: a hash of its first three
 * functions. Users store them, so a change to how they are made needs a line in the changelog.
 */
char *mp_stack_fleet_key(mp_stack_keys *keys, int64_t stack_id, GError **error);

#endif
