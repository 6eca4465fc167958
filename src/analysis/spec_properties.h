/* The summary of what a loaded spec can do, derived from its SQL and its schema. */
#pragma once

#include "sql/sql_properties.h"

/* The analysis is conservative: a flag for a behaviour may be true although the behaviour never
 * occurs. */
typedef struct {
    /* The SqlProperty values of all SQL that runs after setup. */
    BitSet sql_properties;
    /* True if a `requires` condition is false. */
    bool is_skipped;
    /* The GeneratorKind values whose calls pgweave redirects to its own functions. */
    BitSet redirected_generators;
    /* True if a step or a check calls a redirected generator. */
    bool has_redirected_steps;
    /* The SqlProperty values of the clocks and random values in setup. */
    BitSet setup_sql_properties;
    /* True if timestamps come from the real clock, and therefore differ between runs. */
    bool uses_real_clock;
    /* True if the spec produces values that pgweave cannot reproduce, including real timestamps. */
    bool has_nondeterministic_values;
    /* True if the SQL can run DDL. Dynamic SQL alone does not count. */
    bool can_change_schema;
    /* True if a session can preallocate several values of a sequence. */
    bool caches_sequence_values;
    bool has_deferred_constraints;
    /* True if each run of setup produces different rows, and no template database can be used. */
    bool has_nondeterministic_setup;
    bool may_time_out;
    bool has_session_state;
    /* True if SQL sets and reads a custom setting. After a SET, such a setting reads as '' instead
     * of NULL for the rest of the connection. */
    bool uses_custom_settings;
    bool resets_settings;
    /* True if teardown runs after every schedule. A teardown that only drops objects is validated
     * once instead. */
    bool runs_teardown;
} SpecProperties;

static inline bool spec_properties_has_sql_property(const SpecProperties *properties,
                                                    SqlProperty property) {
    return bitset_contains(properties->sql_properties, (int)property);
}
