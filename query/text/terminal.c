#include "query/text/terminal.h"

#include <string.h>
#include <unistd.h>

#include "query/text/units.h"

enum { PROGRESS_DELAY_US = 700000, PROGRESS_INTERVAL_US = 100000 };

static const char erase_line[] = "\033[K";
static gint64 progress_started_us, progress_due_us;
static bool progress_shown;

bool mp_is_terminal(FILE *out)
{
    return isatty(fileno(out)) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

bool mp_has_color(FILE *out)
{
    const char *no_color = g_getenv("NO_COLOR");
    return !(no_color && *no_color) && mp_is_terminal(out);
}

size_t mp_text_width(const char *text)
{
    size_t width = 0;
    while (g_ascii_isprint(text[width]))
        width++;
    for (text += width; *text; text = g_utf8_next_char(text)) {
        if (g_ascii_isprint(*text))
            width++;
        else if (!g_unichar_iszerowidth(g_utf8_get_char(text)))
            width += g_unichar_iswide(g_utf8_get_char(text)) ? 2 : 1;
    }
    return width;
}

void mp_progress_clear(void)
{
    if (progress_shown)
        fputs(erase_line, stderr);
    progress_shown = false;
}

void mp_write_line(FILE *out, enum mp_style style, const char *text)
{
    static const char *const codes[] = {[MP_STYLE_HEADING] = "1",
                                        [MP_STYLE_FAINT] = "2",
                                        [MP_STYLE_BAD] = "1;31",
                                        [MP_STYLE_GOOD] = "32",
                                        [MP_STYLE_ACCENT] = "36"};
    mp_progress_clear();
    if (style != MP_STYLE_PLAIN && mp_has_color(out))
        fprintf(out, "\033[%sm%s\033[0m\n", codes[style], text);
    else
        fprintf(out, "%s\n", text);
}

G_GNUC_PRINTF(4, 0)
static void print_line(FILE *out, enum mp_style style, const char *prefix, const char *format,
                       va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    g_autoptr(GString) line = g_string_new(prefix);
    mp_append_printable(line, text, -1);
    mp_write_line(out, style, line->str);
}

void mp_say(enum mp_style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(stdout, style, "", format, arguments);
    va_end(arguments);
}

void mp_notice(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fflush(stdout);
    print_line(stderr, MP_STYLE_PLAIN, "memprof: ", format, arguments);
    va_end(arguments);
}

void mp_progress_enable(void)
{
    progress_started_us = g_get_monotonic_time();
    progress_due_us = mp_is_terminal(stderr) ? progress_started_us + PROGRESS_DELAY_US : 0;
}

bool mp_progress_is_due(void)
{
    return progress_due_us > 0 && g_get_monotonic_time() >= progress_due_us;
}

void mp_progress(const char *activity, double share)
{
    if (!mp_progress_is_due())
        return;
    gint64 now_us = g_get_monotonic_time();
    progress_due_us = now_us + PROGRESS_INTERVAL_US;
    struct mp_quantity done =
        share >= 0 && share <= 1 ? mp_percent(share) : mp_duration((now_us - progress_started_us) * 1000);
    /* The cursor goes back to the start of the line, so that any other output covers this. */
    fprintf(stderr, "%s%s: %s\r", erase_line, activity, done.text);
    progress_shown = true;
}
