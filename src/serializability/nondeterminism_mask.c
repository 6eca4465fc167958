#include "serializability/nondeterminism_mask.h"

struct NondeterminismMask {
    NondeterminismSources sources;
    GHashTable *stable_keys; /* the keys of the tokens that occur in both runs */
    BitSet generated_kinds;  /* the ValueTokenKinds of all other tokens */
    /* The offset of the sequence that generates the column's integers; 0 if no sequence does. */
    uint64_t sequence_offset;
    bool masks_whole_kinds;  /* Some token is generated in one position and stable in another. */
    bool masks_whole_values; /* The values of the two runs differ even in their token structure. */
};

/* An iterator over the tokens of a value. The key of a number includes the preceding stable word,
 * because a small number occurs with many meanings. */
typedef struct {
    const char *remaining_text;
    bool is_application_value;
    GHashTable *stable_keys;
    uint64_t previous_word_hash;
    ValueToken token;
    void *key;
    bool is_stable;
} ValueTokenizer;

static ValueTokenizer copy_tokenizer_for_value(ValueTokenizer initial_tokenizer,
                                               const char *value) {
    initial_tokenizer.remaining_text = value;
    return initial_tokenizer;
}

static ValueTokenizer create_tokenizer(const NondeterminismMask *mask, const char *value) {
    return (ValueTokenizer){.remaining_text = value,
                            .is_application_value = mask->sources.has_application,
                            .stable_keys = mask->stable_keys};
}

static bool read_next_token(ValueTokenizer *tokenizer) {
    if (!tokenizer->remaining_text || !*tokenizer->remaining_text)
        return false;
    tokenizer->token =
        (tokenizer->is_application_value ? value_token_read_lenient
                                         : value_token_read)(tokenizer->remaining_text);
    tokenizer->remaining_text = tokenizer->token.end;
    const uint64_t hash = value_token_hash(&tokenizer->token);
    tokenizer->key = GSIZE_TO_POINTER(hash_add_integer(
        hash, tokenizer->token.kind == VALUE_TOKEN_NUMBER ? tokenizer->previous_word_hash : 0));
    tokenizer->is_stable = tokenizer->token.kind == VALUE_TOKEN_SYMBOL ||
                           g_hash_table_contains(tokenizer->stable_keys, tokenizer->key);
    tokenizer->previous_word_hash =
        tokenizer->token.kind == VALUE_TOKEN_WORD && tokenizer->is_stable
            ? hash
            : tokenizer->previous_word_hash;
    return true;
}

static GHashTable *collect_token_keys(const Rows *rows, int column,
                                      ValueTokenizer initial_tokenizer) {
    GHashTable *keys = g_hash_table_new(nullptr, nullptr);
    for (int row = 0; row < rows->row_count; row++)
        for (ValueTokenizer tokenizer =
                 copy_tokenizer_for_value(initial_tokenizer, rows_get_cell(rows, row, column));
             read_next_token(&tokenizer);)
            g_hash_table_add(keys, tokenizer.key);
    return keys;
}

static gboolean is_key_absent(void *key, [[maybe_unused]] void *unused, void *other_keys) {
    return !g_hash_table_contains(other_keys, key);
}

static GHashTable *collect_common_keys(const Rows *serial, const Rows *variant, int column,
                                       NondeterminismSources sources, GHashTable *stable_keys) {
    const ValueTokenizer initial_tokenizer = {.is_application_value = sources.has_application,
                                              .stable_keys = stable_keys};
    GHashTable *serial_keys = collect_token_keys(serial, column, initial_tokenizer);
    g_autoptr(GHashTable) variant_keys = collect_token_keys(variant, column, initial_tokenizer);
    g_hash_table_foreach_remove(serial_keys, is_key_absent, variant_keys);
    return serial_keys;
}

/* Adds the kinds of the generated tokens in `column` to `mask`. Returns the smallest absolute value
 * of a generated integer, or INT64_MAX if there is none. */
static int64_t scan_generated_tokens(NondeterminismMask *mask, const Rows *rows, int column) {
    int64_t min_integer = INT64_MAX;
    for (int row = 0; row < rows->row_count; row++)
        for (ValueTokenizer tokenizer = create_tokenizer(mask, rows_get_cell(rows, row, column));
             read_next_token(&tokenizer);) {
            mask->generated_kinds |= tokenizer.is_stable ? 0 : BIT(tokenizer.token.kind);
            if (!tokenizer.is_stable && tokenizer.token.kind == VALUE_TOKEN_NUMBER &&
                tokenizer.token.is_integer)
                min_integer = MIN(min_integer, g_ascii_strtoll(tokenizer.token.start +
                                                                   (*tokenizer.token.start == '-'),
                                                               nullptr, 10));
        }
    return min_integer;
}

static uint64_t compute_column_digest(const NondeterminismMask *mask, const Rows *rows,
                                      int column) {
    g_autoptr(GArray) unused = g_array_new(FALSE, FALSE, sizeof(GeneratedToken));
    uint64_t sum = 0;
    for (int row = 0; row < rows->row_count; row++)
        sum += mask ? nondeterminism_mask_hash_value(mask, rows_get_cell(rows, row, column),
                                                     g_array_set_size(unused, 0))
                    : hash_add_string(0, rows_get_cell(rows, row, column));
    return sum;
}

static bool has_equal_column_digests(const NondeterminismMask *mask, const Rows *serial,
                                     const Rows *variant, int column) {
    return compute_column_digest(mask, serial, column) ==
           compute_column_digest(mask, variant, column);
}

NondeterminismMask *nondeterminism_mask_infer(const Rows *serial, const Rows *variant, int column,
                                              NondeterminismSources sources) {
    if (has_equal_column_digests(nullptr, serial, variant, column))
        return nullptr;
    g_autoptr(GHashTable) empty_keys = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GHashTable) common_word_keys =
        collect_common_keys(serial, variant, column, sources, empty_keys);
    NondeterminismMask *mask = g_new(NondeterminismMask, 1);
    *mask = (NondeterminismMask){
        .sources = sources,
        .stable_keys = collect_common_keys(serial, variant, column, sources, common_word_keys)};
    const int64_t min_integer = scan_generated_tokens(mask, serial, column);
    const int64_t offset = scan_generated_tokens(mask, variant, column) - min_integer;
    /* The variant offsets each sequence by a distinct amount, which identifies the sequence. */
    const uint32_t type = serial->columns[column].type_oid;
    mask->sequence_offset = sources.has_generated_ids && type != TYPE_XID && type != TYPE_XID8 &&
                                    offset % SEQUENCE_OFFSET_PRIME == 0
                                ? (uint64_t)offset
                                : 0;
    mask->masks_whole_kinds = !has_equal_column_digests(mask, serial, variant, column);
    mask->masks_whole_values =
        mask->masks_whole_kinds && !has_equal_column_digests(mask, serial, variant, column);
    return mask;
}

void nondeterminism_mask_free(NondeterminismMask *mask) {
    if (mask)
        g_hash_table_unref(mask->stable_keys);
    g_free(mask);
}

static ComparisonMode get_comparison_mode(const NondeterminismMask *mask, const ValueToken *token) {
    const bool may_be_id =
        token->kind == VALUE_TOKEN_NUMBER && token->is_integer && mask->sources.has_generated_ids;
    if (token->kind == VALUE_TOKEN_UUID || (may_be_id && mask->sequence_offset))
        return COMPARISON_MODE_RENAMED;
    const bool is_quantity =
        (token->kind == VALUE_TOKEN_NUMBER && !mask->sources.has_application) ||
        token->kind == VALUE_TOKEN_TIME;
    return is_quantity && !may_be_id && mask->sources.has_real_clock ? COMPARISON_MODE_TOLERANCE
                                                                     : COMPARISON_MODE_MASKED;
}

uint64_t nondeterminism_mask_hash_value(const NondeterminismMask *mask, const char *value,
                                        GArray *generated_tokens) {
    if (value && mask->masks_whole_values) {
        const GeneratedToken whole_value = {.comparison_mode = COMPARISON_MODE_MASKED};
        g_array_append_val(generated_tokens, whole_value);
        return 1;
    }
    /* A short random word can consist of digits only. */
    const BitSet kinds =
        mask->generated_kinds |
        (bitset_contains(mask->generated_kinds, VALUE_TOKEN_WORD) ? BIT(VALUE_TOKEN_NUMBER) : 0);
    uint64_t hash = value != nullptr;
    for (ValueTokenizer tokenizer = create_tokenizer(mask, value); read_next_token(&tokenizer);) {
        const bool is_generated = ((!tokenizer.is_stable || mask->masks_whole_kinds) &&
                                   bitset_contains(kinds, (int)tokenizer.token.kind)) ||
                                  (!tokenizer.is_stable && mask->sources.has_application);
        hash = hash_add_integer(hash, is_generated ? 0 : value_token_hash(&tokenizer.token));
        if (!is_generated)
            continue;
        const GeneratedToken generated_token = {
            tokenizer.token,
            bitset_contains(mask->generated_kinds, VALUE_TOKEN_WORD) &&
                    tokenizer.token.kind == VALUE_TOKEN_NUMBER
                ? COMPARISON_MODE_MASKED
                : get_comparison_mode(mask, &tokenizer.token),
            hash_add_integer(value_token_hash(&tokenizer.token),
                             tokenizer.token.kind == VALUE_TOKEN_UUID ? 0 : mask->sequence_offset)};
        g_array_append_val(generated_tokens, generated_token);
    }
    return hash;
}
