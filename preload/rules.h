/* The cache of unwind rules, shared by all threads and read without a lock. */
#ifndef MP_PRELOAD_RULES_H
#define MP_PRELOAD_RULES_H

#include <link.h>
#include <stdatomic.h>

#include "preload/rule.h"

enum { MP_RULE_TABLE_BITS = 16, MP_RULE_TABLE_SIZE = 1 << MP_RULE_TABLE_BITS };

/* `check` is the address xor the rule, so an entry that is read while it changes matches nothing. */
struct mp_rule_entry {
    _Atomic uint64_t check, rule;
};

enum { MP_RULE_OFFSET_MASK = (MP_RULE_TABLE_SIZE - 1) * sizeof(struct mp_rule_entry) };

extern MP_HIDDEN struct mp_rule_entry *mp_rule_table;

bool mp_rules_init(void);

/* The entry that has `ip`, or the empty one where it belongs. */
MP_INLINE struct mp_rule_entry *mp_rules_probe(uintptr_t ip, union mp_rule *rule, bool *found)
{
    /* Nearby code shares pages of the table, so a small program touches few of them. */
    for (uintptr_t offset = ip * 4;; offset += sizeof(struct mp_rule_entry)) {
        struct mp_rule_entry *entry = (void *)((char *)mp_rule_table + (offset & MP_RULE_OFFSET_MASK));
        uint64_t check = atomic_load_explicit(&entry->check, memory_order_relaxed);
        rule->bits = atomic_load_explicit(&entry->rule, memory_order_relaxed);
        if (MP_LIKELY((check ^ rule->bits) == ip)) {
            *found = true;
            return entry;
        }
        if (MP_UNLIKELY(check == 0)) {
            *found = false;
            return entry;
        }
    }
}

/* The address 0 is always found, as the outermost frame. */
MP_INLINE bool mp_rules_find(uintptr_t ip, union mp_rule *rule)
{
    bool found;
    mp_rules_probe(ip, rule, &found);
    return found;
}

union mp_rule mp_rules_learn(uintptr_t ip);

/* From the cache, or else from libunwind. */
MP_INLINE union mp_rule mp_rules_get(uintptr_t ip)
{
    union mp_rule rule;
    return MP_LIKELY(mp_rules_find(ip, &rule)) ? rule : mp_rules_learn(ip);
}

void mp_rules_drop_unloaded(void);

/*
 * Call on every free. The loader frees a library's records after unmapping it and before it lets anything
 * else be loaded, so this sees every unload in time, libc's own among them.
 */
MP_INLINE void mp_rules_watch_loader(void)
{
    if (MP_UNLIKELY(_r_debug.r_state == RT_DELETE))
        mp_rules_drop_unloaded();
}

#endif
