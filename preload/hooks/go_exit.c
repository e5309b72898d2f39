/* Go ends a program with a system call of its own, so its runtime.exit is made to jump to the shim. */
#include <fcntl.h>
#include <string.h>

#include "preload/hooks/resolve.h"
#include "preload/recording/ending.h"
#include "preload/session/dynamic.h"
#include "preload/session/process.h"
#include "preload/session/real.h"
#include "wire/arch_freeze.h"

#ifdef MP_GO_EXIT

extern MP_HIDDEN const char mp_go_exit_code[];
__asm__(".pushsection .text\n" MP_ASM_LABEL(mp_go_exit_code) MP_GO_EXIT_CODE ".popsection");

__attribute__((used)) static _Noreturn void mp_exit_from_small_stack(int code)
{
    mp_ending_report_raw_exit(code);
    for (;;)
        syscall(SYS_exit_group, code);
}

/* As a debugger writes, so that no page is ever both writable and executable. */
static void redirect(const void *function)
{
    struct __attribute__((packed)) {
        char instruction[sizeof MP_FAR_JUMP - 1];
        const void *target;
    } jump = {.target = mp_go_exit_code};
    _Static_assert(sizeof jump == sizeof MP_GO_EXIT - 1, "the jump fills the function and its padding");
    memcpy(jump.instruction, MP_FAR_JUMP, sizeof jump.instruction);
    long memory = syscall(SYS_openat, AT_FDCWD, "/proc/self/mem", O_WRONLY | O_CLOEXEC);
    if (memory < 0)
        return;
    syscall(SYS_pwrite64, memory, &jump, sizeof jump, function);
    syscall(SYS_close, memory);
}

/* The function is found by its code, since many programs are stripped. */
static int search_module(struct dl_phdr_info *module, size_t size_bytes, void *go)
{
    (void)size_bytes;
    const struct link_map *map = go;
    if (module->dlpi_addr != map->l_addr || strcmp(module->dlpi_name, map->l_name) != 0)
        return 0;
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum;
         segment++) {
        const char *code = (const char *)(module->dlpi_addr + segment->p_vaddr);
        const void *function =
            segment->p_type == PT_LOAD && segment->p_flags & PF_X && segment->p_flags & PF_R
                ? memmem(code, segment->p_filesz, MP_GO_EXIT, sizeof MP_GO_EXIT - 1)
                : NULL;
        if (!function)
            continue;
        mp_freeze_guide.go_code_start = (uintptr_t)code;
        mp_freeze_guide.go_code_end = (uintptr_t)code + segment->p_filesz;
        if (mp_control->leak_scan)
            redirect(function);
    }
    return 1;
}

#endif

void mp_hooks_go_exit_begin(void)
{
#ifdef MP_GO_EXIT
    /* Go exports this name from any program that calls C. */
    const struct link_map *go = mp_dynamic_first_definer(mp_real.loader->r_map, "_cgo_topofstack");
    if (go)
        dl_iterate_phdr(search_module, (void *)go);
#endif
}
