#include "query/annotate/files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "core/store/embedded.h"
#include "core/symbols/source_file.h"
#include "query/text/error.h"

static const struct mp_symbol_options symbol_options = {.libc_lines = true};

bool mp_path_maps_check(const char *const *path_maps, GError **error)
{
    for (; path_maps && *path_maps; path_maps++) {
        const char *equals = strchr(*path_maps, '=');
        if (!equals || equals == *path_maps || !equals[1])
            return mp_fail(error, "bad path map '%s': expected OLD=NEW", *path_maps);
    }
    return true;
}

/* NULL if no map covers `path`. The result never leaves the map's new folder. */
static char *map_path(const char *path, const char *const *path_maps)
{
    g_autofree char *clean = g_canonicalize_filename(path, "/");
    for (; path_maps && *path_maps; path_maps++) {
        g_auto(GStrv) sides = g_strsplit(*path_maps, "=", 2);
        g_autofree char *old = g_canonicalize_filename(sides[0], "/");
        size_t length = strcmp(old, "/") == 0 ? 0 : strlen(old);
        if (strncmp(clean, old, length) == 0 && (clean[length] == '/' || clean[length] == '\0'))
            return g_strconcat(sides[1], clean + length, NULL);
    }
    return NULL;
}

/* Unpacks the pieces that `rows` yields into a memory file. -1 if there are none, or they are damaged. */
static int unpack(mp_statement *rows, size_t max_bytes, int64_t *modified_ns, GError **error)
{
    int fd = -1;
    size_t total = 0;
    g_autofree char *piece = g_malloc(MP_EMBEDDED_PIECE_BYTES);
    while (mp_sql_next(rows, error)) {
        const void *packed = sqlite3_column_blob(rows, 0);
        size_t size = ZSTD_decompress(piece, MP_EMBEDDED_PIECE_BYTES, packed, sqlite3_column_bytes(rows, 0));
        *modified_ns = sqlite3_column_int64(rows, 1);
        if (fd < 0)
            fd = memfd_create("embedded", MFD_CLOEXEC);
        if (ZSTD_isError(size) || size > max_bytes - total)
            mp_fail(error, "a file embedded in the capture is damaged or too large");
        else if (write(fd, piece, size) != (ssize_t)size)
            mp_fail(error, "cannot unpack an embedded file: %s", g_strerror(errno));
        total += size;
    }
    if (!*error || fd < 0)
        return fd;
    close(fd);
    return -1;
}

static int unpack_module(sqlite3 *db, int64_t module_id, const char *kind, GError **error)
{
    g_autoptr(mp_statement) rows = mp_sql_prepare(
        db, error,
        "SELECT content, modified_ns FROM embedded_files WHERE module_id = %lld AND kind = %Q ORDER BY piece",
        module_id, kind);
    return unpack(rows, MP_MAX_EMBEDDED_BYTES, &(int64_t){0}, error);
}

static void open_embedded(mp_binary *binary, sqlite3 *db, GError **error)
{
    int fd = unpack_module(db, binary->module_id, "binary", error);
    binary->module = fd < 0 ? NULL : mp_module_open(fd, binary->path, &symbol_options);
    binary->embedded = binary->module != NULL;
    fd = binary->module ? unpack_module(db, binary->module_id, "debug", error) : -1;
    if (fd >= 0)
        mp_module_adopt_debug_file(binary->module, fd);
}

/* Returns why the file at `path` will not do, or NULL. */
static const char *open_local(mp_binary *binary, const char *path, const char *build_id, int64_t size)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return g_strerror(errno);
    int fd = S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    struct mp_module *module = fd < 0 ? NULL : mp_module_open(fd, path, &symbol_options);
    if (!module)
        return "it is not a readable ELF file";
    int64_t modified_ns = status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec;
    if (*build_id ? g_strcmp0(mp_module_build_id(module), build_id) == 0
                  : status.st_size == size && modified_ns == binary->modified_ns) {
        binary->module = module;
        return NULL;
    }
    mp_module_free(module);
    return *build_id ? "it has changed since the recording (its build id differs)"
                     : "it has changed since the recording (its size or time differs)";
}

/* The files that `memprof symbolize` used. Like any other, they count only if they have that build id. */
static void open_symbol_files(mp_binary *binary, sqlite3 *db, const char *build_id,
                              const char *const *path_maps, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(mp_statement) row =
        mp_sql_prepare(db, error, "SELECT path FROM symbol_files WHERE module_id = %lld", binary->module_id);
    while (mp_sql_next(row, error)) {
        if (g_file_test(mp_sql_text(row, 0), G_FILE_TEST_IS_REGULAR))
            g_ptr_array_add(paths, g_strdup(mp_sql_text(row, 0)));
    }
    if (paths->len == 0)
        return;
    g_ptr_array_add(paths, NULL);
    g_autofree char *mapped = map_path(binary->path, path_maps);
    struct mp_module *module = mp_module_open_by_build_id(build_id, mapped ? mapped : binary->path,
                                                          (const char *const *)paths->pdata, &symbol_options);
    /* An embedded binary is worth more than a debug file, which has no code. */
    if (!module || (binary->module && !mp_module_has_code(module))) {
        mp_module_free(module);
        return;
    }
    mp_module_free(binary->module);
    binary->module = module;
    binary->embedded = false;
}

mp_binary *mp_binary_open(sqlite3 *db, int64_t module_id, const char *const *path_maps, GError **error)
{
    g_autoptr(mp_statement) row = mp_sql_prepare(
        db, error, "SELECT path, build_id, size, modified_ns FROM modules WHERE id = %lld", module_id);
    if (!mp_sql_next(row, error)) {
        mp_fail(error, "the capture has no module %" G_GINT64_FORMAT, module_id);
        return NULL;
    }
    mp_binary *binary = g_new0(mp_binary, 1);
    binary->module_id = module_id;
    binary->path = g_strdup(mp_sql_text(row, 0));
    binary->modified_ns = sqlite3_column_int64(row, 3);
    open_embedded(binary, db, error);
    open_symbol_files(binary, db, mp_sql_text(row, 1), path_maps, error);

    /* A map made for the source may cover the binary too, although that has not moved. */
    g_autofree char *mapped = map_path(binary->path, path_maps);
    const char *paths[] = {mapped, binary->path};
    for (size_t i = mapped ? 0 : 1; i < G_N_ELEMENTS(paths) && !binary->module; i++) {
        const char *fault = open_local(binary, paths[i], mp_sql_text(row, 1), sqlite3_column_int64(row, 2));
        if (fault && !binary->absence)
            binary->absence = g_strdup_printf("No code is shown from %s: %s.", paths[i], fault);
    }
    return binary;
}

void mp_binary_free(mp_binary *binary)
{
    if (!binary)
        return;
    mp_module_free(binary->module);
    g_free(binary->path);
    g_free(binary->absence);
    g_free(binary);
}

bool mp_source_text_open(sqlite3 *db, const char *path, bool vouched, const char *const *path_maps,
                         struct mp_source_text *source, GError **error)
{
    g_autoptr(mp_statement) rows = mp_sql_prepare(
        db, error,
        "SELECT content, modified_ns FROM embedded_files WHERE kind = 'source' AND path = %Q ORDER BY piece",
        path);
    int fd = unpack(rows, MP_MAX_SOURCE_BYTES, &source->modified_ns, error);
    source->embedded = fd >= 0;
    if (source->embedded) {
        g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, FALSE, error);
        close(fd);
        source->text = file ? g_mapped_file_get_bytes(file) : NULL;
    } else if (!*error) {
        g_autofree char *mapped = map_path(path, path_maps);
        if (!mapped && !vouched)
            return mp_fail(error, "no matching binary on this machine names it");
        source->text = mp_source_file_read(mapped ? mapped : path, &source->modified_ns, error);
    }
    return source->text != NULL;
}
