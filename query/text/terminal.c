#include "query/text/terminal.h"

#include <string.h>
#include <unistd.h>

#include "query/text/units.h"

enum { PROGRESS_DELAY_US = 700000, PROGRESS_INTERVAL_US = 100000 };

static const char erase_line[] = "\033[K";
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
    for (; *text; text = g_utf8_next_char(text)) {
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
        (void)fputs(erase_line, stderr);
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
        (void)fprintf(out, "\033[%sm%s\033[0m\n", codes[style], text);
    else
        (void)fprintf(out, "%s\n", text);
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
    (void)fflush(stdout);
    print_line(stderr, MP_STYLE_PLAIN, "memprof: ", format, arguments);
    va_end(arguments);
}

void mp_progress(const char *activity, double share)
{
    static gint64 started_us, next_us;
    gint64 now_us = g_get_monotonic_time();
    if (started_us == 0) {
        started_us = now_us;
        next_us = mp_is_terminal(stderr) ? now_us + PROGRESS_DELAY_US : G_MAXINT64;
    }
    if (now_us < next_us)
        return;
    next_us = now_us + PROGRESS_INTERVAL_US;
    /* The cursor goes back to the start of the line, so that any other output covers this. */
    (void)fprintf(stderr, "%s%s: %s\r", erase_line, activity,
                  share < 0 ? mp_duration((now_us - started_us) * 1000).text : mp_percent(share).text);
    progress_shown = true;
}
