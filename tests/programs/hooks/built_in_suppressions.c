/*
 * Carries suppressions for LeakSanitizer, longer than one note and made by a constructor. With -DLIBRARY it
 * has only those, and with -DBARE all but those. The arguments are a way to end, and perhaps a library to
 * open.
 */
#include <dlfcn.h>

#include "common.h"

#ifndef BARE
static char text[32 << 10];

__attribute__((constructor)) static void write_text(void)
{
    for (int i = 0, length = 0; i < 1000; i++)
        length += snprintf(text + length, sizeof text - length, "leak:accepted_%d\n", i);
}

const char *__lsan_default_suppressions(void)
{
    return text;
}
#endif

#ifndef LIBRARY
int main(int argc, char **argv)
{
    CHECK(argc >= 2);
    void *library = argc == 3 ? keep(dlopen(argv[2], RTLD_NOW)) : NULL;
    if (strcmp(argv[1], "unload") == 0)
        dlclose(keep(library));
    if (strcmp(argv[1], "_exit") == 0)
        _exit(0);
    if (strcmp(argv[1], "child") == 0) {
        pid_t pid = fork();
        if (pid == 0)
            exit(0);
        reap(pid);
        execl("/bin/true", "true", NULL);
    }
    return 0;
}
#endif
