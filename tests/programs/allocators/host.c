/* usage: host LIBRARY local|deep|namespace|forked ROUNDS [wait]. Runs the library's workload in each round,
 * and unloads it after all but the last. */
#include <dlfcn.h>

#include "common.h"

int main(int count, char **words)
{
    const char *way = words[2];
    pid_t child = strcmp(way, "forked") == 0 ? fork() : 0;
    if (child) {
        reap(child);
        return 0;
    }
    if (count > 4)
        checkpoint("ready");
    for (int left = atoi(words[3]); left-- > 0;) {
        void *library = strcmp(way, "namespace") == 0
                            ? dlmopen(LM_ID_NEWLM, words[1], RTLD_NOW)
                            : dlopen(words[1], RTLD_NOW | (strcmp(way, "deep") == 0 ? RTLD_DEEPBIND : 0));
        CHECK(library);
        ((void (*)(void))dlsym(library, "run_workload"))();
        if (left)
            dlclose(library);
    }
    if (count > 4)
        checkpoint("done");
}
