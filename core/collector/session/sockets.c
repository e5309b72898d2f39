#include "core/collector/session/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sys/stat.h>

#include "core/base/seccomp.h"
#include "wire/handshake.h"

/* A younger one may belong to a collector that is about to listen. */
enum { MIN_ABANDONED_S = 2 };

static struct sockaddr_un own_path;

static int new_socket(void)
{
    return MP_UNLESS_FATAL(SYS_socket, socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

static int listen_at(struct sockaddr_un *address, const char *name, const char *root)
{
    socklen_t address_bytes = mp_handshake_address(address, name, root);
    int fd = new_socket();
    if (fd >= 0 && MP_UNLESS_FATAL(SYS_bind, bind(fd, (struct sockaddr *)address, address_bytes)) == 0 &&
        MP_UNLESS_FATAL(SYS_listen, listen(fd, SOMAXCONN)) == 0)
        return fd;
    mp_close_descriptors(&fd, 1);
    return -1;
}

void mp_sockets_listen(const char *name, int sockets[MP_SOCKETS])
{
    sockets[0] = listen_at(&(struct sockaddr_un){0}, name, NULL);
    sockets[1] = listen_at(&own_path, name, "");
    /* The program may become any user. It is the session's name that lets it in. */
    if (sockets[1] >= 0)
        chmod(own_path.sun_path, 0666);
}

void mp_sockets_remove(void)
{
    if (own_path.sun_path[0])
        unlink(own_path.sun_path);
    own_path.sun_path[0] = '\0';
}

static bool is_abandoned(const struct sockaddr_un *address)
{
    struct stat status;
    if (lstat(address->sun_path, &status) != 0 || !S_ISSOCK(status.st_mode) || status.st_uid != geteuid() ||
        time(NULL) - status.st_mtime < MIN_ABANDONED_S)
        return false;
    int fd = new_socket();
    bool is_refused =
        fd >= 0 &&
        MP_UNLESS_FATAL(SYS_connect, connect(fd, (const struct sockaddr *)address, sizeof *address)) != 0 &&
        errno == ECONNREFUSED;
    mp_close_descriptors(&fd, 1);
    return is_refused;
}

void mp_sockets_remove_abandoned(void)
{
    g_autoptr(GDir) folder = g_dir_open(MP_SOCKET_FOLDER, 0, NULL);
    for (const char *entry; folder && (entry = g_dir_read_name(folder));) {
        if (!g_str_has_prefix(entry, MP_SOCKET_PREFIX))
            continue;
        struct sockaddr_un address = {0};
        mp_handshake_address(&address, entry + strlen(MP_SOCKET_PREFIX), "");
        if (is_abandoned(&address))
            unlink(address.sun_path);
    }
}
