// A threaded server that allocates, resizes and frees without rest, and has dropped 7 blocks in drop_some.
// Each line of input is a command, and is answered with a line.
#include <atomic>
#include <map>
#include <memory>
#include <memprof.h>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "common.h"

static std::atomic<bool> is_over;
static std::mutex cache_lock;
static std::map<uint64_t, std::shared_ptr<std::string>> cache;
static std::vector<void *> ballast;

SITE void drop_some(int count)
{
    while (count-- > 0)
        keep(malloc(333));
}

SITE void grow(int mebibytes)
{
    while (mebibytes-- > 0)
        ballast.push_back(memset(keep(malloc(1 << 20)), 1, 1 << 20));
}

static void serve(uint64_t seed)
{
    while (!is_over) {
        auto text = std::make_shared<std::string>(next_random(&seed) % 300, 'x');
        // For a while, this array has the only pointers to its blocks.
        void **items = nullptr;
        size_t count = next_random(&seed) % 12;
        for (size_t i = 0; i < count; i++) {
            items = static_cast<void **>(keep(realloc(items, (i + 1) * 64)));
            items[i] = keep(malloc(24));
        }
        while (count-- > 0)
            free(items[count]);
        free(items);
        std::lock_guard<std::mutex> guard(cache_lock);
        cache[next_random(&seed) % 500] = text;
    }
}

#ifdef SUPPRESSIONS
extern "C" const char *__lsan_default_suppressions()
{
    return SUPPRESSIONS;
}
#endif

// On a thread that ends, so that no stack keeps the addresses.
static void drop_on_thread(int count)
{
    std::thread(drop_some, count).join();
}

int main(int argc, char **argv)
{
    std::vector<std::thread> workers;
    for (long i = argc > 1 ? strtol(argv[1], nullptr, 10) : 0; i > 0; i--)
        workers.emplace_back(serve, i);
    drop_on_thread(7);
    for (char line[200] = "ready"; puts(line), fflush(stdout), scanf("%199s", line) == 1;) {
        std::string command = line, argument;
        if (command != "fork" && scanf("%199s", line) == 1)
            argument = line;
        if (command == "drop")
            drop_on_thread(std::stoi(argument));
        else if (command == "grow")
            grow(std::stoi(argument));
        else if (command == "snapshot")
            memprof_snapshot(argument == "-" ? nullptr : argument.c_str());
        else if (command == "fork" && fork() == 0)
            _exit(pause());
    }
    is_over = true;
    for (std::thread &worker : workers)
        worker.join();
    return 0;
}
