// The first pass of a search: which terms lead to the needle. It enters each term once, and keeps
// two bits for each word. Most processes have none, and need no second pass.
//
// It takes terms as they lie on the heap, so it may call one a lead in which a program would see
// nothing, as when a map's tuple of keys has the shape. It misses none.
#pragma once

#include "analysis/search/bodies.h"
#include "analysis/search/needle.h"

// The literals that have been searched where they lie, for all the processes that refer to them.
struct bh_searched_literals {
	bh_spans spans; // merged
	struct bh_map leads;
};

// One thread's, for one process after another.
struct bh_leads {
	const struct bh_needle *needle;
	const struct bh_searched_literals *searched;
	struct bh_bodies bodies;
	uint64_t fault_count;
	bh_words literal_leads; // in parts that are literals themselves; the caller empties it

	struct bh_process *process;
	BH_VEC(uint8_t) states;
	struct bh_map literals;   // the states of the others that have been met
	struct bh_map atoms;      // whether each is the needle
	struct bh_map long_lists; // whether each has the text
	bh_term first_character;
	uint64_t words_left;
	BH_VEC(struct bh_lead_level) levels;
};

void bh_leads_init(struct bh_leads *leads, const struct bh_needle *needle,
		   const struct bh_searched_literals *searched);
void bh_leads_deinit(struct bh_leads *leads);
bool bh_find_leads(struct bh_leads *leads, struct bh_process *process); // whether there are any

// These are about the process that was searched last.
bool bh_is_lead(struct bh_leads *leads, bh_term term);
bool bh_is_match(struct bh_leads *leads, bh_term lead); // itself, and not by what it holds
bool bh_is_searched_literal(const struct bh_leads *leads, bh_term term);
