#compdef wakelog

_wakelog() {
    local -a found
    found=(${(f)"$(_CLAP_COMPLETE_INDEX=$((CURRENT - 1)) WAKELOG_COMPLETE=zsh wakelog -- "${words[@]}" 2>/dev/null)"})
    if (( ${found[(I)*\<path\>]} )); then
        compset -P '--*='
        _files
    else
        _describe -V values found
    fi
}

# From a file on its `fpath`, zsh runs this script in place of the first completion.
if [[ $funcstack[1] == _wakelog ]]; then _wakelog; else compdef _wakelog wakelog; fi
