/* What a process says of itself, in the first segment that it takes. */
#ifndef MP_WIRE_MEMBER_RECORD_H
#define MP_WIRE_MEMBER_RECORD_H

#include <limits.h>

#include "wire/arena.h"
#include "wire/mailbox.h"

struct mp_process_facts {
    uint64_t start_stamp;
    /* Where it has mapped these, by which the collector can tell that a pid is really this process. */
    uint64_t control_address, record_address;
    uint64_t guide_address; /* of its struct mp_freeze_guide */
    pid_t pid, parent_pid;
    uint8_t forked;
    uint8_t attached;             /* it, or a parent, was running before the shim came */
    uint8_t in_new_pid_namespace; /* not the one of the arena's first process */
    uint8_t malloc_replaced;      /* another malloc comes before the shim's */
    char allocator[64];
};

struct mp_member_record {
    struct mp_segment_header header;
    _Atomic uint32_t id; /* a futex: 0 until the collector has seen the process */
    struct mp_process_facts facts;
    char executable[PATH_MAX];
    struct mp_mailbox mailbox;
};

#endif
