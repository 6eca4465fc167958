/* Converts a Trace into a sequence of text entries, independent of the output format. A Timeline
 * points into its Trace, which must outlive the Timeline. */
#pragma once

#include "report/explanation/styled_lines.h"

typedef struct {
    int number;        /* The 1-based position in the timeline. */
    int session_index; /* -1 for an event that belongs to no session. */
    char *label;       /* The escaped step name. */
    char *sql;         /* Escaped single-line SQL; nullptr if the entry starts no statement. */
    GPtrArray *result_lines; /* The StyledLines that describe the result. */
    BitSet waiting_sessions; /* The other sessions that are blocked during the entry. */
    bool is_wait_start;
    bool is_paused;
    bool is_send; /* True if the entry sends its SQL to the server. */
    /* For each session, the sessions that block it after the entry. */
    BitSet blockers_by_session[MAX_SESSION_COUNT];
    const GPtrArray *locks; /* The LockRecords after the entry; may be nullptr. */
    /* The number of the entry after which `locks` and `blockers_by_session` were sampled. */
    int lock_snapshot_entry_number;
    const StepExecution *execution;
} TimelineEntry;

typedef struct {
    const Trace *trace;
    GPtrArray *entries;
    BitSet sessions;         /* The sessions that have at least one entry. */
    int omitted_entry_count; /* The number of entries dropped from the start of a long schedule. */
} Timeline;

Timeline *timeline_new(const Trace *trace);
void timeline_free(Timeline *timeline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Timeline, timeline_free)

/* Returns the lock in `locks` that `session` waits for, or nullptr. `locks` may be nullptr. */
const LockRecord *lock_list_find_ungranted(const GPtrArray *locks, int session);
