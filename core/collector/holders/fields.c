#include "core/collector/holders/fields.h"

struct mp_fields {
    struct mp_types *types;
    const struct mp_type *type;
    struct mp_table by_offset;
    struct mp_type_member array; /* the last member found that lies in one */
};

struct mp_fields *mp_fields_new(struct mp_types *types, const struct mp_type *type)
{
    struct mp_fields *fields = g_new0(struct mp_fields, 1);
    fields->types = types;
    fields->type = type;
    mp_table_init(&fields->by_offset);
    return fields;
}

void mp_fields_free(void *data)
{
    struct mp_fields *fields = data;
    MP_TABLE_EACH (&fields->by_offset, slot)
        g_free(slot->pointer);
    mp_table_destroy(&fields->by_offset);
    g_free(fields);
}

static enum mp_pointer_claim claim_of(const struct mp_type_member *member)
{
    const struct mp_type *type = member->type;
    /* A program can keep anything in a buffer of bytes, and a pointer in a number. */
    enum mp_pointer_claim undeclared = member->is_number ? MP_CLAIM_RAW : MP_CLAIM_UNTYPED;
    if (!type)
        return undeclared;
    if (type->role == MP_ROLE_BORROWER || member->is_bound)
        return MP_CLAIM_BORROWED;
    if (type->role < MP_ROLE_CONTAINER)
        return MP_CLAIM_RAW;
    /* A short string lies over the pointers that were there before. */
    if (!member->is_pointer && type->size_bytes && g_str_equal(type->name, "std::string"))
        return MP_CLAIM_STALE;
    return member->is_pointer || !type->size_bytes ? MP_CLAIM_OWNER : undeclared;
}

static struct mp_field_facts *add_field(struct mp_fields *fields, uint64_t offset)
{
    struct mp_type_member member = mp_types_member(fields->types, fields->type, offset);
    bool is_link = member.type && member.type->form == MP_TYPE_POINTER && member.pointee &&
                   member.pointee->is_node &&
                   (fields->type->is_node || fields->type->form == MP_TYPE_POINTER);
    struct mp_field_facts field = {member, is_link ? MP_CLAIM_OWNER : claim_of(&member), is_link, MP_NO_NAME};
    if (!member.is_pointer && offset % sizeof(void *))
        field.claim = MP_CLAIM_STALE;
    if (member.stride_bytes)
        fields->array = member;
    return g_memdup2(&field, sizeof field);
}

struct mp_field_facts *mp_fields_at(struct mp_fields *fields, uint64_t offset)
{
    const struct mp_type_member *array = &fields->array;
    if (offset < array->array_end && offset >= array->array_start)
        offset = array->array_start + (offset - array->array_start) % array->stride_bytes;
    uint64_t key = offset << 4 | 1;
    struct mp_slot *slot = mp_table_probe(&fields->by_offset, key);
    if (MP_LIKELY(slot->key))
        return slot->pointer;
    struct mp_field_facts *field = add_field(fields, offset);
    mp_table_fill(&fields->by_offset, slot, (struct mp_slot){key, .pointer = field});
    return field;
}
