# bash completion for @NAME@

_tmux_team() {
    local kind word program=${1/#\~\//$HOME/}
    COMPREPLY=()
    {
        read -r kind
        while IFS= read -r word; do COMPREPLY+=("$word"); done
    } < <("$program" complete bash "${COMP_LINE:0:COMP_POINT}" "$2" 2>/dev/null)

    # bash 3 has no compopt.
    case $kind in
    files) compopt -o default 2>/dev/null && return || kind=-f ;;
    directories) compopt -o dirnames 2>/dev/null && return || kind=-d ;;
    *) return 0 ;;
    esac
    while IFS= read -r word; do COMPREPLY+=("$word"); done < <(compgen $kind -- "$2")
}

complete -F _tmux_team @NAMES@
