/* Prints the modules that are loaded, and which optional functions each kind of look-up finds. */
#include <dlfcn.h>
#include <link.h>

#include "common.h"

#define OPTIONAL(X) X(mallocx) X(rallocx) X(xallocx) X(dallocx) X(sdallocx) X(pidfd_spawnp) X(_Unwind_Resume)
#define DECLARE(name) \
    __attribute__((weak)) void name(void); \
    static void (*volatile stored_##name)(void) = name;
#define PRINT(name) \
    printf("%s %d %d %d\n", #name, name != NULL, stored_##name != NULL, dlsym(RTLD_DEFAULT, #name) != NULL);

OPTIONAL(DECLARE)

static int was_there_at_first;

/* It allocates nothing, so as a library's it can run before the shim has started. */
__attribute__((constructor)) static void look_early(void)
{
    was_there_at_first = mallocx != NULL;
}

__attribute__((destructor)) static void look_late(void)
{
    printf("at first %d\n", was_there_at_first);
    OPTIONAL(PRINT)
}

static int print_module(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    return puts(module->dlpi_name) < 0;
}

int main(void)
{
    return dl_iterate_phdr(print_module, NULL);
}
