_wakelog() {
    local IFS=$'\n' words=("${COMP_WORDS[@]}")
    words[COMP_CWORD]=$2
    COMPREPLY=($(_CLAP_COMPLETE_INDEX=$COMP_CWORD WAKELOG_COMPLETE=bash wakelog -- "${words[@]}" 2>/dev/null))
    # With no candidates, bash completes a path.
    [[ ${COMPREPLY[*]} != *'<path>'* ]] || COMPREPLY=()
}

complete -o default -F _wakelog wakelog
