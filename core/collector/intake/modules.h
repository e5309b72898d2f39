/* The files that the recorded processes have mapped, each opened once for all of them. Thread-safe. */
#ifndef MP_COLLECTOR_MODULES_H
#define MP_COLLECTOR_MODULES_H

#include <sys/types.h>

#include "core/collector/options.h"
#include "core/collector/system/maps.h"
#include "core/symbols/module_file.h"
#include "wire/control.h"
#include "wire/requests.h"

struct mp_modules;

struct mp_modules *mp_modules_new(const struct mp_options *options, struct mp_control *control);

/*
 * The file that `pid` has mapped at `address`, which the loader calls `loader_name`. Address 0 stands for the
 * code that it generates, which its perf map names. NULL past the limit.
 */
struct mp_module_file *mp_modules_at(struct mp_modules *modules, pid_t pid, uint64_t address,
                                     const char *loader_name);

/* The same, but only a file with the mark's build id is read. */
struct mp_module_file *mp_modules_marked(struct mp_modules *modules, pid_t pid,
                                         const struct mp_module_mark *mark, const char *loader_name);

/* The same for a mapping that `pid` has or had. The caller closes `fd`, which is the file or -1. */
struct mp_module_file *mp_modules_of(struct mp_modules *modules, pid_t pid, const struct mp_mapping *mapping,
                                     int *fd);

/* See mp_module_detach. Any id will do. */
void mp_modules_detach(struct mp_modules *modules, uint32_t id);

/* NULL if there is no such module. */
struct mp_module_file *mp_modules_get(struct mp_modules *modules, uint32_t id);

#endif
