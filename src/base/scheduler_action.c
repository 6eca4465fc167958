#include "base/scheduler_action.h"

const char *fault_get_name(FaultKind fault) {
    static const char *const NAMES[] = {[FAULT_NONE] = "",
                                        [FAULT_BEFORE] = "before",
                                        [FAULT_AFTER] = "after",
                                        [FAULT_LATE] = "late",
                                        [FAULT_FAILOVER] = "failover"};
    return NAMES[fault];
}

const char *action_get_replication_name(SchedulerActionKind kind) {
    switch (kind) {
    case ACTION_PAUSE_REPLICATION: return "pause replication";
    case ACTION_PAUSE_REPLAY: return "pause replay";
    case ACTION_RESUME_REPLICATION: return "resume replication";
    case ACTION_RESUME_REPLAY: return "resume replay";
    case ACTION_FAILOVER: return "failover";
    default: return nullptr;
    }
}

bool action_equal(const SchedulerAction *left, const SchedulerAction *right) {
    return left->kind == right->kind && left->fault == right->fault &&
           left->session == right->session && left->step == right->step &&
           left->attempt == right->attempt && left->value == right->value;
}
