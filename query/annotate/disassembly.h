/* The instructions of a function, through Capstone. */
#ifndef MP_ANNOTATE_DISASSEMBLY_H
#define MP_ANNOTATE_DISASSEMBLY_H

#include "query/annotate/subject.h"

enum mp_control_flow {
    MP_CONTROL_NEXT,
    MP_CONTROL_CALL,
    MP_CONTROL_BRANCH,
    MP_CONTROL_JUMP,
    MP_CONTROL_RETURN
};

enum { MP_MAX_INSTRUCTIONS = 200000, MP_NO_JUMP = -1 };

/* Strings live as long as the disassembly and its subject. */
struct mp_instruction {
    uint64_t address;
    const struct mp_function *body;
    const uint8_t *bytes;
    size_t size;
    bool decoded;
    const char *mnemonic, *operands;
    const char *reads, *writes; /* register names, separated by spaces */
    enum mp_control_flow flow;

    uint64_t target;         /* of a direct call or jump, or 0 */
    const char *target_name; /* of the function there, unless the jump stays in the listing */
    bool target_has_code;
    int jump; /* the index of the target, or MP_NO_JUMP */
    int lane;

    const char *file; /* where it is charged, or NULL */
    int line;
    const char *inlined; /* the innermost function, unless that is the subject */
};

typedef struct mp_disassembly {
    const char *architecture; /* NULL without code, or on a processor that is not supported */
    GArray *instructions;     /* by address */
    int lanes;
    bool cut_short;
    GStringChunk *text;
} mp_disassembly;

mp_disassembly *mp_disassemble(const mp_subject *subject, bool att_syntax, bool inlined_own_lines);
void mp_disassembly_free(mp_disassembly *disassembly);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_disassembly, mp_disassembly_free)

static inline struct mp_instruction *mp_instruction_at(const mp_disassembly *disassembly, guint index)
{
    return &g_array_index(disassembly->instructions, struct mp_instruction, index);
}

/* The index of the instruction that holds `address`, or -1. */
int mp_disassembly_find(const mp_disassembly *disassembly, uint64_t address);

#endif
