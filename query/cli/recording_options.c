#include "query/cli/recording_options.h"

static struct {
    char *output, *depth, *pools_file, *sample, *cpu, *max_size, *keep, *snapshot_every, *snapshot_above;
    char *frame_on, **skips, **pools, **tracks;
    gboolean no_callers, free_stacks, paused, embed_source, libc_lines, debuginfod, no_leak_scan, quiet;
    gboolean snapshot_at_exit, long_stop;
} typed;

#define TEXT G_OPTION_ARG_FILENAME
#define TEXTS G_OPTION_ARG_FILENAME_ARRAY
#define FLAG G_OPTION_ARG_NONE
const GOptionEntry mp_recording_options[] = {
    {"output", 'o', 0, TEXT, &typed.output,
     "The capture: %e is the program, %p its pid, %t the time, %h the host", "FILE"},
    {"depth", 0, 0, TEXT, &typed.depth, "Stack frames that make a site: 3 by default, up to 256", "N"},
    {"no-callers", 0, 0, FLAG, &typed.no_callers, "Record no callers beyond the site", NULL},
    {"free-stacks", 0, 0, FLAG, &typed.free_stacks, "Record the stack of each free too", NULL},
    {"skip", 0, 0, TEXTS, &typed.skips, "Look through these allocator wrappers too; repeatable", "GLOB"},
    {"pool", 0, 0, TEXTS, &typed.pools, "Send matching stacks to a pool; repeatable", "NAME=GLOB"},
    {"pools-file", 0, 0, TEXT, &typed.pools_file, "Read pool rules from a file", "FILE"},
    {"track", 0, 0, TEXTS, &typed.tracks, "Record an allocator of the program's own; repeatable",
     "POOL=ALLOC:N,FREE:M"},
    {"frame-on", 0, 0, TEXT, &typed.frame_on,
     "End a frame at each call of this function, not at buffer swaps", "FUNCTION"},
    {"sample", 0, 0, TEXT, &typed.sample, "Record one allocation for about every SIZE bytes", "SIZE"},
    {"cpu", 0, 0, TEXT, &typed.cpu, "Sample the CPU as well, this often a second", "HZ"},
    {"max-size", 0, 0, TEXT, &typed.max_size, "Cap the file by dropping the oldest single events", "SIZE"},
    {"keep", 0, 0, TEXT, &typed.keep, "Keep single events only for this long", "TIME"},
    {"snapshot-every", 0, 0, TEXT, &typed.snapshot_every, "Take snapshots at this interval", "TIME"},
    {"snapshot-above", 0, 0, TEXT, &typed.snapshot_above,
     "Take one when a heap passes SIZE, and at each further quarter", "SIZE"},
    {"snapshot-at-exit", 0, 0, FLAG, &typed.snapshot_at_exit, "Take one as a process exits", NULL},
    {"long-stop", 0, 0, FLAG, &typed.long_stop,
     "If a process cannot be copied, stop it for its whole snapshot", NULL},
    {"paused", 0, 0, FLAG, &typed.paused, "Record nothing until memprof resume", NULL},
    {"embed-source", 0, 0, FLAG, &typed.embed_source, "Keep source and code in the capture", NULL},
    {"libc-lines", 0, 0, FLAG, &typed.libc_lines, "Read the C library's debug information too", NULL},
    {"debuginfod", 0, 0, FLAG, &typed.debuginfod, "Fetch debug information from DEBUGINFOD_URLS", NULL},
    {"no-leak-scan", 0, 0, FLAG, &typed.no_leak_scan, "Do not tell lost from reachable blocks at exit", NULL},
    {"quiet", 'q', 0, FLAG, &typed.quiet, "Print no summary line", NULL},
    {0},
};

/* The collector checks the values, so that they mean the same with and without this command. */
void mp_recording_options_export(void)
{
    g_autofree char *skips = typed.skips ? g_strjoinv(",", typed.skips) : NULL;
    g_autofree char *pools = typed.pools ? g_strjoinv(";", typed.pools) : NULL;
    g_autofree char *tracks = typed.tracks ? g_strjoinv(";", typed.tracks) : NULL;
    const char *const variables[][2] = {
        {"MEMPROF_OUTPUT", typed.output},
        {"MEMPROF_DEPTH", typed.depth},
        {"MEMPROF_CALLERS", typed.no_callers ? "0" : NULL},
        {"MEMPROF_FREE_STACKS", typed.free_stacks ? "1" : NULL},
        {"MEMPROF_SKIP", skips},
        {"MEMPROF_POOLS", pools},
        {"MEMPROF_POOLS_FILE", typed.pools_file},
        {"MEMPROF_TRACK", tracks},
        {"MEMPROF_FRAME_ON", typed.frame_on},
        {"MEMPROF_SAMPLE", typed.sample},
        {"MEMPROF_CPU", typed.cpu},
        {"MEMPROF_MAX_SIZE", typed.max_size},
        {"MEMPROF_KEEP", typed.keep},
        {"MEMPROF_SNAPSHOT_EVERY", typed.snapshot_every},
        {"MEMPROF_SNAPSHOT_ABOVE", typed.snapshot_above},
        {"MEMPROF_SNAPSHOT_AT_EXIT", typed.snapshot_at_exit ? "1" : NULL},
        {"MEMPROF_LONG_STOP", typed.long_stop ? "1" : NULL},
        {"MEMPROF_PAUSED", typed.paused ? "1" : NULL},
        {"MEMPROF_EMBED_SOURCE", typed.embed_source ? "1" : NULL},
        {"MEMPROF_LIBC_LINES", typed.libc_lines ? "1" : NULL},
        {"MEMPROF_DEBUGINFOD", typed.debuginfod ? "1" : NULL},
        {"MEMPROF_LEAK_SCAN", typed.no_leak_scan ? "0" : NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
        if (variables[i][1])
            g_setenv(variables[i][0], variables[i][1], TRUE);
    }
}

bool mp_recording_options_name_output(void)
{
    return typed.output != NULL;
}

bool mp_recording_options_are_quiet(void)
{
    return typed.quiet;
}
