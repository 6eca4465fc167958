#include "serializability/serial_comparison.h"

#include "serializability/generated_identifiers.h"
#include "serializability/result_difference.h"

#include <math.h>

constexpr int MAX_RENAMING_ROUND_COUNT = 2;

/* If a number differs between the serial run and its variant by more than this fraction, it is
 * treated as noise and matches any value. */
constexpr double RELATIVE_NOISE_THRESHOLD = 0.01;

/* A generated token. `position_hash` identifies its row and its index in that row. */
typedef struct {
    uint64_t position_hash;
    ValueToken token;
} TokenOccurrence;

typedef struct {
    const ComparedResultSet *result_set;
    /* One mask for each column of the serial run's rows. The array and its entries may be
     * nullptr. */
    NondeterminismMask **column_masks;
    uint64_t digests[COMPARED_RUN_COUNT];
    bool is_different;
} ResultSetComparison;

/* The inputs and outputs of one hashing pass over the rows of one run. */
typedef struct {
    ComparedRunKind run;
    GHashTable
        *labels; /* maps each identifier to its label from the previous pass; may be nullptr */
    /* Receives for each identifier a label that hashes all of its positions; may be nullptr. */
    GHashTable *refined_labels;
    /* Receives the TokenOccurrences that are compared with a tolerance; may be nullptr. */
    GArray *clock_tokens;
    GArray *masked_tokens; /* Receives the TokenOccurrences that are masked; may be nullptr. */
    /* The position hashes at which a masked token is compared up to renaming; may be nullptr. */
    GHashTable *identifier_positions;
} DigestPass;

static int get_row_count(const Rows *rows) {
    return rows ? rows->row_count : 0;
}

static void result_set_comparison_clear(void *data) {
    ResultSetComparison *comparison = data;
    for (int column = 0; comparison->column_masks &&
                         column < comparison->result_set->rows[COMPARED_RUN_SERIAL]->column_count;
         column++)
        nondeterminism_mask_free(comparison->column_masks[column]);
    g_free(comparison->column_masks);
}

static ResultSetComparison build_result_set_comparison(const ComparedResultSet *result_set,
                                                       NondeterminismSources sources) {
    const Rows *serial = result_set->rows[COMPARED_RUN_SERIAL],
               *variant = result_set->rows[COMPARED_RUN_VARIANT];
    ResultSetComparison comparison = {.result_set = result_set};
    if (!serial || !variant || serial->column_count != variant->column_count ||
        serial->row_count != variant->row_count || rows_hash(serial) == rows_hash(variant))
        return comparison;
    comparison.column_masks = g_new(NondeterminismMask *, (size_t)serial->column_count);
    for (int column = 0; column < serial->column_count; column++)
        comparison.column_masks[column] =
            nondeterminism_mask_infer(serial, variant, column, sources);
    return comparison;
}

static uint64_t get_id_label(GHashTable *labels, uint64_t id) {
    return labels ? GPOINTER_TO_SIZE(g_hash_table_lookup(labels, GSIZE_TO_POINTER(id))) : 0;
}

static void record_masked_token(const DigestPass *pass, GeneratedToken *generated_token,
                                uint64_t position_hash) {
    const TokenOccurrence occurrence = {position_hash, generated_token->token};
    if (pass->masked_tokens)
        g_array_append_val(pass->masked_tokens, occurrence);
    if (pass->identifier_positions &&
        g_hash_table_contains(pass->identifier_positions, GSIZE_TO_POINTER(position_hash)))
        *generated_token = (GeneratedToken){generated_token->token, COMPARISON_MODE_RENAMED,
                                            value_token_hash(&generated_token->token)};
}

static uint64_t compute_row_digest(const ResultSetComparison *comparison, uint64_t hash,
                                   const DigestPass *pass, int row, GArray *generated_tokens) {
    const Rows *rows = comparison->result_set->rows[pass->run];
    const bool has_masks =
        comparison->column_masks &&
        rows->column_count == comparison->result_set->rows[COMPARED_RUN_SERIAL]->column_count;
    g_array_set_size(generated_tokens, 0);
    for (int column = 0; column < rows->column_count; column++) {
        const char *value = rows_get_cell(rows, row, column);
        const NondeterminismMask *mask = has_masks ? comparison->column_masks[column] : nullptr;
        hash = mask ? hash_add_integer(
                          hash, nondeterminism_mask_hash_value(mask, value, generated_tokens))
                    : hash_add_string(hash, value);
    }
    EACH_ITEM (GeneratedToken, generated_token, generated_tokens)
        if (generated_token->comparison_mode == COMPARISON_MODE_MASKED &&
            generated_token->token.start)
            record_masked_token(pass, generated_token,
                                hash_add_integer(hash, generated_token_index));
    EACH_ITEM (const GeneratedToken, generated_token, generated_tokens)
        hash = hash_add_integer(hash, generated_token->comparison_mode == COMPARISON_MODE_RENAMED
                                          ? get_id_label(pass->labels, generated_token->id)
                                          : 0);
    EACH_ITEM (const GeneratedToken, generated_token, generated_tokens) {
        const TokenOccurrence occurrence = {hash_add_integer(hash, generated_token_index),
                                            generated_token->token};
        if (generated_token->comparison_mode == COMPARISON_MODE_RENAMED && pass->refined_labels)
            g_hash_table_insert(
                pass->refined_labels, GSIZE_TO_POINTER(generated_token->id),
                GSIZE_TO_POINTER(get_id_label(pass->refined_labels, generated_token->id) +
                                 occurrence.position_hash));
        if (generated_token->comparison_mode == COMPARISON_MODE_TOLERANCE && pass->clock_tokens)
            g_array_append_val(pass->clock_tokens, occurrence);
    }
    return hash;
}

static uint64_t compute_result_set_digest(const ResultSetComparison *comparison,
                                          guint result_set_index, const DigestPass *pass) {
    g_autoptr(GArray) generated_tokens = g_array_new(FALSE, FALSE, sizeof(GeneratedToken));
    uint64_t sum = comparison->result_set->status_digests[pass->run];
    for (int row = 0; row < get_row_count(comparison->result_set->rows[pass->run]); row++)
        sum += compute_row_digest(comparison, result_set_index, pass, row, generated_tokens);
    return sum;
}

/* Returns the position hashes of the masked tokens that are identifiers and do not collide, or
 * nullptr if a run has no masked token. Only the serial run determines which tokens are
 * identifiers, because a token can be short by chance in another run. */
static GHashTable *find_identifier_positions(const GArray *comparisons, const ComparedRuns *runs) {
    g_autoptr(GHashTable) positions = g_hash_table_new(nullptr, nullptr),
                          colliding_positions = g_hash_table_new(nullptr, nullptr);
    const ComparedRunKind run_kinds[] = {COMPARED_RUN_SERIAL, COMPARED_RUN_OBSERVED};
    for (size_t i = 0; i < G_N_ELEMENTS(run_kinds); i++) {
        g_autoptr(GArray) masked_tokens = g_array_new(FALSE, FALSE, sizeof(TokenOccurrence));
        EACH_ITEM (const ResultSetComparison, comparison, comparisons)
            if (comparison->column_masks)
                compute_result_set_digest(
                    comparison, comparison_index,
                    &(DigestPass){.run = run_kinds[i], .masked_tokens = masked_tokens});
        if (!masked_tokens->len)
            return nullptr;
        g_autoptr(GHashTable) colliding_identifiers =
            find_colliding_identifiers(runs->traces[run_kinds[i]]);
        EACH_ITEM (const TokenOccurrence, occurrence, masked_tokens) {
            if (g_hash_table_contains(colliding_identifiers,
                                      GSIZE_TO_POINTER(value_token_hash(&occurrence->token))))
                g_hash_table_add(colliding_positions, GSIZE_TO_POINTER(occurrence->position_hash));
            else if (run_kinds[i] == COMPARED_RUN_SERIAL &&
                     value_token_is_identifier(&occurrence->token))
                g_hash_table_add(positions, GSIZE_TO_POINTER(occurrence->position_hash));
        }
    }
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, colliding_positions);
    for (void *position_hash; g_hash_table_iter_next(&iterator, &position_hash, nullptr);)
        g_hash_table_remove(positions, position_hash);
    return g_steal_pointer(&positions);
}

static GHashTable *compute_run_digests(GArray *comparisons, ComparedRunKind run, GHashTable *labels,
                                       GHashTable *identifier_positions) {
    const DigestPass pass = {.run = run,
                             .labels = labels,
                             .identifier_positions = identifier_positions,
                             .refined_labels = g_hash_table_new(nullptr, nullptr)};
    EACH_ITEM (ResultSetComparison, comparison, comparisons)
        comparison->digests[run] = compute_result_set_digest(comparison, comparison_index, &pass);
    return pass.refined_labels;
}

/* Sets `is_different` in each of `comparisons`, refining the identifier labels in rounds. Stops
 * after the first round with a difference, because later rounds would propagate that difference to
 * result sets that match. */
static void compare_modulo_id_renaming(GArray *comparisons, GHashTable *identifier_positions) {
    g_autoptr(GHashTable) observed_labels = nullptr;
    g_autoptr(GHashTable) serial_labels = nullptr;
    bool has_difference = false;
    for (int round = 0; round <= MAX_RENAMING_ROUND_COUNT && !has_difference &&
                        (!observed_labels || g_hash_table_size(observed_labels));
         round++) {
        g_autoptr(GHashTable) previous_observed_labels = observed_labels;
        g_autoptr(GHashTable) previous_serial_labels = serial_labels;
        observed_labels = compute_run_digests(comparisons, COMPARED_RUN_OBSERVED,
                                              previous_observed_labels, identifier_positions);
        serial_labels = compute_run_digests(comparisons, COMPARED_RUN_SERIAL,
                                            previous_serial_labels, identifier_positions);
        EACH_ITEM (ResultSetComparison, comparison, comparisons)
            has_difference |= comparison->is_different =
                comparison->digests[COMPARED_RUN_OBSERVED] !=
                comparison->digests[COMPARED_RUN_SERIAL];
    }
}

static int compare_token_occurrences(const void *left, const void *right) {
    const TokenOccurrence *a = left, *b = right;
    if (a->position_hash != b->position_hash)
        return a->position_hash > b->position_hash ? 1 : -1;
    return (a->token.numeric_value > b->token.numeric_value) -
           (a->token.numeric_value < b->token.numeric_value);
}

static GArray *collect_clock_tokens(const ResultSetComparison *comparison, ComparedRunKind run) {
    const DigestPass pass = {.run = run,
                             .clock_tokens = g_array_new(FALSE, FALSE, sizeof(TokenOccurrence))};
    compute_result_set_digest(comparison, 0, &pass);
    g_array_sort(pass.clock_tokens, compare_token_occurrences);
    return pass.clock_tokens;
}

/* Returns true if the delay between the runs explains the difference between `observed` and
 * `serial`. A time may differ by `elapsed_seconds`. For a number, only `variant` indicates the rate
 * of change. */
static bool is_within_clock_tolerance(const ValueToken *observed, const ValueToken *serial,
                                      const ValueToken *variant, double elapsed_seconds) {
    const double variant_delta = fabs(variant->numeric_value - serial->numeric_value);
    if (serial->kind == VALUE_TOKEN_NUMBER &&
        variant_delta > RELATIVE_NOISE_THRESHOLD * fabs(serial->numeric_value))
        return true;
    const double tolerance = (serial->kind == VALUE_TOKEN_TIME ? elapsed_seconds : 0) +
                             (serial->is_integer && observed->is_integer);
    return fabs(observed->numeric_value - serial->numeric_value) <= 2 * variant_delta + tolerance;
}

static bool has_clock_mismatch(const ResultSetComparison *comparison, double elapsed_seconds) {
    g_autoptr(GArray) observed = collect_clock_tokens(comparison, COMPARED_RUN_OBSERVED);
    g_autoptr(GArray) serial = collect_clock_tokens(comparison, COMPARED_RUN_SERIAL);
    g_autoptr(GArray) variant = collect_clock_tokens(comparison, COMPARED_RUN_VARIANT);
    for (guint i = 0;
         observed->len == serial->len && variant->len == serial->len && i < serial->len; i++)
        if (!is_within_clock_tolerance(&g_array_index(observed, TokenOccurrence, i).token,
                                       &g_array_index(serial, TokenOccurrence, i).token,
                                       &g_array_index(variant, TokenOccurrence, i).token,
                                       elapsed_seconds))
            return true;
    return false;
}

static void record_comparison_details(SerialComparison *details,
                                      const ResultSetComparison *comparison, bool is_new_subject) {
    if (comparison->is_different && is_new_subject)
        g_ptr_array_add(details->differences, result_difference_new(comparison->result_set));
    const Rows *rows = comparison->result_set->rows[COMPARED_RUN_SERIAL];
    for (int column = 0; comparison->column_masks && column < rows->column_count; column++)
        if (comparison->column_masks[column])
            g_ptr_array_add(details->masked_columns,
                            result_difference_format_column(comparison->result_set, column));
}

static bool has_same_subject(const ComparedResultSet *left, const ComparedResultSet *right) {
    return left && left->kind == right->kind && left->name == right->name &&
           left->executions[COMPARED_RUN_OBSERVED] == right->executions[COMPARED_RUN_OBSERVED];
}

MismatchSummary comparison_find_mismatches(const ComparedRuns *runs, NondeterminismSources sources,
                                           SerialComparison *details) {
    g_autoptr(GArray) result_sets = result_sets_collect(runs);
    g_autoptr(GArray) comparisons = g_array_new(FALSE, FALSE, sizeof(ResultSetComparison));
    g_array_set_clear_func(comparisons, result_set_comparison_clear);
    EACH_ITEM (const ComparedResultSet, result_set, result_sets) {
        const ResultSetComparison comparison = build_result_set_comparison(result_set, sources);
        g_array_append_val(comparisons, comparison);
    }
    g_autoptr(GHashTable) identifier_positions =
        sources.has_application ? find_identifier_positions(comparisons, runs) : nullptr;
    compare_modulo_id_renaming(comparisons, identifier_positions);

    const Trace *observed = runs->traces[COMPARED_RUN_OBSERVED],
                *serial = runs->traces[COMPARED_RUN_SERIAL];
    const double elapsed_seconds = (double)MAX(serial->ended_us - observed->started_us,
                                               observed->ended_us - serial->started_us) /
                                   G_USEC_PER_SEC;
    MismatchSummary mismatch = {0};
    const ComparedResultSet *last_mismatch = nullptr;
    EACH_ITEM (ResultSetComparison, comparison, comparisons) {
        const ComparedResultSet *result_set = comparison->result_set;
        comparison->is_different |= comparison->column_masks && sources.has_real_clock &&
                                    has_clock_mismatch(comparison, elapsed_seconds);
        const bool is_new_subject = !has_same_subject(last_mismatch, result_set);
        if (details)
            record_comparison_details(details, comparison, is_new_subject);
        if (!comparison->is_different || !is_new_subject)
            continue;
        last_mismatch = result_set;
        mismatch.mismatch_count++;
        mismatch.definite_count += result_set->status_digests[COMPARED_RUN_OBSERVED] !=
                                       result_set->status_digests[COMPARED_RUN_SERIAL] ||
                                   get_row_count(result_set->rows[COMPARED_RUN_OBSERVED]) !=
                                       get_row_count(result_set->rows[COMPARED_RUN_SERIAL]);
        mismatch.has_table_mismatch |= result_set->kind == RESULT_SET_TABLE;
        mismatch.has_answer_mismatch |= result_set->kind == RESULT_SET_ANSWER;
        mismatch.sessions |= result_set->kind == RESULT_SET_TABLE ? 0 : BIT(result_set->session);
    }
    return mismatch;
}
