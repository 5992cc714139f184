# shellcheck shell=bash
# Commands, flags and their choices come from --help, and pids from the VMs that are running.
_beamheap() {
    local current=$2 previous=$3 words='' help
    if ((COMP_CWORD > 1)); then
        help=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null)
    else
        words=$("$1" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')
    fi
    local value
    value=$(sed -n '/^Flags:/,$p' <<<"${help-}" |
        awk -v flag="$previous" -F '  +' '{ n = split($2, word, /,? /) } (word[1] == flag || word[2] == flag) && word[n] !~ /^-/ { print word[n] }')
    if [[ $value ]]; then
        [[ $value != *'|'* ]] || words=${value//|/ }
    elif [[ $current == -* ]]; then
        words=$(sed -n '/^Flags:/,$s/^  \(-., \)\?\(--[a-z-]*\).*/\2/p' <<<"${help-$("$1" why --help)}")
    else
        words+=" $(grep -lx beam.smp /proc/[0-9]*/comm 2>/dev/null | cut -d/ -f3)"
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
    [[ $value || $current == -* || ($COMP_CWORD == 1 && ${#COMPREPLY[@]} != 0) ]] ||
        mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$current")
}
complete -o default -o filenames -F _beamheap beamheap
