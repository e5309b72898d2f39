// usage: unannounced boost|coroutines same|other. Two jobs are suspended in a zone and a pool scope each,
// unseen, and go on in the order in which they began: on the same thread, or on another.
#include <boost/context/fiber.hpp>
#include <functional>
#include <memprof.h>
#include <thread>

#include "common.h"

enum { NAP_US = 20000 };

#if __cplusplus >= 202002L
#include <coroutine>

struct coroutine {
    struct promise_type {
        coroutine get_return_object()
        {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        static std::suspend_never initial_suspend()
        {
            return {};
        }
        static std::suspend_never final_suspend() noexcept
        {
            return {};
        }
        static void return_void()
        {
        }
        static void unhandled_exception()
        {
        }
    };
    std::coroutine_handle<> handle;
};

static coroutine coroutine_job(const char *name)
{
    MEMPROF_ZONE(name);
    MEMPROF_POOL(name);
    co_await std::suspend_always{};
    usleep(NAP_US);
}
#endif

using boost::context::fiber;

static fiber boost_job(const char *name, fiber caller)
{
    MEMPROF_ZONE(name);
    MEMPROF_POOL(name);
    caller = std::move(caller).resume();
    usleep(NAP_US);
    return caller;
}

// Returns what finishes it.
static std::function<void()> start(bool uses_boost, const char *name)
{
#if __cplusplus >= 202002L
    if (!uses_boost)
        return coroutine_job(name).handle;
#endif
    CHECK(uses_boost);
    const auto work = [name](fiber &&caller) { return boost_job(name, std::move(caller)); };
    auto job = std::make_shared<fiber>(fiber(work).resume());
    return [job] { std::move(*job).resume(); };
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    const bool uses_boost = strcmp(argv[1], "boost") == 0;
    MEMPROF_POOL("level");
    MEMPROF_ZONE("main");
    const auto image = start(uses_boost, "image"), audio = start(uses_boost, "audio");
    const auto finish = [&] {
        MEMPROF_POOL("scheduler");
        image();
        audio();
        free(keep(malloc(1001)));
    };
    if (strcmp(argv[2], "same") == 0)
        finish();
    else
        std::thread(finish).join();
    free(keep(malloc(1002)));
}
