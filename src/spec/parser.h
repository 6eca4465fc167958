/* The state of one parse and the productions of the grammar. Private to src/spec. Each
 * [[nodiscard]] function sets SpecParser.error when it returns false or nullptr. The Spec under
 * construction owns everything that these functions return. */
#pragma once

#include "spec/spec.h"
#include "spec/spec_lexer.h"

/* The sessions and the step that a name in a permutation or an expectation denotes. */
typedef struct {
    BitSet sessions;
    int step_index; /* STEP_ANY if the name denotes sessions */
    bool is_ambiguous;
} SpecSymbol;

typedef struct {
    Spec *spec;
    SpecDialect dialect;
    GArray *tokens; /* SpecToken, with includes expanded; the last is SPEC_TOKEN_END */
    guint token_index;
    GStringChunk *strings;
    GHashTable *step_symbols;    /* name to SpecSymbol */
    GHashTable *session_symbols; /* name to SpecSymbol */
    GHashTable *sources_by_path; /* path to SourceFile; shared by all variants of a spec */
    size_t byte_count;           /* the size of all text read for this spec */
    int step_count;
    GError **error;
} SpecParser;

#define STATEMENT_KEYWORDS                                                                         \
    "isolation setup teardown include for requires invariant allow expect standby session step "   \
    "steps answer permutation serve"

#define SESSION_CLAUSE_KEYWORDS "copies retry weight pick on stop as"
#define STEP_CLAUSE_KEYWORDS "into when until catch retry restart may whole"

/* parser.c: the token cursor and the basic productions */
void parser_init(SpecParser *parser, const char *path, SpecDialect dialect,
                 GHashTable *sources_by_path, GError **error);
void parser_clear(SpecParser *parser);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SpecParser, parser_clear)

#define PARSER_NEW(parser, Type) ((Type *)parser_track_allocation(parser, g_new0(Type, 1)))
/* Transfers ownership of `block` to the spec, and returns `block`. */
void *parser_track_allocation(SpecParser *parser, void *block);
/* Returns an empty array that the spec owns. */
GPtrArray *parser_new_array(SpecParser *parser);

const SpecToken *parser_peek_token(const SpecParser *parser, guint offset);
const SpecToken *parser_consume_token(SpecParser *parser);
/* Consumes the current token and returns true if it is one of the space-separated `keywords`. */
bool parser_accept_keyword(SpecParser *parser, const char *keywords);
bool parser_accept_symbol(SpecParser *parser, const char *symbol);
/* Reports that `description` was expected at the current token, and returns false. `keywords` lists
 * the space-separated candidates for a spelling suggestion. */
bool parser_set_syntax_error(SpecParser *parser, const char *description, const char *keywords);
/* Reports that `token` names no known `description`, and returns false. `names` and `keywords` are
 * the candidates for a spelling suggestion. */
bool parser_set_unknown_name_error(SpecParser *parser, const SpecToken *token,
                                   const char *description, const GPtrArray *names,
                                   const char *keywords);
[[nodiscard]] bool parser_require_keyword(SpecParser *parser, const char *keyword);
[[nodiscard]] bool parser_require_symbol(SpecParser *parser, const char *symbol);

bool parser_is_at_name(const SpecParser *parser);
[[nodiscard]] const char *parse_name(SpecParser *parser, const char *description);
[[nodiscard]] const char *parse_path(SpecParser *parser);
[[nodiscard]] bool parse_integer(SpecParser *parser, int64_t min_value, int64_t max_value,
                                 const char *description, int64_t *value);
[[nodiscard]] bool parse_count(SpecParser *parser, int min_value, int max_value,
                               const char *description, int *value);
[[nodiscard]] bool parse_sqlstate(SpecParser *parser, GPtrArray *sqlstates);
[[nodiscard]] bool parse_sqlstates(SpecParser *parser, GPtrArray *sqlstates);
[[nodiscard]] bool parse_isolation_levels(SpecParser *parser, BitSet *levels);
[[nodiscard]] bool parse_sql_block(SpecParser *parser, SqlBlock **sql);
SqlBlock *parser_new_sql_block(SpecParser *parser, SourcePosition position, size_t length);
/* Returns the sorted names in the symbol tables `first` and `second`. `second` may be nullptr. */
GPtrArray *parser_list_symbol_names(SpecParser *parser, GHashTable *first, GHashTable *second);

/* preprocessor.c */

/* Returns the file at `path`, which is read only once. An error is reported at
 * `reference_position`. */
[[nodiscard]] const SourceFile *parser_read_file(SpecParser *parser, const char *path,
                                                 SourcePosition reference_position);
/* Replaces the parser's tokens with those of `source`, expanding $(NAME) and `include`. */
[[nodiscard]] bool parser_tokenize_source(SpecParser *parser, const SourceFile *source);

/* parse_spec.c */
[[nodiscard]] bool parse_spec(SpecParser *parser);
/* Parses a `for` line. Appends its names to `names` and its values to `rows`, with one value per
 * name in each row. */
[[nodiscard]] bool parse_for_directive(SpecParser *parser, GPtrArray *names, GPtrArray *rows);

/* parse_session.c */
[[nodiscard]] bool parse_session(SpecParser *parser);
[[nodiscard]] bool parse_step(SpecParser *parser, SessionDef *def);
[[nodiscard]] bool parse_steps(SpecParser *parser, SessionDef *def);
[[nodiscard]] bool parse_answer(SpecParser *parser, SessionDef *def);

/* parse_application.c */
[[nodiscard]] const ShellCommand *parse_command(SpecParser *parser);
[[nodiscard]] bool parse_serve_command(SpecParser *parser, SessionDef *def);
/* Parses the `exec` or `http` body that follows a step's name. */
[[nodiscard]] bool parse_application_step(SpecParser *parser, SessionDef *def, Step *step);
/* Rejects the clauses of `step` that an application step cannot have. Call this function after
 * parsing the clauses. */
[[nodiscard]] bool check_application_step(SpecParser *parser, const Step *step);

/* symbol_table.c */
void parser_declare_symbol(GHashTable *table, const char *name, BitSet sessions, int step);
[[nodiscard]] bool parser_declare_step(SpecParser *parser, const Step *step, const char *name,
                                       BitSet sessions, int index);
/* Declares the step names of each session copy. Call this function after parsing all steps; further
 * calls have no effect. */
[[nodiscard]] bool parser_declare_step_copies(SpecParser *parser);

/* parse_permutation.c */
[[nodiscard]] Permutation *parse_permutation(SpecParser *parser);

/* parse_expectation.c */
[[nodiscard]] bool parse_expectation(SpecParser *parser, const Permutation *permutation);
/* Parses a quoted anomaly name into `anomaly`, or sets ANOMALY_NONE if no quoted name follows. */
[[nodiscard]] bool parse_anomaly_name(SpecParser *parser, AnomalyKind *anomaly);

/* variable_resolver.c */

/* Returns the index of the variable `name` in `def`, or -1. `def` may be nullptr. */
int session_def_find_variable(const SessionDef *def, const char *name);
bool variable_is_built_in(const char *name);
[[nodiscard]] bool resolve_variables(SpecParser *parser);
