#include "core/collector/attach/attach.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/collector/allocators/planner.h"
#include "core/collector/attach/filters.h"
#include "core/collector/attach/linked_functions.h"
#include "core/collector/attach/refusals.h"
#include "core/collector/attach/visit.h"
#include "core/collector/system/tasks.h"

enum { MAX_FUNCTION_BYTES = 1 << 20, LOCK_TRIES = 300, LOCK_REST_US = 10000 };

struct preparation {
    struct mp_attach_order order;
    GMappedFile *shim;
    const GPtrArray *named_functions;
    GArray *found;
    GArray *filtered; /* a thread for each different set of seccomp filters */
    uint64_t dlopen, dlerror;
};

static bool find_own_files(struct mp_visit *visit, struct preparation *preparation)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *collector = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(collector ? collector : "");
    g_autofree char *shim = g_canonicalize_filename("../libmemprof.so", collector ? folder : "/");
    g_strlcpy(preparation->order.shim_path, shim, sizeof preparation->order.shim_path);
    preparation->shim = g_mapped_file_new(shim, false, &error);
    return preparation->shim || mp_visit_fail(visit, "%s", error->message);
}

static GArray *list_filtered_threads(pid_t pid)
{
    GArray *filtered = g_array_new(false, false, sizeof(pid_t));
    g_autoptr(GArray) tids = mp_tasks_list(pid);
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < tids->len; i++) {
        pid_t tid = g_array_index(tids, pid_t, i);
        g_autofree char *status = mp_tasks_read(pid, tid, "status");
        if (mp_tasks_number(status, "\nSeccomp:", 10) && !mp_tasks_has_ended(pid, tid) &&
            g_hash_table_add(counts, GSIZE_TO_POINTER(mp_tasks_number(status, "\nSeccomp_filters:", 10))))
            g_array_append_val(filtered, tid);
    }
    return filtered;
}

static const char *check_filters(struct mp_visit *visit)
{
    struct preparation *preparation = visit->data;
    bool is_sandboxed = false;
    for (guint i = 0; i < preparation->filtered->len && !visit->failure; i++) {
        pid_t tid = g_array_index(preparation->filtered, pid_t, i);
        if (!g_hash_table_contains(visit->caller.pause.tracer.by_tid, GINT_TO_POINTER(tid))) {
            g_array_unref(preparation->filtered);
            preparation->filtered = list_filtered_threads(visit->pid);
            return "its threads come and go too fast";
        }
        visit->failure = mp_filters_obstacle(tid, &is_sandboxed);
    }
    g_autofree char *status = mp_tasks_read(visit->pid, visit->target->tid, "status");
    preparation->order.is_sandboxed = is_sandboxed;
    preparation->order.checked_filter_count =
        is_sandboxed ? 0 : mp_tasks_number(status, "\nSeccomp_filters:", 10);
    return NULL;
}

/* Until this has named the function, the thread calls none. So it never loads half a file. */
static void fill_file(struct mp_call_order *order, const struct mp_system_call *done)
{
    const struct mp_visit *visit = order->data;
    const struct preparation *preparation = visit->data;
    struct mp_remote_call *call = &order->call;
    if (done->number != SYS_memfd_create || call->function)
        return;
    g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", order->thread->tid, (int)done->result);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    size_t size_bytes = g_mapped_file_get_length(preparation->shim);
    bool is_filled = fd >= 0 && write(fd, g_mapped_file_get_contents(preparation->shim), size_bytes) ==
                                    (ssize_t)size_bytes;
    if (fd >= 0)
        close(fd);
    if (!is_filled)
        return;
    g_snprintf(call->text, sizeof call->text, MP_ATTACH_PATH_START "%d", (int)done->result);
    call->function = preparation->dlopen;
    call->arguments[0] = order->address + offsetof(struct mp_remote_call, text);
    call->arguments[1] = RTLD_NOW | RTLD_LOCAL;
    size_t start = offsetof(struct mp_remote_call, function);
    mp_tracer_write(order->thread->tid, order->address + start, (char *)call + start, sizeof *call - start);
}

static void explain_failed_load(struct mp_visit *visit, struct mp_tracee *thread)
{
    const struct preparation *preparation = visit->data;
    struct mp_call_order order = {thread, {.function = preparation->dlerror}, .may_block = true};
    char message[MP_MESSAGE_BYTES] = "it is out of memory or descriptors";
    if (mp_visit_call(visit, &order) && order.call.result &&
        pread(visit->target->memory_fd, message, sizeof message - 1, (off_t)order.call.result) < 0)
        *message = '\0';
    /* The second call frees the message. */
    mp_visit_call(visit, &order);
    mp_visit_fail(visit, "it could not load the shim: %s", message);
}

/* From a memfd, since the process may not be able to see our files, or to read them. */
static const char *load_shim(struct mp_visit *visit)
{
    if (!mp_safe_points_may_load(visit->points))
        return MP_LOADER_IS_BUSY;
    struct mp_call_order order = {mp_safe_points_free_thread(visit->points),
                                  {.wants_file = true, .text = "libmemprof.so"},
                                  .may_block = true,
                                  .after_system_call = fill_file,
                                  .data = visit};
    if (!order.thread)
        return MP_NO_THREAD_IS_FREE;
    if (mp_visit_call(visit, &order) && !order.call.result)
        explain_failed_load(visit, order.thread);
    return NULL;
}

static const char *list_detours(struct mp_visit *visit)
{
    struct preparation *preparation = visit->data;
    struct mp_tracee *thread = mp_safe_points_any_thread(visit->points);
    if (!thread || !mp_safe_points_may_load(visit->points))
        return MP_LOADER_IS_BUSY;
    const struct mp_tracee *first = visit->caller.pause.tracer.tracees->pdata[0];
    preparation->order.first_thread_pointer = mp_safe_points_thread_pointer(visit->points, first);
    preparation->order.go_code_start = visit->caller.guide.go_code_start;
    preparation->order.go_code_end = visit->caller.guide.go_code_end;
    MP_VISIT_WRITE(visit, order, &preparation->order, sizeof preparation->order);
    uint64_t found_count = preparation->found->len;
    MP_VISIT_WRITE(visit, found, preparation->found->data, found_count * sizeof(struct mp_found_function));
    MP_VISIT_WRITE(visit, found_count, &found_count, sizeof found_count);
    mp_visit_step(visit, MP_ATTACH_LIST, (struct mp_call_order){.thread = thread});
    return NULL;
}

struct planned_slots {
    GArray *detours;
    uint8_t (*slots)[MP_DETOUR_SLOT_BYTES];
};

static void plan_detour(struct mp_visit *visit, struct mp_detour *detour, uint8_t *slot)
{
    detour->size_bytes = MIN(detour->size_bytes, MAX_FUNCTION_BYTES);
    g_autofree uint8_t *code = g_malloc0(detour->size_bytes + MP_DETOUR_PADDING_BYTES);
    bool is_read = pread(visit->target->memory_fd, code, detour->size_bytes + MP_DETOUR_PADDING_BYTES,
                         (off_t)detour->function) >= (ssize_t)detour->size_bytes;
    const char *obstacle = is_read ? mp_planner_plan(detour, code, slot) : "it has been unloaded";
    if (obstacle && detour->is_required)
        mp_visit_fail(visit, "its %.*s cannot be hooked safely, since %s; start it under memprof run instead",
                      (int)sizeof detour->name, detour->name, obstacle);
}

static const char *write_slots(struct mp_visit *visit)
{
    const struct planned_slots *planned = visit->data;
    const struct mp_detour *detours = (const void *)planned->detours->data;
    bool is_written = MP_VISIT_WRITE(visit, detours, detours, planned->detours->len * sizeof *detours);
    for (guint i = 0; i < planned->detours->len; i++)
        is_written &=
            mp_target_write(visit->target, detours[i].slot, planned->slots[i], MP_DETOUR_SLOT_BYTES);
    if (!is_written)
        mp_visit_fail(visit, "the system does not let a tracer write its code");
    return NULL;
}

static void plan_detours(struct mp_visit *visit)
{
    g_autoptr(GArray) detours = mp_visit_detours(visit);
    g_autofree void *slots = g_malloc0_n(detours->len, MP_DETOUR_SLOT_BYTES);
    struct planned_slots planned = {detours, slots};
    for (guint i = 0; i < detours->len; i++)
        plan_detour(visit, &g_array_index(detours, struct mp_detour, i), planned.slots[i]);
    visit->data = &planned;
    mp_visit_in_pause(visit, write_slots);
    visit->data = NULL;
}

static void prepare(struct mp_visit *visit)
{
    struct preparation *preparation = visit->data;
    preparation->dlopen = mp_target_symbol(visit->target->libc, "dlopen").start;
    preparation->dlerror = mp_target_symbol(visit->target->libc, "dlerror").start;
    preparation->filtered = list_filtered_threads(visit->pid);
    if (!find_own_files(visit, preparation) ||
        (preparation->filtered->len && !mp_visit_in_pause(visit, check_filters)))
        return;
    if (!visit->shim && !(mp_visit_in_pause(visit, load_shim) && mp_visit_look(visit)))
        return;
    if (!visit->shim)
        mp_visit_fail(visit, "it loaded the shim, which then did not start");
    if (!visit->shim || !mp_visit_undo(visit))
        return;
    preparation->found = mp_linked_functions_find(visit->target, preparation->named_functions);
    if (preparation->found->len > MP_MAX_FOUND_FUNCTIONS)
        mp_visit_fail(visit, "it has more than %d functions to hook", MP_MAX_FOUND_FUNCTIONS);
    else if (mp_visit_in_pause(visit, list_detours))
        plan_detours(visit);
}

static void check_not_recorded(struct mp_visit *visit)
{
    visit->failure = mp_refusal_of_recorded(visit->target);
}

char *mp_attach_lock(pid_t pid, int *lock)
{
    /* Only those who may trace it can open this file. */
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", pid);
    *lock = open(path, O_RDONLY | O_CLOEXEC);
    char *failure = mp_visit(pid, check_not_recorded, NULL);
    for (int tries = 0; !failure && *lock >= 0 && flock(*lock, LOCK_EX | LOCK_NB) != 0;
         g_usleep(LOCK_REST_US))
        if (++tries == LOCK_TRIES)
            failure = g_strdup("another memprof is attaching to it or detaching from it; try again later");
    return failure;
}

char *mp_attach_prepare(pid_t pid, const GPtrArray *named_functions)
{
    struct preparation preparation = {.named_functions = named_functions};
    char *failure = mp_visit(pid, prepare, &preparation);
    g_clear_pointer(&preparation.found, g_array_unref);
    g_clear_pointer(&preparation.shim, g_mapped_file_unref);
    g_clear_pointer(&preparation.filtered, g_array_unref);
    return failure;
}

struct beginning {
    void (*adopt)(void *data, int connection);
    void *data;
};

static void take_connection(struct mp_call_order *order, const struct mp_system_call *done)
{
    struct mp_visit *visit = order->data;
    const struct beginning *beginning = visit->data;
    int ends[2];
    if (done->number != SYS_socketpair ||
        !mp_target_read(visit->target, done->arguments[3], ends, sizeof ends))
        return;
    int connection = mp_tasks_copy_descriptor(visit->pid, ends[1]);
    if (connection >= 0)
        beginning->adopt(beginning->data, connection);
    else
        mp_visit_fail(visit,
                      "its socket cannot be taken over (%s); that needs Linux 5.6, and a first thread that "
                      "has not ended",
                      g_strerror(errno));
}

static const char *greet(struct mp_visit *visit)
{
    if (!mp_safe_points_may_load(visit->points))
        return MP_LOADER_IS_BUSY;
    struct mp_tracee *thread = mp_safe_points_free_thread(visit->points);
    if (thread)
        mp_visit_step(visit, MP_ATTACH_BEGIN,
                      (struct mp_call_order){thread, .may_block = true, .after_system_call = take_connection,
                                             .data = visit});
    return thread ? NULL : MP_NO_THREAD_IS_FREE;
}

static const char *activate(struct mp_visit *visit)
{
    g_autoptr(GArray) array = mp_visit_detours(visit);
    g_autoptr(GArray) replaced = mp_address_set_new();
    const struct mp_detour *detours = (const void *)array->data;
    for (guint i = 0; i < array->len; i++)
        if (detours[i].jump[0])
            mp_address_set_add(replaced, (struct mp_span){detours[i].function + 1,
                                                          detours[i].function + MP_DETOUR_JUMP_BYTES});
    mp_address_set_sort(replaced);
    struct mp_tracee *thread = mp_safe_points_any_thread(visit->points);
    if (!thread || !mp_safe_points_may_list(visit->points))
        return MP_LOADER_IS_BUSY;
    if (mp_safe_points_any_inside(visit->points, replaced))
        return "a signal handler has interrupted the first instructions of malloc or a function like it";
    if (!mp_visit_step(visit, MP_ATTACH_ACTIVATE, (struct mp_call_order){.thread = thread}))
        return NULL;
    for (guint i = 0; i < array->len; i++) {
        uint8_t present[MP_DETOUR_JUMP_BYTES];
        if (detours[i].jump[0] &&
            mp_target_read(visit->target, detours[i].function, present, sizeof present) &&
            memcmp(present, detours[i].original, sizeof present) == 0)
            mp_target_write(visit->target, detours[i].function, detours[i].jump, sizeof detours[i].jump);
    }
    return NULL;
}

static void begin(struct mp_visit *visit)
{
    if (!visit->shim)
        mp_visit_fail(visit, "it runs another program now");
    else if (mp_visit_in_pause(visit, greet))
        mp_visit_in_pause(visit, activate);
}

char *mp_attach_begin(pid_t pid, void (*adopt)(void *data, int connection), void *data)
{
    return mp_visit(pid, begin, &(struct beginning){adopt, data});
}
