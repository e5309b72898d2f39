#include "core/collector/cpu/address_spaces.h"

#include <string.h>
#include <unistd.h>

#include "core/collector/address_tree.h"
#include "core/symbols/code.h"
#include "wire/ring.h"

struct region {
    struct mp_mapping mapping;
    bool opened; /* not before a sample falls in it */
    uint32_t module_id;
    struct mp_module *tables;
};

struct space {
    GTree *regions; /* disjoint, by start */
    int threads;
};

struct mp_address_spaces {
    struct mp_modules *modules;
    GHashTable *by_pid;
    GHashTable *tables; /* by module id. The resolver's thread has its own copy of each module. */
    GStringChunk *paths;
};

static void free_space(void *data)
{
    struct space *space = data;
    g_tree_unref(space->regions);
    g_free(space);
}

static struct space *new_space(struct mp_address_spaces *spaces, pid_t pid)
{
    struct space *space = g_new(struct space, 1);
    *space = (struct space){mp_address_tree_new(), 1};
    g_hash_table_insert(spaces->by_pid, GINT_TO_POINTER(pid), space);
    return space;
}

static void insert_part(struct space *space, struct region region, uint64_t start, uint64_t end)
{
    if (start >= end)
        return;
    region.mapping.offset += start - region.mapping.start;
    region.mapping.start = start;
    region.mapping.end = end;
    g_tree_insert(space->regions, GSIZE_TO_POINTER(start), g_memdup2(&region, sizeof region));
}

/* The kernel does not report unmapping, so a new mapping displaces what it overlaps. */
static void add_mapping(struct mp_address_spaces *spaces, struct space *space, struct mp_mapping mapping)
{
    for (const struct region *found; (found = mp_address_tree_floor(space->regions, mapping.end - 1)) &&
                                     found->mapping.end > mapping.start;) {
        struct region old = *found;
        g_tree_remove(space->regions, GSIZE_TO_POINTER(old.mapping.start));
        insert_part(space, old, old.mapping.start, mapping.start);
        insert_part(space, old, mapping.end, old.mapping.end);
    }
    mapping.path = g_string_chunk_insert_const(spaces->paths, mapping.path);
    insert_part(space, (struct region){.mapping = mapping}, mapping.start, mapping.end);
}

struct mp_address_spaces *mp_address_spaces_new(struct mp_modules *modules, pid_t pid)
{
    struct mp_address_spaces *spaces = g_new(struct mp_address_spaces, 1);
    spaces->modules = modules;
    spaces->by_pid = g_hash_table_new_full(NULL, NULL, NULL, free_space);
    spaces->tables = g_hash_table_new(NULL, NULL);
    spaces->paths = g_string_chunk_new(4096);
    struct space *space = new_space(spaces, pid);
    space->threads = INT_MAX / 2; /* we have not seen them start */
    g_autoptr(GArray) maps = mp_maps_read(pid);
    for (guint i = 0; i < maps->len; i++) {
        if (g_array_index(maps, struct mp_mapping, i).executable)
            add_mapping(spaces, space, g_array_index(maps, struct mp_mapping, i));
    }
    return spaces;
}

/* Some compilers map their code twice, from shared memory, so that no mapping is both written and run. */
static bool is_generated(const struct mp_mapping *mapping)
{
    return mapping->inode ? g_str_has_prefix(mapping->path, "/memfd:doublemapper") ||
                                g_str_has_prefix(mapping->path, "/dev/zero")
                          : strcmp(mapping->path, "[vdso]") != 0;
}

static gboolean copy_region(void *start, void *region, void *space)
{
    struct region *copy = g_memdup2(region, sizeof *copy);
    copy->opened &= !is_generated(&copy->mapping); /* the child has a perf map of its own */
    g_tree_insert(((struct space *)space)->regions, start, copy);
    return FALSE;
}

void mp_address_spaces_update(struct mp_address_spaces *spaces, const struct mp_perf_record *record)
{
    struct space *space = g_hash_table_lookup(spaces->by_pid, GINT_TO_POINTER(record->pid));
    const struct mp_perf_mapping *mapped = &record->mapping;
    if (record->kind == MP_PERF_MAP && mapped->size > 0) {
        add_mapping(spaces, space ? space : new_space(spaces, (pid_t)record->pid),
                    (struct mp_mapping){.start = mapped->start,
                                        .end = mapped->start + mapped->size,
                                        .offset = mapped->offset,
                                        .inode = mapped->inode,
                                        .path = (char *)mapped->path});
    } else if (record->kind == MP_PERF_EXEC) {
        new_space(spaces, (pid_t)record->pid);
    } else if (record->kind == MP_PERF_FORK && record->pid != record->parent_pid) {
        const struct space *parent = g_hash_table_lookup(spaces->by_pid, GINT_TO_POINTER(record->parent_pid));
        space = new_space(spaces, (pid_t)record->pid);
        if (parent)
            g_tree_foreach(parent->regions, copy_region, space);
    } else if (record->kind == MP_PERF_FORK && space) {
        space->threads++;
    } else if (record->kind == MP_PERF_EXIT && space && --space->threads == 0) {
        g_hash_table_remove(spaces->by_pid, GINT_TO_POINTER(record->pid));
    }
}

static void open_region(struct mp_address_spaces *spaces, pid_t pid, struct region *region)
{
    region->opened = true;
    if (is_generated(&region->mapping)) {
        const struct mp_module_file *generated = mp_modules_at(spaces->modules, pid, 0, "");
        region->module_id = generated ? generated->id : 0;
        return;
    }
    int fd = -1;
    const struct mp_module_file *file = mp_modules_of(spaces->modules, pid, &region->mapping, &fd);
    region->module_id = file ? file->id : 0;
    region->tables = g_hash_table_lookup(spaces->tables, GUINT_TO_POINTER(region->module_id));
    if (fd >= 0 && file && !region->tables) {
        region->tables = mp_module_open(fd, file->path, &(struct mp_symbol_options){0});
        g_hash_table_insert(spaces->tables, GUINT_TO_POINTER(file->id), region->tables);
    } else if (fd >= 0) {
        close(fd);
    }
}

bool mp_address_spaces_find(struct mp_address_spaces *spaces, pid_t pid, uint64_t address,
                            struct mp_sampled_address *code)
{
    const uint64_t address_mask = (UINT64_C(1) << MP_MODULE_SHIFT) - 1;
    *code = (struct mp_sampled_address){.frame = address & address_mask, .address = address};
    const struct space *space = g_hash_table_lookup(spaces->by_pid, GINT_TO_POINTER(pid));
    struct region *region = space ? mp_address_tree_floor(space->regions, address) : NULL;
    if (!region || address >= region->mapping.end)
        return false;
    if (!region->opened)
        open_region(spaces, pid, region);
    if (!region->module_id)
        return true;
    if (!is_generated(&region->mapping))
        code->address = address - region->mapping.start + region->mapping.offset;
    if (region->tables && mp_module_address_of_offset(region->tables, code->address, &code->address))
        code->tables = region->tables;
    code->frame = (uint64_t)region->module_id << MP_MODULE_SHIFT | (code->address & address_mask);
    return true;
}
