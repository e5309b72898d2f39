#include "core/collector/attach/safe_points.h"

#include "core/collector/system/tasks.h"

#include <linux/futex.h>
#include <pthread.h>

/* A signal handler, or anything that a hook calls, uses less stack than this. */
enum { NEAR_STACK_BYTES = 64 << 10, MAX_WALKS = 16 };

/* The order in which glibc's loader keeps them. */
enum { LOAD_LOCK, LIST_LOCK, TLS_LOCK, LOADER_LOCKS };

struct mp_safe_points {
    struct mp_caller *caller;
    uint64_t loader_locks;
    GArray *locking_code;   /* may hold a lock that dlopen needs, also while it sleeps */
    GArray *allocator_code; /* may too, but not while it waits for a file or a condition */
    struct mp_span raw_system_call;
    guint next_thread;
};

/* They are private, but are the only three recursive mutexes in a row there. */
static uint64_t find_loader_locks(const struct mp_target *target)
{
    struct mp_span data = mp_target_symbol(target->loader, "_rtld_global");
    for (uint64_t address = data.start; address + LOADER_LOCKS * sizeof(pthread_mutex_t) <= data.end;
         address += sizeof(void *)) {
        pthread_mutex_t locks[LOADER_LOCKS];
        bool are_recursive = mp_target_read(target, address, locks, sizeof locks);
        for (int i = 0; i < LOADER_LOCKS; i++)
            are_recursive &=
                locks[i].__data.__kind == PTHREAD_MUTEX_RECURSIVE && !locks[i].__data.__list.__next;
        if (are_recursive)
            return address;
    }
    return 0;
}

static bool add_if_locking(void *set, const char *name, struct mp_span span)
{
    static const char *const patterns[] = {"*alloc", "*memalign", "free",           "malloc_*", "mallinfo*",
                                           "*fork",  "exit",      "pthread_create", "*atexit",  "*atfork"};
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++)
        if (g_pattern_match_simple(patterns[i], name))
            mp_address_set_add(set, span);
    return false;
}

static bool add_if_allocators(void *set, const char *name, struct mp_span span)
{
    static const char *const parts[] = {"alloc", "Alloc",  "free",  "memalign", "je_", "mi_",
                                        "tc_",   "tcache", "arena", "_Zn",      "_Zd"};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (strstr(name, parts[i]))
            mp_address_set_add(set, span);
    return false;
}

/* In a program that has its own malloc, the functions of that can be told only by their names. */
static void add_allocator(struct mp_safe_points *points, const struct mp_target_module *module)
{
    if (mp_target_symbol(module, "main").end && mp_target_symbol(module, "_start").end)
        mp_target_each_symbol(module, add_if_allocators, points->allocator_code);
    else
        mp_address_set_add(points->allocator_code, module->code);
}

struct mp_safe_points *mp_safe_points_new(struct mp_caller *caller)
{
    const struct mp_target *target = caller->target;
    struct mp_safe_points points = {caller, find_loader_locks(target),
                                    .raw_system_call = mp_target_symbol(target->libc, "syscall")};
    if (!points.loader_locks)
        return NULL;
    points.locking_code = mp_address_set_new();
    points.allocator_code = mp_address_set_new();
    mp_address_set_add(points.locking_code, target->loader->code);
    mp_target_each_symbol(target->libc, add_if_locking, points.locking_code);
    for (guint i = 0; i < target->modules->len; i++) {
        const struct mp_target_module *module = target->modules->pdata[i];
        if (module != target->libc && mp_target_symbol(module, "malloc").end)
            add_allocator(&points, module);
        if (mp_target_symbol(module, "_cgo_topofstack").end) {
            caller->guide.go_code_start = module->code.start;
            caller->guide.go_code_end = module->code.end;
        }
    }
    mp_address_set_sort(points.locking_code);
    mp_address_set_sort(points.allocator_code);
    return g_memdup2(&points, sizeof points);
}

void mp_safe_points_free(struct mp_safe_points *points)
{
    g_array_unref(points->locking_code);
    g_array_unref(points->allocator_code);
    g_free(points);
}

static bool is_unlocked(const struct mp_safe_points *points, size_t index)
{
    pthread_mutex_t lock;
    return mp_target_read(points->caller->target, points->loader_locks + index * sizeof lock, &lock,
                          sizeof lock) &&
           !lock.__data.__lock;
}

bool mp_safe_points_may_list(const struct mp_safe_points *points)
{
    return is_unlocked(points, LIST_LOCK);
}

bool mp_safe_points_may_load(const struct mp_safe_points *points)
{
    return is_unlocked(points, LOAD_LOCK) && is_unlocked(points, LIST_LOCK) && is_unlocked(points, TLS_LOCK);
}

static bool contains(const GArray *set, uint64_t address)
{
    return mp_address_set_bytes_in(set, (struct mp_span){address, address + 1});
}

static bool is_within(struct mp_span span, uint64_t address)
{
    return address >= span.start && address < span.end;
}

uint64_t mp_safe_points_thread_pointer(const struct mp_safe_points *points, const struct mp_tracee *thread)
{
    uint64_t pointer = mp_traced_thread_pointer(&thread->registers), self = 0;
    return thread->state == MP_TRACEE_STOPPED && mp_traced_sp(&thread->registers) &&
                   mp_target_read(points->caller->target, pointer, &self, sizeof self) && self == pointer
               ? pointer
               : 0;
}

/* It needs room below its stack pointer, which a goroutine lacks. */
static bool can_call(const struct mp_safe_points *points, const struct mp_tracee *thread)
{
    const struct mp_caller *caller = points->caller;
    uint64_t pointer = mp_safe_points_thread_pointer(points, thread), sp = mp_traced_sp(&thread->registers);
    if (!pointer)
        return false;
    const struct mp_mapping *stack = mp_maps_find(caller->target->maps, sp);
    return !caller->guide.go_code_end || (stack && (g_str_equal(stack->path, "[stack]") ||
                                                    stack == mp_maps_find(caller->target->maps, pointer)));
}

struct mp_tracee *mp_safe_points_any_thread(const struct mp_safe_points *points)
{
    const GPtrArray *threads = points->caller->pause.tracer.tracees;
    for (guint i = 0; i < threads->len; i++)
        if (can_call(points, threads->pdata[i]))
            return threads->pdata[i];
    return NULL;
}

/* Whether it waits for something outside the C library, as opposed to one of that library's own locks. */
static bool is_idle(const struct mp_safe_points *points, const struct mp_system_call *call)
{
    if (call->number < 0 || call->result > MP_RESTART || call->result < MP_RESTART_FROM_BLOCK ||
        call->number == SYS_clone || call->number == SYS_clone3)
        return false;
    return call->number != SYS_futex || (call->arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET ||
           is_within(points->raw_system_call, call->pc);
}

struct inspection {
    const struct mp_safe_points *points;
    bool is_idle, is_innermost;
};

static bool is_at_system_call(const struct mp_target *target, uint64_t pc)
{
    char code[4];
    return mp_target_read(target, pc - 2, code, sizeof code) &&
           (memcmp(code, "\x0f\x05", 2) == 0 || memcmp(code + 2, "\x0f\x05", 2) == 0);
}

/* Most of the C library's functions have no symbol, so any that runs may be a part of malloc. */
static bool is_unsafe_frame(void *data, uint64_t pc, bool was_running)
{
    struct inspection *inspection = data;
    const struct mp_safe_points *points = inspection->points;
    const struct mp_target *target = points->caller->target;
    bool is_innermost = inspection->is_innermost;
    inspection->is_innermost = false;
    inspection->is_idle &= is_innermost || !was_running;
    /* The kernel's frame for a signal counts as running too. It is at the system call that ends a handler. */
    if (was_running && is_within(target->libc->code, pc) &&
        !(is_innermost ? inspection->is_idle
                       : is_at_system_call(target, pc) || is_at_system_call(target, pc + 7)))
        return true;
    return contains(points->locking_code, pc) ||
           (!inspection->is_idle && contains(points->allocator_code, pc));
}

struct mp_tracee *mp_safe_points_free_thread(struct mp_safe_points *points)
{
    const GPtrArray *threads = points->caller->pause.tracer.tracees;
    int walks = 0;
    /* An idle thread is not missed. After a pause that found none, others get their turn. */
    enum { IDLE, BUSY, PARENT };
    for (int wanted = IDLE; wanted <= PARENT; wanted++) {
        for (guint i = 0; i < threads->len && walks < MAX_WALKS; i++) {
            struct mp_tracee *thread = threads->pdata[(points->next_thread + i) % threads->len];
            struct user_regs_struct registers = mp_caller_registers(points->caller, thread);
            struct mp_system_call call = mp_traced_call(&registers);
            struct inspection inspection = {points, is_idle(points, &call), true};
            /* While a parent is traced, its SIGCHLD wakes some other thread, even if it is ignored. */
            bool is_parent = mp_tasks_has_children(points->caller->pause.tracer.pid, thread->tid);
            if ((is_parent            ? PARENT
                 : inspection.is_idle ? IDLE
                                      : BUSY) != wanted ||
                !can_call(points, thread))
                continue;
            walks++;
            if (!mp_target_walk(points->caller->target, &registers, is_unsafe_frame, &inspection) &&
                !inspection.is_innermost)
                return thread;
        }
    }
    points->next_thread += MAX_WALKS;
    return NULL;
}

static bool is_frame_inside(void *addresses, uint64_t pc, bool was_running G_GNUC_UNUSED)
{
    return contains(addresses, pc);
}

/* Far quicker than a walk, but it also finds what old calls have left. */
static bool stack_mentions(const struct mp_target *target, uint64_t sp, const GArray *addresses)
{
    static uint64_t words[NEAR_STACK_BYTES / sizeof(uint64_t)];
    const struct mp_span *spans = (const void *)addresses->data;
    const struct mp_span all = {spans[0].start, spans[addresses->len - 1].end};
    const struct mp_mapping *stack = mp_maps_find(target->maps, sp);
    ssize_t length =
        pread(target->memory_fd, words, stack ? MIN(sizeof words, stack->end - sp) : sizeof words,
              (off_t)(sp & -sizeof *words));
    for (ssize_t i = 0; i < length / (ssize_t)sizeof *words; i++)
        if (is_within(all, words[i]) && contains(addresses, words[i]))
            return true;
    return false;
}

bool mp_safe_points_any_inside(const struct mp_safe_points *points, const GArray *addresses)
{
    const GPtrArray *threads = points->caller->pause.tracer.tracees;
    struct mp_target *target = points->caller->target;
    for (guint i = 0; i < threads->len && addresses->len; i++) {
        const struct mp_tracee *thread = threads->pdata[i];
        struct user_regs_struct registers = mp_caller_registers(points->caller, thread);
        struct mp_system_call call = mp_traced_call(&registers);
        if (thread->state == MP_TRACEE_STOPPED &&
            (contains(addresses, call.pc) ||
             (stack_mentions(target, call.sp, addresses) &&
              mp_target_walk(target, &registers, is_frame_inside, (void *)addresses))))
            return true;
    }
    return false;
}
