/* What a process or a command can ask of the collector. */
#ifndef MP_WIRE_REQUESTS_H
#define MP_WIRE_REQUESTS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "wire/detour.h"
#include "wire/exit_state.h"

/* A request and its answer each have a body, and this much text. */
enum { MP_REQUEST_TEXT_BYTES = 8 << 10 };

enum mp_request_kind {
    /* Answered at once. */
    MP_REQUEST_MODULE,      /* text: the loader's name for it */
    MP_REQUEST_SYMBOL,      /* text: a function of the module, which need not be exported */
    MP_REQUEST_FUNCTIONS,   /* text: the module's path; the answer's: struct mp_found_function */
    MP_REQUEST_DETOUR,      /* the same; the answer's: the slot's contents, or why it is refused */
    MP_REQUEST_EXPECT,      /* `pid` is about to exec; text: the program */
    MP_REQUEST_SPAWNED,     /* the same, but it may have turned up already */
    MP_REQUEST_EXEC_FAILED, /* takes back MP_REQUEST_EXPECT */
    /* Answered once every earlier event has been applied. */
    MP_REQUEST_FLUSH,
    MP_REQUEST_EXIT, /* the answer's text, if any, is for the user */
    MP_REQUEST_READ_ZONES,
    MP_REQUEST_READ_POOLS,
    MP_REQUEST_SYNC, /* the answer's text: once the capture is finished, its path */
    MP_REQUEST_PAUSE,
    MP_REQUEST_RESUME,
    MP_REQUEST_MARK, /* text */
    /*
     * Text: the snapshot's name or nothing, then a line feed and the ids of the processes meant, if not all
     * are. The answer comes once the rows await a commit, and its text is their name or why there are none.
     */
    MP_REQUEST_SNAPSHOT,
    /* Answered once the sender has been frozen. */
    MP_REQUEST_OWN_SNAPSHOT, /* text: its name */
    MP_REQUEST_FATAL_SIGNAL,
    MP_REQUEST_ATTACH, /* from `memprof attach`, once: answered when the process is being recorded */
    MP_REQUEST_STOP, /* answered as the collector ends; the text, if any, says what it had to leave behind */
};

/* What tells a loaded module from others. */
struct mp_module_mark {
    uint64_t address; /* any address inside it; 0 for the code that a process generates */
    uint8_t build_id_bytes;
    uint8_t build_id[39];
};

struct mp_module_answer {
    uint32_t id;
    uint32_t first_range, range_count; /* of its wrappers, in the control block */
};

struct mp_function_request {
    uint64_t address, bias;  /* any address inside the module, and its load address */
    uint32_t module_id;      /* 0, or from an earlier answer */
    uint32_t scope;          /* an enum mp_search_scope */
    uint32_t swap;           /* for MP_SEARCH_ONE_SWAP: the enum mp_swap at `address` */
    uint32_t first, total;   /* the text holds as many functions from `first` on as fit */
    uint32_t text_bytes;     /* of the answer */
    struct mp_detour detour; /* which the answer completes */
};

struct mp_request_body {
    uint32_t kind;
    uint32_t process; /* the sender's id, which the collector fills in; 0 for a command */
    pid_t pid;
    bool refused;
    union {
        struct {
            struct mp_module_mark mark;
            struct mp_module_answer answer;
            bool has_file; /* otherwise another process may get a better answer */
        } module;
        struct {
            uint64_t address; /* any address inside the module */
            uint64_t offset;  /* of the function from the module's load address; 0 if it has none */
        } symbol;
        struct mp_function_request functions;
        struct {
            int32_t code; /* or the fatal signal's number */
            struct mp_exit_state state;
            uint64_t signal_context; /* the address of a fatal signal's ucontext_t */
        } exit;                      /* also for a process's own snapshot and a fatal signal */
        struct {
            uint8_t long_stop, is_for_stop;
            uint64_t start_ns; /* in the answer: none of its rows is earlier */
        } snapshot;
        struct {
            uint32_t first, total; /* the text holds as many rows from `first` on as fit */
        } read;
    };
};

#endif
