#include "preload/recording/zone_site.h"

#include <string.h>

#include "preload/recording/fibers.h"
#include "preload/recording/note.h"

static char *append_name(char *end, const char *name, size_t length)
{
    length = mp_checked_length(&name, length, MP_MAX_NAME_BYTES);
    memcpy(end, name, length);
    end[length] = '\0';
    return end + length + 1;
}

/* Templates and deep folders make long names, which is no fault of the program's. */
static char *append_source_name(char *end, const char *name, size_t length)
{
    return append_name(end, name ? name : "", length < MP_MAX_NAME_BYTES ? length : MP_MAX_NAME_BYTES);
}

uint32_t mp_zone_site_id(const struct memprof_tracy_location *location)
{
    const struct mp_zone_site_header header = {location->line, location->color};
    char bytes[sizeof header + 3 * (size_t)(MP_MAX_NAME_BYTES + 1)];
    memcpy(bytes, &header, sizeof header);
    char *end = append_name(bytes + sizeof header, location->name, location->name_length);
    end = append_source_name(end, location->function, location->function_length);
    end = append_source_name(end, location->file, location->file_length);
    uint32_t id = mp_name_id_of_bytes(bytes, (size_t)(end - bytes));
    mp_fibers_announce_zones();
    return id;
}

/* Steps over the string at `*known` if it is that text. */
static bool skip_text(const char **known, const char *end, const char *text, size_t length)
{
    length = text ? strnlen(text, length) : 0;
    if (length >= (size_t)(end - *known) || (*known)[length] || (length && memcmp(*known, text, length) != 0))
        return false;
    *known += length + 1;
    return true;
}

int mp_zone_site_is(uint32_t id, const struct memprof_tracy_location *location)
{
    const struct mp_zone_site_header header = {location->line, location->color};
    uint16_t known_bytes;
    const char *known = id && mp_control ? mp_names_find(&mp_control->names, id, &known_bytes) : NULL;
    if (!known || known_bytes < sizeof header || memcmp(known, &header, sizeof header) != 0)
        return false;
    const char *end = known + known_bytes;
    known += sizeof header;
    return skip_text(&known, end, location->name, location->name_length) &&
           skip_text(&known, end, location->function, location->function_length) &&
           skip_text(&known, end, location->file, location->file_length);
}
