#include "query/cli/command.h"

#include <errno.h>

#include "query/analysis/cut_stacks.h"
#include "query/analysis/notices.h"
#include "query/analysis/regroup.h"
#include "query/cli/missing_symbols.h"
#include "query/cli/recording_options.h"

enum { TABLE_ROWS = 20, UNSET = G_MININT };

static struct {
    char *format;
    int limit, depth;
    char **skips;
    gboolean full, untracked;
    struct mp_criteria criteria;
    char **operands;
} typed = {.limit = UNSET, .depth = UNSET};

#define TEXT G_OPTION_ARG_FILENAME
#define TEXTS G_OPTION_ARG_FILENAME_ARRAY
static const struct {
    enum mp_command_trait trait;
    GOptionEntry entry;
} shared_options[] = {
    {MP_TAKES_FORMAT,
     {"format", 0, 0, TEXT, &typed.format, "Print as a table, CSV or JSON", "table|csv|json"}},
    {MP_TAKES_LIMIT,
     {"limit", 'n', 0, G_OPTION_ARG_INT, &typed.limit, "Print at most N rows; 0 prints all", "N"}},
    {MP_PRINTS_STACKS | MP_PRINTS_NAMES,
     {"full", 0, 0, G_OPTION_ARG_NONE, &typed.full, "Print whole stacks, names and paths", NULL}},
    {MP_PRINTS_STACKS | MP_REGROUPS,
     {"depth", 0, 0, G_OPTION_ARG_INT, &typed.depth, "Regroup the stacks by their first N useful frames",
      "N"}},
    {MP_PRINTS_STACKS | MP_REGROUPS,
     {"skip", 0, 0, TEXTS, &typed.skips, "Regroup with these functions as allocator wrappers", "GLOB"}},
    {MP_TAKES_FILTERS, {"pool", 0, 0, TEXTS, &typed.criteria.pools, "Only this pool", "NAME"}},
    {MP_TAKES_FILTERS, {"thread", 0, 0, TEXTS, &typed.criteria.threads, "Only this thread", "TID|NAME"}},
    {MP_TAKES_FILTERS | MP_TAKES_PROCESS,
     {"process", 0, 0, TEXTS, &typed.criteria.processes, "Only this process", "PID|NAME"}},
    {MP_TAKES_FILTERS,
     {"zone", 0, 0, TEXTS, &typed.criteria.zones, "Only this zone and those inside it", "NAME|PATH"}},
    {MP_TAKES_FILTERS,
     {"function", 0, 0, TEXTS, &typed.criteria.functions, "Only stacks through this function", "GLOB"}},
    {MP_TAKES_FILTERS,
     {"untracked", 0, 0, G_OPTION_ARG_NONE, &typed.untracked,
      "Leave out the blocks of the program's own allocators", NULL}},
    {MP_TAKES_FILTERS,
     {"from", 0, 0, TEXT, &typed.criteria.from, "Start at 1.5s, -5m, 14:05, frame:N or a mark", "WHEN"}},
    {MP_TAKES_FILTERS, {"to", 0, 0, TEXT, &typed.criteria.to, "End at a time, frame or mark", "WHEN"}},
    {MP_TAKES_FILTERS, {"frames", 0, 0, TEXT, &typed.criteria.frames, "Only these frames", "N[-M]"}},
    {MP_TAKES_HOLDERS,
     {"holder", 0, 0, TEXTS, &typed.criteria.holders, "Only what this holder retains", "PATH"}},
    {MP_TAKES_HOLDERS, {"type", 0, 0, TEXTS, &typed.criteria.types, "Only blocks of this type", "NAME"}},
    {MP_TAKES_SUPPRESSIONS,
     {"suppressions", 0, 0, TEXTS, &typed.criteria.suppression_files,
      "Leave out the leaks that a LeakSanitizer or valgrind file matches; repeatable", "FILE"}},
    {MP_TAKES_SNAPSHOT,
     {"snapshot", 0, 0, TEXT, &typed.criteria.snapshot, "Use this snapshot: a name, NAME#N or latest",
      "NAME"}},
    {MP_TAKES_SINCE,
     {"since", 0, 0, TEXT, &typed.criteria.since,
      "Take what was gained since this snapshot: a name, NAME#N or previous", "NAME"}},
};

GArray *mp_command_options(const struct mp_command *command)
{
    GArray *options = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
    for (const GOptionEntry *shared = mp_recording_options; command->traits & MP_RECORDS && shared->long_name;
         shared++)
        g_array_append_vals(options, shared, 1);
    for (const GOptionEntry *own = command->options; own && own->long_name; own++)
        g_array_append_vals(options, own, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(shared_options); i++) {
        if (command->traits & shared_options[i].trait)
            g_array_append_vals(options, &shared_options[i].entry, 1);
    }
    return options;
}

static char *describe(const struct mp_command *command)
{
    g_autoptr(GString) example = g_string_new(command->example);
    g_string_replace(example, "\n", "\n  ", 0);
    return g_strdup_printf("%s%sExample:\n  %s", command->description ? command->description : "",
                           command->description ? "\n\n" : "", example->str);
}

/* GLib would convert --help to the locale's encoding, and no locale is set. */
static void print_unconverted(const char *text)
{
    fputs(text, stdout);
}

/* GOption would keep the last value of a repeated option, so a first reading collects them all. */
static bool refuse_repeats(const GArray *options, bool ends_at_operand, char **argv, GError **error)
{
    g_autoptr(GArray) collecting = g_array_copy((GArray *)options);
    g_autofree char ***values = g_new0(char **, options->len);
    gboolean flag;
    for (guint i = 0; i < options->len; i++) {
        GOptionEntry *option = &g_array_index(collecting, GOptionEntry, i);
        option->arg = option->arg_description ? TEXTS : G_OPTION_ARG_NONE;
        option->arg_data = option->arg_description ? (void *)&values[i] : &flag;
    }
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_help_enabled(context, FALSE);
    g_option_context_set_strict_posix(context, ends_at_operand);
    g_option_context_add_main_entries(context, &g_array_index(collecting, GOptionEntry, 0), NULL);
    g_auto(GStrv) words = g_strdupv(argv);
    if (!g_option_context_parse_strv(context, &words, NULL))
        return true; /* the second reading says why */
    for (guint i = 0; i < options->len; i++) {
        const GOptionEntry *option = &g_array_index(options, GOptionEntry, i);
        g_auto(GStrv) given = values[i];
        for (char **value = given; value && *value && option->arg != TEXTS; value++) {
            if (!g_str_equal(*value, given[0]))
                mp_fail(error, "--%s takes one value, but was given '%s' and '%s'", option->long_name,
                        given[0], *value);
        }
    }
    return !*error;
}

static bool parse_options(const struct mp_command *command, char **argv, GError **error)
{
    static const GOptionEntry operands[] = {{G_OPTION_REMAINING, 0, G_OPTION_FLAG_HIDDEN,
                                             G_OPTION_ARG_FILENAME_ARRAY, &typed.operands, NULL, NULL},
                                            {0}};
    g_autofree char *program = g_strconcat("memprof ", command->name, NULL);
    g_autofree char *description = describe(command);
    g_autoptr(GArray) options = mp_command_options(command);
    g_autoptr(GOptionContext) context = g_option_context_new(command->operands);
    g_set_print_handler(print_unconverted);
    g_set_prgname(program);
    g_option_context_set_summary(context, command->summary);
    g_option_context_set_description(context, description);
    g_option_context_set_strict_posix(context, (command->traits & MP_TAKES_PROGRAM) != 0);
    g_option_context_add_main_entries(context, &g_array_index(options, GOptionEntry, 0), NULL);
    g_option_context_add_main_entries(context, operands, NULL);
    int argc = (int)g_strv_length(argv);
    /* GOption does not know -n5. Like argv itself, the new word lasts as long as the process. */
    for (int i = 1; i < argc && command->traits & MP_TAKES_LIMIT; i++) {
        if (g_str_has_prefix(argv[i], "-n") && g_ascii_isdigit(argv[i][2]))
            argv[i] = g_strconcat("--limit=", argv[i] + 2, NULL);
    }
    return refuse_repeats(options, command->traits & MP_TAKES_PROGRAM, argv, error) &&
           g_option_context_parse(context, &argc, &argv, error);
}

static bool parse(const struct mp_command *command, char **argv, struct mp_invocation *call, GError **error)
{
    static char *none[] = {NULL};
    if (!parse_options(command, argv, error))
        return false;
    call->operands = typed.operands ? typed.operands : none;
    guint count = g_strv_length(call->operands);
    if (count < command->min_operands)
        return mp_fail(error, "usage: memprof %s %s", command->name, command->operands);
    if (count > command->max_operands)
        return mp_fail(error, "unexpected '%s'; usage: memprof %s %s", call->operands[command->max_operands],
                       command->name, command->operands);
    if (typed.format && !mp_format_parse(typed.format, &call->format, error))
        return false;
    if (typed.limit == UNSET)
        typed.limit = call->format == MP_FORMAT_TABLE ? TABLE_ROWS : 0;
    if (typed.limit < 0)
        return mp_fail(error, "--limit cannot be negative");
    if (typed.depth != UNSET && typed.depth < 1)
        return mp_fail(error, "--depth must be 1 or more");
    call->depth = typed.depth = MAX(typed.depth, 0);
    call->limit = typed.limit > 0 ? typed.limit : INT64_MAX;
    call->stack_style = typed.full || call->format != MP_FORMAT_TABLE ? MP_STACK_FULL : MP_STACK_SHORT;
    call->criteria = typed.criteria;
    call->criteria.untracked = typed.untracked;
    return true;
}

sigset_t mp_command_block_endings(void)
{
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);
    return endings;
}

static int show_query_progress(void *unused G_GNUC_UNUSED)
{
    mp_progress("Working", -1);
    return 0;
}

struct mp_capture *mp_command_open(const char *path, GError **error)
{
    struct mp_capture *capture = mp_capture_open(path, error);
    mp_progress_enable();
    if (capture && mp_is_terminal(stderr))
        sqlite3_progress_handler(mp_capture_db(capture), 100000, show_query_progress, NULL);
    return capture;
}

struct mp_capture *mp_command_open_consistent(const char *path, GError **error)
{
    struct mp_capture *capture = mp_command_open(path, error);
    if (!capture)
        return NULL;
    mp_sql_execute(mp_capture_db(capture), error, "BEGIN");
    if (typed.depth > 0 || typed.skips)
        mp_regroup(mp_capture_db(capture), typed.depth, (const char *const *)typed.skips, error);
    if (*error)
        g_clear_pointer(&capture, mp_capture_close);
    return capture;
}

void mp_command_print_notices(struct mp_capture *capture, const char *label)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) notices = mp_capture_notices(mp_capture_db(capture), &error);
    char *about_queries = mp_capture_take_notice(capture);
    if (about_queries)
        g_ptr_array_add(notices, about_queries);
    if (error)
        g_ptr_array_add(notices, g_strdup(error->message));
    for (guint i = 0; i < notices->len; i++)
        mp_notice("%s%s%s", label ? label : "", label ? ": " : "", (const char *)notices->pdata[i]);
}

void mp_notice_undecided(const mp_scope *scope, enum mp_measure measure, GError **error)
{
    g_autofree char *undecided = *error ? NULL : mp_describe_undecided(scope, measure, error);
    if (undecided)
        mp_notice("%s", undecided);
}

static enum mp_status run_on_capture(const struct mp_command *command, struct mp_invocation *call,
                                     GError **error)
{
    bool needs_one_version = command->traits & MP_TAKES_FILTERS || typed.depth > 0 || typed.skips;
    call->capture =
        (needs_one_version ? mp_command_open_consistent : mp_command_open)(call->operands[0], error);
    if (!call->capture)
        return MP_STATUS_ERROR;
    call->db = mp_capture_db(call->capture);
    call->scope = mp_scope_new(call->capture, &call->criteria, error);
    enum mp_status status = call->scope ? command->run(call, error) : MP_STATUS_ERROR;
    if (!(command->traits & MP_WEIGHS_CUT_STACKS))
        mp_notice_undecided(call->scope, MP_MEASURE_BYTES, error);
    if (!*error)
        mp_command_print_notices(call->capture, NULL);
    mp_scope_free(call->scope);
    mp_capture_close(call->capture);
    return status;
}

int mp_command_execute(const struct mp_command *command, char **argv)
{
    g_autoptr(GError) error = NULL;
    struct mp_invocation call = {0};
    if (!parse(command, argv, &call, &error)) {
        mp_notice("%s (see memprof %s --help)", error->message, command->name);
        return MP_STATUS_ERROR;
    }
    enum mp_status status = command->traits & MP_OPENS_CAPTURE ? run_on_capture(command, &call, &error)
                                                               : command->run(&call, &error);
    mp_progress_clear();
    if (fflush(stdout) != 0 || ferror(stdout))
        mp_fail(&error, "cannot write the output: %s", g_strerror(errno));
    if (error)
        mp_notice("%s", error->message);
    else
        mp_missing_symbols_print();
    return error ? MP_STATUS_ERROR : (int)status;
}
