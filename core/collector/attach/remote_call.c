#include "core/collector/attach/remote_call.h"

#include "wire/clock.h"

enum { MAX_CODE_BYTES = 512, MAX_HOLD_NS = 3000000 };

#ifdef MP_REMOTE_CALL_CODE
#define CODE MP_REMOTE_CALL_CODE MP_REST_CODE
#else
#define CODE MP_ASM_LABEL(mp_errand_done) MP_ASM_LABEL(mp_after_rest) MP_ASM_LABEL(mp_after_wait)
#endif

/* It is only ever copied. */
extern MP_HIDDEN const char mp_call_code[], mp_errand_done[], mp_after_rest[], mp_after_wait[],
    mp_call_code_end[];
__asm__(".pushsection .text\n" MP_ASM_LABEL(mp_call_code) CODE MP_ASM_LABEL(mp_call_code_end) ".popsection");

static size_t offset_of(const char *label)
{
    return (uintptr_t)label - (uintptr_t)mp_call_code;
}

/* Anything else there may be another version's code, with a thread inside it. */
static uint64_t find_room(const struct mp_target *target, const struct mp_target_module *module)
{
    static const char zeros[MAX_CODE_BYTES];
    char present[MAX_CODE_BYTES];
    size_t size_bytes = offset_of(mp_call_code_end);
    struct mp_span padding = mp_target_padding(module);
    uint64_t address = padding.end - size_bytes;
    return padding.end - padding.start >= size_bytes &&
                   mp_target_read(target, address, present, size_bytes) &&
                   (memcmp(present, zeros, size_bytes) == 0 || memcmp(present, mp_call_code, size_bytes) == 0)
               ? address
               : 0;
}

static bool runs_same_program(void *data, pid_t tid G_GNUC_UNUSED)
{
    const struct mp_target *target = data;
    return mp_target_read(target, target->libc->first->start, &(char){0}, 1);
}

bool mp_caller_init(struct mp_caller *caller, struct mp_target *target, struct mp_pause_lock *lock)
{
    /* None of these is ever unloaded. */
    const struct mp_target_module *hosts[] = {target->loader, target->libc, target->modules->pdata[0]};
    uint64_t code = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(hosts) && !code; i++)
        code = find_room(target, hosts[i]);
    *caller = (struct mp_caller){.target = target,
                                 .paused = {target->pid, lock, runs_same_program, target},
                                 .guide = {.errand_code = code,
                                           .errand_done = code + offset_of(mp_errand_done),
                                           .after_rest = code + offset_of(mp_after_rest),
                                           .after_wait = code + offset_of(mp_after_wait)},
                                 .code = code,
                                 .errno_location = mp_target_symbol(target->libc, "__errno_location").start};
    return code && caller->errno_location;
}

static bool write_code(const struct mp_caller *caller)
{
    return mp_target_write(caller->target, caller->code, mp_call_code, offset_of(mp_call_code_end));
}

int mp_caller_pause(struct mp_caller *caller)
{
    /* Some kernels let only a tracer write code. Until then no call can be sent on to its rest. */
    uint64_t after_rest = caller->guide.after_rest;
    caller->has_code = caller->has_code || write_code(caller);
    caller->guide.after_rest = caller->has_code ? after_rest : 0;
    int failure = mp_pause_begin(&caller->pause, &caller->paused, &caller->guide, MP_PAUSE_FOR_SNAPSHOT);
    caller->guide.after_rest = after_rest;
    return failure || (caller->has_code = write_code(caller)) ? failure : EACCES;
}

struct user_regs_struct mp_caller_registers(const struct mp_caller *caller, const struct mp_tracee *tracee)
{
    const uint64_t rests[] = {caller->guide.after_rest, caller->guide.after_wait,
                              caller->code + offset_of(mp_after_rest),
                              caller->code + offset_of(mp_after_wait)};
    struct user_regs_struct registers = tracee->registers;
    struct mp_system_call call = mp_traced_call(&registers);
    /* One in the shim's code may have been begun from one in ours. */
    for (size_t i = 0; i < G_N_ELEMENTS(rests); i++)
        if (call.pc == rests[i] && mp_target_read(caller->target, call.sp + offsetof(struct mp_call_rest, pc),
                                                  &call.pc, sizeof call.pc))
            call.sp += MP_REST_FRAME_BYTES;
    mp_traced_set_call(&registers, &call);
    return registers;
}

struct call_watch {
    struct mp_caller *caller;
    struct mp_call_order *order;
    uint64_t start_ns;
};

static void watch_call(void *data, const struct mp_system_call *call)
{
    const struct call_watch *watch = data;
    struct mp_call_order *order = watch->order;
    if (order->may_block &&
        ((call && call->number == SYS_futex) || mp_monotonic_ns() - watch->start_ns > MAX_HOLD_NS))
        mp_tracer_resume(&watch->caller->pause.tracer);
    if (call && call->number >= 0 && call->result >= 0 && order->after_system_call)
        order->after_system_call(order, call);
}

bool mp_caller_call(struct mp_caller *caller, struct mp_call_order *order)
{
    struct mp_tracer *tracer = &caller->pause.tracer;
    struct call_watch watch = {caller, order, mp_monotonic_ns()};
    uint64_t top = mp_traced_sp(&order->thread->registers) - MP_RED_ZONE_BYTES;
    caller->guide.errand = order->address = (top - sizeof order->call) & -UINT64_C(16);
    order->call.errno_location = caller->errno_location;
    tracer->watch_errand = watch_call;
    tracer->watch_data = &watch;
    pid_t child;
    bool is_back = mp_tracer_write(order->thread->tid, order->address, &order->call, sizeof order->call) &&
                   mp_tracer_run_errand(tracer, order->thread, &order->call.errand, &child);
    tracer->watch_errand = NULL;
    return is_back && mp_target_read(caller->target, order->address, &order->call, sizeof order->call);
}
