#include "base/utf8.h"
#include "cli/cli.h"
#include "output/html/html.h"
#include "source/input.h"

#include <sys/stat.h>
#include <unistd.h>

#define MOST_NODES 2

struct work {
	struct bh_invocation *call;
	const char *nodes[MOST_NODES], *trace;
	size_t node_count;
	struct bh_excerpt excerpts[MOST_NODES];
	struct bh_html html;
	struct bh_output output;
};

static uint64_t only_the_start(struct bh_bytes start)
{
	(void)start;
	return 0;
}

// A pipe can be read only once, and so is not looked into. Whatever is wrong with a file shows when
// it is opened as a node.
static bool is_trace(const char *argument)
{
	const char *path = bh_source_path(argument);
	struct stat status;
	struct bh_input input;
	if (!path || stat(path, &status) || !S_ISREG(status.st_mode))
		return false;
	struct bh_error *error = bh_input_open(&input, path, only_the_start);
	bool is_open = !error;
	bh_error_destroy(error);
	if (is_open)
		close(input.fd);
	return is_open && bh_trace_recognise(input.start);
}

static struct bh_error *sort_operands(struct work *work)
{
	struct bh_invocation *call = work->call;
	for (size_t i = 0; i < BH_COUNT(call->operands) && call->operands[i]; i++) {
		const char *operand = call->operands[i];
		BH_TRY(bh_check_output(&(struct bh_invocation){call->command,
							       {operand},
							       .is_json = call->is_json,
							       .output = call->output},
				       true));
		bool is_of_trace = is_trace(operand);
		if (is_of_trace ? work->trace != NULL : work->node_count == MOST_NODES)
			return bh_error_create(BH_USAGE,
					       "a report takes up to two sources and one trace, so "
					       "%s is one too many",
					       operand);
		*(is_of_trace ? &work->trace : &work->nodes[work->node_count++]) = operand;
	}
	return NULL;
}

static struct bh_error *add_trace(struct work *work)
{
	bool is_whole = false;
	BH_TRY(bh_html_trace(&work->html, bh_source_path(work->trace), work->call->limit,
			     &is_whole));
	if (!is_whole)
		bh_page_line(&work->call->console.page, BH_PLAIN,
			     "beamheap: warning: the trace is cut off before its summary");
	return NULL;
}

static struct bh_error *add_nodes(struct work *work)
{
	struct bh_invocation *call = work->call;
	call->operands[0] = work->nodes[work->node_count - 1];
	BH_TRY(bh_open_source(call));
	BH_TRY(bh_excerpt_init(work->excerpts, call->source, bh_style_of(call), call->limit));
	if (work->excerpts->verdict.inventory.stores)
		bh_inventory_warn_of_estimates(&work->excerpts->verdict.inventory, false);
	bh_begin_report(call);
	bh_html_node(&work->html, work->excerpts);
	return NULL;
}

static void print(const struct work *work)
{
	const struct bh_invocation *call = work->call;
	if (call->is_json) {
		struct bh_json json;
		bh_json_begin(&json, stdout, call->source, (struct bh_style){0});
		bh_json_value(&json, "file", bh_json_text(bh_bytes_of(call->output)));
		bh_json_value(&json, "file_bytes", bh_json_number(work->output.size_bytes));
		bh_json_end(&json);
	} else if (!work->output.is_stream) {
		struct bh_page page = bh_console_page(stdout);
		bh_page_line(&page, BH_PLAIN, "Wrote %s to %s; open it in a browser. It holds %s.",
			     bh_show_size(work->output.size_bytes).text, call->output,
			     call->show_data ? "samples of the data"
					     : "names and sizes, and no data");
	}
}

static struct bh_error *write_report(struct work *work)
{
	BH_TRY(sort_operands(work));
	BH_TRY(bh_output_init(&work->output, work->call->output));
	if (work->trace)
		BH_TRY(add_trace(work));
	if (work->node_count)
		BH_TRY(add_nodes(work));
	BH_TRY(bh_html_write(&work->html, &work->output));
	BH_TRY(bh_output_commit(&work->output));
	print(work);
	return NULL;
}

static struct bh_error *run(struct bh_invocation *call)
{
	struct work work = {call};
	bh_html_init(&work.html, call->show_data);
	struct bh_error *error = write_report(&work);
	for (size_t i = 0; i < MOST_NODES; i++)
		bh_excerpt_deinit(&work.excerpts[i]);
	bh_output_deinit(&work.output);
	bh_html_deinit(&work.html);
	return error;
}

const struct bh_command bh_report_command = {
	"report",
	"SOURCE... -o FILE.html",
	"one web page to explore and to send",
	"The page needs no network and no server. It opens on the verdict and the ledger, and\n"
	"leads to each process, table, binary and carrier. A trace adds its flame graphs.\n"
	"Long lists are cut, and the page says where; --limit 0 keeps them whole.\n\n"
	"Examples:\n"
	"  beamheap report 4121 -o node.html\n"
	"  beamheap report erl_crash.dump -o crash.html\n"
	"  beamheap report 4121 leaks.trace -o leak.html\n",
	8,
	BH_FOR_ALL | BH_FOR_READING | BH_FOR_SHOWING | BH_FOR_REPORT,
	run,
	7,
};
