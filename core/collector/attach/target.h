/* A running process as it is seen from outside, with no help from the shim: its modules, symbols and stacks.
 */
#ifndef MP_ATTACH_TARGET_H
#define MP_ATTACH_TARGET_H

#include <elfutils/libdwfl.h>

#include "core/collector/address_set.h"
#include "core/collector/system/maps.h"
#include "wire/arch_attach.h"

struct mp_target_module {
    const struct mp_mapping *first; /* has its path */
    struct mp_span code;
    Dwfl_Module *symbols;
};

struct mp_target {
    pid_t pid;
    pid_t tid;     /* a thread that has not ended, for /proc */
    int memory_fd; /* of the program that it runs now: after an exec, it reads and writes nothing */
    GArray *maps;
    GPtrArray *modules;
    const struct mp_target_module *libc, *loader; /* NULL unless they are glibc's */
    struct mp_target_walk *walk;
    Dwfl *dwfl;
};

/* NULL sets errno. */
struct mp_target *mp_target_open(pid_t pid);
void mp_target_close(struct mp_target *target);

/* All or nothing. Code can be written too. */
bool mp_target_read(const struct mp_target *target, uint64_t address, void *buffer, size_t size_bytes);
bool mp_target_write(const struct mp_target *target, uint64_t address, const void *buffer, size_t size_bytes);

/* Calls `visit` for each symbol that the module defines, until that returns true. */
void mp_target_each_symbol(const struct mp_target_module *module,
                           bool (*visit)(void *data, const char *name, struct mp_span span), void *data);

/* Empty if the module does not define it. */
struct mp_span mp_target_symbol(const struct mp_target_module *module, const char *name);

/* The unused end of the last page of its code. */
struct mp_span mp_target_padding(const struct mp_target_module *module);

/*
 * Calls `visit` for each stack frame, innermost first, until that returns true; and returns whether it did.
 * `pc` lies inside a caller's call. The innermost frame `was_running`, and so was any that a signal
 * interrupted.
 */
bool mp_target_walk(struct mp_target *target, const struct user_regs_struct *registers,
                    bool (*visit)(void *data, uint64_t pc, bool was_running), void *data);

#endif
