// From what the user typed to a process.
#include "model/print.h"
#include "source/source.h"

#define LONGEST_LABEL 1024

struct search {
	const char *name;
	struct bh_listing first;
	uint64_t count;
};

// "<0.123.0>", "#PID<0.123.0>" and "0.123.0" all give "<0.123.0>"; a name gives NULL.
static char *normal_pid(const char *text)
{
	text += bh_starts_with(text, "#PID") ? strlen("#PID") : 0;
	text += *text == '<';
	size_t length = strspn(text, "0123456789.");
	const char *dot = memchr(text, '.', length);
	if (!dot || !strchr(dot + 1, '.') || (text[length] && strcmp(text + length, ">") != 0))
		return NULL;
	return bh_format("<%.*s>", (int)length, text);
}

static bool atom_matches(struct bh_node *node, bh_term atom, const char *name, bool exactly)
{
	struct bh_bytes text = bh_atom_text(node, atom);
	if (exactly || !text.at)
		return bh_bytes_are(text, name);
	for (int is_elixir = 0; is_elixir <= 1; is_elixir++) {
		BH_AUTO_TEXT bh_text written = {0};
		bh_put_atom_text(&written, text, is_elixir);
		if (!strcmp(bh_text_string(&written), name))
			return true;
	}
	return false;
}

// Compares without spaces, and without the quotes of a string or a binary.
static bool reads_as(const char *written, const char *name)
{
	static const char ignored[] = " \"<>";
	for (;; written++, name++) {
		written += strspn(written, ignored);
		name += strspn(name, ignored);
		if (*written != *name || !*name)
			return *written == *name;
	}
}

static struct bh_error *check_label(void *context, struct bh_process *process, unsigned worker)
{
	(void)worker;
	struct search *search = context;
	bh_term label = bh_dictionary_get(process, "$process_label");
	bool matches = atom_matches(process->node, label, search->name, true);
	for (int style = 0; label && style < 4 && !matches; style++) {
		BH_AUTO_TEXT bh_text written = {0};
		bh_print_preview(&written, process, (struct bh_style){style & 1, style & 2}, label,
				 LONGEST_LABEL);
		matches = reads_as(bh_text_string(&written), search->name);
	}
	if (matches && !search->count++)
		search->first = (struct bh_listing){process->vitals.pid, process->vitals.name,
						    process->vitals.handle};
	return NULL;
}

static struct bh_error *find_among(struct bh_source *source, const bh_listings *listings,
				   struct search *search)
{
	if (!search->name && listings->count == 1) {
		*search = (struct search){NULL, listings->at[0], 1};
		return NULL;
	}
	if (!search->name)
		return bh_error_create(BH_CORRUPT, "the source does not hold exactly one process");
	BH_AUTO_FREE char *pid = normal_pid(search->name);
	for (int exactly = 1; exactly >= (pid != NULL); exactly--) {
		BH_EACH(listing, *listings) {
			if (pid ? !strcmp(bh_show_pid(source->node, listing->pid).text, pid)
				: atom_matches(source->node, listing->name, search->name,
					       exactly)) {
				search->first = *listing;
				search->count = 1;
				return NULL;
			}
		}
	}
	for (size_t i = 0; i < listings->count && !pid; i++)
		BH_TRY(source->operations->load(source, listings->at[i], true, check_label,
						search));
	return NULL;
}

struct bh_error *bh_source_find(struct bh_source *source, const char *name,
				struct bh_listing *found)
{
	bh_listings listings = {0};
	struct search search = {name};
	struct bh_error *error = source->operations->list(source, &listings);
	if (!error)
		error = find_among(source, &listings, &search);
	free(listings.at);
	*found = search.first;
	if (error || search.count == 1)
		return error;
	if (search.count)
		error = bh_error_create(BH_FAILED, "%s processes have the label %s; one is %s",
					bh_show_count(search.count).text, name,
					bh_show_pid(source->node, search.first.pid).text);
	else
		error = bh_error_create(
			BH_FAILED, "no process has the pid, name or label %s%s", name,
			source->facts.is_one_process ? " (this snapshot holds a single process)"
						     : "");
	return bh_error_hint(error, "`beamheap procs %s` lists the processes.", source->argument);
}
