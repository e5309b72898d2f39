#include "preload/recording/unseen.h"

#include <string.h>

#include "preload/recording/note.h"
#include "preload/session/dynamic.h"
#include "wire/text.h"

/* The first detail of each problem. */
static struct unseen_report {
    _Atomic bool is_claimed, is_filled;
    char detail[MP_MAX_NAME_BYTES];
} reports[MP_SHIM_PROBLEMS];

static void write_problem(enum mp_shim_problem problem, const char *detail)
{
    mp_note_fact(MP_NOTE_PROBLEM, problem, detail);
}

static void report(enum mp_shim_problem problem, const char *detail)
{
    if (!atomic_exchange(&reports[problem].is_claimed, true)) {
        MP_JOIN(reports[problem].detail, detail);
        reports[problem].is_filled = true;
    }
    write_problem(problem, detail);
}

void mp_unseen_after_fork(void)
{
    for (enum mp_shim_problem problem = 0; problem < MP_SHIM_PROBLEMS; problem++)
        if (reports[problem].is_filled)
            write_problem(problem, reports[problem].detail);
}

void mp_unseen_library(const char *how, const char *path)
{
    char detail[MP_MAX_NAME_BYTES];
    report(MP_PROBLEM_UNSEEN_LIBRARY,
           MP_JOIN(detail, "a library ", how, ", so its blocks are not counted: ", path));
}

void mp_unseen_function(enum mp_shim_problem problem, const char *module, const char *reason)
{
    char detail[MP_MAX_NAME_BYTES];
    report(problem, MP_JOIN(detail, problem == MP_PROBLEM_UNHOOKED_FUNCTION ? "a function" : "an allocator",
                            " in ", module, " is not recorded: ", reason));
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool is_standard_library(const char *name)
{
    static const char *const starts[] = {"libc.so",      "libm.so",      "libpthread.so",
                                         "libgcc_s.so",  "libstdc++.so", "libc++.so",
                                         "libc++abi.so", "libunwind.so", "ld-linux"};
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        if (starts_with(name, starts[i]))
            return true;
    return false;
}

static bool needs_only_standard_libraries(const struct link_map *module)
{
    const char *names = mp_dynamic_table(module, DT_STRTAB);
    for (const ElfW(Dyn) *entry = module->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && !is_standard_library(names + entry->d_un.d_val))
            return false;
    return true;
}

/* Of the standard libraries' functions. _Zn begins every form of operator new. */
static bool may_give_heap_memory(const char *name)
{
    if (starts_with(name, "_Z"))
        return starts_with(name, "_Zn") || strstr(name, "3pmr");
    return !starts_with(name, "__cxa_") &&
           (strstr(name, "alloc") || strstr(name, "memalign") || starts_with(name, "dl"));
}

bool mp_unseen_is_beyond_malloc(const struct link_map *module)
{
    return needs_only_standard_libraries(module) && !mp_dynamic_imports_any(module, may_give_heap_memory);
}
