/*
 * Turns a shared library into assembly and a linker script, so that it can become a hidden part of another.
 * usage: private_library LIBRARY EXPORTS IMPORTS ASSEMBLY SCRIPT
 *
 * The library's image is copied as it would lie in memory, and each relocation becomes an expression for the
 * linker. Its functions whose names begin with EXPORTS can be called. An import NAME is bound to the function
 * IMPORTS + NAME, or if there is none, to IMPORTS + "refuse". Constructors and thread-local variables do not
 * work. This runs on the building machine, for any little-endian 64-bit target.
 */
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PACKED_RELOCATIONS = 19 }; /* SHT_RELR, which older headers lack */

static const char *path, *export_prefix, *import_prefix;
static const char *file;
static const Elf64_Ehdr *header;
static const Elf64_Sym *symbols, *symbols_end;
static const char *names;

/* Offsets in the image: code and constants, then variables, then those that begin as zeros. */
static uint64_t alignment, data_start, data_end, image_end;
static uint64_t *words;
static Elf64_Rela *relocations; /* for each word; r_info is 0 if it has none */

static void require(bool condition, const char *failure)
{
    if (!condition) {
        fprintf(stderr, "%s: %s\n", path, failure);
        exit(EXIT_FAILURE);
    }
}

static void map_file(void)
{
    int fd = open(path, O_RDONLY);
    file = mmap(NULL, (size_t)lseek(fd, 0, SEEK_END), PROT_READ, MAP_PRIVATE, fd, 0);
    require(file != MAP_FAILED, "cannot be read");
    header = (const void *)file;
    require(memcmp(header->e_ident, ELFMAG "\2\1", SELFMAG + 2) == 0 && header->e_type == ET_DYN &&
                (header->e_machine == EM_X86_64 || header->e_machine == EM_AARCH64),
            "is no shared library for x86-64 or aarch64");
}

static void load_segments(void)
{
    const Elf64_Phdr *segments = (const void *)(file + header->e_phoff), *end = segments + header->e_phnum;
    for (const Elf64_Phdr *segment = segments; segment < end; segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        require(!data_start || segment->p_flags & PF_W, "has code after its variables");
        alignment = segment->p_align;
        if (segment->p_flags & PF_W && !data_start)
            data_start = segment->p_vaddr & -alignment;
        data_end = (segment->p_vaddr + segment->p_filesz + 7) & -UINT64_C(8);
        image_end = (segment->p_vaddr + segment->p_memsz + 7) & -UINT64_C(8);
    }
    require(data_start && data_end, "has no variables");
    words = calloc(data_end / 8, sizeof *words);
    relocations = calloc(data_end / 8, sizeof *relocations);
    require(words && relocations, "is too large");
    for (const Elf64_Phdr *segment = segments; segment < end; segment++)
        if (segment->p_type == PT_LOAD)
            memcpy((char *)words + segment->p_vaddr, file + segment->p_offset, segment->p_filesz);
}

static void add_relocation(Elf64_Rela relocation)
{
    require(relocation.r_offset % 8 == 0 && relocation.r_offset >= data_start &&
                relocation.r_offset < data_end,
            "has a relocation outside its variables");
    relocations[relocation.r_offset / 8] = relocation;
}

/* An even entry is an address. An odd one has a bit for each of the next 63 words. */
static void unpack_relocations(const uint64_t *entry, const uint64_t *end)
{
    for (uint64_t next = 0; entry < end; entry++) {
        bool is_address = *entry % 2 == 0;
        uint64_t bits = is_address ? 1 : *entry >> 1, offset = is_address ? *entry : next;
        next = offset + (is_address ? 8 : 63 * 8);
        for (; bits; bits >>= 1, offset += 8)
            if (bits & 1)
                add_relocation((Elf64_Rela){offset, R_X86_64_RELATIVE, (int64_t)words[offset / 8]});
    }
}

static void read_sections(void)
{
    const Elf64_Shdr *sections = (const void *)(file + header->e_shoff);
    for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
        const void *start = file + section->sh_offset, *end = file + section->sh_offset + section->sh_size;
        if (section->sh_type == SHT_DYNSYM) {
            symbols = start;
            symbols_end = end;
            names = file + sections[section->sh_link].sh_offset;
        } else if (section->sh_type == SHT_RELA && section->sh_flags & SHF_ALLOC) {
            for (const Elf64_Rela *relocation = start; (const void *)relocation < end; relocation++)
                if (relocation->r_info)
                    add_relocation(*relocation);
        } else if (section->sh_type == PACKED_RELOCATIONS) {
            unpack_relocations(start, end);
        }
    }
    require(symbols, "has no symbols");
}

static void write_word(FILE *assembly, uint64_t index)
{
    const Elf64_Rela *relocation = &relocations[index];
    const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocation->r_info)];
    switch (ELF64_R_TYPE(relocation->r_info)) {
    case R_X86_64_NONE:
    case R_X86_64_DTPMOD64:
    case R_X86_64_DTPOFF64:
    case R_X86_64_TPOFF64:
    case R_X86_64_TLSDESC:
    case R_AARCH64_TLS_DTPMOD:
    case R_AARCH64_TLS_DTPREL:
    case R_AARCH64_TLS_TPREL:
    case R_AARCH64_TLSDESC:
        fprintf(assembly, ".quad %#" PRIx64 "\n", words[index]);
        break;
    case R_X86_64_RELATIVE:
    case R_X86_64_64:
    case R_X86_64_GLOB_DAT:
    case R_X86_64_JUMP_SLOT:
    case R_AARCH64_RELATIVE:
    case R_AARCH64_ABS64:
    case R_AARCH64_GLOB_DAT:
    case R_AARCH64_JUMP_SLOT:
        if (symbol->st_name && symbol->st_shndx == SHN_UNDEF)
            fprintf(assembly, ".quad %s%s\n", import_prefix, names + symbol->st_name);
        else
            fprintf(assembly, ".quad .Limage + %" PRIu64 "\n",
                    symbol->st_value + (uint64_t)relocation->r_addend);
        break;
    default:
        require(false, "has an unknown kind of relocation");
    }
}

static void write_assembly(FILE *assembly)
{
    fprintf(assembly, ".section .private_text, \"ax\"\n.balign %" PRIu64 "\n.Limage:\n", alignment);
    for (uint64_t offset = 0; offset < data_end; offset += 8) {
        if (offset == data_start)
            fputs(".section .private_data, \"aw\"\n", assembly);
        write_word(assembly, offset / 8);
    }
    fprintf(assembly, ".section .private_bss, \"aw\", %%nobits\n.zero %" PRIu64 "\n", image_end - data_end);
    for (const Elf64_Sym *symbol = symbols; symbol < symbols_end; symbol++) {
        const char *name = names + symbol->st_name;
        if (symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
            strncmp(name, export_prefix, strlen(export_prefix)) == 0)
            fprintf(assembly, ".globl %s\n.hidden %s\n.type %s, %%function\n%s = .Limage + %" PRIu64 "\n",
                    name, name, name, name, symbol->st_value);
    }
    fputs(".section .note.GNU-stack, \"\", %progbits\n", assembly);
}

/* The code finds its variables by their distance, so the three sections follow each other without a gap. */
static void write_script(FILE *script)
{
    fprintf(script,
            "SECTIONS {\n"
            "  .private_text : { KEEP(*(.private_text)) }\n"
            "  .private_data : { KEEP(*(.private_data)) }\n"
            "  .private_bss : { KEEP(*(.private_bss)) }\n"
            "} INSERT AFTER .bss;\n"
            "ASSERT(ADDR(.private_bss) - ADDR(.private_text) == %" PRIu64 ", \"the image was split\");\n",
            data_end);
    for (const Elf64_Sym *symbol = symbols; symbol < symbols_end; symbol++)
        if (symbol->st_name && symbol->st_shndx == SHN_UNDEF)
            fprintf(script, "PROVIDE_HIDDEN(%s%s = %srefuse);\n", import_prefix, names + symbol->st_name,
                    import_prefix);
}

static void write_file(const char *output, void (*write_text)(FILE *))
{
    FILE *stream = fopen(output, "w");
    require(stream, "its copy cannot be made");
    write_text(stream);
    require(!ferror(stream) && fclose(stream) == 0, "its copy cannot be written");
}

int main(int argc, char **argv)
{
    path = argv[argc > 1];
    require(argc == 6, "expected LIBRARY EXPORTS IMPORTS ASSEMBLY SCRIPT");
    export_prefix = argv[2];
    import_prefix = argv[3];
    map_file();
    load_segments();
    read_sections();
    write_file(argv[4], write_assembly);
    write_file(argv[5], write_script);
    return EXIT_SUCCESS;
}
