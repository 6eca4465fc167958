/* Makes clocks, random numbers and UUIDs reproducible. The spec's SQL is redirected to functions
 * that read the time from a setting, and that derive UUIDs from a seeded random().
 *
 * One DeterministicValues serves one loaded spec on one thread. Other modules may read its fields,
 * but only this module changes them. */
#pragma once

#include "instrument/control_context.h"
#include "spec/spec.h"
#include "sql/value_generators.h"

typedef struct {
    /* The set of GeneratorKind values whose calls are redirected. */
    BitSet generators;
    /* True if the database contains the replacement functions. */
    bool has_functions;
    /* Facts about the latest run of setup. */
    struct {
        /* True if at least one call was redirected. */
        bool was_rewritten;
        /* The SqlProperty values of the clocks and random values in setup. */
        BitSet sql_properties;
        /* The number of transactions for which the clock was set. */
        int64_t transaction_count;
    } setup;
    /* Maps the `seed_key` of deterministic_find_seed() to the resulting seed. */
    GHashTable *seed_cache;
} DeterministicValues;

DeterministicValues *deterministic_values_new(BitSet generators);
void deterministic_values_free(DeterministicValues *values);

/* Clears `values->setup`. Call before setup runs. */
void deterministic_begin_setup(DeterministicValues *values);

/* Redirects the UUID calls in the column defaults that were copied from a template database. */
[[nodiscard]] bool deterministic_redirect_template(DeterministicValues *values,
                                                   ControlContext control, GError **error);

/* Seeds random() on `connection` from `seed_index`. Call before the first statement of setup on
 * each connection. */
[[nodiscard]] bool deterministic_set_setup_seed(Connection *connection, guint seed_index,
                                                GError **error);

/* Sets the clock of `connection` for the setup statement `sql`, and returns the text to send. The
 * caller frees the result. */
[[nodiscard]] char *deterministic_prepare_setup_sql(DeterministicValues *values,
                                                    ControlContext control, Connection *connection,
                                                    const char *sql, GError **error);

/* Sets *generators to the subset of `values->generators` that can be redirected without changing
 * the behaviour of `spec`. `sql_properties` describes all SQL that runs after setup. Call after the
 * first setup. */
[[nodiscard]] bool deterministic_select_generators(const DeterministicValues *values,
                                                   Connection *connection, const Spec *spec,
                                                   BitSet sql_properties, BitSet *generators,
                                                   GError **error);
void deterministic_set_generators(DeterministicValues *values, BitSet generators);

/* Creates the replacement functions, unless the database already contains them. */
[[nodiscard]] bool deterministic_create_functions(DeterministicValues *values,
                                                  ControlContext control, GError **error);

/* Records that the database does not contain the replacement functions. */
void deterministic_mark_functions_dropped(DeterministicValues *values);

/* Sets the clock of `connection`, which runs the final checks, to a time after all sessions. */
[[nodiscard]] bool deterministic_set_check_clock(const DeterministicValues *values,
                                                 Connection *connection, GError **error);

/* Appends to `sql` the SET that moves a session's transaction clock to `tick`, or its statement
 * clock if `is_statement_clock` is true. */
void deterministic_append_clock(const DeterministicValues *values, GString *sql,
                                bool is_statement_clock, int tick);

/* Appends to `sql` the SET that seeds random(). */
void deterministic_append_seed(GString *sql, uint32_t seed);

/* Maps `seed_key` to a valid seed, which is never 0. */
uint32_t deterministic_derive_seed(uint64_t seed_key);

/* Sets *seed to the first seed, counting from deterministic_derive_seed(seed_key), whose first
 * random number is in [low, high). Uses the derived seed if a bounded search finds none. */
[[nodiscard]] bool deterministic_find_seed(DeterministicValues *values, Connection *connection,
                                           uint64_t seed_key, double low, double high,
                                           uint32_t *seed, GError **error);
