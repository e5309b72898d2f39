#include "preload/sampling.h"

#include "preload/process.h"

enum { BUCKETS = 1 << MP_SAMPLE_BUCKET_BITS, BUCKET_SLOTS = 32, OVERFLOWED = 0x80 };

__thread uint64_t mp_bytes_to_sample;
static __thread uint64_t random_state;

_Atomic uint8_t *mp_sampled_counts;
static const void *_Atomic (*sampled_blocks)[BUCKET_SLOTS];

bool mp_sampling_init(uint64_t sample_bytes)
{
    if (!sample_bytes)
        return true;
    sampled_blocks = mp_private_pages(BUCKETS * sizeof *sampled_blocks);
    mp_sampled_counts = sampled_blocks ? mp_private_pages(BUCKETS) : NULL;
    return mp_sampled_counts != NULL;
}

void mp_sampling_reseed(void)
{
    random_state = 0;
    mp_bytes_to_sample = 0;
}

/* SplitMix64. */
static uint64_t next_random(void)
{
    uint64_t bits = random_state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* -ln(u) for a uniform u, without libm: u is m / 2^e with m in [1, 2), and ln m is 2 artanh((m-1) / (m+1)).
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

void mp_sampling_remember(const void *block)
{
    size_t bucket = mp_sampling_bucket(block);
    for (int i = 0; i < BUCKET_SLOTS; i++) {
        const void *empty = NULL;
        if (atomic_compare_exchange_strong(&sampled_blocks[bucket][i], &empty, block)) {
            mp_sampled_counts[bucket]++;
            return;
        }
    }
    /* From now on every free in this bucket is recorded, and the collector ignores those it does not know. */
    mp_sampled_counts[bucket] |= OVERFLOWED;
}

bool mp_sampling_forget(const void *block)
{
    size_t bucket = mp_sampling_bucket(block);
    for (int i = 0; i < BUCKET_SLOTS; i++) {
        if (sampled_blocks[bucket][i] == block) {
            sampled_blocks[bucket][i] = NULL;
            mp_sampled_counts[bucket]--;
            return true;
        }
    }
    return mp_sampled_counts[bucket] & OVERFLOWED;
}
