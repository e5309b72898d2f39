/* Random sets of the addresses below 64 must behave as the bits of a word do. */
#include "common.h"
#include "core/collector/address_set.h"

enum { TRIALS = 20000, ADDRESSES = 64 };

static uint64_t seed = 1;

static struct mp_span random_span(void)
{
    uint64_t start = next_random(&seed) % ADDRESSES, end = start + next_random(&seed) % 12;
    return (struct mp_span){start, MIN(end, ADDRESSES)};
}

static uint64_t span_bits(struct mp_span span)
{
    return ((UINT64_C(1) << (span.end - span.start) / 2 << (span.end - span.start + 1) / 2) - 1)
           << span.start;
}

/* It also checks that the spans are sorted and apart. */
static uint64_t set_bits(const GArray *set)
{
    uint64_t bits = 0, least = 0;
    MP_SPANS_EACH (set, span) {
        CHECK(span->start >= least && span->end > span->start);
        least = span->end + 1;
        bits |= span_bits(*span);
    }
    return bits;
}

static GArray *random_set(void)
{
    GArray *set = mp_address_set_new();
    uint64_t bits = 0;
    for (uint64_t count = next_random(&seed) % 12; count > 0; count--) {
        struct mp_span span = random_span();
        mp_address_set_add(set, span);
        bits |= span_bits(span);
    }
    mp_address_set_sort(set);
    CHECK(set_bits(set) == bits);
    return set;
}

int main(void)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        g_autoptr(GArray) set = random_set();
        g_autoptr(GArray) chosen = random_set();
        uint64_t bits = set_bits(set);
        struct mp_span span = random_span();
        CHECK(mp_address_set_bytes_in(set, span) == (uint64_t)__builtin_popcountll(bits & span_bits(span)));
        g_autoptr(GArray) taken = mp_address_set_take(set, chosen);
        CHECK(set_bits(taken) == (bits & set_bits(chosen)) && set_bits(set) == (bits & ~set_bits(chosen)));
    }
    return 0;
}
