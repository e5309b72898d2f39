/* The shim's side of wire/attach.h. Each step interrupts a thread of the program, with its signals blocked.
 */
#include <sys/mman.h>
#include <sys/socket.h>

#include "preload/hooks/hooked_functions.h"
#include "preload/hooks/instrumented.h"
#include "preload/hooks/module_search.h"
#include "preload/hooks/resolve.h"
#include "preload/recording/allocator_stats.h"
#include "preload/recording/errands.h"
#include "preload/recording/note.h"
#include "preload/session/detours.h"
#include "preload/session/dynamic.h"
#include "preload/session/environment.h"
#include "preload/session/real.h"
#include "preload/session/reset.h"
#include "preload/session/startup.h"
#include "wire/arch_attach.h"
#include "wire/text.h"

struct lasting_state {
    struct mp_attach_state shared;
    uint16_t recording_count;
    char variables[];
};

MP_EXPORT extern struct mp_attach_guide memprof_attach_guide __attribute__((alias("guide")));
static struct mp_attach_guide guide = {.version = MP_WIRE_VERSION};

static struct lasting_state *lasting(void)
{
    return (struct lasting_state *)guide.state;
}

static bool fail(const char *reason)
{
    MP_JOIN(mp_attach_state->failure, reason);
    return false;
}

static bool list(void)
{
    mp_attach_state->progress.is_used = true;
    return (mp_hooked_functions_list() && mp_module_search_list_attached()) ||
           fail("no memory is free near its allocator");
}

static bool begin(void)
{
    const struct mp_attach_order *order = &mp_attach_state->order;
    struct mp_internal_section section = mp_internal_begin();
    mp_resolve_all();
    mp_process_remember_stderr();
    int ends[2];
    struct mp_control *control = NULL;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0) {
        /* By now the collector has a copy. */
        mp_close_descriptors(&ends[1], 1);
        control =
            mp_begin_recording(ends[0], NULL, mp_attach_state->progress.inodes, mp_attach_state->failure);
    } else {
        fail("it has no file descriptors left");
    }
    if (control) {
        mp_process_is_sandboxed = order->is_sandboxed;
        mp_freeze_guide.go_code_start = order->go_code_start;
        mp_freeze_guide.go_code_end = order->go_code_end;
        mp_freeze_guide.checked_filter_count = order->checked_filter_count;
        mp_environment_attach(order->shim_path, control->name);
        /* Never 0, which a preloaded shim has used. */
        mp_id_base = (lasting()->recording_count++ % UINT16_MAX + 1U) * MP_NAME_IDS;
    }
    bool has_begun = control && (mp_process_introduce() || fail("it is out of memory"));
    if (has_begun) {
        mp_hooked_functions_resolve();
        mp_allocator_stats_allow();
        mp_module_search_begin_attached();
    }
    mp_internal_end(&section);
    return has_begun;
}

static void activate(enum mp_attach_step step)
{
    bool is_active = step == MP_ATTACH_ACTIVATE;
    mp_attach_state->progress.is_active = is_active;
    if (step != MP_ATTACH_DEACTIVATE_UNLISTED)
        mp_instrumented_connect(is_active);
    (is_active ? mp_hooks_signals_begin : mp_hooks_signals_end)();
}

/* What is left of the shim then does nothing, should an old pointer still lead into it. */
static void become_dormant(void)
{
    mp_started = true;
    mp_attach_state = &lasting()->shared;
}

static void reset(void)
{
    for (uint32_t i = 0; i < mp_attach_state->progress.range_count; i++) {
        const struct mp_span *range = &mp_attach_state->ranges[i];
        mp_shared_unmap((void *)range->start, range->end - range->start);
    }
    mp_reset(lasting()->variables);
    become_dormant();
    mp_attach_state->progress = (struct mp_attach_progress){0};
}

static long take_step(enum mp_attach_step step)
{
    if (step == MP_ATTACH_LIST)
        return list();
    if (step == MP_ATTACH_BEGIN)
        return begin();
    if (step == MP_ATTACH_RESET)
        reset();
    else
        activate(step);
    return true;
}

static int describe_thread_locals(struct dl_phdr_info *module, size_t size_bytes, void *shim)
{
    (void)size_bytes;
    for (size_t i = 0; module->dlpi_addr == ((const struct link_map *)shim)->l_addr && i < module->dlpi_phnum;
         i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type != PT_TLS)
            continue;
        guide.tls_bytes = segment->p_memsz;
        guide.tls_image = module->dlpi_addr + segment->p_vaddr;
        guide.tls_image_bytes = segment->p_filesz;
    }
    return 0;
}

bool mp_attach_is_loader(void)
{
    const char *path = mp_dynamic_object_at(&guide).dlfo_link_map->l_name;
    return guide.state || strncmp(path, MP_ATTACH_PATH_START, strlen(MP_ATTACH_PATH_START)) == 0;
}

void mp_attach_stand_by(void)
{
    struct link_map *shim = mp_dynamic_object_at(&guide).dlfo_link_map;
    /* A debugger would open its own descriptor of that number. */
    memcpy(shim->l_name, "libmemprof.so", sizeof "libmemprof.so");
    mp_started = true;
    long state = syscall(SYS_mmap, NULL, sizeof(struct lasting_state) + mp_reset_saved_bytes(),
                         PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1L, 0L);
    if (state == -1)
        return;
    struct mp_freeze_guide errands;
    mp_errands_describe(&errands);
    dl_iterate_phdr(describe_thread_locals, shim);
    guide.tls_offset =
        (char *)&mp_is_internal - (char *)__builtin_thread_pointer() - MP_THREAD_LOCAL_OFFSET(mp_is_internal);
    guide.after_rest = errands.after_rest;
    guide.after_wait = errands.after_wait;
    guide.step = (uintptr_t)take_step;
    guide.state = (uint64_t)state;
    mp_reset_save(lasting()->variables);
    become_dormant();
}
