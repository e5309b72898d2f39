#include "query/annotate/dependencies.h"

#include <string.h>

/* What calls and returns do by convention, which the instructions do not say. */
struct convention {
    const char *arguments, *results, *clobbered;
};

static const struct convention system_v = {
    "rdi rsi rdx rcx r8 r9 xmm0 xmm1 xmm2 xmm3 xmm4 xmm5 xmm6 xmm7",
    "rax xmm0",
    "rax rdi rsi rdx rcx r8 r9 r10 r11 rflags xmm0 xmm1 xmm2 xmm3 xmm4 xmm5 xmm6 xmm7 xmm8 xmm9 xmm10 xmm11 "
    "xmm12 xmm13 xmm14 xmm15",
};
static const struct convention aapcs = {
    "x0 x1 x2 x3 x4 x5 x6 x7 v0 v1 v2 v3 v4 v5 v6 v7",
    "x0 v0",
    "x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 x16 x17 nzcv v0 v1 v2 v3 v4 v5 v6 v7",
};

struct graph {
    const mp_disassembly *code;
    bool x86;
    const struct convention *convention;
    int *first_jump_to, *next_jump; /* for each instruction, a list of the jumps to it; -1 ends it */
};

struct register_name {
    char text[16];
};

/* One name for all widths of a register: a for al, ax, eax and rax. */
static struct register_name x86_family(const char *name)
{
    struct register_name family;
    if (name[0] == 'r' && g_ascii_isdigit(name[1])) {
        g_strlcpy(family.text, name, 2 + strspn(name + 1, "0123456789"));
        return family;
    }
    bool vector = g_str_has_prefix(name + 1, "mm");
    g_strlcpy(family.text, name + (vector || ((name[0] == 'r' || name[0] == 'e') && strlen(name) > 2)),
              sizeof family.text);
    size_t length = strlen(family.text);
    if (length > 1 && strchr("xlh", family.text[length - 1]))
        family.text[length - 1] = '\0';
    return family;
}

static struct register_name arm_family(const char *name)
{
    struct register_name family;
    g_strlcpy(family.text,
              strcmp(name, "fp") == 0   ? "x29"
              : strcmp(name, "lr") == 0 ? "x30"
                                        : name,
              sizeof family.text);
    if (g_ascii_isdigit(name[1]))
        family.text[0] = name[0] == 'w' || name[0] == 'x' ? 'x' : 'v';
    return family;
}

static bool holds(const struct graph *graph, const char *registers, const char *name)
{
    struct register_name (*family_of)(const char *) = graph->x86 ? x86_family : arm_family;
    struct register_name wanted = family_of(name);
    g_auto(GStrv) names = g_strsplit(registers, " ", -1);
    for (char **each = names; *each; each++) {
        if (strcmp(family_of(*each).text, wanted.text) == 0)
            return true;
    }
    return false;
}

/* xor eax, eax and its kin do not depend on the old value. */
static bool is_zeroing(const struct mp_instruction *instruction)
{
    if (!strstr(instruction->mnemonic, "xor"))
        return false;
    g_auto(GStrv) operands = g_strsplit(instruction->operands, ", ", 3);
    return operands[0] && operands[1] && strcmp(operands[0], operands[1]) == 0 &&
           (!operands[2] || strcmp(operands[0], operands[2]) == 0);
}

static bool reads(const struct graph *graph, const struct mp_instruction *instruction, const char *name)
{
    return (!is_zeroing(instruction) && holds(graph, instruction->reads, name)) ||
           (instruction->flow == MP_CONTROL_CALL && holds(graph, graph->convention->arguments, name)) ||
           (instruction->flow == MP_CONTROL_RETURN && holds(graph, graph->convention->results, name));
}

static bool writes(const struct graph *graph, const struct mp_instruction *instruction, const char *name)
{
    return holds(graph,
                 instruction->flow == MP_CONTROL_CALL ? graph->convention->clobbered : instruction->writes,
                 name);
}

static bool falls_through(const struct graph *graph, int index)
{
    if (index < 0 || index + 1 >= (int)graph->code->instructions->len)
        return false;
    const struct mp_instruction *instruction = mp_instruction_at(graph->code, index);
    return instruction->flow != MP_CONTROL_JUMP && instruction->flow != MP_CONTROL_RETURN &&
           instruction[1].body == instruction->body &&
           instruction[1].address == instruction->address + instruction->size;
}

static void push_neighbours(const struct graph *graph, int index, bool forward, GQueue *pending)
{
    int jump = mp_instruction_at(graph->code, index)->jump;
    if (falls_through(graph, forward ? index : index - 1))
        g_queue_push_tail(pending, GINT_TO_POINTER(forward ? index + 1 : index - 1));
    if (forward && jump != MP_NO_JUMP)
        g_queue_push_tail(pending, GINT_TO_POINTER(jump));
    for (int from = graph->first_jump_to[index]; !forward && from >= 0; from = graph->next_jump[from])
        g_queue_push_tail(pending, GINT_TO_POINTER(from));
}

/* Each path ends where the register is written. */
static void trace_register(const struct graph *graph, int start, const char *name, bool forward,
                           json_t *found)
{
    g_autofree bool *seen = g_new0(bool, graph->code->instructions->len);
    g_autoptr(GQueue) pending = g_queue_new();
    push_neighbours(graph, start, forward, pending);
    while (!g_queue_is_empty(pending)) {
        int index = GPOINTER_TO_INT(g_queue_pop_head(pending));
        if (seen[index])
            continue;
        seen[index] = true;
        const struct mp_instruction *instruction = mp_instruction_at(graph->code, index);
        bool written = writes(graph, instruction, name);
        if (forward ? reads(graph, instruction, name) : written)
            json_array_append_new(found, json_pack("{ss si}", "register", name, "index", index));
        if (!written)
            push_neighbours(graph, index, forward, pending);
    }
}

static json_t *trace(const struct graph *graph, int start, const char *registers, bool forward)
{
    json_t *found = json_array();
    g_auto(GStrv) names = g_strsplit(registers, " ", -1);
    for (char **name = names; *name; name++) {
        if (strcmp(*name, "rip") != 0)
            trace_register(graph, start, *name, forward, found);
    }
    return found;
}

json_t *mp_dependencies_json(const mp_disassembly *disassembly, int index)
{
    int count = (int)disassembly->instructions->len;
    g_autofree int *first_jump_to = g_new(int, count);
    g_autofree int *next_jump = g_new(int, count);
    memset(first_jump_to, -1, count * sizeof(int));
    for (int i = 0; i < count; i++) {
        int target = mp_instruction_at(disassembly, i)->jump;
        if (target != MP_NO_JUMP) {
            next_jump[i] = first_jump_to[target];
            first_jump_to[target] = i;
        }
    }
    bool x86 = strcmp(disassembly->architecture, "x86-64") == 0;
    struct graph graph = {disassembly, x86, x86 ? &system_v : &aapcs, first_jump_to, next_jump};
    const struct mp_instruction *selected = mp_instruction_at(disassembly, index);
    const char *results = selected->flow == MP_CONTROL_CALL ? graph.convention->results : selected->writes;
    return json_pack("{si so so}", "index", index, "sources",
                     trace(&graph, index, is_zeroing(selected) ? "" : selected->reads, false), "users",
                     trace(&graph, index, results, true));
}
