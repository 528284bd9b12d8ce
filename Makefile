# make                  build target/release/tmt, and everything else that `make install` copies
# make demo             a team of stand-ins answers and stalls, on a private tmux server
# make test             the quick tests; also test-full, test-agents, test-install
# make bench, stress    timings against their budgets; long runs under load
# make install          also install-compat and uninstall; they take PREFIX, DESTDIR and those below
# make record-release   keep the answers and the store of RELEASE=path/to/tmt, for `make test`
# make dist, lint       a source tarball of HEAD; format, clippy and man page checks
#
# test-full also upgrades from each release, which it builds from git unless TMT_RELEASES lists them.
#
# Switches for the build, which `make install` remembers:
#   SYSTEM_SQLITE=1     link the system's SQLite, not the bundled one
#   STATIC=1            link statically (Linux)
#   LONG_NAME_ONLY=1    be `tmux-team` everywhere, where another program is called `tmt`
#
# RUSTFLAGS, CFLAGS, CARGO_TARGET_DIR and CARGO_BUILD_TARGET reach cargo as they are. The build runs
# the new program to write its completions and skill: when cross-compiling, set RUNNER to an emulator.

PREFIX ?= /usr/local
# Only some shells expand the tilde in PREFIX=~/.local.
prefix = $(patsubst ~/%,$(HOME)/%,$(PREFIX))
exec_prefix = $(prefix)
bindir = $(or $(BINDIR),$(exec_prefix)/bin)
datarootdir = $(prefix)/share
datadir = $(or $(DATADIR),$(datarootdir))
mandir = $(or $(MANDIR),$(datarootdir)/man)
docdir = $(or $(DOCDIR),$(datarootdir)/doc/$(name))
bashcompdir = $(datadir)/bash-completion/completions
zshcompdir = $(datadir)/zsh/site-functions
fishcompdir = $(datadir)/fish/vendor_completions.d

CARGO ?= cargo
CARGOFLAGS ?= --locked
INSTALL ?= install
INSTALL_PROGRAM ?= $(INSTALL) -m 755
INSTALL_DATA ?= $(INSTALL) -m 644

on = $(filter-out 0,$($(1)))
switches := $(strip $(foreach it,SYSTEM_SQLITE STATIC LONG_NAME_ONLY,$(if $(call on,$(it)),$(it)=1)))
cargo_flags := $(strip $(CARGOFLAGS) $(if $(call on,SYSTEM_SQLITE),--no-default-features) \
	$(if $(call on,LONG_NAME_ONLY),--features long-name-only))
target := $(or $(CARGO_TARGET_DIR),target)
build_dir := $(target)$(if $(CARGO_BUILD_TARGET),/$(CARGO_BUILD_TARGET))
binary := $(build_dir)/release/tmt
package := $(target)/package-files
version := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
pages := $(notdir $(wildcard man/*.[1-9]))
# A page that covers several commands is installed under each name that it lists, as LINK:PAGE.
page_links = $(shell cd man && awk '/^\.Nm tmt-/ && $$2 ".1" != FILENAME { print $$2 ".1:" FILENAME }' *.1)
topics := $(basename $(notdir $(wildcard skills/tmux-team/references/*.md)))
compat_names := tt ccmux tmux-talk
need := tests/tools/need
isolate := tests/tools/isolate
is_root = $(filter 0,$(shell id -u))
# A test spends most of its time waiting for other processes, so several share a core.
test_threads = $(or $(RUST_TEST_THREADS),$(shell n=$$(getconf _NPROCESSORS_ONLN); echo $$((n > 6 ? 24 : n * 4))))
toolchain := $(firstword $(CARGO)) $(firstword $(CC))

name_for = $(if $(filter LONG_NAME_ONLY=1,$(1)),tmux-team,tmt)
built_switches = $(shell cat '$(package)/switches' 2>/dev/null)
# The name of what is installed. Beside `tmt`, `tmux-team` is a link; alone, it is the program.
installed_name = $(shell test "$$(readlink '$(DESTDIR)$(bindir)/tmux-team')" = tmt && echo tmt || echo tmux-team)
# `install -d` would change the mode of a directory that is already there.
make_directory = umask 022 && mkdir -p
# Tells our program from another of its name.
is_ours = grep -qsF tmt.db

.PHONY: all program demo test test-full test-agents test-install bench stress record-release lint dist clean \
	built install install-compat uninstall

all: name = $(call name_for,$(switches))
all: program
	@rm -rf '$(package)'
	@mkdir -p '$(package)/man' '$(package)/skill/references'
	@cp '$(binary)' '$(package)/program'
	@for shell in bash zsh fish; do \
		$(RUNNER) '$(binary)' completion $$shell >'$(package)'/$$shell || exit; done
	@$(RUNNER) '$(binary)' learn --skill >'$(package)/skill/SKILL.md'
	@for topic in $(topics); do \
		$(RUNNER) '$(binary)' learn $$topic >'$(package)'/skill/references/$$topic.md || exit; done
	@for page in $(pages); do \
		$(if $(call on,LONG_NAME_ONLY),sed -E -f man/long-name.sed,cat) man/$$page \
			>'$(package)'/man/$(name)$${page#tmt} || exit; done
	@echo '$(switches)' >'$(package)/switches'

program:
	@$(need) $(toolchain)
ifeq ($(call on,STATIC),)
	$(CARGO) build --release $(cargo_flags)
else
	$(CARGO) rustc --release $(cargo_flags) --bin tmt -- -C target-feature=+crt-static
endif

demo:
	@$(need) $(toolchain) tmux
	$(CARGO) build $(cargo_flags) --bins --examples
	@tests/tools/demo '$(build_dir)/debug/tmt' '$(build_dir)/debug/examples/scripted-agent'

test: export RUST_TEST_THREADS := $(test_threads)
test:
	@$(need) $(toolchain) tmux ps
	$(CARGO) test $(cargo_flags)
	TMT_TMUX_CALLS=separate $(CARGO) test $(cargo_flags) --test quick -- delivery:: careful:: one_client::

test-full:
	@$(need) $(toolchain) tmux ps git python3 bash zsh fish strace unshare bwrap nsenter ssh ssh-keygen
	$(CARGO) build $(cargo_flags) --examples
	$(CARGO) test $(cargo_flags) --test slow -- --ignored full:: $(if $(is_root),,--skip as_root)
	@$(if $(is_root),:,echo "Not run: the tests named as_root, of other users' files. They need root." >&2)

test-agents:
	@$(need) $(toolchain) tmux python3 bwrap nsenter ssh ssh-keygen
	tests/agents/run

test-install:
	@$(need) $(toolchain) tmux git pkg-config dpkg-deb dpkg-shlibdeps lintian mandoc
	tests/tools/test-install

bench:
	@$(need) $(toolchain) tmux
	$(CARGO) build --release $(cargo_flags) --bins --examples
	$(CARGO) bench $(cargo_flags) --bench bench

stress:
	@$(need) $(toolchain) tmux strace bwrap ssh ssh-keygen
	$(CARGO) build --release $(cargo_flags) --bins --examples
	$(isolate) $(CARGO) test --release $(cargo_flags) --test slow -- --ignored --nocapture stress::
	TMT_FUZZ_FACTOR=$(or $(TMT_FUZZ_FACTOR),30) $(isolate) $(CARGO) test $(cargo_flags)

record-release:
	@$(need) $(toolchain) tmux bwrap ssh ssh-keygen
	@test -x '$(RELEASE)' || { echo 'Name the released program: make record-release RELEASE=path/to/tmt' >&2; exit 1; }
	$(CARGO) build $(cargo_flags) --examples
	TMT_RELEASE='$(RELEASE)' $(CARGO) test $(cargo_flags) --test quick -- --ignored --exact release::record

lint:
	@$(need) $(toolchain) cargo-fmt cargo-clippy mandoc
	$(CARGO) fmt --check
	$(CARGO) clippy $(cargo_flags) --all-targets -- -D warnings
	tests/tools/lint-man man

dist:
	@$(need) git
	@git diff --quiet HEAD || echo 'The tarball holds HEAD, without your uncommitted changes.' >&2
	@mkdir -p '$(target)'
	git archive --prefix=tmt-$(version)/ -o '$(target)/tmt-$(version).tar.gz' HEAD

clean:
	$(CARGO) clean

# Builds only what is missing or out of date, so that a packager's flags stay in force, and never
# under sudo, which would leave root's files in the checkout.
built:
	@if test -f '$(package)/switches' \
		&& test -z "$$(find Cargo.* src skills man -newer '$(package)/switches')" \
		$(if $(switches),&& test '$(switches)' = '$(built_switches)'); then :; \
	elif test -n "$$SUDO_USER$$DOAS_USER" && test "$$(id -u)" = 0; then \
		echo 'Run `$(strip make $(or $(switches),$(built_switches)))` as yourself first: nothing is built as root.' >&2; exit 1; \
	else $(MAKE) --no-print-directory all $(or $(switches),$(built_switches)); fi

install: name = $(call name_for,$(built_switches))
install: skill = $(DESTDIR)$(datadir)/$(name)/skills/tmux-team
install: built
	@for file in '$(DESTDIR)$(bindir)/$(name)' '$(DESTDIR)$(bindir)/tmux-team'; do \
		test ! -e "$$file" || $(is_ours) "$$file" || { \
			echo "$$file is another program. Remove it, choose another PREFIX, or leave the name tmt to it with LONG_NAME_ONLY=1." >&2; \
			exit 1; }; done
	@$(make_directory) '$(DESTDIR)$(bindir)' '$(skill)/references' '$(DESTDIR)$(docdir)' \
		'$(DESTDIR)$(bashcompdir)' '$(DESTDIR)$(zshcompdir)' '$(DESTDIR)$(fishcompdir)' \
		&& test -w '$(DESTDIR)$(bindir)' || { \
		echo 'Cannot write to $(DESTDIR)$(prefix). Run `sudo make install`, or `make install PREFIX=~/.local`.' >&2; \
		exit 1; }
	@rm -f '$(DESTDIR)$(bindir)/$(name)'
	@$(INSTALL_PROGRAM) '$(package)/program' '$(DESTDIR)$(bindir)/$(name)'
	@for page in '$(package)'/man/*; do directory='$(DESTDIR)$(mandir)'/man$${page##*.}; \
		$(make_directory) "$$directory" && $(INSTALL_DATA) "$$page" "$$directory" || exit; done
	@for pair in $(subst tmt-,$(name)-,$(page_links)); do \
		ln -sf "$${pair#*:}" '$(DESTDIR)$(mandir)'/man1/"$${pair%:*}" || exit; done
	@$(INSTALL_DATA) '$(package)/skill/SKILL.md' '$(skill)'
	@$(INSTALL_DATA) '$(package)'/skill/references/*.md '$(skill)/references'
	@$(INSTALL_DATA) LICENSE '$(DESTDIR)$(docdir)'
	@$(INSTALL_DATA) '$(package)/bash' '$(DESTDIR)$(bashcompdir)/$(name)'
	@$(INSTALL_DATA) '$(package)/zsh' '$(DESTDIR)$(zshcompdir)/_$(name)'
	@$(INSTALL_DATA) '$(package)/fish' '$(DESTDIR)$(fishcompdir)/$(name).fish'
	@test $(name) = tmux-team || { ln -sf tmt '$(DESTDIR)$(bindir)/tmux-team' \
		&& ln -sf tmt.1 '$(DESTDIR)$(mandir)/man1/tmux-team.1' \
		&& ln -sf tmt '$(DESTDIR)$(bashcompdir)/tmux-team' \
		&& ln -sf tmt.fish '$(DESTDIR)$(fishcompdir)/tmux-team.fish'; }
ifeq ($(DESTDIR),)
	@umask 022 && printf '%s\n' "$$(pwd)" $(built_switches) >'$(datadir)/$(name)/built-from'
	@echo 'Installed $(bindir)/$(name). Next, `$(name) install` teaches your agents to use it.'
	@case ":$$PATH:" in *':$(bindir):'*) ;; *) echo 'Put $(bindir) on your PATH first.';; esac
endif

install-compat: name = $(installed_name)
install-compat: $(filter install,$(MAKECMDGOALS))
	@$(is_ours) '$(DESTDIR)$(bindir)/$(name)' || { \
		echo 'Nothing is installed in $(DESTDIR)$(bindir). Run `make install` first.' >&2; exit 1; }
	@for other in $(compat_names); do link='$(DESTDIR)$(bindir)'/$$other; \
		if test "$$(readlink "$$link")" = $(name); then :; \
		elif test -e "$$link" || test -L "$$link"; then echo "Left $$link alone: it is another program." >&2; \
		else ln -s $(name) "$$link" && echo "Linked $$link" || exit; fi; done

uninstall: name = $(installed_name)
uninstall:
	@test -e '$(DESTDIR)$(bindir)/$(name)' || test -d '$(DESTDIR)$(datadir)/$(name)' || \
		echo 'No program is in $(DESTDIR)$(bindir). If one is installed, give the PREFIX that it has.' >&2
	@test ! -e '$(DESTDIR)$(bindir)/$(name)' || $(is_ours) '$(DESTDIR)$(bindir)/$(name)' || { \
		echo '$(DESTDIR)$(bindir)/$(name) is another program, so nothing was removed.' >&2; exit 1; }
	@for other in $(compat_names); do link='$(DESTDIR)$(bindir)'/$$other; \
		test "$$(readlink "$$link")" != $(name) || rm "$$link" || exit; done
	@for page in $(pages) $(subst :, ,$(page_links)); do \
		rm -f '$(DESTDIR)$(mandir)'/man$${page##*.}/$(name)$${page#tmt} || exit; done
	@rm -rf '$(DESTDIR)$(datadir)/$(name)/skills/tmux-team'
	@rm -f '$(DESTDIR)$(datadir)/$(name)/built-from' '$(DESTDIR)$(docdir)/LICENSE' \
		'$(DESTDIR)$(zshcompdir)/_$(name)'
	@rmdir '$(DESTDIR)$(datadir)/$(name)/skills' '$(DESTDIR)$(datadir)/$(name)' \
		'$(DESTDIR)$(docdir)' 2>/dev/null || :
	@for it in $(name) tmux-team; do rm -f '$(DESTDIR)$(mandir)'/man1/$$it.1 \
		'$(DESTDIR)$(bashcompdir)'/$$it '$(DESTDIR)$(fishcompdir)'/$$it.fish \
		'$(DESTDIR)$(bindir)'/$$it || exit; done
	@echo 'Nothing of $(name) is left in $(DESTDIR)$(prefix).'
