#include "query/export/output.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "query/text/error.h"

static const char *volatile unfinished_draft;

static void remove_draft_and_die(int signal_number)
{
    if (unfinished_draft)
        unlink(unfinished_draft);
    raise(signal_number);
}

static void remove_on_signal(const char *draft_path)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    struct sigaction removing = {.sa_handler = remove_draft_and_die, .sa_flags = SA_RESETHAND}, inherited;
    unfinished_draft = draft_path;
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
        if (sigaction(signals[i], NULL, &inherited) == 0 && inherited.sa_handler == SIG_DFL)
            sigaction(signals[i], &removing, NULL);
    }
    /* A file size limit then shows as a failed write. */
    signal(SIGXFSZ, SIG_IGN);
}

static bool is_database(const char *path)
{
    static const char magic[] = "SQLite format 3";
    char start[sizeof magic];
    /* Closing a descriptor drops this process's locks on that file, but the export then goes no further. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    bool found = pread(fd, start, sizeof start, 0) == sizeof start && memcmp(start, magic, sizeof magic) == 0;
    close(fd);
    return found;
}

static bool belongs_to_database(const char *path)
{
    static const char *const companions[] = {"-wal", "-shm", "-journal", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(companions); i++) {
        if (!g_str_has_suffix(path, companions[i]))
            continue;
        g_autofree char *database = g_strndup(path, strlen(path) - strlen(companions[i]));
        if (g_file_test(database, G_FILE_TEST_IS_REGULAR) && is_database(database))
            return true;
    }
    return false;
}

static bool is_standard_output(const struct stat *file)
{
    struct stat out;
    return fstat(STDOUT_FILENO, &out) == 0 && out.st_dev == file->st_dev && out.st_ino == file->st_ino;
}

/* `old` is the file that it will replace, or NULL. */
static FILE *open_draft(struct mp_output *output, const struct stat *old)
{
    if (old && access(output->path, W_OK) != 0)
        return NULL;
    g_autofree char *folder = g_path_get_dirname(output->path);
    g_autofree char *draft_path = g_build_filename(folder, ".memprof-export-XXXXXX", NULL);
    int fd = g_mkstemp_full(draft_path, O_WRONLY | O_CLOEXEC, old ? 0600 : 0666);
    if (fd < 0)
        return NULL;
    output->draft_path = g_steal_pointer(&draft_path);
    remove_on_signal(output->draft_path);
    if (old)
        fchmod(fd, old->st_mode & 0777);
    return fdopen(fd, "w");
}

bool mp_output_open(struct mp_output *output, const char *path, GError **error)
{
    bool named = path && strcmp(path, "-") != 0;
    char *resolved = realpath(named ? path : "/proc/self/fd/1", NULL);
    *output = (struct mp_output){.path = g_strdup(resolved ? resolved : named ? path : "standard output")};
    free(resolved);

    struct stat old;
    bool exists = stat(output->path, &old) == 0;
    if (belongs_to_database(output->path))
        mp_fail(error, "%s is a capture or another database, and is left as it is", output->path);
    else if (!named || (exists && is_standard_output(&old)))
        output->stream = stdout;
    else if (exists && !S_ISREG(old.st_mode))
        output->stream = fopen(output->path, "we");
    else
        output->stream = open_draft(output, exists ? &old : NULL);
    if (output->stream)
        return true;
    mp_fail(error, "cannot write %s: %s", output->path, g_strerror(errno));
    mp_output_close(output, error);
    return false;
}

void mp_output_close(struct mp_output *output, GError **error)
{
    FILE *stream = output->stream;
    bool written = stream && fflush(stream) == 0 && !ferror(stream);
    if (stream && stream != stdout && fclose(stream) != 0)
        written = false;
    if (!written || (!*error && output->draft_path && rename(output->draft_path, output->path) != 0))
        mp_fail(error, "cannot write %s: %s", output->path, g_strerror(errno));
    if (*error && output->draft_path)
        unlink(output->draft_path);
    unfinished_draft = NULL;
    g_free(output->draft_path);
    g_free(output->path);
}
