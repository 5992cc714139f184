#include "cli/cli.h"
#include "cli/prompt.h"
#include "output/sql/results.h"
#include "output/sql/script.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

struct session {
	struct bh_invocation *call;
	struct bh_catalog catalog;
	struct bh_database database;
	bool is_at_prompt, has_quit;
	const char *script;
	const char *culprit; // the place in it that the last error applies to, or NULL
	size_t warned_count, answer_count;
};

static volatile sig_atomic_t is_interrupted;

static void note_interrupt(int number)
{
	(void)number;
	is_interrupted = true;
}

static int should_stop(void *unused)
{
	return bh_count_sqlite_files(unused) || is_interrupted || ferror(stdout);
}

static void print_warnings(struct session *session)
{
	struct bh_console *console = &session->call->console;
	bh_console_clear(console);
	bh_catalog_conclude(&session->catalog);
	while (session->warned_count < session->catalog.warnings.count)
		bh_console_warning(console, session->catalog.warnings.at[session->warned_count++]);
}

static struct bh_error *step_through(struct session *session, sqlite3_stmt *statement,
				     struct bh_results *results)
{
	int status = sqlite3_step(statement);
	if (status == SQLITE_ROW || status == SQLITE_DONE) {
		bh_console_clear(&session->call->console);
		if (results->names.count && session->answer_count++ && !session->is_at_prompt &&
		    results->layout != BH_AS_JSON)
			putchar('\n');
	}
	for (; status == SQLITE_ROW; status = sqlite3_step(statement))
		bh_results_add(results, statement);
	if (ferror(stdout))
		return bh_error_system("cannot write standard output");
	if (status != SQLITE_DONE)
		return bh_database_error(&session->database);
	print_warnings(session);
	return results->names.count ? bh_results_end(results, &session->catalog) : NULL;
}

static struct bh_error *answer(struct session *session, sqlite3_stmt *statement)
{
	const struct bh_invocation *call = session->call;
	enum bh_layout layout = call->is_json ? BH_AS_JSON : call->is_csv ? BH_AS_CSV : BH_AS_TABLE;
	struct bh_results results;
	struct bh_error *error =
		bh_results_init(&results, layout, bh_console_page(stdout), statement);
	if (!error)
		error = step_through(session, statement, &results);
	bh_results_deinit(&results);
	return error;
}

static struct bh_error *explain_refusal(struct session *session, const char *text)
{
	int offset = sqlite3_error_offset(session->database.handle);
	struct bh_error *error = bh_database_error(&session->database);
	session->culprit =
		offset >= 0 ? text + offset : bh_script_find_culprit(text, error->message);
	if (bh_starts_with(error->message, "no such table"))
		bh_error_hint(error, "`.tables`, in place of a query, lists the tables.");
	else if (bh_starts_with(error->message, "no such column") && offset >= 0 &&
		 text[offset] == '"')
		bh_error_hint(error, "Double quotes are for names; a text takes single ones.");
	else if (bh_starts_with(error->message, "no such column"))
		bh_error_hint(error, "`.schema TABLE`, in place of a query, lists its columns.");
	else if (!strcasecmp(error->message, "near \"table\": syntax error") ||
		 !strcasecmp(error->message, "near \"limit\": syntax error"))
		bh_error_hint(error, "As the name of a column, that word needs double quotes.");
	else if (!access(session->script, R_OK))
		bh_error_hint(error, "To run the statements in a file, put < before its name.");
	return error;
}

// Moves `*text` past the statement.
static struct bh_error *run_statement(struct session *session, const char **text)
{
	sqlite3_stmt *statement = NULL;
	const char *start = *text;
	struct bh_error *error = NULL;
	if (sqlite3_prepare_v2(session->database.handle, start, -1, &statement, text)) {
		error = explain_refusal(session, start);
	} else if (statement) {
		session->catalog.is_asked_again = session->is_at_prompt || *bh_script_skip(*text);
		error = answer(session, statement);
	}
	bh_database_finish(&session->database, statement);
	return error;
}

static struct bh_error *print_schema(const struct bh_page *page, struct bh_bytes name)
{
	const struct bh_relation *only = bh_find_relation(name);
	if (name.size && !only)
		return bh_error_hint(
			bh_error_create(BH_FAILED, "no such table: %.*s", (int)name.size, name.at),
			"`.tables` lists the tables.");
	for (const struct bh_relation *relation = bh_relations;
	     relation < bh_relations + bh_relation_count; relation++) {
		if (only && relation != only)
			continue;
		BH_AUTO_TEXT bh_text names = {0};
		bh_fields fields = bh_fields_of(relation);
		BH_EACH(field, fields)
			bh_text_printf(&names, "%s%s", names.count ? ", " : "", field->column.key);
		free(fields.at);
		BH_AUTO_FREE char *lead = bh_format("%-20s", relation->name);
		bh_page_prose(page, lead, bh_text_string(&names));
	}
	return NULL;
}

// A line that begins with a dot, as in SQLite's own shell. Moves `*text` past it.
static struct bh_error *run_dotted(struct session *session, const char **text)
{
	struct bh_page page = bh_console_page(stdout);
	struct bh_bytes word = {*text, strcspn(*text, " \t\r\n;")};
	const char *rest = word.at + word.size + strspn(word.at + word.size, " \t");
	*text += strcspn(*text, "\n");
	if (bh_bytes_are(word, ".schema"))
		return print_schema(&page, (struct bh_bytes){rest, strcspn(rest, " \t\r\n;")});
	if (bh_bytes_are(word, ".tables")) {
		BH_AUTO_TEXT bh_text names = {0};
		bh_say_relations(&names);
		bh_page_prose(&page, "", bh_text_string(&names));
	} else if (bh_bytes_are(word, ".help")) {
		fputs(bh_sql_command.details, stdout);
	} else if (bh_bytes_are(word, ".quit") || bh_bytes_are(word, ".exit")) {
		session->has_quit = true;
	} else {
		session->culprit = word.at;
		return bh_error_hint(bh_error_create(BH_FAILED, "no such command: %.*s",
						     (int)word.size, word.at),
				     "There are .tables, .schema, .help and .quit.");
	}
	return NULL;
}

// The place goes between the message and the hint.
static void print_error(struct session *session, struct bh_error *error)
{
	struct bh_console *console = &session->call->console;
	fflush(stdout);
	if (!session->culprit) {
		bh_console_error(console, error);
		return;
	}
	struct bh_script_excerpt excerpt = bh_script_excerpt(session->script, session->culprit);
	bh_error_wrap(error, "line %u, column %u", excerpt.line, excerpt.column);
	bh_console_error(console,
			 &(struct bh_error){.kind = error->kind, .message = error->message});
	bh_page_line(&console->page, BH_PLAIN, "  %s", excerpt.text);
	bh_page_line(&console->page, BH_RED, "  %*s^", excerpt.indent, "");
	if (error->hint)
		bh_page_line(&console->page, BH_PLAIN, "  %s", error->hint);
	free(excerpt.text);
}

// Stops at the first statement that fails, and prints why.
static bool run_script(struct session *session, const char *script)
{
	struct bh_error *error = NULL;
	session->script = script;
	session->culprit = NULL;
	for (const char *text = script;
	     !error && !session->has_quit && *(text = bh_script_skip(text));)
		error = *text == '.' ? run_dotted(session, &text) : run_statement(session, &text);
	if (!error)
		return true;
	print_error(session, error);
	bh_error_destroy(error);
	return false;
}

static void converse(struct session *session)
{
	struct bh_prompt *prompt = bh_prompt_create();
	BH_AUTO_TEXT bh_text typed = {0};
	bh_page_line(&session->call->console.page, BH_DIM,
		     "End a query with a semicolon. .tables and .schema say what there is; Ctrl-D "
		     "leaves.");
	while (!session->has_quit &&
	       bh_prompt_read(prompt, typed.count ? " ...> " : "sql> ", &typed)) {
		const char *text = bh_script_skip(bh_text_string(&typed));
		if (*text && *text != '.' && !sqlite3_complete(text))
			continue;
		if (*text)
			bh_prompt_remember(prompt, typed.at);
		// Ctrl-C stops a query. A reading of the node does not heed that, so a second ends
		// us.
		is_interrupted = false;
		sigaction(SIGINT,
			  &(struct sigaction){.sa_handler = note_interrupt,
					      .sa_flags = SA_RESTART | (int)SA_RESETHAND},
			  NULL);
		run_script(session, typed.at);
		fflush(stdout);
		typed.count = 0;
	}
	bh_prompt_destroy(prompt);
}

static struct bh_error *get_script(const struct bh_invocation *call, bh_text *script)
{
	const char *query = call->operands[1];
	if (query && strcmp(query, "-") != 0) {
		bh_text_add(script, query);
	} else if (!strcmp(call->operands[0], "-")) {
		return bh_error_create(BH_USAGE,
				       "standard input is the source, so give the query after it");
	} else if (isatty(STDIN_FILENO)) {
		return NULL;
	} else {
		struct bh_error *error = bh_script_load("/dev/stdin", script);
		if (error)
			return bh_error_wrap(error, "standard input");
	}
	return *bh_script_skip(bh_text_string(script))
		       ? NULL
		       : bh_error_create(BH_USAGE, "there is no query %s",
					 query ? "in that" : "on standard input");
}

static struct bh_error *run(struct bh_invocation *call)
{
	if (call->is_csv && call->is_json)
		return bh_error_create(BH_USAGE, "--csv and --json cannot be used together");
	BH_AUTO_TEXT bh_text script = {0};
	BH_TRY(get_script(call, &script));
	call->options.with_contents = call->show_data;
	BH_TRY(bh_open_source(call));
	// A saved query has to find the same shapes and paths, whatever the node runs.
	call->syntax = call->syntax ? call->syntax : "erlang";
	umask(S_IRWXG | S_IRWXO); // ATTACH makes files
	struct session session = {.call = call,
				  .catalog = {.source = call->source,
					      .style = bh_style_of(call),
					      .lock = PTHREAD_MUTEX_INITIALIZER},
				  .is_at_prompt = !script.count};
	struct bh_error *error = bh_database_init(&session.database, &session.catalog);
	if (!error) {
		sqlite3_progress_handler(session.database.handle, BH_SQLITE_STEPS, should_stop,
					 NULL);
		if (session.is_at_prompt)
			converse(&session);
		else if (!run_script(&session, bh_text_string(&script)))
			call->status = BH_EXIT_FAILED;
	}
	bh_database_deinit(&session.database);
	bh_catalog_deinit(&session.catalog);
	return error;
}

const struct bh_command bh_sql_command = {
	.name = "sql",
	.usage = "SOURCE [QUERY]",
	.summary = "your own questions, in SQL",
	.details = "Runs SQLite's SQL over the node: one QUERY, the statements on standard input, "
		   "or a "
		   "prompt.\n"
		   "Tables and columns have the names that --json gives its lists and keys, and "
		   "only what a\n"
		   "query needs is read. terms, edges and messages need a pid. Rows are cut by "
		   "LIMIT, not by\n"
		   "--limit. In place of a query:\n"
		   "  .tables          lists the tables\n"
		   "  .schema [TABLE]  lists their columns\n"
		   "  .quit            leaves the prompt\n\n"
		   "Examples:\n"
		   "  beamheap sql 4121 'SELECT pid, name, memory_bytes - live_bytes AS waste\n"
		   "                     FROM processes ORDER BY waste DESC LIMIT 5'\n"
		   "  beamheap sql node.snap \"SELECT path, retained_bytes FROM holders\n"
		   "                          WHERE pid = '<0.105.0>' LIMIT 10\" --csv\n"
		   "  beamheap sql erl_crash.dump < questions.sql\n",
	.operand_count = 2,
	.flag_sets = BH_FOR_ALL | BH_FOR_READING | BH_FOR_SHOWING | BH_FOR_SQL,
	.run = run,
	.optional_count = 1,
};
