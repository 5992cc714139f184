// The one door to a node, whether it runs or lies in a file. Analyses see this and the model, and
// so serve every source. They ask what a source has, and never of which kind it is.
#pragma once

#include "model/crash.h"
#include "model/description.h"
#include "model/stores.h"
#include "source/options.h"
#include "term/syntax.h"

struct bh_source;

// What an analysis may need, and not every source has.
enum bh_capability {
	BH_HAS_NODE = 1 << 0,         // the other processes too, and the sizes of the stores
	BH_HAS_STORED_TERMS = 1 << 1, // what those hold, such as the rows of tables
	BH_HAS_BLOCKS = 1 << 2,       // the allocators' blocks, and the pages that they lie in
	BH_HAS_HEAPS = 1 << 3, // as they lie, with all their roots, garbage and reference counts
	BH_HAS_ADDRESSES = 1 << 4,     // the node's own
	BH_HAS_PRESENT = 1 << 5,       // the node runs, and can be looked at again
	BH_HAS_CRASH = 1 << 6,         // the VM's account of its end, from bh_source_crash
	BH_HAS_WHOLE_FILE = 1 << 7,    // none of it is missing; a warning says what is
	BH_HAS_EVERY_PROCESS = 1 << 8, // with its sizes, at least
};

// What it takes to find a process again.
struct bh_listing {
	bh_term pid, name;
	uint64_t handle;
};

typedef struct {
	struct bh_listing *at;
	size_t count, capacity;
	// If set, the list has only those that this accepts, since a node may have millions.
	bool (*keeps)(void *context, struct bh_listing listing);
	void *context;
} bh_listings;

bool bh_is_named(void *context, struct bh_listing listing); // for `keeps`

static inline struct bh_listing bh_listing_of(const struct bh_vitals *vitals)
{
	return (struct bh_listing){
		.pid = vitals->pid, .name = vitals->name, .handle = vitals->handle};
}

void bh_source_destroy(struct bh_source *source); // open.h makes one

bool bh_source_has(const struct bh_source *source, unsigned capabilities); // all of them
struct bh_node *bh_source_node(const struct bh_source *source);
const struct bh_facts *bh_source_facts(const struct bh_source *source);
const struct bh_options *bh_source_options(const struct bh_source *source);
const char *bh_source_argument(const struct bh_source *source);
const struct bh_crash *bh_source_crash(const struct bh_source *source); // needs BH_HAS_CRASH
struct bh_description bh_describe_source(const struct bh_source *source, struct bh_style style);

// Visits the terms of the owners that are listed, or with NULL of every process. An owner in a
// store may come in many parts, and needs the stores to be open.
struct bh_error *bh_source_visit(struct bh_source *source, const bh_owners *owners, bh_visit *visit,
				 void *context);
// Lets later visits skim all but so many of the largest processes.
void bh_source_skim(struct bh_source *source, size_t shown_count);

struct bh_error *bh_source_list(struct bh_source *source, bh_listings *listings);
// "<0.123.0>", "#PID<0.123.0>" and "0.123.0" all give "<0.123.0>"; a name gives NULL.
char *bh_normal_pid(const char *text);
// By pid, registered name or label, or the largest that began in a module; or with NULL, the
// source's only process.
struct bh_error *bh_source_find(struct bh_source *source, const char *name,
				struct bh_listing *found);
// These visit one process. The first fails if it has ended, and the others then do nothing. Only
// the first counts what it could not read. A peek gives the dictionary and little else, and never
// stops the node.
typedef struct bh_error *bh_loader(struct bh_source *source, struct bh_listing listing,
				   bh_visit *visit, void *context);
bh_loader bh_source_load, bh_source_reload, bh_source_peek;

// If they are not open yet. With `with_blocks`, all that is visited afterwards counts towards
// bh_source_measure.
struct bh_error *bh_source_open_stores(struct bh_source *source, bool with_blocks);
struct bh_stores *bh_source_stores(const struct bh_source *source); // NULL until they are open
// Call it once, when all has been visited. `usage` is NULL unless the blocks were asked for.
struct bh_error *bh_source_measure(struct bh_source *source, struct bh_usage *usage);

// What was left unread. Each visit of every process counts anew.
void bh_source_note_gap(struct bh_source *source, const struct bh_vitals *vitals);
// For processes that were copied, but in whose terms the graph found nonsense.
void bh_source_note_faults(struct bh_source *source, bh_term example, uint64_t count);
uint64_t bh_source_gap_count(const struct bh_source *source, enum bh_gap gap);
const char *bh_gap_reason(enum bh_gap gap); // with the flag that would close it
// The same, where the source knows better.
const char *bh_source_gap_reason(const struct bh_source *source, enum bh_gap gap);
bool bh_source_is_complete(const struct bh_source *source);

// A warning that it has already is not added again.
void bh_source_warn(struct bh_source *source, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
// Turns what was left unread, and what was done to the node, into warnings.
void bh_source_conclude(struct bh_source *source);
const bh_strings *bh_source_warnings(const struct bh_source *source);
