/* Defines the constant tables of subcommands and options. Argument parsing, --help, the man page
 * and the shell completions are all derived from these tables. */
#pragma once

#include "base/base.h"

typedef enum : uint8_t {
    COMMAND_RUN,
    COMMAND_SHOW,
    COMMAND_FIX,
    COMMAND_STRESS,
    COMMAND_CHECK,
    COMMAND_REGRESS,
    COMMAND_TRANSCRIPT,
    COMMAND_GENERATE,
    COMMAND_COUNT
} CommandId;

typedef enum : uint8_t {
    OPTION_BINDIR,
    OPTION_SET,
    OPTION_DSN,
    OPTION_TEMPLATE,
    OPTION_JOBS,
    OPTION_ISOLATION,
    OPTION_VARIANT,
    OPTION_SCHEDULE,
    OPTION_EXPLORE,
    OPTION_EXHAUSTIVE,
    OPTION_WHOLE_STEPS,
    OPTION_FRESH_SETUP,
    OPTION_MAX_SCHEDULES,
    OPTION_MAX_SWITCHES,
    OPTION_TIME_LIMIT,
    OPTION_SAMPLE,
    OPTION_SEED,
    OPTION_SHARD,
    OPTION_REPEAT,
    OPTION_FAIL_FAST,
    OPTION_STEP_TIMEOUT,
    OPTION_FORMAT,
    OPTION_REPORT,
    OPTION_SAVE,
    OPTION_STEP,
    OPTION_PSQL,
    OPTION_CLIENTS,
    OPTION_TIME,
    OPTION_REQUESTS,
    OPTION_WARMUP,
    OPTION_ADMIT,
    OPTION_DEADLINE,
    OPTION_BACKOFF,
    OPTION_BACKOFF_CAP,
    OPTION_DROP_RATE,
    OPTION_CONFIG_AUTH,
    OPTION_CREATE_ROLE,
    OPTION_DBNAME,
    OPTION_DEBUG,
    OPTION_DLPATH,
    OPTION_ENCODING,
    OPTION_EXPECTEDDIR,
    OPTION_INPUTDIR,
    OPTION_LAUNCHER,
    OPTION_LOAD_EXTENSION,
    OPTION_MAKE_TESTTABLESPACE_DIR,
    OPTION_MAX_CONNECTIONS,
    OPTION_MAX_CONCURRENT_TESTS,
    OPTION_OUTPUTDIR,
    OPTION_SCHEDULE_FILE,
    OPTION_TEMP_INSTANCE,
    OPTION_USE_EXISTING,
    OPTION_NO_LOCALE,
    OPTION_PORT,
    OPTION_TEMP_CONFIG,
    OPTION_HOST,
    OPTION_USER,
    OPTION_UPDATE,
    OPTION_JUNIT,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_COUNT,
} OptionId;

typedef struct {
    const char *name;
    char short_name;
    const char *argument_name; /* nullptr if the option takes no value. */
    BitSet command_mask;
    const char *help_text;
    const char *choices; /* Space-separated values for shell completion; may be nullptr. */
} OptionDefinition;

typedef struct {
    const char *name;
    const char *operand_usage;
    const char *help_text;
} SubcommandDefinition;

extern const OptionDefinition OPTIONS[OPTION_COUNT];
extern const SubcommandDefinition COMMANDS[COMMAND_COUNT];

bool command_accepts_option(CommandId command, OptionId option);

/* Returns the usage of `option`, such as "-j, --jobs N". The caller frees the string. */
char *option_format_usage(const OptionDefinition *option);
