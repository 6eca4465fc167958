#include "sql/sql_properties.h"

#include <pthread.h>

/* Assigns `property` to the names in the space-separated `name_patterns`. A pattern that ends in *
 * matches a prefix. With `requires_call`, a parenthesis must follow the name. */
typedef struct {
    SqlProperty property;
    bool requires_call;
    const char *name_patterns;
} SqlPropertyRule;

#define SYSTEM_CLOCK_FUNCTIONS "clock_timestamp timeofday uuidv7"
#define RANDOM_NUMBER_FUNCTIONS "random random_normal array_shuffle array_sample"
#define UNSEEDED_RANDOM_FUNCTIONS                                                                  \
    "gen_random_bytes gen_salt uuid_generate_v1* uuidv7 pgp_sym_encrypt* pgp_pub_encrypt* "        \
    "normal_rand"

static const SqlPropertyRule PROPERTY_RULES[] = {
    {SQL_PROPERTY_QUERY, false, "select perform table"},
    {SQL_PROPERTY_WRITE, false, "insert delete merge truncate copy"},
    {SQL_PROPERTY_DEFAULTS, false, "insert merge copy default pg_get_serial_sequence"},
    {SQL_PROPERTY_DEFAULT_KEYWORD, false, "default"},
    {SQL_PROPERTY_UPSERT, false, "conflict"},
    {SQL_PROPERTY_TRUNCATE, false, "truncate"},
    {SQL_PROPERTY_CASCADE, false, "cascade"},

    {SQL_PROPERTY_TABLE_LOCK, false, "truncate"},
    {SQL_PROPERTY_ADVISORY_LOCK, true, "pg_advisory_* pg_try_advisory_*"},
    {SQL_PROPERTY_TRY_ADVISORY_LOCK, true, "pg_try_advisory_*"},
    {SQL_PROPERTY_SAVEPOINT, false, "savepoint"},
    {SQL_PROPERTY_SETS_ISOLATION_LEVEL, false,
     "isolation transaction_isolation default_transaction_isolation"},
    {SQL_PROPERTY_REPEATABLE_READ, false, "repeatable"},
    {SQL_PROPERTY_SERIALIZABLE, false, "serializable"},
    {SQL_PROPERTY_READ_ONLY, false, "transaction_read_only default_transaction_read_only"},
    {SQL_PROPERTY_CLOCK, false, CLOCK_KEYWORDS},
    {SQL_PROPERTY_CLOCK, true, CLOCK_FUNCTIONS " " SYSTEM_CLOCK_FUNCTIONS},
    {SQL_PROPERTY_SYSTEM_CLOCK, true, SYSTEM_CLOCK_FUNCTIONS},
    {SQL_PROPERTY_SLEEP, true, "pg_sleep*"},
    {SQL_PROPERTY_STATEMENT_CLOCK, true, "statement_timestamp " SYSTEM_CLOCK_FUNCTIONS},
    {SQL_PROPERTY_RANDOM, true,
     RANDOM_NUMBER_FUNCTIONS " " UUID_FUNCTIONS " " UNSEEDED_RANDOM_FUNCTIONS},
    {SQL_PROPERTY_RANDOM_NUMBER, true, RANDOM_NUMBER_FUNCTIONS},
    {SQL_PROPERTY_UNSEEDED_RANDOM, true, UNSEEDED_RANDOM_FUNCTIONS},
    {SQL_PROPERTY_SETS_SEED, true, "setseed"},
    {SQL_PROPERTY_TRANSACTION_IDS, false,
     "xmin xmax cmin cmax txid_* pg_current_xact_id* pg_current_snapshot pg_xact_* "
     "pg_export_snapshot"},
    {SQL_PROPERTY_OTHER_TRANSACTIONS, false,
     "xmin xmax cmin cmax txid_current_snapshot txid_status pg_current_snapshot pg_xact_* "
     "pg_export_snapshot"},
    {SQL_PROPERTY_ROW_VERSIONS, false, "xmin xmax cmin cmax"},
    {SQL_PROPERTY_PHYSICAL_IDS, false, "ctid pid pg_backend_pid"},

    {SQL_PROPERTY_COUNTS_ROWS, false, "count exists"},
    {SQL_PROPERTY_TIMEOUT, false, "lock_timeout statement_timeout"},
    {SQL_PROPERTY_DEADLOCK_TIMEOUT, false, "deadlock_timeout"},
    {SQL_PROPERTY_SYNCHRONOUS_COMMIT, false, "synchronous_commit"},
    {SQL_PROPERTY_READS_SETTING, false, "current_setting show"},
    {SQL_PROPERTY_SERVER_STATE, true, "to_reg*"},
    {SQL_PROPERTY_SIGNAL, true, "pg_cancel_backend pg_terminate_backend"},
    {SQL_PROPERTY_NOTIFY, false, "notify pg_notify"},
    {SQL_PROPERTY_LISTEN, false, "listen unlisten"},
    {SQL_PROPERTY_COLUMN_NUMBERS, false, "by distinct"},
    {SQL_PROPERTY_WHERE_CLAUSE, false, "where"},
};

/* Names with the pg_ prefix that expose no state of other sessions, or only what
 * SQL_PROPERTY_OTHER_TRANSACTIONS covers. */
#define SESSION_LOCAL_SYSTEM_NAMES                                                                 \
    "pg_catalog pg_temp pg_sleep* pg_typeof pg_notify pg_advisory_* pg_try_advisory_* "            \
    "pg_get_serial_sequence pg_backend_pid pg_current_xact_id* pg_current_snapshot pg_snapshot*"

/* Built-in functions that write outside ordinary tables, or execute an argument as SQL. */
#define SCHEMA_CHANGING_FUNCTIONS                                                                  \
    "lo_* lowrite pg_create_* pg_restore_* pg_clear_* pg_import_* pg_replication_origin_* brin_* " \
    "gin_clean_* query_to_* ts_stat ts_rewrite"

/* Volatile functions of common extensions that do not modify the database. */
#define READ_ONLY_EXTENSION_FUNCTIONS "uuid_generate_* gen_random_* gen_salt pgp_* normal_rand"

/* Functions that generate a value, but depend on other sessions only as far as their entries in
 * PROPERTY_RULES state. */
#define VALUE_GENERATOR_FUNCTIONS                                                                  \
    "random* gen_random_* uuid_generate_* uuidv4 uuidv7 gen_salt clock_timestamp timeofday "       \
    "pg_backend_pid pg_current_xact_id* txid_current txid_current_if_assigned "                    \
    "pg_current_snapshot txid_current_snapshot"

/* Functions that are not immutable only because they depend on session settings, or on state that
 * another SqlProperty covers. */
#define DETERMINISTIC_FUNCTIONS                                                                    \
    "concat concat_ws format to_char to_date to_number to_timestamp date_trunc date_part extract " \
    "date timestamp timestamptz time timezone generate_series array_to_string length text "        \
    "numeric money name json* to_json* row_to_json array_to_json quote_* now overlaps "            \
    "transaction_timestamp statement_timestamp current_setting set_config nextval enum_* "         \
    "to_tsvector to_tsquery "                                                                      \
    "interval age make_* pg_advisory_* pg_try_advisory_* pg_notify pg_typeof"

static bool matches_name_pattern(const char *name, const char *patterns) {
    for (const char *pattern = patterns; *pattern; pattern += strspn(pattern, " ")) {
        const size_t length = strcspn(pattern, " *");
        if (strncmp(name, pattern, length) == 0 && (pattern[length] == '*' || !name[length]))
            return true;
        pattern += strcspn(pattern, " ");
    }
    return false;
}

constexpr int ASCII_CHARACTER_COUNT = 128;
/* The indexes of the PROPERTY_RULES that can match a name, by the name's first two characters. The
 * index is needed because a large setup script has millions of words. */
static BitSet rules_by_prefix[ASCII_CHARACTER_COUNT][ASCII_CHARACTER_COUNT];

static void build_rule_index(void) {
    static_assert(G_N_ELEMENTS(PROPERTY_RULES) <= 64);
    for (size_t rule = 0; rule < G_N_ELEMENTS(PROPERTY_RULES); rule++)
        for (const char *pattern = PROPERTY_RULES[rule].name_patterns; *pattern;
             pattern += strcspn(pattern, " "), pattern += strspn(pattern, " "))
            rules_by_prefix[(int)pattern[0]][(int)pattern[1]] |= BIT(rule);
}

BitSet sql_get_name_properties(const char *name, bool is_called) {
    static pthread_once_t index_once = PTHREAD_ONCE_INIT;
    pthread_once(&index_once, build_rule_index);
    if (!*name)
        return 0;
    BitSet properties = 0;
    EACH_BIT (rule, rules_by_prefix[(unsigned char)name[0] % ASCII_CHARACTER_COUNT]
                                   [(unsigned char)name[1] % ASCII_CHARACTER_COUNT])
        if ((is_called || !PROPERTY_RULES[rule].requires_call) &&
            matches_name_pattern(name, PROPERTY_RULES[rule].name_patterns))
            properties |= BIT(PROPERTY_RULES[rule].property);
    if (matches_name_pattern(name, "pg_* information_schema") &&
        !matches_name_pattern(name, SESSION_LOCAL_SYSTEM_NAMES))
        properties |= BIT(SQL_PROPERTY_SERVER_STATE);
    return properties;
}

BitSet sql_get_c_function_properties(const char *name, bool is_built_in, char volatility) {
    const bool changes_schema =
        is_built_in
            ? matches_name_pattern(name, SCHEMA_CHANGING_FUNCTIONS)
            : volatility == 'v' && !matches_name_pattern(name, READ_ONLY_EXTENSION_FUNCTIONS);
    const bool is_deterministic =
        volatility == 'i' || (is_built_in && matches_name_pattern(name, DETERMINISTIC_FUNCTIONS)) ||
        (!changes_schema && matches_name_pattern(name, VALUE_GENERATOR_FUNCTIONS));
    /* A function without readable source may read a clock, as triggers that set timestamps do. */
    const BitSet opaque_properties =
        BIT(SQL_PROPERTY_SCHEMA_CHANGE) |
        (is_built_in ? 0 : BIT(SQL_PROPERTY_CLOCK) | BIT(SQL_PROPERTY_SYSTEM_CLOCK));
    return (changes_schema ? opaque_properties : 0) |
           (is_deterministic ? 0 : BIT(SQL_PROPERTY_NONDETERMINISTIC));
}
