/* Records the SQL that the applications of each spec have sent. All workers share one registry, so
 * that they converge on the same reduction rules. Entries are never removed. Every function except
 * statement_registry_free() is thread-safe. */
#pragma once

#include "spec/spec.h"

typedef struct StatementRegistry StatementRegistry;

StatementRegistry *statement_registry_new(void);
void statement_registry_free(StatementRegistry *registry);

/* Adds a copy of `sql`, unless `spec` already has a statement with `key`. */
void statement_registry_add_sql(StatementRegistry *registry, const Spec *spec, uint64_t key,
                                const char *sql);

/* Appends to `statements` the statements of `spec` from index `statements->len` onwards. The
 * registry owns the strings. */
void statement_registry_read_new_sql(StatementRegistry *registry, const Spec *spec,
                                     GPtrArray *statements);

/* A hint is any other fact that changes how an application is scheduled. `hint_key` is a digest
 * that identifies the hint. */
void statement_registry_add_hint(StatementRegistry *registry, const Spec *spec, uint64_t hint_key);
bool statement_registry_has_hint(StatementRegistry *registry, const Spec *spec, uint64_t hint_key);
guint statement_registry_count_hints(StatementRegistry *registry, const Spec *spec);

/* Returns the number of statements plus the number of hints of `spec`. */
guint statement_registry_get_size(StatementRegistry *registry, const Spec *spec);
