#include "dpor/value_naming.h"

#include "base/generated_token.h"
#include "serializability/value_token.h"

#include <math.h>

struct ValueNamer {
    const Trace *trace;
    const ReductionConfig *config;
    GHashTable *names;          /* digest of a value, alone or with a session, to its name */
    GHashTable *name_counts;    /* digest of a session and a generator to the count of its names */
    GHashTable *received_times; /* digests of a session and a time that the session has read */
};

/* One occurrence of a value. */
typedef struct {
    ValueNamer *namer;
    const ValueSource *source;
    bool is_new_version;
    const char *column;
    size_t column_length;
} ValueOccurrence;

ValueNamer *value_namer_new(const Trace *trace, const ReductionConfig *config) {
    ValueNamer *namer = g_new(ValueNamer, 1);
    *namer = (ValueNamer){trace, config, g_hash_table_new(nullptr, nullptr),
                          g_hash_table_new(nullptr, nullptr), g_hash_table_new(nullptr, nullptr)};
    return namer;
}

void value_namer_free(ValueNamer *namer) {
    g_hash_table_unref(namer->names);
    g_hash_table_unref(namer->name_counts);
    g_hash_table_unref(namer->received_times);
    g_free(namer);
}

static uint64_t get_session_key(const ValueOccurrence *occurrence, uint64_t key) {
    return hash_add_integer(key, (uint64_t)occurrence->source->session + 1);
}

static uint64_t lookup_name(const ValueNamer *namer, uint64_t key) {
    return GPOINTER_TO_SIZE(g_hash_table_lookup(namer->names, GSIZE_TO_POINTER(key)));
}

static uint64_t store_name(const ValueOccurrence *occurrence, uint64_t key, uint64_t name) {
    GHashTable *names = occurrence->namer->names;
    g_hash_table_insert(names, GSIZE_TO_POINTER(key), GSIZE_TO_POINTER(name));
    g_hash_table_insert(names, GSIZE_TO_POINTER(get_session_key(occurrence, key)),
                        GSIZE_TO_POINTER(name));
    return name;
}

/* Names the value with digest `key` as the session's next value from `generator`. */
static uint64_t assign_next_name(const ValueOccurrence *occurrence, uint64_t generator,
                                 uint64_t key) {
    GHashTable *counts = occurrence->namer->name_counts;
    const uint64_t series = get_session_key(occurrence, generator);
    const uint64_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, GSIZE_TO_POINTER(series)));
    g_hash_table_insert(counts, GSIZE_TO_POINTER(series), GSIZE_TO_POINTER(count + 1));
    return store_name(occurrence, key, hash_add_integer(series, count));
}

static uint64_t record_generator(const ValueOccurrence *occurrence, uint64_t generator,
                                 uint64_t name) {
    if (name && occurrence->source->generators)
        g_array_append_val(occurrence->source->generators, generator);
    return name;
}

static bool is_in_column(const ValueOccurrence *occurrence, const GeneratedColumn *column) {
    if (strlen(column->name) != occurrence->column_length ||
        strncmp(column->name, occurrence->column, occurrence->column_length) != 0)
        return false;
    for (guint i = 0; i < occurrence->source->table_count; i++)
        if (occurrence->source->tables[i] == column->table)
            return true;
    return false;
}

/* Returns the name of a sequence value or a transaction id, or 0 if `value` is neither. */
static uint64_t name_integer(const ValueOccurrence *occurrence, int64_t value) {
    uint64_t foreign_name = 0;
    EACH_ITEM (const GeneratedColumn, column, occurrence->namer->trace->generated_columns) {
        if (value < column->min_value || value > column->max_value ||
            !is_in_column(occurrence, column))
            continue;
        const uint64_t key = hash_add_integer(column->generator, (uint64_t)value);
        const uint64_t name = lookup_name(occurrence->namer, key);
        if (!name && occurrence->is_new_version)
            return record_generator(occurrence, column->generator,
                                    assign_next_name(occurrence, column->generator, key));
        /* Joined tables can share a column name. A session mostly reads its own ids. */
        if (lookup_name(occurrence->namer, get_session_key(occurrence, key)))
            return record_generator(occurrence, column->generator, name);
        if (!foreign_name)
            foreign_name = record_generator(occurrence, column->generator, name);
    }
    return foreign_name;
}

void value_namer_add_clock_tick(ValueNamer *namer, const ValueSource *source) {
    const int tick = source->execution->clock_tick;
    if (tick)
        assign_next_name(&(ValueOccurrence){.namer = namer, .source = source}, CLOCK_OBJECT,
                         hash_add_integer(CLOCK_OBJECT, (uint64_t)clock_tick_get_offset_us(tick)));
}

/* pgweave's clock gives each transaction its own microsecond within one second. Returns 0 if
 * `seconds` did not come from that clock. */
static uint64_t name_deterministic_time(const ValueOccurrence *occurrence, double seconds) {
    const double whole_seconds = floor(seconds);
    const uint64_t microseconds = (uint64_t)llround((seconds - whole_seconds) * G_USEC_PER_SEC);
    const uint64_t name =
        lookup_name(occurrence->namer, hash_add_integer(CLOCK_OBJECT, microseconds));
    return record_generator(occurrence, CLOCK_OBJECT,
                            name ? hash_add_integer(name, (uint64_t)(int64_t)whole_seconds) : 0);
}

static bool can_generate(const ValueOccurrence *occurrence, SqlProperty property) {
    const StepExecution *execution = occurrence->source->execution;
    return execution->statement_number || footprint_has_property(execution->footprint, property);
}

/* Two readings of a real clock may or may not be equal, so a time is named only by its writer. */
static uint64_t name_real_time(const ValueOccurrence *occurrence, double seconds) {
    ValueNamer *namer = occurrence->namer;
    const uint64_t key =
        hash_add_integer(CLOCK_OBJECT, (uint64_t)llround(seconds * G_USEC_PER_SEC));
    void *session_key = GSIZE_TO_POINTER(get_session_key(occurrence, key));
    uint64_t name = lookup_name(namer, GPOINTER_TO_SIZE(session_key));
    if (!occurrence->is_new_version)
        g_hash_table_add(namer->received_times, session_key);
    else if (can_generate(occurrence, SQL_PROPERTY_CLOCK) &&
             !g_hash_table_contains(namer->received_times, session_key))
        name = store_name(occurrence, key, get_session_key(occurrence, CLOCK_OBJECT));
    name = name ? name : lookup_name(namer, key);
    /* An unnamed timestamp with fractional seconds is from a clock read during setup. */
    return record_generator(occurrence, CLOCK_OBJECT, name || seconds == floor(seconds) ? name : 1);
}

static bool has_random_default(const ValueOccurrence *occurrence) {
    EACH_ITEM (const GeneratedColumn, column, occurrence->namer->trace->generated_columns)
        if (column->generator == UUID_OBJECT && is_in_column(occurrence, column))
            return true;
    return false;
}

/* Returns the name of a UUID or of an application's random token, or 0 if `token` is neither. */
static uint64_t name_random_token(const ValueOccurrence *occurrence, const ValueToken *token) {
    const StepExecution *execution = occurrence->source->execution;
    const size_t length = (size_t)(token->end - token->start);
    if (length < MIN_GENERATED_TOKEN_LENGTH)
        return 0;
    const uint64_t key = value_token_hash(token);
    const uint64_t own_name = lookup_name(occurrence->namer, get_session_key(occurrence, key));
    if (own_name)
        return own_name;
    const uint64_t name = lookup_name(occurrence->namer, key);
    if (!occurrence->is_new_version)
        return name ? name : store_name(occurrence, key, key);
    const bool is_generated =
        (execution->statement_number &&
         memmem(execution->sql, strlen(execution->sql), token->start, length)) ||
        (token->kind == VALUE_TOKEN_UUID && !name && has_random_default(occurrence) &&
         footprint_has_property(execution->footprint, SQL_PROPERTY_RANDOM));
    return is_generated ? assign_next_name(occurrence, UUID_OBJECT, key) : name;
}

static uint64_t name_token(const ValueOccurrence *occurrence, const ValueToken *token) {
    const ReductionConfig *config = occurrence->namer->config;
    if (token->kind == VALUE_TOKEN_TIME)
        return config->uses_real_clock ? name_real_time(occurrence, token->numeric_value)
                                       : name_deterministic_time(occurrence, token->numeric_value);
    const uint64_t name = token->kind == VALUE_TOKEN_NUMBER && token->is_integer
                              ? name_integer(occurrence, g_ascii_strtoll(token->start, nullptr, 10))
                              : 0;
    return !name && (config->has_application || token->kind == VALUE_TOKEN_UUID)
               ? name_random_token(occurrence, token)
               : name;
}

static uint64_t hash_value(const ValueOccurrence *occurrence, const char *text) {
    const bool is_lenient = occurrence->namer->config->has_application;
    uint64_t digest = 1;
    for (ValueToken token = {.end = text}; *token.end;) {
        token = is_lenient ? value_token_read_lenient(token.end) : value_token_read(token.end);
        const uint64_t name = name_token(occurrence, &token);
        digest = hash_add_integer(digest, name ? name : value_token_hash(&token));
    }
    return digest;
}

/* Returns the position of the first `terminators` character in `json` that is outside strings and
 * nested values, or the end of the text. */
static const char *skip_json_value(const char *json, const char *terminators) {
    int depth = 0;
    for (bool is_quoted = false; *json && (is_quoted || depth || !strchr(terminators, *json));
         json++) {
        if (is_quoted && *json == '\\' && json[1])
            json++;
        else if (*json == '"')
            is_quoted = !is_quoted;
        else if (!is_quoted)
            depth += (*json == '{' || *json == '[') - (*json == '}' || *json == ']');
    }
    return json;
}

/* The text is split here because a JSON parser would round numerics, and rejects a cut row. */
uint64_t value_namer_hash_row(ValueNamer *namer, const ValueSource *source, const char *json,
                              bool is_new_version) {
    uint64_t digest = 1;
    for (const char *member = json; *member == '{' || *member == ',';) {
        const char *colon = skip_json_value(member + 1, ":}");
        if (*colon != ':')
            break;
        const char *end = skip_json_value(colon + 1, ",}");
        g_autofree char *value = g_strndup(colon + 1, (size_t)(end - colon - 1));
        const ValueOccurrence occurrence = {namer, source, is_new_version, member + 2,
                                            (size_t)MAX(colon - member - 3, 0)};
        digest = hash_add_integer(digest, hash_value(&occurrence, value));
        member = end;
    }
    return digest;
}

uint64_t value_namer_hash_rows(ValueNamer *namer, const ValueSource *source, const Rows *rows) {
    uint64_t digest = 1;
    for (int row = 0; rows && row < rows->row_count; row++)
        for (int column = 0; column < rows->column_count; column++) {
            const char *name = rows->columns[column].name, *text = rows_get_cell(rows, row, column);
            const ValueOccurrence occurrence = {namer, source, false, name, strlen(name)};
            digest = hash_add_integer(digest, text ? hash_value(&occurrence, text) : 0);
        }
    return digest;
}
