# Rewrites a page for the build whose only name is tmux-team. File names and tags keep `tmt`.
/^\.Dt /s/TMT/TMUX-TEAM/
s,share/(doc/)?tmt/,share/\1tmux-team/,g
:again
s/(^|[ "`(|[]|\\&|\\f[BIR])tmt($|[ "`(),:;'\\-]|\. |\.$)/\1tmux-team\2/
t again
