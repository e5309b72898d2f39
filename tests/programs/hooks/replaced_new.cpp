// Replaces operator new with an arena, or with -DFORWARD_TO=FUNCTION with a call of that function.
#include <cstddef>
#include <new>

#ifdef FORWARD_TO
extern "C" void *FORWARD_TO(std::size_t);
#else
alignas(16) static char arena[1 << 20];
static std::size_t used_bytes;
#endif

static char *volatile last;

void *operator new(std::size_t size)
{
#ifdef FORWARD_TO
    return FORWARD_TO(size);
#else
#ifdef __EXCEPTIONS
    if (size > sizeof arena - used_bytes)
        throw std::bad_alloc();
#endif
    char *block = arena + used_bytes;
    used_bytes += (size + 15) / 16 * 16;
    return block;
#endif
}

void operator delete(void *) noexcept
{
}

void operator delete(void *, std::size_t) noexcept
{
}

int main()
{
    for (int i = 0; i < 10; i++)
        last = new char;
    return 0;
}
