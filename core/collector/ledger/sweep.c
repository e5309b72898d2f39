#include "core/collector/ledger/sweep.h"

#include "core/collector/ledger/zones.h"

enum { FIRST_SWEEP_PLACES = 4096 };

static bool is_settled(const struct mp_place *place, bool blocks_are_gone)
{
    for (const struct mp_account *account = place->accounts; account; account = account->next_of_place)
        if (account->changed || account->unwritten || (account->gathered.live.count && !blocks_are_gone))
            return false;
    return !place->changed;
}

static void free_place(struct mp_ledger *ledger, struct mp_place *place)
{
    for (struct mp_account *account = place->accounts, *next; account; account = next) {
        next = account->next_of_place;
        mp_accounts_free(ledger, account, &mp_outside_zones);
    }
    mp_table_remove(&ledger->places_by_key, mp_table_probe(&ledger->places_by_key, place->key));
    g_free(place->path);
    g_free(place);
}

/* memprof_read_zones still has to count it. A place with id 0 holds the sum for each name. */
static struct mp_place *add_to_sum(GHashTable *sums, const struct mp_place *place)
{
    struct mp_place *sum = g_hash_table_lookup(sums, place->site->name), *added = NULL;
    if (!sum) {
        sum = added = g_new0(struct mp_place, 1);
        sum->site = place->site;
        g_hash_table_insert(sums, (char *)place->site->name, sum);
    }
    sum->times.calls += place->times.calls;
    sum->times.total_ns += place->recursive ? 0 : place->times.total_ns;
    sum->times.self_ns += place->times.self_ns;
    return added;
}

/* Returns how many places stay. */
static guint sweep_process(struct mp_ledger *ledger, struct mp_process *process)
{
    g_autoptr(GHashTable) running = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) sums = g_hash_table_new(NULL, NULL);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, process->threads);
    for (void *thread; g_hash_table_iter_next(&iterator, &thread, NULL);)
        g_hash_table_add(running, GUINT_TO_POINTER(((const struct mp_thread *)thread)->id));

    guint kept = 0;
    for (guint i = 0; i < process->places->len; i++) {
        struct mp_place *place = process->places->pdata[i], *keeper = place;
        bool in_recent_frame = process->frame && place->frame + 1 >= process->frame;
        if (!place->id) {
            g_hash_table_insert(sums, (char *)place->site->name, place);
        } else if (!g_hash_table_contains(running, GUINT_TO_POINTER(place->thread_id)) && !in_recent_frame &&
                   is_settled(place, false)) {
            keeper = add_to_sum(sums, place);
            free_place(ledger, place);
        }
        if (keeper)
            process->places->pdata[kept++] = keeper;
    }
    g_ptr_array_set_size(process->places, (int)kept);
    return kept;
}

static guint sweep_orphans(struct mp_ledger *ledger)
{
    GPtrArray *places = ledger->orphaned_places;
    guint kept = 0;
    for (guint i = 0; i < places->len; i++) {
        struct mp_place *place = places->pdata[i];
        if (!place->id)
            g_free(place);
        else if (is_settled(place, true))
            free_place(ledger, place);
        else
            places->pdata[kept++] = place;
    }
    g_ptr_array_set_size(places, (int)kept);
    return kept;
}

void mp_sweep(struct mp_ledger *ledger)
{
    if (ledger->place_count < FIRST_SWEEP_PLACES + ledger->sweep_due_places)
        return;
    guint kept = sweep_orphans(ledger);
    for (guint i = 0; i < ledger->processes->len; i++)
        kept += sweep_process(ledger, ledger->processes->pdata[i]);
    /* Those that stay are looked at again only after half as many new ones. */
    ledger->sweep_due_places = ledger->place_count + kept / 2;
}
