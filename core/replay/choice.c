#include "core/replay/choice.h"

#include "core/store/format.h"

void mp_choice_init(struct mp_choice *choice, struct mp_statements *statements, const char *last_id_sql,
                    mp_replay_choice_function *ask, void *data)
{
    int64_t last_id = mp_statements_run_sql(statements, last_id_sql);
    uint64_t id_limit = CLAMP(last_id, 0, MP_MAX_ROW_ID) + 1;
    *choice = (struct mp_choice){ask, data, statements, id_limit, g_malloc0(id_limit)};
}

void mp_choice_clear(struct mp_choice *choice)
{
    g_free(choice->answers);
}

bool mp_choice_ask(struct mp_choice *choice, uint64_t id)
{
    if (id == 0 || id >= choice->id_limit) {
        mp_statements_fail(choice->statements, SQLITE_CORRUPT,
                           "the capture is damaged: an allocation has no account, thread or process");
        return false;
    }
    bool is_chosen = !choice->ask || choice->ask(choice->data, id);
    choice->answers[id] = is_chosen ? MP_CHOICE_YES : MP_CHOICE_NO;
    return is_chosen;
}
