#include "analysis/rounds/telling.h"

#include "analysis/diagnosis/explain.h"
#include "analysis/diagnosis/rules.h"
#include "analysis/rounds/place.h"

#define KEPT_WITHOUT_CAUSE                                                                         \
	"The calls add to this, and nothing removes as much. If it has a limit that it has not "   \
	"reached yet, warm up with more calls."

// The cause is one that a rising count proves by itself.
static const struct wording {
	const struct bh_finding_kind *kind;
	const char *one, *many;
	const struct bh_cause *cause;
	const char *remedy;
} wordings[] = {
	[BH_OF_MEMBERS] = {&bh_process_count_kind, "process", "processes", &bh_never_released_cause,
			   "Stop each process when its work is done, on errors too. If these end "
			   "by themselves, let the test wait for them."},
	[BH_OF_DATA] = {&bh_process_heap_kind, "byte", "bytes", NULL, KEPT_WITHOUT_CAUSE},
	[BH_OF_MESSAGES] = {&bh_mailbox_kind, "message", "messages", NULL,
			    "Messages stay until a `receive` takes them. Take these, or do not "
			    "send them. If the receiver is only slow, wait for it in the test."},
	[BH_OF_MONITORS] = {&bh_monitors_kind, "monitor", "monitors", &bh_never_released_cause,
			    "A monitor lasts until its target ends. Call [[demonitor(Ref, "
			    "[flush])|Process.demonitor(ref, [:flush])]] when the work is done."},
	[BH_OF_ALIASES] = {&bh_monitors_kind, "alias", "aliases", &bh_never_released_cause,
			   "Call [[unalias/1|:erlang.unalias/1]] when the reply has come or has "
			   "timed out."},
	[BH_OF_LIKE_TABLES] = {&bh_ets_table_kind, "table", "tables", &bh_never_released_cause,
			       "A table lasts until it is deleted or its owner ends. Call "
			       "[[ets:delete/1|:ets.delete/1]] when the work is done."},
	[BH_OF_ROWS] = {&bh_ets_table_kind, "row", "rows", NULL, KEPT_WITHOUT_CAUSE},
	[BH_OF_ROW_DATA] = {&bh_ets_table_kind, "byte", "bytes", NULL, KEPT_WITHOUT_CAUSE},
	[BH_OF_PENDING_TIMERS] = {&bh_timers_kind, "timer", "timers", &bh_never_released_cause,
				  "A timer lasts until it fires. Call [[erlang:cancel_timer/1|"
				  "Process.cancel_timer/1]] when it is no longer needed. If these "
				  "are meant to fire, let the test wait for them."},
	[BH_OF_OPEN_PORTS] = {&bh_ports_kind, "port", "ports", &bh_never_released_cause,
			      "A port lasts until it is closed or its owner ends. Close each when "
			      "its work is done, on errors too."},
	[BH_OF_TERM_KEYS] = {&bh_persistent_terms_kind, "term", "terms", &bh_never_released_cause,
			     "A persistent term lasts until it is erased. Keep data that comes "
			     "and goes in ETS."},
	[BH_OF_TERM_DATA] = {&bh_persistent_terms_kind, "byte", "bytes", NULL, KEPT_WITHOUT_CAUSE},
	[BH_OF_ATOM_NAMES] = {&bh_atoms_kind, "atom", "atoms", &bh_generated_names_cause,
			      "Atoms are never freed, and at their limit the VM ends. Keep such "
			      "names as binaries, or use [[binary_to_existing_atom/1|"
			      "String.to_existing_atom/1]]."},
	[BH_OF_LOADED_MODULES] = {&bh_code_kind, "module", "modules", &bh_generated_names_cause,
				  "A module stays until it is deleted and purged. Reuse a few "
				  "names for the code that is made."},
};

struct story {
	struct bh_rounds *rounds;
	struct bh_verdict *last;
	const struct bh_track *track;
	struct bh_finding *finding;
	bh_text subject;
};

static const struct bh_amount *last_level(const struct bh_rounds *rounds,
					  const struct bh_track *track)
{
	return &track->levels[rounds->tracks.reading_count - 1];
}

static uint64_t grown_bytes(const struct bh_rounds *rounds, const struct bh_track *track)
{
	return bh_less(last_level(rounds, track)->bytes, track->levels->bytes);
}

static bool is_of_slices(const struct bh_rounds *rounds, const struct bh_track *track)
{
	return bh_less(last_level(rounds, track)->pinned_bytes, track->levels->pinned_bytes) * 2 >
	       grown_bytes(rounds, track);
}

bool bh_may_borrow_cause(const struct bh_rounds *rounds, const struct bh_track *track)
{
	enum bh_quantity quantity = track->quantity;
	return (quantity <= BH_OF_MESSAGES || quantity == BH_OF_ROWS ||
		quantity == BH_OF_ROW_DATA) &&
	       !is_of_slices(rounds, track) &&
	       grown_bytes(rounds, track) * 2 > last_level(rounds, track)->bytes;
}

// Returns the path, or NULL.
static const char *cite_place(struct story *story, const struct bh_detail *old,
			      const struct bh_detail *new, const char *pinned_path)
{
	const struct bh_holder_row *holder = new ? bh_grown_holder(old, new) : NULL;
	if (holder)
		bh_cite(story->finding, "it grows at %s, whose shape is %s", holder->path,
			holder->shape ? holder->shape : "not known");
	if (pinned_path && is_of_slices(story->rounds, story->track))
		bh_cite(story->finding, "the slices are at %s", pinned_path);
	return holder ? holder->path : NULL;
}

static void look_into_process(struct story *story, struct bh_process_row *row)
{
	struct bh_verdict *first = &story->rounds->first;
	struct bh_process_row *before = bh_reading_process(&first->reading, row->vitals.pid);
	const struct bh_detail *old = before ? bh_detail_of(first, before) : NULL;
	const struct bh_detail *new = bh_detail_of(story->last, row);
	if (story->track->quantity == BH_OF_DATA) {
		BH_AUTO_FREE char *pinned_path = is_of_slices(story->rounds, story->track)
							 ? bh_pinned_path_of(story->last, row)
							 : NULL;
		bh_point_at(story->last, story->finding, cite_place(story, old, new, pinned_path));
		return;
	}
	const struct bh_mailbox_row *messages = new ? bh_grown_messages(old, new) : NULL;
	if (messages) {
		story->finding->path = bh_format("mailbox[%s]", messages->shape);
		bh_cite(story->finding, "it grows at %s", story->finding->path);
	}
}

// Whether a process stands for the leak of its group: it is new, or grew but has no leak of its
// own.
static bool is_example(const struct story *story, const struct bh_track *member)
{
	const struct bh_track *group = story->track;
	if (!member->pid || member->subject != group->subject)
		return false;
	if (group->quantity == BH_OF_MEMBERS)
		return member->quantity == BH_OF_DATA && !member->levels->is_seen;
	return member->quantity == group->quantity &&
	       !bh_track_leaks(&story->rounds->tracks, member, story->rounds->call_count);
}

// The one that has gained most, which need not be the largest.
static struct bh_process_row *find_leader(const struct story *story)
{
	const struct bh_track *leader = story->track;
	uint64_t most = 0;
	BH_EACH(track, story->rounds->tracks.all) {
		uint64_t growth = bh_less(bh_known(last_level(story->rounds, track)->value),
					  track->levels->value);
		if (!story->track->pid && growth > most && is_example(story, track)) {
			leader = track;
			most = growth;
		}
	}
	return &story->last->reading.processes.rows.at[leader->index];
}

static void tell_of_processes(struct story *story)
{
	static const char *const leads[] = {[BH_OF_MEMBERS] = "the number of",
					    [BH_OF_DATA] = "the live data of",
					    [BH_OF_MESSAGES] = "the mailbox of",
					    [BH_OF_MONITORS] = "the number of monitors set by",
					    [BH_OF_ALIASES] = "the number of aliases of"};
	const struct bh_track *track = story->track;
	struct bh_verdict *last = story->last;
	struct bh_process_row *row = find_leader(story);
	bh_text_printf(&story->subject, "%s %s", leads[track->quantity],
		       track->pid ? "" : "processes like ");
	bh_say_process(&story->subject, last->node, last->view.style, row);
	story->finding->pid = row->vitals.pid;
	bh_point_at(last, story->finding, NULL);
	if (track->quantity == BH_OF_DATA || track->quantity == BH_OF_MESSAGES)
		look_into_process(story, row);
	BH_EACH(other, last->reading.processes.rows)
		story->finding->process_count +=
			track->pid ? other == row : other->group_key == row->group_key;
	if (track->quantity == BH_OF_MEMBERS)
		bh_cite_activity(last, story->finding, row);
	if (track->quantity == BH_OF_MONITORS && row->vitals.ties.usual_peer) {
		BH_SAID peer = bh_pid_words(last, row->vitals.ties.usual_peer);
		bh_cite(story->finding, "most of its monitors are on %s", peer);
	}
}

static struct bh_table_row *same_table(struct bh_reading *reading, const struct bh_table_row *table)
{
	BH_EACH(other, reading->tables) {
		if (!strcmp(other->ets.id, table->ets.id))
			return other;
	}
	return NULL;
}

// Of the tables with like names, the one that has gained most.
static struct bh_table_row *find_table(const struct story *story)
{
	struct bh_reading *reading = &story->last->reading;
	struct bh_table_row *leader = &reading->tables.at[story->track->index];
	uint64_t most = 0;
	BH_EACH(table, reading->tables) {
		if (bh_table_family(reading->node, &table->ets) != story->track->subject)
			continue;
		const struct bh_table_row *old = same_table(&story->rounds->first.reading, table);
		uint64_t growth = bh_less(table->total_bytes, old ? old->total_bytes : 0);
		leader = growth > most ? table : leader;
		most = bh_max(most, growth);
	}
	return leader;
}

static void tell_of_tables(struct story *story)
{
	struct bh_reading *first = &story->rounds->first.reading;
	struct bh_reading *reading = &story->last->reading;
	struct bh_table_row *table = find_table(story);
	struct bh_finding *finding = story->finding;
	bool are_more = story->track->quantity == BH_OF_LIKE_TABLES;
	BH_SAID name = bh_name_words(story->last, table->ets.name);
	BH_SAID owner = bh_pid_words(story->last, table->ets.owner);
	bh_text_printf(&story->subject, "%s %s", are_more ? "the number of tables like" : "table",
		       name);
	bh_name_table(story->last, finding, table);
	bh_point_to(story->last, finding, "ets", are_more ? NULL : finding->table);
	if (!are_more) {
		struct bh_table_row *old = same_table(first, table);
		const char *path =
			cite_place(story, old ? &bh_reading_contents(first, old)->detail : NULL,
				   &bh_reading_contents(reading, table)->detail,
				   bh_binaries_of(&reading->binaries,
						  (struct bh_owner){BH_OF_TABLE, table->index})
					   ->pinned_path);
		finding->path = path ? bh_format("%s", path) : NULL;
	}
	bh_cite(finding, "its owner is %s", owner);
}

static bh_term usual_owner(const struct bh_verdict *verdict, bh_term driver)
{
	struct bh_map counts = {0};
	bh_term owner = BH_NONE;
	uint64_t most = 0;
	BH_EACH(port, verdict->reading.stores->ports) {
		uint64_t count = port->driver == driver ? ++*bh_map_at(&counts, port->owner) : 0;
		owner = count > most ? port->owner : owner;
		most = bh_max(most, count);
	}
	bh_map_deinit(&counts);
	return owner;
}

static void tell_of_store(struct story *story)
{
	const struct bh_store_summaries *stores = &story->last->reading.summaries;
	enum bh_quantity quantity = story->track->quantity;
	size_t index = story->track->index;
	struct bh_finding *finding = story->finding;
	bh_point_to(story->last, finding, "memory", NULL);
	if (quantity == BH_OF_PENDING_TIMERS) {
		const struct bh_timer_row *row = &stores->timers.at[index];
		bh_text_printf(&story->subject, "the number of timers with %s", row->shape);
		finding->pid = row->pid;
		finding->path = bh_format("timers[%s]", row->shape);
		BH_SAID receiver = row->pid    ? bh_pid_words(story->last, row->pid)
				   : row->name ? bh_name_words(story->last, row->name)
					       : NULL;
		if (receiver)
			bh_cite(finding, "the receiver that has most of them is %s", receiver);
	} else if (quantity == BH_OF_OPEN_PORTS) {
		BH_SAID driver = bh_name_words(story->last, stores->ports.at[index].driver);
		bh_text_printf(&story->subject, "the number of open %s ports", driver);
		finding->pid = usual_owner(story->last, stores->ports.at[index].driver);
		BH_SAID owner = finding->pid ? bh_pid_words(story->last, finding->pid) : NULL;
		if (owner)
			bh_cite(finding, "the owner that has most of them is %s", owner);
	} else if (quantity == BH_OF_ATOM_NAMES) {
		bh_text_add(&story->subject, "the number of atoms");
		bh_text line = {0};
		BH_EACH(name, stores->atoms.newest)
			bh_text_printf(&line, "%s%s", line.count ? ", " : "the newest are ", *name);
		bh_cite_text(finding, &line);
	} else if (quantity == BH_OF_LOADED_MODULES) {
		bh_text_add(&story->subject, "the number of modules");
	} else {
		const struct bh_term_row *row = &stores->terms.at[index];
		bh_text_printf(&story->subject, "the %s of persistent terms with the key %s",
			       quantity == BH_OF_TERM_KEYS ? "number" : "size", row->key);
		bh_cite(finding, "the largest value has the shape %s", row->shape);
	}
}

static void cite_levels(const struct story *story, const struct wording *wording)
{
	bh_text line = {0};
	bh_text_printf(&line, "the %s in each reading:", wording->many);
	for (size_t i = 0; i < story->rounds->tracks.reading_count; i++)
		bh_text_printf(&line, "%s %s", i ? " ->" : "",
			       bh_show_count(story->track->levels[i].value).text);
	bh_cite_text(story->finding, &line);
}

static void cite_room(const struct story *story)
{
	const struct bh_track *track = story->track;
	uint64_t growth = last_level(story->rounds, track)->value - track->levels->value;
	if (bh_is_in_bytes(track->quantity) && story->finding->bytes > growth)
		bh_cite(story->finding,
			"beside that, the unused room in binaries that were built by appending "
			"grew by %s",
			bh_show_size(story->finding->bytes - growth).text);
}

static char *summarise(struct story *story, const struct wording *wording)
{
	const struct bh_rounds *rounds = story->rounds;
	uint64_t calls = rounds->call_count * (rounds->tracks.reading_count - 1);
	uint64_t growth = last_level(rounds, story->track)->value - story->track->levels->value;
	const char *subject = bh_text_string(&story->subject);
	if (growth % calls)
		return bh_format("%s grew by %s in %s calls", subject,
				 bh_show_many(growth, wording->one, wording->many).text,
				 bh_show_count(calls).text);
	return bh_format("%s grew by %s for each call", subject,
			 bh_show_many(growth / calls, wording->one, wording->many).text);
}

// The process that makes the calls waits in the package while it is read, which is no fault of its.
static bool is_callers_mailbox(const struct story *story)
{
	if (story->track->quantity != BH_OF_MESSAGES)
		return false;
	const struct bh_site *current =
		bh_reading_process(&story->last->reading, story->finding->pid)->vitals.current;
	return current && bh_atom_is(story->last->node, current->module, "beamheap_command");
}

// A case about all the tables of an owner, or about another member of a group, says nothing of this
// leak. Nor does one about copies or garbage, which are not why data is added.
static bool is_about_leak(const struct story *story, const struct bh_case *found)
{
	if (found->finding.kind == &bh_duplicates_kind || found->finding.kind == &bh_garbage_kind)
		return false;
	if (story->finding->table)
		return !found->evidence.hoard.what &&
		       found->evidence.copy_bytes * 2 < found->evidence.bytes;
	return found->suspects.count &&
	       (!story->track->pid || found->finding.pid == story->track->pid);
}

static void borrow_cause(const struct story *story)
{
	__typeof__(story->last->cases) all = story->last->cases;
	__typeof__(all) fitting = {0};
	BH_EACH(found, all) {
		if (is_about_leak(story, *found))
			BH_PUSH(fitting, *found);
	}
	story->last->cases = fitting;
	bh_explain_growth(story->last, story->finding);
	story->last->cases = all;
	free((void *)fitting.at);
}

static void give_cause(const struct story *story, const struct wording *wording)
{
	struct bh_finding *finding = story->finding;
	if (is_callers_mailbox(story)) {
		finding->cause = bh_unmatched_messages_cause.name;
		bh_advise_text(
			finding,
			"These are sent to the process that makes the calls, and the function "
			"does not receive them. Receive them, or do not send them.");
	} else if (bh_may_borrow_cause(story->rounds, story->track)) {
		borrow_cause(story);
	}
	if (finding->cause)
		return;
	if (is_of_slices(story->rounds, story->track)) {
		finding->kind = &bh_pinned_binary_kind;
		finding->cause = bh_slices_cause.name;
		bh_advise_text(finding,
			       "A slice keeps all of the binary that it was cut from. Copy "
			       "it with [[binary:copy/1|:binary.copy/1]] before it is kept, "
			       "and check that something removes it.");
	} else if (wording->cause) {
		finding->cause = wording->cause->name;
		bh_advise_text(finding, wording->remedy);
	} else {
		bh_suggest(finding, wording->remedy);
	}
}

void bh_tell_of_leak(struct bh_rounds *rounds, const struct bh_track *track)
{
	const struct wording *wording = &wordings[track->quantity];
	struct story story = {.rounds = rounds,
			      .last = &rounds->last,
			      .track = track,
			      .finding = bh_findings_add(&rounds->findings, wording->kind, true,
							 grown_bytes(rounds, track), NULL)};
	story.finding->is_elixir = rounds->style.is_elixir;
	cite_levels(&story, wording);
	if (track->quantity <= BH_OF_ALIASES)
		tell_of_processes(&story);
	else if (track->quantity <= BH_OF_ROW_DATA)
		tell_of_tables(&story);
	else
		tell_of_store(&story);
	cite_room(&story);
	story.finding->summary = summarise(&story, wording);
	give_cause(&story, wording);
	bh_text_deinit(&story.subject);
}
