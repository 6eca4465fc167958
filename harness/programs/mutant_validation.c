/* Omits the kinds of validation context that the variable OMITTED_CONTEXTS lists. */
#include "dpor/reduced_search.h"
#include "dpor/validation.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names for the original and its
 * replacement */
ReducedSearch *__real_reduced_search_new(const ReductionConfig *config);

ReducedSearch *__wrap_reduced_search_new(const ReductionConfig *config) {
    static const char *const KIND_NAMES[] = {[CONTEXT_DATA] = "data",
                                             [CONTEXT_LOCKS] = "locks",
                                             [CONTEXT_SNAPSHOT] = "snapshot",
                                             [CONTEXT_ORDER] = "order",
                                             [CONTEXT_SESSION] = "session"};
    ReductionConfig mutant = *config;
    for (size_t kind = 0; kind < G_N_ELEMENTS(KIND_NAMES); kind++)
        if (word_list_contains(KIND_NAMES[kind], g_getenv("OMITTED_CONTEXTS")))
            mutant.omitted_context_kinds |= BIT(kind);
    return __real_reduced_search_new(&mutant);
}
/* NOLINTEND(bugprone-reserved-identifier) */
