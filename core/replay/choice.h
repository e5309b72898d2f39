/* Remembers what a function says of each id of a table, so that it is asked once. */
#ifndef MP_REPLAY_CHOICE_H
#define MP_REPLAY_CHOICE_H

#include "core/replay/replay.h"
#include "core/store/statements.h"

enum mp_choice_answer { MP_CHOICE_UNASKED, MP_CHOICE_NO, MP_CHOICE_YES };

struct mp_choice {
    mp_replay_choice_function *ask; /* NULL says yes */
    void *data;
    struct mp_statements *statements;
    uint64_t id_limit;
    uint8_t *answers; /* by id */
};

/* `last_id_sql` is a literal that selects the table's highest id. Errors are left in `statements`. */
void mp_choice_init(struct mp_choice *choice, struct mp_statements *statements, const char *last_id_sql,
                    mp_replay_choice_function *ask, void *data);
void mp_choice_clear(struct mp_choice *choice);

bool mp_choice_ask(struct mp_choice *choice, uint64_t id);

/* An id that the table cannot have is an error, and is not chosen. */
static inline bool mp_choice_has(struct mp_choice *choice, uint64_t id)
{
    if (G_LIKELY(id < choice->id_limit && choice->answers[id] != MP_CHOICE_UNASKED))
        return choice->answers[id] == MP_CHOICE_YES;
    return mp_choice_ask(choice, id);
}

#endif
