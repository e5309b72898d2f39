#include "query/annotate/timings.h"

#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>

#include "query/text/error.h"

enum { MAX_RUNS = 48 };

struct model {
    char *processor_option;
    const char *triple_option;
    char *input_path;
    GPtrArray *texts;    /* the distinct instructions */
    GHashTable *timings; /* JSON by text */
    int runs;
};

/* Each instruction is a region of its own, so one that llvm-mca cannot parse does not shift the others. */
static bool write_input(const struct model *model, guint first, guint end, GError **error)
{
    g_autoptr(GString) input = g_string_new(NULL);
    for (guint i = first; i < end; i++)
        g_string_append_printf(input, "# LLVM-MCA-BEGIN %u\n%s\n# LLVM-MCA-END\n", i,
                               (char *)model->texts->pdata[i]);
    return g_file_set_contents_full(model->input_path, input->str, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600,
                                    error);
}

static void read_regions(struct model *model, const json_t *regions)
{
    size_t i = 0;
    json_t *region = NULL;
    json_array_foreach(regions, i, region)
    {
        const char *name = NULL;
        json_t *list = NULL;
        guint64 index = 0;
        if (json_unpack(region, "{ss s{so}}", "Name", &name, "InstructionInfoView", "InstructionList",
                        &list) != 0 ||
            !g_ascii_string_to_unsigned(name, 10, 0, model->texts->len - 1, &index, NULL))
            continue;
        /* A prefix may be listed as an instruction of its own. */
        json_t *last = json_array_get(list, json_array_size(list) - 1);
        g_hash_table_insert(model->timings, model->texts->pdata[index],
                            json_pack("{sO* sO* sO*}", "latency", json_object_get(last, "Latency"),
                                      "throughput", json_object_get(last, "RThroughput"), "uops",
                                      json_object_get(last, "NumMicroOpcodes")));
    }
}

/* llvm-mca gives up on the whole input if the processor lacks one instruction; halving finds it. */
static bool look_up(struct model *model, guint first, guint end, GError **error)
{
    if (first == end || model->runs++ >= MAX_RUNS)
        return true;
    const char *argv[] = {"llvm-mca",
                          model->triple_option,
                          model->processor_option,
                          "-instruction-tables",
                          "-json",
                          model->input_path,
                          NULL};
    g_autofree char *output = NULL;
    g_autofree char *complaints = NULL;
    if (!write_input(model, first, end, error) ||
        !g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &output, &complaints, NULL,
                      error))
        return false;
    if (strstr(complaints, "not a recognized processor") ||
        strstr(complaints, "unable to find instruction-level"))
        return mp_fail(error, "llvm-mca has no model of '%s'; llvm-mca -mcpu=help lists the processors",
                       strchr(model->processor_option, '=') + 1);
    /* The names of execution units can hold a NUL. */
    json_auto_t *report = json_loads(output, JSON_ALLOW_NUL, NULL);
    const json_t *regions = json_object_get(report, "CodeRegions");
    read_regions(model, regions);
    guint middle = first + (end - first) / 2;
    return regions || middle == first ||
           (look_up(model, first, middle, error) && look_up(model, middle, end, error));
}

static char *text_of(const struct mp_instruction *instruction)
{
    g_autoptr(GString) text = g_string_new(instruction->mnemonic);
    g_string_append_printf(text, " %s", instruction->operands);
    /* Targets make no difference, and an address is out of range for a relative branch. */
    if (instruction->target) {
        g_string_truncate(text, strrchr(text->str, ' ') - text->str);
        g_string_append(text, " target");
    }
    return g_strdup(text->str);
}

bool mp_timings_add(json_t *instructions, const mp_disassembly *disassembly, const char *microarchitecture,
                    GError **error)
{
    static const char name_characters[] = G_CSET_a_2_z G_CSET_DIGITS "-_";
    g_autofree char *processor = g_ascii_strdown(microarchitecture, -1);
    if (processor[strspn(processor, name_characters)] || strcmp(processor, "help") == 0)
        return mp_fail(error, "'%s' is not the name of a microarchitecture", microarchitecture);
    g_autofree char *input_path = NULL;
    int fd = g_file_open_tmp("memprof-XXXXXX.s", &input_path, error);
    if (fd < 0)
        return false;
    close(fd);

    g_autofree char *processor_option = g_strconcat("-mcpu=", processor, NULL);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) timings =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)json_decref);
    for (guint i = 0; i < disassembly->instructions->len; i++) {
        g_autofree char *text = text_of(mp_instruction_at(disassembly, i));
        if (mp_instruction_at(disassembly, i)->decoded && !g_hash_table_contains(timings, text)) {
            g_hash_table_insert(timings, text, NULL);
            g_ptr_array_add(texts, g_steal_pointer(&text));
        }
    }
    bool x86 = strcmp(disassembly->architecture, "x86-64") == 0;
    struct model model = {
        processor_option, x86 ? "-mtriple=x86_64" : "-mtriple=aarch64", input_path, texts, timings, 0};
    bool done = look_up(&model, 0, texts->len, error);
    g_unlink(input_path);
    for (guint i = 0; i < disassembly->instructions->len; i++) {
        g_autofree char *text = text_of(mp_instruction_at(disassembly, i));
        json_object_update(json_array_get(instructions, i), g_hash_table_lookup(timings, text));
    }
    return done;
}
