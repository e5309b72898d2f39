#include "query/cli/install.h"

#include <errno.h>
#include <unistd.h>

#include "query/text/error.h"

char *mp_installed_file(const char *path, GError **error)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", error);
    if (!self)
        return NULL;
    g_autofree char *folder = g_path_get_dirname(self);
    g_autofree char *relative = g_build_filename(mp_prefix_from_program, path, NULL);
    g_autofree char *found = g_canonicalize_filename(relative, folder);
    if (access(found, R_OK) == 0)
        return g_steal_pointer(&found);
    mp_fail(error, "cannot read %s: %s", found, g_strerror(errno));
    return NULL;
}
