#!/bin/sh
# Records, attaches and reports with an installed memprof. Of the system it needs only the shell, so that it runs
# where there is nothing but glibc. The current folder has the test programs `scripted` and `service`.
# usage: use.sh PREFIX
set -eu
memprof=$1/bin/memprof

# expect TEXT ARGUMENT...: memprof succeeds with those arguments, and prints that text
expect() {
    text=$1
    shift
    printed=$("$memprof" "$@")
    case $printed in
    *"$text"*) ;;
    *) echo "memprof $* did not print $text: $printed" >&2 && exit 1 ;;
    esac
}

# expect_leaks CAPTURE BLOCKS
expect_leaks() {
    expect "complete with $2 lost" query "$1" --format csv "
        SELECT (SELECT state FROM capture) || ' with ' || sum(blocks) || ' lost'
        FROM leaks WHERE kind = 'lost' AND function = 'leak_here' AND callstack LIKE '%.c:%'"
    expect leak_here report "$1"
}

# await FILE PATTERN
await() {
    tries=0
    while [ $((tries += 1)) -lt 1200 ]; do
        case $(while read -r line; do echo "$line"; done <"$1") in *$2*) return ;; esac
        ./scripted sleep=100
    done
    echo "$1 never had $2" >&2
    exit 1
}

LD_PRELOAD=$1/lib/libmemprof.so MEMPROF_OUTPUT=preloaded.db ./scripted leak=3
expect_leaks preloaded.db 3

"$memprof" run -q -o run.db -- ./scripted leak=7
expect_leaks run.db 7
expect '<svg' export run.db --format flamegraph
expect 'memprof' generate man # by lib/memprof/full

# The service leaks as soon as the attach has begun, and ends after the detach.
: >answers
: >attach.log
# shellcheck disable=SC2094 # the service's answers decide what it is told next
{
    echo pid
    await answers '[0-9]'
    read -r pid <answers
    "$memprof" attach "$pid" -o attached.db >attach.log 2>&1 &
    await attach.log '?'
    echo leak 5
    await answers "$pid?[0-9]"
    "$memprof" stop attached.db >&2
    wait $!
} | ./service >>answers
expect_leaks attached.db 5
