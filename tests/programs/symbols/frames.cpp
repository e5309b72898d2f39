/* Each site allocates a size of its own, by which the tests find it. */
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "common.h"

#define INLINED inline __attribute__((always_inline))

struct Item {
    char bytes[1001];
};

/* Rust's library has a namespace of this name. */
namespace core
{
struct Mesh {
    std::vector<Item> items;

    OPAQUE void grow(int count)
    {
        while (count-- > 0)
            items.push_back(Item()); /* grow */
        keep(items.data());
    }

    template <class T> OPAQUE T *make(T value)
    {
        return static_cast<T *>(keep(new T[1002]{value}));
    }
};
} // namespace core

namespace
{
struct Hidden {
    INLINED void fill(size_t size, const char *text) const
    {
        keep(malloc(size + strlen(text))); /* fill */
    }
};
} // namespace

static INLINED void local_helper(const size_t size)
{
    Hidden().fill(size, ""); /* local_helper */
}

OPAQUE std::string tagged_name(int length)
{
    return std::string(length, 'x');
}

struct Pooled {
    char bytes[1007];

    OPAQUE static void *operator new(size_t size)
    {
        return keep(malloc(size));
    }

    static void operator delete(void *block)
    {
        free(block);
    }
};

OPAQUE void level_two(core::Mesh &mesh)
{
    mesh.grow(1);
    mesh.make('x');
    local_helper(1003); /* level_two */
    tagged_name(1003);
    keep(new Pooled);
}

OPAQUE void level_one()
{
    core::Mesh mesh;
    level_two(mesh);
}

int main()
{
    level_one();
    std::function<void(int)> callback = [](int size) { keep(malloc(size)); };
    (*static_cast<decltype(callback) *>(keep(&callback)))(1005);
    std::thread([] { keep(malloc(1006)); }).join();
}
