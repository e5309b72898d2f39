#include "query/analysis/releases.h"

enum { DIGIT_BITS = 6, DIGITS = 1 << DIGIT_BITS, WHEELS = 64 / DIGIT_BITS + 1, FIRST_CAPACITY = 1024 };

/* Lists link by index, and end with 0. */
struct entry {
    struct mp_release release;
    size_t next;
};

/*
 * An entry lies on the wheel of the highest digit in which its time differs from the clock, in the list for
 * that digit. So the first list of the lowest wheel in use holds the earliest.
 */
struct mp_releases {
    int64_t clock_ns;
    uint64_t used_wheels, used_lists[WHEELS]; /* a bit for each */
    size_t lists[WHEELS][DIGITS];
    struct entry *entries;
    size_t spare_list, count, capacity;
};

mp_releases *mp_releases_new(void)
{
    mp_releases *releases = g_new0(mp_releases, 1);
    releases->count = 1;
    releases->capacity = FIRST_CAPACITY;
    releases->entries = g_new(struct entry, releases->capacity);
    return releases;
}

void mp_releases_free(mp_releases *releases)
{
    g_free(releases->entries);
    g_free(releases);
}

static inline void file_entry(mp_releases *releases, size_t index)
{
    struct entry *entry = &releases->entries[index];
    uint64_t time_ns = MAX(entry->release.time_ns, releases->clock_ns);
    unsigned wheel = (63U - __builtin_clzll((time_ns ^ releases->clock_ns) | 1)) / DIGIT_BITS;
    unsigned digit = (time_ns >> wheel * DIGIT_BITS) % DIGITS;
    entry->next = releases->lists[wheel][digit];
    releases->lists[wheel][digit] = index;
    releases->used_lists[wheel] |= 1ULL << digit;
    releases->used_wheels |= 1ULL << wheel;
}

void mp_releases_push(mp_releases *releases, struct mp_release release)
{
    size_t index = releases->spare_list;
    if (index) {
        releases->spare_list = releases->entries[index].next;
    } else {
        if (releases->count == releases->capacity) {
            releases->capacity *= 2;
            releases->entries = g_renew(struct entry, releases->entries, releases->capacity);
        }
        index = releases->count++;
    }
    releases->entries[index].release = release;
    file_entry(releases, index);
}

static void empty_list(mp_releases *releases, unsigned wheel, unsigned digit)
{
    releases->lists[wheel][digit] = 0;
    releases->used_lists[wheel] ^= 1ULL << digit;
    releases->used_wheels ^= (uint64_t)(releases->used_lists[wheel] == 0) << wheel;
}

bool mp_releases_pop(mp_releases *releases, int64_t now_ns, struct mp_release *due)
{
    while (releases->used_wheels) {
        unsigned wheel = __builtin_ctzll(releases->used_wheels), shift = wheel * DIGIT_BITS;
        unsigned digit = __builtin_ctzll(releases->used_lists[wheel]);
        size_t index = releases->lists[wheel][digit];
        struct entry *first = &releases->entries[index];
        if (wheel == 0 || !first->next) {
            if (first->release.time_ns > now_ns)
                return false;
            *due = first->release;
            releases->lists[wheel][digit] = first->next;
            if (!first->next)
                empty_list(releases, wheel, digit);
            first->next = releases->spare_list;
            releases->spare_list = index;
            return true;
        }

        /* With the clock at the start of this list, its entries spread over the wheels below. */
        int64_t start_ns = ((releases->clock_ns >> shift & -DIGITS) | digit) << shift;
        if (start_ns > now_ns)
            return false;
        releases->clock_ns = start_ns;
        empty_list(releases, wheel, digit);
        for (size_t next; index; index = next) {
            next = releases->entries[index].next;
            file_entry(releases, index);
        }
    }
    return false;
}
