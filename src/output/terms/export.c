#include "output/terms/export.h"

#include "analysis/path/narrow.h"
#include "graph/flat.h"
#include "graph/state.h"
#include "term/encode.h"
#include "term/etf.h"
#include "term/print.h"

#define ALWAYS_ALLOWED BH_GIB
#define ALLOWED_GROWTH 8 // times the size with sharing

struct writer {
	struct bh_export *export;
	struct bh_process *process;
	bh_text out;
	struct bh_error *error;
};

static struct bh_error *write_out(void *output, const void *bytes, size_t size)
{
	return bh_output_write(output, bytes, size);
}

static void in_text(struct writer *writer, const char *text)
{
	if (!writer->export->is_etf)
		bh_text_add(&writer->out, text);
}

static void put_term(struct writer *writer, bh_term term)
{
	struct bh_export *export = writer->export;
	if (!writer->error)
		writer->error = (export->is_etf ? bh_encode_term : bh_print_term)(
			writer->process, term, &writer->out, write_out, export->output,
			&export->unreadable_count);
}

static void put_atom(struct writer *writer, const char *text)
{
	if (writer->export->is_etf)
		bh_etf_put_atom(&writer->out, bh_bytes_of(text));
	else
		bh_text_add(&writer->out, text);
}

static void put_known(struct writer *writer, bh_term term)
{
	if (term)
		put_term(writer, term);
	else
		put_atom(writer, "undefined");
}

static void open_container(struct writer *writer, enum bh_etf_tag tag, uint64_t count)
{
	in_text(writer, tag == BH_ETF_MAP ? "#{" : tag == BH_ETF_TUPLE ? "{" : "[");
	if (writer->export->is_etf && count) {
		bh_etf_put_number(&writer->out, tag, 1);
		bh_etf_put_number(&writer->out, count, 4);
	}
}

static void close_list(struct writer *writer)
{
	BH_PUSH(writer->out, writer->export->is_etf ? BH_ETF_NIL : ']');
}

static void put_key(struct writer *writer, const char *separator, const char *key)
{
	in_text(writer, separator);
	put_atom(writer, key);
	in_text(writer, " => ");
}

static void put_list(struct writer *writer, const bh_term *terms, uint64_t count,
		     const char *separator)
{
	open_container(writer, BH_ETF_LIST, count);
	for (uint64_t i = 0; i < count; i++) {
		in_text(writer, i ? separator : "");
		put_term(writer, terms[i]);
	}
	close_list(writer);
}

static void put_frame(struct writer *writer, const struct bh_frame *frame)
{
	const struct bh_site site = frame->site ? *frame->site : (struct bh_site){0};
	open_container(writer, BH_ETF_MAP, 5);
	put_key(writer, "", "module");
	put_known(writer, site.module);
	put_key(writer, ", ", "function");
	put_known(writer, site.function);
	put_key(writer, ", ", "arity");
	put_known(writer, frame->site ? bh_make_small(site.arity) : BH_NONE);
	put_key(writer, ", ", "line");
	put_known(writer, site.line ? bh_make_small(site.line) : BH_NONE);
	put_key(writer, ", ", "slots");
	put_list(writer, frame->slots, frame->slot_count, ",");
	in_text(writer, "}");
}

static void put_message(struct writer *writer, const struct bh_message *message)
{
	if (!message->encoded) {
		put_term(writer, message->term);
		return;
	}
	struct bh_bytes bytes = writer->process->encoded.at[message->encoded - 1].bytes;
	if (writer->export->is_etf) {
		bh_text_append(&writer->out, bytes.at, bytes.size);
		return;
	}
	BH_AUTO_TEXT bh_text whole = {0};
	BH_PUSH(whole, (char)BH_ETF_VERSION);
	bh_text_append(&whole, bytes.at, bytes.size);
	bh_text_add(&writer->out, "{'$encoded',");
	bh_print_bytes(&writer->out, (struct bh_bytes){whole.at, whole.count});
	BH_PUSH(writer->out, '}');
}

static void put_pair(struct writer *writer, bh_term first, bh_term second)
{
	open_container(writer, BH_ETF_TUPLE, 2);
	put_known(writer, first);
	in_text(writer, ",");
	put_known(writer, second);
	in_text(writer, "}");
}

static bh_term state_at(const bh_states *states, const char *path)
{
	BH_EACH(state, *states) {
		if (!strcmp(state->path, path))
			return state->term;
	}
	return BH_NONE;
}

// A gen_statem's is {Name, Data}, and a gen_event's a {Module, State} for each handler.
static void put_state(struct writer *writer, const bh_states *states)
{
	put_key(writer, ",\n  ", "state");
	if (state_at(states, "state")) {
		put_term(writer, state_at(states, "state"));
	} else if (!states->at->module || state_at(states, "state.data")) {
		put_pair(writer, state_at(states, "state.name"), state_at(states, "state.data"));
	} else {
		open_container(writer, BH_ETF_LIST, states->count);
		BH_EACH(state, *states) {
			in_text(writer, state == states->at ? "" : ",\n    ");
			put_pair(writer, state->module, state->term);
		}
		close_list(writer);
	}
}

static void put_process(struct writer *writer)
{
	const struct bh_process *process = writer->process;
	bh_states states = {0};
	bh_find_all_states(writer->process, (struct bh_style){.show_data = true}, &states);
	if (writer->export->is_etf)
		BH_PUSH(writer->out, (char)BH_ETF_VERSION);
	in_text(writer, "%% coding: utf-8\n");
	open_container(writer, BH_ETF_MAP, 6 + (states.count != 0));
	put_key(writer, "", "pid");
	put_term(writer, process->vitals.pid);
	put_key(writer, ",\n  ", "name");
	put_known(writer, process->vitals.name);
	if (states.count)
		put_state(writer, &states);
	BH_EACH(state, states)
		free(state->path);
	free(states.at);
	put_key(writer, ",\n  ", "stack");
	open_container(writer, BH_ETF_LIST, process->frames.count);
	BH_EACH(frame, process->frames) {
		in_text(writer, frame == process->frames.at ? "\n    " : ",\n    ");
		put_frame(writer, frame);
	}
	close_list(writer);
	put_key(writer, ",\n  ", "arguments");
	put_list(writer, process->arguments.at, process->arguments.count, ",\n    ");
	put_key(writer, ",\n  ", "dictionary");
	put_list(writer, process->dictionary.at, process->dictionary.count, ",\n    ");
	put_key(writer, ",\n  ", "messages");
	open_container(writer, BH_ETF_LIST, process->messages.count);
	BH_EACH(message, process->messages) {
		in_text(writer, message == process->messages.at ? "\n    " : ",\n    ");
		put_message(writer, message);
	}
	close_list(writer);
	in_text(writer, "}.\n");
}

// Neither format can say that two terms are one.
static struct bh_error *check_size(const struct bh_export *export, struct bh_process *process)
{
	struct bh_marks marks;
	double flat = 0;
	bh_marks_init(&marks, process);
	uint64_t shared = (marks.roots.words + marks.mailbox.words) * BH_WORD +
			  (process->narrowed_to ? marks.roots.all_binary_bytes
						: bh_known(process->vitals.binary_bytes));
	struct bh_error *error = bh_flat_size(&marks, &flat);
	bh_marks_deinit(&marks);
	uint64_t limit = export->max_flat_bytes != BH_UNKNOWN
				 ? export->max_flat_bytes
				 : bh_max(ALWAYS_ALLOWED, ALLOWED_GROWTH * shared);
	if (error || flat <= (double)limit)
		return error;
	BH_AUTO_FREE char *size = flat < 0x1p63
					  ? bh_format("%s", bh_show_size((uint64_t)flat).text)
					  : bh_format("%.1e bytes", flat < 1e308 ? flat : 1e308);
	return bh_error_hint(
		bh_error_create(BH_TOO_LARGE,
				"the process's terms take %s, but would take %s without their "
				"sharing, which an export cannot keep; the limit is %s",
				bh_show_size(shared).text, size, bh_show_size(limit).text),
		"`beamheap snap --process` saves it with the sharing. --max-size raises the "
		"limit.");
}

// file:consult/1 gives a list in any case. The external format has one unless a single term is
// meant.
static void put_terms(struct writer *writer, const bh_words *terms)
{
	const struct bh_path *path = writer->export->path;
	bool is_one = terms->count == 1 && !bh_path_has_step(path, BH_EACH_STEP, 0) &&
		      !bh_path_has_step(path, BH_KEYS_STEP, 0);
	if (writer->export->is_etf)
		BH_PUSH(writer->out, (char)BH_ETF_VERSION);
	if (writer->export->is_etf && !is_one) {
		put_list(writer, terms->at, terms->count, "");
		return;
	}
	in_text(writer, "%% coding: utf-8\n");
	BH_EACH(term, *terms) {
		put_term(writer, *term);
		in_text(writer, ".\n");
	}
}

static struct bh_error *put_path(struct writer *writer)
{
	struct bh_process *process = writer->process;
	const struct bh_export *export = writer->export;
	bh_words terms = {0};
	struct bh_error *error = bh_terms_at_path(process, export->style, export->path, &terms);
	if (!error) {
		struct bh_process whole;
		bh_narrow(process, export->path->text, &terms, &whole);
		error = check_size(export, process);
		bh_widen(process, &whole);
	}
	if (!error)
		put_terms(writer, &terms);
	free(terms.at);
	return error;
}

struct bh_error *bh_export_process(struct bh_export *export, struct bh_process *process)
{
	struct writer writer = {.export = export, .process = process};
	BH_TRY(export->path ? put_path(&writer) : check_size(export, process));
	if (!export->path)
		put_process(&writer);
	if (!writer.error)
		writer.error = bh_output_write(export->output, writer.out.at, writer.out.count);
	bh_text_deinit(&writer.out);
	return writer.error;
}
