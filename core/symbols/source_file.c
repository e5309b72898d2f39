#include "core/symbols/source_file.h"

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool is_source_name(const char *path)
{
    static const char *const endings[] = {"c",   "h",    "cc",    "hh",   "cpp", "hpp",  "cxx",  "hxx", "c++",
                                          "h++", "cppm", "ixx",   "inc",  "inl", "ipp",  "tcc",  "tpp", "def",
                                          "cu",  "cuh",  "m",     "mm",   "s",   "asm",  "y",    "yy",  "l",
                                          "ll",  "rs",   "go",    "zig",  "d",   "nim",  "f",    "f90", "adb",
                                          "ads", "pas",  "swift", "ispc", "pyx", "odin", "vala", NULL};
    const char *dot = strrchr(strrchr(path, '/'), '.');
    if (!dot) /* <vector> and its kin */
        return strstr(path, "/include/c++/") != NULL;
    g_autofree char *ending = g_ascii_strdown(dot + 1, -1);
    return g_strv_contains(endings, ending);
}

GBytes *mp_source_file_read(const char *path, int64_t *modified_ns, GError **error)
{
    char real[PATH_MAX];
    struct stat status;
    const char *fault = NULL;
    if (!realpath(path, real) || stat(real, &status) != 0) {
        g_set_error_literal(error, G_FILE_ERROR, g_file_error_from_errno(errno), g_strerror(errno));
        return NULL;
    }
    if (!S_ISREG(status.st_mode) || !is_source_name(real))
        fault = "it is not a source file";
    else if (status.st_size > MP_MAX_SOURCE_BYTES)
        fault = "it is larger than 64 MiB";
    if (fault) {
        g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, fault);
        return NULL;
    }
    char *text = NULL;
    gsize size = 0;
    *modified_ns = status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec;
    return g_file_get_contents(real, &text, &size, error) ? g_bytes_new_take(text, size) : NULL;
}
