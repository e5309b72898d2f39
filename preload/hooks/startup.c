#include "preload/session/startup.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "preload/hooks/found_functions.h"
#include "preload/hooks/module_search.h"
#include "preload/hooks/resolve.h"
#include "preload/recording/allocator_stats.h"
#include "preload/recording/exit_state.h"
#include "preload/recording/note.h"
#include "preload/recording/sampling.h"
#include "preload/recording/thread.h"
#include "preload/recording/unseen.h"
#include "preload/session/environment.h"
#include "preload/session/real.h"
#include "preload/unwinding/step_cache.h"
#include "preload/unwinding/unwinder.h"
#include "wire/launch.h"
#include "wire/sandbox.h"
#include "wire/text.h"

bool mp_started;

/* By this the collector knows what a child has inherited. */
static __thread uint64_t fork_number;

void mp_fork_prepare(void)
{
    fork_number = (uint64_t)mp_process->id << 32 | ++mp_process->fork_count;
    mp_note(MP_TO_NAME, MP_NOTE_FORKING, MP_VALUES(fork_number), NULL, 0);
    mp_allocator_stats_before_fork();
    mp_unwinder_before_fork();
}

void mp_fork_in_parent(void)
{
    mp_unwinder_after_fork_in_parent();
}

void mp_fork_in_child(void)
{
    struct mp_internal_section section = mp_internal_begin();
    mp_unwinder_after_fork_in_child();
    mp_rings_after_fork();
    mp_process_after_fork();
    mp_sampling_reseed();
    mp_thread_introduce();
    mp_internal_end(&section);
    mp_note(MP_TO_NAME, MP_NOTE_FORKED, MP_VALUES(fork_number), NULL, 0);
    mp_unseen_after_fork();
    mp_found_functions_after_fork();
    mp_exit_state_allow_collector();
    mp_hooks_signals_begin();
    mp_allocator_stats_allow();
}

/* memprof's own programs define it. With the preload still exported, reading a capture makes no new one. */
extern const char memprof_is_own_command __attribute__((weak, visibility("default")));

struct mp_control *mp_begin_recording(int connection, const char *name, uint64_t *inodes,
                                      char message[MP_MESSAGE_BYTES])
{
    mp_handshake_greet(connection, name, MP_ROLE_PROCESS);
    /* These take about as long as the answer. */
    bool has_memory = mp_step_cache_init() && mp_unwinder_init() && mp_rings_init() && mp_process_init();
    struct mp_control *control = mp_process_enter(connection, name, inodes, message);
    if (!control)
        return NULL;
    if (!has_memory || !mp_sampling_init(control->sample_bytes)) {
        control->events_without_ring++;
        mp_process_leave();
        mp_join(message, MP_MESSAGE_BYTES, (const char *const[]){"out of memory", NULL});
        return NULL;
    }
    mp_process_begin(control);
    mp_hooks_malloc_begin_recording();
    mp_hooks_stack_switching_begin_recording();
    return control;
}

/* A failure goes untold: the session may be over, and one that runs reports the programs that it missed. */
static struct mp_control *join_session(const char *name)
{
    int connection = strchr(name, '.') ? mp_handshake_connect(name, NULL, geteuid()) : -1;
    if (connection < 0 && strchr(name, '.'))
        connection = mp_handshake_connect(name, "", geteuid());
    char message[MP_MESSAGE_BYTES];
    return connection < 0 ? NULL : mp_begin_recording(connection, name, NULL, message);
}

static struct mp_control *start_session(void)
{
    char message[MP_MESSAGE_BYTES];
    int connection =
        mp_launch(mp_environment_shim_path(), (const char *)getauxval(AT_EXECFN), getpid(), message);
    struct mp_control *control = connection < 0 ? NULL : mp_begin_recording(connection, NULL, NULL, message);
    if (!control)
        mp_process_say(message, "; the program runs unrecorded");
    return control;
}

static struct mp_control *find_session(void)
{
    const char *name = mp_environment_inherited_session();
    if (name)
        return join_session(name);
    struct mp_control *control = &memprof_is_own_command ? NULL : start_session();
    mp_environment_set_session(control && !mp_sandbox()->against_joining ? control->name : NULL);
    return control;
}

static void begin_from_start(void)
{
    mp_process_announce();
    mp_allocator_stats_allow();
    mp_exit_state_allow_collector();
    mp_hooks_signals_begin();
    pthread_atfork(mp_fork_prepare, mp_fork_in_parent, mp_fork_in_child);
    mp_thread_introduce();
}

static void enter_session(void)
{
    mp_exit_install();
    mp_process_remember_stderr();
    mp_environment_read();
    if (find_session())
        begin_from_start();
    mp_environment_publish();
}

void mp_resolve_all(void)
{
    mp_real_resolve();
    mp_hooks_malloc_resolve();
    mp_hooks_new_resolve();
    mp_hooks_jemalloc_resolve();
    mp_hooks_exec_resolve();
    mp_hooks_loader_resolve();
    mp_hooks_prctl_resolve();
    mp_hooks_signals_resolve();
    mp_hooks_stack_switching_resolve();
    mp_api_resolve();
    mp_hooks_mmap_resolve();
    mp_allocator_stats_resolve();
    mp_exit_state_resolve();
    mp_exit_resolve();
}

void mp_start(void)
{
    mp_started = true;
    struct mp_internal_section section = mp_internal_begin();
    mp_resolve_all();
    if (!mp_real.is_sanitizer)
        enter_session();
    mp_internal_end(&section);
}

/* Otherwise AddressSanitizer ends the program for having a library ahead of its own. */
MP_EXPORT const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

__attribute__((constructor)) static void start_with_library(void)
{
    if (mp_attach_is_loader()) {
        mp_attach_stand_by();
        return;
    }
    mp_startup();
    if (mp_real.is_sanitizer) {
        /* Within a session, the collector reports it. */
        mp_process_remember_stderr();
        if (!getenv(MP_SESSION_VARIABLE) && !&memprof_is_own_command)
            mp_process_say("a sanitizer owns this program's heap", "; the program runs unrecorded");
        return;
    }
    /* If a hook started the shim before libc's constructor, that has since put the first environment back. */
    mp_environment_publish();
    if (!mp_control)
        return;
    mp_module_search_at_start();
    mp_hooks_go_exit_begin();
}
