#include "preload/recording/sampling.h"

#include "preload/session/process.h"
#include "wire/hash.h"

/* A count that has reached UNCOUNTED stays there: every free in its cell is then recorded. */
enum { BUCKET_BITS = 13, BUCKET_SLOTS = 32, UNCOUNTED = UINT8_MAX };

__thread uint64_t mp_bytes_to_sample;
static __thread uint64_t random_state;

bool mp_sampling_is_on, mp_sampling_is_off;
_Atomic uint8_t mp_sampled_counts[MP_SAMPLE_CELLS];
static const void *_Atomic (*sampled_blocks)[BUCKET_SLOTS];

bool mp_sampling_init(uint64_t sample_bytes)
{
    mp_sampling_is_off = !sample_bytes;
    if (mp_sampling_is_off)
        return true;
    sampled_blocks = mp_private_pages(sizeof *sampled_blocks << BUCKET_BITS);
    mp_sampling_is_on = sampled_blocks != NULL;
    return mp_sampling_is_on;
}

void mp_sampling_reseed(void)
{
    random_state = 0;
    mp_bytes_to_sample = 0;
}

/* SplitMix64. */
static uint64_t next_random(void)
{
    uint64_t bits = random_state += MP_GOLDEN_RATIO;
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/*
 * -ln(u) for a uniform u, without libm: u is m / 2^e with m in [1, 2), and ln m is 2 artanh((m-1) / (m+1)).
 */
static double next_exponential(void)
{
    uint64_t bits = next_random() | 1;
    int zeros = __builtin_clzll(bits);
    double mantissa = (double)(bits << zeros) / 0x1p63;
    double ratio = (mantissa - 1) / (mantissa + 1), power = ratio, artanh = 0;
    for (int odd = 1; odd <= 15; odd += 2) {
        artanh += power / odd;
        power *= ratio * ratio;
    }
    return (zeros + 1) * 0.6931471805599453 - 2 * artanh;
}

static uint64_t next_distance(void)
{
    return (uint64_t)(next_exponential() * (double)mp_settings.sample_bytes) + 1;
}

bool mp_sampling_chooses(size_t size)
{
    if (!random_state) {
        random_state = (mp_monotonic_ns() << 16 ^ (uintptr_t)&random_state) | 1;
        mp_bytes_to_sample = next_distance();
        if (mp_sampling_skips(size))
            return false;
    }
    mp_bytes_to_sample = next_distance();
    return true;
}

/* The blocks of one page share a bucket, so that a small heap touches few. */
static const void *_Atomic *bucket_of(const void *block)
{
    return sampled_blocks[mp_hash_mix(0, (uintptr_t)block >> 12) >> (64 - BUCKET_BITS)];
}

static void add_to_count(const void *block, int step)
{
    _Atomic uint8_t *cell = mp_sampling_cell(block);
    for (uint8_t count = *cell; count != UNCOUNTED;)
        if (atomic_compare_exchange_weak(cell, &count, (uint8_t)(count + step)))
            break;
}

void mp_sampling_remember(const void *block)
{
    const void *_Atomic *bucket = bucket_of(block);
    for (int i = 0; i < BUCKET_SLOTS; i++) {
        const void *empty = NULL;
        if (!bucket[i] && atomic_compare_exchange_strong(&bucket[i], &empty, block)) {
            add_to_count(block, 1);
            return;
        }
    }
    /* The collector ignores the frees of blocks that it does not know. */
    *mp_sampling_cell(block) = UNCOUNTED;
}

bool mp_sampling_forget(const void *block)
{
    const void *_Atomic *bucket = bucket_of(block);
    for (int i = 0; i < BUCKET_SLOTS; i++) {
        if (bucket[i] == block) {
            bucket[i] = NULL;
            add_to_count(block, -1);
            return true;
        }
    }
    return *mp_sampling_cell(block) == UNCOUNTED;
}
