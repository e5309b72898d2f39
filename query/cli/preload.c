#include "query/cli/preload.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "query/cli/install.h"
#include "query/text/error.h"

/* LD_PRELOAD has no quoting for its separators, nor for the sign that begins $LIB and $ORIGIN. */
static const char loader_syntax[] = " :$";

static char *link_to_shim(const char *shim, GError **error)
{
    char folder[] = "/tmp/memprof-XXXXXX";
    /* Others may pass through, for the sake of programs that change their user and then exec. */
    if (mkdtemp(folder) && chmod(folder, 0711) == 0) {
        g_autofree char *link = g_build_filename(folder, "libmemprof.so", NULL);
        if (symlink(shim, link) == 0)
            return g_steal_pointer(&link);
    }
    mp_fail(error, "LD_PRELOAD cannot hold the path '%s', and linking to it from /tmp failed: %s", shim,
            g_strerror(errno));
    return NULL;
}

/* The loader only warns about a missing preload, and jemalloc cannot be opened with dlopen to check. */
static bool can_preload(const char *library)
{
    char *argv[] = {"/bin/sh", "-c", ":", NULL};
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "LD_PRELOAD", library, TRUE);
    g_autofree char *output = NULL, *complaint = NULL;
    /* These flags need neither /dev/null nor /proc. */
    g_spawn_sync(NULL, argv, environment, G_SPAWN_CHILD_INHERITS_STDIN | G_SPAWN_LEAVE_DESCRIPTORS_OPEN, NULL,
                 NULL, &output, &complaint, NULL, NULL);
    return !complaint || !strstr(complaint, "cannot be preloaded");
}

static char *find_allocator(const char *name, GError **error)
{
    static const struct {
        const char *name, *library, *newer_library;
    } known[] = {{"glibc", "", NULL},
                 {"jemalloc", "libjemalloc.so.2", NULL},
                 {"mimalloc", "libmimalloc.so.2", "libmimalloc.so.3"},
                 {"tcmalloc", "libtcmalloc_minimal.so.4", NULL}};
    g_autofree char *library = strchr(name, '/') ? g_canonicalize_filename(name, NULL) : NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(known) && !library; i++) {
        const char *newer = known[i].newer_library;
        if (g_ascii_strcasecmp(name, known[i].name) == 0)
            library = g_strdup(newer && can_preload(newer) ? newer : known[i].library);
    }
    if (!library)
        mp_fail(error,
                "unknown allocator '%s': choose jemalloc, mimalloc, tcmalloc, glibc or a library's path",
                name);
    else if (*library && !can_preload(library))
        mp_fail(error, "cannot load the allocator %s: is it installed?", library);
    else
        return g_steal_pointer(&library);
    return NULL;
}

mp_preload *mp_preload_new(const char *allocator, GError **error)
{
    g_autofree char *library = find_allocator(allocator ? allocator : "glibc", error);
    g_autofree char *shim = library ? mp_installed_file("lib/libmemprof.so", error) : NULL;
    char *link = shim && strpbrk(shim, loader_syntax) ? link_to_shim(shim, error) : NULL;
    if (*error)
        return NULL;

    GString *variable = g_string_new(link ? link : shim);
    const char *after_shim[] = {library, g_getenv("LD_PRELOAD")};
    for (size_t i = 0; i < G_N_ELEMENTS(after_shim); i++) {
        if (after_shim[i] && *after_shim[i])
            g_string_append_printf(variable, ":%s", after_shim[i]);
    }
    mp_preload *preload = g_new(mp_preload, 1);
    *preload = (mp_preload){g_steal_pointer(&shim), link, g_string_free(variable, FALSE)};
    return preload;
}

void mp_preload_remove_link(const mp_preload *preload)
{
    if (!preload->link_path)
        return;
    g_autofree char *folder = g_path_get_dirname(preload->link_path);
    unlink(preload->link_path);
    rmdir(folder);
}

void mp_preload_free(mp_preload *preload)
{
    g_free(preload->shim_path);
    g_free(preload->link_path);
    g_free(preload->variable);
    g_free(preload);
}
