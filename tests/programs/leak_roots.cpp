/*
 * Unusual ways to hold a block, each beside a likeness that holds nothing. The argument names one. A
 * function's name says what its blocks must be.
 */
#include <csignal>
#include <ctime>
#include <dlfcn.h>
#include <initializer_list>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "common.h"

#define BLOCK(name) \
    SITE char *name(size_t size = 64) \
    { \
        return static_cast<char *>(keep(calloc(1, size))); \
    }

BLOCK(reachable_block)
BLOCK(lost_block)
BLOCK(lost_owner)
BLOCK(indirect_block)

static volatile uint64_t held[16];
static pthread_barrier_t ready;

static uint64_t bits(const void *address)
{
    return reinterpret_cast<uintptr_t>(address);
}

template <size_t Alignment> struct alignas(Alignment) Element {
    ~Element()
    {
        held[15] = 0;
    }
};

template <size_t Alignment> OPAQUE void reachable_array(int slot)
{
    held[slot] = bits(new Element<Alignment>[held[15]]);
}

SITE void lost_array()
{
    keep(new Element<8>[held[15]]);
}

SITE void lost_past_end(long value)
{
    held[8] = bits(static_cast<char *>(keep(new long[1]{value})) + sizeof value);
}

static void empty_arrays()
{
    reachable_array<8>(0);
    reachable_array<16>(1);
    reachable_array<64>(2);
    /* Where blocks have no headers, the end of one is the start of the next. */
    if (!dlopen("libjemalloc.so.2", RTLD_NOW | RTLD_NOLOAD)) {
        lost_array();
        lost_past_end(1);
        held[3] = bits(lost_block(8) + 8);
    }
    held[4] = bits(lost_block(100) + 100);
}

static void tags()
{
    held[0] = bits(reachable_block()) | UINT64_C(0xbeef) << 48;
    held[1] = bits(reachable_block() + 3) | UINT64_C(0x2a) << 56;
    held[2] = bits(reachable_block() + 40) | UINT64_C(7) << 48;
    held[3] = bits(reachable_block(9000) + 8000) | UINT64_C(0xfffc) << 48;
    held[4] = bits(reachable_block()) | UINT64_C(0xfffb8) << 44;
    held[6] = bits(lost_block()) | UINT64_C(0xffff8) << 44;
    *reinterpret_cast<uint64_t *>(keep(lost_owner())) = bits(indirect_block()) | UINT64_C(9) << 48;

    /* Data whose low bits fall inside a block, as some of enough random words do. */
    const size_t count = 1 << 16, size = 1 << 20;
    auto *noise = reinterpret_cast<uint64_t *>(reachable_block(count * sizeof(uint64_t)));
    uint64_t seed = 1, inside = bits(lost_block(size)) + 256;
    for (size_t i = 0; i < count; i++)
        noise[i] = (next_random(&seed) % 0x7fe + 1) << 52 | (inside + next_random(&seed) % (size - 256));
    held[5] = bits(noise);
}

static void store(char *at, const void *pointer)
{
    memcpy(keep(at), &pointer, sizeof pointer);
    keep(at);
}

static void packed()
{
    static char global[32];
    store(global + 3, reachable_block());
    for (int offset = 1; offset < 8; offset++) {
        char *owner = reachable_block(offset + 8);
        store(owner + offset, reachable_block());
        held[offset] = bits(owner);
    }
    const size_t large = 1 << 20;
    char *owner = reachable_block(large);
    memset(owner, 0x55, large);
    for (size_t offset = 4092; offset + 8 < large; offset += 4096)
        store(owner + offset, reachable_block());
    held[0] = bits(owner);
    store(lost_owner() + 5, indirect_block());
    lost_block();
}

static void install_signal_stack(char *(*allocate)(size_t))
{
    const size_t size = 1 << 16;
    stack_t stack = {allocate(size), 0, size};
    CHECK(sigaltstack(&stack, nullptr) == 0);
    explicit_bzero(&stack, sizeof stack);
}

static void *install_and_wait(void *)
{
    install_signal_stack(reachable_block);
    pthread_barrier_wait(&ready);
    for (;;)
        pause();
}

static void *install_and_end(void *)
{
    install_signal_stack(lost_block);
    return nullptr;
}

static void signal_stacks()
{
    install_signal_stack(lost_block);
    install_signal_stack(reachable_block);
    pthread_t thread;
    CHECK(pthread_barrier_init(&ready, nullptr, 2) == 0);
    CHECK(pthread_create(&thread, nullptr, install_and_wait, nullptr) == 0);
    pthread_barrier_wait(&ready);
    run_threads(1, install_and_end);
}

static void *give_result(void *is_kept)
{
    static __thread void *volatile own;
    own = lost_block();
    held[15] = gettid();
    return (is_kept ? reachable_block : lost_block)(own ? 64 : 0);
}

static pthread_t run_to_end(bool is_kept, const pthread_attr_t *attributes = nullptr)
{
    pthread_t thread;
    held[15] = 0;
    CHECK(pthread_create(&thread, attributes, give_result, is_kept ? &ready : nullptr) == 0);
    while (!held[15] || tgkill(getpid(), static_cast<pid_t>(held[15]), 0) == 0)
        usleep(1000);
    return thread;
}

static void results()
{
    const size_t size = 1 << 20;
    pthread_attr_t given;
    CHECK(pthread_attr_init(&given) == 0 && pthread_attr_setstack(&given, reachable_block(size), size) == 0);
    run_to_end(true);
    run_to_end(true, &given);
    pthread_t joined = run_to_end(false), detached = run_to_end(false);
    CHECK(pthread_join(joined, nullptr) == 0 && pthread_detach(detached) == 0);
}

static int watch(int poller, void *data)
{
    int fd = eventfd(0, 0);
    epoll_event event = {EPOLLIN, {data}};
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event) == 0);
    return fd;
}

static timer_t make_timer(void *value)
{
    sigevent event = {};
    event.sigev_signo = SIGUSR1;
    event.sigev_value.sival_ptr = value;
    timer_t timer;
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    return timer;
}

static void kernel()
{
    int poller = epoll_create1(0), closed = epoll_create1(0);
    for (int i = 0; i < 100; i++)
        watch(poller, reachable_block());
    watch(closed, lost_block());
    CHECK(close(watch(poller, lost_block())) == 0 && close(closed) == 0);
    if (access("/proc/self/timers", R_OK) == 0)
        make_timer(reachable_block());
    CHECK(timer_delete(make_timer(lost_block())) == 0);

    int ends[2];
    char *messages[] = {lost_block(), reachable_block()};
    CHECK(pipe(ends) == 0 && write(ends[1], messages, sizeof messages) == sizeof messages);
    CHECK(read(ends[0], messages, sizeof *messages) == sizeof *messages);
    sigset_t blocked;
    sigval value = {};
    value.sival_ptr = reachable_block();
    CHECK(sigfillset(&blocked) == 0 && sigprocmask(SIG_BLOCK, &blocked, nullptr) == 0);
    CHECK(sigqueue(getpid(), SIGRTMIN, value) == 0);
}

/* It leaves a pointer in memory that the allocator keeps. */
static void *free_an_owner(void *)
{
    char *owner = lost_owner(2000);
    store(owner + 1000, lost_block());
    free(owner);
    return nullptr;
}

static void raw_mappings()
{
    for (int sharing : {MAP_PRIVATE, MAP_SHARED}) {
        long pages = syscall(SYS_mmap, 0, 1 << 20, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
        store(reinterpret_cast<char *>(pages) + 500000, reachable_block());
        store(lost_owner(1 << 20) + 800, indirect_block());
    }
    free_an_owner(nullptr);
    run_threads(3, free_an_owner);
}

static void *use_plugin(void *plugin)
{
    reinterpret_cast<void (*)(void *)>(dlsym(plugin, "remember"))(lost_block());
    return nullptr;
}

static void plugin_storage()
{
    void *plugin = dlopen(getenv("PLUGIN"), RTLD_NOW);
    pthread_t thread;
    CHECK(plugin && pthread_create(&thread, nullptr, use_plugin, plugin) == 0 &&
          pthread_join(thread, nullptr) == 0);
    reinterpret_cast<void (*)(void *)>(dlsym(plugin, "remember"))(reachable_block());
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)();
    } cases[] = {{"empty_arrays", empty_arrays},
                 {"tags", tags},
                 {"packed", packed},
                 {"signal_stacks", signal_stacks},
                 {"results", results},
                 {"kernel", kernel},
                 {"raw_mappings", raw_mappings},
                 {"plugin_storage", plugin_storage}};
    for (const auto &known : cases)
        if (argc == 2 && strcmp(argv[1], known.name) == 0)
            known.run();
    return 0;
}
