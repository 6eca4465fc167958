/* All runs of one search, grouped into equivalence classes under the dependency relation that the
 * store also keeps. When the relation grows, the affected runs are classified again. */
#pragma once

#include "dpor/happens_before.h"

typedef struct {
    guint number; /* in the order of arrival */
    /* The record of the run, then those of its symmetric runs, each with its happens-before order.
     * The orders are valid once class_store_classify_runs has returned the run. */
    int record_count;
    RunRecord **records;
    HappensBefore *orders;
    guint generation; /* how often it has been classified */
    bool is_stale;
    bool is_representative; /* its class, up to symmetry, is searched through this run */
    /* The store does not use these two. */
    uint64_t outcome_kind;
    bool has_uncontrolled_race;
} StoredRun;

typedef struct ClassStore ClassStore;

ClassStore *class_store_new(void);
void class_store_free(ClassStore *store);

/* Takes over `records`, an array of `record_count` pointers, and learns the conflicts that they
 * observed. The store owns the result. */
StoredRun *class_store_add_run(ClassStore *store, RunRecord **records, int record_count);

/* Makes two operations of `run` dependent, also in its symmetric runs. */
void class_store_add_dependency(ClassStore *store, const StoredRun *run, OperationPair pair);

/* Classifies the runs that are new or that a new dependency affects, and returns them. The caller
 * unrefs the array. */
GPtrArray *class_store_classify_runs(ClassStore *store);

const DependencyRelation *class_store_get_relation(const ClassStore *store);
size_t class_store_estimate_size(const ClassStore *store);

/* A prefix of a known run, followed by an action. */
typedef struct {
    const HappensBefore *happens_before;
    const int *cut; /* the operation counts of the prefix */
    int session;    /* whose next transition is meant */
    /* The action and its choices. The first `required_count` must all be made; the others matter
     * only as far as the transition has choices. */
    const SchedulerAction *actions;
    int action_count, required_count;
} PrefixQuery;

/* Returns true if some class has a linearization that starts as `query` says. */
bool class_store_has_prefix(const ClassStore *store, const PrefixQuery *query);
