#include "preload/session/known_modules.h"

#include <string.h>
#include <sys/stat.h>

#include "preload/session/process.h"
#include "wire/hash.h"

static uint64_t mix_bytes(uint64_t hash, const void *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        hash = mp_hash_mix(hash, ((const uint8_t *)bytes)[i]);
    return hash;
}

uint64_t mp_known_modules_key(const struct mp_module_mark *mark, const char *path, enum mp_request_kind kind,
                              uint32_t scope)
{
    struct stat file;
    if (!mark->build_id_bytes || mp_process_is_sandboxed || stat(path, &file) != 0)
        return 0;
    const uint64_t facts[] = {
        kind, scope, file.st_dev, file.st_ino, file.st_size, file.st_ctim.tv_sec, file.st_ctim.tv_nsec};
    uint64_t hash = mix_bytes(mix_bytes(0, facts, sizeof facts), mark->build_id, mark->build_id_bytes);
    return mix_bytes(hash, path, strlen(path));
}

/* An entry that two processes write at once, or that the program has overwritten, fails this check. */
static uint64_t checksum(uint64_t key, struct mp_module_answer answer)
{
    return mix_bytes(key, &answer, sizeof answer);
}

static volatile struct mp_known_module *entry_for(uint64_t key)
{
    return &mp_control->known_modules[key >> (64 - MP_KNOWN_MODULE_BITS)];
}

bool mp_known_modules_find(uint64_t key, struct mp_module_answer *answer)
{
    struct mp_known_module entry = *entry_for(key);
    bool is_known = key && entry.checksum == checksum(key, entry.answer);
    *answer = is_known ? entry.answer : (struct mp_module_answer){0};
    return is_known;
}

void mp_known_modules_add(uint64_t key, struct mp_module_answer answer)
{
    if (key)
        *entry_for(key) = (struct mp_known_module){checksum(key, answer), answer};
}
