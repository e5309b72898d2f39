# Completion for memprof. `memprof generate bash` fills in the two tables.

_memprof_commands() {
    echo "@COMMANDS@"
}

# One word for each option of a command: --flag, or --option=KIND with FILE, choices such as a|b, or nothing.
_memprof_options() {
    case $1 in
    # @OPTIONS@
    esac
}

_memprof_files() {
    compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen -f -- "$1")
}

_memprof() {
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local command=${COMP_WORDS[1]} options option index
    COMPREPLY=()
    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$(_memprof_commands) --help --version" -- "$word")
        return
    fi

    # After --, the words are the program's.
    for ((index = 2; index < COMP_CWORD; index++)); do
        [[ ${COMP_WORDS[index]} == -- ]] || continue
        if declare -F _command_offset >/dev/null; then
            _command_offset $((index + 1))
        else
            _memprof_files "$word"
        fi
        return
    done

    # Bash splits --option=value at the sign.
    [[ $word == = ]] && word=
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    read -ra options < <(_memprof_options "$command")
    for option in "${options[@]}"; do
        case $option in
        "$previous"=FILE) _memprof_files "$word" ;;
        "$previous"=*) mapfile -t COMPREPLY < <(IFS='|' compgen -W "${option#*=}" -- "$word") ;;
        *) continue ;;
        esac
        return
    done

    if [[ $word == -* ]]; then
        mapfile -t COMPREPLY < <(compgen -W "${options[*]%%=*} --help" -- "$word")
    elif [[ $command == generate ]]; then
        mapfile -t COMPREPLY < <(compgen -W "man bash zsh" -- "$word")
    else
        _memprof_files "$word"
    fi
}

complete -F _memprof memprof
