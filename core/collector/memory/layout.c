#include "core/collector/memory/layout.h"

#include <elf.h>
#include <string.h>

enum { MAX_PROGRAM_HEADERS = 64, MAX_GUARD_BYTES = 1 << 20, GLIBC_ARENA_BYTES = 64 << 20 };

static const struct mp_mapping *mapping_at(const mp_layout *layout, guint index)
{
    return &g_array_index(layout->maps, struct mp_mapping, index);
}

static bool is_anonymous(const struct mp_mapping *mapping)
{
    return !mapping->inode && (!mapping->path[0] || g_str_has_prefix(mapping->path, "[anon:"));
}

static size_t read_program_headers(mp_layout *layout, uint64_t base, Elf64_Phdr *headers)
{
    Elf64_Ehdr file;
    mp_remote_read(&layout->remote, base, &file, sizeof file);
    if (memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 || file.e_phentsize != sizeof *headers)
        return 0;
    size_t count = MIN(file.e_phnum, MAX_PROGRAM_HEADERS);
    mp_remote_read(&layout->remote, base + file.e_phoff, headers, count * sizeof *headers);
    return count;
}

/* Only the headers tell where zeroed data ends: the kernel merges it with any anonymous neighbour. */
static bool add_segments(mp_layout *layout, const struct mp_mapping *first)
{
    Elf64_Phdr headers[MAX_PROGRAM_HEADERS];
    size_t count = read_program_headers(layout, first->start, headers);
    uint64_t lowest = UINT64_MAX, constant_end = 0;
    for (const Elf64_Phdr *header = headers; header < headers + count; header++) {
        if (header->p_type == PT_LOAD)
            lowest = MIN(lowest, header->p_vaddr & -layout->remote.page_bytes);
        else if (header->p_type == PT_GNU_RELRO)
            constant_end = header->p_vaddr + header->p_memsz;
    }
    uint64_t bias = first->start - lowest;
    for (const Elf64_Phdr *header = headers; header < headers + count; header++) {
        struct mp_span span = {bias + header->p_vaddr, bias + header->p_vaddr + header->p_memsz};
        if (header->p_type != PT_LOAD || !(header->p_flags & PF_W) || span.end <= span.start)
            continue;
        struct mp_data_segment segment = {span, CLAMP(bias + constant_end, span.start, span.end),
                                          first->path};
        g_array_append_val(layout->segments, segment);
    }
    return count > 0;
}

/* The mappings of one loaded file begin with its header, and include code and data. */
static void add_file(mp_layout *layout, guint first)
{
    const struct mp_mapping *header = mapping_at(layout, first);
    bool has_code = false;
    guint end = first;
    for (; end < layout->maps->len; end++) {
        const struct mp_mapping *mapping = mapping_at(layout, end);
        if (mapping->inode && mapping->inode != header->inode)
            break;
        has_code |= mapping->executable;
    }
    if (has_code && add_segments(layout, header))
        return;
    for (guint i = first; i < end; i++) {
        const struct mp_mapping *mapping = mapping_at(layout, i);
        bool follows_data =
            i > first && mapping_at(layout, i - 1)->inode && mapping_at(layout, i - 1)->end == mapping->start;
        struct mp_data_segment segment = {{mapping->start, mapping->end}, mapping->start, header->path};
        if (mapping->writable && (mapping->inode || (has_code && follows_data)))
            g_array_append_val(layout->segments, segment);
    }
}

static bool is_stack(const mp_layout *layout, guint index)
{
    const struct mp_mapping *mapping = mapping_at(layout, index);
    if (strcmp(mapping->path, "[stack]") == 0)
        return true;
    if (index == 0 || !mapping->writable || !is_anonymous(mapping) || mapping->start % GLIBC_ARENA_BYTES == 0)
        return false;
    const struct mp_mapping *guard = mapping_at(layout, index - 1);
    /* From Linux 6.13 a guard page need not be a mapping of its own, and glibc may name the stack. */
    return strstr(mapping->path, "pthread stack") ||
           (is_anonymous(guard) && !guard->readable && guard->end == mapping->start &&
            guard->end - guard->start <= MAX_GUARD_BYTES);
}

mp_layout *mp_layout_read(pid_t pid)
{
    mp_layout *layout = g_new(mp_layout, 1);
    mp_remote_open(&layout->remote, pid);
    layout->maps = mp_maps_read(pid);
    layout->segments = g_array_new(false, false, sizeof(struct mp_data_segment));
    layout->stacks = g_array_new(false, false, sizeof(struct mp_span));
    uint64_t last_inode = 0;
    for (guint i = 0; i < layout->maps->len; i++) {
        const struct mp_mapping *mapping = mapping_at(layout, i);
        /* A small file's first page may be mapped again for its data. */
        bool continues = mapping->inode == last_inode && mapping->start == mapping_at(layout, i - !!i)->end;
        if (mapping->inode && !continues && mapping->offset == 0 && mapping->readable && !mapping->shared)
            add_file(layout, i);
        last_inode = mapping->inode;
        if (is_stack(layout, i))
            g_array_append_vals(layout->stacks, &(struct mp_span){mapping->start, mapping->end}, 1);
    }
    return layout;
}

void mp_layout_free(mp_layout *layout)
{
    mp_remote_close(&layout->remote);
    g_array_unref(layout->maps);
    g_array_unref(layout->segments);
    g_array_unref(layout->stacks);
    g_free(layout);
}

const char *mp_layout_path_at(const mp_layout *layout, uint64_t address)
{
    const struct mp_mapping *mapping = mp_maps_find(layout->maps, address);
    return mapping ? mapping->path : "";
}

const struct mp_mapping *mp_layout_take_readable(const mp_layout *layout, struct mp_span *rest,
                                                 struct mp_span *part)
{
    guint index = 0;
    for (guint end = layout->maps->len; index < end;) {
        guint middle = index + (end - index) / 2;
        if (mapping_at(layout, middle)->end <= rest->start)
            index = middle + 1;
        else
            end = middle;
    }
    for (; index < layout->maps->len; index++) {
        const struct mp_mapping *mapping = mapping_at(layout, index);
        *part = (struct mp_span){MAX(rest->start, mapping->start), MIN(rest->end, mapping->end)};
        if (part->start >= part->end)
            break;
        rest->start = part->end;
        if (mapping->readable)
            return mapping;
    }
    return NULL;
}
