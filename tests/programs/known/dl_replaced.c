// plugins: A B
// expect: size=17401 allocs=3 live=3 function=old_version
// expect: size=27403 allocs=3 live=3 function=new_version
// Reloads a library as an engine does: by a relative path, from a file that is replaced between loads and
// deleted straight after the last.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/sendfile.h>

#include "common.h"

#if defined PLUGIN_A
SITE void old_version(void)
{
    keep(malloc(17401));
}
#elif defined PLUGIN_B
SITE void new_version(void)
{
    keep(malloc(27403));
}
#else
static void use(const char *source, const char *function)
{
    int from = open(source, O_RDONLY), to = open("game.so", O_WRONLY | O_CREAT | O_EXCL, 0700);
    CHECK(sendfile(to, from, NULL, 1 << 30) > 0 && close(to) == 0 && close(from) == 0);
    void *library = keep(dlopen("./game.so", RTLD_NOW));
    ((void (*)(void))keep(dlsym(library, function)))();
    CHECK(dlclose(library) == 0 && unlink("game.so") == 0);
}

int main(int argc, char **argv)
{
    char folder[] = "reload.XXXXXX";
    CHECK(argc > 2 && chdir(keep(mkdtemp(folder))) == 0);
    for (int i = 0; i < 3; i++) {
        use(argv[1], "old_version");
        use(argv[2], "new_version");
    }
    return 0;
}
#endif
