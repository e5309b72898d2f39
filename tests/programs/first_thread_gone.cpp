// Loses one cycle, and leaves its first thread by pthread_exit. Nobody joins that thread.
#include <string>

#include "common.h"

struct Part {
    void *owner;
};

struct Object {
    Part *part;
    char rest[200];
};

SITE Part *make_part(Object *owner)
{
    return static_cast<Part *>(keep(new Part{owner}));
}

// The part takes a freed block, which lies below the object.
SITE void lose_object()
{
    void *earlier = keep(malloc(sizeof(Part)));
    auto *object = static_cast<Object *>(keep(new Object()));
    free(earlier);
    object->part = make_part(object);
    keep(object);
}

static void *outlive(void *)
{
    std::string state = "/proc/self/task/" + std::to_string(getpid()) + "/exe";
    while (access(state.c_str(), F_OK) == 0)
        usleep(1000);
    return nullptr;
}

int main()
{
    puts("this gives stdout a buffer");
    CHECK(setenv("HELD_BY", "the C library", 1) == 0);
    lose_object();
    pthread_t thread;
    CHECK(pthread_create(&thread, nullptr, outlive, nullptr) == 0);
    pthread_exit(nullptr);
}
