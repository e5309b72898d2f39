#include "preload/rules.h"

#include <sys/mman.h>

#include "preload/modules.h"
#include "preload/process.h"
#include "preload/real.h"
#include "preload/unwinder.h"

enum {
    TABLE_BYTES = MP_RULE_TABLE_SIZE * sizeof(struct mp_rule_entry),
    MAX_RULES = MP_RULE_TABLE_SIZE / 4 * 3
};

struct mp_rule_entry *mp_rule_table;
static uint32_t rule_count;

bool mp_rules_init(void)
{
    mp_rule_table = mp_private_pages(TABLE_BYTES);
    return mp_rule_table != NULL;
}

static void forget_all(void)
{
    /* It fails on locked memory. */
    if (madvise(mp_rule_table, TABLE_BYTES, MADV_DONTNEED) != 0)
        for (size_t i = 0; i < MP_RULE_TABLE_SIZE; i++)
            mp_rule_table[i].check = mp_rule_table[i].rule = 0;
    rule_count = 0;
}

struct lesson {
    uintptr_t ip;
    struct dl_find_object object;
    union mp_rule rule;
};

static void learn(void *argument)
{
    struct lesson *lesson = argument;
    if (rule_count == MAX_RULES)
        forget_all();
    bool found;
    struct mp_rule_entry *entry = mp_rules_probe(lesson->ip, &lesson->rule, &found);
    if (found)
        return;

    union mp_rule rule = mp_unwinder_learn(lesson->ip);
    if (mp_is_shim_code((void *)lesson->ip)) {
        rule.flags |= MP_RULE_WRAPPER;
    } else {
        rule.module = mp_modules_index(&lesson->object);
        if (mp_modules_is_wrapper(rule.module, lesson->ip - 1))
            rule.flags |= MP_RULE_WRAPPER;
    }
    entry->rule = rule.bits;
    entry->check = rule.bits ^ lesson->ip;
    rule_count++;
    lesson->rule = rule;
}

union mp_rule mp_rules_learn(uintptr_t ip)
{
    struct lesson lesson;
    lesson.ip = ip;
    /* Generated code is not cached: nothing would tell us when a library takes its place. */
    if (_dl_find_object((void *)(ip - 1), &lesson.object) != 0)
        return (union mp_rule){.flags = MP_RULE_GUESS};
    mp_unwinder_run(learn, &lesson);
    return lesson.rule;
}

static void drop_unloaded(void *unused)
{
    (void)unused;
    if (!mp_modules_any_unloaded())
        return;
    forget_all();
    mp_modules_drop_unloaded();
    /* The file may now be overwritten in place, so the collector has to finish reading it first. */
    mp_request_simple(mp_control, MP_REQUEST_FLUSH, 0, NULL);
}

void mp_rules_drop_unloaded(void)
{
    if (!mp_sheltered && mp_modules_any_unloaded())
        mp_unwinder_run(drop_unloaded, NULL);
}
