#include "search/frontier.h"

constexpr int MAX_PRIORITY_QUEUE_LENGTH = 10000;

struct Frontier {
    GSequence *priority_queue;
    GPtrArray *overflow_stack;
    uint64_t next_sequence_number;
};

Frontier *frontier_new(void) {
    Frontier *frontier = g_new(Frontier, 1);
    *frontier = (Frontier){g_sequence_new(nullptr), g_ptr_array_new(), 0};
    return frontier;
}

void frontier_free(Frontier *frontier) {
    for (SearchTask *task; (task = frontier_pop_task(frontier));)
        search_task_free(task);
    g_sequence_free(frontier->priority_queue);
    g_ptr_array_unref(frontier->overflow_stack);
    g_free(frontier);
}

static int compare_task_priority(const void *left, const void *right,
                                 [[maybe_unused]] void *unused) {
    const SearchTask *a = left, *b = right;
    if (a->pause_count != b->pause_count)
        return a->pause_count - b->pause_count;
    if (a->preemption_count != b->preemption_count)
        return a->preemption_count - b->preemption_count;
    return a->sequence_number < b->sequence_number ? -1 : 1;
}

void frontier_push_task(Frontier *frontier, SearchTask *task) {
    task->sequence_number = frontier->next_sequence_number++;
    if (g_sequence_get_length(frontier->priority_queue) < MAX_PRIORITY_QUEUE_LENGTH)
        g_sequence_insert_sorted(frontier->priority_queue, task, compare_task_priority, nullptr);
    else
        g_ptr_array_add(frontier->overflow_stack, task);
}

SearchTask *frontier_pop_task(Frontier *frontier) {
    if (frontier->overflow_stack->len)
        return g_ptr_array_steal_index(frontier->overflow_stack, frontier->overflow_stack->len - 1);
    if (g_sequence_is_empty(frontier->priority_queue))
        return nullptr;
    GSequenceIter *first = g_sequence_get_begin_iter(frontier->priority_queue);
    SearchTask *task = g_sequence_get(first);
    g_sequence_remove(first);
    return task;
}

bool frontier_has_equal_priority_task(const Frontier *frontier, const SearchTask *task) {
    if (frontier->overflow_stack->len || g_sequence_is_empty(frontier->priority_queue))
        return frontier->overflow_stack->len;
    const SearchTask *next = g_sequence_get(g_sequence_get_begin_iter(frontier->priority_queue));
    return next->pause_count == task->pause_count &&
           next->preemption_count == task->preemption_count;
}

guint frontier_get_task_count(const Frontier *frontier) {
    return (guint)g_sequence_get_length(frontier->priority_queue) + frontier->overflow_stack->len;
}

static void update_min_preemptions(void *task, void *min_preemption_count) {
    *(int *)min_preemption_count =
        MIN(*(int *)min_preemption_count, ((const SearchTask *)task)->preemption_count);
}

int frontier_get_min_preemptions(const Frontier *frontier) {
    int min_preemption_count = NO_PREEMPTION_BOUND;
    g_sequence_foreach(frontier->priority_queue, update_min_preemptions, &min_preemption_count);
    g_ptr_array_foreach(frontier->overflow_stack, update_min_preemptions, &min_preemption_count);
    return min_preemption_count;
}

void frontier_retain_shard(Frontier *frontier, guint shard_index, guint shard_count) {
    g_autoptr(GPtrArray) tasks = g_ptr_array_new();
    for (SearchTask *task; (task = frontier_pop_task(frontier));)
        g_ptr_array_add(tasks, task);
    EACH (SearchTask, task, tasks)
        if (task_index % shard_count == shard_index)
            frontier_push_task(frontier, task);
        else
            search_task_free(task);
}
