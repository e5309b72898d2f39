/*
 * What the collector has answered about files, kept where all processes of the session find it. Most
 * processes of a tree run the same few files, and asking takes a hundred times as long.
 */
#ifndef MP_PRELOAD_SESSION_KNOWN_MODULES_H
#define MP_PRELOAD_SESSION_KNOWN_MODULES_H

#include "wire/requests.h"

/*
 * Stands for one question about a loaded module and the file that is now at `path`. It is 0, which is never
 * found or added, if the module cannot be told from others. It needs an internal section.
 */
uint64_t mp_known_modules_key(const struct mp_module_mark *mark, const char *path, enum mp_request_kind kind,
                              uint32_t scope);

bool mp_known_modules_find(uint64_t key, struct mp_module_answer *answer);
void mp_known_modules_add(uint64_t key, struct mp_module_answer answer);

#endif
