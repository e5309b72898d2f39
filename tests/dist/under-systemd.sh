#!/bin/sh
# Run by systemd in a root that has the .deb. The manual's recipe is in /memprof/drop-in.conf.
set -eux

# try NAME KIND SETTING...: a service with those settings leaves a capture for each start, with that kind of leak
try() {
    name=$1 kind=$2
    shift 2
    printf '%s\n' '[Unit]' DefaultDependencies=no '[Service]' ExecStartPre=/bin/true \
        'ExecStart=/memprof/scripted leak=7 wait sleep=600000' StandardOutput=truncate:/run/output "$@" \
        >"/etc/systemd/system/$name.service"
    install -D --mode=644 /memprof/drop-in.conf "/etc/systemd/system/$name.service.d/override.conf"
    systemctl daemon-reload
    systemd-analyze verify "$name.service"

    for _ in 1 2; do
        rm -f /run/output
        systemctl restart "$name"
        until [ -s /run/output ]; do sleep 0.1; done
    done
    for capture in "/var/lib/memprof/$name"/scripted.*.db; do
        memprof report "$capture" | grep leak_here
    done
    systemctl stop "$name"
    [ "$(systemctl show --value --property Result "$name")" = success ]

    set -- "/var/lib/memprof/$name"/scripted.*.db
    [ $# = 2 ]
    for capture; do
        memprof query "$capture" --format csv "SELECT (SELECT state FROM capture), kind, blocks FROM leaks
            WHERE function = 'leak_here'" | grep -x "complete,$kind,7"
    done
}

try plain lost
try confined lost DynamicUser=yes NoNewPrivileges=yes MemoryDenyWriteExecute=yes
try allowed lost DynamicUser=yes SystemCallFilter=@system-service SystemCallFilter=ptrace
try filtered lost DynamicUser=yes SystemCallFilter=@system-service
