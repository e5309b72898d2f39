/* The input serves as MEMPROF_POOLS, a rules file, --skip and a function's name. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/symbols/pool_rules.h"

static void try_rules(const char *text, const char *file, const char *name)
{
    g_autoptr(GError) error = NULL;
    struct mp_pool_rules *rules = mp_pool_rules_parse(text, file, &error);
    g_assert((rules == NULL) == (error != NULL));
    if (!rules)
        return;
    g_auto(GStrv) before = mp_pool_rules_unmatched(rules);
    const char *pool =
        mp_pool_rules_match(rules, &(struct mp_source_frame){.function = name, .file = name}, name);
    g_auto(GStrv) after = mp_pool_rules_unmatched(rules);
    g_assert((pool != NULL) == (g_strv_length(after) < g_strv_length(before)));
    mp_pool_rules_free(rules);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    g_autofree char *name = g_utf8_make_valid(text + strlen(text) / 2, MIN(strlen(text) / 2, 64));
    try_rules(text, NULL, name);

    int fd = memfd_create("rules", 0);
    g_assert(write(fd, data, size) == (ssize_t)size);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    try_rules(NULL, path, name);
    close(fd);

    struct mp_wrappers *wrappers = mp_wrappers_new(text);
    mp_wrappers_match_frame(wrappers, &(struct mp_source_frame){.function = name});
    mp_wrappers_match_symbol(wrappers, name);
    mp_wrappers_free(wrappers);
    return 0;
}
