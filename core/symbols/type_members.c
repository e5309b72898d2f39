#include "core/symbols/type_state.h"

/* These bound the work on damaged DWARF, which can be cyclic. */
enum { MAX_DEPTH = 64, MAX_VISITS = 4096 };

struct member_search {
    struct mp_types *types;
    GString *path;
    int visits;
};

/* How far a search has come. */
struct member_step {
    struct mp_type_member member; /* but for its path */
    size_t path_length;
    uint64_t start; /* of the type that is being searched, in the outermost one */
    int depth;
};

static bool ends_path(const struct mp_type *type)
{
    return type->role >= MP_ROLE_CONTAINER;
}

static void append(struct member_search *search, struct member_step *step, const char *sign, const char *name)
{
    if (step->member.type)
        return;
    g_string_append(g_string_append(g_string_truncate(search->path, step->path_length), sign), name);
    step->path_length = search->path->len;
}

/* `char data[]`, or the older `[0]` and `[1]`. */
static bool is_open_array(struct mp_types *types, const struct mp_type *type)
{
    const struct mp_dwarf_type *element =
        type->form == MP_TYPE_ARRAY ? mp_types_open(types, type)->target : NULL;
    return element && type->size_bytes <= element->type.size_bytes;
}

static const struct mp_type_field *field_at(const struct mp_dwarf_type *entry, guint index)
{
    return &g_array_index(entry->fields, struct mp_type_field, index);
}

/* A type that is only declared, as clang leaves std::string, is taken to reach to the next member. */
static bool covers(struct mp_types *types, const struct mp_dwarf_type *entry, guint index, uint64_t offset)
{
    const struct mp_type_field *field = field_at(entry, index);
    const struct mp_type *type = &field->type->type;
    bool is_last = index + 1 == entry->fields->len;
    if (offset < field->offset)
        return false;
    if (offset - field->offset < type->size_bytes || (is_last && is_open_array(types, type)))
        return true;
    return !type->size_bytes &&
           offset < (is_last ? entry->type.size_bytes : field_at(entry, index + 1)->offset);
}

static struct member_step descend(struct member_search *search, const struct mp_type *type, uint64_t offset,
                                  struct member_step step);

static bool same_name(const struct mp_type *a, const struct mp_type *b)
{
    return a && b && a->name == b->name;
}

/* Where several members could be the pointer, as in a union, only what they agree on is kept. */
static struct member_step descend_fields(struct member_search *search, const struct mp_dwarf_type *entry,
                                         uint64_t offset, struct member_step outer)
{
    struct member_step found = outer;
    g_autofree char *path = NULL;
    for (guint i = 0; i < entry->fields->len; i++) {
        if (!covers(search->types, entry, i, offset))
            continue;
        const struct mp_type_field *field = field_at(entry, i);
        struct member_step step = outer;
        if (field->name)
            append(search, &step, ".", field->name);
        step.start += field->offset;
        step = descend(search, &field->type->type, offset - field->offset, step);
        if (found.member.is_pointer && step.member.is_pointer) {
            found.path_length = outer.path_length;
            found.member.type =
                same_name(found.member.type, step.member.type) ? step.member.type : outer.member.type;
            if (!same_name(found.member.pointee, step.member.pointee))
                found.member.pointee = NULL;
            found.member.stride_bytes = outer.member.stride_bytes;
        } else if (step.member.is_pointer ||
                   (!found.member.is_pointer && step.path_length >= found.path_length)) {
            found = step;
            g_free(path);
            path = g_strndup(search->path->str, step.path_length);
        }
    }
    if (path)
        g_string_assign(search->path, path);
    return found;
}

static struct member_step descend_array(struct member_search *search, const struct mp_dwarf_type *entry,
                                        uint64_t offset, struct member_step step)
{
    uint64_t stride_bytes = entry->target ? entry->target->type.size_bytes : 0;
    if (!stride_bytes)
        return step;
    append(search, &step, "[]", "");
    if (!step.member.stride_bytes && entry->type.size_bytes != stride_bytes) {
        step.member.stride_bytes = stride_bytes;
        step.member.array_start = step.start;
        step.member.array_end = entry->type.size_bytes ? step.start + entry->type.size_bytes : UINT64_MAX;
    }
    step.start += offset - offset % stride_bytes;
    return descend(search, &entry->target->type, offset % stride_bytes, step);
}

static struct member_step descend(struct member_search *search, const struct mp_type *type, uint64_t offset,
                                  struct member_step step)
{
    if (++step.depth == MAX_DEPTH || ++search->visits >= MAX_VISITS)
        return step;
    const struct mp_dwarf_type *entry = mp_types_open(search->types, type);
    struct mp_type_member *member = &step.member;
    if (!member->type && (ends_path(type) || (type->form == MP_TYPE_POINTER && !offset)))
        member->type = type;
    if (entry->element && !member->holds_elements && !g_str_has_prefix(type->name, "std::vector<bool>")) {
        member->holds_elements = true;
        member->is_bound = offset && g_str_has_prefix(type->name, "std::vector<");
        member->pointee = &entry->element->type;
    }
    if (type->form == MP_TYPE_POINTER && !offset) {
        member->is_pointer = true;
        if (!member->holds_elements)
            member->pointee = entry->target ? &entry->target->type : NULL;
    }
    member->is_number = type->form <= MP_TYPE_POINTER && !member->is_pointer && type->size_bytes > 1;
    return type->form == MP_TYPE_ARRAY    ? descend_array(search, entry, offset, step)
           : type->form == MP_TYPE_STRUCT ? descend_fields(search, entry, offset, step)
                                          : step;
}

struct mp_type_member mp_types_member(struct mp_types *types, const struct mp_type *type, uint64_t offset)
{
    g_autoptr(GString) path = g_string_new(NULL);
    struct member_step step =
        descend(&(struct member_search){types, path, 0}, type, offset, (struct member_step){0});
    step.member.path =
        g_string_chunk_insert_const(types->text, g_string_truncate(path, step.path_length)->str);
    if (!step.member.is_pointer)
        step.member.pointee = NULL;
    return step.member;
}

bool mp_types_is_open_ended(struct mp_types *types, const struct mp_type *type)
{
    const struct mp_dwarf_type *entry = mp_types_open(types, type);
    return entry->fields->len && is_open_array(types, &field_at(entry, entry->fields->len - 1)->type->type);
}

/* The address of the vtable comes first, in the first base that has one. */
bool mp_types_is_polymorphic(struct mp_types *types, const struct mp_type *type)
{
    const struct mp_dwarf_type *entry = mp_types_open(types, type);
    for (int depth = 0; depth < MAX_DEPTH && !entry->has_vtable && entry->fields->len &&
                        !field_at(entry, 0)->name && !field_at(entry, 0)->offset;
         depth++)
        entry = mp_types_open(types, &field_at(entry, 0)->type->type);
    return entry->has_vtable;
}
