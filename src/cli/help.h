// The list of commands, and what the program says of itself.
#pragma once

#include "cli/cli.h"

const struct bh_command *bh_find_command(const char *name); // or NULL
void bh_print_overview(void);
void bh_print_help(const struct bh_command *command);
// `help --json`: the commands, and all the kinds of input, finding, row and table.
void bh_print_names(void);
