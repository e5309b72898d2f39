#include "core/collector/attach/refusals.h"

#include <unistd.h>

#include "core/collector/freeze/obstacles.h"
#include "core/collector/system/tasks.h"
#include "wire/control.h"

#define RUN_INSTEAD "; start it under memprof run instead"

enum { YAMA_NOBODY = 3 };

static uint64_t yama_scope(void)
{
    g_autofree char *text = NULL;
    return g_file_get_contents("/proc/sys/kernel/yama/ptrace_scope", &text, NULL, NULL)
               ? g_ascii_strtoull(text, NULL, 10)
               : 0;
}

char *mp_refusal_of_access(pid_t pid, int cause)
{
    g_autofree char *status = mp_tasks_read(pid, pid, "status");
    uint64_t user = mp_tasks_number(status, "\nUid:", 10),
             tracer = mp_tasks_number(status, "\nTracerPid:", 10), scope = yama_scope();
    if (!status)
        return g_strdup("there is no such process");
    if (cause == ENOENT || cause == ESRCH)
        return g_strdup("it has ended, runs another program now, or is a thread of the kernel's");
    if (cause == ETIMEDOUT)
        return mp_obstacle_to_stop(status, cause);
    if (tracer)
        return g_strdup_printf("a debugger or another tracer (pid %" G_GUINT64_FORMAT
                               ") is attached to it; detach that first",
                               tracer);
    if (user != geteuid() && geteuid() != 0)
        return g_strdup_printf("it belongs to another user (uid %" G_GUINT64_FORMAT
                               "); attach as that user, or with sudo",
                               user);
    if (scope == YAMA_NOBODY)
        return g_strdup(
            "Yama forbids ptrace until the next boot (kernel.yama.ptrace_scope is 3)" RUN_INSTEAD);
    if (geteuid() == 0)
        return g_strdup("ptrace is not permitted; attach from the host, or give this container "
                        "CAP_SYS_PTRACE (docker run --cap-add SYS_PTRACE)");
    if (scope)
        return g_strdup("Yama does not let users trace their own processes; attach with sudo, or set "
                        "kernel.yama.ptrace_scope to 0");
    return g_strdup("ptrace is not permitted: it has changed its user or cleared PR_SET_DUMPABLE, or a "
                    "security module such as Yama protects it; attach with sudo");
}

static bool has_module(const struct mp_target *target, const char *pattern)
{
    for (guint i = 0; i < target->modules->len; i++)
        if (g_pattern_match_simple(pattern,
                                   ((const struct mp_target_module *)target->modules->pdata[i])->first->path))
            return true;
    return false;
}

char *mp_refusal_of_program(const struct mp_target *target)
{
    g_autofree char *status = mp_tasks_read(target->pid, target->tid, "status");
    g_autofree char *proc = g_strdup_printf("/proc/%d/root/proc/version", target->tid);
    Elf64_Ehdr header;
    if (!MP_HAS_ERRANDS)
        return g_strdup("that works only on x86-64" RUN_INSTEAD);
    if (has_module(target, "*/ld-musl-*") || has_module(target, "*-musl/libc.so"))
        return g_strdup("it uses musl, and the shim needs glibc; run a build that is linked with glibc");
    if (!target->libc || !target->loader)
        return g_strdup("it is a static program, which cannot load the shim; run a build that is linked with "
                        "glibc dynamically");
    if (!mp_target_read(target, target->libc->first->start, &header, sizeof header) ||
        header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64)
        return g_strdup("it is no x86-64 program; run a 64-bit build");
    if (!mp_target_symbol(target->libc, "_dl_find_object").end &&
        !mp_target_symbol(target->loader, "_dl_find_object").end)
        return g_strdup("its glibc is older than 2.35; run it on a newer system or image");
    if (has_module(target, "*/lib?san.so*") || has_module(target, "*/libclang_rt.*san*"))
        return g_strdup("a sanitizer owns its heap; run a build without one");
    if (status && strstr(status, "\nx86_Thread_features:\tshstk"))
        return g_strdup("it runs on a shadow stack" RUN_INSTEAD);
    if (access(proc, F_OK) != 0)
        return g_strdup("it has no /proc, through which it would load the shim; mount one in its root");
    return NULL;
}

char *mp_refusal_of_recorded(const struct mp_target *target)
{
    g_autofree struct mp_control *control = g_malloc(sizeof *control);
    for (guint i = 0; i < target->maps->len; i++) {
        const struct mp_mapping *mapping = &g_array_index(target->maps, struct mp_mapping, i);
        if (mp_mapping_is_memprofs(mapping) && mapping->end - mapping->start >= sizeof *control &&
            mp_target_read(target, mapping->start, control, offsetof(struct mp_control, names)) &&
            control->version == MP_WIRE_VERSION && mp_collector_is_running(control))
            return g_strdup_printf("it is being recorded already, into %.*s; end that with memprof stop",
                                   (int)sizeof control->output, control->output);
    }
    return NULL;
}
