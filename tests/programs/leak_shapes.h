/* What the programs of support/leaky.py are made of. Each shape returns the one pointer that holds it. */
#ifndef TESTS_PROGRAMS_LEAK_SHAPES_H
#define TESTS_PROGRAMS_LEAK_SHAPES_H

#include <csignal>
#include <list>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "common.h"
#include "memprof.h"

/* Each step of a program calls one shape, and is found by its name in the stacks of that shape's blocks. */
#define STEP(name, statement) \
    SITE void *name(void *) \
    { \
        statement; \
        __asm__ volatile("" ::: "memory"); \
        return nullptr; \
    }

inline void *volatile held[256];
inline thread_local void *volatile held_by_thread[256];

struct Node {
    Node *next, *previous, *children[2];
};

/* Only the links that a shape uses are written. */
inline Node *new_node(size_t extra_bytes)
{
    return static_cast<Node *>(keep(malloc(sizeof(Node) + extra_bytes)));
}

inline void *chain(int count, size_t bytes)
{
    Node *head = nullptr;
    for (int i = 0; i < count; i++) {
        Node *node = new_node(bytes);
        node->next = head;
        head = node;
    }
    return head;
}

inline void *ring(int count, size_t bytes)
{
    auto *head = static_cast<Node *>(chain(count, bytes)), *last = head;
    for (; last->next; last = last->next)
        last->next->previous = last;
    last->next = head;
    head->previous = last;
    return head;
}

inline void *tree(int count, size_t bytes)
{
    if (count == 0)
        return nullptr;
    Node *node = new_node(bytes);
    for (int side = 0; side < 2; side++)
        if ((node->children[side] = static_cast<Node *>(tree((count - side) / 2, bytes))))
            node->children[side]->previous = node;
    return node;
}

/* An array that grows, and moves, as it is filled. */
inline void *buffers(int count, size_t bytes)
{
    char **array = nullptr;
    for (int i = 0; i < count - 1; i++) {
        array = static_cast<char **>(keep(realloc(array, (i + 1) * sizeof *array)));
        array[i] = static_cast<char *>(keep(malloc(bytes + 1)));
        array[i][0] = 'x';
    }
    return array;
}

inline void *containers(int count, size_t bytes)
{
    struct Store {
        std::map<int, std::string> names;
        std::unordered_map<int, std::list<int>> lists;
        std::vector<std::vector<char>> rows;
    } *store = new Store;
    for (int i = 0; i < count; i++) {
        store->names[i * 7 % 31].append(bytes, 'n');
        store->lists[i % 13].push_back(i);
        store->rows.emplace_back().reserve(bytes);
    }
    return store;
}

/* Frees only the first block, whose memory the next steps get. */
inline void behead(void *shape)
{
    free(keep(shape));
}

/* Recycles blocks of many sizes, and keeps some that it never writes. */
inline void churn(int count, uint64_t seed)
{
    static void *volatile slots[64];
    for (int i = 0; i < count; i++) {
        void *volatile &slot = slots[next_random(&seed) % 64];
        free(slot);
        slot = malloc(next_random(&seed) % (i % 50 ? 300 : 20000));
    }
}

inline void on_joined_thread(void *(*step)(void *))
{
    run_threads(1, step);
}

/* As a pool's worker does, the thread waits for more when it is done. */
inline void on_waiting_thread(void *(*step)(void *))
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t done = PTHREAD_COND_INITIALIZER, more = PTHREAD_COND_INITIALIZER;
    static void *(*job)(void *);
    auto work = [](void *) -> void * {
        pthread_mutex_lock(&mutex);
        job(nullptr);
        job = nullptr;
        pthread_cond_signal(&done);
        for (;;)
            pthread_cond_wait(&more, &mutex);
    };
    pthread_t thread;
    pthread_mutex_lock(&mutex);
    job = step;
    CHECK(pthread_create(&thread, nullptr, work, nullptr) == 0);
    while (job)
        pthread_cond_wait(&done, &mutex);
    pthread_mutex_unlock(&mutex);
}

inline void on_main_thread(void *(*step)(void *))
{
    step(nullptr);
}

/* Each word is the number of a signal to raise, or else the name of a snapshot to take. */
inline void finish(char **words)
{
    for (; *words; words++) {
        if (int number = static_cast<int>(strtol(*words, nullptr, 10)))
            raise(number);
        else
            memprof_snapshot(*words);
    }
}

#endif
