#include "query/annotate/annotate.h"

#include <inttypes.h>
#include <string.h>

#include "query/analysis/capture_facts.h"
#include "query/annotate/annotation.h"
#include "query/annotate/dependencies.h"
#include "query/annotate/timings.h"
#include "query/text/error.h"

static json_t *words_json(const char *text)
{
    json_t *array = json_array();
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    for (char **word = words; *word; word++)
        json_array_append_new(array, json_string_nocheck(*word));
    return array;
}

static json_t *bytes_json(const struct mp_instruction *instruction)
{
    static const char digits[] = "0123456789abcdef";
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < instruction->size; i++) {
        const char byte[] = {digits[instruction->bytes[i] / 16], digits[instruction->bytes[i] % 16], ' ',
                             '\0'};
        g_string_append(text, byte);
    }
    return json_string_nocheck(g_strchomp(text->str));
}

static json_t *target_json(const struct mp_instruction *instruction)
{
    if (!instruction->target_name && !instruction->target_has_code)
        return NULL;
    g_autofree char *unnamed = g_strdup_printf("0x%" PRIx64, instruction->target);
    return json_pack("{sI ss sb}", "address", (json_int_t)instruction->target, "function",
                     instruction->target_name ? instruction->target_name : unnamed, "linked",
                     instruction->target_has_code);
}

/* A direct call or jump has its target as the last operand. NULL for any other instruction. */
static json_t *relative_operands_json(const mp_disassembly *code, const struct mp_instruction *instruction)
{
    if (!instruction->target || (instruction->jump == MP_NO_JUMP && !instruction->target_name))
        return NULL;
    const char *space = strrchr(instruction->operands, ' ');
    int kept = space ? (int)(space + 1 - instruction->operands) : 0;
    if (instruction->jump == MP_NO_JUMP)
        return json_stringn(instruction->operands, (size_t)kept);
    const struct mp_instruction *target = mp_instruction_at(code, (guint)instruction->jump);
    return json_sprintf("%.*s+%" PRIx64, kept, instruction->operands, target->address - target->body->start);
}

static json_t *instruction_json(const struct mp_annotation *annotation, guint index)
{
    const struct mp_instruction *instruction = mp_instruction_at(annotation->code, index);
    json_t *object = json_pack(
        "{sI sI so ss ss sb so so ss* so* so*}", "address", (json_int_t)instruction->address, "offset",
        (json_int_t)(instruction->address - instruction->body->start), "bytes", bytes_json(instruction),
        "mnemonic", instruction->mnemonic, "operands", instruction->operands, "decoded", instruction->decoded,
        "reads", words_json(instruction->reads), "writes", words_json(instruction->writes), "inlined",
        instruction->inlined, "target", target_json(instruction), "relative_operands",
        relative_operands_json(annotation->code, instruction));
    const struct mp_instruction *before = index > 0 ? instruction - 1 : NULL;
    if (!before || before->body != instruction->body ||
        before->address + before->size != instruction->address)
        json_object_set_new(
            object, "label",
            mp_json_text(instruction->body->name ? instruction->body->name : annotation->subject->name));
    if (instruction->file) {
        json_object_set_new(object, "file", json_string(instruction->file));
        json_object_set_new(object, "line", json_integer(instruction->line));
    }
    if (instruction->jump != MP_NO_JUMP)
        json_object_set_new(object, "jump",
                            json_pack("{si si}", "to", instruction->jump, "lane", instruction->lane));
    struct mp_cost cost;
    if (mp_costs_of_code(annotation->costs, instruction->address, instruction->address + instruction->size,
                         &cost))
        json_object_set_new(object, "cost", mp_cost_json(annotation->costs, &cost));
    return object;
}

static void add_timings(const struct mp_annotation *annotation, json_t *instructions, GError **error)
{
    g_autoptr(mp_disassembly) in_att_syntax = mp_disassemble(annotation->subject, true, false);
    if (mp_timings_add(instructions, in_att_syntax, annotation->request->microarchitecture, error) ||
        (*error)->domain != G_SPAWN_ERROR)
        return;
    g_clear_error(error);
    mp_annotation_notice(annotation,
                         g_strdup("Latency and throughput need llvm-mca, which is in the package llvm."));
}

static void add_assembly(const struct mp_annotation *annotation, GError **error)
{
    const struct mp_annotate_request *request = annotation->request;
    const mp_disassembly *code = annotation->code;
    json_t *instructions = json_object_get(annotation->result, "instructions");
    for (guint i = 0; i < code->instructions->len; i++)
        json_array_append_new(instructions, instruction_json(annotation, i));
    if (code->architecture && request->microarchitecture && *request->microarchitecture)
        add_timings(annotation, instructions, error);
    int selected = mp_disassembly_find(code, request->selected_address);
    if (request->selected_address && selected < 0)
        mp_fail(error, "the function has no instruction at 0x%" PRIx64, request->selected_address);
    else if (request->selected_address)
        json_object_set_new(annotation->result, "selection", mp_dependencies_json(code, selected));
}

static void add_namesakes(const struct mp_annotation *annotation)
{
    const mp_subject *subject = annotation->subject;
    if (subject->homes->len < 2)
        return;
    json_t *paths = json_array();
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < subject->homes->len; i++) {
        json_array_append_new(paths, mp_json_text(subject->homes->pdata[i]));
        g_string_append_printf(list, "%s%s", i ? ", " : "", (const char *)subject->homes->pdata[i]);
    }
    json_object_set_new(annotation->result, "namesakes", paths);
    if (subject->home)
        json_object_set_new(annotation->result, "home", mp_json_text(subject->home));
    else
        mp_annotation_notice(
            annotation,
            g_strdup_printf("These are the costs of %u functions of this name, in %s. Choose a file for one.",
                            subject->homes->len, list->str));
}

static void add_notices(const struct mp_annotation *annotation, GError **error)
{
    const mp_subject *subject = annotation->subject;
    if (!subject->binary->module)
        mp_annotation_notice(annotation, g_strdup(subject->binary->absence));
    else if (!mp_module_has_code(subject->binary->module))
        mp_annotation_notice(annotation,
                             g_strdup_printf("No code is shown from %s: only its debug file was found.",
                                             subject->binary->path));
    else if (!annotation->code->architecture)
        mp_annotation_notice(annotation, g_strdup("Only x86-64 and aarch64 code can be disassembled."));
    if (annotation->code->cut_short)
        mp_annotation_notice(
            annotation, g_strdup_printf("Only the first %d instructions are shown.", MP_MAX_INSTRUCTIONS));
    if (subject->other_modules)
        mp_annotation_notice(
            annotation, g_strdup_printf("A function of this name is also in %s.", subject->other_modules));
    if (annotation->costs->cut_notice)
        mp_annotation_notice(annotation,
                             g_strdup_printf("Callees may cost more: %s.", annotation->costs->cut_notice));
    if (mp_capture_facts_read(annotation->db, error).sample_bytes)
        mp_annotation_notice(annotation,
                             g_strdup("Allocations were sampled: bytes and counts are estimates."));
}

json_t *mp_annotate(const struct mp_annotate_request *request, GError **error)
{
    sqlite3 *db = request->scope->db;
    g_autoptr(mp_subject) subject =
        mp_path_maps_check(request->path_maps, error) ? mp_subject_find(db, request, error) : NULL;
    g_autoptr(mp_costs) costs = subject ? mp_costs_read(subject, request, error) : NULL;
    if (!costs)
        return NULL;
    g_autoptr(mp_disassembly) code = mp_disassemble(subject, request->att_syntax, request->inlined_own_lines);
    json_auto_t *result =
        json_pack("{so so sI ss* s[] so* so s[] si}", "function", mp_json_text(subject->name), "module",
                  mp_json_text(subject->binary->path), "module_id", (json_int_t)subject->binary->module_id,
                  "architecture", code->architecture, "notices", "cpu_samples",
                  costs->cpu_samples < 0 ? NULL : json_integer(costs->cpu_samples), "cost",
                  mp_cost_json(costs, &costs->function), "instructions", "lanes", code->lanes);
    struct mp_annotation annotation = {db, request, subject, costs, code, result};
    json_object_set_new(result, "has_code", json_boolean(code->instructions->len > 0));
    add_namesakes(&annotation);
    add_notices(&annotation, error);
    if (mp_source_view_add(&annotation, error) && request->assembly)
        add_assembly(&annotation, error);
    return *error ? NULL : json_incref(result);
}
