#include "core/symbols/debug_dirs.h"

#include <fcntl.h>
#include <fts.h>
#include <string.h>
#include <unistd.h>

#include "core/symbols/elf_file.h"

/* Most files of a tree are not ELF, and this look costs far less than mapping them. */
static struct mp_elf_file *open_if_elf(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return NULL;
    char magic[SELFMAG];
    if (pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0)
        return mp_elf_file_adopt(fd, path);
    close(fd);
    return NULL;
}

static void index_file(GHashTable *index, const char *path)
{
    struct mp_elf_file *file = open_if_elf(path);
    if (!file)
        return;
    const char *key = mp_elf_file_has(file, "debug_cu_index") ? MP_ANY_PACKAGE : file->build_id;
    if (key)
        g_hash_table_insert(index, g_strdup(key),
                            g_slist_append(g_hash_table_lookup(index, key), g_strdup(path)));
    mp_elf_file_free(file);
}

static int by_name(const FTSENT **left, const FTSENT **right)
{
    return strcmp((*left)->fts_name, (*right)->fts_name);
}

/* Symbolic links are followed, but no folder is entered twice. */
static GHashTable *index_dir(const char *dir)
{
    GHashTable *index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) entered = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FTS *walk = fts_open((char *[]){(char *)dir, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    if (!walk)
        return index;
    for (FTSENT *entry; (entry = fts_read(walk));) {
        const struct stat *status = entry->fts_statp;
        if (entry->fts_info == FTS_F && status->st_size >= (off_t)sizeof(Elf64_Ehdr))
            index_file(index, entry->fts_path);
        else if (entry->fts_info == FTS_D &&
                 !g_hash_table_add(entered, g_strdup_printf("%ju %ju", (uintmax_t)status->st_dev,
                                                            (uintmax_t)status->st_ino)))
            fts_set(walk, entry, FTS_SKIP);
    }
    fts_close(walk);
    return index;
}

const GSList *mp_debug_dir_find(const char *dir, const char *build_id)
{
    static GMutex lock;
    static GHashTable *indexes;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    if (!indexes)
        indexes = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTable *index = g_hash_table_lookup(indexes, dir);
    if (!index) {
        index = index_dir(dir);
        g_hash_table_insert(indexes, g_strdup(dir), index);
    }
    return g_hash_table_lookup(index, build_id);
}
