#include "query/analysis/frame_origin.h"

#include <string.h>

static const char *const system_folders[] = {"/usr/",  "/lib/",       "/lib64/", "/bin/",
                                             "/sbin/", "/nix/store/", NULL};

/* Where people put what they build themselves. */
static const char *const users_folders[] = {"/usr/local/", "/usr/src/", NULL};

static const char *const cxx_namespaces[] = {"std::", "__gnu_cxx::", "__cxxabiv1::", "__gthread_", NULL};

static const char *const cxx_runtimes[] = {"libstdc++.so", "libc++.so", "libc++abi.so", NULL};

static const char *const rust_sources[] = {"/rustc/", "/rust/deps/", "/cargo/registry/", NULL};

static const char *const rust_crates[] = {"std::", "core::", "alloc::", "hashbrown::", "__rust_", NULL};

static const char *const start_up_functions[] = {"_start",
                                                 "__libc_start_main",
                                                 "__libc_start_main_impl",
                                                 "__libc_start_main_alias_2",
                                                 "__libc_start_call_main",
                                                 "start_thread",
                                                 "thread_start",
                                                 "clone",
                                                 "clone3",
                                                 "__clone",
                                                 "__clone3",
                                                 NULL};

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    while (*prefixes && !g_str_has_prefix(text, *prefixes))
        prefixes++;
    return *prefixes;
}

/* As distributions build it, with the sources in a folder of their own choice. */
static bool is_in_rust_library(const char *file)
{
    return g_str_has_suffix(file, ".rs") &&
           (strstr(file, "library/core/src/") || strstr(file, "library/alloc/src/") ||
            strstr(file, "library/std/src/") || strstr(file, "/hashbrown"));
}

/* A parameter list tells a C++ namespace called core from Rust's crate. */
static bool is_standard(const struct mp_stack_frame *frame)
{
    const char *name = frame->function;
    return starts_with_any(name, cxx_namespaces) || strstr(frame->file, "/include/c++/") ||
           starts_with_any(frame->file, rust_sources) || is_in_rust_library(frame->file) ||
           (!*frame->file && !strchr(name, '(') && starts_with_any(name + strspn(name, "<&"), rust_crates));
}

void mp_frame_find_origin(struct mp_stack_frame *frame)
{
    const char *slash = strrchr(frame->module_path, '/');
    const char *module = slash ? slash + 1 : frame->module_path;
    frame->in_library = g_str_has_suffix(module, ".so") || strstr(module, ".so.");
    frame->is_installed = starts_with_any(frame->module_path, system_folders) &&
                          !starts_with_any(frame->module_path, users_folders);
    frame->is_standard = is_standard(frame) || starts_with_any(module, cxx_runtimes);
    /* Without its debug file, the C library and its loader have no names for most of them. */
    frame->is_start_up = frame->named
                             ? g_strv_contains(start_up_functions, frame->function)
                             : g_str_has_prefix(module, "libc.so") || g_str_has_prefix(module, "ld-linux");
}
