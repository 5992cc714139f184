// From what the user typed to a process.
#include "source/kind.h"
#include "term/print.h"

#define LONGEST_LABEL 1024
#define MOST_WEIGHED 4

// A process that began in the module, or in the function, which was named.
struct member {
	uint64_t unweighed_count; // of its messages, whose size a peek at a running node lacks
	uint64_t bytes;
	struct bh_listing listing;
};

struct search {
	struct bh_source *source;
	const char *name;
	const char *pid; // if the name is one
	struct bh_listing first;
	uint64_t count;
	bool is_exact;
	struct bh_error *error;

	uint64_t member_count;
	struct member largest;
	BH_VEC(struct member) backlogged; // those with most unweighed messages
	struct bh_map origins;            // 1 + whether each is the one that was named
};

char *bh_normal_pid(const char *text)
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

// proc_lib notes a supervisor as supervisor:Module/1.
static bool is_origin_named(struct bh_node *node, const struct bh_site *origin, const char *name)
{
	bh_term module =
		bh_site_is(node, origin, "supervisor", NULL) ? origin->function : origin->module;
	bool matches =
		atom_matches(node, module, name, true) || atom_matches(node, module, name, false);
	for (int is_elixir = 0; is_elixir <= 1 && !matches; is_elixir++) {
		BH_AUTO_TEXT bh_text written = {0};
		bh_put_function(&written, node, (struct bh_style){.is_elixir = is_elixir}, origin);
		matches = !strcmp(bh_text_string(&written), name);
	}
	return matches;
}

static struct bh_error *weigh(void *context, struct bh_process *process, unsigned worker)
{
	(void)worker;
	struct search *search = context;
	struct member member = {.bytes = bh_least_bytes(&process->vitals),
				.listing = bh_listing_of(&process->vitals)};
	if (!search->largest.listing.pid || member.bytes > search->largest.bytes ||
	    (member.bytes == search->largest.bytes &&
	     member.listing.pid < search->largest.listing.pid))
		search->largest = member;
	return NULL;
}

static void check_origin(struct search *search, struct bh_process *process)
{
	const struct bh_site *origin = bh_origin_of(process);
	if (!origin)
		return;
	uint64_t *known =
		bh_map_at(&search->origins,
			  bh_mix(bh_mix(origin->module, origin->function << 8), origin->arity));
	*known = *known ? *known : 1U + is_origin_named(process->node, origin, search->name);
	if (*known == 1)
		return;
	search->member_count++;
	weigh(search, process, 0);
	if (!process->uncopied || !bh_known(process->vitals.message_count))
		return;
	BH_PUSH(search->backlogged,
		(struct member){.unweighed_count = process->vitals.message_count,
				.listing = bh_listing_of(&process->vitals)});
	BH_SORT_DOWN(search->backlogged, unweighed_count);
	search->backlogged.count = bh_min(search->backlogged.count, MOST_WEIGHED);
}

static struct bh_error *choose_member(struct search *search)
{
	struct bh_source *source = search->source;
	for (size_t i = 0; search->member_count > 1 && i < search->backlogged.count; i++)
		BH_TRY(bh_source_reload(source, search->backlogged.at[i].listing, weigh, search));
	search->first = search->largest.listing;
	search->count = 1;
	if (search->member_count > 1)
		bh_source_warn(source, "%s processes began in %s, and this is the largest, %s",
			       bh_show_count(search->member_count).text, search->name,
			       bh_show_pid(source->node, search->first.pid).text);
	return NULL;
}

static struct bh_error *check_label(void *context, struct bh_process *process, unsigned worker)
{
	(void)worker;
	struct search *search = context;
	bh_term label = bh_dictionary_get(process, "$process_label");
	bool matches = atom_matches(process->node, label, search->name, true);
	for (int style = 0; label && style < 4 && !matches; style++) {
		BH_AUTO_TEXT bh_text written = {0};
		bh_print_preview(&written, process,
				 (struct bh_style){.is_elixir = style & 1, .show_data = style & 2},
				 label, LONGEST_LABEL);
		matches = reads_as(bh_text_string(&written), search->name);
	}
	if (matches && !search->count++)
		search->first = bh_listing_of(&process->vitals);
	check_origin(search, process);
	return NULL;
}

// These three look at each process as it is listed, and keep none.
static bool count_any(void *context, struct bh_listing listing)
{
	struct search *search = context;
	search->first = listing;
	search->count++;
	return false;
}

// A name as it is goes before a name as it is written.
static bool check_name(void *context, struct bh_listing listing)
{
	struct search *search = context;
	struct bh_node *node = search->source->node;
	if (search->is_exact)
		return false;
	search->is_exact = search->pid ? !strcmp(bh_show_pid(node, listing.pid).text, search->pid)
				       : atom_matches(node, listing.name, search->name, true);
	if (search->is_exact || (!search->pid && !search->count &&
				 atom_matches(node, listing.name, search->name, false))) {
		search->first = listing;
		search->count = 1;
	}
	return false;
}

static bool peek_at_label(void *context, struct bh_listing listing)
{
	struct search *search = context;
	if (!search->error)
		search->error = bh_source_peek(search->source, listing, check_label, search);
	return false;
}

static struct bh_error *look(struct search *search, bool (*check)(void *, struct bh_listing))
{
	struct bh_error *error =
		bh_source_list(search->source, &(bh_listings){.keeps = check, .context = search});
	if (!error)
		return search->error;
	bh_error_destroy(search->error);
	return error;
}

static struct bh_error *find(struct search *search)
{
	BH_TRY(look(search, search->name ? check_name : count_any));
	if (!search->name && search->count != 1)
		return bh_error_create(BH_CORRUPT, "the source does not hold exactly one process");
	if (search->count || search->pid)
		return NULL;
	BH_TRY(look(search, peek_at_label));
	return search->count || !search->member_count ? NULL : choose_member(search);
}

struct bh_error *bh_source_find(struct bh_source *source, const char *name,
				struct bh_listing *found)
{
	BH_AUTO_FREE char *pid = name ? bh_normal_pid(name) : NULL;
	struct search search = {.source = source, .name = name, .pid = pid};
	struct bh_error *error = find(&search);
	*found = search.first;
	free(search.backlogged.at);
	bh_map_deinit(&search.origins);
	if (error || search.count == 1)
		return error;
	if (search.count)
		error = bh_error_create(BH_FAILED, "%s processes have the label %s; one is %s",
					bh_show_count(search.count).text, name,
					bh_show_pid(source->node, search.first.pid).text);
	else
		error = bh_error_create(
			BH_FAILED,
			"no process has the pid, name or label %s, or began in such a module%s",
			name,
			source->is_one_process ? " (this snapshot holds a single process)" : "");
	return bh_error_hint(error, "`beamheap procs %s` lists the processes.", source->argument);
}
