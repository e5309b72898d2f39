#include "query/analysis/time_of_day.h"

/* The typed zone may be more than a day from the local one. */
enum { NEARBY_DAYS = 2 };

static int64_t in_capture(const struct mp_capture_facts *facts, GDateTime *moment)
{
    double seconds =
        (double)g_date_time_to_unix(moment) - facts->started_unix + g_date_time_get_microsecond(moment) / 1e6;
    return (int64_t)(CLAMP(seconds, -4e9, 4e9) * 1e9);
}

/* NULL if the capture's clock is damaged. */
static GDateTime *on_the_wall(const struct mp_capture_facts *facts, int64_t time_ns)
{
    double seconds = facts->started_unix + (double)time_ns / 1e9;
    return g_date_time_new_from_unix_local((int64_t)CLAMP(seconds, 0, 1e11));
}

static bool parse_whole(const char *text, const struct mp_capture_facts *facts, int64_t *time_ns)
{
    g_autoptr(GTimeZone) local = g_time_zone_new_local();
    g_autoptr(GDateTime) moment = g_date_time_new_from_iso8601(text, local);
    if (moment)
        *time_ns = in_capture(facts, moment);
    return moment != NULL;
}

/* `clock` is what follows the date. */
static bool choose_day(const char *clock, const struct mp_capture_facts *facts, int64_t after_ns,
                       int64_t *time_ns)
{
    int64_t end_ns = CLAMP(facts->duration_ns, 0, INT64_C(1) << 61), least_distance_ns = INT64_MAX;
    after_ns = MIN(after_ns, end_ns);
    g_autoptr(GDateTime) near = on_the_wall(facts, after_ns ? after_ns : end_ns);
    for (int days = -NEARBY_DAYS; near && days <= NEARBY_DAYS; days++) {
        g_autoptr(GDateTime) day = g_date_time_add_days(near, after_ns ? days : -days);
        g_autofree char *date = g_date_time_format(day, "%F"), *whole = g_strconcat(date, clock, NULL);
        int64_t candidate_ns;
        if (!parse_whole(whole, facts, &candidate_ns))
            return false;
        int64_t distance_ns = MAX(MAX(after_ns - candidate_ns, candidate_ns - end_ns), 0);
        bool is_start = after_ns && candidate_ns == after_ns;
        if (distance_ns < least_distance_ns && !is_start) {
            least_distance_ns = distance_ns;
            *time_ns = candidate_ns;
        }
    }
    return least_distance_ns < INT64_MAX;
}

bool mp_time_of_day_parse(const char *text, const struct mp_capture_facts *facts, int64_t after_ns,
                          int64_t *time_ns)
{
    if (parse_whole(text, facts, time_ns))
        return true;
    /* GLib wants the date and the seconds, which people leave out. */
    enum { DATE = 1, HOURS_AND_MINUTES, SECONDS, ZONE, PARTS };
    g_autoptr(GRegex) form = g_regex_new("^(?=\\d)(\\d{4}-\\d\\d-\\d\\d)?(?:(?(1)[Tt ])(\\d?\\d:\\d\\d)"
                                         "(:\\d\\d(?:[.,]\\d+)?)?)? ?(Z|UTC|[+-]\\d\\d(?::?\\d\\d)?)?$",
                                         G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(form, text, 0, &match))
        return false;
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    for (int part = 0; part < PARTS; part++) {
        char *value = g_match_info_fetch(match, part);
        g_ptr_array_add(found, value ? value : g_strdup(""));
    }
    char **parts = (char **)found->pdata;
    const char *minute = *parts[HOURS_AND_MINUTES] ? parts[HOURS_AND_MINUTES] : "00:00";
    g_autofree char *clock =
        g_strconcat(minute[1] == ':' ? "T0" : "T", minute, *parts[SECONDS] ? parts[SECONDS] : ":00",
                    *parts[ZONE] == 'U' ? "Z" : parts[ZONE], NULL);
    g_autofree char *whole = g_strconcat(parts[DATE], clock, NULL);
    return *parts[DATE] ? parse_whole(whole, facts, time_ns) : choose_day(clock, facts, after_ns, time_ns);
}

char *mp_time_of_day_text(const struct mp_capture_facts *facts, int64_t time_ns)
{
    g_autoptr(GDateTime) moment = on_the_wall(facts, time_ns);
    return moment ? g_date_time_format(moment, "%F %T%:z") : g_strdup("an unknown time");
}
