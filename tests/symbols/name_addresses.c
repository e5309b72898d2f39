/*
 * Drives core/symbols for test_symbol_files.py. It opens a module in one of these ways:
 *
 *     name_addresses file PATH
 *     name_addresses build BUILD_ID RECORDED_PATH [DEBUG_DIR]...
 *     name_addresses process PID
 *
 * and answers each line of input with one line. A hexadecimal address gives its stack frames, separated by
 * tabs; "find NAME" gives a function's address; "detach" detaches the module.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/symbols/module.h"
#include "core/symbols/perf_map_file.h"

static struct mp_module *open_module(char **arguments)
{
    const struct mp_symbol_options options = {.debuginfod = g_getenv("MEMPROF_DEBUGINFOD") != NULL};
    if (strcmp(arguments[0], "file") == 0)
        return mp_module_open(open(arguments[1], O_RDONLY), arguments[1], &options);
    if (strcmp(arguments[0], "build") == 0)
        return mp_module_open_by_build_id(arguments[1], arguments[2], (const char *const *)arguments + 3,
                                          &options);
    return mp_module_open_generated(mp_perf_map_file_open((pid_t)g_ascii_strtoll(arguments[1], NULL, 10), 0));
}

static void print_frames(struct mp_module *module, uint64_t address)
{
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct mp_source_frame));
    mp_module_resolve(module, address, frames);
    for (guint i = 0; i < frames->len; i++) {
        const struct mp_source_frame *frame = &g_array_index(frames, struct mp_source_frame, i);
        if (frame->function)
            printf("%s", frame->function);
        else
            printf("0x%" PRIx64, frame->function_start);
        if (frame->symbol)
            printf(" [%s]", frame->symbol);
        if (frame->file)
            printf(" at %s:%d", frame->file, frame->line);
        printf("%s", frame->inlined ? "\t" : "");
    }
}

int main(int argc, char **argv)
{
    struct mp_module *module = argc > 2 ? open_module(argv + 1) : NULL;
    if (!module)
        return 1;
    for (char line[1024]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        g_strchomp(line);
        if (strcmp(line, "detach") == 0)
            mp_module_detach(module);
        else if (g_str_has_prefix(line, "find "))
            printf("0x%" PRIx64, mp_module_find_function(module, line + strlen("find ")));
        else
            print_frames(module, g_ascii_strtoull(line, NULL, 16));
        putchar('\n');
    }
    mp_module_free(module);
    return 0;
}
