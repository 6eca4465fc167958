#include "cli/options.h"

#define MASK_RUN BIT(COMMAND_RUN)
#define MASK_SHOW BIT(COMMAND_SHOW)
#define MASK_FIX BIT(COMMAND_FIX)
#define MASK_STRESS BIT(COMMAND_STRESS)
#define MASK_REGRESS BIT(COMMAND_REGRESS)
#define MASK_TRANSCRIPT BIT(COMMAND_TRANSCRIPT)
#define MASK_SEARCH_COMMANDS (MASK_RUN | MASK_SHOW)
#define MASK_SERVER_COMMANDS (MASK_RUN | MASK_SHOW | MASK_STRESS)
#define MASK_ALL_COMMANDS (BIT(COMMAND_COUNT) - 1)

const SubcommandDefinition COMMANDS[COMMAND_COUNT] = {
    [COMMAND_RUN] = {"run", "PATH...", "Run specs, or directories of them, and give the verdict."},
    [COMMAND_SHOW] = {"show", "[SPEC]",
                      "Show a spec as a lesson. A bare name means one from the catalogue; without "
                      "a name, list the catalogue."},
    [COMMAND_FIX] = {"fix", "SPEC",
                     "Try repairs on a failing spec, and print those that pass as diffs."},
    [COMMAND_STRESS] = {"stress", "SPEC...", "Run specs as real concurrent load."},
    [COMMAND_CHECK] = {"check", "PATH...", "Read and validate specs, without a server."},
    [COMMAND_REGRESS] = {"regress", "[TEST...]",
                         "Replace pg_isolation_regress, with its flags, files and exit statuses."},
    [COMMAND_TRANSCRIPT] =
        {"transcript", "[CONNINFO]",
         "Replace isolationtester: read a spec from standard input and print the same bytes."},
    [COMMAND_GENERATE] = {"generate", "man|bash|zsh",
                          "Print the man page or a shell's completions."},
};

const OptionDefinition OPTIONS[OPTION_COUNT] = {
    [OPTION_BINDIR] = {"bindir", 0, "DIR", MASK_SERVER_COMMANDS | MASK_FIX | MASK_REGRESS,
                       "The PostgreSQL to start privately. Default: the newest found.", nullptr},
    [OPTION_SET] = {"set", 0, "NAME=VALUE", MASK_SERVER_COMMANDS | MASK_FIX,
                    "A setting of the private server. May be repeated.", nullptr},
    [OPTION_DSN] = {"dsn", 0, "CONNINFO", MASK_SERVER_COMMANDS | MASK_FIX,
                    "Use a live server, in scratch databases only. Also read from PGWEAVE_DSN.",
                    nullptr},
    [OPTION_TEMPLATE] = {"template", 0, "DB", MASK_SERVER_COMMANDS | MASK_FIX,
                         "With --dsn, start scratch databases as copies of this one.", nullptr},
    [OPTION_JOBS] = {"jobs", 'j', "N", MASK_SEARCH_COMMANDS | MASK_FIX | MASK_REGRESS,
                     "Workers, each with a private server. Default: one per core; one on a live "
                     "server, for a spec with commands and for regress.",
                     nullptr},
    [OPTION_ISOLATION] = {"isolation", 0, "LEVELS", MASK_SERVER_COMMANDS | MASK_FIX,
                          "Override the spec's levels, such as rc,ser.", "ru rc rr ser all"},
    [OPTION_VARIANT] = {"variant", 0, "NAME=VALUE", MASK_SERVER_COMMANDS,
                        "Run only the variants with this value of a for line. May be repeated.",
                        nullptr},
    [OPTION_SCHEDULE] = {"schedule", 0, "STEPS", MASK_SEARCH_COMMANDS, "Run this one permutation.",
                         nullptr},
    [OPTION_EXPLORE] = {"explore", 0, nullptr, MASK_SEARCH_COMMANDS,
                        "Explore even though the spec lists permutations.", nullptr},
    [OPTION_EXHAUSTIVE] = {"exhaustive", 0, nullptr, MASK_SEARCH_COMMANDS,
                           "Run every feasible schedule, also those known to be equivalent.",
                           nullptr},
    [OPTION_WHOLE_STEPS] =
        {"whole-steps", 0, nullptr, MASK_SEARCH_COMMANDS | MASK_FIX,
         "Never pause a step, and so miss the races inside statements and functions.", nullptr},
    [OPTION_FRESH_SETUP] =
        {"fresh-setup", 0, nullptr, MASK_SEARCH_COMMANDS,
         "Run setup again before every schedule instead of restoring its tables.", nullptr},
    [OPTION_MAX_SCHEDULES] = {"max-schedules", 0, "N", MASK_SEARCH_COMMANDS | MASK_FIX,
                              "Stop a search after N schedules, as incomplete. Default: 1000000.",
                              nullptr},
    [OPTION_MAX_SWITCHES] =
        {"max-switches", 0, "K", MASK_SEARCH_COMMANDS,
         "Only schedules with at most K preemptions, all of them: no reduction.", nullptr},
    [OPTION_TIME_LIMIT] = {"time-limit", 0, "TIME", MASK_SEARCH_COMMANDS | MASK_FIX,
                           "Stop the whole run after this long. What is cut short is incomplete.",
                           nullptr},
    [OPTION_SAMPLE] = {"sample", 0, "N", MASK_SEARCH_COMMANDS,
                       "Run N random schedules instead of all.", nullptr},
    [OPTION_SEED] = {"seed", 0, "S", MASK_SERVER_COMMANDS, "Seed the random choices. Default: 1.",
                     nullptr},
    [OPTION_SHARD] = {"shard", 0, "K/N", MASK_RUN | MASK_STRESS,
                      "Run the K-th of N shares of the spec-and-level pairs, or with fewer pairs "
                      "than that, of each search.",
                      nullptr},
    [OPTION_REPEAT] = {"repeat", 0, "N", MASK_RUN | MASK_REGRESS,
                       "Run each schedule or test N times.", nullptr},
    [OPTION_FAIL_FAST] = {"fail-fast", 0, nullptr, MASK_RUN | MASK_STRESS,
                          "Stop at the first failure.", nullptr},
    [OPTION_STEP_TIMEOUT] =
        {"step-timeout", 0, "TIME",
         MASK_SERVER_COMMANDS | MASK_FIX | MASK_REGRESS | MASK_TRANSCRIPT,
         "Give up on a step after this long. Default: 30s; 360s for regress and transcript.",
         nullptr},
    [OPTION_FORMAT] = {"format", 0, "F", MASK_SERVER_COMMANDS | MASK_FIX,
                       "Standard output as text, tap, junit, json, markdown, github or html.",
                       "text tap junit json markdown github html"},
    [OPTION_REPORT] =
        {"report", 0, "FILE", MASK_SERVER_COMMANDS,
         "Also write a report: .txt, .tap, .xml, .json, .md or .html. May be repeated.", nullptr},
    [OPTION_SAVE] = {"save", 0, "FILE.spec", MASK_RUN,
                     "Write the first failure as a spec of plain SQL with its permutation.",
                     nullptr},
    [OPTION_STEP] = {"step", 0, nullptr, MASK_SHOW,
                     "Wait for a key between steps, and show the locks.", nullptr},
    [OPTION_PSQL] = {"psql", 0, nullptr, MASK_SHOW,
                     "Print the schedule as commands to type into psql windows.", nullptr},
    [OPTION_CLIENTS] = {"clients", 0, "N,...", MASK_STRESS,
                        "Numbers of clients, one run for each. Default: 8.", nullptr},
    [OPTION_TIME] = {"time", 0, "TIME", MASK_STRESS, "How long each run is measured. Default: 5s.",
                     nullptr},
    [OPTION_REQUESTS] = {"requests", 0, "N", MASK_STRESS,
                         "Run N requests over all clients instead.", nullptr},
    [OPTION_WARMUP] =
        {"warmup", 0, "TIME", MASK_STRESS,
         "Load that is left out of the figures. Default: a tenth of --time, at most 1s.", nullptr},
    [OPTION_ADMIT] = {"admit", 0, "N", MASK_STRESS, "Let at most N requests be in flight.",
                      nullptr},
    [OPTION_DEADLINE] = {"deadline", 0, "TIME", MASK_STRESS,
                         "Give up on a request after this long.", nullptr},
    [OPTION_BACKOFF] =
        {"backoff", 0, "TIME", MASK_STRESS,
         "The longest pause before the first retry; it doubles with each. Default: 1ms.", nullptr},
    [OPTION_BACKOFF_CAP] = {"backoff-cap", 0, "TIME", MASK_STRESS,
                            "The longest pause before any retry. Default: 100ms.", nullptr},
    [OPTION_DROP_RATE] =
        {"drop-rate", 0, "P", MASK_STRESS,
         "The chance of losing the connection at a step that may drop. Default: 0.", nullptr},
    [OPTION_CONFIG_AUTH] = {"config-auth", 0, "DIR", MASK_REGRESS,
                            "Accepted; it has an effect only on Windows.", nullptr},
    [OPTION_CREATE_ROLE] = {"create-role", 0, "ROLE", MASK_REGRESS,
                            "Create this role before the tests.", nullptr},
    [OPTION_DBNAME] = {"dbname", 0, "DB", MASK_REGRESS,
                       "The database to test in. Default: isolation_regression.", nullptr},
    [OPTION_DEBUG] = {"debug", 0, nullptr, MASK_REGRESS,
                      "Make the temporary instance log everything.", nullptr},
    [OPTION_DLPATH] = {"dlpath", 0, "DIR", MASK_REGRESS,
                       "Where dynamic libraries are; passed on as PG_LIBDIR.", nullptr},
    [OPTION_ENCODING] = {"encoding", 0, "ENCODING", MASK_REGRESS,
                         "The encoding of the database and the sessions.", nullptr},
    [OPTION_EXPECTEDDIR] = {"expecteddir", 0, "DIR", MASK_REGRESS,
                            "An additional directory to search for expected/.", nullptr},
    [OPTION_INPUTDIR] = {"inputdir", 0, "DIR", MASK_REGRESS,
                         "The directory that holds specs/ and expected/. Default: the current one.",
                         nullptr},
    [OPTION_LAUNCHER] = {"launcher", 0, "CMD", MASK_REGRESS, "Run each test under this command.",
                         nullptr},
    [OPTION_LOAD_EXTENSION] = {"load-extension", 0, "EXT", MASK_REGRESS,
                               "Create this extension before the tests. May be repeated.", nullptr},
    [OPTION_MAKE_TESTTABLESPACE_DIR] = {"make-testtablespace-dir", 0, nullptr, MASK_REGRESS,
                                        "Create testtablespace/ in the output directory.", nullptr},
    [OPTION_MAX_CONNECTIONS] = {"max-connections", 0, "N", MASK_REGRESS,
                                "Accepted; a server runs one test at a time.", nullptr},
    [OPTION_MAX_CONCURRENT_TESTS] = {"max-concurrent-tests", 0, "N", MASK_REGRESS,
                                     "Refuse a schedule line with more tests than this.", nullptr},
    [OPTION_OUTPUTDIR] =
        {"outputdir", 0, "DIR", MASK_REGRESS,
         "Where results/, log/ and regression.diffs go. Default: the current directory.", nullptr},
    [OPTION_SCHEDULE_FILE] = {"schedule", 0, "FILE", MASK_REGRESS,
                              "Run the tests of this schedule file. May be repeated.", nullptr},
    [OPTION_TEMP_INSTANCE] =
        {"temp-instance", 0, "DIR", MASK_REGRESS,
         "Start a private server. Its files go to a temporary directory, not to DIR.", nullptr},
    [OPTION_USE_EXISTING] = {"use-existing", 0, nullptr, MASK_REGRESS,
                             "Use the database as it is instead of creating it.", nullptr},
    [OPTION_NO_LOCALE] = {"no-locale", 0, nullptr, MASK_REGRESS, "Use the C locale.", nullptr},
    [OPTION_PORT] = {"port", 0, "PORT", MASK_REGRESS, "The server's port.", nullptr},
    [OPTION_TEMP_CONFIG] =
        {"temp-config", 0, "FILE", MASK_REGRESS,
         "Append this to the temporary instance's configuration. May be repeated.", nullptr},
    [OPTION_HOST] = {"host", 0, "HOST", MASK_REGRESS, "The existing server's host.", nullptr},
    [OPTION_USER] = {"user", 0, "USER", MASK_REGRESS,
                     "The role to connect to the existing server as.", nullptr},
    [OPTION_UPDATE] = {"update", 0, nullptr, MASK_REGRESS,
                       "Accept the results as the new expected files.", nullptr},
    [OPTION_JUNIT] = {"report", 0, "FILE", MASK_REGRESS, "Also write a JUnit report.", nullptr},
    [OPTION_HELP] = {"help", 'h', nullptr, MASK_ALL_COMMANDS, "Show this help.", nullptr},
    [OPTION_VERSION] = {"version", 'V', nullptr, MASK_ALL_COMMANDS, "Show the version.", nullptr},
};

bool command_accepts_option(CommandId command, OptionId option) {
    return OPTIONS[option].command_mask & BIT(command);
}

char *option_format_usage(const OptionDefinition *option) {
    const char short_option[] = {'-', option->short_name, ',', ' ', '\0'};
    return g_strconcat(option->short_name ? short_option : "", "--", option->name,
                       option->argument_name ? " " : "", option->argument_name, nullptr);
}
