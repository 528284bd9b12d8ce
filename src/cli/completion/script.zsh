#compdef @NAMES@

_tmux_team() {
    local program=${(Q)words[1]/#\~\//$HOME/}
    local -a lines candidates
    lines=(${(f)"$($program complete zsh "${words[1,CURRENT-1]} $QIPREFIX$PREFIX" 2>/dev/null)"})
    candidates=(${lines[2,-1]})
    compset -P 1 '--*='
    case $lines[1] in
    files) _files ;;
    directories) _files -/ ;;
    *) _describe @NAME@ candidates ;;
    esac
}

# Loaded from fpath, this file is the completion itself.
if [[ $funcstack[1] == _@NAME@ ]]; then
    _tmux_team "$@"
else
    compdef _tmux_team @NAMES@
fi
