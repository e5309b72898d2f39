/* What the commands that read snapshots say about them. */
#ifndef MP_CLI_SNAPSHOT_SECTION_H
#define MP_CLI_SNAPSHOT_SECTION_H

#include "query/analysis/snapshots.h"
#include "query/cli/command.h"

/* Which snapshots an answer is of, and how old they are: a line above a table, or else on standard error. */
void mp_say_snapshots(const struct mp_invocation *call, const mp_snapshot_choice *choice);

/* The same for one process, as a heading. */
void mp_say_snapshot_pair(const struct mp_snapshot_pair *pair);

/* What was skipped or left out, on standard error. */
void mp_notice_snapshot_notes(const mp_snapshot_choice *choice);

/* For an answer with a part for each process: how many of them to print. */
guint mp_shown_processes(const struct mp_invocation *call, guint count);
void mp_say_omitted_processes(const struct mp_invocation *call, guint count);

/* "1.50 MiB in 12 blocks". Free it with g_free. */
char *mp_describe_amount(struct mp_amount amount);

/* "Texture, from load (art.cpp:12)", with what of that is known. `type` may be NULL, and `stack_id` 0. */
char *mp_describe_blocks(const struct mp_invocation *call, const char *type, int64_t stack_id,
                         GError **error);

#endif
