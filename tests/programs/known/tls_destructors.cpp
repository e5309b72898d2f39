// build: -pthread
// expect: size=10807 allocs=20 live=20 function=leak_here
// expect: size=20803 allocs=400 live=0 function=churn_here
// expect: size=35023 allocs=10 live=0 function=thread_block
// Threads allocate and free from thread_local destructors and from a key destructor that re-
// arms itself for all four rounds. Half the threads make no call to malloc until they are
// exiting.
#include <atomic>

#include "common.h"

LEAK_AND_CHURN(10807, 20803)

static pthread_key_t key;
static std::atomic<int> rounds;

SITE void *thread_block()
{
    return keep(malloc(35023));
}

struct Holder {
    void *block = thread_block();
    ~Holder()
    {
        free(block);
    }
};

static void key_destructor(void *value)
{
    intptr_t round = (intptr_t)value;
    rounds++;
    churn_here(5);
    if (round < 4)
        pthread_setspecific(key, (void *)(round + 1));
    else
        leak_here(1);
}

static void *work(void *use_holder)
{
    if (use_holder) {
        thread_local Holder holder;
        keep(holder.block);
    }
    pthread_setspecific(key, (void *)1);
    return nullptr;
}

int main()
{
    CHECK(pthread_key_create(&key, key_destructor) == 0);
    for (intptr_t i = 0; i < 20; i++) {
        pthread_t t;
        CHECK(pthread_create(&t, nullptr, work, (void *)(i % 2)) == 0);
        CHECK(pthread_join(t, nullptr) == 0);
    }
    CHECK(rounds == 80);
    return 0;
}
