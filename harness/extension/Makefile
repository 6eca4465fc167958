# A small extension whose isolation tests run through pgweave. See docs/isolationtester.md.
EXTENSION = ticket
DATA = ticket--1.0.sql
ISOLATION = take-turns decoding
ISOLATION_OPTS = --load-extension=ticket --temp-config=$(srcdir)/logical.conf

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
