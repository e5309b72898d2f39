// Allocators with the names and the layers of those in PostgreSQL, MariaDB and the JVM.
#include <cstdlib>

extern "C" {
static void *AllocSetAlloc(size_t size)
{
    return malloc(size);
}

void *palloc(size_t size)
{
    return AllocSetAlloc(size);
}

void *my_malloc(size_t size)
{
    return malloc(size);
}

void *alloc_root(size_t size)
{
    return my_malloc(size);
}
}

namespace os
{
void *malloc(size_t size)
{
    return ::malloc(size);
}
} // namespace os

void *AllocateHeap(size_t size)
{
    return os::malloc(size);
}

void *volatile kept;

void serve()
{
    kept = palloc(8001);
    kept = alloc_root(8002);
    kept = AllocateHeap(8003);
}

int main()
{
    serve();
}
