#include "source/description.h"

#include "paste/paste.h"

struct bh_description bh_describe_source(const struct bh_source *source, struct bh_style style)
{
	const struct bh_paste *paste = source->paste;
	struct bh_node *node = source->node;
	return (struct bh_description){
		source->kind,
		paste ? paste->erts : source->facts.erts,
		paste        ? paste->node
		: node->name ? bh_plain_name(node, style, node->name).at
			     : NULL,
		paste ? paste->otp_release : node->release,
		bh_source_is_complete(source),
		source->facts,
	};
}
