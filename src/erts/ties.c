// Links and monitors. Each end is a node in a tree or a ring of its process. The two ends of a
// monitor lie in one block, after which come its reference and its count of users.
#include "erts/reading.h"
#include "term/object.h"

#define DEEPEST_TREE 128 // red-black
#define LARGEST_TIE 64

enum {
	PROCESS_MONITOR,
	PORT_MONITOR,
	TIME_MONITOR,
	REMOTE_MONITOR,
	REMOTE_PORT_MONITOR
};
// The other types count down from the alias's.
enum {
	BELOW_ALIAS_SUSPEND = 1,
	BELOW_ALIAS_NODES,
	BELOW_ALIAS_NODE
};
enum {
	FLAG_TARGET = 1 << 0,
	FLAG_EXTENDED = 1 << 4
};

struct tie {
	bh_addr block; // where both ends begin
	uint64_t words[LARGEST_TIE / BH_WORD];
	bh_term other;
	unsigned type, flags;
};

struct tally {
	struct bh_reader *reader;
	struct bh_ties *ties;
	uint64_t votes; // for the usual peer (Boyer and Moore)
	uint64_t total;
};

static bool read_tie(struct bh_reader *reader, bh_addr address, struct tie *tie)
{
	size_t size = reader->vm->profile.tie_size;
	if (address % BH_WORD || !bh_read(reader->memory, address, size, tie->words))
		return false;
	tie->other = bh_load(tie->words, size - 16, BH_WORD);
	tie->block = address - bh_load(tie->words, size - 8, 2);
	uint32_t bits = (uint32_t)bh_load(tie->words, size - 4, 4);
	bool is_wide = reader->vm->release->has_wide_tie_flags;
	tie->type = is_wide ? bits & 31 : bits >> 16;
	tie->flags = is_wide ? bits >> 7 : bits & 0xffff;
	return address - tie->block <= size && tie->type <= reader->vm->profile.alias_type + 4;
}

static uint64_t term_bytes(struct bh_reader *reader, bh_term term)
{
	return bh_is_pointer(term)
		       ? (bh_header_arity(bh_peek(reader->memory, bh_address_of(term))) + 1) *
				 BH_WORD
		       : 0;
}

// The size of the block, and in `*users` among how many the VM divides it.
static uint64_t monitor_bytes(struct bh_reader *reader, const struct tie *tie, uint64_t *users)
{
	uint64_t end = reader->vm->profile.tie_size;
	unsigned alias = reader->vm->profile.alias_type;
	uint64_t plain = 2 * end + 16;
	struct tie origin;
	*users = (uint32_t)bh_peek(reader->memory, tie->block + 2 * end + BH_WORD);
	if (!read_tie(reader, tie->block, &origin))
		return 0;
	if (origin.type == alias)
		return plain;
	if (origin.type == alias - BELOW_ALIAS_SUSPEND)
		return plain + 16;
	if (!(tie->flags & FLAG_EXTENDED))
		return plain + 32;
	uint64_t bytes = plain + 24;
	if (tie->type != alias - BELOW_ALIAS_NODE && tie->type != alias - BELOW_ALIAS_NODES)
		bytes += term_bytes(reader, bh_peek(reader->memory, tie->block + 2 * end));
	if (tie->type == REMOTE_MONITOR || (tie->type == REMOTE_PORT_MONITOR && alias > 8))
		bytes += term_bytes(reader, origin.other) +
			 term_bytes(reader, bh_peek(reader->memory, tie->block + 2 * end - 16));
	return bytes;
}

// A local link is its node alone. One to another node holds both ends and the remote pid.
static uint64_t link_bytes(struct bh_reader *reader, const struct tie *tie, uint64_t *users)
{
	uint64_t end = reader->vm->profile.tie_size;
	*users = 1;
	if (!(tie->flags & FLAG_EXTENDED))
		return end;
	*users = (uint32_t)bh_peek(reader->memory, tie->block + 2 * end);
	return 2 * end + 32 + term_bytes(reader, bh_make_boxed(tie->block + 2 * end + 32));
}

static bool count_tie(struct tally *tally, const struct tie *tie, bool is_link)
{
	struct bh_ties *ties = tally->ties;
	unsigned alias = tally->reader->vm->profile.alias_type;
	uint64_t users = 0;
	uint64_t bytes = is_link ? link_bytes(tally->reader, tie, &users)
				 : monitor_bytes(tally->reader, tie, &users);
	if (is_link != (tie->type > alias) || !bytes || bytes > BH_PAGE || !users || users > 16)
		return false;
	enum bh_tie kind = tie->flags & FLAG_TARGET ? BH_MONITORED : BH_MONITORING;
	if (is_link)
		kind = BH_LINK;
	else if (tie->type == alias)
		kind = BH_ALIAS;
	else if (tie->type == alias - BELOW_ALIAS_SUSPEND)
		kind = BH_SUSPENSION;
	bh_reader_share(tally->reader, tie->block, BH_USE_PROCESS, users > 1);
	ties->counts[kind]++;
	ties->bytes += bytes / users;
	ties->shares[kind] += bytes / users;
	if (kind == BH_MONITORING)
		ties->monitored_peer = ties->counts[kind] == 1 && bh_is_local_pid(tie->other)
					       ? tie->other
					       : BH_NONE;
	if (kind == BH_MONITORING || kind == BH_ALIAS)
		ties->monitoring_bytes += bytes;
	if (!tally->votes)
		ties->usual_peer = tie->other;
	tally->votes += ties->usual_peer == tie->other ? 1 : (uint64_t)-1;
	tally->total++;
	return true;
}

// A node is: its parent and colour, then two children. Checking the parent rules out rings.
static bool count_tree(struct tally *tally, bh_addr root, bool is_link)
{
	struct {
		bh_addr node, parent;
	} stack[DEEPEST_TREE] = {{root, 0}};
	bool is_whole = true;
	for (size_t depth = root != 0; depth;) {
		bh_addr address = stack[--depth].node;
		struct tie tie;
		if (!read_tie(tally->reader, address, &tie) ||
		    (tie.words[0] & ~(uint64_t)3) != stack[depth].parent ||
		    depth + 2 > DEEPEST_TREE || (tie.words[1] && tie.words[1] == tie.words[2]) ||
		    !count_tie(tally, &tie, is_link)) {
			is_whole = false;
			continue;
		}
		for (size_t side = 1; side <= 2; side++) {
			stack[depth].node = tie.words[side];
			stack[depth].parent = address;
			depth += tie.words[side] != 0;
		}
	}
	return is_whole;
}

static bool count_ring(struct tally *tally, bh_addr first)
{
	struct bh_ring_check ring = {0};
	for (bh_addr at = first; at;) {
		struct tie tie;
		if (bh_closes_ring(&ring, at) || !read_tie(tally->reader, at, &tie) ||
		    !tie.words[0] || !count_tie(tally, &tie, false))
			return false;
		at = tie.words[0] == first ? 0 : tie.words[0];
	}
	return true;
}

struct bh_error *bh_read_ties(struct bh_reader *reader)
{
	const struct bh_header *header = &reader->header;
	struct tally tally = {
		.reader = reader, .ties = &reader->process->vitals.ties, .votes = 0, .total = 0};
	// An exiting process is taking its ties apart, and the VM no longer counts them.
	if (reader->process->vitals.status == BH_EXITING)
		return NULL;
	bool is_whole = count_tree(&tally, BH_FIELD(header, links), true);
	is_whole &= count_tree(&tally, BH_FIELD(header, monitors), false);
	is_whole &= count_ring(&tally, BH_FIELD(header, local_monitors));
	// The survivor of the vote has at least `votes` of them.
	if (tally.votes * 2 <= tally.total || !bh_is_local_pid(tally.ties->usual_peer))
		tally.ties->usual_peer = BH_NONE;
	return is_whole ? NULL : bh_reader_fault("the links or monitors are malformed");
}
