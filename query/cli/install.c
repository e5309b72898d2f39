#include "query/cli/install.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "query/text/error.h"

/* The shim looks for this. With the preload still exported, reading a capture makes no new one. */
__attribute__((visibility("default"))) const char memprof_is_own_command = 1;

char *mp_installed_file(const char *path, GError **error)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    if (!self && !(self = realpath((const char *)getauxval(AT_EXECFN), NULL))) {
        mp_fail(error, "cannot find memprof's own folder without /proc: %s", g_strerror(errno));
        return NULL;
    }
    g_autofree char *folder = g_path_get_dirname(self);
    g_autofree char *relative = g_build_filename(mp_prefix_from_program, path, NULL);
    g_autofree char *found = g_canonicalize_filename(relative, folder);
    if (access(found, R_OK) == 0)
        return g_steal_pointer(&found);
    mp_fail(error, "cannot read %s: %s", found, g_strerror(errno));
    return NULL;
}
