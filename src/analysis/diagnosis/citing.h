// Sentences and commands that the kinds and the causes share.
#pragma once

#include "analysis/diagnosis/verdict.h"
#include "analysis/node/owners.h"

// A phrase that lasts until the end of the block.
#define BH_SAID BH_AUTO_FREE char *

char *bh_pid_words(struct bh_verdict *verdict, bh_term pid);
char *bh_site_words(struct bh_verdict *verdict, const struct bh_site *site);
char *bh_name_words(struct bh_verdict *verdict, bh_term name);
char *bh_activity_words(struct bh_verdict *verdict, const struct bh_process_row *row);

// These set the command. `operand` and `path` may be NULL.
void bh_point_to(struct bh_verdict *verdict, struct bh_finding *finding, const char *command,
		 const char *operand);
void bh_point_to_process(struct bh_verdict *verdict, struct bh_finding *finding, bh_term pid);
void bh_point_at(struct bh_verdict *verdict, struct bh_finding *finding, const char *path);
void bh_point_to_binaries(struct bh_verdict *verdict, struct bh_finding *finding);
void bh_point_to_trace(struct bh_verdict *verdict, struct bh_finding *finding);

void bh_name_table(struct bh_verdict *verdict, struct bh_finding *finding,
		   const struct bh_table_row *table);
void bh_cite_sharing(struct bh_verdict *verdict, struct bh_finding *finding,
		     const struct bh_binary_sum *binaries); // which may be NULL
void bh_cite_libraries(struct bh_verdict *verdict, struct bh_finding *finding);
void bh_cite_activity(struct bh_verdict *verdict, struct bh_finding *finding,
		      const struct bh_process_row *row);
// What the suspects are doing, and which is the largest if there are several.
void bh_cite_suspects(struct bh_case *found);
void bh_cite_limit(struct bh_case *found);
