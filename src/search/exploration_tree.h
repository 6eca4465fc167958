/* The tree of all schedules, without reduction. It serves exhaustive searches, searches with a
 * preemption bound, samples and permutations. A node is a decision point, and stays allocated while
 * a task in its subtree is pending, so memory follows the frontier.
 *
 * Only search_task_build_prefix() may be called while another thread uses the tree. */
#pragma once

#include "dpor/reduced_search.h"
#include "spec/spec.h"

typedef struct ExplorationNode ExplorationNode;

constexpr int NO_PREEMPTION_BOUND = INT32_MAX;

/* One schedule to run: a prefix of decisions or a plan, after which the default scheduler decides.
 */
typedef struct {
    const Permutation *permutation; /* the permutation to follow; nullptr to explore */
    const PlannedRun
        *planned_run;       /* borrowed from a reduced search; nullptr for a task of the tree */
    ExplorationNode *node;  /* the node at which the task branches; nullptr for a root task */
    SchedulerAction action; /* the action that the task takes at `node` */
    int pause_count;        /* the number of times that the prefix preempts a step at a pause */
    /* The number of times that the prefix preempts an enabled session or injects a fault. */
    int preemption_count;
    int preemption_bound; /* the limit for all schedules of the tree, or NO_PREEMPTION_BOUND */
    bool is_sampled;      /* The task chooses actions at random, and adds no branches. */
    guint32 seed[2];
    uint64_t sequence_number; /* the order of insertion into the frontier */
} SearchTask;

SearchTask *search_task_new_root(const Permutation *permutation);
void search_task_free(SearchTask *task);

/* Returns the SchedulerActions from the root up to and including `task->action`. The caller unrefs
 * the array. */
GArray *search_task_build_prefix(const SearchTask *task);

typedef struct {
    GPtrArray *tasks;       /* receives a SearchTask for each new branch */
    bool has_reached_bound; /* A branch was omitted because it exceeds the preemption bound. */
    /* Knuth's estimate of the number of schedules, from the latest trace. */
    double estimated_schedule_count;
} ExpansionResult;

/* Adds `trace`, which `task` produced, to the tree, with a branch for every action that it did not
 * take after its prefix, and updates `result`. */
void exploration_tree_add_trace(const SearchTask *task, const Trace *trace,
                                ExpansionResult *result);
