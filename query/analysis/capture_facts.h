/* What a capture says about the recording as a whole. */
#ifndef MP_ANALYSIS_CAPTURE_FACTS_H
#define MP_ANALYSIS_CAPTURE_FACTS_H

#include "query/analysis/sql.h"

enum mp_capture_state { MP_CAPTURE_INTERRUPTED, MP_CAPTURE_RUNNING, MP_CAPTURE_COMPLETE };

/* The columns of the view `capture`. What is NULL there is 0 here. */
struct mp_capture_facts {
    enum mp_capture_state state;
    double started_unix, updated_unix;
    int64_t duration_ns, paused_ns, dropped_before_ns;
    int64_t lost_events;
    int64_t peak_ns; /* of the whole heap */
    int64_t depth, sample_bytes, cpu_hz;
    bool callers, free_stacks;
};

/* All zero after an error. */
struct mp_capture_facts mp_capture_facts_read(sqlite3 *db, GError **error);

/* Whether some allocations were passed over: by sampling, in a pause or a gap, or before an attach. */
bool mp_capture_lacks_blocks(sqlite3 *db, GError **error);

/* As the column `state` spells it. */
const char *mp_capture_state_name(enum mp_capture_state state);

/* The recorded command line, never NULL. With `most_characters` above 0, a longer one ends in "…". */
char *mp_capture_command(sqlite3 *db, int most_characters, GError **error);

/* The finished frames of the main set, over all processes. */
int64_t mp_capture_frame_count(sqlite3 *db, GError **error);

#endif
