// A process's stack, dictionary and mailbox.
#include "source/crash_dump/heap.h"
#include "term/object.h"

#define LAST_WITH_CP 22 // the release
#define CATCH ((bh_term)0x1b)
// If this little of the used heap is out of reach, what the dump left out cannot matter.
#define NEGLIGIBLE_SHARE 50

static bh_term take_root_line(struct bh_dump_builder *builder, struct bh_text_cursor *text)
{
	bh_term term = bh_take_root(builder, text);
	bh_take_until(text, '\n');
	return term ? term : bh_build_unreadable(builder);
}

static bool skip_empty_lines(struct bh_text_cursor *text)
{
	while (bh_eat(text, "\n") || bh_eat(text, "\r"))
		continue;
	return text->at < text->end;
}

// Up to OTP 22 a frame's return address comes before its slots, and later after them.
// The program counter of a running process is where it was when it last began to run. That is no
// frame of its own if the stack has the same function.
static void drop_stale_frame(struct bh_process *process)
{
	struct bh_frame *first = process->frames.at;
	if (process->vitals.status != BH_RUNNING || !process->frames.count || first->slot_count ||
	    !first->site)
		return;
	for (size_t i = 1; i < process->frames.count; i++) {
		const struct bh_site *site = first[i].site;
		if (site && site->module == first->site->module &&
		    site->function == first->site->function && site->arity == first->site->arity) {
			memmove(first, first + 1, --process->frames.count * sizeof(*first));
			return;
		}
	}
}

static void read_stack(struct bh_dump_builder *builder, const struct bh_dumped_process *dumped)
{
	struct bh_dump *dump = builder->dump;
	struct bh_process *process = &builder->process;
	struct bh_text_cursor text = bh_dump_text(dump, dumped->parts[BH_DUMPED_STACK]);
	const struct bh_site *waiting = NULL;
	uint64_t words = 0;
	BH_PUSH(process->frames, (struct bh_frame){.site = dumped->vitals.current});
	if (dumped->caller)
		BH_PUSH(process->frames, (struct bh_frame){.site = dumped->caller});
	for (; skip_empty_lines(&text); words++) {
		bh_take_until(&text, ':');
		if (bh_eat(&text, "SReturn addr ")) {
			const struct bh_site *site = bh_intern_location(
				&dump->symbols, &builder->cache, bh_take_line(&text));
			if (dump->node.release > LAST_WITH_CP)
				BH_PUSH(process->frames, (struct bh_frame){.site = site});
			else if (words)
				BH_PUSH(process->frames, (struct bh_frame){.site = waiting});
			waiting = site;
			continue;
		}
		bool is_catch = bh_eat(&text, "SCatch ");
		if (is_catch)
			bh_take_line(&text);
		bh_term term = is_catch ? CATCH : take_root_line(builder, &text);
		BH_PUSH(builder->slots, term);
		BH_LAST(process->frames).slot_count++;
	}
	while (process->frames.count && !BH_LAST(process->frames).site &&
	       !BH_LAST(process->frames).slot_count)
		process->frames.count--;
	drop_stale_frame(process);
	size_t used = 0;
	BH_EACH(frame, process->frames) {
		frame->slots = frame->slot_count ? builder->slots.at + used : NULL;
		used += frame->slot_count;
	}
	process->vitals.stack_bytes = words * bh_word_bytes(&dump->node);
}

// From another node: "D<count>:", that many atoms, and the term in the external format.
static bh_term take_encoded(struct bh_dump_builder *builder, struct bh_text_cursor *text)
{
	bh_words atoms = {0};
	uint64_t count = bh_take_hex(text);
	bool is_sound = bh_eat(text, ":");
	while (is_sound && atoms.count < count) {
		BH_PUSH(atoms, bh_take_root(builder, text));
		is_sound = bh_is_atom(BH_LAST(atoms));
	}
	bh_term term = is_sound && bh_eat(text, "E") && bh_take_data(builder, text)
			       ? bh_build_external(
					 builder,
					 (struct bh_bytes){builder->bytes.at, builder->bytes.count},
					 &atoms)
			       : bh_build_unreadable(builder);
	free(atoms.at);
	return term;
}

// A message is followed by its trace token.
static void read_messages(struct bh_dump_builder *builder, struct bh_text_cursor text)
{
	const struct bh_node *node = &builder->dump->node;
	uint32_t overhead_bytes =
		node->release >= 20 && bh_word_bytes(node) == BH_WORD ? BH_MESSAGE_BYTES : 0;
	while (skip_empty_lines(&text)) {
		bh_term term = bh_eat(&text, "D") ? take_encoded(builder, &text)
						  : bh_take_root(builder, &text);
		BH_PUSH(builder->process.messages,
			(struct bh_message){.term = term ? term : bh_build_unreadable(builder),
					    .overhead_bytes = overhead_bytes});
		bh_take_until(&text, '\n');
	}
}

static void find_initial_call(struct bh_dump_builder *builder)
{
	struct bh_process *process = &builder->process;
	bh_term call = bh_dictionary_get(process, "$initial_call");
	bh_term arity = bh_element(process, call, 3, 2);
	struct bh_site site = {.module = bh_element(process, call, 3, 0),
			       .function = bh_element(process, call, 3, 1),
			       .arity = (uint8_t)bh_small_value(arity)};
	if (bh_is_atom(site.module) && bh_is_atom(site.function) && bh_is_small(arity))
		process->vitals.initial_call =
			bh_keep_site(&builder->dump->symbols, &builder->cache, &site);
}

// Argument registers and the variables of closures are not in a dump. Before format 0.5, literals
// are, among the terms of the first process that has them.
static void judge_roots(struct bh_dump_builder *builder, const struct bh_dumped_process *dumped)
{
	struct bh_vitals *vitals = &builder->process.vitals;
	uint64_t word = bh_word_bytes(&builder->dump->node);
	uint64_t used = dumped->used_words + vitals->queue_bytes / word;
	bool may_lack = vitals->has_hidden_roots || builder->lacks_terms ||
			vitals->status == BH_RUNNING || vitals->gap;
	vitals->has_hidden_roots =
		(may_lack && bh_less(used, builder->terms.words.count) * NEGLIGIBLE_SHARE > used) ||
		(!builder->dump->is_base64 && builder->terms.words.count > used);
}

struct bh_process *bh_dump_load(struct bh_dump_builder *builder,
				const struct bh_dumped_process *dumped, unsigned jobs)
{
	struct bh_dump *dump = builder->dump;
	struct bh_process *process = &builder->process;
	bh_dump_builder_begin(builder);
	process->vitals = dumped->vitals;
	builder->tally = (struct bh_tally){.unused_bytes = dumped->tally.unused_bytes,
					   .binary_bytes = dumped->tally.binary_bytes};
	process->owner.id = dumped->vitals.pid;
	if (!bh_has_terms(&dumped->vitals))
		return process;
	bh_build_objects(builder, bh_dump_text(dump, dumped->parts[BH_DUMPED_HEAP]), jobs);
	read_stack(builder, dumped);
	read_messages(builder, bh_dump_text(dump, dumped->parts[BH_DUMPED_MESSAGES]));
	bh_words entries = {0};
	for (struct bh_text_cursor text = bh_dump_text(dump, dumped->parts[BH_DUMPED_DICTIONARY]);
	     skip_empty_lines(&text);)
		BH_PUSH(entries, take_root_line(builder, &text));
	bh_dump_builder_finish(builder);
	BH_EACH(entry, entries) {
		if (bh_element(process, *entry, 2, 0))
			BH_PUSH(process->dictionary, *entry);
	}
	free(entries.at);
	builder->dump->processes.at[dumped->vitals.handle].tally = builder->tally;
	if (builder->has_hole)
		process->vitals.gap = BH_GAP_PARTIAL;
	find_initial_call(builder);
	judge_roots(builder, dumped);
	process->vitals.binary_bytes = 0;
	BH_EACH(binary, process->binaries)
		process->vitals.binary_bytes += binary->size_bytes;
	return process;
}
