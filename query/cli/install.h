/* The other parts of the install, or of the build tree, that this program belongs to. */
#ifndef MP_CLI_INSTALL_H
#define MP_CLI_INSTALL_H

#include <glib.h>

/* The way from the program's folder up to the prefix. Each program defines it. */
extern const char mp_prefix_from_program[];

/* The absolute path of one such as "lib/libmemprof.so", for the caller to free. NULL if it cannot be read. */
char *mp_installed_file(const char *path, GError **error);

#endif
