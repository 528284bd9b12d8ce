# fish completion for @NAME@

# Asks the program, and succeeds if files are wanted, which fish then lists itself.
function __tmux_team_ask
    set -l program (commandline -opc | string match -v -- '*=*' | string replace -r '^~/' "$HOME/")
    set -g __tmux_team_lines
    type -q -- $program[1]
    and set -g __tmux_team_lines ($program[1] complete fish (commandline -cp | string collect) 2>/dev/null)
    test "$__tmux_team_lines[1]" = files
end

function __tmux_team_words
    if test "$__tmux_team_lines[1]" = directories
        set -l token (commandline -ct)
        set -l option (string match -r -- '^--[^=]*=' $token)
        string join -- \n "$option"(__fish_complete_directories (string replace -r -- '^--[^=]*=' '' $token) '')
    else
        string join -- \n $__tmux_team_lines[2..]
    end
end

for name in @NAMES@
    complete -c $name -e
    complete -c $name -n __tmux_team_ask -F
    complete -c $name -n 'not __tmux_team_ask' -f -a '(__tmux_team_words)'
end
