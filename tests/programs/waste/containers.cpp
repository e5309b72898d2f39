// The standard containers, growing and not. For each function in which one grows it prints a line:
// the name, the steps, the bytes copied and the largest size, as the container's own capacity shows them.
#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "common.h"

namespace
{

struct Steps {
    const char *name;
    size_t count = 0, bytes = 0, largest = 0;

    // Sizes are those of heap blocks, and 0 where there is none.
    void note(size_t before, size_t after)
    {
        if (before == 0 || after == before)
            return;
        count++;
        bytes += before;
        largest = std::max(largest, after);
    }
    ~Steps()
    {
        printf("%s %zu %zu %zu\n", name, count, bytes, largest);
    }
};

template <class T, class A> size_t block_bytes(const std::vector<T, A> &items)
{
    return items.capacity() * sizeof(T);
}

size_t block_bytes(const std::string &text)
{
    return text.capacity() > std::string().capacity() ? text.capacity() + 1 : 0;
}

size_t block_bytes(const std::unordered_map<int, int> &table)
{
    return table.bucket_count() > 1 ? table.bucket_count() * sizeof(void *) : 0;
}

#define WATCH(container, change) \
    do { \
        size_t before = block_bytes(container); \
        change; \
        keep(&(container)); \
        steps.note(before, block_bytes(container)); \
    } while (0)

// It cannot be moved, so each step of its vector allocates and frees once for every element.
struct Mesh {
    size_t size;
    char *data;
    explicit Mesh(size_t size) : size(size), data(static_cast<char *>(keep(new char[size])))
    {
    }
    Mesh(const Mesh &other) : Mesh(other.size)
    {
    }
    Mesh &operator=(const Mesh &) = delete;
    ~Mesh()
    {
        delete[] data;
    }
};

// An engine's string that never has room to spare.
struct Text {
    char *data = nullptr;
    size_t size = 0;
    OPAQUE void append(size_t length)
    {
        char *larger = static_cast<char *>(keep(calloc(size + length, 1)));
        std::copy(data, data + size, larger);
        free(data);
        data = larger;
        size += length;
    }
};

size_t block_bytes(const Text &text)
{
    return text.size;
}

OPAQUE void *engine_allocate(size_t size)
{
    return keep(malloc(size));
}

template <class T> struct EngineAllocator {
    using value_type = T;
    T *allocate(size_t count)
    {
        return static_cast<T *>(engine_allocate(count * sizeof(T)));
    }
    void deallocate(T *block, size_t)
    {
        free(block);
    }
    bool operator==(const EngineAllocator &) const
    {
        return true;
    }
    bool operator!=(const EngineAllocator &) const
    {
        return false;
    }
};

uint64_t seed = 1;

} // namespace

SITE void grow_vector()
{
    Steps steps{__func__};
    std::vector<int> ids;
    for (int i = 0; i < 100000; i++)
        WATCH(ids, ids.push_back(i));
}

SITE void grow_once()
{
    Steps steps{__func__};
    std::vector<double> pair;
    for (int i = 0; i < 2; i++)
        WATCH(pair, pair.push_back(i));
}

SITE void grow_after_reserve()
{
    Steps steps{__func__};
    std::vector<short> samples;
    samples.reserve(100);
    for (short i = 0; i < 1000; i++)
        WATCH(samples, samples.push_back(i));
}

SITE void grow_on_three_lines()
{
    Steps steps{__func__};
    std::vector<float> corners;
    for (int i = 0; i < 1000; i++) {
        WATCH(corners, corners.push_back(1));
        WATCH(corners, corners.push_back(2));
        WATCH(corners, corners.push_back(3));
    }
}

SITE void grow_by_resize()
{
    Steps steps{__func__};
    std::vector<unsigned> pixels;
    for (int i = 0; i < 1000; i++)
        WATCH(pixels, pixels.resize(pixels.size() + 7));
}

SITE void grow_meshes()
{
    Steps steps{__func__};
    std::vector<Mesh> meshes;
    for (int i = 0; i < 300; i++)
        WATCH(meshes, meshes.emplace_back(10 + next_random(&seed) % 500));
}

SITE void grow_names()
{
    Steps steps{__func__};
    std::vector<std::string> names;
    const std::string name(40, 'n');
    for (int i = 0; i < 300; i++)
        WATCH(names, names.push_back(name));
}

SITE void grow_in_turn()
{
    Steps steps{__func__};
    std::vector<long> lists[50];
    for (int i = 0; i < 20000; i++) {
        std::vector<long> &list = lists[next_random(&seed) % 50];
        WATCH(list, list.push_back(i));
    }
}

SITE void grow_with_own_allocator()
{
    Steps steps{__func__};
    std::vector<int, EngineAllocator<int>> ids;
    for (int i = 0; i < 5000; i++)
        WATCH(ids, ids.push_back(i));
}

SITE void grow_string()
{
    Steps steps{__func__};
    std::string text;
    for (int i = 0; i < 5000; i++)
        WATCH(text, text += "word ");
}

SITE void grow_own_string()
{
    Steps steps{__func__};
    Text text;
    for (int i = 0; i < 100; i++) {
        WATCH(text, text.append(1 + next_random(&seed) % 30));
        WATCH(text, text.append(2));
    }
    free(text.data);
}

SITE void grow_table()
{
    Steps steps{__func__};
    std::unordered_map<int, int> table;
    for (int i = 0; i < 5000; i++)
        WATCH(table, table[i] = i);
}

SITE void *grow_on_threads(void *)
{
    Steps steps{__func__};
    for (int round = 0; round < 200; round++) {
        std::vector<char32_t> letters;
        for (int i = 0; i < 200; i++)
            WATCH(letters, letters.push_back(i));
    }
    return nullptr;
}

SITE void fill_reserved()
{
    std::vector<int> ids;
    ids.reserve(10000);
    for (int i = 0; i < 10000; i++)
        ids.push_back(i);
    keep(&ids);
}

SITE void replace_vector()
{
    std::vector<char> frame;
    for (int i = 0; i < 2000; i++) {
        std::vector<char> next;
        next.resize(100 + next_random(&seed) % 5000);
        frame = std::move(next);
        keep(&frame);
    }
}

SITE void replace_in_cycle()
{
    std::unique_ptr<char[]> buffer;
    for (int i = 0; i < 200; i++)
        buffer.reset(static_cast<char *>(keep(new char[64 << i % 6])));
}

SITE void churn_strings()
{
    std::map<int, std::string> cache;
    for (int i = 0; i < 5000; i++) {
        int key = static_cast<int>(next_random(&seed) % 200);
        cache.erase(key);
        if (next_random(&seed) % 2)
            cache.emplace(key, std::string(20 + next_random(&seed) % 300, 'x'));
    }
}

SITE void push_one_beside_temporary()
{
    for (int i = 0; i < 100; i++) {
        std::vector<std::pair<long, long>> one;
        std::unique_ptr<long> temporary(static_cast<long *>(keep(new long(i))));
        one.emplace_back(*temporary, 0);
        keep(&one);
    }
}

int main()
{
    for (auto *work : {grow_vector, grow_once, grow_after_reserve, grow_on_three_lines, grow_by_resize,
                       grow_meshes, grow_names, grow_in_turn, grow_with_own_allocator, grow_string,
                       grow_own_string, grow_table, fill_reserved, fill_reserved, replace_vector,
                       replace_in_cycle, churn_strings, push_one_beside_temporary})
        work();
    run_threads(4, grow_on_threads);
}
