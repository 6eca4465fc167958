#include "search/preemption_bounding.h"

void iterative_bounding_init(IterativeBounding *bounding) {
    *bounding = (IterativeBounding){.completed_bound = -1};
}

void iterative_bounding_clear(IterativeBounding *bounding) {
    g_clear_pointer(&bounding->frontier, frontier_free);
}

void iterative_bounding_advance_bound(IterativeBounding *bounding) {
    if (bounding->frontier && frontier_get_task_count(bounding->frontier))
        return;
    if (bounding->frontier)
        bounding->completed_bound++;
    else
        bounding->frontier = frontier_new();
    SearchTask *root = search_task_new_root(nullptr);
    root->preemption_bound = bounding->completed_bound + 1;
    frontier_push_task(bounding->frontier, root);
}
