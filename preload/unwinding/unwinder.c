#include "preload/unwinding/unwinder.h"

#include <dlfcn.h>
#include <libunwind.h>
#include <string.h>

#include "preload/session/process.h"
#include "preload/session/real.h"
#include "preload/unwinding/readable.h"
#include "preload/unwinding/unwind_tables.h"
#include "wire/arch_threads.h"
#include "wire/futex.h"

/* Exported for tools that find the unwind tables themselves, but declared in no public header. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *, int, void *);

enum { STACK_BYTES = 128 << 10, FORK_WAITS = 500, FORK_WAIT_US = 200, MAX_SHIM_FRAMES = 16 };

/* An expression in the tables may loop for ever, so a step gets only so many reads. */
enum { READS_A_STEP = 4096, READS_A_TABLE_BYTE = 8 };

/*
 * To find a step, libunwind steps once from made-up registers over made-up memory. The top byte of a value
 * says how it came about, and the rest is the sum of the offsets on the way.
 */
enum { FROM_SP = 1, FROM_FP = 2, LOADED = 4, SYMBOL_SHIFT = 56 };

static int symbol_of(unw_word_t value)
{
    return (int)((value + (UINT64_C(1) << (SYMBOL_SHIFT - 1))) >> SYMBOL_SHIFT);
}

static unw_word_t symbol(int kind)
{
    return (unw_word_t)kind << SYMBOL_SHIFT;
}

/* What libunwind is looking at. */
struct unwind_target {
    const ucontext_t *context; /* NULL while finding a step */
    uintptr_t ip;
    bool has_no_information, is_searching;
    struct mp_unwind_entry entry;    /* the last one that was found */
    int64_t read_count, extra_reads; /* since then */
    uintptr_t readable_page;
    struct mp_step_inputs *inputs; /* if set, it gets the words and registers that are read */
};

static unw_addr_space_t address_space;
static char *own_stack;
static ucontext_t caller_context, own_context;
static ucontext_t caller_registers; /* on aarch64, no walk gets out of what swapcontext saves */
static void (*current_job)(void *);
static void *current_argument;

static mp_lock lock;
static bool unusable; /* a fork copied libunwind in mid-step */
static _Atomic int forks_under_way;
static __thread bool forking;

static int find_procedure(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info, int need_unwind_info,
                          void *argument)
{
    struct unwind_target *target = argument;
    struct mp_unwind_entry *entry = &target->entry;
    int result = -UNW_ENOINFO;
    target->read_count = 0;
    if (mp_unwind_entry_find(entry, ip, mp_is_readable)) {
        unw_dyn_info_t table = {
            .format = UNW_INFO_FORMAT_REMOTE_TABLE,
            .start_ip = (unw_word_t)entry->object.dlfo_map_start,
            .end_ip = (unw_word_t)entry->object.dlfo_map_end,
            .u.rti = {.segbase = (unw_word_t)entry->object.dlfo_eh_frame,
                      .table_len = 1,
                      .table_data = (unw_word_t)entry->row.start},
        };
        target->extra_reads = READS_A_TABLE_BYTE * (entry->fde.end - entry->fde.start);
        target->is_searching = true;
        result = search_unwind_table(space, ip, &table, info, need_unwind_info, argument);
        target->is_searching = false;
    }
    target->has_no_information = result < 0;
    return result;
}

static void put_procedure(unw_addr_space_t space, unw_proc_info_t *info, void *argument)
{
    (void)space, (void)info, (void)argument;
}

static int find_dynamic_list(unw_addr_space_t space, unw_word_t *list, void *argument)
{
    (void)space, (void)argument;
    *list = 0;
    return -UNW_ENOINFO;
}

/* libunwind calls these two without looking whether they are there. */
static int find_name(unw_addr_space_t space, unw_word_t ip, char *name, size_t room_bytes, unw_word_t *offset,
                     void *argument)
{
    (void)space, (void)ip, (void)argument;
    memset(name, 0, room_bytes);
    *offset = 0;
    return -UNW_ENOINFO;
}

static int access_float_register(unw_addr_space_t space, unw_regnum_t number, unw_fpreg_t *value, int write,
                                 void *argument)
{
    (void)space, (void)number, (void)write, (void)argument;
    *value = 0;
    return -UNW_EBADREG;
}

static void add_input(struct mp_step_inputs *inputs, uintptr_t address, uintptr_t value)
{
    if (inputs->word_count == MP_STEP_MAX_WORDS || address % sizeof value) {
        inputs->lowest_address = 0;
        return;
    }
    inputs->words[inputs->word_count++] = (struct mp_stack_word){(const uintptr_t *)address, value};
    if (address < inputs->lowest_address)
        inputs->lowest_address = address;
}

/* A word that is an address in a module but for its top bits is a signed return address. */
static uintptr_t without_signature(uintptr_t word)
{
    uintptr_t plain = mp_plain_return_address(word);
    struct dl_find_object object;
    return plain != word && _dl_find_object((void *)plain, &object) == 0 ? plain : word;
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                         void *argument)
{
    (void)space;
    struct unwind_target *target = argument;
    if (write || ++target->read_count > READS_A_STEP + target->extra_reads)
        return -UNW_EINVAL;
    if (mp_unwind_entry_read(&target->entry, address, value))
        return 0;
    /* All else that a search reads is the address of the personality routine, which no step needs. */
    if (target->is_searching) {
        *value = 0;
        return 0;
    }
    if (!target->context && symbol_of(address) != 0) {
        *value = address + symbol(LOADED);
        return 0;
    }
    uintptr_t page = address / MP_PAGE_BYTES + 1;
    if (page != target->readable_page || address % sizeof *value) {
        if (!(target->context ? mp_readable_ask(address) : mp_is_readable(address)))
            return -UNW_EINVAL;
        target->readable_page = page;
    }
    memcpy(value, (const void *)address, sizeof *value);
    if (target->inputs)
        add_input(target->inputs, address, *value);
    *value = without_signature(*value);
    return 0;
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
                           void *argument)
{
    (void)space;
    const struct unwind_target *target = argument;
    if (write || number < 0 || number > MP_REGISTER_IP)
        return -UNW_EBADREG;
    if (target->inputs)
        target->inputs->lowest_address = 0;
    if (target->context)
        *value = without_signature(mp_context_register(target->context, number));
    else if (number == MP_REGISTER_IP)
        *value = mp_code_address(target->ip);
    else if (number == MP_REGISTER_SP || number == MP_REGISTER_FP)
        *value = symbol(number == MP_REGISTER_SP ? FROM_SP : FROM_FP);
    else
        return -UNW_EBADREG;
    return 0;
}

bool mp_unwinder_init(void)
{
    static unw_accessors_t accessors = {
        .find_proc_info = find_procedure,
        .put_unwind_info = put_procedure,
        .get_dyn_info_list_addr = find_dynamic_list,
        .access_mem = access_memory,
        .access_reg = access_register,
        .access_fpreg = access_float_register,
        .get_proc_name = find_name,
    };
    own_stack = mp_private_pages(STACK_BYTES);
    address_space = unw_create_addr_space(&accessors, 0);
    return own_stack && address_space && unw_set_caching_policy(address_space, UNW_CACHE_NONE) == 0 &&
           mp_revocation_init();
}

static void take_lock(void)
{
    /* Only a fork that ran no handlers, or that we gave up waiting for, leaves the lock held. */
    if (!mp_process->unwinder_checked) {
        mp_lock_acquire(&mp_process->lock);
        if (!mp_process->unwinder_checked && atomic_exchange(&lock, 0))
            unusable = true;
        mp_process->unwinder_checked = true;
        mp_lock_release(&mp_process->lock);
    }
    mp_lock_acquire(&lock);
}

static void run_current_job(void)
{
    current_job(current_argument);
}

void mp_unwinder_run(void (*job)(void *), void *argument)
{
    struct mp_internal_section section = mp_internal_begin();
    take_lock();
    /* The wait is bounded, since another fork handler may want a lock that this thread holds. */
    for (int waits = 0; forks_under_way && !forking && waits < FORK_WAITS; waits++) {
        mp_lock_release(&lock);
        mp_sleep_us(FORK_WAIT_US);
        mp_lock_acquire(&lock);
    }
    current_job = job;
    current_argument = argument;
    if (!own_context.uc_link)
        getcontext(&own_context);
    own_context.uc_stack = (stack_t){.ss_sp = own_stack, .ss_size = STACK_BYTES};
    own_context.uc_link = &caller_context;
    makecontext(&own_context, run_current_job, 0);
    getcontext(&caller_registers);
    own_context.uc_sigmask = caller_registers.uc_sigmask;
    swapcontext(&caller_context, &own_context);
    mp_lock_release(&lock);
    mp_internal_end(&section);
}

void mp_unwinder_before_fork(void)
{
    struct mp_internal_section section = mp_internal_begin();
    forking = true;
    forks_under_way++;
    take_lock();
    mp_lock_release(&lock);
    mp_internal_end(&section);
}

void mp_unwinder_after_fork_in_parent(void)
{
    forking = false;
    forks_under_way--;
}

void mp_unwinder_after_fork_in_child(void)
{
    forking = false;
    forks_under_way = 0;
}

static const union mp_unwind_step complex_step = {.kind = MP_STEP_COMPLEX, .flags = MP_STEP_FROM_FP};

static union mp_unwind_step step_from_symbols(unw_word_t sp, unw_word_t ip, unw_word_t fp)
{
    int base = symbol_of(sp);
    bool is_realigned = base == FROM_FP + LOADED && fp == symbol(FROM_FP + LOADED);
    int64_t sp_offset = (int64_t)(sp - symbol(base));
    int64_t return_offset = (int64_t)(sp + symbol(LOADED) - ip);
    int64_t fp_offset = is_realigned || fp == symbol(FROM_FP) ? 0 : (int64_t)(sp + symbol(LOADED) - fp);
    union mp_unwind_step step;
    if ((!is_realigned && base != FROM_SP && base != FROM_FP) ||
        !mp_step_make(&step, base == FROM_FP, sp_offset, return_offset, fp_offset))
        return complex_step;
    if (is_realigned) {
        step.kind = MP_STEP_REALIGNED;
        step.flags = MP_STEP_FROM_FP | MP_STEP_SAVES_FP;
    }
    return step;
}

bool mp_unwinder_find_step(uintptr_t ip, union mp_unwind_step *step)
{
    struct unwind_target target = {.ip = ip};
    unw_cursor_t cursor;
    if (unusable || unw_init_remote(&cursor, address_space, &target) != 0)
        return false;
    int stepped = unw_step(&cursor);
    if (target.has_no_information)
        return false;
    unw_word_t sp, caller_ip, fp;
    if (stepped == 0)
        *step = (union mp_unwind_step){.kind = MP_STEP_OUTERMOST};
    else if (stepped < 0 || unw_get_reg(&cursor, UNW_REG_SP, &sp) ||
             unw_get_reg(&cursor, UNW_REG_IP, &caller_ip) || unw_get_reg(&cursor, MP_REGISTER_FP, &fp))
        *step = complex_step;
    else
        *step = step_from_symbols(sp, caller_ip, fp);
    return true;
}

bool mp_unwinder_is_function_start(uintptr_t address)
{
    struct unwind_target target = {0};
    unw_proc_info_t function;
    return !unusable && find_procedure(address_space, address, &function, false, &target) == 0 &&
           function.start_ip == address;
}

struct complex_step {
    struct mp_unwind_frame *frame;
    struct mp_step_inputs *inputs;
    bool is_taken;
};

/* Only a walk from the top can tell where a stack frame's callees have saved its registers. */
static bool walk_to(unw_cursor_t *cursor, const struct mp_unwind_frame *frame)
{
    for (int steps = 0; steps < MAX_SHIM_FRAMES + 2 * MP_MAX_FRAMES && unw_step(cursor) > 0; steps++) {
        unw_word_t sp;
        if (unw_get_reg(cursor, UNW_REG_SP, &sp) == 0 && sp == frame->sp)
            return true;
    }
    return false;
}

static void take_complex_step(void *argument)
{
    struct complex_step *job = argument;
    struct unwind_target target = {.context = &caller_registers};
    unw_cursor_t cursor;
    if (unusable || unw_init_remote(&cursor, address_space, &target) != 0 || !walk_to(&cursor, job->frame))
        return;
    unw_save_loc_t fp_before, fp_after;
    unw_get_save_loc(&cursor, MP_REGISTER_FP, &fp_before);
    target.inputs = job->inputs;
    unw_word_t sp, ip, fp = job->frame->fp;
    if (unw_step(&cursor) <= 0 || unw_get_reg(&cursor, UNW_REG_SP, &sp) ||
        unw_get_reg(&cursor, UNW_REG_IP, &ip))
        return;
    unw_get_save_loc(&cursor, MP_REGISTER_FP, &fp_after);
    if (fp_after.type != fp_before.type ||
        (fp_after.type == UNW_SLT_MEMORY && fp_after.u.addr != fp_before.u.addr))
        unw_get_reg(&cursor, MP_REGISTER_FP, &fp);
    *job->frame = (struct mp_unwind_frame){mp_plain_return_address(ip), sp, fp};
    job->is_taken = true;
}

bool mp_unwinder_step(struct mp_unwind_frame *frame, struct mp_step_inputs *inputs)
{
    struct complex_step job = {frame, inputs, false};
    mp_unwinder_run(take_complex_step, &job);
    return job.is_taken;
}

struct walk_job {
    struct mp_unwind_frame frame;
    uint32_t max_count;
    struct mp_plain_walk *walk;
};

static void walk_plainly(void *argument)
{
    const struct walk_job *job = argument;
    struct mp_plain_walk *walk = job->walk;
    struct unwind_target target = {.context = &caller_registers};
    unw_cursor_t cursor;
    if (unusable || unw_init_remote(&cursor, address_space, &target) != 0 || !walk_to(&cursor, &job->frame))
        return;
    for (bool is_interrupted = false; walk->count < job->max_count;) {
        unw_word_t ip;
        unw_get_reg(&cursor, UNW_REG_IP, &ip);
        ip = mp_plain_return_address(ip);
        walk->ips[walk->count++] = is_interrupted ? (ip + 1) | MP_IP_INTERRUPTED : ip;
        struct dl_find_object object;
        if (_dl_find_object((void *)ip, &object) != 0)
            return;
        int stepped = unw_step(&cursor);
        if (stepped <= 0 || target.has_no_information) {
            walk->is_whole = stepped == 0 && !target.has_no_information;
            return;
        }
        is_interrupted = !is_interrupted && mp_code_returns_from_signal((const uint8_t *)ip);
    }
}

void mp_unwinder_walk(struct mp_unwind_frame frame, uint32_t max_count, struct mp_plain_walk *walk)
{
    walk->count = 0;
    walk->is_whole = false;
    walk->may_end_early = MP_NEW_LIBUNWIND_ENDS_EARLY && UNW_VERSION >= UNW_VERSION_CODE(1, 8);
    mp_unwinder_run(walk_plainly, &(struct walk_job){frame, max_count, walk});
}

struct exit_search {
    struct dl_find_object libc;
    struct mp_exit_caller *caller;
};

static void find_exit_caller(void *argument)
{
    static const int saved[] = {MP_CALLEE_SAVED_REGISTERS};
    struct exit_search *search = argument;
    struct mp_exit_caller *caller = search->caller;
    caller->sp = mp_context_register(&caller_context, MP_REGISTER_SP);
    for (size_t i = 0; i < sizeof saved / sizeof *saved; i++)
        caller->registers[i] = mp_context_register(&caller_context, saved[i]);

    struct unwind_target target = {.context = &caller_registers};
    unw_cursor_t cursor;
    if (unusable || unw_init_remote(&cursor, address_space, &target) != 0)
        return;
    /* A signal frame stays in view: it holds the registers of what was interrupted. */
    for (int steps = 0; steps < MAX_SHIM_FRAMES && unw_step(&cursor) > 0 && unw_is_signal_frame(&cursor) <= 0;
         steps++) {
        unw_word_t ip;
        unw_get_reg(&cursor, UNW_REG_IP, &ip);
        unw_get_reg(&cursor, UNW_REG_SP, &caller->sp);
        for (size_t i = 0; i < sizeof saved / sizeof *saved; i++)
            unw_get_reg(&cursor, saved[i], &caller->registers[i]);
        const void *code = (void *)(mp_plain_return_address(ip) - 1);
        if (!mp_is_shim_code(code) &&
            (code < search->libc.dlfo_map_start || code >= search->libc.dlfo_map_end))
            return;
    }
}

void mp_unwinder_find_exit_caller(void *libc, struct mp_exit_caller *caller)
{
    struct exit_search search = {.caller = caller};
    _dl_find_object(libc, &search.libc);
    mp_unwinder_run(find_exit_caller, &search);
}
