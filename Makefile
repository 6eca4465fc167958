BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
PYTHON ?= /usr/bin/python3

VERSION := $(shell sed -n 's/.*PGWEAVE_VERSION "\(.*\)"/\1/p' src/base/base.h)
PACKAGES := glib-2.0 jansson libpq libcurl openssl
STRICT := -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Wwrite-strings -Wundef -Wvla
COMPILE_FLAGS := -std=c23 -D_GNU_SOURCE -pthread -Isrc \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES)))
LIBS := $(shell pkg-config --libs $(PACKAGES)) -pthread -lm
LINK = $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard src/*/*.c src/*/*/*.c))
LIBRARY_OBJECTS := $(filter-out %/main.o,$(OBJECTS))
UNIT_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard harness/unit/*.c))
GENERATED := $(BUILD)/pgweave.man $(BUILD)/pgweave.bash $(BUILD)/pgweave.zsh

.PHONY: all test test-programs fuzzers bench results install uninstall dist deb clean check-compiler print-compile-flags
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/pgweave $(GENERATED)

$(BUILD)/pgweave: $(OBJECTS)
	$(LINK)

$(GENERATED): $(BUILD)/pgweave.%: $(BUILD)/pgweave
	$< generate $* > $@

# Clang, which builds the fuzzers and the sanitized programs, also has all the C23 in use from version 22.
check-compiler:
	@printf '#if __GNUC__ < 16 && __clang_major__ < 22\n#error\n#endif\n' | $(CC) -E -x c - >/dev/null 2>&1 || \
		{ echo "pgweave needs GCC 16 or later, and '$(CC)' is not that. Install it, then run make CC=PATH_TO_GCC." >&2; exit 1; }

$(BUILD)/%.o: %.c | check-compiler
	@mkdir -p $(@D)
	$(CC) $(COMPILE_FLAGS) $(if $(filter src/%,$<),$(STRICT),-Wall) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

test:
	scripts/test

test-programs: all $(BUILD)/unit-tests $(addprefix $(BUILD)/,pgweave-outcomes pgweave-mutant pgweave-late-stop render-timing)

$(BUILD)/unit-tests: $(UNIT_OBJECTS) $(LIBRARY_OBJECTS)
	$(LINK) $(shell pkg-config --libs check)

# pgweave that prints each level's set of outcomes, for the differential test.
$(BUILD)/pgweave-outcomes: $(OBJECTS) $(BUILD)/harness/programs/print_outcomes.o
	$(LINK) -Wl,--wrap=output_write_reports

# The same without one kind of validation context, which the differential test has to catch.
$(BUILD)/pgweave-mutant: $(OBJECTS) $(BUILD)/harness/programs/print_outcomes.o $(BUILD)/harness/programs/mutant_validation.o
	$(LINK) -Wl,--wrap=output_write_reports,--wrap=reduced_search_new

# pgweave that stops waiting backends at the worst moment.
$(BUILD)/pgweave-late-stop: $(OBJECTS) $(BUILD)/harness/programs/late_stop.o
	$(LINK) -Wl,--wrap=kill

# pgweave that also times each renderer on its findings.
$(BUILD)/render-timing: $(OBJECTS) $(BUILD)/harness/programs/render_timing.o
	$(LINK) -Wl,--wrap=output_write_reports

fuzzers: $(BUILD)/fuzz-spec $(BUILD)/fuzz-sql $(BUILD)/fuzz-protocol

$(BUILD)/fuzz-%: $(BUILD)/harness/programs/fuzz_%.o $(LIBRARY_OBJECTS)
	$(LINK) -fsanitize=fuzzer

# BINDIR: the PostgreSQL to use. SUITE: a directory with an isolation_schedule. ONLY: names of parts.
bench: $(BUILD)/pgweave $(BUILD)/render-timing
	$(PYTHON) -B -m harness.tools.bench --build $(BUILD) $(if $(BINDIR),--bindir $(BINDIR)) \
		$(if $(SUITE),--suite $(SUITE)) $(ONLY)

# BINDIRS: the bin directory of each PostgreSQL version to run the catalogue on.
results: $(BUILD)/pgweave
	$(PYTHON) -B -m harness.tools.results --build $(BUILD) $(BINDIRS)

ROOT = $(DESTDIR)$(PREFIX)
DATA := $(wildcard specs/*/*)
DOCS := README.md CHANGELOG.md $(wildcard docs/*.* results/*.md) \
	$(shell find examples -name node_modules -prune -o -name __pycache__ -prune -o -type f -print)

install: all
	install -D -m 755 $(BUILD)/pgweave "$(ROOT)/bin/pgweave"
	install -D -m 644 $(BUILD)/pgweave.man "$(ROOT)/share/man/man1/pgweave.1"
	install -D -m 644 $(BUILD)/pgweave.bash "$(ROOT)/share/bash-completion/completions/pgweave"
	install -D -m 644 $(BUILD)/pgweave.zsh "$(ROOT)/share/zsh/site-functions/_pgweave"
	for file in $(DATA); do install -D -m 644 $$file "$(ROOT)/share/pgweave/$$file" || exit; done
	for file in $(DOCS); do install -D -m 644 $$file "$(ROOT)/share/doc/pgweave/$$file" || exit; done

uninstall:
	rm -f "$(ROOT)/bin/pgweave" "$(ROOT)/share/man/man1/pgweave.1" \
		"$(ROOT)/share/bash-completion/completions/pgweave" "$(ROOT)/share/zsh/site-functions/_pgweave" \
		$(DATA:%="$(ROOT)/share/pgweave/%") $(DOCS:%="$(ROOT)/share/doc/pgweave/%")
	for directory in "$(ROOT)/share/pgweave" "$(ROOT)/share/doc/pgweave"; do \
		[ ! -d "$$directory" ] || find "$$directory" -type d -empty -delete; done

dist:
	@mkdir -p $(BUILD)
	tar --owner=0 --group=0 --sort=name --exclude=__pycache__ --exclude=node_modules --transform 's,^,pgweave-$(VERSION)/,' \
		-czf $(BUILD)/pgweave-$(VERSION).tar.gz \
		.ci .clang-format .clang-tidy CHANGELOG.md Makefile README.md docs examples harness results scripts specs src

deb: all
	scripts/package $(BUILD) $(VERSION)

clean:
	rm -rf $(BUILD)

print-compile-flags:
	@echo $(COMPILE_FLAGS)

-include $(wildcard $(BUILD)/src/*/*.d $(BUILD)/src/*/*/*.d $(BUILD)/harness/*/*.d)
