// Each of std::pmr's resources. Much of their code has no name in the installed libstdc++.
#include <memory_resource>
#include <string>
#include <vector>

const void *volatile seen;

__attribute__((noinline)) void from_heap()
{
    const std::pmr::string text(500, 'x', std::pmr::new_delete_resource());
    seen = text.data();
}

__attribute__((noinline)) void from_arena()
{
    std::pmr::monotonic_buffer_resource arena;
    const std::pmr::vector<long> numbers(700, &arena);
    seen = numbers.data();
}

__attribute__((noinline)) void from_pool()
{
    std::pmr::unsynchronized_pool_resource pool;
    seen = pool.allocate(24);
    seen = pool.allocate(1 << 20);
}

__attribute__((noinline)) void from_shared_pool()
{
    std::pmr::synchronized_pool_resource pool;
    seen = pool.allocate(24);
}

int main()
{
    from_heap();
    from_arena();
    from_pool();
    from_shared_pool();
}
