/* Validation: runs that confirm the independence on which an equivalence class relies.
 *
 * The server is taken to be deterministic, so an operation's result follows from its session's
 * history and from its context: the committed contents of its tables, the locks of other sessions,
 * and the order of rows, ids and times. A context is covered once some run gave the result that the
 * class predicts there. When all contexts of all its linearizations are covered, a class has only
 * one outcome. docs/how-it-works.md lists the contexts. */
#pragma once

#include "dpor/happens_before.h"

typedef enum : uint8_t {
    CONTEXT_DATA,  /* each committed state of the operation's tables */
    CONTEXT_LOCKS, /* within each, the smallest and the largest lock sets of the other sessions */
    CONTEXT_SNAPSHOT, /* each combination with the states that its earlier snapshots saw */
    CONTEXT_ORDER,    /* each two orientations of concurrent heap positions, ids and times */
    CONTEXT_SESSION,  /* beside each transaction of each other session, whatever either touches */
} ContextKind;

typedef struct {
    /* Sets of context keys. `planned_keys` are those that unfinished runs are expected to cover. */
    GHashTable *covered_keys, *planned_keys;
    /* The ContextKinds to validate. */
    BitSet kinds;
} ContextCoverage;

/* Adds the contexts in which the operations of the run actually ran to `coverage->covered_keys`. */
void validation_record_run(const ContextCoverage *coverage, const HappensBefore *happens_before);

typedef struct {
    GArray *sequence; /* transition indexes; nullptr if no run is needed now */
    GArray *keys;     /* uint64_t: the contexts that the run would cover; nullptr with the above */
    bool is_class_covered; /* no context of the class is uncovered or only planned */
} ValidationPlan;

/* Plans a linearization of the class that covers as many uncovered contexts as it can, and adds
 * these to `coverage->planned_keys`. The caller unrefs the arrays. */
ValidationPlan validation_plan_run(const ContextCoverage *coverage,
                                   const HappensBefore *happens_before);
