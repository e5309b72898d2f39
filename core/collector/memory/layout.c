#include "core/collector/memory/layout.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_PROGRAM_HEADERS = 64, MAPPINGS_BEFORE_CODE = 3 };

static const struct mp_mapping *mapping_at(const mp_layout *layout, guint index)
{
    return &g_array_index(layout->maps, struct mp_mapping, index);
}

/* From the start of a loaded file. Where the process's memory may not be read, the file itself often can be.
 */
static void read_loaded(mp_layout *layout, const struct mp_mapping *first, uint64_t offset, void *buffer,
                        size_t size_bytes)
{
    mp_remote_read(&layout->remote, first->start + offset, buffer, size_bytes);
    if (!layout->remote.error || first->deleted)
        return;
    g_autofree char *path = g_strdup_printf("/proc/%d/root%s", layout->remote.tid, first->path);
    struct stat status;
    int fd = stat(path, &status) == 0 && S_ISREG(status.st_mode)
                 ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                 : -1;
    if (fd < 0)
        return;
    if (pread(fd, buffer, size_bytes, (off_t)offset) < 0)
        memset(buffer, 0, size_bytes);
    close(fd);
}

static size_t read_program_headers(mp_layout *layout, const struct mp_mapping *first, Elf64_Phdr *headers)
{
    struct {
        Elf64_Ehdr file;
        Elf64_Phdr usual_place[MAX_PROGRAM_HEADERS];
    } start;
    read_loaded(layout, first, 0, &start, sizeof start);
    if (memcmp(start.file.e_ident, ELFMAG, SELFMAG) != 0 || start.file.e_phentsize != sizeof *headers)
        return 0;
    size_t count = MIN(start.file.e_phnum, MAX_PROGRAM_HEADERS);
    if (start.file.e_phoff == sizeof start.file)
        memcpy(headers, start.usual_place, count * sizeof *headers);
    else
        read_loaded(layout, first, start.file.e_phoff, headers, count * sizeof *headers);
    return count;
}

/* A program may also map a library as a plain file, even right beside the loaded one. */
static bool is_loaded(const mp_layout *layout, const Elf64_Phdr *header, uint64_t bias, uint64_t inode)
{
    if (header->p_type != PT_LOAD || !header->p_filesz || !(header->p_flags & (PF_W | PF_X)))
        return true;
    uint64_t address = bias + header->p_vaddr;
    const struct mp_mapping *mapping = mp_maps_find(layout->maps, address);
    if (!mapping || !(header->p_flags & PF_W))
        return mapping && mapping->executable;
    return mapping->inode == inode && mapping->offset + (address - mapping->start) == header->p_offset;
}

/*
 * Only the headers tell where zeroed data ends: the kernel merges it with any anonymous neighbour. Returns
 * the end of the file loaded at `first`, or 0.
 */
static uint64_t add_segments(mp_layout *layout, const struct mp_mapping *first)
{
    Elf64_Phdr headers[MAX_PROGRAM_HEADERS];
    const Elf64_Phdr *headers_end = headers + read_program_headers(layout, first, headers);
    uint64_t lowest = UINT64_MAX, constant_end = 0, end = 0;
    for (const Elf64_Phdr *header = headers; header < headers_end; header++) {
        if (header->p_type == PT_LOAD)
            lowest = MIN(lowest, header->p_vaddr & -layout->remote.page_bytes);
        else if (header->p_type == PT_GNU_RELRO)
            constant_end = header->p_vaddr + header->p_memsz;
    }
    uint64_t bias = first->start - lowest;
    for (const Elf64_Phdr *header = headers; header < headers_end; header++)
        if (!is_loaded(layout, header, bias, first->inode))
            return 0;
    for (const Elf64_Phdr *header = headers; header < headers_end; header++) {
        struct mp_span span = {bias + header->p_vaddr, bias + header->p_vaddr + header->p_memsz};
        if (header->p_type != PT_LOAD || span.end <= span.start)
            continue;
        struct mp_data_segment segment = {span, CLAMP(bias + constant_end, span.start, span.end), first->path,
                                          first->start, bias};
        if (header->p_flags & PF_W)
            g_array_append_val(layout->segments, segment);
        end = MAX(end, span.end);
    }
    return end;
}

static bool may_begin_module(const mp_layout *layout, guint index)
{
    const struct mp_mapping *mapping = mapping_at(layout, index);
    if (!mapping->inode || mapping->offset || !mapping->readable || mapping->shared)
        return false;
    /* mprotect can split what comes before the code into any number of mappings. */
    for (guint i = index; i < layout->maps->len; i++) {
        const struct mp_mapping *next = mapping_at(layout, i);
        if (i > index + MAPPINGS_BEFORE_CODE && (next->inode != mapping->inode || !next->offset))
            break;
        if (next->executable)
            return true;
    }
    return false;
}

/* Without headers, a file's private pages may be its data. The anonymous ones after it may as well be heap.
 */
static void guess_segment(mp_layout *layout, guint index)
{
    const struct mp_mapping *mapping = mapping_at(layout, index);
    if (!mapping->inode || !mapping->writable || mapping->shared)
        return;
    struct mp_data_segment segment = {{mapping->start, mapping->end}, mapping->start, mapping->path, 0, 0};
    g_array_append_val(layout->segments, segment);
}

mp_layout *mp_layout_read(pid_t pid)
{
    mp_layout *layout = g_new(mp_layout, 1);
    mp_remote_open(&layout->remote, pid);
    layout->maps = mp_maps_read(pid);
    layout->segments = g_array_new(false, false, sizeof(struct mp_data_segment));
    uint64_t module_end = 0;
    for (guint i = 0; i < layout->maps->len; i++) {
        const struct mp_mapping *mapping = mapping_at(layout, i);
        if (mapping->start >= module_end && may_begin_module(layout, i))
            module_end = add_segments(layout, mapping);
        if (mapping->start >= module_end)
            guess_segment(layout, i);
    }
    return layout;
}

void mp_layout_free(mp_layout *layout)
{
    mp_remote_close(&layout->remote);
    g_array_unref(layout->maps);
    g_array_unref(layout->segments);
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
