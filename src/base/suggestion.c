#include "base/suggestion.h"

constexpr int MAX_COMPARED_WORD_LENGTH = 64;

/* Returns the case-insensitive edit distance, in which a transposition of adjacent characters is
 * one edit. Returns SIZE_MAX if a string is longer than MAX_COMPARED_WORD_LENGTH. */
static size_t compute_edit_distance(const char *left, const char *right) {
    const size_t left_length = strlen(left), right_length = strlen(right);
    if (left_length > MAX_COMPARED_WORD_LENGTH || right_length > MAX_COMPARED_WORD_LENGTH)
        return SIZE_MAX;
    size_t cost[MAX_COMPARED_WORD_LENGTH + 1][MAX_COMPARED_WORD_LENGTH + 1];
    for (size_t i = 0; i <= left_length; i++)
        for (size_t j = 0; j <= right_length; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            const bool is_different = g_ascii_tolower(left[i - 1]) != g_ascii_tolower(right[j - 1]);
            const size_t insertion_or_deletion_cost = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            cost[i][j] = MIN(insertion_or_deletion_cost, cost[i - 1][j - 1] + is_different);
            if (i > 1 && j > 1 && left[i - 1] == right[j - 2] && left[i - 2] == right[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    return cost[left_length][right_length];
}

char *format_suggestion(const char *word, const GPtrArray *names, const char *words) {
    g_auto(GStrv) split_words = g_strsplit(words, " ", -1);
    g_autoptr(GPtrArray) candidates = g_ptr_array_new();
    for (guint i = 0; names && i < names->len; i++)
        g_ptr_array_add(candidates, names->pdata[i]);
    for (char **split_word = split_words; *split_word; split_word++)
        g_ptr_array_add(candidates, *split_word);

    const char *nearest = nullptr;
    size_t min_distance = strlen(word) / 3 + 2;
    EACH (const char, candidate, candidates) {
        const size_t distance = compute_edit_distance(word, candidate);
        if (distance < min_distance && distance < strlen(word) + 1 &&
            strcmp(word, candidate) != 0) {
            min_distance = distance;
            nearest = candidate;
        }
    }
    return nearest ? g_strdup_printf("; did you mean \"%s\"?", nearest) : g_strdup("");
}
