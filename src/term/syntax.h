// Names, as Erlang or Elixir writes them. Control characters always come out escaped.
#pragma once

#include "term/cursor.h"

#include <jansson.h>

struct bh_style {
	bool is_elixir;
	bool show_data;
	bool is_chosen;       // the user asked for that syntax
	bool names_variables; // in place of slots, in the paths that a search finds
};

static inline const char *bh_comma(struct bh_style style)
{
	return style.is_elixir ? ", " : ",";
}

// All that turns an atom into text goes through these, which hide the node's cookies unless the
// style shows data. An unreadable atom gets a placeholder too.
//
// An *atom* is part of a term. If some cookie is unknown, every one is hidden. A *name* is that of
// a module, a function, a process, a table or a node, and is hidden only if it is a known cookie.
struct bh_bytes bh_plain_atom(struct bh_node *node, struct bh_style style, bh_term atom);
struct bh_bytes bh_plain_name(struct bh_node *node, struct bh_style style, bh_term name);
// For an atom that is in no table, as in an encoded message. Gives `text` itself unless it is
// hidden.
struct bh_bytes bh_plain_atom_text(struct bh_node *node, struct bh_style style,
				   struct bh_bytes text);

void bh_put_quoted(bh_text *out, struct bh_bytes text, char quote);
void bh_put_atom_text(bh_text *out, struct bh_bytes text, bool is_elixir);
void bh_put_atom(bh_text *out, struct bh_node *node, struct bh_style style, bh_term atom);
void bh_put_name(bh_text *out, struct bh_node *node, struct bh_style style, bh_term name);
// A key or a field, as it stands after a dot.
void bh_put_field(bh_text *out, struct bh_bytes text, bool is_elixir);
void bh_put_struct_name(bh_text *out, struct bh_bytes module); // "%MyApp.User"

// "<0.1.0>", "#Port<0.1>" or "#Ref<0.1.2.3>", as the node's own shell prints them.
void bh_put_identity(bh_text *out, struct bh_node *node, const struct bh_object *object);
struct bh_figure bh_show_pid(struct bh_node *node, bh_term local_pid);

void bh_put_function(bh_text *out, struct bh_node *node, struct bh_style style,
		     const struct bh_site *site); // "mod:fun/2", or "?" for NULL
void bh_put_function_text(bh_text *out, struct bh_bytes module, struct bh_bytes function,
			  unsigned arity, bool is_elixir);
// The same, but a function that the compiler made is "anonymous fn in Mod.fun/2" or the like.
void bh_put_source_function(bh_text *out, struct bh_node *node, struct bh_style style,
			    const struct bh_site *site);
void bh_put_source_function_text(bh_text *out, struct bh_bytes module, const char *name,
				 unsigned arity, bool is_elixir);
json_t *bh_name_to_json(struct bh_node *node, struct bh_style style, bh_term atom); // null for none
json_t *bh_strings_to_json(const bh_strings *strings);
void bh_strings_from_json(const json_t *list, bh_strings *strings); // appends those that are text
// A FRAME. For NULL, one whose keys are all null.
json_t *bh_site_to_json(struct bh_node *node, struct bh_style style, const struct bh_site *site);
void bh_put_fun(bh_text *out, struct bh_node *node, struct bh_style style,
		const struct bh_fun *fun);
