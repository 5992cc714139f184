#include "output/export.h"

#include "graph/flat.h"
#include "model/etf.h"
#include "model/print.h"
#include "output/encode.h"

#define ALWAYS_ALLOWED BH_GIB
#define ALLOWED_GROWTH 8 // times the size with sharing

struct scribe {
	struct bh_export *export;
	struct bh_process *process;
	bh_text out;
	struct bh_error *error;
};

static struct bh_error *write_out(void *output, const void *bytes, size_t size)
{
	return bh_output_write(output, bytes, size);
}

static void in_text(struct scribe *scribe, const char *text)
{
	if (!scribe->export->is_etf)
		bh_text_add(&scribe->out, text);
}

static void put_term(struct scribe *scribe, bh_term term)
{
	struct bh_export *export = scribe->export;
	if (!scribe->error)
		scribe->error = (export->is_etf ? bh_encode_term : bh_print_term)(
			scribe->process, term, &scribe->out, write_out, export->output,
			&export->unreadable_count);
}

static void put_atom(struct scribe *scribe, const char *text)
{
	if (scribe->export->is_etf)
		bh_etf_put_atom(&scribe->out, bh_bytes_of(text));
	else
		bh_text_add(&scribe->out, text);
}

static void put_known(struct scribe *scribe, bh_term term)
{
	if (term)
		put_term(scribe, term);
	else
		put_atom(scribe, "undefined");
}

static void open_container(struct scribe *scribe, enum bh_etf_tag tag, uint64_t count)
{
	in_text(scribe, tag == BH_ETF_MAP ? "#{" : "[");
	if (scribe->export->is_etf && count) {
		bh_etf_put_number(&scribe->out, tag, 1);
		bh_etf_put_number(&scribe->out, count, 4);
	}
}

static void close_list(struct scribe *scribe)
{
	BH_PUSH(scribe->out, scribe->export->is_etf ? BH_ETF_NIL : ']');
}

static void put_key(struct scribe *scribe, const char *separator, const char *key)
{
	in_text(scribe, separator);
	put_atom(scribe, key);
	in_text(scribe, " => ");
}

static void put_list(struct scribe *scribe, const bh_term *terms, uint64_t count,
		     const char *separator)
{
	open_container(scribe, BH_ETF_LIST, count);
	for (uint64_t i = 0; i < count; i++) {
		in_text(scribe, i ? separator : "");
		put_term(scribe, terms[i]);
	}
	close_list(scribe);
}

static void put_frame(struct scribe *scribe, const struct bh_frame *frame)
{
	const struct bh_site site = frame->site ? *frame->site : (struct bh_site){0};
	open_container(scribe, BH_ETF_MAP, 5);
	put_key(scribe, "", "module");
	put_known(scribe, site.module);
	put_key(scribe, ", ", "function");
	put_known(scribe, site.function);
	put_key(scribe, ", ", "arity");
	put_known(scribe, frame->site ? bh_make_small(site.arity) : BH_NONE);
	put_key(scribe, ", ", "line");
	put_known(scribe, site.line ? bh_make_small(site.line) : BH_NONE);
	put_key(scribe, ", ", "slots");
	put_list(scribe, frame->slots, frame->slot_count, ",");
	in_text(scribe, "}");
}

static void put_message(struct scribe *scribe, const struct bh_message *message)
{
	if (!message->encoded) {
		put_term(scribe, message->term);
		return;
	}
	struct bh_bytes bytes = scribe->process->encoded.at[message->encoded - 1].bytes;
	if (scribe->export->is_etf) {
		bh_text_append(&scribe->out, bytes.at, bytes.size);
		return;
	}
	BH_AUTO_TEXT bh_text whole = {0};
	BH_PUSH(whole, (char)BH_ETF_VERSION);
	bh_text_append(&whole, bytes.at, bytes.size);
	bh_text_add(&scribe->out, "{'$encoded',");
	bh_print_bytes(&scribe->out, (struct bh_bytes){whole.at, whole.count});
	BH_PUSH(scribe->out, '}');
}

static void put_process(struct scribe *scribe)
{
	const struct bh_process *process = scribe->process;
	if (scribe->export->is_etf)
		BH_PUSH(scribe->out, (char)BH_ETF_VERSION);
	in_text(scribe, "%% coding: utf-8\n");
	open_container(scribe, BH_ETF_MAP, 6);
	put_key(scribe, "", "pid");
	put_term(scribe, process->vitals.pid);
	put_key(scribe, ",\n  ", "name");
	put_known(scribe, process->vitals.name);
	put_key(scribe, ",\n  ", "stack");
	open_container(scribe, BH_ETF_LIST, process->frames.count);
	BH_EACH(frame, process->frames) {
		in_text(scribe, frame == process->frames.at ? "\n    " : ",\n    ");
		put_frame(scribe, frame);
	}
	close_list(scribe);
	put_key(scribe, ",\n  ", "arguments");
	put_list(scribe, process->arguments.at, process->arguments.count, ",\n    ");
	put_key(scribe, ",\n  ", "dictionary");
	put_list(scribe, process->dictionary.at, process->dictionary.count, ",\n    ");
	put_key(scribe, ",\n  ", "messages");
	open_container(scribe, BH_ETF_LIST, process->messages.count);
	BH_EACH(message, process->messages) {
		in_text(scribe, message == process->messages.at ? "\n    " : ",\n    ");
		put_message(scribe, message);
	}
	close_list(scribe);
	in_text(scribe, "}.\n");
}

// Neither format can say that two terms are one.
static struct bh_error *check_size(const struct bh_export *export, struct bh_process *process)
{
	struct bh_marks marks;
	double flat = 0;
	bh_marks_init(&marks, process);
	uint64_t shared = (marks.roots.words + marks.mailbox.words) * BH_WORD +
			  bh_known(process->vitals.binary_bytes);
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
	return bh_error_hint(bh_error_create(BH_TOO_LARGE,
					     "the process's terms take %s, but would take %s "
					     "without their sharing, which "
					     "an export cannot keep; the limit is %s",
					     bh_show_size(shared).text, size,
					     bh_show_size(limit).text),
			     "`beamheap snap --process` saves it with the sharing. --max-size "
			     "raises the limit.");
}

struct bh_error *bh_export_process(struct bh_export *export, struct bh_process *process)
{
	BH_TRY(check_size(export, process));
	struct scribe scribe = {export, process};
	put_process(&scribe);
	if (!scribe.error)
		scribe.error = bh_output_write(export->output, scribe.out.at, scribe.out.count);
	bh_text_deinit(&scribe.out);
	return scribe.error;
}
