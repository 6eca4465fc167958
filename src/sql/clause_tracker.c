#include "sql/clause_tracker.h"

static const struct {
    const char *words;
    ClauseKind clause;
} CLAUSE_KEYWORDS[] = {
    {"from join update table using lock truncate copy references loop then else begin declare "
     "exception",
     CLAUSE_TABLES},
    {"on", CLAUSE_JOIN_CONDITION},
    {"select returning perform", CLAUSE_OUTPUT},
    {"into", CLAUSE_VARIABLES},
    {"values", CLAUSE_VALUES},
    {"set", CLAUSE_SET},
    {"where having by limit offset conflict of", CLAUSE_EXPRESSION},
};

static bool is_depth_tracked(const ClauseTracker *tracker) {
    return tracker->depth < MAX_CLAUSE_DEPTH;
}

static void start_clause(ClauseTracker *tracker, ClauseKind clause) {
    tracker->frames[tracker->depth].clause = clause;
    tracker->frames[tracker->depth].depth = tracker->depth;
}

static void push_frame(ClauseTracker *tracker) {
    tracker->depth++;
    if (is_depth_tracked(tracker))
        tracker->frames[tracker->depth] = tracker->frames[tracker->depth - 1];
}

static void handle_keyword(ClauseTracker *tracker, SqlToken token) {
    if (token_is_symbol(tracker->previous_token, '.') ||
        token_is_symbol(tracker->previous_token, ':'))
        return;
    if (token_is_keyword(token, "into") &&
        token_is_keyword(tracker->previous_token, "insert merge")) {
        start_clause(tracker, token_is_keyword(tracker->previous_token, "insert")
                                  ? CLAUSE_INSERT_TARGET
                                  : CLAUSE_TABLES);
        return;
    }
    /* After FROM or JOIN, these keywords are table names. */
    if (token_is_keyword(token, "set by of conflict perform values") &&
        token_is_keyword(tracker->previous_token, "from join"))
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(CLAUSE_KEYWORDS); i++)
        if (token_is_keyword(token, CLAUSE_KEYWORDS[i].words))
            start_clause(tracker, CLAUSE_KEYWORDS[i].clause);
}

void clause_tracker_consume_token(ClauseTracker *tracker, SqlToken token) {
    if (token_is_symbol(token, '(') || token_is_symbol(token, '[')) {
        push_frame(tracker);
    } else if (token_is_symbol(token, ')') || token_is_symbol(token, ']')) {
        tracker->depth = MAX(tracker->depth - 1, 0);
    } else if (token_is_symbol(token, ';')) {
        tracker->depth = 0;
        start_clause(tracker, CLAUSE_TABLES);
    } else if (is_depth_tracked(tracker) && token_is_symbol(token, ',')) {
        if (clause_tracker_get_clause(tracker) == CLAUSE_JOIN_CONDITION &&
            tracker->depth == tracker->frames[tracker->depth].depth)
            start_clause(tracker, CLAUSE_TABLES);
    } else if (is_depth_tracked(tracker) && token.kind == SQL_TOKEN_WORD) {
        handle_keyword(tracker, token);
    }
    tracker->previous_token = token;
}

ClauseKind clause_tracker_get_clause(const ClauseTracker *tracker) {
    return is_depth_tracked(tracker) ? tracker->frames[tracker->depth].clause : CLAUSE_TABLES;
}
